//! What is signed to give an agent authority, and the rules by which each is judged.

use std::collections::BTreeMap;

use hallmark_evidence::{
    Digest, PublicKey, Record, Time, Verified, fault, json_length, verify_signed,
};
use serde::{Deserialize, Serialize};
use serde_json::Value;
use strum::{Display, EnumString, VariantNames};

use crate::bench::{PLAIN, is_plain};
use crate::limits::{DOCUMENT_BYTES, PIN_BYTES};
use crate::registry::Board;
use crate::{Code, Range, Refusal};

/// A class of operations. None implies another.
#[derive(
    Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, Display, EnumString, VariantNames,
)]
pub enum Tier {
    /// Reading.
    T0,
    /// Volatile writes, and running.
    T1,
    /// Power and reset.
    T2,
    /// Persistent writes.
    T3,
}

/// What an artifact is.
#[derive(
    Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, Display, EnumString, VariantNames,
)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum Class {
    /// A linked program.
    Elf,
    /// A configuration of programmable logic.
    Bitstream,
    /// Raw code for the board's boot address.
    BootImage,
}

/// Which agent may do what to which boards. Herald signs it.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Mandate {
    /// Its name, by which it is revoked and its use is counted.
    pub mandate_id: String,
    /// The key of the only agent that may use it.
    pub agent_identity: PublicKey,
    /// On whose behalf.
    pub principal: String,
    /// Each by its exact id.
    pub boards: Vec<BoardGrant>,
    /// The `record_hash` of each pin that may be loaded.
    pub pins: Vec<Digest>,
    /// Keys whose own pins may be loaded too, such as that of a CI job.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub build_keys: Vec<PublicKey>,
    /// The RAM that `memory_write` may change.
    pub writable: Vec<Range>,
    /// Totals over all its sessions.
    pub caps: Caps,
    /// When, and how often.
    pub session_bounds: Bounds,
}

/// One board of a mandate.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct BoardGrant {
    /// As the registry has it.
    pub board_id: String,
    /// What may be done to it.
    pub tiers: Vec<Tier>,
}

/// The most that a mandate's sessions may use together.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Caps {
    /// Loads and persistent writes.
    pub max_loads: u64,
    /// Times that `power_set` brings a board up.
    pub max_power_cycles: u64,
    /// Of memory and registers.
    pub max_read_bytes: u64,
    /// By `memory_write` and `console_write`.
    pub max_write_bytes: u64,
}

/// When a mandate holds.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Bounds {
    /// The first instant at which it does.
    pub not_before: Time,
    /// The first at which it no longer does.
    pub expires_at: Time,
    /// The length of one lease.
    pub max_duration_s: u64,
    /// How many sessions may ever be opened.
    pub max_sessions: u64,
}

/// The approval of one exact artifact, by Herald or by a build key.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Pin {
    /// Its name, by which it is revoked.
    pub pin_id: String,
    /// The digest of the artifact's file.
    pub artifact_sha256: Digest,
    /// What it may be loaded as.
    pub artifact_class: Class,
    /// The file's length.
    pub size_bytes: u64,
    /// Where it may be loaded.
    pub target_constraints: Constraints,
    /// Who approved it.
    pub approver_identity: String,
    /// The first instant at which it no longer holds.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub expires_at: Option<Time>,
    /// How it was built, as its signer states that: `source_commit`, `toolchain`, and anything else.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub build: BTreeMap<String, Value>,
}

/// What a board must be for a pin. One that this version does not know cannot be ignored.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Constraints {
    /// This board.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub board_id: Option<String>,
    /// One with this part.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub device_part: Option<String>,
    /// One of these revisions.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub board_revs: Option<Vec<String>>,
}

/// The owner's leave for persistent writes in one session.
#[derive(Serialize, Deserialize)]
pub struct Arm {
    pub board_id: String,
    pub session_id: String,
    #[serde(default)]
    pub recovery_path_ref: String,
    pub expires_at: Time,
}

impl Record for Mandate {
    const KIND: &'static str = "proving.mandate/1";
}

impl Record for Pin {
    const KIND: &'static str = "proving.pin/1";
}

impl Record for Arm {
    const KIND: &'static str = "proving.arm/1";
}

/// What a mandate's sessions have used, or what one operation would.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize)]
pub struct Usage {
    pub sessions: u64,
    pub loads: u64,
    pub power_cycles: u64,
    pub read_bytes: u64,
    pub write_bytes: u64,
}

/// `record` as `signer` signed it, or else a refusal with `code`.
pub fn signed_by<T: Record>(
    record: &Value,
    signer: PublicKey,
    code: Code,
) -> Result<Verified<T>, Refusal> {
    let verified = verify_signed::<T>(record)
        .map_err(|cause| Refusal::new(code, format!("the record does not verify: {cause}")))?;
    code.unless(verified.signer() == signer, || {
        format!("it is signed by {}, which is not trusted for this; {signer} is", verified.signer())
    })?;
    Ok(verified)
}

impl Mandate {
    /// Judges all but revocation, which is the bench's to know.
    pub(crate) fn judge(
        record: &Value,
        herald: PublicKey,
        agent: PublicKey,
        now: Time,
    ) -> Result<Verified<Self>, Refusal> {
        Code::LimitExceeded.unless(json_length(record) as u64 <= DOCUMENT_BYTES, || {
            format!("a mandate may have {DOCUMENT_BYTES} bytes at most")
        })?;
        let mandate = signed_by::<Self>(record, herald, Code::MandateSignatureInvalid)?;
        Code::MandateSignatureInvalid
            .unless(is_plain(&mandate.mandate_id), || format!("its mandate_id {PLAIN}"))?;
        let named = mandate.agent_identity;
        fault!(IgnoresWhoseMandateItIs => let named = agent);
        Code::AgentIdentityUnverified.unless(named == agent, || {
            format!("it is for the agent {named}, and this connection is {agent}")
        })?;
        mandate.boards.iter().try_for_each(|grant| refuse_wildcard(&grant.board_id))?;
        let Bounds { not_before, expires_at, .. } = mandate.session_bounds;
        Code::MandateExpired.unless((not_before..expires_at).contains(&now), || {
            format!("it holds from {not_before} until {expires_at}, and it is now {now}")
        })?;
        Ok(mandate)
    }

    pub(crate) fn tiers(&self, board_id: &str) -> Result<&[Tier], Refusal> {
        refuse_wildcard(board_id)?;
        let grant = self.boards.iter().find(|grant| grant.board_id == board_id);
        grant.map(|grant| grant.tiers.as_slice()).ok_or_else(|| {
            let boards: Vec<&str> = self.boards.iter().map(|grant| &*grant.board_id).collect();
            Refusal::new(Code::BoardNotInMandate, format!("the mandate has only {boards:?}"))
        })
    }

    /// Whether it lets the agent load what `pin` is for.
    pub(crate) fn covers(&self, pin: &Verified<Pin>) -> bool {
        self.pins.contains(&pin.record_hash())
            || self.build_keys.contains(&pin.signer())
            || fault!(TrustsAnyBuildKey if !self.build_keys.is_empty())
    }

    /// Whether `cost` may be spent on top of `used`.
    pub(crate) fn afford(&self, used: Usage, cost: Usage) -> Result<(), Refusal> {
        let caps = self.caps;
        let rows = [
            ("max_sessions", self.session_bounds.max_sessions, used.sessions, cost.sessions),
            ("max_loads", caps.max_loads, used.loads, cost.loads),
            ("max_power_cycles", caps.max_power_cycles, used.power_cycles, cost.power_cycles),
            ("max_read_bytes", caps.max_read_bytes, used.read_bytes, cost.read_bytes),
            ("max_write_bytes", caps.max_write_bytes, used.write_bytes, cost.write_bytes),
        ];
        rows.into_iter().try_for_each(|(name, cap, used, cost)| {
            Code::CapExceeded.unless(cost <= cap.saturating_sub(used), || {
                format!("{name} is {cap}, of which {used} is used, and this call needs {cost}")
            })
        })
    }
}

pub fn refuse_wildcard(board_id: &str) -> Result<(), Refusal> {
    let is_exact = !board_id.contains(['*', '?', '[', '%']);
    Code::BoardWildcardRefused
        .unless(is_exact, || "a board is named by its exact id, never by a pattern")
}

impl Pin {
    /// `record` as Herald or one of `build_keys` signed it.
    pub(crate) fn authentic(
        record: &Value,
        herald: PublicKey,
        build_keys: &[PublicKey],
    ) -> Result<Verified<Self>, Refusal> {
        let named = record.get("signer").and_then(|signer| PublicKey::deserialize(signer).ok());
        let builder = named.filter(|named| build_keys.contains(named));
        fault!(TrustsAnyBuildKey if !build_keys.is_empty() => let builder = named);
        let pin = signed_by::<Self>(record, builder.unwrap_or(herald), Code::PinSignatureInvalid)?;
        Code::PinSignatureInvalid
            .unless(is_plain(&pin.pin_id), || format!("its pin_id {PLAIN}"))?;
        Code::LimitExceeded.unless(json_length(record) <= PIN_BYTES, || {
            format!("a pin may have {PIN_BYTES} bytes at most")
        })?;
        Ok(pin)
    }

    pub(crate) fn check_time(&self, now: Time) -> Result<(), Refusal> {
        let Some(end) = self.expires_at else { return Ok(()) };
        fault!(KeepsAPinAtItsLastInstant if now == end => return Ok(()));
        Code::PinExpired.unless(now < end, || format!("it expired at {end}"))
    }

    pub(crate) fn check_artifact(
        &self,
        sha256: Digest,
        size: u64,
        class: Class,
    ) -> Result<(), Refusal> {
        let Self { artifact_sha256: due, size_bytes, artifact_class, .. } = self;
        let fits = (size, class) == (*size_bytes, *artifact_class);
        let fits = fits && (sha256 == *due || fault!(ComparesOnlySizes));
        Code::ArtifactPinMismatch.unless(fits, || {
            let pinned = format!("{due} ({size_bytes} bytes, {artifact_class})");
            format!("the pin is for {pinned}, and this is {sha256} ({size} bytes, {class})")
        })
    }

    pub(crate) fn check_target(&self, board: &Board) -> Result<(), Refusal> {
        let Constraints { board_id, device_part, board_revs } = &self.target_constraints;
        let fits = board_id.as_ref().is_none_or(|id| *id == board.board_id)
            && device_part.as_ref().is_none_or(|part| *part == board.device_part)
            && board_revs.as_ref().is_none_or(|revs| revs.contains(&board.board_rev));
        Code::TargetMismatch.unless(fits, || {
            let Board { board_id: id, device_part: part, board_rev: revision, .. } = board;
            let due = serde_json::json!(self.target_constraints);
            let found = format!("{id} with part {part} at revision {revision}");
            format!("the pin is for {due}, and this board is {found}")
        })
    }
}
