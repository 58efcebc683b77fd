//! `hallmark span gateway`, where the S checks do not reach: its commands, HTTP, and real clients.

mod commands;
mod messages;
mod outside;
mod races;
mod stdio;

use std::fs;
use std::process::Command;

use serde_json::{Value, json};

use crate::bench::{Bench, HALLMARK, Ran, words};
use crate::client::Client;
use crate::http::served::Served;

/// It notes each call that reaches it in `calls`.
const RECORDER: &[&str] = &[HALLMARK, "serve", "fixture", "--record", "calls"];

/// A policy, and the server that it is for.
struct Setup {
    bench: Bench,
    server: Vec<String>,
}

impl Setup {
    fn new(policy: &str, server: &[&str]) -> Self {
        let bench = Bench::new();
        bench.write("span.toml", policy);
        Self { bench, server: server.iter().map(ToString::to_string).collect() }
    }

    fn command(&self, options: &str) -> Command {
        let mut command = self
            .bench
            .command(&words(format!("span gateway --data-dir data {options}").trim_end()));
        command.args(self.server.first().map(|_| "--")).args(&self.server);
        command
    }

    /// With no input, so that it ends as soon as it has started.
    fn run(&self, options: &str) -> Ran {
        self.bench.collect(self.command(options).output().unwrap())
    }

    fn connect(&self) -> Client {
        Client::start(self.command(""))
    }

    fn serve(&self) -> Served {
        Served::start(&mut self.command("--http 0"))
    }

    fn text(&self, name: &str) -> String {
        fs::read_to_string(self.bench.path(name)).unwrap_or_default()
    }

    fn root_token(&self) -> String {
        self.text("data/root.token")
    }

    fn nodes(&self) -> Vec<Value> {
        let tree: Value =
            self.bench.line("span tree --data-dir data --json").exits(0).stdout.parse().unwrap();
        tree["nodes"].as_array().unwrap().clone()
    }
}

/// Returns the new agent's token.
fn delegate(server: &Served, parent: &str, limits: Value) -> String {
    let made = server.call(parent, "delegate", limits);
    made["data"]["token"].as_str().unwrap_or_else(|| panic!("{made}")).to_owned()
}

fn request(id: u32, tool: &str, arguments: Value) -> Value {
    json!({"jsonrpc": "2.0", "id": id, "method": "tools/call", "params": {"name": tool, "arguments": arguments}})
}
