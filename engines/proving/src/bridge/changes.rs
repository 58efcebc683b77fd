//! The tools of tiers T1 to T3. Each judges all that it can, journals its intent, and only then
//! touches the board.

use std::sync::atomic::Ordering::SeqCst;

use hallmark_evidence::{Digest, fault};
use serde_json::{Value, json};

use super::live::ActiveCall;
use super::powered::{LOCKED_UP, PoweredBoard};
use super::reads::check_length;
use super::request::Action;
use crate::adapter::Launcher;
use crate::bench::Subdirectory;
use crate::bytes::Bytes;
use crate::grants::{Arm, signed_by};
use crate::image::{Image, Segment};
use crate::limits::INPUT_BYTES;
use crate::map::Kind;
use crate::records::{Change, Event, Excerpt, GapKind, Power, Reset};
use crate::registry::Adapter;
use crate::{Address, Class, Code, Mandate, Media, Range, Refusal};

const NO_LOGIC: &str =
    "the bitstream is pin-checked and recorded only: no adapter models programmable logic";

const NO_TRACE: &str = "this fixture board has no trace of the image, so nothing happens; `hallmark proving record` makes one";

/// An artifact that has passed every check of its pin.
struct Pinned {
    bytes: Vec<u8>,
    sha256: Digest,
    pin: Value,
}

impl ActiveCall<'_> {
    pub fn change(&mut self, mandate: &Mandate, action: Action) -> Result<Value, Refusal> {
        match action {
            Action::ArtifactLoad { artifact_ref, pin_ref, artifact_class: class } => {
                self.load(mandate, self.pinned(mandate, &artifact_ref, &pin_ref, class)?, class)
            }
            Action::MemoryWrite { address, bytes_b64 } => self.write(mandate, address, &bytes_b64),
            Action::ConsoleWrite { text } => self.send(mandate, text.into_bytes()),
            Action::TargetRun {} => self.set_running(mandate, true),
            Action::PowerSet { state } => self.power(mandate, state, true),
            Action::TargetReset { kind } => self.reset(mandate, kind),
            Action::PersistentWrite { media, artifact_ref, pin_ref } => {
                let arm = self.arm()?;
                let image = self.pinned(mandate, &artifact_ref, &pin_ref, Class::BootImage)?;
                self.persist(mandate, arm, image, media)
            }
            _ => self.set_running(mandate, false),
        }
    }

    fn journalled(
        &mut self,
        mandate: &Mandate,
        change: Change,
        act: impl FnOnce(&mut Self) -> Result<(), Refusal>,
    ) -> Result<(), Refusal> {
        let writes =
            matches!(change, Change::Load { .. } | Change::Write(_) | Change::Persist { .. });
        let recorded = self.record(mandate, Event::Intent(change));
        fault!(ChangesABoardWithoutItsIntent if self.session.has_failed.load(SeqCst) =>
            let recorded = Ok(()));
        recorded?;
        self.session.is_writing.store(writes, SeqCst);
        let outcome = act(self);
        fault!(FailsAWriteThatWasRevokedMeanwhile =>
            let outcome = outcome.and(self.shared.mandate(&self.session.mandate).map(drop)));
        self.live.unwritten.push(Event::Outcome { done: outcome.is_ok() });
        if !writes && self.runs_nothing() {
            self.live.unwritten.push(GapKind::NoTrace.gap(NO_TRACE));
        }
        outcome
    }

    fn runs_nothing(&self) -> bool {
        self.live
            .powered
            .as_ref()
            .is_some_and(|powered| powered.is_running && powered.target.is_inert())
    }

    /// For a change that ends what was running, none of whose output may pass for the next image's.
    fn starting_over(
        &mut self,
        mandate: &Mandate,
        change: Change,
        act: impl FnOnce(&mut Self) -> Result<(), Refusal>,
    ) -> Result<(), Refusal> {
        self.while_halted(|active| {
            active.journalled(mandate, change, |active| {
                active.live.console.start_over();
                act(active)
            })
        })
    }

    fn pinned(
        &self,
        mandate: &Mandate,
        artifact_ref: &str,
        pin_ref: &str,
        class: Class,
    ) -> Result<Pinned, Refusal> {
        let bench = &self.shared.bench;
        let record = bench.pin_record(pin_ref)?;
        let pin = bench.pin(&record, &mandate.build_keys)?;
        let bytes = bench.read(Subdirectory::Artifacts, artifact_ref)?;
        let sha256 = Digest::of_bytes(&bytes);
        fault!(JudgesTheTargetBeforeTheBytes => pin.check_target(&self.session.described.board)?);
        pin.check_artifact(sha256, bytes.len() as u64, class)?;
        pin.check_target(&self.session.described.board)?;
        Code::ArtifactNotInMandate.unless(mandate.covers(&pin), || {
            format!("the mandate does not list the pin {}", pin.pin_id)
        })?;
        Ok(Pinned { bytes, sha256, pin: record })
    }

    fn load(
        &mut self,
        mandate: &Mandate,
        Pinned { bytes, sha256, pin }: Pinned,
        class: Class,
    ) -> Result<Value, Refusal> {
        let image = Image::of(&bytes, class, &self.session.described.file)?;
        self.powered()?;
        let segments =
            image.iter().flat_map(|image| &image.segments).map(Segment::filled).collect();
        let note = image.is_none().then(|| NO_LOGIC.to_owned());
        let change = Change::Load { sha256, class, pin: pin.clone(), segments, note };
        let Some(image) = image else {
            self.journalled(mandate, change, |_| Ok(()))?;
            return Ok(json!({"sha256": sha256, "size_bytes": bytes.len(), "note": NO_LOGIC}));
        };
        self.starting_over(mandate, change, |active| {
            active.on_board(|powered| powered.load(&image, sha256, pin))
        })?;
        let note = "it was read back, and the core is halted at its entry";
        Ok(json!({"sha256": sha256, "size_bytes": bytes.len(), "entry": image.entry, "note": note}))
    }

    fn write(&mut self, mandate: &Mandate, start: Address, bytes: &[u8]) -> Result<Value, Refusal> {
        let (range, board) = (Range::of(start.0, bytes), &self.session.described.file);
        check_length("$.bytes_b64", range.length)?;
        let is_ram = board.memory.for_writing(range)? == Kind::Ram;
        let writable = Range::joined(mandate.writable.iter().copied());
        let is_writable = is_ram && writable.iter().any(|own| own.contains(range));
        Code::OpNotInMandate.unless(is_writable, || {
            let writable: Vec<String> = writable.iter().map(Range::to_string).collect();
            format!("{range} is not RAM within the mandate's writable ranges, {writable:?}")
        })?;
        let code = self.powered()?.loaded.as_ref().map_or(&[][..], |loaded| &loaded.code).iter();
        fault!(LetsLoadedCodeBePatched => let code = [].iter());
        if let Some(guarded) = code.chain(&board.vectors).find(|guarded| guarded.overlaps(range)) {
            let why =
                format!("{guarded} holds pinned code or vectors, which only artifact_load changes");
            return Err(Refusal::new(Code::OpNotInMandate, why));
        }
        let written = Excerpt::of(start.0, bytes);
        let answer = json!({"address": start, "length": range.length, "sha256": written.sha256});
        self.journalled(mandate, Change::Write(written), |active| {
            active.reaching(|powered| powered.write(start, bytes))
        })?;
        Ok(answer)
    }

    fn send(&mut self, mandate: &Mandate, bytes: Vec<u8>) -> Result<Value, Refusal> {
        let too_long = format!("may have {INPUT_BYTES} bytes at most");
        match bytes.len() {
            0 => return Err(Refusal::at(Code::InputInvalid, "$.text", "must not be empty")),
            1..=INPUT_BYTES => {}
            _ => return Err(Refusal::at(Code::LimitExceeded, "$.text", &too_long)),
        }
        let unloaded = || "nothing is loaded that could read it; call artifact_load first";
        Code::OpNotInMandate.unless(self.powered()?.loaded.is_some(), unloaded)?;
        let answer = json!({"length": bytes.len(), "next": self.live.console.kept.len()});
        self.journalled(mandate, Change::Input { bytes_b64: Bytes(bytes.clone()) }, |active| {
            active.on_board(|powered| powered.target.send(&bytes))
        })?;
        Ok(answer)
    }

    fn set_running(&mut self, mandate: &Mandate, running: bool) -> Result<Value, Refusal> {
        let (bench, powered) = (&self.shared.bench, self.powered()?);
        let unloaded =
            || "a core runs only from a pinned load or a boot medium; call artifact_load first";
        Code::OpNotInMandate.unless(!running || powered.loaded.is_some(), unloaded)?;
        let pin = powered.loaded.as_ref().and_then(|loaded| loaded.pin.as_ref());
        if let Some(pin) = pin.filter(|_| running && !fault!(StartsARevokedImage)) {
            bench.pin(pin, &mandate.build_keys)?;
        }
        if powered.is_running != running {
            let change = if running { Change::Run } else { Change::Halt };
            self.journalled(mandate, change, |active| {
                active.on_board(|powered| powered.set_running(running))
            })?;
        }
        Ok(match self.runs_nothing() {
            true => json!({"running": running, "note": NO_TRACE}),
            false => json!({"running": running}),
        })
    }

    fn power_and_core(&self) -> Value {
        let status = self.live.status();
        json!({"power": status.power, "running": status.is_running})
    }

    pub fn power(
        &mut self,
        mandate: &Mandate,
        state: Power,
        requested: bool,
    ) -> Result<Value, Refusal> {
        let (shared, board, comes_up) = (self.shared, &self.session.described, state != Power::Off);
        let has_a_switch =
            board.board.adapter != Adapter::Openocd || !board.file.openocd.power_on.is_empty();
        Code::TargetUnavailable.unless(
            has_a_switch || state == Power::On,
            || "this board's file has no power_on and power_off, so its power cannot be switched",
        )?;
        if state == Power::Cycle || comes_up != self.live.powered.is_some() {
            let medium = if comes_up { shared.bench.boot_medium(board)? } else { None };
            let boots = medium.as_ref().map(|medium| medium.content);
            self.starting_over(mandate, Change::Power { state, requested, boots }, |active| {
                active.live.powered = None;
                if comes_up {
                    let (bench, hallmark) = (shared.bench.clone(), shared.hallmark.clone());
                    let launcher = Launcher { described: board.clone(), bench, hallmark };
                    let powered = PoweredBoard::new(launcher, medium);
                    active.live.powered = Some(powered.map_err(|cause| active.lose(&cause))?);
                }
                Ok(())
            })?;
        }
        Ok(self.power_and_core())
    }

    fn reset(&mut self, mandate: &Mandate, kind: Reset) -> Result<Value, Refusal> {
        let is_gone = self.powered()?.target.needs_replacing();
        Code::TargetUnavailable.unless(kind == Reset::System || !is_gone, || LOCKED_UP)?;
        let medium = self.powered()?.medium.as_ref().map(|medium| medium.content);
        let (boots, act): (_, fn(&mut PoweredBoard) -> _) = match kind {
            Reset::System => (medium, PoweredBoard::reset_system),
            Reset::Core => (None, PoweredBoard::reset_core),
        };
        self.starting_over(mandate, Change::Reset { kind, boots }, |active| active.on_board(act))?;
        Ok(self.power_and_core())
    }

    /// The owner's arm, if it is live, and names a recovery path that is on record.
    fn arm(&self) -> Result<Value, Refusal> {
        let (bench, id) = (&self.shared.bench, &self.session.id);
        let record =
            bench.document(Subdirectory::Arms, id, [Code::TierNotArmed; 2]).map_err(|refusal| {
                let advice = format!("the owner must run `hallmark proving arm --session {id}`");
                Refusal::new(Code::TierNotArmed, format!("{advice}; {}", refusal.detail))
            })?;
        let arm = signed_by::<Arm>(&record, bench.registry()?.owner, Code::TierNotArmed)?;
        fault!(TakesAnArmOfAnySession => let id = &arm.session_id);
        let is_ours =
            arm.session_id == *id && arm.board_id == self.session.described.board.board_id;
        Code::TierNotArmed.unless(is_ours, || "the arm is for another session or board")?;
        Code::TierNotArmed.unless(bench.now()? < arm.expires_at, || {
            format!("the arm expired at {}", arm.expires_at)
        })?;
        bench.check_recovery_path(&arm.recovery_path_ref).map(|()| record)
    }

    fn persist(
        &mut self,
        mandate: &Mandate,
        arm: Value,
        Pinned { bytes, pin, .. }: Pinned,
        media: Media,
    ) -> Result<Value, Refusal> {
        let board = &self.session.described;
        media.check_room(&bytes)?;
        Image::of(&bytes, Class::BootImage, &board.file)?;
        self.powered()?;
        let drive = self.shared.bench.drive(board, media)?;
        let (image, capture) = (media.holding(&bytes), drive.capture()?);
        self.journalled(mandate, Change::Persist { image, capture, pin, arm }, |_| {
            drive.write(&bytes).map_err(|refusal| refusal.under(Code::TargetUnavailable))
        })?;
        Ok(json!({
            "media": media,
            "sha256": image.sha256,
            "size_bytes": image.size_bytes,
            "capture_sha256": capture.sha256,
            "note": "it was read back. The board sees it at its next power-on, and tries sd before qspi",
        }))
    }
}
