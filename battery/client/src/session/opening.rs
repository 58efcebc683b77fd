//! The opening exchange: `initialize`, or `server/discover` in a modern revision.

use std::time::{Duration, Instant};

use serde_json::{Value, json};

use super::Session;
use crate::http::Http;
use crate::step::Message;
use crate::{
    Launch, Reply, Request, Revision, SessionError, SessionResult, Step, Timeouts, client,
};

fn discover(version: &str) -> Request {
    Request::new("server/discover", json!({"_meta": client::meta(version)}))
}

impl<'a> Session<'a> {
    /// Starts the server and opens `revision` with it.
    pub fn open(launch: &'a Launch, revision: Revision) -> SessionResult<Self> {
        let mut session = Self::start(launch, revision)?;
        session.require_opening(revision.name())?;
        Ok(session)
    }

    /// As [`Self::send_opening`], where anything but a result means that the server did not start.
    pub fn require_opening(&mut self, version: &str) -> SessionResult<Value> {
        let Timeouts { call, start } = self.launch.timeouts;
        let began = Instant::now();
        let greeting = self.send_opening(version, start);
        if let Some(result) = greeting.as_ref().ok().and_then(Reply::result) {
            return Ok(result.clone());
        }
        let error = self.start_failure(greeting);
        if let Some(endpoint) = &self.launch.endpoint
            && let SessionError::WouldNotStart(failure) = &error
            && began.elapsed() >= call.min(start)
        {
            endpoint.give_up(&failure.reason);
        }
        Err(error)
    }

    /// Asks for `version` in the manner of the session's era, and completes the handshake if the
    /// server agrees to one. Silence for `limit` is a reply like any other.
    pub fn send_opening(&mut self, version: &str, limit: Duration) -> SessionResult<Reply> {
        let modern = self.revision().is_modern();
        let request = match modern {
            true => discover(version),
            false => Request::new("initialize", client::initialize(version)),
        };
        self.outgoing.wanted.clear();
        self.outgoing.opening = self.post(&request.into());
        let reply = self.first_answer(limit)?;
        if let Some(result) = reply.result() {
            if !modern {
                let agreed =
                    result.get("protocolVersion").and_then(Value::as_str).and_then(Revision::named);
                self.tracker.revision =
                    agreed.filter(|agreed| !agreed.is_modern()).unwrap_or(self.revision());
                self.announce_revision();
                let method = "notifications/initialized";
                self.post(&Step::of([Message::Notification { method, params: None }]));
            }
            self.begin_sampling();
        }
        Ok(reply)
    }

    /// The opening request as it was sent.
    pub fn opening(&self) -> &str {
        &self.outgoing.opening
    }

    /// The opening of a first start, which returns at the first answer in either era. It gives that
    /// answer if it came before the other era was tried.
    pub fn open_first(&mut self) -> SessionResult<Option<Reply>> {
        let Timeouts { call, start } = self.launch.timeouts;
        let first_try = call.min(start);
        let mut greeting = self.send_opening(self.revision().name(), first_try);
        let tries_both = greeting.as_ref().is_ok_and(Reply::is_silence) && !self.is_flooded();
        if tries_both {
            // A server of the other era may ignore the first request altogether.
            self.post(&discover(Revision::Jul2026.name()).into());
            greeting = self.first_answer(start - first_try);
        }
        // A launcher may have been installing. What the server itself prints, later starts will show.
        let is_a_message = |line: &String| line.starts_with('{');
        self.watch.observed_faults.retain(|seen| seen.fault.answer.iter().any(is_a_message));
        match greeting {
            Ok(reply) if !reply.is_silence() => Ok((!tries_both).then_some(reply)),
            failed => Err(self.start_failure(failed)),
        }
    }

    /// Turns the outcome of an opening that failed into the reason why.
    pub fn start_failure(&mut self, greeting: SessionResult<Reply>) -> SessionError {
        let limit = self.launch.timeouts.start;
        let trouble = self.stdout_trouble();
        let reason = match greeting {
            Ok(reply) if reply.is_silence() && self.is_flooded() => {
                format!("it gave no answer{trouble}")
            }
            Ok(_) if self.http().is_some_and(Http::is_starting) => {
                format!("nothing answered at its URL within {limit:?}")
            }
            Ok(reply) if reply.is_silence() => {
                format!("it gave no answer within {limit:?}{trouble}")
            }
            Ok(reply) => format!("its opening request {}{trouble}", reply.summary()),
            Err(SessionError::ServerLost { how, .. }) => format!("it {how}"),
            Err(other) => return other,
        };
        let mut reason = self.launch.secrets.quote(&reason, 600);
        if let Some(obstacle) = self.fatal_obstacle() {
            reason += &self.launch.secrets.redact(&format!(". {}", obstacle.with_its_remedy()));
        }
        self.would_not_start(reason)
    }

    fn post(&mut self, step: &Step) -> String {
        let (bytes, ids) = self.tracker.enter(step, &self.scratch.path);
        self.outgoing.wanted.extend(ids.into_iter().map(|(id, _)| (id, None)));
        self.send(&bytes);
        self.legible(&bytes)
    }

    /// A server that floods stdout is not downloading anything, so it gets only the call timeout.
    fn first_answer(&mut self, limit: Duration) -> SessionResult<Reply> {
        let began = Instant::now();
        let hopeless =
            |session: &Self| session.is_flooded() && began.elapsed() > session.launch.timeouts.call;
        self.read_until(limit, |session| {
            session.outgoing.wanted.values().any(Option::is_some) || hopeless(session)
        })?;
        Ok(self.outgoing.wanted.values_mut().find_map(Option::take).unwrap_or_default())
    }
}
