//! The gateway's connection to the ledger. Calls that arrive together share one commit.

use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Arc, Mutex, MutexGuard};

use hallmark_evidence::locked;
use hallmark_span::gateway::Call;
use hallmark_span::{Code, Refusal, Span};
use tokio::sync::oneshot;
use tokio::task::yield_now;

/// A commit waits for no further call once it has this many.
const BATCH: usize = 128;

type Waiting = (Call, oneshot::Sender<Result<(), Refusal>>);

pub struct Ledger {
    span: Mutex<Span>,
    waiting: Mutex<Vec<Waiting>>,
    waits_for_others: AtomicBool,
}

impl Ledger {
    pub fn new(span: Span) -> Arc<Self> {
        Arc::new(Self {
            span: Mutex::new(span),
            waiting: Mutex::default(),
            waits_for_others: false.into(),
        })
    }

    /// Lets each connection read its request before a commit. On stdio, all that have come are read at once.
    pub fn wait_for_other_connections(&self) {
        self.waits_for_others.store(true, Relaxed);
    }

    pub fn span(&self) -> MutexGuard<'_, Span> {
        locked(&self.span)
    }

    /// Once this gives `Ok`, the charge is on disk.
    pub async fn charge(self: &Arc<Self>, call: Call) -> Result<(), Refusal> {
        let (decide, decided) = oneshot::channel();
        {
            let mut waiting = locked(&self.waiting);
            if waiting.is_empty() {
                tokio::spawn(self.clone().commit());
            }
            waiting.push((call, decide));
        }
        decided.await.unwrap_or_else(|_| {
            Err(Refusal::new(Code::StoreUnavailable, "the gateway has a defect"))
        })
    }

    /// It blocks its thread, where a thread of its own would cost each call two wake-ups. The
    /// requests that arrive meanwhile make up the next commit.
    async fn commit(self: Arc<Self>) {
        let mut seen = 0;
        while self.waits_for_others.load(Relaxed)
            && let length @ ..BATCH = { locked(&self.waiting).len() }
            && length > seen
        {
            seen = length;
            // One turn for a request to be read, and one for it to be judged.
            yield_now().await;
            yield_now().await;
        }
        let mut waiting = std::mem::take(&mut *locked(&self.waiting));
        // Those that were cancelled meanwhile cost nothing.
        waiting.retain(|(_, decide)| !decide.is_closed());
        let (calls, waiters): (Vec<Call>, Vec<_>) = waiting.into_iter().unzip();
        for (decision, decide) in self.span().charge(&calls).into_iter().zip(waiters) {
            decide.send(decision).ok();
        }
    }
}
