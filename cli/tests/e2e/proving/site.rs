//! A bench with the test firmware pinned, and an agent in a session on it.

use std::fs;
use std::ops::Deref;
use std::thread::sleep;
use std::time::{Duration, Instant};

use hallmark_evidence::Digest;
use serde_json::{Value, json};

use crate::bench::{Bench, Ran, repository, words};
use crate::client::Client;

pub const FIXTURE: &str = "fixture-zcu102";
pub const QEMU: &str = "qemu-zcu102";
pub const BANNER_A: &str = "Hallmark test firmware A";
pub const BANNER_B: &str = "Hallmark test firmware B";

pub struct Site(Bench);

pub struct Agent {
    pub client: Client,
    pub session: String,
    board: &'static str,
    pub target: &'static str,
}

impl Deref for Site {
    type Target = Bench;

    fn deref(&self) -> &Bench {
        &self.0
    }
}

pub fn firmware(name: &str) -> Vec<u8> {
    fs::read(repository("fixtures/firmware").join(name)).unwrap()
}

/// `hello.elf`, with its segment grown to `size` bytes of the file's, or to `size` with zeros.
pub fn grown(size: usize, is_in_the_file: bool) -> Vec<u8> {
    let mut elf = firmware("hello.elf");
    for field in [104].into_iter().chain(is_in_the_file.then_some(96)) {
        elf[field..field + 8].copy_from_slice(&(size as u64).to_le_bytes());
    }
    if is_in_the_file {
        elf.resize(120 + size, 0x5A);
    }
    elf
}

#[track_caller]
pub fn eventually(mut holds: impl FnMut() -> bool) {
    let began = Instant::now();
    while !holds() {
        assert!(began.elapsed() < Duration::from_secs(120), "it never came to hold");
        sleep(Duration::from_millis(10));
    }
}

impl Site {
    pub fn new() -> Self {
        let site = Self(Bench::new());
        site.line("proving init bench").exits(0);
        for (name, class, build) in [
            ("hello.elf", "elf", "a"),
            ("hello-a.bin", "boot_image", "a"),
            ("hello-b.bin", "boot_image", "b"),
        ] {
            let (bytes, trace) = (firmware(name), firmware(&format!("hello-{build}.trace.json")));
            let (mut trace, digest) =
                (serde_json::from_slice::<Value>(&trace).unwrap(), Digest::of_bytes(&bytes));
            trace["artifact_sha256"] = json!(digest);
            site.write(&format!("bench/traces/{digest}.json"), trace);
            site.pin(name, &bytes, class);
        }
        site
    }

    /// One of the owner's commands.
    pub fn owner(&self, line: &str) -> Ran {
        self.line(&format!("proving {line} --data-dir bench"))
    }

    pub fn pin(&self, name: &str, bytes: &[u8], class: &str) -> Ran {
        fs::write(self.path(name), bytes).unwrap();
        self.owner(&format!("pin {name} --id {name} --class {class}")).exits(0)
    }

    /// For all tiers, and every pin there is.
    pub fn mandate(&self, id: &str, board: &str) {
        let pins = crate::bench::names_in(&self.path("bench/pins")).join(",");
        let writable = if board == "qemu-virt" { "0x41000000:16" } else { "0x300000:0x100000" };
        self.owner(&format!("mandate --id {id} --board {board} --tiers T0,T1,T2,T3 --pin {pins} --for 1h --writable {writable}")).exits(0);
    }

    pub fn client(&self) -> Client {
        Client::start(self.command(&words("serve proving --data-dir bench")))
    }

    /// In an attested session under the mandate `m`, which is made if need be.
    pub fn agent(&self, board: &'static str) -> Agent {
        if !self.path("bench/mandates/m.json").exists() {
            self.mandate("m", board);
        }
        let mut client = self.client();
        let opened = client.data("session_open", json!({"mandate": "m", "board_id": board}));
        let mut agent = Agent {
            client,
            session: opened["session_id"].as_str().unwrap().into(),
            board,
            target: "a53-0",
        };
        agent.does("target_attest", json!({}));
        agent
    }

    /// Runs the gate on `pack.json`, for `artifact` and `more`.
    pub fn gate(&self, artifact: &[u8], more: Value) -> Ran {
        let mut assertions =
            vec![json!({"type": "loaded_hash_eq", "sha256": Digest::of_bytes(artifact)})];
        assertions.extend(more.as_array().unwrap().clone());
        self.write("set.json", json!({"assertions": assertions}));
        self.line("proving gate pack.json set.json --signer bench/ledger.pem")
    }

    pub fn gate_on_banner(&self, artifact: &[u8], banner: &str) -> Ran {
        self.gate(artifact, json!([{"type": "boot_banner", "text": banner}]))
    }

    /// Closes the session, and copies its pack to `pack.json`.
    pub fn close(&self, agent: &mut Agent) -> Value {
        let closed = agent.does("session_close", json!({}));
        fs::copy(closed["pack_path"].as_str().unwrap(), self.path("pack.json")).unwrap();
        self.json("pack.json")
    }
}

impl Agent {
    /// With the ids that the tool takes.
    pub fn arguments(&self, tool: &str, mut arguments: Value) -> Value {
        arguments["session_id"] = json!(self.session);
        if ["artifact_load", "power_set", "persistent_write"].contains(&tool) {
            arguments["board_id"] = json!(self.board);
        }
        if ["artifact_load", "memory_", "register_read", "target_r", "target_halt"]
            .iter()
            .any(|start| tool.starts_with(start))
        {
            arguments["target_id"] = json!(self.target);
        }
        arguments
    }

    #[track_caller]
    pub fn does(&mut self, tool: &str, arguments: Value) -> Value {
        self.client.data(tool, self.arguments(tool, arguments))
    }

    pub fn refused(&mut self, tool: &str, arguments: Value) -> Value {
        self.client.refusal(tool, self.arguments(tool, arguments))["code"].take()
    }

    pub fn send(&mut self, tool: &str, arguments: Value) {
        self.client.send(tool, &self.arguments(tool, arguments));
    }

    #[track_caller]
    pub fn hears(&mut self, pattern: &str) -> String {
        let heard = self.does("console_read", json!({"wait_for": pattern, "timeout_ms": 60_000}));
        assert_eq!(heard["matched"], true, "{heard}");
        heard["text"].as_str().unwrap().into()
    }

    #[track_caller]
    pub fn boots(&mut self, name: &str, pattern: &str) {
        self.does("artifact_load", elf(name));
        self.does("target_run", json!({}));
        self.hears(pattern);
    }

    /// The server's, in MiB.
    pub fn peak_memory(&self) -> usize {
        let status =
            fs::read_to_string(format!("/proc/{}/status", self.client.server.id())).unwrap();
        let line = status.lines().find(|line| line.starts_with("VmHWM")).unwrap();
        line.split_whitespace().nth(1).unwrap().parse::<usize>().unwrap() >> 10
    }
}

pub fn elf(name: &str) -> Value {
    json!({"artifact_ref": name, "pin_ref": name, "artifact_class": "elf"})
}

/// A persistent write, a power cycle and a restore, all from the command line.
pub fn flash_and_restore(board: &'static str, media: &str) {
    let site = Site::new();
    let mut agent = site.agent(board);
    let flash = |name: &str| json!({"media": media, "artifact_ref": name, "pin_ref": name});
    let cycle = json!({"state": "cycle"});
    assert_eq!(agent.refused("persistent_write", flash("hello-a.bin")), "TIER_NOT_ARMED");
    site.owner(&format!("restore --board {board}")).exits(2).says("no persistent write");
    site.owner(&format!("arm --session {} --recovery-path-ref none", agent.session))
        .exits(2)
        .says("RECOVERY_PATH_UNRECORDED");
    site.owner(&format!("arm --session {} --recovery-path-ref restore-capture", agent.session))
        .exits(0);
    for (name, banner) in [("hello-a.bin", BANNER_A), ("hello-b.bin", BANNER_B)] {
        agent.does("persistent_write", flash(name));
        agent.does("power_set", cycle.clone());
        agent.hears(banner);
    }
    let old = firmware("hello-a.bin");
    site.owner(&format!("restore --board {board}"))
        .exits(0)
        .says(&Digest::of_bytes(&old).to_string());
    agent.does("power_set", cycle);
    assert!(agent.hears("passed").starts_with(BANNER_A));
    site.close(&mut agent);
    site.gate_on_banner(&old, BANNER_A).exits(0);
    assert!(
        site.path(&format!("bench/captures/{}", Digest::of_bytes(&firmware("hello-b.bin"))))
            .exists()
    );
}

/// An artifact at the limit is loaded, in little more memory than its own; one past it is not read.
pub fn loads_the_largest_artifact(board: &'static str) -> usize {
    let (site, largest) = (Site::new(), grown((256 << 20) - 120, true));
    site.pin("largest", &largest, "elf");
    drop(largest);
    fs::File::create(site.path("bench/artifacts/larger"))
        .unwrap()
        .set_len((256 << 20) + 1)
        .unwrap();
    site.owner("pin bench/artifacts/larger --id larger").exits(2).says("LIMIT_EXCEEDED");
    let mut agent = site.agent(board);
    let mut larger = elf("largest");
    larger["artifact_ref"] = json!("larger");
    assert_eq!(agent.refused("artifact_load", larger), "LIMIT_EXCEEDED");
    assert!(agent.peak_memory() < 64);
    agent.does("artifact_load", elf("largest"));
    let end = json!({"address": 0x10_0000 + (256 << 20) - 122, "length": 3});
    assert_eq!(agent.does("memory_read", end)["bytes_b64"], "WloA");
    agent.peak_memory()
}
