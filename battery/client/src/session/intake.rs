//! Takes in everything that the server writes or opens, and shows it to the watching checks.

use std::borrow::Cow;
use std::time::{Duration, Instant};

use hallmark_core::lines::{MAX_LINE, Received, Rejection};
use hallmark_core::text::{count, untrusted};
use hallmark_host::Socket;
use serde_json::{Value, json};

use super::Session;
use crate::agreement::{ACKNOWLEDGED, UPDATED};
use crate::tracker::{Item, ParsedLine};
use crate::watch::{Observation, ObservedFault};
use crate::{Anomaly, Body, Launch, Reply, SessionError, SessionResult, StartFailure, client};

/// How soon a wait notices Ctrl-C.
const TICK: Duration = Duration::from_millis(50);
const SAMPLE_EVERY: Duration = Duration::from_millis(200);

/// This many lines without an answer among them are a flood. Plain text is then only counted.
const FLOOD: usize = 10_000;

/// A server that asks and never reads gets no more answers queued than this.
const MAX_BACKLOG: usize = 2 << 20;

const MAX_NOTICES: usize = 64;

/// What is remembered of the server's output and sockets.
#[derive(Default)]
pub struct Intake {
    /// It has said that its tool list changed.
    pub announced_change: bool,
    pub ends_lines_with_crlf: bool,
    /// The latest notifications about subscriptions.
    pub notices: Vec<Value>,
    /// Since the latest request was made. See [`Reply`].
    pub(super) has_asked_for_input: bool,
    pub(super) was_declined: bool,
    noise: Noise,
    /// The tool whose answer is being shown to the watching checks.
    answering: Option<String>,
    /// When sockets were last looked at, once the server has started.
    sampled: Option<Instant>,
    launcher_sockets: Vec<Socket>,
}

/// What has come since the last answer.
#[derive(Default)]
struct Noise {
    lines: usize,
    /// Those of them that broke a rule of the wire.
    bad_lines: usize,
    sample: String,
    /// The latest line that was past a limit.
    over_limit: Option<String>,
}

impl Session<'_> {
    /// Reads until `done`, and then returns true, or until `limit` has passed.
    pub(super) fn read_until(
        &mut self,
        limit: Duration,
        done: impl Fn(&Self) -> bool,
    ) -> SessionResult<bool> {
        let mut deadline = Instant::now() + limit;
        while !done(self) {
            self.launch.check_time().inspect_err(|_| self.usable = false)?;
            let now = Instant::now();
            if now >= deadline {
                return Ok(false);
            }
            let is_due = self.intake.sampled.is_some_and(|sampled| now > sampled + SAMPLE_EVERY);
            if self.usable && is_due {
                self.sample_sockets();
            }
            let held = self.time_held();
            let received = self.transport.receive(deadline.min(now + TICK));
            deadline += self.time_held().saturating_sub(held);
            match received {
                Received::Line(bytes) => self.take_line(&bytes),
                Received::Overlong { ends, length } => {
                    let ends = String::from_utf8_lossy(&ends);
                    let limit = MAX_LINE >> 20;
                    let why = format!("is {length} bytes long, past the limit of {limit} MiB");
                    let anomaly = if ends.starts_with('{') {
                        Anomaly::OverLimit(why)
                    } else {
                        Anomaly::Noise
                    };
                    let parsed = self.tracker.give_up(&ends, anomaly);
                    self.take(parsed, &self.launch.secrets.quote(&ends, 200));
                }
                Received::Closed(how) => return Err(self.lost(&how, false)),
                Received::Rejected(rejection) => self.take_rejection(rejection),
                Received::CannotTest(why) => {
                    self.usable = false;
                    let reason = self.launch.secrets.quote(&format!("it {why}"), 600);
                    return Err(self.would_not_start(reason));
                }
                Received::Nothing => {}
            }
        }
        Ok(true)
    }

    /// `how` completes "the server …".
    pub(super) fn lost(&mut self, how: &str, timed: bool) -> SessionError {
        self.usable = false;
        SessionError::ServerLost { how: format!("{how}{}", self.stdout_trouble()), timed }
    }

    pub(super) fn would_not_start(&mut self, reason: String) -> SessionError {
        SessionError::WouldNotStart(StartFailure { reason, stderr: self.stderr() })
    }

    /// A status of 500 says what -32603 says.
    fn take_rejection(&mut self, Rejection { id, is_internal, error, text }: Rejection) {
        self.watch.lines += 1;
        self.trace('<', &text);
        self.observe(&Observation::UnparsedOutput(&text), &text);
        let rejected = id.and_then(|id| self.tracker.reject(&id));
        if let Some(slot) = rejected.and_then(|id| self.outgoing.wanted.get_mut(&id)) {
            let code = is_internal.then_some(-32603);
            let error = error.unwrap_or_else(|| json!({"code": code, "message": text}));
            *slot = Some(Reply { body: Body::Error(error), text, ..Reply::default() });
        }
    }

    fn take_line(&mut self, bytes: &[u8]) {
        if self.intake.noise.lines >= FLOOD && !bytes.contains(&b'{') {
            self.intake.noise.lines += 1;
            self.watch.lines += 1;
            return;
        }
        let text = str::from_utf8(bytes).ok();
        let line = text.map_or_else(|| String::from_utf8_lossy(bytes), Cow::Borrowed);
        let line = self.as_received(&line);
        let mut parsed = self.tracker.read(&line);
        if text.is_none() && !parsed.anomalies.contains(&Anomaly::Noise) {
            parsed.anomalies.push(Anomaly::NotUtf8);
        }
        self.intake.ends_lines_with_crlf |= line.ends_with("}\r");
        self.take(parsed, &line);
    }

    fn take(&mut self, mut parsed: ParsedLine, line: &str) {
        if !parsed.anomalies.is_empty() && self.has_had_a_made_up_answer() {
            // A member that the answer lacked leaves a hole in the result, and a huge one makes it long.
            parsed.anomalies.retain(|own| {
                !matches!(own, Anomaly::MalformedResult { .. } | Anomaly::OverLimit(_))
            });
        }
        self.trace('<', line);
        self.check_exposure();
        self.launch.user_data.note_answer(line);
        self.watch.lines += 1;
        self.intake.noise.lines += 1;
        // Text that has only run into an answer is not its tool's.
        let is_its_own = !parsed.anomalies.contains(&Anomaly::Noise);
        self.intake.answering = self.tracker.tool_of(&parsed).filter(|_| is_its_own);
        if !parsed.anomalies.is_empty() {
            self.intake.noise.bad_lines += 1;
        }
        let is_first_bad = self.intake.noise.bad_lines == 1 && !parsed.anomalies.is_empty();
        if is_first_bad || self.intake.noise.lines == FLOOD {
            self.intake.noise.sample = untrusted(self.launch.secrets.quote(line, 120));
        }
        for anomaly in &parsed.anomalies {
            self.observe(&Observation::Anomaly(anomaly), line);
            if let Anomaly::Noise | Anomaly::BrokenJson(_) | Anomaly::OverLimit(_) = anomaly {
                self.observe(&Observation::UnparsedOutput(line), line);
            }
            if let Anomaly::OverLimit(why) = anomaly {
                self.watch.unread += 1;
                self.intake.noise.over_limit = Some(why.clone());
            }
        }
        for breach in &parsed.breaches {
            self.observe(&Observation::Breach(breach), line);
        }
        for item in parsed.items {
            match item {
                Item::Answer { id, method, message } => {
                    self.take_answer(id, &method, message, line)
                }
                Item::Other(message) => self.take_other(&message, line),
            }
        }
        self.intake.answering = None;
    }

    fn take_answer(&mut self, id: u64, method: &str, message: Option<Value>, line: &str) {
        self.watch.answers += 1;
        (self.intake.noise.lines, self.intake.noise.bad_lines) = (0, 0);
        let body = message.map_or(Body::Unreadable, |mut message| {
            self.intake.noise.over_limit = None;
            self.observe_message(&message, Some(method), line);
            let mut take =
                |name| message.get_mut(name).map(Value::take).filter(|member| !member.is_null());
            let error = take("error").map(Body::Error);
            error.or_else(|| take("result").map(Body::Result)).unwrap_or(Body::Unreadable)
        });
        if let Some(slot) = self.outgoing.wanted.get_mut(&id) {
            *slot = Some(Reply { body, text: line.to_owned(), ..Reply::default() });
        }
    }

    fn take_other(&mut self, message: &Value, line: &str) {
        self.observe_message(message, None, line);
        let method = message.get("method").and_then(Value::as_str);
        self.intake.announced_change |= method == Some("notifications/tools/list_changed");
        if matches!(method, Some(ACKNOWLEDGED | UPDATED)) && line.len() < MAX_BACKLOG / MAX_NOTICES
        {
            let notices = &mut self.intake.notices;
            notices.drain(..notices.len().saturating_sub(MAX_NOTICES));
            notices.push(message.clone());
        }
        if let (Some(_), Some(id)) = (method, message.get("id"))
            && self.transport.backlog() <= MAX_BACKLOG
        {
            let response = client::response(id, self.input_for(message));
            self.send(format!("{response}\n").as_bytes());
        }
    }

    fn observe_message(&mut self, message: &Value, answers: Option<&str>, line: &str) {
        let latest = self.history.latest().cloned();
        let sent = latest.as_ref().map_or("", |played| &played.text);
        if let Some(page) = message.get("result").filter(|_| answers == Some("tools/list")) {
            self.launch.issuers.learn(page);
        }
        let tool = self.intake.answering.as_deref().filter(|_| answers.is_some());
        let issued =
            &tool.map(|tool| self.launch.issuers.issued_in(message, tool)).unwrap_or_default();
        self.observe(&Observation::Message { message, answers, sent, issued }, line);
    }

    pub fn observe(&mut self, observation: &Observation, line: &str) {
        let Launch { observers, secrets, .. } = self.launch;
        for mut fault in observers.iter().filter_map(|observe| observe(observation, secrets)) {
            fault.places.extend(self.intake.answering.clone());
            let known =
                self.watch.observed_faults.iter_mut().find(|seen| seen.fault.same_cause(&fault));
            if let Some(known) = known {
                known.fault.places.append(&mut fault.places);
            } else if self.watch.is_new(&fault) {
                let turn = self.usage.turn_began;
                let (earlier, script) = (self.history.before(turn), self.history.since(turn));
                let fault = self.with_evidence(fault.answered(line), &script);
                let revision = self.revision();
                let observed = ObservedFault { fault, revision, earlier, script, starts: 1 };
                self.watch.observed_faults.push(observed);
            }
        }
    }

    fn sockets(&self) -> Option<Vec<Socket>> {
        self.transport.process()?.sockets()
    }

    /// A launcher's connections to its registry are open by now, and are not the server's.
    pub(super) fn begin_sampling(&mut self) {
        let mut sockets = self.sockets().unwrap_or_default();
        sockets.retain(|socket| matches!(socket, Socket::Outbound { by_parent: true, .. }));
        self.intake.launcher_sockets = sockets;
        self.intake.sampled = Some(Instant::now());
    }

    pub fn sample_sockets(&mut self) {
        let Some(sockets) = self.intake.sampled.and_then(|_| self.sockets()) else { return };
        self.intake.sampled = Some(Instant::now());
        self.watch.socket_samples += 1;
        for socket in sockets {
            if !self.intake.launcher_sockets.contains(&socket) {
                self.observe(&Observation::Socket(&socket), "");
            }
        }
    }

    pub(super) fn is_flooded(&self) -> bool {
        self.intake.noise.lines >= FLOOD
            || self.transport.unfinished() > MAX_LINE
            || self.intake.noise.over_limit.is_some()
    }

    /// What stdout carried in place of an answer, as the end of a sentence.
    pub(super) fn stdout_trouble(&self) -> String {
        match (self.transport.unfinished(), &self.intake.noise) {
            (bytes, _) if bytes > MAX_LINE => {
                format!("; it is writing an endless line, past the limit of {} MiB", MAX_LINE >> 20)
            }
            (_, Noise { over_limit: Some(why), .. }) => format!("; it wrote a message that {why}"),
            (_, Noise { lines: FLOOD.., sample, .. }) => {
                format!("; it floods stdout with lines that answer nothing, such as `{sample}`")
            }
            (0, Noise { bad_lines: 0, .. }) => String::new(),
            (bytes, Noise { bad_lines: 0, .. }) => {
                format!("; it wrote {} and no line feed", count(bytes, "byte"))
            }
            (_, Noise { bad_lines, sample, .. }) => format!(
                "; in place of an answer it wrote {}, such as `{sample}`",
                count(*bad_lines, "line")
            ),
        }
    }
}
