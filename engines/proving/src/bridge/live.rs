//! An open session's board and evidence, held by the call whose turn it is.

use std::io;
use std::path::{Path, PathBuf};
use std::sync::atomic::Ordering::SeqCst;

use hallmark_evidence::{Digest, fault, locked};
use serde::Serialize;
use serde_json::{Value, json};

use super::console::Console;
use super::leases::LivenessLock;
use super::powered::PoweredBoard;
use super::session::Session;
use super::{Answer, Shared};
use crate::adapter::gdb::UNREACHABLE;
use crate::grants::Usage;
use crate::records::{Event, GapKind, Power};
use crate::store::StoreTransaction;
use crate::{Code, Mandate, Refusal, pack};

#[derive(Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "UPPERCASE")]
pub enum BoardState {
    /// A session on it was dropped, or its emulator was lost.
    Unknown,
    Unattested,
    Attested,
}

pub struct LiveSession {
    pub state: BoardState,
    /// `None` while the power is off.
    pub powered: Option<PoweredBoard>,
    pub console: Console,
    /// What has happened, and goes into the journal with the next transaction.
    pub unwritten: Vec<Event>,
    /// The mandate's usage when the journal was last read. It keeps the cap on reads when that fails.
    pub used: Usage,
    /// The session's failure to write evidence has its gap.
    has_noted_failure: bool,
    _sign: LivenessLock,
}

#[derive(Clone, Copy)]
pub struct BoardStatus {
    pub state: BoardState,
    pub power: Power,
    pub is_running: bool,
    pub loaded: Option<Digest>,
}

pub struct ActiveCall<'a> {
    pub shared: &'a Shared,
    pub session: &'a Session,
    pub live: &'a mut LiveSession,
}

/// What `session_close` returns.
pub fn closed(session: &str, pack: &Path) -> Value {
    json!({"pack_id": pack::id_of(session), "pack_path": pack.to_string_lossy()})
}

impl LiveSession {
    pub fn new(state: BoardState, used: Usage, sign: LivenessLock) -> Self {
        let (powered, console, unwritten, has_noted_failure) = Default::default();
        Self { state, powered, console, unwritten, used, has_noted_failure, _sign: sign }
    }

    pub fn status(&self) -> BoardStatus {
        let powered = self.powered.as_ref();
        BoardStatus {
            state: self.state,
            power: if powered.is_some() { Power::On } else { Power::Off },
            is_running: powered.is_some_and(|powered| powered.is_running),
            loaded: powered.and_then(|powered| Some(powered.loaded.as_ref()?.sha256)),
        }
    }
}

impl ActiveCall<'_> {
    /// Takes in the console, and notices a dead emulator. Returns whether the core goes on.
    pub fn listen(&mut self) -> bool {
        let Some(powered) = &mut self.live.powered else { return false };
        let (alive, output) = (powered.target.check_alive(), powered.target.console());
        self.live.console.take_in(&output);
        if let Err(cause) = alive {
            self.lose(&cause);
        }
        self.live.status().is_running && !output.has_ended
    }

    pub fn cut_console(&mut self) {
        self.live.unwritten.extend(self.live.console.cut());
    }

    /// After any error of an adapter's, nobody knows what state the board is in. So it is ended.
    pub fn lose(&mut self, cause: &io::Error) -> Refusal {
        if let Some(mut powered) = self.live.powered.take() {
            self.live.console.take_in(&powered.target.console());
        }
        let detail = format!("the board was lost: {cause}");
        self.cut_console();
        self.live.unwritten.push(GapKind::TargetLost.gap(&detail));
        self.live.state = BoardState::Unknown;
        Refusal::new(Code::TargetUnavailable, format!("{detail}. It is off and UNKNOWN"))
    }

    pub fn powered(&mut self) -> Result<&mut PoweredBoard, Refusal> {
        let advice = match self.live.state {
            BoardState::Unknown => {
                "it was lost; call target_attest and power_set, or open a new session"
            }
            _ => "power_set turns it on",
        };
        let off = || Refusal::new(Code::TargetUnavailable, format!("the board is off: {advice}"));
        self.live.powered.as_mut().ok_or_else(off)
    }

    pub fn on_board<T>(
        &mut self,
        work: impl FnOnce(&mut PoweredBoard) -> io::Result<T>,
    ) -> Result<T, Refusal> {
        work(self.powered()?).map_err(|cause| self.lose(&cause))
    }

    /// For work after which the board is in a known state, even if it could not be reached.
    pub fn reaching<T>(
        &mut self,
        work: impl FnOnce(&mut PoweredBoard) -> io::Result<T>,
    ) -> Result<T, Refusal> {
        match work(self.powered()?) {
            Err(cause) if cause.kind() == UNREACHABLE => {
                Err(Refusal::new(Code::TargetUnavailable, cause.to_string()))
            }
            result => result.map_err(|cause| self.lose(&cause)),
        }
    }

    /// Runs `work` with the core halted and its last output taken in. If that fails, the core goes on.
    pub fn while_halted<T>(
        &mut self,
        work: impl FnOnce(&mut Self) -> Result<T, Refusal>,
    ) -> Result<T, Refusal> {
        let was_running = self.live.status().is_running;
        if was_running {
            self.on_board(|powered| powered.set_running(false))?;
        }
        self.listen();
        work(self).inspect_err(|_| {
            if was_running {
                self.on_board(|powered| powered.set_running(true)).ok();
            }
        })
    }

    fn note_any_failure(&mut self, detail: &str) {
        if self.session.has_failed.load(SeqCst)
            && !std::mem::replace(&mut self.live.has_noted_failure, true)
        {
            self.live.unwritten.push(GapKind::EvidenceFailure.gap(detail));
        }
    }

    /// One transaction: all that is unwritten, and then `more`.
    pub fn flush<T>(
        &mut self,
        more: impl FnOnce(&StoreTransaction) -> Result<T, Refusal>,
    ) -> Result<T, Refusal> {
        self.cut_console();
        self.note_any_failure("a receipt could not be written");
        let written = self.shared.store.write(|tx| {
            let id = Some(&*self.session.id);
            self.live.unwritten.iter().try_for_each(|event| tx.note(id, event.clone()))?;
            more(tx)
        });
        match written {
            Ok(_) => self.live.unwritten.clear(),
            Err(failure) if failure.code == Code::StoreUnavailable => {
                self.session.has_failed.store(true, SeqCst);
                self.note_any_failure(&failure.detail);
                return Err(failure.under(Code::EvidencePackFailure));
            }
            Err(_) => {}
        }
        written
    }

    /// Journals `event`, if the mandate can pay for it and the board is still this session's.
    pub fn record(&mut self, mandate: &Mandate, event: Event) -> Result<(), Refusal> {
        let (id, board) = (&self.session.id, &self.session.described.board);
        self.flush(|tx| {
            let holds = tx.holder(&board.board_id)?.is_some_and(|holder| holder.session_id == *id);
            Code::LeaseExpired.unless(holds, || "another session has taken the board over")?;
            mandate.afford(tx.usage(&mandate.mandate_id)?, event.cost())?;
            tx.note(Some(id), event)
        })
    }

    /// Seals the pack, with what `last` writes as its last record.
    pub fn seal<T>(
        &mut self,
        last: impl FnOnce(&StoreTransaction) -> Result<T, Refusal>,
    ) -> Result<(T, PathBuf), Refusal> {
        let (bench, id) = (&self.shared.bench, &self.session.id);
        // A board that is lost in being halted leaves a gap, and the session is sealed all the same.
        let was_running = self.live.status().is_running;
        self.while_halted(|_| Ok(())).ok();
        self.flush(|tx| Ok((last(tx)?, pack::seal(bench, tx, id)?))).inspect_err(|_| {
            self.on_board(|powered| powered.set_running(was_running)).ok();
        })
    }

    /// Receipts the call. A change is reported as done only once its outcome is in the journal.
    pub fn conclude(
        &mut self,
        tool: &str,
        result: Result<Value, Refusal>,
        is_change: bool,
    ) -> Answer {
        *locked(&self.session.status) = self.live.status();
        let (id, caller) = (Some(&*self.session.id), (self.shared.agent, tool));
        fault!(LeavesRefusalsOutOfThePack if result.is_err() => let id = None);
        match self.flush(|tx| tx.receipt(id, caller, result.as_ref().err())) {
            Err(failure) if is_change && result.is_ok() => {
                Answer { result: Err(failure), receipt_id: None }
            }
            receipt => Answer { result, receipt_id: receipt.ok() },
        }
    }

    pub fn close(&mut self, tool: &str) -> Answer {
        let (id, caller) = (&self.session.id, (self.shared.agent, tool));
        match self.seal(|tx| tx.receipt(Some(id), caller, None)) {
            Ok((receipt_id, path)) => {
                Answer { result: Ok(closed(id, &path)), receipt_id: Some(receipt_id) }
            }
            Err(failure) => {
                let failure = failure.after("the session is not sealed, and stays open");
                self.conclude(
                    tool,
                    Err(Refusal::new(Code::EvidencePackFailure, failure.detail)),
                    false,
                )
            }
        }
    }
}
