//! A ledger with an owner and a root, and connections to it.

use std::io::{BufRead, BufReader, Write};
use std::process::{Child, ChildStdin, ChildStdout, Command, Stdio};

use serde_json::{Value, json};

use crate::bench::{Bench, Ran};

pub const EXP: &str = "2999-01-01T00:00:00Z";

pub struct Ledger {
    pub bench: Bench,
    pub owner: String,
    pub root: String,
}

pub struct Client {
    pub server: Child,
    input: ChildStdin,
    output: BufReader<ChildStdout>,
}

/// One word for each space.
pub fn words(line: &str) -> Vec<&str> {
    line.split(' ').collect()
}

/// A child with all of a root's mandate, and `budget` of each budget.
pub fn child(depth: u64, budget: u64) -> Value {
    json!({
        "agent": "worker",
        "mandate": {"caps": ["read"], "cap": 0, "allow": [], "exp": EXP, "depth": depth, "tier": 0},
        "budgets": {"max_children": budget, "max_subtree": budget, "spawn_rate": budget},
    })
}

pub fn root_command(depth: u64, subtree: u64) -> String {
    format!(
        "span root --key owner.pem --agent lead --caps read --expires {EXP} --depth {depth} --max-children 99999 --max-subtree {subtree} --spawn-rate 99999"
    )
}

impl Ledger {
    pub fn new(depth: u64, subtree: u64) -> Self {
        let bench = Bench::new();
        let said = |line: &str| bench.run(&words(line)).exits(0).stdout.trim().to_owned();
        let owner = said("key new owner.pem");
        let root = said(&format!("{} --data-dir data --register", root_command(depth, subtree)));
        Self { bench, owner, root }
    }

    pub fn run(&self, line: &str) -> Ran {
        self.bench.run(&words(line))
    }

    pub fn serve(&self) -> String {
        format!("serve span --data-dir data --owner {}", self.owner)
    }

    pub fn connect(&self) -> Client {
        Client::start(self.bench.command(&words(&self.serve())))
    }

    pub fn export(&self) -> String {
        self.run("span export --data-dir data").exits(0).stdout
    }

    pub fn sql(&self, statements: &str) {
        rusqlite::Connection::open(self.bench.path("data/span.sqlite"))
            .unwrap()
            .execute_batch(statements)
            .unwrap();
    }
}

impl Client {
    pub fn start(mut command: Command) -> Self {
        let mut server = command.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
        let (input, output) =
            (server.stdin.take().unwrap(), BufReader::new(server.stdout.take().unwrap()));
        Self { server, input, output }
    }

    pub fn send(&mut self, tool: &str, arguments: &Value) {
        let meta = json!({"io.modelcontextprotocol/protocolVersion": "2026-07-28", "io.modelcontextprotocol/clientCapabilities": {}});
        let request = json!({"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": {"name": tool, "arguments": arguments, "_meta": meta}});
        self.input.write_all(format!("{request}\n").as_bytes()).unwrap();
    }

    /// The next result's envelope, or the whole of an error. `None` once the server has gone.
    pub fn receive(&mut self) -> Option<Value> {
        let mut line = String::new();
        self.output.read_line(&mut line).unwrap();
        let answer: Value = line.strip_suffix('\n')?.parse().unwrap();
        Some(answer.pointer("/result/structuredContent").unwrap_or(&answer).clone())
    }

    pub fn call(&mut self, tool: &str, arguments: Value) -> Value {
        self.send(tool, &arguments);
        self.receive().unwrap()
    }

    #[track_caller]
    pub fn data(&mut self, tool: &str, arguments: Value) -> Value {
        let mut answer = self.call(tool, arguments);
        assert_eq!(answer["ok"], true, "{answer}");
        answer["data"].take()
    }

    pub fn refusal(&mut self, tool: &str, arguments: Value) -> Value {
        self.call(tool, arguments)["refusal"].take()
    }

    #[track_caller]
    pub fn spawn(&mut self, parent: &str, child: &Value) -> String {
        self.data("spawn_record", json!({"parent_id": parent, "child": child}))["node_id"]
            .as_str()
            .unwrap()
            .to_owned()
    }

    pub fn verdict(&mut self, node: &str) -> Value {
        self.data("chain_verify", json!({"node_id": node}))["verdict"].take()
    }
}

impl Drop for Client {
    fn drop(&mut self) {
        self.server.kill().unwrap();
        self.server.wait().unwrap();
    }
}
