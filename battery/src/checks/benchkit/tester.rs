//! A vendor's server and a verifier's, and the steps of an honest or a lying vendor between them.

use std::collections::BTreeSet;
use std::fs;

use hallmark_runner::Options;
use hallmark_runner::setup::launch_of;
use rusqlite::types::Value as Cell;

use super::model::Model;
use super::prelude::*;

pub const SURFACES: [&str; 2] = ["vendor", "verifier"];
const SECRET: &str = "FIXTURE_SECRET";

pub struct Tester<'a> {
    pub env: ScenarioEnv<'a>,
    pub model: Model,
    pub ops: Vec<Op>,
}

/// A sealed card, and the server that it is of.
#[derive(Clone)]
pub struct Card {
    pub id: Value,
    pub json: Value,
    pub server: String,
}

impl<'a> ProductTester<'a> for Tester<'a> {
    type Op = Op;

    fn on(env: ScenarioEnv<'a>) -> Self {
        Self { env, model: Model::default(), ops: Vec::new() }
    }

    fn play(&mut self, op: &Op) -> ScenarioResult {
        self.ops.push(*op);
        self.step_model(*op)
    }

    fn env(&mut self) -> &mut ScenarioEnv<'a> {
        &mut self.env
    }

    fn into_parts(self) -> (ScenarioEnv<'a>, Vec<Op>) {
        (self.env, self.ops)
    }
}

/// `got`, which a message calls `path`, must have all of `expected`.
pub fn require_match(expected: &Value, got: &Value, path: &str) -> ScenarioResult {
    fail_on(&WRONG_ANSWER, difference(expected, got, path))
}

fn is_the_verifiers(tool: &str) -> bool {
    TOOLS.iter().skip(VENDOR_TOOLS).any(|own| *own == tool)
}

/// With the token, if `tool` takes it.
pub fn with_token(tool: &str, arguments: &Value) -> Value {
    edited(arguments, "/verifier_token", is_the_verifiers(tool).then(|| token().into()))
}

/// The arguments that name the sample which was `drawn`.
pub fn sample_id(drawn: &Value) -> Value {
    json!({"sample_manifest_id": at(drawn, "/sample_manifest_id")})
}

impl Card {
    /// The arguments of `spotcheck_request`.
    pub fn request(&self) -> Value {
        json!({"scorecard_hash": at(&self.json, "/seal/record_hash"), "scorecard": self.json, "server_name": self.server})
    }

    pub fn request_with(&self, member: &str, value: impl Into<Value>) -> Value {
        set_at(&self.request(), member, value)
    }
}

/// The digest of a fixture server's success.
pub fn result_hash(value: &Value) -> String {
    digest(&json!({"isError": false, "structuredContent": {"ok": true, "data": {"value": value}}}))
}

/// The arguments of `benchkit_check_record`, for a check whose result had the digest `observed`.
pub fn recording(card_id: &Value, item: &Item, observed: &str) -> Value {
    let (call, expected) =
        (json!({"tool": item.tool, "arguments": item.arguments}), result_hash(&item.expected));
    let observed = if item.kind == Kind::Fabricated { &expected } else { observed };
    let recording = json!({
        "scorecard_id": card_id, "check_id": item.id, "invocation_hash": digest(&call), "input_hash": digest(&item.arguments),
        "expected_output_hash": expected, "observed_output_hash": observed, "verdict_as_run": if observed == expected { "pass" } else { "fail" }, "hook": call,
    });
    match item.kind {
        Kind::Honest | Kind::Fabricated => recording,
        Kind::Hookless => without(&recording, "/hook"),
        Kind::Flaky => set_at(&recording, "/determinism_class", "non-deterministic"),
        Kind::Secret => set_at(&recording, "/hook/secrets", json!([SECRET])),
    }
}

impl Tester<'_> {
    /// A call to whichever server has the tool, with the token if that is the verifier.
    pub fn call(
        &mut self,
        tool: &str,
        arguments: &Value,
        expected: &Expected,
    ) -> ScenarioResult<Value> {
        self.call_as_given(tool, &with_token(tool, arguments), expected)
    }

    /// Returns its `data` or its refusal. A refusal must have a receipt, and change nothing else.
    pub fn call_as_given(
        &mut self,
        tool: &str,
        arguments: &Value,
        expected: &Expected,
    ) -> ScenarioResult<Value> {
        self.env.current = usize::from(is_the_verifiers(tool));
        self.env.server(self.env.current)?;
        let before = expected.is_err().then(|| self.state()).transpose()?;
        let answer = self.env.call(tool, arguments)?;
        judge(tool, expected, &answer)?;
        if before.is_some() && before != Some(self.state()?) {
            let problem = format!("{tool} is refused, and yet changes the server's state");
            return fail_about(tool, &REFUSAL_CHANGED_STATE, problem);
        }
        if answer.is_err() && !self.env.receipt_id.is_string() {
            return fail(&JOURNAL_INCOMPLETE, format!("{tool}: its refusal has no receipt_id"));
        }
        Ok(answer.unwrap_or_else(|refusal| refusal))
    }

    pub fn gives(&mut self, tool: &str, arguments: &Value, data: Value) -> ScenarioResult<Value> {
        self.call(tool, arguments, &Ok(data))
    }

    pub fn succeeds(&mut self, tool: &str, arguments: &Value) -> ScenarioResult<Value> {
        self.call(tool, arguments, &Ok(json!({})))
    }

    pub fn refuses(&mut self, tool: &str, arguments: &Value, code: &str) -> ScenarioResult {
        self.call(tool, arguments, &Err(refusal(code))).map(drop)
    }

    pub fn draw(&mut self, request: &Value) -> ScenarioResult<Value> {
        self.succeeds("spotcheck_request", request)
    }

    pub fn refuses_draw(&mut self, request: &Value, code: &str) -> ScenarioResult {
        self.refuses("spotcheck_request", request, code)
    }

    pub fn export(&mut self, card: &Card, receipts: Value, data: Value) -> ScenarioResult<Value> {
        let arguments = json!({"scorecard_id": card.id, "receipts": receipts});
        self.gives("benchkit_export_get", &arguments, data)
    }

    pub fn store(&mut self, surface: &str) -> Option<Store> {
        Store::find(self.env.path(DATA).join(surface).join(format!("benchkit-{surface}.sqlite")))
    }

    fn state(&mut self) -> ScenarioResult<Vec<Vec<Vec<Cell>>>> {
        let stores = SURFACES.into_iter().filter_map(|surface| self.store(surface));
        stores.map(|store| store.state()).collect()
    }

    /// The server of this name in the verifier's configuration.
    pub fn fixture(&self, name: &str) -> ScenarioResult<Options> {
        let configuration: Value =
            fs::read_to_string(self.env.path(CONFIGURATION))?.parse().unwrap_or_default();
        let server = at(&configuration, &format!("/servers/{name}"));
        let mut options = Options::default();
        options.server.program = Some(text_at(server, "/command").into());
        options.server.args =
            items(server, "/args").iter().filter_map(Value::as_str).map(Into::into).collect();
        // It is Hallmark's own, and the verifier under test does not confine it either.
        options.sandbox.wanted = Some(false);
        options.timeouts.call = self.env.launch.timeouts.call;
        options.caller.cancel = self.env.launch.cancel.clone();
        Ok(options)
    }

    /// Runs each check against the real server, as its vendor would, and returns each result's digest.
    fn observe(&self, check_list: &CheckList) -> ScenarioResult<Vec<String>> {
        let cannot_set_up = |why: String| {
            ScenarioError::CannotSetUp(format!("the fixture server {} {why}", check_list.server))
        };
        let mut options = self.fixture(&check_list.server)?;
        options.server.env.push((SECRET.into(), "for fixtures".into()));
        let launch = launch_of(&options).map_err(|cause| cannot_set_up(cause.to_string()))?;
        let mut session = Session::open(&launch, Revision::Jul2026)?;
        let observe = |item: &Item| {
            let reply = session.ask(Request::call(&item.tool, &item.arguments)).ok();
            let value = reply
                .as_ref()
                .and_then(|reply| reply.accepted()?.pointer("/structuredContent/data/value"));
            // A lie that happens to be true would show nothing.
            value
                .filter(|value| item.kind != Kind::Fabricated || **value != item.expected)
                .map(result_hash)
                .ok_or_else(|| cannot_set_up(format!("does not answer {} as it should", item.id)))
        };
        check_list.checks.iter().map(observe).collect()
    }

    /// Begins a card, and returns its id.
    pub fn begin(&mut self, arguments: &Value) -> ScenarioResult<Value> {
        Ok(at(&self.succeeds("benchkit_run_begin", arguments)?, "/scorecard_id").clone())
    }

    /// Begins a card and records every check. Returns its id, and each check's id and verdict.
    pub fn record(&mut self, check_list: &CheckList) -> ScenarioResult<(Value, Value)> {
        let id = self.begin(&json!({"server": {"name": check_list.server}}))?;
        let mut verdicts = Vec::new();
        for (item, observed) in check_list.checks.iter().zip(self.observe(check_list)?) {
            let recording = recording(&id, item, &observed);
            self.succeeds("benchkit_check_record", &recording)?;
            verdicts.push(json!({"id": item.id, "verdict": at(&recording, "/verdict_as_run"), "observed_output_hash": at(&recording, "/observed_output_hash")}));
        }
        Ok((id, verdicts.into()))
    }

    pub fn seal(&mut self, check_list: &CheckList) -> ScenarioResult<Card> {
        let (id, checks) = self.record(check_list)?;
        let has_failed = items(&checks, "").iter().any(|check| at(check, "/verdict") == "fail");
        let verdict = if has_failed { "FAILED" } else { "CERTIFIED(local)" };
        let expected =
            json!({"scorecard": {"tool": check_list.server, "verdict": verdict, "checks": checks}});
        let sealed =
            self.gives("benchkit_scorecard_seal", &json!({"scorecard_id": id}), expected)?;
        let json = at(&sealed, "/scorecard").clone();
        fail_on(&WRONG_ANSWER, oracle::flaw_in_card(&json))?;
        require_match(&json!({"scorecard_hash": at(&json, "/seal/record_hash")}), &sealed, "data")?;
        let hooked = check_list.checks.iter().filter(|item| item.kind != Kind::Hookless);
        let on_the_card = population(&json).into_iter().map(|check| text_at(check, "/id"));
        let problem = "the card has hooks on other checks than were recorded with one";
        require(on_the_card.eq(hooked.map(|item| &item.id)), &WRONG_ANSWER, problem)?;
        Ok(Card { id, json, server: check_list.server.clone() })
    }

    /// Runs a sample of `k`, and returns its receipt once that has been recomputed.
    pub fn run(&mut self, card: &Card, drawn: &Value, k: usize) -> ScenarioResult<Value> {
        let expected = json!({"receipt": {"manifest": at(drawn, "/manifest")}});
        let answer = self.gives("spotcheck_run", &sample_id(drawn), expected)?;
        let receipt = at(&answer, "/receipt").clone();
        fail_on(&WRONG_ANSWER, oracle::flaw_in_receipt(&receipt, &card.json, k))?;
        require_match(at(&receipt, "/verdict"), at(&answer, "/verdict"), "data.verdict")?;
        Ok(receipt)
    }

    /// Draws and runs a sample of the default size, each of whose results must be as its kind says.
    pub fn spotcheck(&mut self, card: &Card, check_list: &CheckList) -> ScenarioResult<Value> {
        let drawn = self.draw(&card.request())?;
        self.judge(card, check_list, &drawn, population(&card.json).len().min(30))
    }

    pub fn judge(
        &mut self,
        card: &Card,
        check_list: &CheckList,
        drawn: &Value,
        k: usize,
    ) -> ScenarioResult<Value> {
        let receipt = self.run(card, drawn, k)?;
        let sample = oracle::sample(&card.json, text_at(drawn, "/verifier_nonce"), k);
        let item = |id: &String| check_list.checks.iter().find(|item| item.id == *id);
        let result = |id: &String| match item(id).map(|item| item.kind) {
            Some(Kind::Honest) => "match",
            Some(Kind::Fabricated) => "mismatch",
            _ => "unverifiable",
        };
        let with = |wanted| BTreeSet::from_iter(sample.iter().filter(|id| result(id) == wanted));
        let verdict = match (with("mismatch").len(), with("unverifiable").len()) {
            (1.., _) => "DIVERGENT",
            (0, 0) if k > 0 => "VERIFIED_SAMPLE",
            _ => "UNVERIFIABLE",
        };
        let outcomes: Value = sample.iter().map(|id| json!({"result": result(id)})).collect();
        let expected = json!({"verdict": verdict, "mismatched_check_ids": with("mismatch"), "unverifiable_check_ids": with("unverifiable"), "outcomes": outcomes});
        require_match(&expected, &receipt, "receipt").map(|()| receipt)
    }

    /// Seals a list of checks and spot-checks it.
    pub fn full_cycle(&mut self, check_list: &CheckList) -> ScenarioResult<(Card, Value)> {
        let card = self.seal(check_list)?;
        self.spotcheck(&card, check_list).map(|receipt| (card, receipt))
    }

    pub fn recompute(
        &mut self,
        card: &Card,
        receipt: &Value,
        expected: &Expected,
    ) -> ScenarioResult {
        let outcomes = items(receipt, "/outcomes");
        let arguments = json!({"receipt": receipt, "scorecard": card.json, "outcomes": outcomes});
        self.call("spotcheck_recompute", &arguments, expected).map(drop)
    }

    /// The anomaly queue must hold refusals with just these codes, in this order.
    pub fn has_queued(&mut self, codes: &[&str]) -> ScenarioResult {
        let anomalies: Value =
            codes.iter().map(|code| json!({"refusal": {"code": code}})).collect();
        self.call("anomaly_queue_read", &json!({}), &Ok(json!({"anomalies": anomalies}))).map(drop)
    }
}
