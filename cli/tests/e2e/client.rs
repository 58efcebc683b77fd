//! A connection to one of Hallmark's own servers.

use std::io::{BufRead, BufReader, Write};
use std::process::{Child, ChildStdin, ChildStdout, Command, Stdio};

use serde_json::{Value, json};

pub struct Client {
    pub server: Child,
    sent: u64,
    input: Option<ChildStdin>,
    output: BufReader<ChildStdout>,
}

/// A result's envelope, or the whole of an error. A gateway's refusal may have it as text alone.
pub fn envelope(answer: &Value) -> Value {
    let in_text = || answer.pointer("/result/content/0/text")?.as_str()?.parse().ok();
    answer.pointer("/result/structuredContent").cloned().or_else(in_text).unwrap_or(answer.clone())
}

impl Client {
    pub fn start(mut command: Command) -> Self {
        let mut server = command.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
        let (input, output) = (server.stdin.take(), BufReader::new(server.stdout.take().unwrap()));
        Self { server, sent: 0, input, output }
    }

    pub fn write(&mut self, message: &(impl std::fmt::Display + ?Sized)) {
        self.input.as_mut().unwrap().write_all(format!("{message}\n").as_bytes()).unwrap();
    }

    pub fn send(&mut self, tool: &str, arguments: &Value) {
        let meta = json!({"io.modelcontextprotocol/protocolVersion": "2026-07-28", "io.modelcontextprotocol/clientCapabilities": {}});
        self.sent += 1;
        let request = json!({"jsonrpc": "2.0", "id": self.sent, "method": "tools/call", "params": {"name": tool, "arguments": arguments, "_meta": meta}});
        self.write(&request);
    }

    pub fn hang_up(&mut self) {
        self.input = None;
    }

    pub fn line(&mut self) -> String {
        let mut line = String::new();
        self.output.read_line(&mut line).map(|_| line).unwrap()
    }

    /// The next result's envelope, or the whole of an error. `None` once the server has gone.
    pub fn receive(&mut self) -> Option<Value> {
        let answer: Value = self.line().strip_suffix('\n')?.parse().unwrap();
        Some(envelope(&answer))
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
}

impl Drop for Client {
    fn drop(&mut self) {
        self.server.kill().unwrap();
        self.server.wait().unwrap();
    }
}
