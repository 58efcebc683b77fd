//! A scripted server in memory, behind the transport seam.

use std::collections::VecDeque;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use hallmark_client::transport::Transport;
use hallmark_client::{Launch, Revision, Session};
use hallmark_core::lines::Received;
use hallmark_runner::setup::{Setup, prepare};
use hallmark_runner::{Driver, Options, Runs, Suite, certify_with};
use hallmark_scorecard::{Check, Draft, Finding};
use serde_json::{Value, json};

use crate::Certifier;

pub const TIMEOUT: Duration = Duration::from_millis(200);

pub enum Act {
    /// What a correct server of 2025-11-25 does, whose tools all succeed.
    Usual,
    Result(Value),
    Lines(Vec<Value>),
    /// The usual answer, after working for this long and reading nothing.
    Busy(Duration),
    /// The same, with this error for an answer.
    Late(Duration, Value),
    Die,
    /// After working for this long.
    DieLate(Duration),
    /// After these lines, and this on stderr.
    DieSaying(Vec<Value>, String),
    /// A ping of its own and the usual answer, with so many bytes of its input unread.
    Ping(usize),
}

/// What a script is shown of one message.
pub struct Turn<'a> {
    pub message: &'a Value,
    /// All that this start has been sent, this message included.
    pub so_far: &'a [Value],
    /// Which start of the server it is, from 0.
    pub start: usize,
}

impl Turn<'_> {
    pub fn is(&self, method: &str) -> bool {
        self.message["method"] == method
    }

    pub fn text(&self) -> Option<&str> {
        self.message["params"]["arguments"]["text"].as_str()
    }
}

type Script = dyn Fn(&Turn) -> Act + Send + Sync;

struct Fake {
    script: Arc<Script>,
    tools: Value,
    start: usize,
    partial: Vec<u8>,
    so_far: Vec<Value>,
    out: VecDeque<Value>,
    busy_until: Instant,
    dead: bool,
    doomed: bool,
    stderr: String,
    backlog: usize,
    log: Log,
    idle_reads: Arc<AtomicUsize>,
}

pub fn text(text: &str) -> Value {
    json!({"content": [{"type": "text", "text": text}]})
}

pub fn tool(name: &str, annotations: Value) -> Value {
    let schema =
        json!({"type": "object", "properties": {"text": {"type": "string"}}, "required": ["text"]});
    json!({"name": name, "description": "A tool.", "inputSchema": schema, "annotations": annotations})
}

pub fn safe_tool(name: &str) -> Value {
    tool(name, json!({"readOnlyHint": true, "openWorldHint": false}))
}

impl Fake {
    fn usual(&self, message: &Value) -> Option<Value> {
        let (id, params) =
            (message.get("id").filter(|_| message.get("method").is_some())?, &message["params"]);
        let known =
            self.tools.as_array().unwrap().iter().any(|tool| tool["name"] == params["name"]);
        let result = match message["method"].as_str().unwrap_or_default() {
            "initialize" => {
                json!({"protocolVersion": "2025-11-25", "capabilities": {"tools": {}}, "serverInfo": {"name": "fake", "version": "1"}})
            }
            "ping" => json!({}),
            "tools/list" => json!({"tools": self.tools}),
            "tools/call" if known && params["arguments"]["text"].is_string() => text("fine"),
            method => {
                return Some(
                    json!({"jsonrpc": "2.0", "id": id, "error": {"code": if method == "tools/call" { -32602 } else { -32601 }, "message": "no"}}),
                );
            }
        };
        Some(json!({"jsonrpc": "2.0", "id": id, "result": result}))
    }
}

impl Transport for Fake {
    fn send(&mut self, bytes: &[u8]) {
        self.partial.extend(bytes);
        while let Some(end) =
            self.partial.iter().position(|byte| *byte == b'\n').filter(|_| !self.dead)
        {
            let message: Value = serde_json::from_slice(self.partial.drain(..=end).as_slice())
                .unwrap_or(json!("unreadable"));
            self.so_far.push(message.clone());
            self.log.lock().unwrap().push(message.clone());
            match (self.script)(&Turn {
                message: &message,
                so_far: &self.so_far,
                start: self.start,
            }) {
                Act::Usual => self.out.extend(self.usual(&message)),
                Act::Result(result) => self
                    .out
                    .push_back(json!({"jsonrpc": "2.0", "id": message["id"], "result": result})),
                Act::Lines(lines) => self.out.extend(lines),
                Act::Busy(time) => {
                    self.busy_until = Instant::now() + time;
                    self.out.extend(self.usual(&message));
                }
                Act::Late(time, error) => {
                    self.busy_until = Instant::now() + time;
                    self.out
                        .push_back(json!({"jsonrpc": "2.0", "id": message["id"], "error": error}));
                }
                Act::Die => self.dead = true,
                Act::DieLate(time) => {
                    self.busy_until = Instant::now() + time;
                    self.doomed = true;
                }
                Act::DieSaying(lines, stderr) => {
                    self.out.extend(lines);
                    (self.dead, self.stderr) = (true, stderr);
                }
                Act::Ping(unread) => {
                    self.backlog = unread;
                    self.out.push_back(json!({"jsonrpc": "2.0", "id": "own", "method": "ping"}));
                    self.out.extend(self.usual(&message));
                }
            }
        }
    }

    fn backlog(&self) -> usize {
        self.backlog
    }

    fn receive(&mut self, until: Instant) -> Received {
        if self.doomed && Instant::now() >= self.busy_until {
            self.dead = true;
            self.out.clear();
        }
        if Instant::now() >= self.busy_until
            && let Some(line) = self.out.pop_front()
        {
            return Received::Line(line.to_string().into_bytes());
        }
        if self.dead {
            return Received::Closed("exited with status 1".into());
        }
        self.idle_reads.fetch_add(1, Ordering::Relaxed);
        std::thread::sleep(
            until.saturating_duration_since(Instant::now()).min(Duration::from_millis(2)),
        );
        Received::Nothing
    }

    fn close_input(&mut self) {
        self.dead = true;
    }

    fn stderr(&mut self) -> String {
        self.stderr.clone()
    }

    fn has_exited(&self) -> bool {
        self.dead
    }
}

pub struct Ran {
    pub draft: Draft,
    /// Every message that any start was sent.
    pub sent: Vec<Value>,
    /// How often a server was waited for that had nothing to say.
    pub idle_reads: usize,
}

impl Ran {
    pub fn check(&self, id: &str) -> &Check {
        self.draft.checks.iter().find(|check| check.id == id).unwrap()
    }

    /// As "U6 rule-name".
    pub fn findings(&self) -> Vec<String> {
        self.draft
            .checks
            .iter()
            .flat_map(|check| {
                check.findings.iter().map(|finding| format!("{} {}", check.id, finding.rule))
            })
            .collect()
    }

    pub fn finding(&self, id: &str) -> &Finding {
        self.check(id).findings.first().unwrap_or_else(|| panic!("{:?}", self.check(id)))
    }

    pub fn calls(&self, tool: &str) -> usize {
        self.sent
            .iter()
            .filter(|message| {
                message["method"] == "tools/call" && message["params"]["name"] == tool
            })
            .count()
    }
}

pub fn options() -> Certifier {
    Certifier::new("unused").sandbox(false).seed(1).cases(10).jobs(1).timeout(TIMEOUT)
}

type Log = Arc<Mutex<Vec<Value>>>;

fn connect(launch: &mut Launch, tools: Value, script: Arc<Script>) -> (Log, Arc<AtomicUsize>) {
    let (log, idle_reads) = (Log::default(), Arc::new(AtomicUsize::new(0)));
    let (shared, counted, starts) = (log.clone(), idle_reads.clone(), AtomicUsize::new(0));
    launch.user_data = Default::default();
    launch.connect = Box::new(move |_, _| {
        Ok(Box::new(Fake {
            script: script.clone(),
            tools: tools.clone(),
            start: starts.fetch_add(1, Ordering::Relaxed),
            partial: Vec::new(),
            so_far: Vec::new(),
            out: VecDeque::new(),
            busy_until: Instant::now(),
            dead: false,
            doomed: false,
            stderr: String::new(),
            backlog: 0,
            log: shared.clone(),
            idle_reads: counted.clone(),
        }))
    });
    (log, idle_reads)
}

fn prepared(certifier: Certifier) -> (Options, Suite, Vec<Setup>) {
    let (options, suite) = certifier.config.resolve().unwrap();
    let setups = prepare(&options, &suite).unwrap();
    (options, suite, setups)
}

pub fn run(
    certifier: Certifier,
    tools: Value,
    script: impl Fn(&Turn) -> Act + Send + Sync + 'static,
) -> Ran {
    let (options, suite, mut setups) = prepared(certifier);
    let (log, idle_reads) = connect(&mut setups[0].launch, tools, Arc::new(script));
    let draft = certify_with(&options, &suite, setups).unwrap().draft;
    let sent = log.lock().unwrap().clone();
    Ran { draft, sent, idle_reads: idle_reads.load(Ordering::Relaxed) }
}

/// What `interaction` gives on one start of a server that does `act` for each call, and all that was sent.
pub fn in_session<T>(
    act: impl Fn() -> Act + Send + Sync + 'static,
    interaction: impl FnOnce(&mut Session) -> T,
) -> (T, Vec<Value>) {
    let (.., mut setups) = prepared(options().timeout(Duration::from_secs(60)));
    let script = move |turn: &Turn| if turn.is("tools/call") { act() } else { Act::Usual };
    let (log, _) = connect(&mut setups[0].launch, json!([safe_tool("t")]), Arc::new(script));
    let value = interaction(&mut Session::open(&setups[0].launch, Revision::Nov2025).unwrap());
    (value, log.lock().unwrap().clone())
}

/// What `check` gives with the driver of U6 on a correct server, under a `--timeout` of a minute.
pub fn with_driver<T>(check: impl FnOnce(&mut Driver) -> T) -> T {
    let (options, suite, mut setups) = prepared(options().timeout(Duration::from_secs(60)));
    connect(&mut setups[0].launch, json!([safe_tool("t")]), Arc::new(|_: &Turn| Act::Usual));
    let runs = Runs::survey_with(&options, &suite, setups).unwrap();
    check(&mut Driver::new(&runs.first, "U6", 1, suite.find("U6").unwrap().rules))
}
