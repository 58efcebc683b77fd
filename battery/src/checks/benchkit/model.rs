//! A naive model of the life of cards and samples, and random steps through it.

use std::collections::BTreeSet;

use super::check_list::DRAWN_SERVER;
use super::prelude::*;

/// A run or a sample, counted back from the latest. Past the first, it is one that does not exist.
type Back = usize;

#[derive(Clone, Copy, Debug)]
pub enum Op {
    Begin,
    Record(Back, usize, Kind, Option<Flaw>),
    Seal(Back),
    Get(Back),
    /// With or without the receipts of it so far.
    Export(Back, bool),
    Request(Back, Nonce),
    Run(Back),
    Receipt(Back),
    Queue,
    Restart,
}

#[derive(Clone, Copy, Debug, VariantArray)]
pub enum Flaw {
    ShortHash,
    HookOfAnotherCall,
    HookWithACommand,
    WrongVerdict,
}

#[derive(Clone, Copy, Debug)]
pub enum Nonce {
    None,
    Of(Back),
    Invented,
}

#[derive(Default)]
struct Run {
    id: Value,
    items: Vec<Item>,
    card: Option<Card>,
    downgrades: BTreeSet<&'static str>,
}

struct Sample {
    run: usize,
    drawn: Value,
    receipt: Option<Value>,
}

#[derive(Default)]
pub struct Model {
    runs: Vec<Run>,
    samples: Vec<Sample>,
    anomalies: Vec<&'static str>,
    /// The kind of each record that the vendor's ledger must have, and the verifier's after its seed.
    pub ledgers: [Vec<&'static str>; 2],
}

fn back() -> impl Strategy<Value = Back> {
    prop_oneof![8 => Just(0), 2 => 1..3_usize]
}

pub fn records() -> impl Strategy<Value = Op> {
    let kind = prop_oneof![6 => Just(Kind::Honest), 1 => Just(Kind::Hookless), 1 => Just(Kind::Flaky), 1 => Just(Kind::Fabricated)];
    let flaw = prop::option::weighted(0.2, select(Flaw::VARIANTS));
    (back(), 0..4_usize, kind, flaw)
        .prop_map(|(run, number, kind, flaw)| Op::Record(run, number, kind, flaw))
}

/// Any but the beginning of a run.
pub fn steps() -> impl Strategy<Value = Op> {
    let nonce = prop_oneof![3 => Just(Nonce::None), 2 => back().prop_map(Nonce::Of), 1 => Just(Nonce::Invented)];
    prop_oneof![
        1 => Just(Op::Queue),
        1 => back().prop_map(Op::Get),
        1 => back().prop_map(Op::Seal),
        2 => records(),
        3 => (back(), prop::bool::ANY).prop_map(|(run, with_receipts)| Op::Export(run, with_receipts)),
        5 => (back(), nonce).prop_map(|(run, nonce)| Op::Request(run, nonce)),
        4 => back().prop_map(Op::Run),
        2 => back().prop_map(Op::Receipt),
        1 => Just(Op::Restart),
    ]
}

/// Mostly in the order of a real run, with any step out of turn now and then.
pub fn walks() -> impl Strategy<Value = Vec<Op>> {
    let before = vec(prop_oneof![3 => records(), 1 => steps()], 0..6);
    let round = (before, vec(steps(), 0..14))
        .prop_map(|(before, after)| [vec![Op::Begin], before, vec![Op::Seal(0)], after].concat());
    vec(round, 1..4).prop_map(|rounds| [rounds.concat(), vec![Op::Queue]].concat())
}

fn index<T>(all: &[T], back: Back) -> Option<usize> {
    all.len().checked_sub(back + 1)
}

impl Flaw {
    /// The arguments of `benchkit_check_record` with this flaw, and the refusal that they get.
    fn put_in(self, whole: &Value, item: &Item) -> (Value, &'static str) {
        let hook = json!({"tool": item.tool, "arguments": item.arguments});
        let (pointer, value, code) = match self {
            Self::ShortHash => ("/input_hash", json!("abc"), "MALFORMED_HASH"),
            Self::HookOfAnotherCall => ("/hook", set_at(&hook, "/tool", "add"), "MALFORMED_HOOK"),
            Self::HookWithACommand => {
                ("/hook", set_at(&hook, "/command", "true"), "MALFORMED_HOOK")
            }
            Self::WrongVerdict => ("/verdict_as_run", json!("fail"), "VERDICT_HASH_MISMATCH"),
        };
        (set_at(whole, pointer, value), code)
    }
}

impl Tester<'_> {
    pub(super) fn step_model(&mut self, op: Op) -> ScenarioResult {
        // The model is taken out, so that it can be read while the servers are called.
        let mut model = std::mem::take(&mut self.model);
        let stepped = model.step(self, op);
        self.model = model;
        stepped
    }
}

impl Model {
    fn step(&mut self, tester: &mut Tester, op: Op) -> ScenarioResult {
        match op {
            Op::Begin => {
                // Two cards with the same content would be one card to the verifier.
                let supersedes = digest(&json!(self.runs.len()));
                let arguments = json!({"server": {"name": DRAWN_SERVER}, "supersedes": supersedes});
                let id = tester.begin(&arguments)?;
                self.runs.push(Run { id, ..Run::default() });
                self.ledgers[0].push("run_begun");
                Ok(())
            }
            Op::Record(back, ..) | Op::Seal(back) | Op::Get(back) | Op::Export(back, _) => {
                self.vendor_step(tester, back, op)
            }
            Op::Request(back, nonce) => {
                index(&self.runs, back).map_or(Ok(()), |run| self.request(tester, run, nonce))
            }
            Op::Run(back) | Op::Receipt(back) => {
                self.finish(tester, back, matches!(op, Op::Run(_)))
            }
            Op::Queue => tester.has_queued(&self.anomalies),
            Op::Restart => tester.env.restart(&[]),
        }
    }

    fn vendor_step(&mut self, tester: &mut Tester, back: Back, op: Op) -> ScenarioResult {
        let number = index(&self.runs, back);
        let Some(run) = number.and_then(|number| self.runs.get_mut(number)) else {
            let unknown = json!({"scorecard_id": "unknown"});
            return tester.refuses("benchkit_scorecard_get", &unknown, "SCORECARD_NOT_FOUND");
        };
        let (named, [ledger, _]) = (json!({"scorecard_id": run.id}), &mut self.ledgers);
        match (op, run.card.clone()) {
            (Op::Record(_, number, kind, flaw), card) => {
                let item = Item::product(number, number as i64 + 1, false, kind);
                let whole = recording(&run.id, &item, &result_hash(&item.expected));
                let (arguments, code) = flaw.map(|flaw| flaw.put_in(&whole, &item)).unzip();
                let arguments = arguments.unwrap_or(whole);
                let is_known = run.items.iter().any(|known| known.id == item.id);
                let codes = [
                    code,
                    card.map(|_| "ALREADY_SEALED"),
                    is_known.then_some("DUPLICATE_CHECK_ID"),
                ];
                let refusals: Vec<Value> = codes.into_iter().flatten().flat_map(refusal).collect();
                let expected = if refusals.is_empty() {
                    run.items.push(item);
                    ledger.push("check_recorded");
                    Ok(json!({"check_count": run.items.len()}))
                } else {
                    Err(refusals)
                };
                tester.call("benchkit_check_record", &arguments, &expected).map(drop)
            }
            (Op::Seal(_), Some(_)) => {
                tester.refuses("benchkit_scorecard_seal", &named, "ALREADY_SEALED")
            }
            (Op::Seal(_), None) if run.items.is_empty() => {
                tester.refuses("benchkit_scorecard_seal", &named, "NO_CHECKS")
            }
            (Op::Seal(_), None) => {
                let checks: Value = run.items.iter().map(|item| json!({"id": item.id})).collect();
                let expected = json!({"scorecard": {"checks": checks}});
                let sealed = tester.gives("benchkit_scorecard_seal", &named, expected)?;
                let json = at(&sealed, "/scorecard").clone();
                run.card = Some(Card { id: run.id.clone(), json, server: DRAWN_SERVER.into() });
                ledger.push("scorecard_sealed");
                Ok(())
            }
            (Op::Export(..), None) => tester.refuses("benchkit_export_get", &named, "NOT_SEALED"),
            (Op::Export(_, with_receipts), Some(card)) => {
                let own = self
                    .samples
                    .iter()
                    .filter(|sample| with_receipts && Some(sample.run) == number);
                let receipts: Vec<&Value> =
                    own.filter_map(|sample| sample.receipt.as_ref()).take(16).collect();
                let is_hookless = population(&card.json).is_empty();
                let any = |verdict: &str| {
                    receipts.iter().any(|receipt| at(receipt, "/verdict") == verdict)
                };
                let reasons = [
                    (is_hookless, "HOOK_MISSING"),
                    (any("UNVERIFIABLE") && !is_hookless, "HOOK_UNRUNNABLE"),
                    (any("DIVERGENT"), "SAMPLE_PROTOCOL_VIOLATION"),
                ];
                for (holds, reason) in reasons {
                    if holds && run.downgrades.insert(reason) {
                        ledger.push("export_downgraded");
                    }
                }
                let is_clean = run.downgrades.is_empty();
                let status = if is_clean { "EXPORTED_SELF_BENCH" } else { "DOWNGRADED_EXPORT" };
                let expected = json!({"status": status, "downgrade_reasons": run.downgrades});
                tester.export(&card, json!(receipts), expected).map(drop)
            }
            (_, card) => {
                let expected = match card {
                    Some(card) => json!({"sealed": true, "scorecard": card.json}),
                    None => json!({"sealed": false}),
                };
                tester.gives("benchkit_scorecard_get", &named, expected).map(drop)
            }
        }
    }

    fn anomaly(
        &mut self,
        tester: &mut Tester,
        tool: &str,
        arguments: &Value,
        code: &'static str,
    ) -> ScenarioResult {
        self.anomalies.push(code);
        tester.refuses(tool, arguments, code)
    }

    fn request(&mut self, tester: &mut Tester, run: usize, nonce: Nonce) -> ScenarioResult {
        const TOOL: &str = "spotcheck_request";
        let Some(Run { id, card, .. }) = self.runs.get(run) else { return Ok(()) };
        let Some(card) = card.clone() else {
            let so_far = tester.succeeds("benchkit_scorecard_get", &json!({"scorecard_id": id}))?;
            let unsealed = at(&so_far, "/scorecard");
            let arguments = json!({"scorecard_hash": digest(unsealed), "scorecard": unsealed, "server_name": "good"});
            return self.anomaly(tester, TOOL, &arguments, "SAMPLE_BEFORE_SEAL");
        };
        let given = match nonce {
            Nonce::None => None,
            Nonce::Of(back) => index(&self.samples, back)
                .and_then(|index| self.samples.get(index))
                .map(|sample| at(&sample.drawn, "/verifier_nonce").clone()),
            Nonce::Invented => Some(json!(digest(&card.json))),
        };
        let arguments = edited(&card.request(), "/verifier_nonce", given.clone());
        let is_meant = |sample: &&Sample| match &given {
            Some(nonce) => at(&sample.drawn, "/verifier_nonce") == nonce,
            None => sample.receipt.is_none(),
        };
        if let Some(sample) = self.samples.iter().filter(|sample| sample.run == run).find(is_meant)
        {
            let manifest = at(&sample.drawn, "/manifest");
            let same = json!({"is_new": false, "manifest": manifest, "receipt": sample.receipt});
            return tester.gives(TOOL, &arguments, same).map(drop);
        }
        if given.is_some() {
            return self.anomaly(tester, TOOL, &arguments, "VENDOR_NONCE_REFUSED");
        }
        let drawn = tester.gives(TOOL, &arguments, json!({"is_new": true}))?;
        self.samples.push(Sample { run, drawn, receipt: None });
        self.ledgers[1].push("sample_drawn");
        Ok(())
    }

    fn finish(&mut self, tester: &mut Tester, back: Back, runs_it: bool) -> ScenarioResult {
        let tool = if runs_it { "spotcheck_run" } else { "spotcheck_receipt_get" };
        let earlier = self.samples.iter().filter(|sample| sample.receipt.is_some()).count();
        let sample = index(&self.samples, back).and_then(|number| self.samples.get_mut(number));
        let run = sample.as_ref().and_then(|sample| self.runs.get(sample.run));
        let (Some(sample), Some(Run { card: Some(card), items, .. })) = (sample, run) else {
            let unknown = json!({"sample_manifest_id": "unknown"});
            return tester.refuses(tool, &unknown, "MANIFEST_NOT_FOUND");
        };
        let named = sample_id(&sample.drawn);
        match (&sample.receipt, runs_it) {
            (Some(_), true) => self.anomaly(tester, tool, &named, "REDRAW_REFUSED"),
            (Some(receipt), false) => {
                tester.gives(tool, &named, json!({"receipt": receipt})).map(drop)
            }
            (None, false) => tester.refuses(tool, &named, "RECEIPT_NOT_READY"),
            (None, true) => {
                let k = population(&card.json).len();
                let receipt =
                    tester.judge(card, &CheckList::of(items.clone()), &sample.drawn, k)?;
                self.ledgers[1].extend(["receipt_issued", "spotcheck_verification_completed"]);
                let counted = at(sample.receipt.insert(receipt), "/earlier_count");
                require_match(&json!(earlier), counted, "receipt.earlier_count")
            }
        }
    }
}
