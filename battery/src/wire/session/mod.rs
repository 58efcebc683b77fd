//! One start of the server, and the exchanges with it.

mod confined;
mod intake;
mod opening;
mod probing;
mod racing;

use std::collections::HashMap;
use std::sync::Arc;
use std::time::{Duration, Instant};

use serde_json::{Map, Value};

use super::abridge::KnownList;
use super::aliases::{Aliases, MAX_REMEMBERED};
use super::ledger::Ledger;
use super::offer::{self, Offer};
use super::step::{Framing, Message};
use super::transport::Transport;
use super::watch::{History, Played, Watch};
use super::{
    Halt, Launch, NoStart, PREPARED, Pace, Prelude, Reply, Request, Revision, Step, client,
};
use crate::fault::Fault;
use crate::host::Socket;
use crate::host::sandbox::Obstacle;
use crate::host::scratch::{self, PLACEHOLDER, Scratch};
use intake::Noise;

/// Long enough for a server to see the two halves of a split write apart.
const SPLIT_PAUSE: Duration = Duration::from_millis(30);

/// How often a request is repeated with the input that its result asked for.
const MAX_ROUNDS: usize = 4;

pub struct Session<'a> {
    launch: &'a Launch,
    // Before `scratch`, so that the server is gone when its directory is removed.
    transport: Box<dyn Transport>,
    scratch: Arc<Scratch>,
    ledger: Ledger,
    aliases: Aliases,
    /// The answers that the exchange in progress wants, by id.
    wanted: HashMap<u64, Option<Reply>>,
    /// The opening request as it was sent. It is no part of `history`, which follows an opening.
    opening: String,
    /// What the prelude returned, once it has run.
    prepared: Option<String>,
    noise: Noise,
    /// The tool whose answer is being shown to the watching checks.
    answering: Option<String>,
    /// When sockets were last looked at, once the server has started.
    sampled: Option<Instant>,
    launcher_sockets: Vec<Socket>,
    /// If the next line has this list, it is read without it.
    pub known_list: Option<KnownList>,
    /// The latest line that was so read, whole.
    pub abridged: Option<String>,
    pub history: History,
    pub pace: Pace,
    /// Its calls count against no tool's quota, since the user wrote each of them.
    pub is_exempt: bool,
    /// False once it is closed, lost, or busy with a request that was given up on.
    pub usable: bool,
    /// It has said that its tool list changed.
    pub announced_change: bool,
    pub ends_lines_with_crlf: bool,
    /// What the scene in progress is trying, for the finding if the server is lost in it.
    pub doing: Option<&'static str>,
    /// What the scene in progress has found.
    pub faults: Vec<Fault>,
    /// What the sandbox has kept the server from doing in that scene.
    pub obstacles: Vec<Obstacle>,
    /// The latest host or socket that it was refused, and those from before its first request.
    refused: Option<Obstacle>,
    refused_at_start: Vec<Obstacle>,
    pub watch: Watch,
}

impl<'a> Session<'a> {
    /// Starts the server and sends nothing.
    pub fn start(launch: &'a Launch, revision: Revision) -> Result<Self, Halt> {
        Self::start_in(
            launch,
            revision,
            Arc::new(launch.template.create().map_err(Halt::no_scratch)?),
            &launch.surface,
        )
    }

    /// The same in a directory that other servers may share, with more arguments.
    pub fn start_in(
        launch: &'a Launch,
        revision: Revision,
        scratch: Arc<Scratch>,
        args: &[String],
    ) -> Result<Self, Halt> {
        launch.check_cancelled()?;
        let transport = (launch.connect)(&scratch.path, args).map_err(|cause| {
            Halt::NoStart(NoStart { reason: cause.to_string(), stderr: String::new() })
        })?;
        let session = Self {
            launch,
            transport,
            scratch,
            ledger: Ledger::new(revision),
            aliases: Aliases::default(),
            wanted: HashMap::new(),
            opening: String::new(),
            prepared: None,
            noise: Noise::default(),
            answering: None,
            sampled: None,
            launcher_sockets: Vec::new(),
            known_list: None,
            abridged: None,
            history: History::default(),
            pace: Pace::Normal,
            is_exempt: false,
            usable: true,
            announced_change: false,
            ends_lines_with_crlf: false,
            doing: None,
            faults: Vec::new(),
            obstacles: Vec::new(),
            refused: None,
            refused_at_start: Vec::new(),
            watch: Watch { starts: 1, ..Watch::default() },
        };
        session.announce_revision();
        Ok(session)
    }

    pub fn revision(&self) -> Revision {
        self.ledger.revision
    }

    pub fn scratch_path(&self) -> &str {
        &self.scratch.path
    }

    /// How long an answer is waited for at the present pace.
    pub fn patience(&self) -> Duration {
        self.pace.limits(self.launch.timeout).1
    }

    pub fn report(&mut self, fault: Fault) {
        self.faults.push(fault);
    }

    /// Runs `measure` and keeps its requests out of findings: they show a fault, and do not cause it.
    pub fn aside<T>(
        &mut self,
        measure: impl FnOnce(&mut Self) -> Result<T, Halt>,
    ) -> Result<T, Halt> {
        let mark = self.history.total;
        let value = measure(self)?;
        self.history.forget_since(mark);
        Ok(value)
    }

    /// Sends one request. A result that asks for input gets it, as far as our capabilities go.
    pub fn ask(&mut self, mut request: Request) -> Result<Reply, Halt> {
        let mut rounds = 1;
        loop {
            let reply = self.play(&request.clone().into())?.pop().unwrap_or_default();
            let again = reply.wants_input() && rounds < MAX_ROUNDS;
            let (Some(result), Some(Value::Object(params))) =
                (reply.result().filter(|_| again), &mut request.params)
            else {
                return Ok(reply);
            };
            let asked =
                result.get("inputRequests").and_then(Value::as_object).into_iter().flatten();
            let answer = |input: &Value| {
                client::result_for(input.get("method")?.as_str()?, &self.scratch.path)
            };
            let answers: Map<String, Value> =
                asked.filter_map(|(key, input)| Some((key.clone(), answer(input)?))).collect();
            params.insert("inputResponses".into(), answers.into());
            params.remove("requestState");
            params.extend(
                result.get("requestState").map(|state| ("requestState".to_owned(), state.clone())),
            );
            rounds += 1;
        }
    }

    /// Sends `step` and returns a reply for each of its requests, in their order.
    pub fn play(&mut self, step: &Step) -> Result<Vec<Reply>, Halt> {
        if !self.is_exempt {
            self.launch.spend(step)?;
        }
        self.launch.count_calls(step);
        let prepared = self.prepare_for(step)?;
        self.before_request();
        let (mut bytes, ids) = self.ledger.enter(&self.aliases.applied(step), &self.scratch.path);
        self.history.push(Played { step: step.clone(), text: self.legible(&bytes) });
        if let (Some(prepared), Ok(text)) = (prepared, str::from_utf8(&bytes)) {
            bytes = text.replace(PREPARED, &prepared).into();
        }
        let bytes = self.as_sent(bytes);
        self.wanted.extend(ids.iter().map(|(id, _)| (*id, None)));
        let (first, second) =
            bytes.split_at(if step.framing == Framing::Split { split_point(&bytes) } else { 0 });
        if !first.is_empty() {
            self.transport.send(first);
            self.pump_until(SPLIT_PAUSE, |_| false)?;
        }
        self.transport.send(second);
        let due: Vec<u64> =
            ids.iter().filter(|(_, needs_answer)| *needs_answer).map(|(id, _)| *id).collect();
        if due.is_empty() {
            self.barrier()?;
            // Answers come in any order, so one that is optional may still trail the barrier.
            if !step.is_malformed()
                && !step.messages.iter().any(|message| matches!(message, Message::Cancel))
            {
                self.pump_until(self.launch.timeout / 10, |session| {
                    ids.iter().all(|(id, _)| session.ledger.is_answered(*id))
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
        let mut replies: Vec<Reply> = ids
            .iter()
            .map(|(id, _)| self.wanted.remove(id).flatten().unwrap_or_default())
            .collect();
        self.after_answers(step, &mut replies);
        for (request, reply) in step.requests().zip(&replies) {
            self.aliases.learn(request, reply, &self.scratch.path);
        }
        Ok(replies)
    }

    /// What `tool`'s answer gives for later calls, in a form that holds on any start.
    pub fn offers(&self, tool: &str, reply: &Reply) -> Vec<Offer> {
        let result = reply.accepted().filter(|_| reply.text.len() <= MAX_REMEMBERED);
        let offers = result.into_iter().flat_map(|result| {
            offer::in_result(tool, &scratch::contract(result, &self.scratch.path))
        });
        offers.map(|offer| self.aliases.as_first_known(offer)).collect()
    }

    /// What [`PREPARED`] stands for, if `step` has it.
    fn prepare_for(&mut self, step: &Step) -> Result<Option<String>, Halt> {
        let mut given = step.calls().filter_map(|(_, arguments)| arguments?.as_object()).flatten();
        let needed = |_: &Prelude| given.any(|(_, value)| value == PREPARED);
        let Some(prelude) = self.launch.prelude.filter(needed) else { return Ok(None) };
        if self.prepared.is_none() {
            self.prepared = Some(self.aside(prelude)?);
        }
        Ok(self.prepared.clone())
    }

    /// Returns once the server has answered a request that was sent after everything else.
    pub fn barrier(&mut self) -> Result<(), Halt> {
        let id = self.post_barrier();
        self.wait_for(id).map(drop)
    }

    fn post_barrier(&mut self) -> u64 {
        let request = Request::new(self.launch.barrier(self.revision()), Map::new().into());
        let (bytes, ids) = self.ledger.enter(&request.into(), &self.scratch.path);
        self.transport.send(&bytes);
        ids.first().map_or(0, |(id, _)| *id)
    }

    /// Whether it was answered. If not, the server is alive and has dropped it.
    fn wait_for(&mut self, id: u64) -> Result<bool, Halt> {
        let (doubt, limit) = self.pace.limits(self.launch.timeout);
        let answered = |session: &Self| session.ledger.is_answered(id);
        if self.pump_until(doubt, answered)? {
            return Ok(true);
        }
        let (nudge, brief) = (self.post_barrier(), self.pace == Pace::Brief);
        self.pump_until(limit - doubt, |session| {
            answered(session) || (brief && session.ledger.is_answered(nudge))
        })?;
        if answered(self) || self.ledger.is_answered(nudge) {
            return Ok(answered(self));
        }
        self.usable = false;
        Err(Halt::Lost {
            how: format!("answered nothing for {limit:?}{}", self.stdout_trouble()),
            timed: true,
        })
    }

    /// Closes stdin, or ends the HTTP session, and reads to the end.
    /// Returns whether the server exited within `patience`.
    pub fn close(&mut self, patience: Duration) -> Result<bool, Halt> {
        self.sample_sockets();
        self.usable = false;
        self.transport.close_input();
        let exited = match self.pump_until(patience, |_| false) {
            Err(Halt::Lost { .. }) => Ok(true),
            other => other,
        };
        self.look_at_writes();
        exited
    }

    /// The end of stderr, without secrets.
    pub fn stderr(&mut self) -> String {
        /// Much less than is kept, so that a secret cut in two at the buffer's start is not shown.
        const SHOWN: usize = 1_500;
        self.check_exposure();
        let logged = self.transport.stderr();
        let logged = self.as_received(&logged).replace(&self.scratch.path, PLACEHOLDER);
        let text = self.launch.secrets.redact(&logged);
        let tail = text
            .get(text.ceil_char_boundary(text.len().saturating_sub(SHOWN))..)
            .unwrap_or_default();
        let whole_lines = tail
            .split_once('\n')
            .filter(|(_, rest)| tail.len() < text.len() && !rest.trim().is_empty());
        whole_lines.map_or(tail, |(_, rest)| rest).trim_end().to_owned()
    }

    /// Gives `fault` the requests that led to it, unless it names its own, and makes its text fit for a card.
    pub fn complete(&mut self, mut fault: Fault, script: &[Arc<Played>]) -> Fault {
        const MESSAGE: usize = 600;
        const ANSWER: usize = 4_096;
        const REQUESTS: usize = 40;
        const REQUEST_BYTES: usize = 256 * 1024;
        let tidy = |text: &str, limit| {
            self.launch.secrets.quote(&text.replace(&self.scratch.path, PLACEHOLDER), limit)
        };
        let own = std::mem::take(&mut fault.requests);
        let mut lines: Vec<&str> = match own.is_empty() {
            true => script.iter().flat_map(|played| played.text.split_terminator('\n')).collect(),
            false => own.iter().map(String::as_str).collect(),
        };
        if lines.is_empty() {
            lines.extend(self.opening.lines());
        }
        let omitted = lines.len().saturating_sub(REQUESTS);
        let each = REQUEST_BYTES / lines.len().clamp(1, REQUESTS);
        fault.requests = lines.iter().skip(omitted).map(|line| tidy(line, each)).collect();
        fault.message = tidy(&fault.message, MESSAGE);
        if omitted > 0 {
            fault.message += &format!(" (after {omitted} more requests, which are not shown)");
        }
        fault.answer = fault.answer.map(|answer| tidy(&answer, ANSWER));
        Fault { stderr: self.stderr(), ..fault }
    }

    /// Bytes as text, with those that are not UTF-8 written `\xNN`.
    fn legible(&self, bytes: &[u8]) -> String {
        let spelt = bytes
            .utf8_chunks()
            .map(|chunk| format!("{}{}", chunk.valid(), chunk.invalid().escape_ascii()));
        spelt.collect::<String>().replace(&self.scratch.path, PLACEHOLDER)
    }
}

/// Inside a character if there is one to cut, else in the middle.
fn split_point(bytes: &[u8]) -> usize {
    bytes.iter().position(|byte| !byte.is_ascii()).map_or(bytes.len() / 2, |start| start + 1)
}
