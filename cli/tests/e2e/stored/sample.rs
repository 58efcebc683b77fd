//! A copy of the samples, with their keys.

use std::fs;
use std::ops::Deref;
use std::path::Path;
use std::process::Command;

use hallmark_evidence::{PrivateKey, sign_as};
use serde_json::{Value, json};

use crate::bench::{Bench, HALLMARK, Ran, names_in, words};
use crate::client::Client;

pub const BOARD: &str = "fixture-zcu102";

pub struct Sample {
    bench: Bench,
    pub ids: Value,
}

/// One product's journal among the samples.
pub struct Store {
    /// Its export is `NAME.jsonl`.
    pub name: &'static str,
    pub directory: &'static str,
    file: &'static str,
    pub serve: &'static str,
    pub export: &'static str,
    /// Calls that add to it, and their answers.
    pub write: fn(&Sample, &mut Client) -> Vec<Value>,
}

pub const STORES: [Store; 4] = [
    Store {
        name: "span",
        directory: "span",
        file: "span.sqlite",
        serve: "serve span --data-dir span --owner owner.pem",
        export: "span export --data-dir span",
        write: |sample, client| {
            let child = &sample.json("chain.json")["links"][0];
            let spawned = client
                .call("spawn_record", json!({"parent_id": sample.ids["root"], "child": child}));
            let node = spawned.pointer("/data/node_id").map(|id| json!({"node_id": id}));
            [spawned].into_iter().chain(node.map(|node| client.call("spawn_close", node))).collect()
        },
    },
    Store {
        name: "vendor",
        directory: "benchkit/vendor",
        file: "benchkit-vendor.sqlite",
        serve: "serve benchkit --data-dir benchkit --key vendor.pem",
        export: "benchkit export --data-dir benchkit --surface vendor",
        write: |_, client| {
            vec![client.call("benchkit_run_begin", json!({"server": {"name": "s"}}))]
        },
    },
    Store {
        name: "verifier",
        directory: "benchkit/verifier",
        file: "benchkit-verifier.sqlite",
        serve: "serve benchkit --data-dir benchkit --surface verifier --config servers.json",
        export: "benchkit export --data-dir benchkit --surface verifier",
        write: |sample, client| {
            let card = sample.json("declared-card.json");
            let asked = json!({"scorecard_hash": card["seal"]["record_hash"], "scorecard": card, "server_name": "fixture"});
            let drawn = client.call("spotcheck_request", asked);
            let id = drawn
                .pointer("/data/sample_manifest_id")
                .map(|id| json!({"sample_manifest_id": id}));
            [drawn].into_iter().chain(id.map(|id| client.call("spotcheck_run", id))).collect()
        },
    },
    Store {
        name: "proving",
        directory: "proving",
        file: "proving.sqlite",
        serve: "serve proving --data-dir proving",
        export: "proving export --data-dir proving",
        write: |_, client| {
            let opened =
                client.call("session_open", json!({"mandate": "m", "board_id": "fixture-zcu102"}));
            let id = opened.pointer("/data/session_id").map(|id| json!({"session_id": id}));
            [opened].into_iter().chain(id.map(|id| client.call("session_close", id))).collect()
        },
    },
];

impl Store {
    pub fn file(&self) -> String {
        format!("{}/{}", self.directory, self.file)
    }

    pub fn key(&self) -> String {
        format!("{}/ledger.pem", self.directory)
    }
}

/// Runs `test` so that file modes bind what it starts, which as root they would not.
pub fn without_privilege(test: fn()) {
    let bound = move || {
        #[cfg(target_os = "linux")]
        if rustix::process::geteuid().is_root() {
            rustix::thread::remove_capability_from_bounding_set(
                rustix::thread::CapabilitySet::DAC_OVERRIDE,
            )
            .unwrap();
        }
        test();
    };
    std::thread::spawn(bound).join().unwrap();
}

impl Deref for Sample {
    type Target = Bench;

    fn deref(&self) -> &Bench {
        &self.bench
    }
}

impl Sample {
    pub fn new() -> Self {
        let bench = Bench::new();
        hallmark_properties::samples::lay_out(&bench.path(""));
        fs::rename(bench.path("home"), bench.outside("home")).unwrap();
        for key in ["ledger.pem", "agent.pem"] {
            fs::copy(bench.path("proving").join(key), bench.path("flashed").join(key)).unwrap();
        }
        Self { ids: bench.json("ids.json"), bench }
    }

    /// `line` after `wrapper`, a shell command that ends by running its arguments.
    pub fn wrapped(&self, wrapper: &str, line: &str) -> Command {
        let programs = Path::new(HALLMARK).parent().unwrap().display();
        let mut command = Command::new("sh");
        command.args(["-c", wrapper, "sh", HALLMARK]).args(words(line)).current_dir(self.path(""));
        command.env("HALLMARK_HOME", self.outside("home")).env("TMPDIR", self.outside("tmp"));
        command
            .env("BENCHKIT_VERIFIER_TOKEN", "sample")
            .env("PATH", format!("{programs}:{}", std::env::var("PATH").unwrap()));
        command
    }

    /// With `hallmark` on the path, as the samples' settings expect.
    pub fn does(&self, line: &str) -> Ran {
        self.collect(self.wrapped(r#"exec "$@""#, line).output().unwrap())
    }

    pub fn connect(&self, store: &Store) -> Client {
        Client::start(self.wrapped(r#"exec "$@""#, store.serve))
    }

    pub fn text(&self, name: &str) -> String {
        fs::read_to_string(self.path(name)).unwrap()
    }

    /// The one file in `directory`.
    pub fn only(&self, directory: &str) -> String {
        format!("{directory}/{}", names_in(&self.path(directory))[0])
    }

    pub fn chmod(&self, arguments: &[&str]) {
        self.outside_program(&[&["chmod", "-R"], arguments].concat()).exits(0);
    }

    pub fn sql(&self, store: &Store, statement: &str) {
        let journal = rusqlite::Connection::open(self.path(&store.file())).unwrap();
        journal.execute_batch(statement).unwrap();
    }

    /// An owner's command on the bench `flashed`, whose Herald has `vendor.pem`.
    pub fn flash(&self, line: &str) -> Ran {
        self.does(&format!("proving {line} --data-dir flashed"))
    }

    pub fn flashed_client(&self) -> Client {
        Client::start(self.wrapped(r#"exec "$@""#, "serve proving --data-dir flashed"))
    }

    /// The refusal of a persistent write there, in a new session whose arm's file is `arm`.
    pub fn flashes_under(&self, client: &mut Client, arm: &str) -> Value {
        self.flash("freeze off").exits(0);
        let opened = client.data("session_open", json!({"mandate": "m", "board_id": BOARD}));
        let id = opened["session_id"].as_str().unwrap();
        client.data("target_attest", json!({"session_id": id}));
        self.write(&format!("flashed/arms/{id}.json"), arm);
        client.refusal("persistent_write", json!({"session_id": id, "board_id": BOARD, "media": "sd", "artifact_ref": "hello-a.bin", "pin_ref": "a"}))
    }

    /// `pack`, sealed again with the key of both benches' bridges.
    pub fn resealed(&self, pack: Value) -> Value {
        let key = PrivateKey::load(&self.path("proving/ledger.pem")).unwrap();
        sign_as("proving.pack/1", pack, &key).unwrap()
    }

    /// Its export, which must verify and hold all that the sample's did.
    #[track_caller]
    pub fn whole(&self, store: &Store) -> String {
        let export = self.does(store.export).exits(0).stdout;
        self.write("now.jsonl", &export);
        let line =
            format!("verify now.jsonl --signer {} --checkpoint {}.jsonl", store.key(), store.name);
        self.does(&line).exits(0).says("VERIFIED").says("still holds all");
        export
    }
}
