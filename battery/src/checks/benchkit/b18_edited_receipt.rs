use super::prelude::*;

pub const SPEC: CheckSpec = spec(
    "B18",
    "edited receipts",
    check,
    "Any edit to a receipt, its manifest or an outcome fails to recompute. One that its verifier signs again still fails, at the step that it breaks: an extra or missing outcome, a verdict, a probability, the sample or the card.",
);

const STEPS: [&str; 8] =
    ["format", "seal", "draw", "outcome-chain", "outcomes", "verdict", "arithmetic", "signatures"];

fn check(driver: &mut Driver) -> Concluded {
    let cases = (CheckList::any(0..=2, Kind::Fabricated), any_mutations());
    Scenarios::new(driver)
        .generated(cases, |tester, (check_list, mutations)| {
            let (card, receipt) = tester.full_cycle(check_list)?;
            let edits = each_mutated(&receipt, mutations);
            edits.iter().try_for_each(|edit| fails(tester, &card, edit, &STEPS))
        })?
        .fixed(signed_again)?
        .conclude()
}

fn fails(tester: &mut Tester, card: &Card, receipt: &Value, steps: &[&str]) -> ScenarioResult {
    let expected =
        steps.iter().flat_map(|step| refusal(&format!("BENCHKIT_VERIFY_FAIL:{step}"))).collect();
    tester.unrecorded(|tester| tester.recompute(card, receipt, &Err(expected)))
}

fn signed_again(tester: &mut Tester) -> ScenarioResult {
    let lies = (0..2).map(|number| Item::product(number, 1, false, Kind::Fabricated));
    let (card, receipt) = tester.full_cycle(&CheckList::of(lies.collect()))?;
    let other = tester.seal(&CheckList::passing(2))?;
    for pointer in pointers(&receipt) {
        fails(tester, &card, &mutated(&receipt, &pointer, false), &STEPS)?;
    }
    let divergent = json!({"verdict": "DIVERGENT", "signer": Key::Stranger.public()});
    tester.recompute(&card, &resigned(&receipt), &Ok(divergent))?;
    let set = |pointer, value: Value| resigned(&set_at(&receipt, pointer, value));
    let without = |pointer| resigned(&mutated(&receipt, pointer, true));
    let countersigned = |key: Key, hash: &Value| {
        let signature = key.sign(&json!({"type": "benchkit.countersign/1", "receipt_hash": hash}));
        set_at(&receipt, "/countersignature", signature)
    };
    let objection = json!([{"check_id": "server", "result": "unverifiable"}]);
    let reversed = items(&receipt, "/manifest/sampled_check_ids").iter().rev().cloned().collect();
    let other_head = mutated(&resigned(&receipt), "/rerun_head_hash", false);
    for (edit, step) in [
        (set("/manifest/sampled_check_ids", reversed), "draw"),
        (without("/manifest/sampled_check_ids/1"), "draw"),
        (mutated(&receipt, "/outcomes/0/observed_output_hash", false), "outcome-chain"),
        (Key::Stranger.sign(&other_head), "outcome-chain"),
        (resigned(&mutated(&receipt, "/outcomes", false)), "outcomes"),
        (without("/outcomes/1"), "outcomes"),
        (set("/verdict", json!("VERIFIED_SAMPLE")), "verdict"),
        (set("/outcomes/0/result", json!("match")), "verdict"),
        (without("/mismatched_check_ids/0"), "verdict"),
        (set("/manifest/objections", objection), "verdict"),
        (set("/detection_probability", json!("0.957608")), "arithmetic"),
        (set("/sample_size_k", json!(30)), "arithmetic"),
        (Key::Stranger.sign(&receipt), "signatures"),
        (set_at(&receipt, "/counter_signatures", "complete"), "signatures"),
        (countersigned(Key::Stranger, at(&receipt, "/record_hash")), "signatures"),
        (countersigned(Key::Owner, at(&receipt, "/rerun_head_hash")), "signatures"),
    ] {
        fails(tester, &card, &edit, &[step])?;
    }
    fails(tester, &other, &receipt, &["seal"])
}
