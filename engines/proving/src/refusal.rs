use hallmark_evidence::{Error, clipped};
use serde::{Deserialize, Serialize};
use strum::{Display, VariantNames};

/// Why a call was refused. On the wire it is written as in `ARTIFACT_PIN_MISMATCH`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, Display, VariantNames)]
#[serde(rename_all = "SCREAMING_SNAKE_CASE")]
#[strum(serialize_all = "SCREAMING_SNAKE_CASE")]
#[non_exhaustive]
#[expect(missing_docs, reason = "docs/dev/proving-contract.md has the table of codes")]
pub enum Code {
    NoMandate,
    MandateSignatureInvalid,
    AgentIdentityUnverified,
    BoardWildcardRefused,
    MandateExpired,
    MandateRevoked,
    BoardNotInMandate,
    TierNotGranted,
    CapExceeded,
    SessionNotFound,
    SessionFrozen,
    BenchFrozen,
    LeaseHeld,
    LeaseExpired,
    PowerWindowActive,
    BoardStateUnknown,
    ReattestationRequired,
    NoPin,
    PinSignatureInvalid,
    PinExpired,
    PinRevoked,
    ArtifactPinMismatch,
    TargetMismatch,
    ArtifactNotInMandate,
    ArtifactInvalid,
    OpNotInMandate,
    PermanentRefusedFuse,
    PermanentRefusedPmic,
    BootModePhysical,
    AddressOutOfMap,
    TierNotArmed,
    RecoveryPathUnrecorded,
    PrewriteCaptureFailed,
    TargetUnavailable,
    AdapterNotInPhase,
    EvidencePackFailure,
    AssertionTypeUnknown,
    RefNotFound,
    InputRequired,
    InputInvalid,
    LimitExceeded,
    KeyMaterialRefused,
    StoreUnavailable,
}

/// A call that was not carried out.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, thiserror::Error)]
#[error("{code}: {detail}")]
#[non_exhaustive]
pub struct Refusal {
    /// The reason, for programs.
    pub code: Code,
    /// What was wrong, and what would be accepted.
    pub detail: String,
    /// The argument at fault, as in `$.address`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub path: Option<String>,
}

impl Refusal {
    /// One that concerns no single argument.
    pub fn new(code: Code, detail: impl AsRef<str>) -> Self {
        Self { code, detail: clipped(detail.as_ref()), path: None }
    }

    /// One for the argument at `path`. `problem` completes a sentence that starts with the path.
    pub fn at(code: Code, path: &str, problem: &str) -> Self {
        Self { path: Some(clipped(path)), ..Self::new(code, format!("{path} {problem}")) }
    }

    /// The same cause, under the code that it has for the caller.
    pub(crate) fn under(self, code: Code) -> Self {
        Self { code, ..self }
    }

    /// The same cause, after a word on how things stand.
    pub(crate) fn after(self, status: &str) -> Self {
        Self { detail: format!("{status}: {}", self.detail), ..self }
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
}

impl From<Error> for Refusal {
    fn from(error: Error) -> Self {
        Self::new(Code::StoreUnavailable, error.to_string())
    }
}

impl From<rusqlite::Error> for Refusal {
    fn from(error: rusqlite::Error) -> Self {
        Error::from(error).into()
    }
}
