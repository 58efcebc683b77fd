//! One start of the server, and the exchanges with it.

mod asking;
mod confined;
mod intake;
mod issued;
pub mod launch;
mod opening;
mod probing;
mod racing;
pub mod reuse;
mod upstream;

use std::collections::HashMap;
use std::str::Utf8Chunk;
use std::sync::Arc;
use std::sync::atomic::{AtomicU32, Ordering};
use std::time::Duration;

use hallmark_core::Fault;
use hallmark_core::candidate::{self, Candidate};
use hallmark_core::scratch::PLACEHOLDER;
use hallmark_core::text::printable;
use hallmark_host::sandbox::Obstacle;
use hallmark_host::scratch::Scratch;
use serde_json::Map;
use serde_json::Value;

use crate::aliases::{self, Aliases};
use crate::step::{Framing, Message, is_same_line};
use crate::tracker::RequestTracker;
use crate::transport::Transport;
use crate::watch::{History, SentStep, Watch};
use crate::{
    Connect, Launch, PREPARED, Preparation, Reply, Request, Revision, SessionError, SessionResult,
    Step, TimeoutMode,
};
use confined::SandboxDenials;
use intake::Intake;
use reuse::Usage;

/// Long enough for a server to see the two halves of a split write apart.
const SPLIT_PAUSE: Duration = Duration::from_millis(30);

pub struct Session<'a> {
    launch: &'a Launch,
    // Before `scratch`, so that the server is gone when its directory is removed.
    transport: Box<dyn Transport>,
    scratch: Arc<Scratch>,
    tracker: RequestTracker,
    outgoing: Outgoing,
    pub intake: Intake,
    denials: SandboxDenials,
    usage: Usage,
    pub current: InteractionLog,
    pub history: History,
    pub watch: Watch,
    pub timeout_mode: TimeoutMode,
    /// False once it is closed, lost, or busy with a request that was given up on.
    pub usable: bool,
}

/// What requests need to know of earlier ones.
#[derive(Default)]
struct Outgoing {
    /// Tells this start of the server from the others in a trace.
    start_number: u32,
    aliases: Aliases,
    /// The answers that the exchange in progress wants, by id.
    wanted: HashMap<u64, Option<Reply>>,
    /// The opening request as it was sent. It is no part of the history, which follows an opening.
    opening: String,
    /// What the preparation returned, once it has run.
    preparation_result: Option<String>,
    /// Its calls count against no tool's quota.
    is_exempt: bool,
}

/// What a check has done and found since it was handed the session.
#[derive(Default)]
pub struct InteractionLog {
    /// What it is trying, for the finding if the server is lost meanwhile.
    pub doing: Option<&'static str>,
    pub faults: Vec<Fault>,
    /// What the sandbox has kept the server from doing.
    pub obstacles: Vec<Obstacle>,
    /// Some answer has rested on one that the stand-in made up.
    pub is_made_up: bool,
    /// In a replay, the lines of the finding. No others are sent.
    pub only: Option<Vec<String>>,
}

impl<'a> Session<'a> {
    /// Starts the server and sends nothing.
    pub fn start(launch: &'a Launch, revision: Revision) -> SessionResult<Self> {
        let scratch = launch.template.create().map_err(SessionError::no_scratch)?;
        Self::start_in(launch, revision, Arc::new(scratch), &launch.surface)
    }

    /// The same in a directory that other servers may share, with more arguments.
    pub fn start_in(
        launch: &'a Launch,
        revision: Revision,
        scratch: Arc<Scratch>,
        args: &[String],
    ) -> SessionResult<Self> {
        Self::start_with(&launch.connect, launch, revision, scratch, args)
    }

    /// The same for another of the launch's commands.
    pub fn start_with(
        connect: &Connect,
        launch: &'a Launch,
        revision: Revision,
        scratch: Arc<Scratch>,
        args: &[String],
    ) -> SessionResult<Self> {
        launch.check_time()?;
        static STARTS: AtomicU32 = AtomicU32::new(1);
        let start_number = STARTS.fetch_add(1, Ordering::Relaxed);
        tracing::debug!("opening session {start_number}, in {revision}");
        let transport = connect(&scratch.path, args).map_err(SessionError::would_not_start)?;
        let mut tracker = RequestTracker::new(revision);
        tracker.agreement.is_unordered = launch.endpoint.is_some();
        let session = Self {
            launch,
            transport,
            scratch,
            tracker,
            outgoing: Outgoing { start_number, ..Outgoing::default() },
            intake: Intake::default(),
            denials: SandboxDenials::default(),
            usage: Usage::default(),
            current: InteractionLog::default(),
            history: History::default(),
            watch: Watch { starts: 1, ..Watch::default() },
            timeout_mode: TimeoutMode::Normal,
            usable: true,
        };
        session.announce_revision();
        Ok(session)
    }

    pub fn revision(&self) -> Revision {
        self.tracker.revision
    }

    pub fn scratch_path(&self) -> &str {
        &self.scratch.path
    }

    pub fn call_timeout(&self) -> Duration {
        self.launch.timeouts.call
    }

    /// How long an answer is waited for at the present timeout mode.
    pub fn patience(&self) -> Duration {
        self.timeout_mode.limits(self.launch.timeouts.call).1
    }

    pub fn report(&mut self, fault: Fault) {
        self.current.faults.push(fault);
    }

    /// From now on its calls count against no tool's quota, since the user wrote each of them.
    pub fn exempt_from_quotas(&mut self) {
        self.outgoing.is_exempt = true;
    }

    /// Logs a line of traffic for `--trace`. `arrow` is `>` for ours, and `<` for the server's.
    fn trace(&self, arrow: char, line: &str) {
        let shown = || printable(&self.launch.secrets.redact_all(line));
        tracing::trace!("session {} {arrow} {}", self.outgoing.start_number, shown());
    }

    fn trace_sent(&self, bytes: &[u8]) {
        if tracing::enabled!(tracing::Level::TRACE) {
            String::from_utf8_lossy(bytes).lines().for_each(|line| self.trace('>', line));
        }
    }

    fn send(&mut self, bytes: &[u8]) {
        self.trace_sent(bytes);
        self.transport.send(bytes);
    }

    /// Runs `measure` and keeps its requests out of findings: they show a fault, and do not cause it.
    pub fn unrecorded<T>(
        &mut self,
        measure: impl FnOnce(&mut Self) -> SessionResult<T>,
    ) -> SessionResult<T> {
        let mark = self.history.total;
        let value = measure(self)?;
        self.history.forget_since(mark);
        Ok(value)
    }

    /// Sends `step` and returns a reply for each of its requests, in their order.
    pub fn play(&mut self, step: &Step) -> SessionResult<Vec<Reply>> {
        if self.current.only.as_ref().is_some_and(|lines| !self.is_among(step, lines)) {
            return Err(SessionError::Skipped);
        }
        if !self.outgoing.is_exempt {
            self.launch.spend(step)?;
        }
        self.launch.count_calls(step);
        let preparation_result = self.run_preparation(step)?;
        self.before_request();
        self.begin_calls(step);
        let (mut bytes, ids) =
            self.tracker.enter(&self.outgoing.aliases.applied(step), &self.scratch.path);
        self.history.push(SentStep { step: step.clone(), text: self.legible(&bytes) });
        if let (Some(preparation_result), Ok(text)) = (preparation_result, str::from_utf8(&bytes)) {
            bytes = text.replace(PREPARED, &preparation_result).into();
        }
        self.trace_sent(&bytes);
        let bytes = self.as_sent(bytes);
        self.outgoing.wanted.extend(ids.iter().map(|(id, _)| (*id, None)));
        let (first, second) =
            bytes.split_at(if step.framing == Framing::Split { split_point(&bytes) } else { 0 });
        if !first.is_empty() {
            self.transport.send(first);
            self.read_until(SPLIT_PAUSE, |_| false)?;
        }
        self.transport.send(second);
        let due: Vec<u64> =
            ids.iter().filter(|(_, needs_answer)| *needs_answer).map(|(id, _)| *id).collect();
        if due.is_empty() {
            self.barrier()?;
            // Answers come in any order, so one that is optional may still trail the barrier.
            let cancels = step.messages.iter().any(|message| matches!(message, Message::Cancel));
            if !step.is_malformed() && !cancels {
                self.read_until(self.launch.timeouts.call / 10, |session| {
                    ids.iter().all(|(id, _)| session.tracker.is_answered(*id))
                })?;
            }
        } else {
            // Each gets its own timeout, since a server may work through them one by one.
            for id in due {
                if !self.wait_for(id)? {
                    self.usable = false;
                    break;
                }
            }
        }
        let mut replies: Vec<Reply> = ids.iter().map(|(id, _)| self.take_reply(*id)).collect();
        self.after_answers(step, &mut replies);
        for (request, reply) in step.requests().zip(&replies) {
            self.outgoing.aliases.learn(request, reply, &self.scratch.path);
        }
        Ok(replies)
    }

    /// `step` as it would stand in the history of a new server.
    pub fn unsent(&self, step: &Step) -> Arc<SentStep> {
        let text = self.legible(&step.encode(self.revision(), &self.scratch.path, &mut 0).bytes);
        Arc::new(SentStep { step: step.clone(), text })
    }

    fn is_among(&self, step: &Step, lines: &[String]) -> bool {
        self.unsent(step)
            .text
            .split_terminator('\n')
            .all(|sent| lines.iter().any(|line| is_same_line(line, sent)))
    }

    fn take_reply(&mut self, id: u64) -> Reply {
        self.outgoing.wanted.remove(&id).flatten().unwrap_or_default()
    }

    /// What `tool`'s answer gives for later calls, in a form that holds on any start.
    pub fn candidates(&self, tool: &str, reply: &Reply) -> Vec<Candidate> {
        let found = aliases::candidates(tool, reply, &self.scratch.path).into_iter().flatten();
        found.map(|candidate| self.outgoing.aliases.as_first_known(candidate)).collect()
    }

    /// The made-up ids with which `request` would be sent now.
    pub fn ids_in(&self, request: &Request) -> Vec<Value> {
        let step = request.clone().into();
        let step = self.outgoing.aliases.applied(&step);
        let calls = step.requests().filter_map(Request::as_call);
        let all = calls
            .flat_map(|(tool, given)| candidate::in_arguments(tool, given.unwrap_or(&Value::Null)));
        all.filter(Candidate::is_opaque).map(|id| id.value).collect()
    }

    /// What [`PREPARED`] stands for, if `step` has it.
    fn run_preparation(&mut self, step: &Step) -> SessionResult<Option<String>> {
        let mut given = step.calls().filter_map(|(_, arguments)| arguments?.as_object()).flatten();
        let needed = |_: &Preparation| given.any(|(_, value)| value == PREPARED);
        let Some(preparation) = self.launch.preparation.filter(needed) else { return Ok(None) };
        if self.outgoing.preparation_result.is_none() {
            self.outgoing.preparation_result = Some(self.unrecorded(preparation)?);
        }
        Ok(self.outgoing.preparation_result.clone())
    }

    /// Sends nothing for `time`.
    pub fn pause(&mut self, time: Duration) -> SessionResult {
        self.read_until(time, |_| false).map(drop)
    }

    /// Returns once the server has answered a request that was sent after everything else.
    pub fn barrier(&mut self) -> SessionResult {
        let id = self.post_barrier();
        self.wait_for(id).map(drop)
    }

    /// The same without the wait. Returns its ticket.
    pub fn post_barrier(&mut self) -> u64 {
        let request = Request::new(self.launch.barrier(self.revision()), Map::new().into());
        let (bytes, ids) = self.tracker.enter(&request.into(), &self.scratch.path);
        self.send(&bytes);
        ids.first().map_or(0, |(id, _)| *id)
    }

    /// Whether it was answered. If not, the server is alive and has dropped it.
    pub fn wait_for(&mut self, id: u64) -> SessionResult<bool> {
        let (first_wait, limit) = self.timeout_mode.limits(self.launch.timeouts.call);
        let answered = |session: &Self| session.tracker.is_answered(id);
        if self.read_until(first_wait, answered)? {
            return Ok(true);
        }
        let (barrier, brief) = (self.post_barrier(), self.timeout_mode == TimeoutMode::Brief);
        self.read_until(limit - first_wait, |session| {
            answered(session) || (brief && session.tracker.is_answered(barrier))
        })?;
        if answered(self) || self.tracker.is_answered(barrier) {
            return Ok(answered(self));
        }
        Err(self.lost(&format!("answered nothing for {limit:?}"), true))
    }

    /// Closes stdin, or ends the HTTP session, and reads to the end.
    /// Returns whether the server exited within `patience`.
    pub fn close(&mut self, patience: Duration) -> SessionResult<bool> {
        self.sample_sockets();
        self.usable = false;
        self.transport.close_input();
        let exited = match self.read_until(patience, |_| false) {
            Err(SessionError::ServerLost { .. }) => Ok(true),
            other => other,
        };
        self.look_at_writes();
        exited
    }

    /// All of stderr that is kept. It may hold secrets.
    pub fn whole_stderr(&mut self) -> String {
        self.transport.stderr()
    }

    /// The end of stderr, without secrets.
    pub fn stderr(&mut self) -> String {
        /// Much less than is kept, so that a secret cut in two at the buffer's start is not shown.
        const SHOWN: usize = 1_500;
        self.check_exposure();
        let logged = self.transport.stderr();
        let logged = self.as_received(&logged).replace(&self.scratch.path, PLACEHOLDER);
        let text = self.launch.secrets.redact(&logged);
        let start = text.ceil_char_boundary(text.len().saturating_sub(SHOWN));
        let tail = text.get(start..).unwrap_or_default();
        match tail.split_once('\n') {
            Some((_, lines)) if start > 0 && !lines.trim().is_empty() => lines.trim_end().into(),
            _ => tail.trim_end().into(),
        }
    }

    /// Gives `fault` the requests that led to it, unless it names its own, and makes its text fit for a card.
    pub fn with_evidence(&mut self, mut fault: Fault, script: &[Arc<SentStep>]) -> Fault {
        const MESSAGE: usize = 600;
        const ANSWER: usize = 4_096;
        const REQUESTS: usize = 40;
        const REQUEST_BYTES: usize = 256 * 1024;
        let tidy = |text: &str, limit| {
            let text = self.with_own_ids(text).replace(&self.scratch.path, PLACEHOLDER);
            self.launch.secrets.quote(&text, limit)
        };
        let own = std::mem::take(&mut fault.requests);
        let mut lines: Vec<&str> = match own.is_empty() {
            true => script.iter().flat_map(|played| played.text.split_terminator('\n')).collect(),
            false => own.iter().map(String::as_str).collect(),
        };
        if lines.is_empty() {
            lines.extend(self.outgoing.opening.lines());
        }
        let omitted = lines.len().saturating_sub(REQUESTS);
        let each = REQUEST_BYTES / lines.len().clamp(1, REQUESTS);
        fault.requests = lines.iter().skip(omitted).map(|line| tidy(line, each)).collect();
        fault.message = tidy(&fault.message, MESSAGE);
        if omitted > 0 {
            fault.message += &format!(" (after {omitted} more requests, which are not shown)");
        }
        if fault.upstream.is_empty()
            && script.iter().any(|sent| sent.step.requests().any(Request::is_work))
        {
            fault.upstream = self.shown(&self.exchanges());
        }
        fault.answer = fault.answer.map(|answer| tidy(&answer, ANSWER));
        Fault { stderr: self.stderr(), ..fault }
    }

    /// Bytes as text, with those that are not UTF-8 written `\xNN`.
    fn legible(&self, bytes: &[u8]) -> String {
        let spelt = |part: Utf8Chunk| format!("{}{}", part.valid(), part.invalid().escape_ascii());
        bytes.utf8_chunks().map(spelt).collect::<String>().replace(&self.scratch.path, PLACEHOLDER)
    }
}

/// Inside a character if there is one to cut, else in the middle.
fn split_point(bytes: &[u8]) -> usize {
    bytes.iter().position(|byte| !byte.is_ascii()).map_or(bytes.len() / 2, |start| start + 1)
}
