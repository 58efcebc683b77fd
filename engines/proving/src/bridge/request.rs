//! What an agent can ask.

use hallmark_evidence::fault;
use serde::Deserialize;
use serde_json::{Value, json};

use crate::bytes::Bytes;
use crate::records::{Power, Reset};
use crate::{Address, Class, Code, Media, Refusal, Tier};

/// One call of a tool.
pub struct Call {
    /// For its receipt.
    pub tool: &'static str,
    /// The session that it is for. A refusal goes into that session's pack.
    pub session_id: Option<String>,
    /// What it asks, or why that cannot be read.
    pub request: Result<Request, Refusal>,
}

/// A tool with its arguments.
pub struct Request {
    pub(super) board_id: Option<String>,
    pub(super) target_id: Option<String>,
    pub(super) action: Action,
}

#[derive(Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Action {
    BenchDiscover { mandate_ref: String },
    SessionOpen { mandate: Value },
    SessionClose {},
    SessionStatus {},
    TargetConnect {},
    TargetAttest {},
    RegisterRead { address: Address, width: Option<u64> },
    MemoryRead { address: Address, length: u64 },
    ConsoleRead(ConsoleQuery),
    CoreRead {},
    ConsoleWrite { text: String },
    ArtifactLoad { artifact_ref: String, pin_ref: String, artifact_class: Class },
    MemoryWrite { address: Address, bytes_b64: Bytes },
    TargetRun {},
    TargetHalt {},
    PowerSet { state: Power },
    TargetReset { kind: Reset },
    PersistentWrite { media: Media, artifact_ref: String, pin_ref: String },
    PinVerify { artifact_ref: String, pin_ref: String },
    PinShow { pin_ref: String },
    PinStatus { pin_ref: String },
    GateRun { pack_ref: String, assertion_set_ref: String },
    PackVerify { pack_ref: String },
    GateAssertionsCheck { assertion_set_ref: String },
}

#[derive(Deserialize)]
pub struct ConsoleQuery {
    pub since: Option<u64>,
    pub max_bytes: Option<u64>,
    pub wait_for: Option<String>,
    pub timeout_ms: Option<u64>,
}

impl Request {
    /// Reads the arguments of the tool of this name.
    pub fn parse(tool: &str, arguments: Value) -> Result<Self, Refusal> {
        let text = |name| arguments.get(name).and_then(Value::as_str).map(str::to_owned);
        let (board_id, target_id) = (text("board_id"), text("target_id"));
        let action =
            serde_path_to_error::deserialize(json!({tool: arguments})).map_err(|flaw| {
                let path = flaw.path().to_string().replacen(tool, "$", 1);
                Refusal::at(Code::InputInvalid, &path, &format!("cannot be read: {}", flaw.inner()))
            })?;
        Ok(Self { board_id, target_id, action })
    }
}

impl Action {
    /// `None` for what is done outside a session, or ends one.
    pub fn tier(&self) -> Option<Tier> {
        use Action::*;
        match self {
            SessionStatus {} | TargetConnect {} | TargetAttest {} => Some(Tier::T0),
            RegisterRead { .. } | MemoryRead { .. } | ConsoleRead(_) | CoreRead {} => {
                Some(Tier::T0)
            }
            ArtifactLoad { .. } | MemoryWrite { .. } | TargetRun {} | TargetHalt {} => {
                Some(Tier::T1)
            }
            ConsoleWrite { .. } if fault!(TakesConsoleInputUnderT0) => Some(Tier::T0),
            ConsoleWrite { .. } => Some(Tier::T1),
            PowerSet { .. } | TargetReset { .. } => Some(Tier::T2),
            PersistentWrite { .. } => Some(Tier::T3),
            _ => None,
        }
    }

    /// Whether it opens a write window.
    pub fn writes(&self) -> bool {
        use Action::*;
        matches!(self, ArtifactLoad { .. } | MemoryWrite { .. } | PersistentWrite { .. })
    }
}
