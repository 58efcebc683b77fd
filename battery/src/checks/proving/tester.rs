//! An agent at a bench: its calls, each held to what is due.

use std::thread::sleep;
use std::time::{Duration, Instant};

use hallmark_client::TimeoutMode;

use super::model::{Model, Op};
use super::prelude::*;

pub struct Tester<'a> {
    pub env: ScenarioEnv<'a>,
    pub emulator: Option<Emulator>,
    pub board: &'static str,
    /// Those of the last session that was opened.
    pub session: String,
    pub mandate: Value,
    pub target: Option<String>,
    /// The hashes of the pins that a new mandate lists.
    pub pins: Vec<Value>,
    pub serial: usize,
    /// What its assertion sets say.
    pub allows_agent_writes: bool,
    pub allowed_faults: Option<Value>,
    /// What each call's receipt must hold.
    pub receipts: Vec<Value>,
    pub model: Model,
    played: Vec<Op>,
}

impl<'a> ProductTester<'a> for Tester<'a> {
    type Op = Op;

    fn on(env: ScenarioEnv<'a>) -> Self {
        Self {
            env,
            emulator: None,
            board: FIXTURE,
            session: String::new(),
            mandate: Value::Null,
            target: None,
            pins: Vec::new(),
            serial: 0,
            allows_agent_writes: false,
            allowed_faults: None,
            receipts: Vec::new(),
            model: Model::default(),
            played: Vec::new(),
        }
    }

    fn play(&mut self, op: &Op) -> ScenarioResult {
        self.played.push(op.clone());
        self.step(op)
    }

    fn env(&mut self) -> &mut ScenarioEnv<'a> {
        &mut self.env
    }

    fn into_parts(self) -> (ScenarioEnv<'a>, Vec<Op>) {
        (self.env, self.played)
    }
}

/// An id of the server's goes into the names of files, so it must be able to name no other.
pub fn plain_id(id: &Value) -> ScenarioResult<String> {
    let is_plain = |part: char| part.is_ascii_alphanumeric() || "-_".contains(part);
    match id.as_str() {
        Some(id) if !id.is_empty() && id.chars().all(is_plain) => Ok(id.to_owned()),
        _ => fail(&WRONG_ANSWER, format!("the id {id} is not of letters, digits, - and _")),
    }
}

impl Tester<'_> {
    pub fn on_emulator(&mut self, emulator: Emulator) -> &mut Self {
        (self.emulator, self.board) = (Some(emulator), emulator.name());
        self
    }

    pub fn store(&mut self) -> ScenarioResult<Store> {
        self.env.server(self.env.current)?;
        Store::find(self.env.path(DATA).join("proving.sqlite")).ok_or(ScenarioError::NoJournal)
    }

    /// The tool's usual arguments, with `changes`. A null leaves one out.
    pub fn arguments(&self, tool: &str, changes: Value) -> Value {
        let target = self.target.as_deref().unwrap_or_default();
        let mut arguments = calls::usual(tool, &self.session, self.board, target);
        if let (Value::Object(members), Value::Object(changes)) = (&mut arguments, changes) {
            members.extend(changes);
            members.retain(|_, value| !value.is_null());
        }
        arguments
    }

    pub fn call(&mut self, tool: &str, changes: Value) -> ScenarioResult<Answer> {
        if self.emulator == Some(Emulator::Renode) {
            self.env.server(self.env.current)?.timeout_mode = TimeoutMode::Long;
        }
        let arguments = self.arguments(tool, changes);
        let answer = self.env.call(tool, &arguments)?;
        let code = answer.as_ref().err().map(|refusal| json!({"code": at(refusal, "/code")}));
        let session = match (tool, &answer) {
            ("session_open", Ok(opened)) => at(opened, "/session_id"),
            _ => at(&arguments, "/session_id"),
        };
        self.receipts.push(json!({"receipt_id": self.env.receipt_id, "tool": tool, "refusal": code, "session_id": session}));
        Ok(answer)
    }

    /// Its `data`, or its refusal.
    pub fn expect(
        &mut self,
        tool: &str,
        changes: Value,
        expected: &Expected,
    ) -> ScenarioResult<Value> {
        let answer = self.call(tool, changes)?;
        judge(tool, expected, &answer)?;
        Ok(answer.unwrap_or_else(|refusal| refusal))
    }

    pub fn gives(&mut self, tool: &str, changes: Value, expected: Value) -> ScenarioResult {
        self.expect(tool, changes, &Ok(expected)).map(drop)
    }

    pub fn ok(&mut self, tool: &str, changes: Value) -> ScenarioResult<Value> {
        self.expect(tool, changes, &Ok(json!({})))
    }

    /// With its usual arguments.
    pub fn does(&mut self, tool: &str) -> ScenarioResult {
        self.ok(tool, json!({})).map(drop)
    }

    pub fn refuses(&mut self, tool: &str, changes: Value, code: &str) -> ScenarioResult {
        self.expect(tool, changes, &Err(refusal(code))).map(drop)
    }

    /// The same for a call that a later finding need not show.
    pub fn refuses_unrecorded(&mut self, tool: &str, changes: Value, code: &str) -> ScenarioResult {
        self.unrecorded(|tester| tester.refuses(tool, changes, code))
    }

    /// Each tool, with its changes, must be refused with its code, and change nothing.
    pub fn refuses_each<'c>(
        &mut self,
        calls: impl IntoIterator<Item = (&'c str, Value, &'c str)>,
    ) -> ScenarioResult {
        let mut calls = calls.into_iter();
        self.leaving_no_trace(|tester| {
            calls.try_for_each(|(tool, changes, code)| {
                tester.refuses_unrecorded(tool, changes, code)
            })
        })
    }

    pub fn status_is(&mut self, expected: Value) -> ScenarioResult {
        self.gives("session_status", json!({}), expected)
    }

    pub fn open(&mut self, mandate: &Value) -> ScenarioResult {
        let class = if self.emulator.is_some() { "emulator" } else { "fixture" };
        let expected = Ok(json!({"target_class": class}));
        let opened = self.expect("session_open", json!({"mandate": mandate}), &expected)?;
        self.session = plain_id(at(&opened, "/session_id"))?;
        self.mandate = mandate.clone();
        Ok(())
    }

    /// Asks for another session under the last mandate.
    pub fn reopen(&mut self, expected: &Expected) -> ScenarioResult {
        let mandate = self.mandate.clone();
        match expected {
            Ok(_) => self.open(&mandate),
            Err(_) => self.expect("session_open", json!({"mandate": mandate}), expected).map(drop),
        }
    }

    pub fn attest(&mut self) -> ScenarioResult {
        if self.target.is_none() {
            let connected = self.unrecorded(|tester| tester.ok("target_connect", json!({})))?;
            self.target = at(&connected, "/targets/0/target_id").as_str().map(str::to_owned);
        }
        self.does("target_attest")
    }

    /// An attested session under a new mandate with these `edits`.
    pub fn begin(&mut self, edits: &[(&str, Value)]) -> ScenarioResult {
        let mandate = self.signed_mandate(edits);
        self.open(&mandate)?;
        self.attest()
    }

    /// How most scenarios start.
    pub fn provision_and_begin(&mut self) -> ScenarioResult {
        self.provision().and_then(|()| self.begin(&[]))
    }

    pub fn load(&mut self, name: &str) -> ScenarioResult {
        self.ok("artifact_load", calls::artifact(name)).map(drop)
    }

    /// Waits for all that `firmware` prints.
    pub fn prints(&mut self, firmware: &Firmware) -> ScenarioResult {
        let waiting = json!({"wait_for": LAST_LINE, "timeout_ms": self.env.launch.timeouts.call.as_millis().min(60_000)});
        let heard = self.ok("console_read", waiting)?;
        let expected = format!("{}\r\n{LAST_LINE}", firmware.banner);
        let problem = format!("the console does not give {expected:?}");
        require(*at(&heard, "/text") == expected, &WRONG_ANSWER, &problem)
    }

    /// Waits until nothing runs that the bridge started.
    pub fn no_helper_stays(&mut self, problem: &str) -> ScenarioResult {
        self.eventually(&EMULATOR_LEFT, problem, |tester| Ok(tester.env.server(0)?.helpers() == 0))
    }

    /// Waits for as long as a call may take.
    pub fn eventually(
        &mut self,
        rule: &'static Rule,
        problem: &str,
        holds: impl Fn(&mut Self) -> ScenarioResult<bool>,
    ) -> ScenarioResult {
        let began = Instant::now();
        while !holds(self)? {
            if began.elapsed() > self.env.launch.timeouts.call {
                return Err(Fault::new(rule, problem).timed().into());
            }
            sleep(Duration::from_millis(10));
        }
        Ok(())
    }

    pub fn boots(&mut self, name: &str, firmware: &Firmware) -> ScenarioResult {
        self.load(name)?;
        self.does("target_run")?;
        self.prints(firmware)
    }

    pub fn write(&mut self, address: u64, bytes: &[u8]) -> ScenarioResult {
        self.ok("memory_write", calls::writing(address, bytes)).map(drop)
    }

    pub fn memory_is(&mut self, address: u64, bytes: &[u8]) -> ScenarioResult {
        let expected = json!({"bytes_b64": base64(bytes)});
        self.gives("memory_read", calls::reading(address, bytes.len()), expected)
    }

    pub fn register_is(&mut self, address: u64, value: &str) -> ScenarioResult {
        let register = json!({"address": hex_address(address)});
        self.gives("register_read", register, json!({"value": value}))
    }

    /// What a refusal must leave as it was: some memory, what is loaded, and what the caps have paid for.
    fn state(&mut self) -> ScenarioResult<Vec<Value>> {
        let status = self.ok("session_status", json!({}))?;
        let shown = [
            "/loaded_sha256",
            "/power",
            "/running",
            "/used/loads",
            "/used/write_bytes",
            "/used/power_cycles",
        ];
        let mut state = shown.map(|pointer| at(&status, pointer).clone()).to_vec();
        for address in [CODE, SCRATCH] {
            state.push(self.ok("memory_read", calls::reading(address, 256))?);
        }
        Ok(state)
    }

    /// Runs `refusals`, which must change nothing.
    pub fn leaving_no_trace(
        &mut self,
        refusals: impl FnOnce(&mut Self) -> ScenarioResult,
    ) -> ScenarioResult {
        let before = self.unrecorded(Self::state)?;
        refusals(self)?;
        let problem = "a refused call has changed the board, or used up a cap";
        require(self.unrecorded(Self::state)? == before, &REFUSAL_CHANGED_STATE, problem)
    }
}
