//! One scenario's surroundings: a data directory, a test clock, and the servers that share them.

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use hallmark_client::watch::{SentStep, Watch};
use hallmark_client::{Connect, Launch, TimeoutMode};
use hallmark_host::scratch::Scratch;
use hallmark_runner::{EXIT_GRACE, Product};
use jiff::Timestamp;

use super::expected::Answer;
use super::rules::{BAD_ENVELOPE, WRONG_TOOLS};
use super::{ScenarioError, ScenarioResult, at, fail, fail_about};
use crate::checks::prelude::*;

/// The names in scratch of the data directory and of the clock's file, and where that starts.
pub const DATA: &str = "data";
pub const CLOCK: &str = "clock";
pub const START: &str = "2026-10-26T00:00:00Z";
const START_SECOND: i64 = 1_792_972_800;

/// Seconds after [`START`].
pub type Moment = i64;

pub fn timestamp(moment: Moment) -> Timestamp {
    Timestamp::from_second(START_SECOND + moment).unwrap_or(Timestamp::MAX)
}

pub struct ScenarioEnv<'a> {
    /// The flags of the first servers. Those after them have none.
    surfaces: &'static [&'static [&'static str]],
    /// The server that calls go to.
    pub current: usize,
    pub launch: &'a Launch,
    revision: Revision,
    /// Before `scratch`, so that the servers are gone when their directory is removed.
    sessions: Vec<Session<'a>>,
    scratch: Arc<Scratch>,
    /// What the next server is started with, beyond the contract's flags.
    flags: Vec<String>,
    /// Each request, and after a `#` each thing that was done beside them.
    transcript: Vec<String>,
    watch: Watch,
    /// A gateway's refusal is text alone, where the tool has an output schema of its own.
    pub may_lack_structure: bool,
    /// The line of each answer.
    pub answers: Vec<String>,
    /// The receipt id and code of each refusal.
    pub refusal_receipts: Vec<(Value, Value)>,
    /// That of the last answer, whatever it was.
    pub receipt_id: Value,
    /// How often each refusal code, or `ok`, was the answer.
    pub answer_counts: BTreeMap<String, usize>,
}

impl From<SessionError> for ScenarioError {
    fn from(error: SessionError) -> Self {
        match error {
            SessionError::ServerLost { how, timed } => {
                Fault { timed, ..Fault::new(&CRASH_OR_FREEZE, format!("the server {how}")) }.into()
            }
            other => Self::Session(other),
        }
    }
}

impl<'a> ScenarioEnv<'a> {
    pub fn new(
        product: &Product,
        launch: &'a Launch,
        revision: Revision,
        scratch: Arc<Scratch>,
    ) -> Self {
        Self {
            surfaces: product.surfaces,
            current: 0,
            launch,
            revision,
            sessions: Vec::new(),
            scratch,
            flags: Vec::new(),
            transcript: Vec::new(),
            watch: Watch::default(),
            may_lack_structure: false,
            answers: Vec::new(),
            refusal_receipts: Vec::new(),
            receipt_id: Value::Null,
            answer_counts: BTreeMap::new(),
        }
    }

    pub fn path(&self, name: &str) -> PathBuf {
        Path::new(&self.scratch.path).join(name)
    }

    pub fn log_action(&mut self, what: &str) {
        self.transcript.push(format!("# {what}"));
    }

    pub fn set_clock(&mut self, moment: Moment) -> ScenarioResult {
        self.log_action(&format!("the clock is set to {}", timestamp(moment)));
        Ok(fs::write(self.path(CLOCK), timestamp(moment).to_string())?)
    }

    /// Server number `index`. It and those before it are started if they are not running.
    pub fn server(&mut self, index: usize) -> ScenarioResult<&mut Session<'a>> {
        while self.sessions.len() <= index {
            let surface = self.surfaces.get(self.sessions.len()).copied().unwrap_or_default();
            let flags: Vec<String> =
                surface.iter().map(|flag| (*flag).to_owned()).chain(self.flags.clone()).collect();
            self.start(&self.launch.connect, &flags)?;
        }
        self.sessions.get_mut(index).ok_or(ScenarioError::Session(SessionError::Cancelled))
    }

    /// Starts one more server, and returns its number.
    pub fn start(&mut self, connect: &Connect, flags: &[String]) -> ScenarioResult<usize> {
        let mut session =
            Session::start_with(connect, self.launch, self.revision, self.scratch.clone(), flags)?;
        session.require_opening(self.revision.name())?;
        // A scenario is too long to play again for mere slowness.
        session.timeout_mode = TimeoutMode::Patient;
        self.sessions.push(session);
        Ok(self.sessions.len() - 1)
    }

    /// Ends all servers. The next is started with `flags`.
    pub fn restart(&mut self, flags: &[&str]) -> ScenarioResult {
        self.stop()?;
        self.flags = flags.iter().map(|flag| (*flag).to_owned()).collect();
        self.log_action(format!("the server is started again {}", flags.join(" ")).trim_end());
        Ok(())
    }

    pub fn stop(&mut self) -> SessionResult {
        for mut session in self.sessions.drain(..) {
            if session.usable {
                session.close(EXIT_GRACE)?;
            }
            self.watch.merge(session.watch);
        }
        Ok(())
    }

    pub fn into_watch(mut self) -> SessionResult<Watch> {
        self.stop().map(|()| self.watch)
    }

    fn log(&mut self, request: &Request) {
        let line = json!({"jsonrpc": "2.0", "id": self.transcript.len() + 1, "method": request.method, "params": request.params});
        self.transcript.push(line.to_string());
    }

    /// Any request, to the current server. Silence and -32603 are faults.
    pub fn ask(&mut self, request: Request) -> ScenarioResult<Reply> {
        self.server(self.current)?;
        self.log(&request);
        let reply = self.server(self.current)?.ask(request)?;
        self.record_answer(reply)
    }

    pub fn call(&mut self, tool: &str, arguments: &Value) -> ScenarioResult<Answer> {
        let reply = self.ask(Request::call(tool, arguments))?;
        self.read_envelope(tool, &reply)
    }

    /// The `data` of a call, or null if it is refused.
    pub fn data(&mut self, tool: &str, arguments: &Value) -> ScenarioResult<Value> {
        Ok(self.call(tool, arguments)?.unwrap_or_default())
    }

    /// Runs `measure`, and leaves its requests and answers out of any later finding.
    pub fn unrecorded<T>(
        &mut self,
        measure: impl FnOnce(&mut Self) -> ScenarioResult<T>,
    ) -> ScenarioResult<T> {
        let mark = self.mark();
        measure(self).inspect(|_| self.forget_since(mark))
    }

    pub fn mark(&self) -> (usize, usize) {
        (self.transcript.len(), self.answers.len())
    }

    pub fn forget_since(&mut self, (requests, answers): (usize, usize)) {
        self.transcript.truncate(requests);
        self.answers.truncate(answers);
    }

    /// Sends calls of `tool` to one server without waiting, and returns their tickets.
    pub fn post(&mut self, server: usize, tool: &str, calls: &[Value]) -> ScenarioResult<Vec<u64>> {
        let requests: Vec<Request> =
            calls.iter().map(|arguments| Request::call(tool, arguments)).collect();
        self.log_action(&format!("sent to server {} without waiting", server + 1));
        requests.iter().for_each(|request| self.log(request));
        Ok(self.server(server)?.send_all(requests))
    }

    pub fn collect(&mut self, server: usize, tool: &str, ticket: u64) -> ScenarioResult<Answer> {
        let reply = self.server(server)?.collect(ticket)?;
        let reply = self.record_answer(reply)?;
        self.read_envelope(tool, &reply)
    }

    fn record_answer(&mut self, reply: Reply) -> ScenarioResult<Reply> {
        self.answers.push(reply.text.clone());
        if reply.is_silence() {
            Err(Fault::new(&REQUEST_UNANSWERED, "a call gets no answer").timed().into())
        } else if reply.error_code() == Some(-32603) {
            fail(&INTERNAL_ERROR, "a call is answered with -32603")
        } else {
            Ok(reply)
        }
    }

    /// What a result's envelope holds.
    pub fn read_envelope(&mut self, tool: &str, reply: &Reply) -> ScenarioResult<Answer> {
        let Some(result) = reply.result() else {
            let rule =
                if reply.error_code() == Some(-32602) { &WRONG_TOOLS } else { &BAD_ENVELOPE };
            return fail_about(tool, rule, format!("{tool} {}", reply.summary()));
        };
        let envelope: Value = reply.prose().parse().unwrap_or_default();
        let (ok, data, refusal) =
            (at(&envelope, "/ok"), at(&envelope, "/data"), at(&envelope, "/refusal"));
        let is_whole =
            |pointer| at(&envelope, pointer).as_str().is_some_and(|text| !text.is_empty());
        let lacks_structure = self.revision >= Revision::Jun2025
            && !self.may_lack_structure
            && *at(result, "/structuredContent") != envelope;
        let is_explained = ["/refusal/code", "/refusal/detail"].into_iter().all(is_whole);
        let flaws = [
            (!ok.is_boolean(), "its text is not a JSON object with `ok`"),
            (lacks_structure, "its text and its structuredContent differ"),
            (reply.is_refusal() == (ok == true), "its isError does not match its `ok`"),
            (ok == true && !data.is_object(), "it succeeds without `data`"),
            (ok == false && !is_explained, "its refusal lacks a code or a detail"),
        ];
        if let Some((_, flaw)) = flaws.into_iter().find(|(holds, _)| *holds) {
            return fail(&BAD_ENVELOPE, format!("{tool}: {flaw}"));
        }
        let code = at(refusal, "/code");
        let outcome = code.as_str().filter(|_| ok == false).unwrap_or("ok");
        *self.answer_counts.entry(outcome.to_owned()).or_default() += 1;
        self.receipt_id = at(&envelope, "/receipt_id").clone();
        if ok == true {
            return Ok(Ok(data.clone()));
        }
        self.refusal_receipts.push((self.receipt_id.clone(), code.clone()));
        Ok(Err(refusal.clone()))
    }

    /// Gives `fault` all that led to it, the last answer, and the end of the server's stderr.
    pub fn with_evidence(&mut self, fault: Fault) -> Fault {
        let fault = fault.answered(self.answers.last().map_or("", String::as_str));
        let script = [Arc::new(SentStep { step: Step::of([]), text: self.transcript.join("\n") })];
        match self.server(self.current) {
            Ok(session) => session.with_evidence(fault, &script),
            Err(_) => Fault { answer: None, ..fault },
        }
    }
}

#[cfg(test)]
mod tests {
    #[test]
    fn moments_count_from_the_clocks_start() {
        assert_eq!(super::timestamp(0).to_string(), super::START);
    }
}
