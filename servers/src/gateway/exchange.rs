//! One request of an agent's, as the messages that it gets back: perhaps progress, and then the answer.

use std::collections::HashMap;
use std::pin::pin;
use std::sync::{Arc, Mutex};

use futures_util::future::{Either, select};
use hallmark_evidence::locked;
use serde_json::Value;
use tokio::sync::Notify;

use super::message::{Outgoing, notification, response};
use super::methods::{Agent, Started};
use super::upstream::Event;
use super::{Gateway, revisions};
use crate::guard::intake::Message;
use crate::http::callers::Room;

/// The requests under way, by their connection and id. An agent can cancel only its own.
#[derive(Clone, Default)]
pub struct UnderWay(Arc<Mutex<HashMap<Key, Arc<Notify>>>>);

type Key = (String, Value);

/// A request's entry there, until it is dropped.
pub struct Cancellable {
    all: UnderWay,
    key: Key,
    signal: Arc<Notify>,
}

pub struct Exchange {
    id: Value,
    method: String,
    revision: &'static str,
    progress_token: Option<Value>,
    /// `None` once it has been answered or cancelled.
    state: Option<Started>,
    cancellable: Cancellable,
}

impl UnderWay {
    pub fn enter(&self, connection: &str, request: &Value) -> Cancellable {
        let (key, signal) = (
            (connection.to_owned(), request.get("id").cloned().unwrap_or_default()),
            Arc::<Notify>::default(),
        );
        locked(&self.0).insert(key.clone(), signal.clone());
        Cancellable { all: self.clone(), key, signal }
    }

    /// Any other notification is passed over.
    pub fn notify(&self, connection: &str, notification: &Value) {
        let is_a_cancellation =
            notification.get("method").is_some_and(|it| it == "notifications/cancelled");
        if let Some(id) = notification.pointer("/params/requestId").filter(|_| is_a_cancellation) {
            locked(&self.0)
                .get(&(connection.to_owned(), id.clone()))
                .inspect(|signal| signal.notify_one());
        }
    }
}

impl Cancellable {
    /// `None` if it is cancelled first.
    async fn race<T>(&self, work: impl Future<Output = T>) -> Option<T> {
        match select(pin!(self.signal.notified()), pin!(work)).await {
            Either::Left(_) => None,
            Either::Right((done, _)) => Some(done),
        }
    }
}

impl Drop for Cancellable {
    fn drop(&mut self) {
        let mut all = locked(&self.all.0);
        if all.get(&self.key).is_some_and(|signal| Arc::ptr_eq(signal, &self.signal)) {
            all.remove(&self.key);
        }
    }
}

impl Exchange {
    /// Returns once the request has been answered by the gateway, or forwarded.
    pub async fn begin(
        gateway: &Gateway,
        agent: &Agent,
        revision: &'static str,
        request: Message,
        room: Arc<Room>,
        cancellable: Cancellable,
    ) -> Self {
        let method =
            request.value.get("method").and_then(Value::as_str).unwrap_or_default().to_owned();
        let progress_token = revisions::meta(&request.value, "progressToken")
            .filter(|it| it.is_string() || it.is_number())
            .cloned();
        let started = cancellable.race(gateway.start(agent, revision, request, room)).await;
        let state =
            started.map(|started| started.unwrap_or_else(|error| Started::Done(Err(error))));
        Self { id: cancellable.key.1.clone(), method, revision, progress_token, state, cancellable }
    }

    /// No progress will follow, as where the answer must be one piece.
    pub fn forgo_progress(&mut self) {
        self.progress_token = None;
    }

    /// The next message for the agent. There is none after the answer, or after a cancellation.
    pub async fn next(&mut self) -> Option<Outgoing> {
        let reply = match self.state.take()? {
            Started::Done(reply) => reply,
            Started::Forwarded(mut pending) => loop {
                match (self.cancellable.race(pending.next()).await?, &self.progress_token) {
                    (Event::Answer(reply), _) => break reply,
                    (Event::Progress(params), Some(token)) => {
                        self.state = Some(Started::Forwarded(pending));
                        return Some(notification(
                            "notifications/progress",
                            params.with("progressToken", token),
                        ));
                    }
                    (Event::Progress(_), None) => {}
                }
            },
        };
        Some(response(self.id.take(), revisions::adapt(reply, &self.method, self.revision)))
    }
}
