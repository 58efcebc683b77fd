//! Span at its most naive: a list of nodes, scanned afresh for each question. It keeps no counter,
//! and shares no code with the engine.

mod answers;
mod spawning;

use super::prelude::*;

pub use spawning::comparison;

#[derive(Clone, Debug)]
pub struct Node {
    pub label: Label,
    pub parent: Option<Label>,
    /// With its budgets as they are now.
    pub terms: Terms,
    first_budgets: Budgets,
    pub spawned_at: Moment,
    is_unchecked: bool,
    is_closed: bool,
    is_revoked: bool,
    pub root: Root,
}

#[derive(Clone, Debug, Default)]
pub struct Model {
    pub now: Moment,
    pub nodes: Vec<Node>,
    /// Each check's label, parent and child.
    pub checks: Vec<(Label, Label, Terms)>,
    /// Each used check, and the node that it made.
    consumed: Vec<(Label, Label)>,
    spent: Vec<(Label, Option<Budgets>, u32)>,
    pub scope: Option<Label>,
    /// What each ledger record must hold.
    pub ledger: Vec<Value>,
    /// No step so far has a higher label or nonce.
    pub last_label: Label,
}

/// How an id stands in what is due.
pub fn name(label: Label) -> String {
    format!("@{label}")
}

fn names<'a>(nodes: impl IntoIterator<Item = &'a Node>) -> Vec<String> {
    nodes.into_iter().map(|node| name(node.label)).collect()
}

fn sorted_names<'a>(nodes: impl IntoIterator<Item = &'a Node>) -> Vec<String> {
    let mut names = names(nodes);
    names.sort();
    names
}

impl Node {
    fn holds_a_slot(&self) -> bool {
        !self.is_closed && !self.is_revoked
    }
}

impl Model {
    /// An empty one, whose labels come after `last_label`.
    pub fn after(last_label: Label) -> Self {
        Self { last_label, ..Self::default() }
    }

    pub fn node(&self, label: Label) -> Option<&Node> {
        self.nodes.iter().find(|node| node.label == label)
    }

    /// The root first.
    fn path(&self, label: Label) -> Vec<&Node> {
        let mut path: Vec<&Node> =
            std::iter::successors(self.node(label), |node| self.node(node.parent?)).collect();
        path.reverse();
        path
    }

    pub fn is_within(&self, label: Label, top: Label) -> bool {
        self.path(label).iter().any(|node| node.label == top)
    }

    fn descendants(&self, top: Label) -> impl Iterator<Item = &Node> {
        self.nodes.iter().filter(move |node| node.label != top && self.is_within(node.label, top))
    }

    fn open_descendants(&self, top: Label) -> u64 {
        self.descendants(top).filter(|node| node.holds_a_slot()).count() as u64
    }

    /// The least of each component on its path; for an unknown node, something plausible.
    pub fn effective(&self, label: Label) -> Terms {
        let least = |above: Terms, terms: Terms| Terms {
            agent: terms.agent,
            caps: &above.caps & &terms.caps,
            cap: above.cap.min(terms.cap),
            allow: &above.allow & &terms.allow,
            exp: above.exp.min(terms.exp),
            depth: above.depth.min(terms.depth),
            tier: above.tier.min(terms.tier),
            budgets: above.budgets.least(terms.budgets),
        };
        let on_its_path = self.path(label).into_iter().map(|node| node.terms.clone());
        on_its_path.reduce(least).unwrap_or_else(Terms::usual)
    }

    /// Whether this connection could spawn beneath it, budgets aside.
    pub fn is_usable(&self, label: Label) -> bool {
        self.in_scope(label, "").is_ok_and(|node| self.status_of(node).2.is_none())
    }

    pub fn is_consumed(&self, check: Label) -> bool {
        self.consumed.iter().any(|(used, _)| *used == check)
    }

    pub fn owner(&self, label: Label) -> Key {
        self.node(label).map_or(Key::Owner, |node| node.root.owner)
    }

    /// Its status, the verdict of an audit, and the refusal of a spawn beneath it.
    fn status_of(&self, node: &Node) -> (&'static str, &'static str, Option<&'static str>) {
        if node.is_revoked {
            ("revoked", "ROOT_REVOKED", Some("PARENT_MANDATE_REVOKED"))
        } else if node.is_closed {
            ("closed", "NODE_CLOSED", Some("PARENT_CLOSED"))
        } else if self.now >= self.effective(node.label).exp {
            ("expired", "NODE_EXPIRED", Some("PARENT_MANDATE_EXPIRED"))
        } else {
            ("open", "VERIFIED", None)
        }
    }

    fn in_scope(&self, label: Label, if_unknown: &str) -> Result<&Node, Vec<Value>> {
        let node = self.node(label).ok_or_else(|| refusal(if_unknown))?;
        match self.scope {
            Some(scope) if !self.is_within(label, scope) => Err(refusal("NODE_OUT_OF_SCOPE")),
            _ => Ok(node),
        }
    }

    fn unconfined(&self) -> Allowed {
        self.scope.map_or(Ok(()), |_| Err(refusal("NODE_OUT_OF_SCOPE")))
    }

    fn change(&mut self, within: impl Fn(&Self, Label) -> bool, change: impl Fn(&mut Node)) {
        let before = self.clone();
        self.nodes.iter_mut().filter(|node| within(&before, node.label)).for_each(change);
    }

    /// Takes the step, and says what the server must answer to it.
    pub fn apply(&mut self, op: &Op) -> Expected {
        if let Op::Register(label, _)
        | Op::Check { label, .. }
        | Op::Record { label, .. }
        | Op::Revoke(_, Approval { nonce: label, .. })
        | Op::SetBudgets(.., Approval { nonce: label, .. }) = op
        {
            self.last_label = self.last_label.max(*label);
        }
        let data = match op {
            Op::Register(label, root) => self.register(*label, root)?,
            Op::Check { label, parent, child } => self.check(*label, *parent, child)?,
            Op::Record { label, parent, child, check } => {
                self.record(*label, *parent, child, *check)?
            }
            Op::Close(label) => self.close(*label)?,
            Op::Revoke(label, approval) => self.revoke(*label, *approval)?,
            Op::SetBudgets(label, budgets, approval) => {
                self.set_budgets(*label, *budgets, *approval)?
            }
            Op::Clock(moment) => {
                self.now = self.now.max(*moment);
                return Ok(json!({}));
            }
            Op::Confine(scope) => {
                self.scope = scope.filter(|scope| self.node(*scope).is_some());
                return Ok(json!({}));
            }
            question => return self.answer(question),
        };
        self.ledger.push(self.entry(op));
        Ok(data)
    }

    fn add(
        &mut self,
        label: Label,
        parent: Option<Label>,
        terms: &Terms,
        root: Root,
        is_unchecked: bool,
    ) {
        self.nodes.push(Node {
            label,
            parent,
            terms: terms.clone(),
            first_budgets: terms.budgets,
            spawned_at: self.now,
            is_unchecked,
            is_closed: false,
            is_revoked: false,
            root,
        });
    }

    fn register(&mut self, label: Label, root: &Root) -> Expected {
        self.unconfined()?;
        let is_known = self.nodes.iter().any(|node| node.root.number == root.number);
        match root.flaw {
            Some(flaw) => return Err(refusal(flaw.code())),
            None if is_known => return Err(refusal("ROOT_ALREADY_REGISTERED")),
            None => self.add(label, None, &root.terms, root.clone(), false),
        }
        Ok(json!({"node_id": name(label)}))
    }

    fn close(&mut self, label: Label) -> Expected {
        let node = self.in_scope(label, "NODE_NOT_FOUND")?;
        let refusals = [
            (self.scope == Some(label), "NODE_OUT_OF_SCOPE"),
            (node.parent.is_none(), "ROOT_CLOSE_INVALID"),
            (!node.holds_a_slot(), "NODE_ALREADY_CLOSED"),
        ];
        let broken = refusals.into_iter().filter(|(holds, _)| *holds);
        let expected: Vec<Value> = broken.flat_map(|(_, code)| refusal(code)).collect();
        if !expected.is_empty() {
            return Err(expected);
        }
        self.change(|_, other| other == label, |node| node.is_closed = true);
        Ok(json!({"freed_subtree_slots": 1}))
    }

    fn approve(&self, label: Label, budgets: Option<Budgets>, approval: Approval) -> Allowed {
        self.in_scope(label, "NODE_NOT_FOUND")?;
        match approval.flaw {
            Some(flaw) => Err(refusal(flaw.code())),
            None if self.spent.contains(&(label, budgets, approval.nonce)) => {
                Err(refusal("OWNER_APPROVAL_INVALID"))
            }
            None => Ok(()),
        }
    }

    fn revoke(&mut self, label: Label, approval: Approval) -> Expected {
        self.approve(label, None, approval)?;
        let subtree = self.nodes.iter().filter(|node| self.is_within(node.label, label));
        let newly = sorted_names(subtree.filter(|node| !node.is_revoked));
        self.spent.push((label, None, approval.nonce));
        self.change(|model, other| model.is_within(other, label), |node| node.is_revoked = true);
        Ok(json!({"revoked_count": newly.len(), "revoked": newly}))
    }

    fn set_budgets(&mut self, label: Label, budgets: Budgets, approval: Approval) -> Expected {
        self.approve(label, Some(budgets), approval)?;
        let node = self.in_scope(label, "NODE_NOT_FOUND")?;
        let ceiling =
            node.parent.map_or(node.root.terms.budgets, |parent| self.effective(parent).budgets);
        if budgets.least(ceiling) != budgets {
            return Err(refusal("MANDATE_AMPLIFICATION_BUDGET"));
        }
        self.spent.push((label, Some(budgets), approval.nonce));
        self.change(|_, other| other == label, |node| node.terms.budgets = budgets);
        Ok(json!({"budgets": budgets.json()}))
    }
}
