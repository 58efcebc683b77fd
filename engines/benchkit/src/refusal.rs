use hallmark_evidence::{Error, clipped, fault};
use serde::{Deserialize, Serialize};
use strum::{Display, EnumString, VariantNames};

use crate::CardError;

/// Why a call was refused. On the wire it is written as in `ALREADY_SEALED`.
#[derive(
    Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, Display, EnumString, VariantNames,
)]
#[serde(into = "String", try_from = "String")]
#[strum(serialize_all = "SCREAMING_SNAKE_CASE")]
#[non_exhaustive]
#[expect(missing_docs, reason = "docs/dev/benchkit-contract.md has the table of codes")]
pub enum Code {
    ScorecardNotFound,
    AlreadySealed,
    NotSealed,
    NoChecks,
    DuplicateCheckId,
    MalformedHash,
    MalformedHook,
    VerdictHashMismatch,
    VerifierTokenRequired,
    SealInvalid,
    FormatUnknown,
    SampleBeforeSeal,
    VendorNonceRefused,
    RedrawRefused,
    ServerNotConfigured,
    ServerUnavailable,
    ManifestNotFound,
    ReceiptNotReady,
    #[strum(serialize = "CONFIG_FENCE_REFUSED:non-local-endpoint")]
    FenceEndpoint,
    #[strum(serialize = "CONFIG_FENCE_REFUSED:live-key")]
    FenceLiveKey,
    #[strum(serialize = "CONFIG_FENCE_REFUSED:vendor-nonce")]
    FenceNonce,
    #[strum(serialize = "CONFIG_FENCE_REFUSED:value-class")]
    FenceValueClass,
    #[strum(serialize = "CONFIG_FENCE_REFUSED:assay-cupel-price-or-checkout")]
    FenceCheckout,
    #[strum(serialize = "BENCHKIT_VERIFY_FAIL:format")]
    FailFormat,
    #[strum(serialize = "BENCHKIT_VERIFY_FAIL:seal")]
    FailSeal,
    #[strum(serialize = "BENCHKIT_VERIFY_FAIL:draw")]
    FailDraw,
    #[strum(serialize = "BENCHKIT_VERIFY_FAIL:outcome-chain")]
    FailOutcomeChain,
    #[strum(serialize = "BENCHKIT_VERIFY_FAIL:outcomes")]
    FailOutcomes,
    #[strum(serialize = "BENCHKIT_VERIFY_FAIL:verdict")]
    FailVerdict,
    #[strum(serialize = "BENCHKIT_VERIFY_FAIL:arithmetic")]
    FailArithmetic,
    #[strum(serialize = "BENCHKIT_VERIFY_FAIL:signatures")]
    FailSignatures,
    InputRequired,
    InputInvalid,
    LimitExceeded,
    KeyMaterialRefused,
    StoreUnavailable,
}

impl Code {
    /// Whether it may be an attempt on the protocol, and so goes in the anomaly queue.
    pub(crate) fn is_anomaly(self) -> bool {
        use Code::*;
        fault!(QueuesNoEarlySample if self == SampleBeforeSeal => return false);
        matches!(self, SealInvalid | SampleBeforeSeal | VendorNonceRefused | RedrawRefused)
    }

    /// Refuses with this code unless the rule `holds`.
    pub(crate) fn unless<D: AsRef<str>>(
        self,
        holds: bool,
        detail: impl FnOnce() -> D,
    ) -> Result<(), Refusal> {
        if holds { Ok(()) } else { Err(Refusal::new(self, detail())) }
    }
}

impl From<Code> for String {
    fn from(code: Code) -> Self {
        code.to_string()
    }
}

impl TryFrom<String> for Code {
    type Error = strum::ParseError;

    fn try_from(name: String) -> Result<Self, Self::Error> {
        name.parse()
    }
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
    /// The argument at fault, as in `$.hook`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub path: Option<String>,
    /// Its receipt, if it has one.
    #[serde(skip)]
    pub receipt_id: Option<String>,
}

impl Refusal {
    /// One that concerns no single argument.
    pub fn new(code: Code, detail: impl AsRef<str>) -> Self {
        Self { code, detail: clipped(detail.as_ref()), path: None, receipt_id: None }
    }

    /// One for the argument at `path`. `problem` completes a sentence that starts with the path.
    pub fn at(code: Code, path: &str, problem: &str) -> Self {
        Self { path: Some(clipped(path)), ..Self::new(code, format!("{path} {problem}")) }
    }
}

impl From<Error> for Refusal {
    fn from(error: Error) -> Self {
        Self::new(Code::StoreUnavailable, error.to_string())
    }
}

impl From<CardError> for Refusal {
    fn from(error: CardError) -> Self {
        let code = match error {
            CardError::Unsealed => Code::SampleBeforeSeal,
            CardError::NewerFormat(_) => Code::FormatUnknown,
            _ => Code::SealInvalid,
        };
        Self::new(code, error.to_string())
    }
}
