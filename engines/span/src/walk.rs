//! The walk from a node up to its root, along signed records.

use std::sync::Arc;

use hallmark_evidence::journal::Transaction;
use hallmark_evidence::{PublicKey, Time};

use crate::audit::Past;
use crate::cache::{Cache, Known, Top};
use crate::entry::{Entry, Event};
use crate::index::{Index, Node};
use crate::scale::Held;
use crate::{Budgets, Code, Grant, Id, Ledger, Refusal, Status};

/// The state as one call sees it.
#[derive(Clone, Copy)]
pub struct View<'a> {
    pub journal: &'a Transaction<'a, Ledger>,
    pub index: Index<'a>,
    pub cache: &'a Cache,
    pub past: &'a Past,
    pub now: Time,
    /// `None` takes any root's signer for an owner, as when the past is replayed.
    pub owners: Option<&'a [PublicKey]>,
    pub scope: Option<&'a Id>,
    /// The stored record that a change must come to, in place of writing one.
    pub replayed: Option<(u64, &'a Entry)>,
}

pub struct Step {
    pub node: Node,
    pub record: Arc<Known>,
    /// As they are now.
    pub budgets: Budgets,
}

/// A node with all its ancestors.
pub struct Path {
    pub last: Step,
    /// The parent first.
    pub above: Vec<Step>,
    pub root: Arc<Top>,
    /// The least of each component along it.
    pub held: Held,
    /// The same, spelt out.
    pub effective: Grant,
}

impl Path {
    /// From the node to the root.
    pub fn upwards(&self) -> impl DoubleEndedIterator<Item = &Step> {
        std::iter::once(&self.last).chain(&self.above)
    }

    pub fn top(&self) -> &Step {
        self.above.last().unwrap_or(&self.last)
    }

    pub fn ancestors(&self) -> Vec<&Node> {
        self.above.iter().map(|step| &step.node).collect()
    }

    /// The root's first.
    pub fn ids(&self) -> Vec<Id> {
        self.upwards().rev().map(|step| step.node.id.clone()).collect()
    }

    pub fn status(&self, now: Time) -> Status {
        self.last.node.status.at(now, self.effective.mandate.exp)
    }
}

fn unverified(why: String) -> Refusal {
    Refusal::new(Code::ChainUnverified, why)
}

impl View<'_> {
    pub fn trusts(&self, key: PublicKey) -> bool {
        self.owners.is_none_or(|owners| owners.contains(&key))
    }

    /// The record that `id` names.
    pub fn record(&self, id: &Id) -> Result<Option<Arc<Known>>, Refusal> {
        let Some(seq) = id.seq() else { return Ok(None) };
        Ok(self.cache.get(self.journal, seq)?.filter(|known| known.entry.record_id == *id))
    }

    /// `if_unknown` is the code for an id that is no node's.
    pub fn walk(&self, id: &Id, if_unknown: Code) -> Result<Path, Refusal> {
        let unknown = || {
            Refusal::new(
                if_unknown,
                "this ledger has no such node; give a node_id that root_register or spawn_record returned",
            )
        };
        let (last, mut parent) = self.step(self.index.node(id)?.ok_or_else(unknown)?)?;
        let mut above: Vec<Step> = Vec::new();
        let root = loop {
            let below = &above.last().unwrap_or(&last).node;
            let parent_id = match parent {
                Above::Owner(root) => break root,
                Above::Node(parent_id) => parent_id,
            };
            let node = self.index.node(&parent_id)?.filter(|node| node.seq < below.seq);
            let step;
            (step, parent) =
                self.step(node.ok_or_else(|| {
                    unverified(format!("the parent of {} is missing", below.id))
                })?)?;
            above.push(step);
        };
        let of = |step: &Step| step.record.held(&root).with(step.budgets);
        let held = above.iter().map(of).fold(of(&last), Held::meet);
        let effective = root.scale.spell(held, last.record.grant(&root).agent.clone());
        let path = Path { last, above, root, held, effective };
        if !self.trusts(path.root.signer) {
            return Err(unverified(format!(
                "its root is signed by {}, who is not among the owners given",
                path.root.signer
            )));
        }
        match self.scope {
            Some(scope) if !path.upwards().any(|step| step.node.id == *scope) => {
                Err(self.out_of_scope("names a node outside that subtree"))
            }
            _ => Ok(path),
        }
    }

    pub fn out_of_scope(&self, what: &str) -> Refusal {
        let scope = self.scope.map(Id::as_str).unwrap_or_default();
        Refusal::new(
            Code::NodeOutOfScope,
            format!(
                "this connection is confined to {scope} and its descendants, and the call {what}"
            ),
        )
    }

    pub fn require_unconfined(&self) -> Result<(), Refusal> {
        self.scope.map_or(Ok(()), |_| Err(self.out_of_scope("concerns the whole ledger")))
    }

    fn step(&self, node: Node) -> Result<(Step, Above), Refusal> {
        let unrecorded =
            |what: &str| unverified(format!("no signed record bears out {what} {}", node.id));
        let known = self.record(&node.id)?.ok_or_else(|| unrecorded("the node"))?;
        let (budgets, above) = match (&known.entry.event, &known.root) {
            (Event::SpawnRecord { parent_id, child, .. }, _) => {
                (child.budgets, Above::Node(parent_id.clone()))
            }
            (_, Some(root)) => (root.grant.budgets, Above::Owner(root.clone())),
            _ => return Err(unrecorded("the node")),
        };
        let budgets = match node.budgets_seq {
            None => budgets,
            Some(seq) => {
                match self.cache.get(self.journal, seq)?.as_ref().map(|known| &known.entry.event) {
                    Some(Event::BudgetSet { node_id, budgets, .. }) if *node_id == node.id => {
                        *budgets
                    }
                    _ => return Err(unrecorded("the budgets of")),
                }
            }
        };
        Ok((Step { node, record: known, budgets }, above))
    }
}

enum Above {
    Node(Id),
    Owner(Arc<Top>),
}
