use super::prelude::*;

pub const SPEC: CheckSpec = spec(
    "B1",
    "honest run",
    check,
    "An honest card is sealed, is sampled by the published algorithm, and matches when the sample is run again. Its receipt can be checked offline: with the verifier's signature, and then with the vendor's too.",
);

fn check(driver: &mut Driver) -> Concluded {
    check_list::play(driver, CheckList::any(0..=5, Kind::Honest), check_list::GOOD, holds)
}

fn holds(tester: &mut Tester, check_list: &CheckList) -> ScenarioResult {
    let (card, receipt) = tester.full_cycle(check_list)?;
    let partial = json!({"verdict": "VERIFIED_SAMPLE", "counter_signatures": "partial"});
    tester.recompute(&card, &receipt, &Ok(partial))?;
    let signature =
        json!({"type": "benchkit.countersign/1", "receipt_hash": at(&receipt, "/record_hash")});
    let expected =
        json!({"status": "EXPORTED_SELF_BENCH", "receipts": [{"countersignature": signature}]});
    let export = tester.export(&card, json!([receipt]), expected)?;
    let flaw = signing::flaw(at(&export, "/receipts/0/countersignature"), &Key::Owner.public());
    fail_on(&WRONG_ANSWER, flaw.map(|flaw| format!("the countersignature {flaw}")))?;
    let complete = json!({"counter_signatures": "complete"});
    tester.recompute(&card, at(&export, "/receipts/0"), &Ok(complete))
}
