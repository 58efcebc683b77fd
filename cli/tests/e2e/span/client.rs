//! A ledger with an owner and a root, and connections to it.

use serde_json::{Value, json};

use crate::bench::{Bench, Ran, words};
use crate::client::Client;

pub const EXP: &str = "2999-01-01T00:00:00Z";

pub struct Ledger {
    pub bench: Bench,
    pub owner: String,
    pub root: String,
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
