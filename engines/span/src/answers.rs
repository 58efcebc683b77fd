//! What the verbs return. Each serializes to the `data` of the tool of the same name.

use hallmark_evidence::{Time, fault};
use serde::{Deserialize, Serialize};
use serde_json::Value;
use strum::{Display, EnumString};

use crate::{Budgets, Comparison, Id, Mandate};

/// Where a node stands. Of several that hold, it is the last in this list.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, Display, EnumString)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase")]
pub enum Status {
    /// It may spawn, and holds a slot.
    Open,
    /// Its mandate has ended. It holds its slot until it is closed.
    Expired,
    /// It has given its slot back.
    Closed,
    /// Its owner revoked it or an ancestor. It holds no slot.
    Revoked,
}

impl Status {
    pub(crate) fn at(self, now: Time, exp: Time) -> Self {
        fault!(ExpiresASecondLate if now == exp => return self);
        if self == Self::Open && now >= exp { Self::Expired } else { self }
    }
}

/// A spawn that would be allowed now. Nothing is reserved for it.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Checked {
    pub(crate) verdict: &'static str,
    /// To record the spawn with, once.
    pub check_id: Id,
    /// The parent's effective values beside the child's.
    pub comparison: Comparison,
}

/// A spawn that is on the ledger.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Spawned {
    /// The new node.
    pub node_id: Id,
    /// `UNCHECKED_SPAWN`, if it had no check.
    pub flags: Vec<String>,
    /// Its check, or `UNCHECKED`.
    pub chain_link_ref: Id,
    pub(crate) lineage_substrate: &'static str,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) warning: Option<&'static str>,
}

/// Where a node comes from.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Ancestry {
    /// The root first, the node last.
    pub path: Vec<Id>,
    /// The same as evidence, for [`crate::Span::verify_presented`] on any ledger.
    pub chain: Value,
}

/// The least of each component along a node's path.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Effective {
    /// Where the node stands.
    pub status: Status,
    /// What it may do while it is open.
    pub mandate: Mandate,
    /// The most that it may use or give.
    pub budgets_path_minimum: Budgets,
    /// The root first, the node last.
    pub path: Vec<Id>,
}

/// The nodes that a revocation reached, and an earlier one had not.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Revoked {
    /// The first 1,000.
    pub revoked: Vec<Id>,
    /// How many there are.
    pub revoked_count: u64,
}

/// One page of a subtree: its top first, and each node before its descendants.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Subtree {
    /// This page's nodes, whatever their status.
    pub nodes: Vec<Listed>,
    /// The slots that are held beneath the top.
    pub active_descendants: u64,
    /// The least budgets on the top's path.
    pub budgets_path_minimum: Budgets,
    /// The cursor of the next page, if there is one.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub next_cursor: Option<String>,
}

/// A node, and how much of its budgets it uses.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Listed {
    /// Its id.
    pub node_id: Id,
    /// `None` for a root.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub parent_id: Option<Id>,
    /// Its name.
    pub agent: String,
    /// Where it stands.
    pub status: Status,
    /// What it was given.
    pub mandate: Mandate,
    /// Its own budgets. An ancestor's may have been narrowed below them.
    pub budgets: Budgets,
    /// What `max_children` counts.
    pub open_children: u64,
    /// What `max_subtree` counts.
    pub open_descendants: u64,
    /// What `spawn_rate` counts.
    pub spawns_in_window: u64,
    /// In a gateway's tree, what it and its descendants have spent of its `cap`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub spent: Option<u64>,
    /// `UNCHECKED_SPAWN`, if it had no check.
    pub flags: Vec<String>,
}

/// One page of the ledger, and the state of the whole.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct LedgerPage {
    /// As they are stored. One that is not a JSON object is given as its `seq` and `text`.
    pub records: Vec<Value>,
    /// Whether each record is intact and in its place, and none that a checkpoint covers is gone.
    pub ledger_chain_valid: bool,
    /// The same of the receipts.
    pub receipt_chain_valid: bool,
    /// The first fault, if either is broken.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub reason: Option<String>,
    /// To keep elsewhere, and hold the ledger to later.
    pub checkpoint: Value,
    /// The cursor of the next page, if there is one.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub next_cursor: Option<String>,
}
