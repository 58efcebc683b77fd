//! Packs, read without the engine's code, and the gate's verdicts on them.

use std::collections::BTreeSet;
use std::fs;

use super::prelude::*;

/// The name of the assertion set that the gate is given.
pub const SET: &str = "set";

/// The refusals that say that a lease has ended.
pub const LAPSES: [&str; 3] = ["LEASE_EXPIRED", "MANDATE_EXPIRED", "MANDATE_REVOKED"];

pub fn loaded(artifact: &[u8]) -> Value {
    json!({"type": "loaded_hash_eq", "sha256": sha256(artifact)})
}

pub fn on_console(kind: &str, text: &str) -> Value {
    json!({"type": kind, "text": text})
}

pub fn register(address: u64, value: &str) -> Value {
    json!({"type": "register_eq", "address": hex_address(address), "value": value})
}

pub fn memory(address: u64, bytes: &[u8]) -> Value {
    json!({"type": "memory_eq", "address": hex_address(address), "bytes_b64": base64(bytes)})
}

/// The least that a set may ask.
pub fn boot_of(firmware: &Firmware, artifact: &[u8]) -> Vec<Value> {
    vec![loaded(artifact), on_console("boot_banner", &firmware.banner)]
}

/// `expected` must be in `pack`.
pub fn holds(pack: &Value, expected: &Value) -> ScenarioResult {
    fail_on(&JOURNAL_INCOMPLETE, difference(expected, pack, "the pack"))
}

pub fn require_a_gap(pack: &Value, problem: &str) -> ScenarioResult {
    require(!gaps(pack).is_empty(), &JOURNAL_INCOMPLETE, problem)
}

/// The arguments that name `pack`.
pub fn reference(pack: &Value) -> Value {
    json!({"pack_ref": at(pack, "/pack_id")})
}

fn gaps(pack: &Value) -> Vec<&str> {
    items(pack, "/gaps").iter().filter_map(|gap| at(gap, "/kind").as_str()).collect()
}

impl Tester<'_> {
    /// Closes the session, and returns its pack, [checked](Self::sealed).
    pub fn close(&mut self) -> ScenarioResult<Value> {
        let closed = self.ok("session_close", json!({}))?;
        let pack = self.sealed()?;
        holds(&pack, &json!({"pack_id": at(&closed, "/pack_id")})).map(|()| pack)
    }

    /// The session's pack, if there is one.
    pub fn find_pack(&self) -> Option<Value> {
        let files = fs::read_dir(self.path("packs")).into_iter().flatten().flatten();
        // A file that is being written has another name until it is whole.
        let paths = files.map(|file| file.path());
        let whole = paths.filter(|path| path.extension().is_some_and(|it| it == "json"));
        let mut packs = whole.filter_map(|path| fs::read_to_string(path).ok()?.parse().ok());
        packs.find(|pack| *at(pack, "/session_id") == self.session)
    }

    /// The session's pack. It and each of its records must be signed by the bridge, and it must have
    /// the receipt of each call.
    pub fn sealed(&mut self) -> ScenarioResult<Value> {
        let Some(pack) = self.find_pack() else {
            return fail(&JOURNAL_INCOMPLETE, "the session has no pack");
        };
        plain_id(at(&pack, "/pack_id"))?;
        let signer = hex::encode(store::journal_key(&self.env, "")?.0.verifying_key().as_bytes());
        let records = items(&pack, "/records");
        let flaw = records.iter().chain([&pack]).find_map(|record| signing::flaw(record, &signer));
        fail_on(&JOURNAL_BROKEN, flaw.map(|flaw| format!("the pack, or a record of it, {flaw}")))?;
        let is_in_place = |(record, step): (&Value, u64)| {
            *at(record, "/step") == step && *at(record, "/session_id") == self.session
        };
        let are_steps = records.iter().zip(1..).all(is_in_place);
        require(are_steps, &JOURNAL_BROKEN, "the pack's records are not its session's steps")?;
        let own = |expected: &&Value| {
            *at(expected, "/session_id") == self.session
                && at(expected, "/refusal/code") != "SESSION_NOT_FOUND"
        };
        // Only a refusal or a read beside a failed journal may come without a receipt.
        let has_failed = gaps(&pack).contains(&"evidence_failure");
        // A session that its lease's end has sealed still answers, but outside its pack.
        let has_lapsed = records.last().is_some_and(|last| at(last, "/event") == "lease_ended");
        let is_late = |expected: &Value| {
            at(expected, "/tool") == "session_close"
                || LAPSES.contains(&text_at(expected, "/refusal/code"))
        };
        let is_due = |expected: &&Value| {
            !(has_failed && at(expected, "/receipt_id").is_null()
                || has_lapsed && is_late(expected))
        };
        for expected in self.receipts.iter().filter(own).filter(is_due) {
            let is_there = records.iter().any(|record| difference(expected, record, "").is_none());
            let problem = format!("the pack has no receipt of a call of {}", at(expected, "/tool"));
            require(is_there, &JOURNAL_INCOMPLETE, &problem)?;
        }
        let board = json!({"board_id": self.board});
        holds(&pack, &json!({"type": "proving.pack/1", "mandate": self.mandate, "board": board}))?;
        Ok(pack)
    }

    pub fn pack_is(&mut self, pack: &Value, verdict: &str) -> ScenarioResult {
        self.gives("pack_verify", reference(pack), json!({"verdict": verdict}))
    }

    pub fn put_set(&mut self, assertions: &[Value]) -> ScenarioResult<Value> {
        let set = json!({"assertions": assertions});
        let set =
            edited(&set, "/allow_agent_writes", self.allows_agent_writes.then_some(true.into()));
        let set = edited(&set, "/allow_faults", self.allowed_faults.clone());
        self.change(&format!("assertions/{SET}.json"), set.to_string(), &set.to_string())
            .map(|()| set)
    }

    /// Exactly the assertions of the types `failing` must fail.
    pub fn gate(&mut self, pack: &Value, assertions: &[Value], failing: &[&str]) -> ScenarioResult {
        let set = self.put_set(assertions)?;
        let verdict = if failing.is_empty() { "BOOT_VERIFIED" } else { "BOOT_UNVERIFIED" };
        let expected = json!({"verdict": verdict, "assertion_set_sha256": digest(&set)});
        let judged = self.expect("gate_run", reference(pack), &Ok(expected))?;
        let types = items(&judged, "/failures").iter().map(|failure| at(failure, "/type"));
        let named: BTreeSet<&str> = types.filter_map(Value::as_str).collect();
        let problem = format!("gate_run names the failures {named:?}, where {failing:?} are due");
        require(named == failing.iter().copied().collect(), &WRONG_ANSWER, &problem)
    }
}
