//! What the journal's two chains hold. A session's records are numbered by `step` across both.

use std::collections::BTreeMap;
use std::fmt;

use hallmark_evidence::{Digest, PublicKey, Record, Time, clipped};
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::bytes::Bytes;
use crate::grants::Usage;
use crate::limits::JOURNALLED_BYTES;
use crate::registry::{Board, TargetClass};
use crate::{Address, Class, Code, Media, Range, Refusal};

/// Where a record stands in its session.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct SessionStep {
    #[serde(skip_serializing_if = "Option::is_none")]
    pub session_id: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub step: Option<u64>,
}

/// A record of the ledger.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Entry {
    pub(crate) at: Time,
    #[serde(flatten)]
    pub(crate) place: SessionStep,
    #[serde(flatten)]
    pub(crate) event: Event,
}

/// The record of one call.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Receipt {
    pub(crate) receipt_id: String,
    pub(crate) at: Time,
    #[serde(flatten)]
    pub(crate) place: SessionStep,
    pub(crate) agent: PublicKey,
    pub(crate) tool: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) refusal: Option<Refusal>,
}

impl Record for Entry {
    const KIND: &'static str = "proving.ledger/1";
}

impl Record for Receipt {
    const KIND: &'static str = "proving.receipt/1";
}

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(tag = "event", rename_all = "snake_case")]
pub enum Event {
    Opened(Box<Opening>),
    /// `identity` is absent for a board that is off.
    Attested {
        #[serde(skip_serializing_if = "Option::is_none")]
        identity: Option<String>,
    },
    Intent(Change),
    /// Of the intent before it.
    Outcome {
        done: bool,
    },
    Read(Excerpt),
    Console {
        bytes_b64: Bytes,
    },
    Gap(Gap),
    Fault(CoreFault),
    Recovered(Recovery),
    Exited {
        status: i32,
    },
    CoreRead {
        registers: BTreeMap<String, Address>,
    },
    /// It ends the session, as `session_close` would have.
    LeaseEnded {
        cause: Code,
    },
    /// The agent has closed a session whose lease had ended, and so has not vanished.
    ClosedLate {
        session: String,
    },
    /// The last of a session, and so not in its pack.
    Sealed {
        pack_id: String,
        pack_hash: Digest,
    },
    /// A pin, mandate, freeze, arm or revocation.
    OwnerAct {
        act: String,
        subject: String,
    },
    Restored {
        board_id: String,
        image: Content,
        capture: Content,
    },
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Opening {
    pub board: Board,
    pub target_class: TargetClass,
    pub mandate_id: String,
    pub mandate: Value,
    pub lease_expires_at: Time,
    /// The board's file, as JSON. These three are absent from the packs of the first release.
    #[serde(default)]
    pub board_file: Value,
    #[serde(default)]
    pub watches_faults: bool,
    /// An image never finds what an earlier one left.
    #[serde(default)]
    pub clears_memory: bool,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(tag = "act", rename_all = "snake_case")]
pub enum Change {
    Load {
        sha256: Digest,
        class: Class,
        pin: Value,
        /// The memory that the file's own bytes go to.
        segments: Vec<Range>,
        #[serde(skip_serializing_if = "Option::is_none")]
        note: Option<String>,
    },
    Write(Excerpt),
    /// To the console.
    Input {
        bytes_b64: Bytes,
    },
    Run,
    Halt,
    Power {
        state: Power,
        /// False when it is the session's opening that brings the board up.
        requested: bool,
        #[serde(skip_serializing_if = "Option::is_none")]
        boots: Option<Content>,
    },
    Reset {
        kind: Reset,
        #[serde(skip_serializing_if = "Option::is_none")]
        boots: Option<Content>,
    },
    Persist {
        image: Content,
        capture: Content,
        pin: Value,
        arm: Value,
    },
}

/// What a board's power is set to.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Power {
    /// On, if it is not.
    On,
    /// Off, if it is not.
    Off,
    /// Off, and on again.
    Cycle,
}

/// What is reset.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Reset {
    /// The board starts over, from its boot medium if it has one.
    System,
    /// The loaded image starts over, halted at its entry.
    Core,
}

/// What a medium holds.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Content {
    pub media: Media,
    pub sha256: Digest,
    pub size_bytes: u64,
}

/// Bytes that were read or written.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Excerpt {
    #[serde(flatten)]
    pub range: Range,
    pub sha256: Digest,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub bytes_b64: Option<Bytes>,
}

/// What a board's adapter sees of how an image ends.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(tag = "event", rename_all = "snake_case")]
pub enum Stop {
    Fault(CoreFault),
    Recovered(Recovery),
    Exited { status: i32 },
}

/// An exception from which the firmware went on.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Recovery {
    pub cause: String,
    pub pc: Address,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub symbol: Option<String>,
}

/// A fault, lockup or reset of the core.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct CoreFault {
    pub kind: FaultKind,
    pub cause: String,
    /// Absent for a reset that was seen only after it had happened.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub pc: Option<Address>,
    /// The function that `pc` is in.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub symbol: Option<String>,
    /// If `pc` is in none: the function that the return address is in.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub caller: Option<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum FaultKind {
    /// An exception that the firmware did not recover from.
    Fault,
    /// One whose handler could not run.
    Lockup,
    /// One that the bridge did not ask for.
    Reset,
}

impl fmt::Display for CoreFault {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.write_str(match self.kind {
            FaultKind::Fault => "the core faulted",
            FaultKind::Lockup => "the core locked up",
            FaultKind::Reset => "the core was reset",
        })?;
        self.symbol.iter().try_for_each(|symbol| write!(out, " in {symbol}"))?;
        self.pc.iter().try_for_each(|pc| write!(out, " at {pc}"))?;
        self.caller
            .iter()
            .try_for_each(|caller| write!(out, ", with a return address in {caller}"))?;
        write!(out, ": {}", self.cause)
    }
}

impl From<Stop> for Event {
    fn from(stop: Stop) -> Self {
        match stop {
            Stop::Fault(fault) => Self::Fault(fault),
            Stop::Recovered(recovery) => Self::Recovered(recovery),
            Stop::Exited { status } => Self::Exited { status },
        }
    }
}

/// Something that happened and was not recorded.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Gap {
    pub kind: GapKind,
    pub detail: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum GapKind {
    ClientGone,
    BridgeDied,
    TargetLost,
    ConsoleOverflow,
    EvidenceFailure,
    NoTrace,
}

impl GapKind {
    pub fn gap(self, detail: &str) -> Event {
        Event::Gap(Gap { kind: self, detail: clipped(detail) })
    }

    /// Whether nobody knows after it what state the board is in.
    pub fn loses_the_board(self) -> bool {
        matches!(self, Self::ClientGone | Self::BridgeDied | Self::TargetLost)
    }
}

impl Excerpt {
    pub fn of(start: u64, bytes: &[u8]) -> Self {
        Self {
            range: Range::of(start, bytes),
            sha256: Digest::of_bytes(bytes),
            bytes_b64: (bytes.len() <= JOURNALLED_BYTES).then(|| Bytes(bytes.to_vec())),
        }
    }
}

impl Event {
    /// What it takes from its mandate's caps. A change is paid for when it is intended.
    pub fn cost(&self) -> Usage {
        let free = Usage::default();
        match self {
            Self::Opened(_) => Usage { sessions: 1, ..free },
            Self::Read(read) => Usage { read_bytes: read.range.length, ..free },
            Self::CoreRead { registers } => {
                Usage { read_bytes: 8 * registers.len() as u64, ..free }
            }
            Self::Intent(Change::Load { .. } | Change::Persist { .. }) => {
                Usage { loads: 1, ..free }
            }
            Self::Intent(Change::Write(write)) => Usage { write_bytes: write.range.length, ..free },
            Self::Intent(Change::Input { bytes_b64 }) => {
                Usage { write_bytes: bytes_b64.len() as u64, ..free }
            }
            Self::Intent(Change::Power {
                state: Power::On | Power::Cycle,
                requested: true,
                ..
            }) => Usage { power_cycles: 1, ..free },
            _ => free,
        }
    }
}
