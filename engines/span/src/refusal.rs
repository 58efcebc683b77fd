use std::fmt;

use hallmark_evidence::{Error, Time, clipped};
use serde::{Deserialize, Serialize};
use strum::{Display, VariantNames};

use crate::{Comparison, Component, Id};

/// Why a call was refused. On the wire it is written as in `DEPTH_EXHAUSTED`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, Display, VariantNames)]
#[serde(rename_all = "SCREAMING_SNAKE_CASE")]
#[strum(serialize_all = "SCREAMING_SNAKE_CASE")]
#[non_exhaustive]
#[expect(missing_docs, reason = "docs/dev/span-contract.md has the table of codes")]
pub enum Code {
    MandateAmplificationCaps,
    MandateAmplificationCap,
    MandateAmplificationAllowlist,
    MandateAmplificationExpiry,
    MandateAmplificationDepth,
    MandateAmplificationTier,
    MandateAmplificationBudget,
    DepthStepInvalid,
    DepthExhausted,
    ChainUnverified,
    ParentMandateRevoked,
    ParentClosed,
    ParentMandateExpired,
    SpawnBudgetExhausted,
    SpawnRateExceeded,
    CheckAlreadyConsumed,
    NodeNotFound,
    NodeOutOfScope,
    NodeAlreadyClosed,
    RootCloseInvalid,
    RootNotOwnerSigned,
    RootAlreadyRegistered,
    RootLedgerMismatch,
    OwnerApprovalRequired,
    OwnerApprovalInvalid,
    InputRequired,
    InputInvalid,
    LimitExceeded,
    KeyMaterialRefused,
    StoreUnavailable,
    // Only a gateway gives the rest.
    ToolNotAllowed,
    PathNotAllowed,
    HostNotAllowed,
    SpendExhausted,
    AgentClosed,
    AgentRevoked,
    AgentExpired,
}

/// A call that changed nothing, but for its receipt.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, thiserror::Error)]
#[error("{code}: {detail}")]
#[non_exhaustive]
pub struct Refusal {
    /// The reason, for programs.
    pub code: Code,
    /// What was wrong, and what would be accepted.
    pub detail: String,
    /// What it rests on.
    #[serde(flatten)]
    pub evidence: Box<Evidence>,
    /// Its receipt, unless the journal could not be written.
    #[serde(skip)]
    pub receipt_id: Option<Id>,
}

/// The facts behind a refusal, as far as its code has any.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Evidence {
    /// The argument at fault, as in `$.child.mandate.cap`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub path: Option<String>,
    /// The first row that failed.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub component: Option<Component>,
    /// The nine rows, if the call got as far.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub comparison: Option<Comparison>,
    /// Which budget binds.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub budget: Option<Budget>,
    /// The node whose budget binds, or that an earlier call with the same check or root made.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub node_id: Option<Id>,
    /// When the rate has room again. There is no such time for a rate of 0.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub retry_at: Option<Time>,
    /// The first expired nodes that hold slots of the budget that binds. Closing one makes room.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub expired: Vec<Id>,
}

/// What a budget counts.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Budget {
    /// A node's children.
    Direct,
    /// All that is beneath it.
    Subtree,
}

impl Refusal {
    /// One with no evidence.
    pub fn new(code: Code, detail: impl AsRef<str>) -> Self {
        Self { code, detail: clipped(detail.as_ref()), evidence: Box::default(), receipt_id: None }
    }

    /// One for the argument at `path`. `problem` completes a sentence that starts with the path.
    pub fn at(code: Code, path: &str, problem: &str) -> Self {
        Self::new(code, format!("{path} {problem}"))
            .with(|evidence| evidence.path = Some(clipped(path)))
    }

    pub(crate) fn with(mut self, add: impl FnOnce(&mut Evidence)) -> Self {
        add(&mut self.evidence);
        self
    }

    pub(crate) fn naming(self, node: &Id) -> Self {
        self.with(|evidence| evidence.node_id = Some(node.clone()))
    }

    pub(crate) fn compared(self, comparison: Comparison) -> Self {
        self.with(|evidence| evidence.comparison = Some(comparison))
    }
}

impl Code {
    /// Refuses with this code unless the rule `holds`.
    pub(crate) fn unless<D: AsRef<str>>(
        self,
        holds: bool,
        detail: impl FnOnce() -> D,
    ) -> Result<(), Refusal> {
        if holds { Ok(()) } else { Err(Refusal::new(self, detail())) }
    }

    /// The same for the argument at `path`, as in [`Refusal::at`].
    pub(crate) fn unless_at(
        self,
        holds: bool,
        path: impl fmt::Display,
        problem: impl FnOnce() -> String,
    ) -> Result<(), Refusal> {
        if holds { Ok(()) } else { Err(Refusal::at(self, &path.to_string(), &problem())) }
    }
}

impl From<Error> for Refusal {
    fn from(error: Error) -> Self {
        let code = match error {
            Error::BadRecord { .. } => Code::ChainUnverified,
            _ => Code::StoreUnavailable,
        };
        Self::new(code, error.to_string())
    }
}
