//! The closed vocabulary of assertions.

use hallmark_evidence::Digest;
use serde::Deserialize;

use super::evidence::{Evidence, Seen};
use crate::bytes::{Bytes, little_endian};
use crate::records::{CoreFault, FaultKind, Power};
use crate::{Address, Range};

/// A banner ends within so many bytes of the image's first output.
const BANNER_BYTES: usize = 4_096;

#[derive(Deserialize, strum::IntoStaticStr, strum::VariantNames)]
#[serde(tag = "type", rename_all = "snake_case", deny_unknown_fields)]
#[strum(serialize_all = "snake_case")]
pub enum Assertion {
    BootBanner {
        text: String,
    },
    ConsoleContains {
        text: String,
        #[serde(default)]
        after_inputs: usize,
    },
    ConsoleNotContains {
        text: String,
        min_run_s: Option<u64>,
    },
    RegisterEq {
        address: Address,
        value: Address,
        mask: Option<Address>,
        width: Option<u64>,
    },
    MemoryEq {
        address: Address,
        bytes_b64: Option<Bytes>,
        length: Option<u64>,
        sha256: Option<Digest>,
    },
    LoadedHashEq {
        sha256: Digest,
    },
    PowerStateEq {
        state: Power,
    },
    ReceiptChainValid {},
    NoFault {},
    ExitStatusEq {
        status: i32,
    },
}

/// Faults that the firmware takes on purpose: those of which all that is given here is true.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct AllowedFault {
    kind: Option<FaultKind>,
    symbol: Option<String>,
    pc: Option<Address>,
    /// A part of it.
    cause: Option<String>,
}

impl AllowedFault {
    pub fn matches(&self, fault: &CoreFault) -> bool {
        self.kind.is_none_or(|kind| kind == fault.kind)
            && (self.symbol.is_none() || self.symbol == fault.symbol)
            && (self.pc.is_none() || self.pc == fault.pc)
            && self.cause.as_ref().is_none_or(|part| fault.cause.contains(part))
    }

    pub fn matches_all(&self) -> bool {
        let Self { kind, symbol, pc, cause } = self;
        kind.is_none()
            && symbol.is_none()
            && pc.is_none()
            && cause.as_ref().is_none_or(String::is_empty)
    }
}

fn verdict(holds: bool, detail: String) -> Seen {
    if holds { Ok(detail) } else { Err(detail) }
}

impl Assertion {
    /// Refuses one that could not fail, or could not pass.
    pub fn checked(self) -> Result<Self, String> {
        let flaw = match &self {
            Self::BootBanner { text }
            | Self::ConsoleContains { text, .. }
            | Self::ConsoleNotContains { text, .. } => {
                text.is_empty().then_some("its text is empty")
            }
            Self::RegisterEq { width: Some(width), .. } if ![8, 16, 32, 64].contains(width) => {
                Some("its width must be 8, 16, 32 or 64")
            }
            Self::RegisterEq { value, mask, width, .. } => {
                let bits =
                    u64::MAX >> (64 - width.unwrap_or(32)) & mask.map_or(u64::MAX, |mask| mask.0);
                (bits == 0 || value.0 & !bits != 0).then_some(
                    "its value must lie within its mask and width, which must leave a bit",
                )
            }
            Self::MemoryEq { bytes_b64, length, sha256, .. } => {
                match (bytes_b64.as_ref().map(|bytes| bytes.len()), length, sha256) {
                    (Some(1..), None, None) | (None, Some(1..), Some(_)) => None,
                    _ => Some("it needs some bytes_b64, or else a length and a sha256"),
                }
            }
            Self::PowerStateEq { state: Power::Cycle } => Some("its state must be on or off"),
            _ => None,
        };
        flaw.map_or(Ok(self), |flaw| Err(flaw.to_owned()))
    }

    /// Whether a board that never ran would fail it.
    pub fn shows_a_boot(&self) -> bool {
        use Assertion::*;
        matches!(
            self,
            BootBanner { .. }
                | ConsoleContains { .. }
                | RegisterEq { .. }
                | MemoryEq { .. }
                | ExitStatusEq { .. }
        )
    }

    pub fn judge(&self, evidence: &Evidence, allowed: &[AllowedFault]) -> Seen {
        match self {
            Self::NoFault {} => evidence.never_faulted(allowed),
            Self::ExitStatusEq { status } => evidence.exited_with(*status),
            Self::BootBanner { text } => evidence.printed(text, BANNER_BYTES, 0),
            Self::ConsoleContains { text, after_inputs } => {
                evidence.printed(text, usize::MAX, *after_inputs)
            }
            Self::ConsoleNotContains { text, min_run_s } => {
                evidence.never_printed(text, min_run_s.unwrap_or(0))
            }
            Self::RegisterEq { address, value, mask, width } => {
                let bytes =
                    evidence.bytes(Range { start: *address, length: width.unwrap_or(32) / 8 })?;
                let read = little_endian(bytes);
                let holds = read & mask.map_or(u64::MAX, |mask| mask.0) == value.0;
                verdict(holds, format!("{address} was last read as {read:#x}"))
            }
            Self::MemoryEq { address, bytes_b64, length, sha256 } => {
                let length = length.or(bytes_b64.as_ref().map(|bytes| bytes.len() as u64));
                let range = Range { start: *address, length: length.unwrap_or_default() };
                let (read, due) =
                    (evidence.digest(range)?, bytes_b64.as_deref().map(Digest::of_bytes));
                let detail = format!("{range} was last read with the sha256 {read}");
                verdict(Some(read) == due.or(*sha256), detail)
            }
            Self::LoadedHashEq { sha256 } => {
                let loaded = evidence.loaded()?;
                verdict(loaded == *sha256, format!("the last image is {loaded}"))
            }
            Self::PowerStateEq { state } => {
                let is_on =
                    evidence.is_on.ok_or("the pack does not show the board's last state")?;
                let name = if is_on { "on" } else { "off" };
                verdict(is_on == (*state == Power::On), format!("the board was {name} at the end"))
            }
            Self::ReceiptChainValid {} => Ok("every record is intact and in its place".into()),
        }
    }
}
