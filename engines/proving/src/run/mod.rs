//! One run of one ELF, on a bench that is made for it and then thrown away.

mod follow;

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::time::Duration;

use hallmark_evidence::journal::{JournalSchema, lend_key};
use hallmark_evidence::{Clock, Digest, PrivateKey, Time, parse_document, sign};
use serde_json::{Value, json};

use crate::bench::{Subdirectory, pretty};
use crate::boards::Described;
use crate::image::Image;
use crate::limits::INPUT_BYTES;
use crate::owner::read_artifact;
use crate::registry::Board;
use crate::{
    AssertionSet, Bench, BoardFile, BoardGrant, Bounds, Bridge, Call, Caps, Class, Code,
    Constraints, Judged, Ledger, Mandate, Owner, Pack, Pin, Refusal, Request, SHIPPED_BOARDS, Tier,
    Verdict,
};
use follow::Follower;

/// The artifact's name in the bench, and the id of its pin and its mandate.
const NAME: &str = "run";

/// What the lease has beside the run itself: for an emulator's start, and a slow load.
const LEASE_MARGIN_S: u64 = 3_600;

/// What is done while the firmware runs.
#[derive(Clone, Debug)]
pub enum Step {
    /// Waits for this text, which a verified boot must print.
    Expect(String),
    /// Types this line.
    Send(String),
}

/// What `hallmark proving run` is asked to do.
pub struct Run {
    /// The ELF.
    pub firmware: PathBuf,
    /// The board's id, and its file.
    pub board: (String, BoardFile),
    /// In order. Without any text to expect, the firmware must exit with status 0.
    pub steps: Vec<Step>,
    /// The longest that the firmware runs, beside any `watch`.
    pub timeout: Duration,
    /// How long it is watched after the last step. By default, until it is idle.
    pub watch: Option<Duration>,
    /// As an assertion set's `allow_faults` has them.
    pub allow_faults: Vec<Value>,
    /// For the pin.
    pub build: BTreeMap<String, Value>,
    /// The file of the key that is to seal the pack. By default, a new one does.
    pub bridge_key: Option<PathBuf>,
    /// The program whose `proving relay` runs beside Renode.
    pub hallmark: PathBuf,
}

/// What came of a [`Run`].
pub struct Outcome {
    /// The gate's.
    pub verdict: Verdict,
    /// The firmware's own, if it exited.
    pub exit_status: Option<i32>,
    /// The firmware was still running when the time was up.
    pub has_timed_out: bool,
    /// How long it ran after the last step, if it was then stopped.
    pub watched: Option<Duration>,
    /// The sealed pack's file.
    pub pack: String,
}

fn unusable(cause: &std::io::Error) -> Refusal {
    Refusal::new(Code::StoreUnavailable, format!("a temporary bench cannot be used: {cause}"))
}

/// One agent's calls, in one session.
struct Agent {
    bridge: Bridge,
    session: String,
}

impl Agent {
    fn call(&self, tool: &'static str, arguments: Value) -> Result<Value, Refusal> {
        let (session_id, request) = (Some(self.session.clone()), Request::parse(tool, arguments));
        self.bridge.accept(Call { tool, session_id, request }).serve().result
    }

    /// One member of a call's answer.
    fn ask(&self, tool: &'static str, arguments: Value, member: &str) -> Result<String, Refusal> {
        Ok(self
            .call(tool, arguments)?
            .get(member)
            .and_then(Value::as_str)
            .unwrap_or_default()
            .into())
    }
}

impl Run {
    /// Gives the console to `show` as it comes. `interrupted` ends the run early.
    pub fn execute(
        self,
        show: &mut dyn FnMut(&[u8]),
        interrupted: &AtomicBool,
    ) -> Result<Outcome, Refusal> {
        let bytes = read_artifact(&self.firmware)?;
        let (sha256, can_exit) = (Digest::of_bytes(&bytes), self.check_image(&bytes)?);
        let set = self.assertions(sha256)?;
        let (directory, key) =
            (tempfile::tempdir().map_err(|it| unusable(&it))?, PrivateKey::generate()?);
        let bench = self.bench(directory.path(), &key)?;
        let mandate = self.authorize(&bench, (&bytes, sha256), &key)?;
        drop(bytes);
        let mut agent = Agent {
            bridge: Bridge::open(bench, key.public(), self.hallmark.clone())?,
            session: String::new(),
        };
        let opening = json!({"mandate": mandate, "board_id": self.board.0});
        agent.session = agent.ask("session_open", opening, "session_id")?;
        agent.call("target_attest", json!({}))?;
        agent.call(
            "artifact_load",
            json!({"artifact_ref": NAME, "pin_ref": NAME, "artifact_class": Class::Elf}),
        )?;
        agent.call("target_run", json!({}))?;
        let mut follower = Follower::new(&agent, &set, show, interrupted, self.timeout);
        let unsent = follower.follow(&self.steps, self.watch, can_exit);
        // The last output, and any fault that is still in doubt, come with the halt.
        agent.call("target_halt", json!({})).ok();
        let (exit_status, has_timed_out, watched) = follower.finish();
        let pack = fs::read_to_string(agent.ask("session_close", json!({}), "pack_path")?)
            .map_err(|it| unusable(&it))?;
        let mut verdict =
            set.judge(&parse_document(pack.as_bytes()).and_then(|it| Pack::verify(&it, None)));
        if let Some(line) = unsent.filter(|_| verdict.failures.is_empty()) {
            let detail = format!("the run ended before {line:?} could be sent");
            verdict.failures.push(Judged { index: verdict.passed.len(), kind: "send", detail });
            verdict.verdict = "BOOT_UNVERIFIED";
        }
        Ok(Outcome { verdict, exit_status, has_timed_out, watched, pack })
    }

    /// Returns whether it makes semihosting calls.
    fn check_image(&self, bytes: &[u8]) -> Result<bool, Refusal> {
        let board = &self.board.1;
        let image = Image::of(bytes, Class::Elf, board).map_err(|mut refusal| {
            let loads = |id: &&str| {
                BoardFile::shipped(id).is_some_and(|it| Image::of(bytes, Class::Elf, &it).is_ok())
            };
            let others: Vec<&str> =
                SHIPPED_BOARDS.iter().map(|(id, _)| *id).filter(loads).collect();
            if !others.is_empty() {
                refusal.detail += &format!(". It would load on {}", others.join(" or "));
            }
            refusal
        })?;
        Ok(image
            .is_some_and(|image| !image.program(Digest::ZERO, board).semihosting_calls.is_empty()))
    }

    fn assertions(&self, sha256: Digest) -> Result<AssertionSet, Refusal> {
        let mut assertions = vec![json!({"type": "loaded_hash_eq", "sha256": sha256})];
        for (index, step) in self.steps.iter().enumerate() {
            let sent =
                self.steps.iter().take(index).filter(|it| matches!(it, Step::Send(_))).count();
            match step {
                Step::Expect(text) => assertions
                    .push(json!({"type": "console_contains", "text": text, "after_inputs": sent})),
                Step::Send(line) => Code::LimitExceeded.unless(line.len() < INPUT_BYTES, || {
                    format!("a line to send may have {} bytes at most", INPUT_BYTES - 1)
                })?,
            }
        }
        if assertions.len() == 1 {
            assertions.push(json!({"type": "exit_status_eq", "status": 0}));
        }
        AssertionSet::parse(&json!({"assertions": assertions, "allow_faults": self.allow_faults}))
    }

    /// One key is its Herald, its owner and its agent.
    fn bench(&self, directory: &Path, key: &PrivateKey) -> Result<Bench, Refusal> {
        if let Some(file) = &self.bridge_key {
            lend_key(directory, Ledger::NAME, file)?;
        }
        let (id, file) = &self.board;
        let outside_board =
            Some(Described { board: Board::of(id, file), file: Arc::new(file.clone()) });
        let owner = Owner::init(directory, key.public(), key.public(), Clock::System)?;
        Ok(Bench { outside_board, ..owner.bench().clone() })
    }

    /// Pins the firmware, and returns a mandate to load and run it once.
    fn authorize(
        &self,
        bench: &Bench,
        (bytes, sha256): (&[u8], Digest),
        key: &PrivateKey,
    ) -> Result<Value, Refusal> {
        let pin = Pin {
            pin_id: NAME.into(),
            artifact_sha256: sha256,
            artifact_class: Class::Elf,
            size_bytes: bytes.len() as u64,
            target_constraints: Constraints::default(),
            approver_identity: "hallmark proving run".into(),
            expires_at: None,
            build: self.build.clone(),
        };
        let pin = sign(&pin, key)?;
        bench.put(Subdirectory::Artifacts, NAME, bytes)?;
        bench.put(Subdirectory::Pins, NAME, &pretty(&pin))?;
        let (now, lease) = (
            Time::now(),
            (self.timeout + self.watch.unwrap_or_default()).as_secs() + LEASE_MARGIN_S,
        );
        let mandate = Mandate {
            mandate_id: NAME.into(),
            agent_identity: key.public(),
            principal: "hallmark proving run".into(),
            boards: vec![BoardGrant {
                board_id: self.board.0.clone(),
                tiers: vec![Tier::T0, Tier::T1],
            }],
            pins: vec![bench.pin(&pin, &[])?.record_hash()],
            build_keys: Vec::new(),
            writable: Vec::new(),
            caps: Caps {
                max_loads: 1,
                max_power_cycles: 0,
                max_read_bytes: 0,
                max_write_bytes: (self.steps.len() * INPUT_BYTES) as u64,
            },
            session_bounds: Bounds {
                not_before: now,
                expires_at: now.plus_seconds(lease),
                max_duration_s: lease,
                max_sessions: 1,
            },
        };
        Ok(sign(&mandate, key)?)
    }
}
