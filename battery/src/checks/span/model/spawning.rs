//! The model's judgement of a spawn.

use crate::checks::span::prelude::*;

const WINDOW: Moment = 3_600;

fn breach(row: Row, parent: &Terms, child: &Terms) -> Option<&'static str> {
    let is_more = match row {
        Row::Caps => child.caps.iter().any(|name| !parent.caps.contains(name)),
        Row::Cap => child.cap > parent.cap,
        Row::Allow => child.allow.iter().any(|name| !parent.allow.contains(name)),
        Row::Exp => child.exp > parent.exp,
        Row::Depth if parent.depth == 0 => return Some("DEPTH_EXHAUSTED"),
        Row::Depth if child.depth + 1 < parent.depth => return Some("DEPTH_STEP_INVALID"),
        Row::Depth => child.depth >= parent.depth,
        Row::Tier => child.tier > parent.tier,
        Row::Children => child.budgets.children > parent.budgets.children,
        Row::Subtree => child.budgets.subtree > parent.budgets.subtree,
        Row::Rate => child.budgets.rate > parent.budgets.rate,
    };
    is_more.then(|| row.code())
}

pub fn comparison(parent: &Terms, child: &Terms) -> Value {
    let row = |row: Row| {
        let verdict = if breach(row, parent, child).is_some() { "FAIL" } else { "PASS" };
        json!({"component": row.names().0, "parent": parent.value(row), "child": child.value(row), "verdict": verdict})
    };
    Row::VARIANTS.iter().copied().map(row).collect()
}

impl Model {
    pub(super) fn check(&mut self, label: Label, parent: Label, child: &Terms) -> Expected {
        let comparison = self.judge(self.in_scope(parent, "CHAIN_UNVERIFIED")?, child)?;
        self.checks.push((label, parent, child.clone()));
        Ok(json!({"verdict": "PASS", "check_id": name(label), "comparison": comparison}))
    }

    pub(super) fn record(
        &mut self,
        label: Label,
        parent: Label,
        child: &Terms,
        check: Option<Label>,
    ) -> Expected {
        let node = self.in_scope(parent, "CHAIN_UNVERIFIED")?;
        let judged = self.judge(node, child);
        if let Some(check) = check {
            if !self.checks.contains(&(check, parent, child.clone())) {
                let others = judged.err().unwrap_or_default();
                return Err([refusal("CHAIN_UNVERIFIED"), others].concat());
            }
            // Whatever else would now refuse it, a caller that lost the answer must get its node.
            if let Some((_, made)) = self.consumed.iter().find(|(used, _)| *used == check) {
                let consumed = json!({"code": "CHECK_ALREADY_CONSUMED", "node_id": name(*made)});
                let others = self.status_of(node).2.map(refusal).unwrap_or_default();
                return Err([vec![consumed], others].concat());
            }
        }
        judged?;
        self.add(label, Some(parent), child, node.root.clone(), check.is_none());
        self.consumed.extend(check.map(|check| (check, label)));
        let flags = if check.is_some() { json!([]) } else { json!(["UNCHECKED_SPAWN"]) };
        let link = check.map_or("UNCHECKED".to_owned(), name);
        Ok(json!({
            "node_id": name(label), "flags": flags, "chain_link_ref": link,
            "lineage_substrate": "span-ledger",
        }))
    }

    /// The comparison, if the spawn may be.
    fn judge(&self, parent: &Node, child: &Terms) -> Expected {
        let (.., barred) = self.status_of(parent);
        let own = self.scope.and_then(|scope| self.node(scope));
        if own.is_some_and(|own| own.is_closed && !own.is_revoked && own.label != parent.label) {
            let others = barred.map(refusal).unwrap_or_default();
            return Err([refusal("NODE_OUT_OF_SCOPE"), others].concat());
        }
        if let Some(code) = barred {
            return Err(refusal(code));
        }
        let held = self.effective(parent.label);
        let comparison = comparison(&held, child);
        let breached =
            Row::VARIANTS.iter().find_map(|&row| Some((row, breach(row, &held, child)?)));
        let mut refusals = match breached {
            Some((row, code)) => vec![json!({"code": code, "component": row.names().0})],
            None => self.full_slots(parent, &held),
        };
        if refusals.is_empty() {
            refusals = self.used_rates(parent, &held);
        }
        if refusals.is_empty() {
            return Ok(comparison);
        }
        let with_comparison = |refusal| set_at(refusal, "/comparison", comparison.clone());
        Err(refusals.iter().map(with_comparison).collect())
    }

    fn children(&self, parent: Label) -> impl Iterator<Item = &Node> {
        self.nodes.iter().filter(move |node| node.parent == Some(parent))
    }

    fn full_slots(&self, parent: &Node, held: &Terms) -> Vec<Value> {
        let full = |budget, node: &Node| json!({"code": "SPAWN_BUDGET_EXHAUSTED", "budget": budget, "node_id": name(node.label)});
        let open_children =
            self.children(parent.label).filter(|node| node.holds_a_slot()).count() as u64;
        let direct = (open_children >= held.budgets.children).then(|| full("direct", parent));
        let is_full =
            |node: &&Node| self.open_descendants(node.label) >= node.terms.budgets.subtree;
        let subtrees = self.path(parent.label).into_iter().filter(is_full);
        direct.into_iter().chain(subtrees.map(|node| full("subtree", node))).collect()
    }

    fn used_rates(&self, parent: &Node, held: &Terms) -> Vec<Value> {
        let window = parent.root.window.unwrap_or(WINDOW);
        let used_up = |limit: u64, spawns: Vec<&Node>, budget: &str, node: Label| {
            let times = spawns.iter().map(|node| node.spawned_at);
            let recent: Vec<Moment> =
                times.filter(|spawned_at| self.now - spawned_at < window).collect();
            let excess = (recent.len() as u64).checked_sub(limit)?;
            let retry_at = recent
                .get(excess as usize)
                .map(|spawned_at| json!(timestamp(spawned_at + window).to_string()));
            let refusal =
                json!({"code": "SPAWN_RATE_EXCEEDED", "budget": budget, "node_id": name(node)});
            Some(edited(&refusal, "/retry_at", retry_at))
        };
        let root = self.path(parent.label).first().map(|root| root.label);
        let of_tree = parent.root.tree_rate.zip(root).and_then(|(limit, root)| {
            used_up(limit, self.descendants(root).collect(), "subtree", root)
        });
        let children = self.children(parent.label).collect();
        let direct = used_up(held.budgets.rate, children, "direct", parent.label);
        direct.into_iter().chain(of_tree).collect()
    }
}
