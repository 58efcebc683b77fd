//! The bridge: it takes an agent's calls, decides when each is served, and receipts every one.

mod changes;
mod console;
mod leases;
mod live;
mod offline;
mod opening;
mod queue;
mod reads;
mod request;
mod session;
mod unit;

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::sync::atomic::AtomicBool;
use std::sync::{Arc, Mutex};

use hallmark_evidence::PublicKey;
use serde_json::Value;

use crate::desk::{Desk, locked};
use crate::records::Loss;
use crate::{Bench, Code, Refusal};
pub use leases::seal_abandoned;
use queue::{Queue, Turn};
use request::Action;
pub use request::{Call, Request};
use session::{Session, Window};

/// One agent's connection to a bench. Dropping it seals the sessions that are still open, each
/// with a gap, and ends their emulators.
pub struct Bridge(Arc<Shared>);

struct Shared {
    bench: Bench,
    desk: Desk,
    agent: PublicKey,
    hallmark: PathBuf,
    sessions: Mutex<BTreeMap<String, Arc<Session>>>,
    /// Openings wait for emulators, and the other calls outside a session may hold whole packs.
    openings: Queue,
    others: Queue,
    /// The client has gone.
    is_deserted: Arc<AtomicBool>,
}

/// A call that has its place in line.
pub struct Ticket {
    shared: Arc<Shared>,
    call: Call,
    session: Option<Arc<Session>>,
    window: Option<Window>,
    /// `None` for a call that is answered beside a write.
    turn: Option<Turn>,
}

/// What came of a call.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Answer {
    /// Its `data`, as the tool's schema describes that.
    pub result: Result<Value, Refusal>,
    /// Absent only if the journal could not be written.
    pub receipt_id: Option<String>,
}

impl Bridge {
    /// Also seals any sessions whose bridges have died. `hallmark` is the program whose
    /// `proving relay` runs beside Renode.
    pub fn open(bench: Bench, agent: PublicKey, hallmark: PathBuf) -> Result<Self, Refusal> {
        bench.clock.admit(agent)?;
        let desk = Desk::open(&bench)?;
        seal_abandoned(&bench, &desk);
        let (sessions, openings, others, is_deserted) = Default::default();
        Ok(Self(Arc::new(Shared {
            bench,
            desk,
            agent,
            hallmark,
            sessions,
            openings,
            others,
            is_deserted,
        })))
    }

    /// To be set when the client has gone. No call waits for a console after that.
    pub fn deserted(&self) -> Arc<AtomicBool> {
        self.0.is_deserted.clone()
    }

    /// Returns at once. A session's calls are served in the order of their tickets, but that power
    /// and status never wait for a write.
    pub fn accept(&self, call: Call) -> Ticket {
        let shared = self.0.clone();
        let session =
            call.session_id.as_ref().and_then(|id| locked(&shared.sessions).get(id).cloned());
        let action = call.request.as_ref().ok().map(|request| &request.action);
        let turn = match (&session, action) {
            (
                Some(session),
                Some(
                    Action::PowerSet { .. } | Action::TargetReset { .. } | Action::SessionStatus {},
                ),
            ) if session.has_a_window() => None,
            (Some(session), _) => Some(session.queue.join()),
            (None, Some(Action::SessionOpen { .. })) => Some(shared.openings.join()),
            (None, _) => Some(shared.others.join()),
        };
        let window =
            session.as_ref().filter(|_| action.is_some_and(Action::writes)).map(Window::of);
        Ticket { shared, call, session, window, turn }
    }
}

impl Ticket {
    /// Waits for the tickets before it to be served, and serves the call.
    pub fn serve(self) -> Answer {
        let Self { shared, call: Call { tool, request, .. }, session, window, turn } = self;
        turn.iter().for_each(Turn::wait);
        let answer = match (session, request) {
            (Some(session), request) if turn.is_none() => {
                session.answer_beside(&shared, tool, request)
            }
            (Some(session), request) => session.answer(&shared, tool, request),
            (None, Ok(Request { action: Action::SessionOpen { mandate }, board_id, .. })) => {
                opening::open(&shared, tool, mandate, &board_id.unwrap_or_default())
            }
            (None, request) => shared.receipted(
                tool,
                request.and_then(|request| offline::serve(&shared, request.action)),
            ),
        };
        drop(window);
        answer
    }
}

impl Shared {
    /// For a call that belongs to no session.
    fn receipted(&self, tool: &str, result: Result<Value, Refusal>) -> Answer {
        let receipt =
            self.desk.write(|page| page.receipt(None, (self.agent, tool), result.as_ref().err()));
        Answer { result, receipt_id: receipt.ok() }
    }
}

fn no_session() -> Refusal {
    Refusal::new(
        Code::SessionNotFound,
        "this connection has no such open session; session_open gives a session_id",
    )
}

impl Drop for Bridge {
    fn drop(&mut self) {
        let open = std::mem::take(&mut *locked(&self.0.sessions));
        for session in open.values() {
            let turn = session.queue.join();
            turn.wait();
            session.abandon(&self.0, Loss::ClientGone.gap("the client left without session_close"));
        }
    }
}
