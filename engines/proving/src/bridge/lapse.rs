//! The end of a lease, by its time or its mandate's: the board is stopped and the pack is sealed,
//! whether or not the client is still there.

use std::io;
use std::path::PathBuf;
use std::sync::atomic::Ordering::SeqCst;
use std::sync::{Arc, Weak};
use std::thread::sleep;
use std::time::Duration;

use hallmark_evidence::{detach, fault, locked};

use super::live::{ActiveCall, BoardState, LiveSession, closed};
use super::request::Action;
use super::session::Session;
use super::{Answer, Request, Shared, no_session};
use crate::records::Event;
use crate::{Code, Refusal, pack};

/// How often a session's lease is judged when no call comes.
const INTERVAL: Duration = Duration::from_millis(250);

pub struct Lapse {
    cause: Refusal,
    pack: PathBuf,
    /// The board had not been lost before.
    was_known: bool,
}

/// Watches the lease for as long as the session is open.
pub fn watch_lease(shared: &Arc<Shared>, session: &Arc<Session>) -> io::Result<()> {
    let (shared, session): (Weak<Shared>, Weak<Session>) =
        (Arc::downgrade(shared), Arc::downgrade(session));
    fault!(EndsALeaseOnlyAtTheNextCall => return Ok(()));
    let is_open = move || {
        let (shared, session) = shared.upgrade().zip(session.upgrade())?;
        session.try_ending(&shared);
        locked(&session.lapse).is_none().then_some(())
    };
    detach(move || {
        while is_open().is_some() {
            sleep(INTERVAL);
        }
    })
}

/// For a call that must not find a board held by a lease of this bridge's that has just ended.
pub fn end_lapsed(shared: &Shared) {
    let own: Vec<Arc<Session>> = locked(&shared.sessions).values().cloned().collect();
    own.iter().for_each(|session| session.try_ending(shared));
}

impl Session {
    /// A file that cannot be read for a moment ends no lease.
    fn cause_of_lapse(&self, shared: &Shared) -> Option<Refusal> {
        let ends = [Code::LeaseExpired, Code::MandateExpired, Code::MandateRevoked];
        self.authority(shared).err().filter(|refusal| ends.contains(&refusal.code))
    }

    /// A write that has begun is left to finish.
    fn try_ending(&self, shared: &Shared) {
        let has_lapsed = self.cause_of_lapse(shared).is_some();
        self.has_lapsed.store(has_lapsed, SeqCst);
        if let Some(mut slot) = has_lapsed.then(|| self.live.try_lock().ok()).flatten() {
            self.end_if_lapsed(shared, &mut slot);
        }
    }

    /// If the pack cannot be written, the board is stopped all the same, and it is tried again.
    pub fn end_if_lapsed(&self, shared: &Shared, slot: &mut Option<LiveSession>) {
        let Some((live, cause)) = slot.as_mut().zip(self.cause_of_lapse(shared)) else { return };
        let mut active = ActiveCall { shared, session: self, live };
        match active.seal(|tx| tx.note(Some(&self.id), Event::LeaseEnded { cause: cause.code })) {
            Ok(((), pack)) => {
                let was_known = active.live.state != BoardState::Unknown;
                *locked(&self.lapse) = Some(Lapse { cause, pack, was_known });
                *slot = None;
            }
            Err(_) if active.live.powered.is_some() => {
                active
                    .lose(&io::Error::other("its lease ended while its pack could not be written"));
            }
            Err(_) => {}
        }
    }

    /// For a session that is sealed. The receipt is outside its pack.
    pub fn answer_late(
        &self,
        shared: &Shared,
        tool: &str,
        request: Result<Request, Refusal>,
    ) -> Answer {
        let mut slot = locked(&self.lapse);
        let result = match (slot.as_ref(), request.map(|request| request.action)) {
            (None, _) => Err(no_session()),
            (Some(_), Err(refusal)) => Err(refusal),
            (Some(Lapse { pack, was_known, .. }), Ok(Action::SessionClose {})) => {
                let (answer, late) =
                    (closed(&self.id, pack), Event::ClosedLate { session: self.id.clone() });
                // If this fails, the board only stays UNKNOWN.
                was_known.then(|| shared.store.write(|tx| tx.note(None, late)).ok());
                locked(&shared.sessions).remove(&self.id);
                *slot = None;
                Ok(answer)
            }
            (Some(lapse), Ok(_)) => {
                let cause = self.cause_of_lapse(shared).unwrap_or_else(|| lapse.cause.clone());
                Err(cause.after(&format!("the session is sealed as {}", pack::id_of(&self.id))))
            }
        };
        shared.receipted(tool, result)
    }
}
