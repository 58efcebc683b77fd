use super::prelude::*;

pub const SPEC: CheckSpec = spec(
    "B4",
    "replay",
    check,
    "The same card and nonce return the same receipt, also after a restart, and the verification is metered once.",
);

fn check(driver: &mut Driver) -> Concluded {
    check_list::play(driver, CheckList::any(0..=2, Kind::Honest), check_list::SMALL, holds)
}

fn holds(tester: &mut Tester, check_list: &CheckList) -> ScenarioResult {
    let (card, receipt) = tester.full_cycle(check_list)?;
    let nonce = at(&receipt, "/manifest/verifier_nonce");
    let request = card.request_with("/verifier_nonce", nonce.clone());
    let sample = json!({"sample_manifest_id": at(&receipt, "/manifest/sample_manifest_id")});
    for _ in 0..2 {
        tester.gives("spotcheck_request", &request, json!({"receipt": receipt}))?;
        tester.gives("spotcheck_receipt_get", &sample, json!({"receipt": receipt}))?;
        tester.env.restart(&[])?;
    }
    // Only our journal shows metering. U7 is `na` for a server without it.
    let Some(store) = tester.store("verifier") else { return Ok(()) };
    let is_metering = |record: &&Value| {
        at(record, "/kind") == "spotcheck_verification_completed"
            && at(record, "/verifier_nonce") == nonce
    };
    let events = store.records("ledger", 0)?.iter().filter(is_metering).count();
    let problem = format!("one verification has {events} metering events");
    require(events == 1, &JOURNAL_INCOMPLETE, &problem)
}
