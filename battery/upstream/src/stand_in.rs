//! The stand-in of one start of the server: which call is in progress, and what each request gets.

use std::collections::BTreeMap;
use std::io;
use std::net::TcpStream;
use std::sync::{Arc, Mutex, OnceLock};
use std::time::{Duration, Instant};

use hallmark_evidence::locked;
use hallmark_sandbox::Destination;
use tokio::sync::Notify;

use crate::answers::guess;
use crate::upstream::runtime;
use crate::{Asked, Exchange, Failure, MARKER, Origin, START_UP, Trouble, Upstream, serve};

/// A server cannot fill our memory, or use up our descriptors.
const MAX_EXCHANGES: usize = 200;
const MAX_CONNECTIONS: usize = 256;

/// Why a connection has got no answer. Each has the host and the port.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Unanswered {
    NoHttp(String),
    Untrusted(String),
}

pub struct StandIn {
    pub(crate) upstream: Arc<Upstream>,
    pub(crate) state: Mutex<State>,
    /// Ends the stalls.
    pub(crate) released: Notify,
}

#[derive(Default)]
pub(crate) struct State {
    /// The tool of each call in progress. `None` before the first call.
    callers: Option<Vec<String>>,
    /// The texts in their arguments, in lower case.
    given: Vec<String>,
    /// With the moment at which the API recovers.
    trouble: Option<(Trouble, Instant)>,
    exchanges: Vec<Exchange>,
    /// How often each method and path has been asked for.
    repeats: BTreeMap<(String, String), usize>,
    /// Bytes have come since the last request that could be read.
    pub has_unread_request: bool,
    /// The latest host that was asked, with telemetry too, as a card may have it.
    latest_host: Option<String>,
    pub unanswered: Vec<Unanswered>,
    /// The hosts with which TLS has begun, and no request has followed.
    pub handshakes: Vec<String>,
}

impl StandIn {
    /// Answers `connections` until they end.
    pub fn start(
        upstream: &Arc<Upstream>,
        connections: impl Iterator<Item = (Destination, TcpStream)> + Send + 'static,
    ) -> io::Result<Arc<Self>> {
        let (upstream, state, released) = (upstream.clone(), Mutex::default(), Notify::new());
        let stand_in = Arc::new(Self { upstream, state, released });
        let (own, open) = (stand_in.clone(), Arc::new(()));
        let accept = move || {
            for (to, stream) in connections.filter(|_| Arc::strong_count(&open) <= MAX_CONNECTIONS)
            {
                let (Ok(runtime), own, open) = (runtime(), own.clone(), open.clone()) else {
                    return;
                };
                runtime.spawn(async move { (serve::connection(own, to, stream).await, open) });
            }
        };
        std::thread::Builder::new().spawn(accept)?;
        Ok(stand_in)
    }

    /// Requests are now those of these calls. The `trouble` lasts for `patience`, so that a server
    /// that retries comes to an end.
    pub fn begin(
        &self,
        tools: Vec<String>,
        given: Vec<String>,
        trouble: Option<Trouble>,
        patience: Duration,
    ) {
        let trouble = trouble.map(|trouble| (trouble, Instant::now() + patience));
        let mut state = locked(&self.state);
        let State { unanswered, latest_host, .. } = std::mem::take(&mut *state);
        *state = State {
            callers: Some(tools),
            given,
            trouble,
            unanswered,
            latest_host,
            ..State::default()
        };
    }

    /// The calls have been answered.
    pub fn end(&self) {
        let mut state = locked(&self.state);
        state.callers.iter_mut().for_each(Vec::clear);
        state.trouble = None;
    }

    /// Those since the latest calls began, without telemetry.
    pub fn exchanges(&self) -> Vec<Exchange> {
        locked(&self.state).exchanges.clone()
    }

    /// Whether the calls' only request could not be read, as when its URL is too long, and so was refused.
    pub fn has_refused_unread(&self) -> bool {
        let state = locked(&self.state);
        state.has_unread_request && state.exchanges.is_empty()
    }

    /// Gives each stalled request its answer.
    pub fn release(&self) {
        self.end();
        self.released.notify_waiters();
    }

    pub fn take_latest_host(&self) -> Option<String> {
        locked(&self.state).latest_host.take()
    }

    pub fn take_unanswered(&self) -> Vec<Unanswered> {
        std::mem::take(&mut locked(&self.state).unanswered)
    }

    /// For a call that has failed. A client that rejects our certificate may say so before we see it hang up.
    pub fn unfinished_handshake(&self) -> Option<Unanswered> {
        let state = locked(&self.state);
        let host = state.handshakes.first().filter(|_| state.exchanges.is_empty());
        host.cloned().map(Unanswered::Untrusted)
    }

    /// Decides what a request gets, and notes it.
    pub(crate) fn admit(&self, asked: Asked, is_allowed: bool) -> Exchange {
        let mut state = locked(&self.state);
        (state.has_unread_request, state.latest_host) = (false, Some(asked.shown_host.clone()));
        let is_telemetry = asked.is_telemetry();
        let is_due = |(trouble, until): &(Trouble, Instant)| {
            Instant::now() < *until
                && state.exchanges.len() >= trouble.after
                && !is_telemetry
                && !(trouble.failure == Failure::Redirect && asked.host.contains(MARKER))
        };
        let is_a_probe =
            || asked.parts().iter().any(|part| format!("{part:?}").to_lowercase().contains(MARKER));
        let callers = state.callers.clone().unwrap_or_else(|| vec![START_UP.into()]);
        let origin = match state.trouble.filter(is_due) {
            Some((trouble, _)) => Origin::Trouble(trouble),
            None if is_allowed && !is_a_probe() => Origin::Real(OnceLock::new()),
            None => self.usual(&callers, &asked),
        };
        let (arrived, is_over) = (Instant::now(), Arc::default());
        let exchange = Exchange { asked: asked.into(), origin: origin.into(), arrived, is_over };
        let caller = callers.first().filter(|first| callers.iter().all(|other| other == *first));
        locked(&self.upstream.contacts).note(caller.map(String::as_str), &state.given, &exchange);
        if !is_telemetry && state.exchanges.len() < MAX_EXCHANGES {
            state.exchanges.push(exchange.clone());
            let key = (exchange.asked.method.clone(), exchange.asked.path().to_owned());
            *state.repeats.entry(key).or_default() += 1;
        }
        exchange
    }

    /// What `asked` gets when nothing is made to fail.
    pub(crate) fn usual(&self, callers: &[String], asked: &Asked) -> Origin {
        let documented = self.upstream.document.as_ref().and_then(|own| own.answer(asked));
        let learnt = || self.upstream.learnt_for(callers, asked).map(Origin::Learnt);
        let known = documented.map(Origin::Document).or_else(learnt);
        known.unwrap_or_else(|| Origin::Guessed(guess(asked)))
    }

    pub(crate) fn callers(&self) -> Vec<String> {
        locked(&self.state).callers.clone().unwrap_or_default()
    }

    /// How often each call in progress has asked for this before.
    pub(crate) fn repeats(&self, asked: &Asked) -> usize {
        let state = locked(&self.state);
        let calls = state.callers.as_ref().map_or(1, |callers| callers.len().max(1));
        let times = state.repeats.get(&(asked.method.clone(), asked.path().to_owned()));
        times.map_or(0, |times| (times - 1) / calls)
    }
}
