//! The records that Span stores.

use hallmark_evidence::journal::JournalSchema;
use hallmark_evidence::{Digest, Record, Time};
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::{Budgets, Comparison, Grant, Id, Refusal, index};

/// The `chain_link_ref` of a spawn that was recorded without a check.
pub const UNCHECKED: &str = "UNCHECKED";

/// A spawn's flags.
pub fn flags(is_unchecked: bool) -> Vec<String> {
    Vec::from_iter(is_unchecked.then(|| "UNCHECKED_SPAWN".to_owned()))
}

/// Span's kind of journal, for [`hallmark_evidence::journal::Export::verify`].
pub enum Ledger {}

impl JournalSchema for Ledger {
    const NAME: &'static str = "span";
    const INDEX: &'static str = index::SCHEMA;
    const KEEPS_A_RESERVE: bool = true;
    type Entry = Entry;
    type Receipt = Receipt;
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Entry {
    /// For a root or a spawn this is the node's id, and for a check the check's.
    pub(crate) record_id: Id,
    pub(crate) at: Time,
    /// The owner's key, the node that the connection was confined to, or `unconfined`.
    pub(crate) actor: String,
    /// The `record_hash` of the owner's approval if there is one, else of the root's artifact.
    pub(crate) authority_ref: Digest,
    /// The earlier records that it rests on.
    pub(crate) source_refs: Vec<Id>,
    #[serde(flatten)]
    pub(crate) event: Event,
}

impl Record for Entry {
    const KIND: &'static str = "span.ledger/1";
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(tag = "kind")]
pub enum Event {
    RootMandateRef {
        artifact: Value,
    },
    ChainLink {
        parent_id: Id,
        child: Grant,
        comparison: Comparison,
    },
    SpawnRecord {
        parent_id: Id,
        child: Grant,
        comparison: Comparison,
        chain_link_ref: Id,
        flags: Vec<String>,
    },
    SpawnClose {
        node_id: Id,
    },
    RootRevoke {
        node_id: Id,
        owner_approval: Value,
    },
    BudgetSet {
        node_id: Id,
        budgets: Budgets,
        owner_approval: Value,
    },
    CallCharged {
        node_id: Id,
        /// Such as `tool:read_file`.
        used: String,
        arguments_digest: Digest,
        cost: u64,
    },
}

impl Event {
    /// What its record's id starts with.
    pub fn id_kind(&self) -> &'static str {
        match self {
            Self::RootMandateRef { .. } | Self::SpawnRecord { .. } => "node",
            Self::ChainLink { .. } => "check",
            Self::SpawnClose { .. } => "close",
            Self::RootRevoke { .. } => "revoke",
            Self::BudgetSet { .. } => "budgets",
            Self::CallCharged { .. } => "call",
        }
    }
}

/// It holds none of the call's arguments, beyond what the refusal quotes.
#[derive(Serialize, Deserialize)]
pub struct Receipt {
    pub(crate) receipt_id: Id,
    pub(crate) at: Time,
    pub(crate) actor: String,
    pub(crate) tool: String,
    /// Of a call that a gateway did not forward.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) arguments_digest: Option<Digest>,
    pub(crate) refusal: Refusal,
}

impl Record for Receipt {
    const KIND: &'static str = "span.receipt/1";
}
