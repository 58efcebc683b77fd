//! An open session's board and evidence, in the hands of the call whose turn it is.

use std::io;
use std::path::PathBuf;
use std::sync::atomic::Ordering::SeqCst;

use hallmark_evidence::Digest;
use serde::Serialize;
use serde_json::json;

use super::console::Console;
use super::leases::SignOfLife;
use super::session::Session;
use super::unit::Unit;
use super::{Answer, Shared};
use crate::desk::Page;
use crate::grants::Usage;
use crate::records::{Event, Loss};
use crate::{Code, Mandate, Refusal, pack};

#[derive(Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "UPPERCASE")]
pub enum State {
    /// A session on it was dropped, or its emulator was lost.
    Unknown,
    Unattested,
    Attested,
}

pub struct Live {
    pub state: State,
    /// `None` while the power is off.
    pub unit: Option<Unit>,
    pub console: Console,
    /// What has happened, and goes into the journal with the next transaction.
    pub unwritten: Vec<Event>,
    /// The mandate's usage when the journal was last read. It keeps the cap on reads when that fails.
    pub used: Usage,
    /// The session's failure to write evidence has its gap.
    has_noted_failure: bool,
    _sign: SignOfLife,
}

#[derive(Clone, Copy)]
pub struct Standing {
    pub state: State,
    pub is_on: bool,
    pub is_running: bool,
    pub loaded: Option<Digest>,
}

pub struct Hands<'a> {
    pub shared: &'a Shared,
    pub session: &'a Session,
    pub live: &'a mut Live,
}

impl Live {
    pub fn new(state: State, used: Usage, sign: SignOfLife) -> Self {
        let (unit, console, unwritten, has_noted_failure) = Default::default();
        Self { state, unit, console, unwritten, used, has_noted_failure, _sign: sign }
    }

    pub fn standing(&self) -> Standing {
        let unit = self.unit.as_ref();
        Standing {
            state: self.state,
            is_on: unit.is_some(),
            is_running: unit.is_some_and(|unit| unit.is_running),
            loaded: unit.and_then(|unit| Some(unit.loaded.as_ref()?.sha256)),
        }
    }
}

impl Hands<'_> {
    /// Takes in the console, and notices a dead emulator. Returns whether more output may come.
    pub fn listen(&mut self) -> bool {
        let Some(unit) = &mut self.live.unit else { return false };
        let (is_alive, output) = (unit.target.is_alive(), unit.target.console());
        self.live.console.take_in(&output);
        if !is_alive {
            self.lose(&io::Error::other("its process has ended"));
        }
        self.live.standing().is_running && !output.has_ended && !self.live.console.has_overflowed
    }

    pub fn cut_console(&mut self) {
        self.live.unwritten.extend(self.live.console.cut());
    }

    /// After any error of an adapter's, nobody knows what state the board is in. So it is ended.
    pub fn lose(&mut self, cause: &io::Error) -> Refusal {
        if let Some(mut unit) = self.live.unit.take() {
            self.live.console.take_in(&unit.target.console());
        }
        let detail = format!("the board was lost: {cause}");
        self.cut_console();
        self.live.unwritten.push(Loss::TargetLost.gap(&detail));
        self.live.state = State::Unknown;
        Refusal::new(Code::TargetUnavailable, format!("{detail}. It is off and UNKNOWN"))
    }

    pub fn unit(&mut self) -> Result<&mut Unit, Refusal> {
        let advice = match self.live.state {
            State::Unknown => {
                "it was lost; call target_attest and power_set, or open a new session"
            }
            _ => "power_set turns it on",
        };
        let off = || Refusal::new(Code::TargetUnavailable, format!("the board is off: {advice}"));
        self.live.unit.as_mut().ok_or_else(off)
    }

    pub fn on_board<T>(
        &mut self,
        work: impl FnOnce(&mut Unit) -> io::Result<T>,
    ) -> Result<T, Refusal> {
        work(self.unit()?).map_err(|cause| self.lose(&cause))
    }

    /// Runs `work` with the core halted and its last output taken in. If that fails, the core goes on.
    pub fn stilled<T>(
        &mut self,
        work: impl FnOnce(&mut Self) -> Result<T, Refusal>,
    ) -> Result<T, Refusal> {
        let was_running = self.live.standing().is_running;
        if was_running {
            self.on_board(|unit| unit.set_running(false))?;
        }
        self.listen();
        work(self).inspect_err(|_| {
            if was_running {
                self.on_board(|unit| unit.set_running(true)).ok();
            }
        })
    }

    fn note_any_failure(&mut self, detail: &str) {
        if self.session.has_failed.load(SeqCst)
            && !std::mem::replace(&mut self.live.has_noted_failure, true)
        {
            self.live.unwritten.push(Loss::EvidenceFailure.gap(detail));
        }
    }

    /// One transaction: all that is unwritten, and then `more`.
    pub fn flush<T>(
        &mut self,
        more: impl FnOnce(&Page) -> Result<T, Refusal>,
    ) -> Result<T, Refusal> {
        self.cut_console();
        self.note_any_failure("a receipt could not be written");
        let written = self.shared.desk.write(|page| {
            let id = Some(&*self.session.id);
            self.live.unwritten.iter().try_for_each(|event| page.note(id, event.clone()))?;
            more(page)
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
        let Session { id, board, .. } = self.session;
        self.flush(|page| {
            let holds =
                page.holder(&board.board_id)?.is_some_and(|holder| holder.session_id == *id);
            Code::LeaseExpired.unless(holds, || "another session has taken the board over")?;
            mandate.afford(page.usage(&mandate.mandate_id)?, event.cost())?;
            page.note(Some(id), event)
        })
    }

    /// Seals the pack, with what `last` writes as its last record.
    pub fn seal<T>(
        &mut self,
        last: impl FnOnce(&Page) -> Result<T, Refusal>,
    ) -> Result<(T, PathBuf), Refusal> {
        let (bench, id) = (&self.shared.bench, &self.session.id);
        // A board that is lost in being halted leaves a gap, and the session is sealed all the same.
        let was_running = self.live.standing().is_running;
        self.stilled(|_| Ok(())).ok();
        self.flush(|page| Ok((last(page)?, pack::seal(bench, page, id)?))).inspect_err(|_| {
            self.on_board(|unit| unit.set_running(was_running)).ok();
        })
    }

    pub fn close(&mut self, tool: &str) -> Answer {
        let (id, caller) = (&self.session.id, (self.shared.agent, tool));
        match self.seal(|page| page.receipt(Some(id), caller, None)) {
            Ok((receipt_id, path)) => Answer {
                result: Ok(
                    json!({"pack_id": pack::id_of(id), "pack_path": path.to_string_lossy()}),
                ),
                receipt_id: Some(receipt_id),
            },
            Err(failure) => {
                let detail =
                    format!("the session is not sealed, and stays open: {}", failure.detail);
                let session = self.session;
                session.conclude(
                    self,
                    tool,
                    Err(Refusal::new(Code::EvidencePackFailure, detail)),
                    false,
                )
            }
        }
    }
}
