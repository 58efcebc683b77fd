//! One connection to the server: it gives each request an id of its own, and routes what comes back.

use std::collections::HashMap;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::Relaxed};
use std::sync::{Arc, Mutex, OnceLock, Weak};

use hallmark_evidence::locked;
use serde_json::{Value, json};
use tokio::sync::mpsc;
use tokio::task::AbortHandle;

use super::Target;
use super::http::Remote;
use super::process::Process;
use crate::gateway::message::{
    CAPABILITIES_KEY, INTERNAL_ERROR, METHOD_NOT_FOUND, MODERN, Object, Outgoing, Reply,
    VERSION_KEY, error, line, notification, response,
};
use crate::http::callers::Room;

/// Of one message from the server.
pub const MESSAGE_LIMIT: usize = 32 << 20;

/// Progress that waits for a slow agent. More is dropped.
const PROGRESS_BACKLOG: usize = 64;

pub struct Link {
    transport: Transport,
    /// The requests that have had no answer, by their ids, which are their progress tokens too.
    pending: Mutex<HashMap<u64, mpsc::Sender<Event>>>,
    last_id: AtomicU64,
    revision: OnceLock<String>,
    is_lost: AtomicBool,
    changes_of_tools: AtomicU64,
}

enum Transport {
    Process(Process),
    Http(Arc<Remote>),
}

#[derive(Default)]
pub struct Request<'a> {
    pub method: &'static str,
    pub params: Object,
    pub meta: Object,
    pub wants_progress: bool,
    /// Of the tool that it calls.
    pub schema: Option<&'a Value>,
    pub room: Arc<Room>,
}

pub enum Event {
    /// The `params` of a notification.
    Progress(Object),
    Answer(Reply),
}

/// A request that has been sent. Dropping it before its answer cancels it.
pub struct Pending {
    link: Arc<Link>,
    id: u64,
    events: mpsc::Receiver<Event>,
    /// Over HTTP, the task that reads its response.
    exchange: Option<AbortHandle>,
}

impl Link {
    pub fn open(target: &Target) -> Result<Arc<Self>, String> {
        let transport = match target {
            Target::Command(command) => Transport::Process(Process::start(command)?),
            Target::Url(url, headers) => Transport::Http(Arc::new(Remote::new(url, headers)?)),
        };
        let (pending, last_id, revision, is_lost, changes_of_tools) = Default::default();
        let link =
            Arc::new(Self { transport, pending, last_id, revision, is_lost, changes_of_tools });
        if let Transport::Process(process) = &link.transport {
            process.report_to(Arc::downgrade(&link));
        }
        Ok(link)
    }

    pub fn is_alive(&self) -> bool {
        !self.is_lost.load(Relaxed)
    }

    pub fn changes_of_tools(&self) -> u64 {
        self.changes_of_tools.load(Relaxed)
    }

    pub fn revision(&self) -> Option<&str> {
        self.revision.get().map(String::as_str)
    }

    pub async fn confirm_handshake(self: &Arc<Self>, revision: String) {
        self.revision.get_or_init(|| revision);
        let confirmation = notification("notifications/initialized", Object::default());
        match &self.transport {
            Transport::Process(process) => process.send(line(&confirmation), Arc::default()).await,
            Transport::Http(remote) => {
                remote.exchange(self, &confirmation, None, Arc::default()).await
            }
        }
    }

    pub fn use_the_modern_era(&self) {
        self.revision.get_or_init(|| MODERN.into());
    }

    pub async fn ask(self: &Arc<Self>, method: &'static str, params: Object) -> Reply {
        self.send(Request { method, params, ..Request::default() }).await.answer().await
    }

    pub async fn send(self: &Arc<Self>, request: Request<'_>) -> Pending {
        let Request { method, mut params, mut meta, wants_progress, schema, room } = request;
        let (id, (sender, events)) =
            (self.last_id.fetch_add(1, Relaxed) + 1, mpsc::channel(PROGRESS_BACKLOG + 1));
        if wants_progress {
            meta = meta.with("progressToken", &id);
        }
        if self.revision() == Some(MODERN) {
            meta = meta.with(VERSION_KEY, MODERN).with(CAPABILITIES_KEY, &json!({}));
        }
        if !meta.is_empty() {
            params = params.with("_meta", &meta);
        }
        let message = notification(method, params).with_id(id);
        locked(&self.pending).insert(id, sender);
        let mut pending = Pending { link: self.clone(), id, events, exchange: None };
        match &self.transport {
            _ if !self.is_alive() => self.fail(id, "has ended"),
            Transport::Process(process) => process.send(line(&message), room).await,
            Transport::Http(remote) => {
                let (link, remote, schema) = (self.clone(), remote.clone(), schema.cloned());
                let exchange =
                    async move { remote.exchange(&link, &message, schema.as_ref(), room).await };
                pending.exchange = Some(tokio::spawn(exchange).abort_handle());
            }
        }
        pending
    }

    /// Sends what needs no answer, if the server is taking input.
    fn tell(self: &Arc<Self>, message: Outgoing) {
        match &self.transport {
            Transport::Process(process) => process.try_send(line(&message)),
            Transport::Http(remote) if let Ok(runtime) = tokio::runtime::Handle::try_current() => {
                let (link, remote) = (self.clone(), remote.clone());
                runtime.spawn(async move {
                    remote.exchange(&link, &message, None, Arc::default()).await
                });
            }
            Transport::Http(_) => {}
        }
    }

    /// Takes one message from the server. What is no message, such as a banner, is passed over.
    pub fn receive(self: &Arc<Self>, text: &[u8]) {
        let Ok(message) = serde_json::from_slice::<Object>(text) else { return };
        match (message.get::<String>("method").as_deref(), message.get::<Value>("id")) {
            (Some("ping"), Some(id)) => self.tell(response(id, Ok(Object::default()))),
            (Some(_), Some(id)) => {
                self.tell(response(
                    id,
                    Err(error(METHOD_NOT_FOUND, "the gateway passes no request on to its agents")),
                ));
            }
            (Some("notifications/tools/list_changed"), None) => {
                self.changes_of_tools.fetch_add(1, Relaxed);
            }
            (Some("notifications/progress"), None) => {
                let (params, pending) =
                    (message.get::<Object>("params").unwrap_or_default(), locked(&self.pending));
                let waiter = params.get::<u64>("progressToken").and_then(|id| pending.get(&id));
                // The last place is kept for the answer.
                waiter
                    .filter(|waiter| waiter.capacity() > 1)
                    .map(|waiter| waiter.try_send(Event::Progress(params)));
            }
            (None, Some(id)) if let Some(id) = id.as_u64() => {
                match (message.get("result"), message.get("error")) {
                    (_, Some(error)) => self.settle(id, Err(error)),
                    (Some(result), None) => self.settle(id, Ok(result)),
                    (None, None) => {
                        self.fail(id, "gave an answer with neither a result nor an error")
                    }
                }
            }
            _ => {}
        }
    }

    pub fn awaits(&self, id: u64) -> bool {
        locked(&self.pending).contains_key(&id)
    }

    fn settle(&self, id: u64, reply: Reply) {
        locked(&self.pending).remove(&id).map(|waiter| waiter.try_send(Event::Answer(reply)));
    }

    /// Ends a request that has had no answer. `what` completes "the server …".
    pub fn fail(&self, id: u64, what: &str) {
        self.settle(
            id,
            Err(error(INTERNAL_ERROR, &format!("the server behind the gateway {what}"))),
        );
    }

    /// The next call gets a new connection.
    pub fn retire(&self) {
        self.is_lost.store(true, Relaxed);
    }

    /// The same, and the requests under way fail.
    pub fn lose(link: &Weak<Self>, what: &str) {
        let Some(link) = link.upgrade() else { return };
        link.retire();
        let ids: Vec<u64> = locked(&link.pending).keys().copied().collect();
        ids.into_iter().for_each(|id| link.fail(id, what));
    }

    pub async fn close(&self) {
        match &self.transport {
            Transport::Process(process) => process.end().await,
            Transport::Http(remote) => remote.end_session().await,
        }
    }
}

impl Pending {
    pub async fn next(&mut self) -> Event {
        let over = || Event::Answer(Err(error(INTERNAL_ERROR, "the request has had its answer")));
        self.events.recv().await.unwrap_or_else(over)
    }

    async fn answer(mut self) -> Reply {
        loop {
            if let Event::Answer(reply) = self.next().await {
                return reply;
            }
        }
    }
}

impl Drop for Pending {
    fn drop(&mut self) {
        if locked(&self.link.pending).remove(&self.id).is_none() {
            return;
        }
        // In the modern era, closing the response is what cancels over HTTP.
        if self.exchange.is_none() || self.link.revision() != Some(MODERN) {
            self.link.tell(notification(
                "notifications/cancelled",
                Object::default().with("requestId", &self.id),
            ));
        }
        self.exchange.iter().for_each(AbortHandle::abort);
    }
}
