//! The walk from a node up to its root, along signed records.

use std::sync::Arc;

use hallmark_evidence::journal::Transaction;
use hallmark_evidence::{PublicKey, Time, Verified, fault};

use crate::audit::EarlierAudits;
use crate::cache::{Cache, VerifiedRecord};
use crate::entry::{Entry, Event};
use crate::index::{Index, Node};
use crate::{Budgets, Code, Grant, Id, Ledger, Refusal, Root, Status};

/// The state as one call sees it.
#[derive(Clone, Copy)]
pub struct View<'a> {
    pub journal: &'a Transaction<'a, Ledger>,
    pub index: Index<'a>,
    pub cache: &'a Cache,
    pub earlier: &'a EarlierAudits,
    pub now: Time,
    /// `None` takes any root's signer for an owner, as when the past is replayed.
    pub owners: Option<&'a [PublicKey]>,
    pub scope: Option<&'a Id>,
    /// The stored record that a change must come to, in place of writing one.
    pub replayed: Option<(u64, &'a Entry)>,
}

pub struct Step {
    pub node: Node,
    pub record: Arc<VerifiedRecord>,
    /// As they are now.
    pub budgets: Budgets,
}

/// A node with all its ancestors.
pub struct Path {
    pub last: Step,
    /// The parent first.
    pub above: Vec<Step>,
    pub root: Arc<Verified<Root>>,
    /// The least of each component along it.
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

pub fn unverified(why: impl AsRef<str>) -> Refusal {
    Refusal::new(Code::ChainUnverified, why)
}

impl View<'_> {
    pub fn trusts(&self, key: PublicKey) -> bool {
        self.owners.is_none_or(|owners| owners.contains(&key))
    }

    /// The record that `id` names.
    pub fn record(&self, id: &Id) -> Result<Option<Arc<VerifiedRecord>>, Refusal> {
        let Some(seq) = id.seq() else { return Ok(None) };
        Ok(self.cache.get(self.journal, seq)?.filter(|known| known.entry.record_id == *id))
    }

    /// `if_unknown` is the code for an id that is no node's.
    pub fn walk(&self, id: &Id, if_unknown: Code) -> Result<Path, Refusal> {
        let unknown = "this ledger has no such node; give a node_id that root_register or spawn_record returned";
        let last =
            self.step(self.index.node(id)?.ok_or_else(|| Refusal::new(if_unknown, unknown))?)?;
        let mut above: Vec<Step> = Vec::new();
        let root = loop {
            let Step { node: below, record, .. } = above.last().unwrap_or(&last);
            let parent = match (&record.root, &record.entry.event) {
                (Some(root), _) => break root.clone(),
                (_, Event::SpawnRecord { parent_id, .. }) => self.index.node(parent_id)?,
                _ => None,
            };
            let missing = || unverified(format!("the parent of {} is missing", below.id));
            above.push(self.step(parent.filter(|node| node.seq < below.seq).ok_or_else(missing)?)?);
        };
        fault!(RefusesLongChains if above.len() > 5 => return Err(unverified("too deep")));
        let signer = root.signer();
        Code::ChainUnverified.unless(self.trusts(signer), || {
            format!("its root is signed by {signer}, who is not among the owners given")
        })?;
        let mut effective = last.record.child().cloned().unwrap_or_else(|| root.grant());
        let given = above.iter().filter_map(|step| Some(&step.record.child()?.mandate));
        given
            .chain([&root.mandate])
            .for_each(|mandate| effective.mandate.narrow_to(mandate, root.matching()));
        effective.budgets = above.iter().map(|step| step.budgets).fold(last.budgets, Budgets::meet);
        fault!(IgnoresNarrowedAncestors => effective.budgets = last.budgets);
        let path = Path { last, above, root, effective };
        match self.scope {
            Some(scope) if !path.upwards().any(|step| step.node.id == *scope) => {
                Err(self.out_of_scope("names a node outside that subtree"))
            }
            _ => Ok(path),
        }
    }

    /// The same view, confined to `agent`.
    pub fn acting_as<'b>(&'b self, agent: &'b Id) -> Result<View<'b>, Refusal> {
        self.require_unconfined().map(|()| View { scope: Some(agent), ..*self })
    }

    pub fn out_of_scope(&self, what: &str) -> Refusal {
        let scope = self.scope.map(Id::as_str).unwrap_or_default();
        let confined = format!("this connection is confined to {scope} and its descendants");
        Refusal::new(Code::NodeOutOfScope, format!("{confined}, and the call {what}"))
    }

    pub fn require_unconfined(&self) -> Result<(), Refusal> {
        self.scope.map_or(Ok(()), |_| Err(self.out_of_scope("concerns the whole ledger")))
    }

    fn step(&self, node: Node) -> Result<Step, Refusal> {
        let unrecorded =
            |what: &str| unverified(format!("no signed record bears out {what} {}", node.id));
        let record = self.record(&node.id)?.ok_or_else(|| unrecorded("the node"))?;
        let given = record.child().map(|child| child.budgets);
        let given = given.or(record.root.as_ref().map(|root| root.budgets));
        let mut budgets = given.ok_or_else(|| unrecorded("the node"))?;
        if let Some(seq) = node.budgets_seq {
            budgets = match self.cache.get(self.journal, seq)?.as_ref().map(|set| &set.entry.event)
            {
                Some(Event::BudgetSet { node_id, budgets, .. }) if *node_id == node.id => *budgets,
                _ => return Err(unrecorded("the budgets of")),
            };
        }
        Ok(Step { node, record, budgets })
    }
}
