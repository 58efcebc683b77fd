//! The bridge: it takes an agent's calls, decides when each is served, and receipts every one.

mod changes;
mod console;
mod lapse;
mod leases;
mod live;
mod observe;
mod offline;
mod opening;
mod powered;
mod queue;
mod reads;
mod request;
mod session;

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::sync::atomic::AtomicBool;
use std::sync::{Arc, Mutex};

use hallmark_evidence::{PublicKey, Verified, fault, locked};
use serde_json::Value;

use crate::records::GapKind;
use crate::store::Store;
use crate::{Bench, Code, Mandate, Refusal};
pub use leases::seal_abandoned;
pub use observe::Observation;
use queue::{Queue, Turn};
use request::Action;
pub use request::{Call, Request};
use session::{Session, WriteWindow};

/// One agent's connection to a bench. Dropping it seals the sessions that are still open, each
/// with a gap, and ends their emulators.
pub struct Bridge(Arc<Shared>);

struct Shared {
    bench: Bench,
    store: Store,
    agent: PublicKey,
    hallmark: PathBuf,
    sessions: Mutex<BTreeMap<String, Arc<Session>>>,
    /// Openings wait for emulators, and the other calls outside a session may hold whole packs.
    openings: Queue,
    others: Queue,
    /// The client has gone.
    is_client_gone: Arc<AtomicBool>,
}

/// A call that has its place in line.
pub struct QueuedCall {
    shared: Arc<Shared>,
    call: Call,
    session: Option<Arc<Session>>,
    window: Option<WriteWindow>,
    /// `None` for a call that is answered beside a write.
    turn: Option<Turn>,
}

/// What came of a call.
#[derive(Clone, Debug, PartialEq, Eq)]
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
        let store = Store::open(&bench)?;
        seal_abandoned(&bench, &store);
        let (sessions, openings, others, is_client_gone) = Default::default();
        let shared =
            Shared { bench, store, agent, hallmark, sessions, openings, others, is_client_gone };
        Ok(Self(Arc::new(shared)))
    }

    /// To be set when the client has gone. No call waits for a console after that.
    pub fn client_gone(&self) -> Arc<AtomicBool> {
        self.0.is_client_gone.clone()
    }

    /// Whether dropping it would seal a session.
    pub fn has_open_sessions(&self) -> bool {
        let is_open =
            |session: &Arc<Session>| session.live.try_lock().map_or(true, |live| live.is_some());
        locked(&self.0.sessions).values().any(is_open)
    }

    /// Returns at once. A session's calls are served in the order of their tickets, but that power
    /// and status never wait for a write.
    pub fn accept(&self, call: Call) -> QueuedCall {
        let shared = self.0.clone();
        let session =
            call.session_id.as_ref().and_then(|id| locked(&shared.sessions).get(id).cloned());
        let action = call.request.as_ref().ok().map(|request| &request.action);
        let is_status = matches!(action, Some(Action::SessionStatus {}));
        let is_power = matches!(action, Some(Action::PowerSet { .. } | Action::TargetReset { .. }));
        fault!(QueuesPowerBehindAWrite => let is_power = false);
        let turn = match (&session, action) {
            (Some(session), _) if (is_status || is_power) && session.has_a_window() => None,
            (Some(session), _) => Some(session.queue.join()),
            (None, Some(Action::SessionOpen { .. })) => Some(shared.openings.join()),
            (None, _) => Some(shared.others.join()),
        };
        let window =
            session.as_ref().filter(|_| action.is_some_and(Action::writes)).map(WriteWindow::of);
        QueuedCall { shared, call, session, window, turn }
    }
}

impl QueuedCall {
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
            (None, request) => {
                shared.receipted(tool, request.and_then(|it| offline::serve(&shared, it.action)))
            }
        };
        drop(window);
        answer
    }
}

impl Shared {
    /// `record` as a mandate that this connection's agent may use now.
    fn mandate(&self, record: &Value) -> Result<Verified<Mandate>, Refusal> {
        self.bench.mandate(record, self.agent)
    }

    /// For a call that belongs to no session.
    fn receipted(&self, tool: &str, result: Result<Value, Refusal>) -> Answer {
        fault!(ReceiptsNoReadOfAPin if tool == "pin_show" =>
            return Answer { result, receipt_id: None });
        let receipt =
            self.store.write(|tx| tx.receipt(None, (self.agent, tool), result.as_ref().err()));
        Answer { result, receipt_id: receipt.ok() }
    }
}

fn no_session() -> Refusal {
    let detail = "this connection has no such open session; session_open gives a session_id";
    Refusal::new(Code::SessionNotFound, detail)
}

impl Drop for Bridge {
    fn drop(&mut self) {
        let open = std::mem::take(&mut *locked(&self.0.sessions));
        for session in open.values() {
            let turn = session.queue.join();
            turn.wait();
            session
                .abandon(&self.0, GapKind::ClientGone.gap("the client left without session_close"));
        }
    }
}
