//! One session: whether a call is admitted, and how it is answered and receipted.

use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::SeqCst};
use std::sync::{Arc, Mutex};

use hallmark_evidence::{Time, Verified, fault, locked};
use serde_json::{Value, json};

use super::lapse::Lapse;
use super::live::{ActiveCall, BoardState, BoardStatus, LiveSession};
use super::queue::Queue;
use super::request::Action;
use super::{Answer, Request, Shared};
use crate::bench::Subdirectory;
use crate::boards::Described;
use crate::grants::refuse_wildcard;
use crate::limits::SESSION_CALLS;
use crate::records::Event;
use crate::{Code, Mandate, Refusal, Tier};

pub struct Session {
    pub id: String,
    pub described: Described,
    /// As it was presented. It is verified again for each call.
    pub mandate: Value,
    pub lease_expires_at: Time,
    pub queue: Queue,
    /// Writes that have been accepted and not yet answered.
    writes: AtomicU64,
    /// One of them has been journalled, and is at work on the board.
    pub is_writing: AtomicBool,
    /// Some of its evidence could not be written. It stays set.
    pub has_failed: AtomicBool,
    /// Its lease has ended, so no call waits for its console any more.
    pub has_lapsed: AtomicBool,
    /// What the end of its lease has left, until the agent closes it.
    pub lapse: Mutex<Option<Lapse>>,
    calls: AtomicU64,
    /// As the last call left it, for answers beside a write.
    pub status: Mutex<BoardStatus>,
    /// `None` once it is sealed.
    pub live: Mutex<Option<LiveSession>>,
}

/// A write, from its arrival to its answer.
pub struct WriteWindow(Arc<Session>);

impl WriteWindow {
    pub fn of(session: &Arc<Session>) -> Self {
        session.writes.fetch_add(1, SeqCst);
        Self(session.clone())
    }
}

impl Drop for WriteWindow {
    fn drop(&mut self) {
        self.0.is_writing.store(false, SeqCst);
        self.0.writes.fetch_sub(1, SeqCst);
    }
}

impl Session {
    pub fn new(
        id: String,
        described: Described,
        mandate: Value,
        lease_expires_at: Time,
        live: LiveSession,
    ) -> Self {
        Self {
            id,
            described,
            mandate,
            lease_expires_at,
            queue: Queue::default(),
            writes: AtomicU64::new(0),
            is_writing: AtomicBool::new(false),
            has_failed: AtomicBool::new(false),
            has_lapsed: AtomicBool::new(false),
            lapse: Mutex::new(None),
            calls: AtomicU64::new(0),
            status: Mutex::new(live.status()),
            live: Mutex::new(Some(live)),
        }
    }

    pub fn has_a_window(&self) -> bool {
        self.writes.load(SeqCst) > 0
    }

    /// Its mandate, if that and its lease still hold.
    pub fn authority(&self, shared: &Shared) -> Result<Verified<Mandate>, Refusal> {
        let (mandate, end) = (shared.mandate(&self.mandate)?, self.lease_expires_at);
        Code::LeaseExpired.unless(shared.bench.now()? < end, || {
            format!("the lease ended at {end}; close this session and open another")
        })?;
        Ok(mandate)
    }

    /// All that is judged without the board or the journal.
    fn admit(&self, shared: &Shared, request: &Request) -> Result<Verified<Mandate>, Refusal> {
        let (bench, own) = (&shared.bench, &self.described.board.board_id);
        let mandate = self.authority(shared)?;
        if let Some(named) = &request.board_id {
            refuse_wildcard(named)?;
            Code::BoardNotInMandate
                .unless(named == own, || format!("this session holds only {own}"))?;
        }
        let (tier, granted) = (request.action.tier().unwrap_or(Tier::T0), mandate.tiers(own)?);
        let is_granted = granted.contains(&tier);
        fault!(LetsAHigherTierImplyALower if tier != Tier::T0 =>
            let is_granted = granted.iter().any(|own| *own as u8 >= tier as u8));
        Code::TierNotGranted.unless(is_granted, || {
            format!("this needs {tier}, and the mandate grants {granted:?} on {own}")
        })?;
        if tier != Tier::T0 {
            bench.check_thawed()?;
            let frozen = || "the owner has frozen this session; it can still read and close";
            Code::SessionFrozen.unless(!bench.is_marked(Subdirectory::Frozen, &self.id), frozen)?;
            let has_failed = self.has_failed.load(SeqCst) && !fault!(ForgetsAnEvidenceFailure);
            let failed =
                "some of this session's evidence could not be written; it can only read and close";
            Code::EvidencePackFailure.unless(!has_failed, || failed)?;
        }
        let target = &self.described.file.target_id;
        let is_ours = request.target_id.as_ref().is_none_or(|id| id == target);
        Code::TargetUnavailable
            .unless(is_ours, || format!("the board's only target is {target}"))?;
        Ok(mandate)
    }

    /// A refusal past the limit is receipted outside the session, whose pack would not stop growing.
    fn count_call(&self) -> Result<(), Refusal> {
        Code::LimitExceeded.unless(self.calls.fetch_add(1, SeqCst) < SESSION_CALLS, || {
            format!("a session may have {SESSION_CALLS} calls at most; close it and open another")
        })
    }

    pub fn status(&self, shared: &Shared, mandate: &Mandate, status: BoardStatus) -> Value {
        let (BoardStatus { state, power, is_running, loaded }, board) =
            (status, &self.described.board);
        let is_frozen = shared.bench.check_thawed().is_err()
            || shared.bench.is_marked(Subdirectory::Frozen, &self.id);
        let window = match (self.is_writing.load(SeqCst), self.has_a_window()) {
            (true, _) => "open",
            (_, true) => "pending",
            _ => "none",
        };
        let mut status = json!({
            "session_id": self.id,
            "board_id": board.board_id,
            "target_class": board.adapter.class().ok(),
            "tiers": mandate.tiers(&board.board_id).unwrap_or_default(),
            "lease_expires_at": self.lease_expires_at,
            "board_state": state,
            "power": power,
            "running": is_running,
            "write_window": window,
            "frozen": is_frozen,
            "evidence_failed": self.has_failed.load(SeqCst),
            "caps": mandate.caps,
        });
        let used = shared.store.read(|tx| tx.usage(&mandate.mandate_id)).ok();
        if let Some(members) = status.as_object_mut() {
            members.extend(loaded.map(|sha256| ("loaded_sha256".into(), json!(sha256))));
            members.extend(used.map(|used| ("used".into(), json!(used))));
        }
        status
    }

    /// For power and status while a write has the board.
    pub fn answer_beside(
        &self,
        shared: &Shared,
        tool: &str,
        request: Result<Request, Refusal>,
    ) -> Answer {
        if let Err(refusal) = self.count_call() {
            return shared.receipted(tool, Err(refusal));
        }
        let result = request.and_then(|request| match (self.admit(shared, &request)?, request.action) {
            (mandate, Action::SessionStatus {}) => Ok(self.status(shared, &mandate, *locked(&self.status))),
            _ => Err(Refusal::new(
                Code::PowerWindowActive,
                "a write is under way. This request is dropped; send it again once the write is answered",
            )),
        });
        let receipt = shared.store.write(|tx| {
            // The write may have ended by now, and the session been sealed.
            let open = tx.open_session(&self.id)?;
            tx.receipt(open.map(|_| &*self.id), (shared.agent, tool), result.as_ref().err())
        });
        self.has_failed.fetch_or(receipt.is_err(), SeqCst);
        Answer { result, receipt_id: receipt.ok() }
    }

    pub fn answer(&self, shared: &Shared, tool: &str, request: Result<Request, Refusal>) -> Answer {
        let mut slot = locked(&self.live);
        self.end_if_lapsed(shared, &mut slot);
        let Some(live) = slot.as_mut() else { return self.answer_late(shared, tool, request) };
        let mut active = ActiveCall { shared, session: self, live };
        if let Ok(Request { action: Action::SessionClose {}, .. }) = request {
            let answer = active.close(tool);
            if answer.result.is_ok() {
                *slot = None;
                locked(&shared.sessions).remove(&self.id);
            }
            return answer;
        }
        if let Err(refusal) = self.count_call() {
            return shared.receipted(tool, Err(refusal));
        }
        active.listen();
        let is_change =
            request.as_ref().is_ok_and(|request| request.action.tier() != Some(Tier::T0));
        fault!(TakesConsoleInputUnderT0 if tool == "console_write" => let is_change = true);
        let result = request.and_then(|request| {
            let mandate = self.admit(shared, &request)?;
            if !is_change {
                return active.read(&mandate, request.action);
            }
            match active.live.state {
                BoardState::Attested => active.change(&mandate, request.action),
                BoardState::Unattested => Err(Refusal::new(Code::BoardStateUnknown, "call target_attest first")),
                BoardState::Unknown => Err(Refusal::new(
                    Code::ReattestationRequired,
                    "a session or the emulator was lost, and the board is UNKNOWN; call target_attest",
                )),
            }
        });
        active.conclude(tool, result, is_change)
    }

    /// If it cannot be sealed now, the next start finds it dead and tries again.
    pub fn abandon(&self, shared: &Shared, gap: Event) {
        if let Some(mut live) = locked(&self.live).take() {
            ActiveCall { shared, session: self, live: &mut live }
                .seal(|tx| tx.note(Some(&self.id), gap))
                .ok();
        }
    }
}
