use super::prelude::*;
use super::spec;

pub const SPEC: CheckSpec = spec(
    "B4",
    "replay",
    check,
    "The same card and nonce return the same receipt, also after a restart, and the verification is metered once.",
);

fn check(driver: &mut Driver) -> Concluded {
    Scenarios::new(driver)
        .generated(CheckList::any(0..=2, Kind::Honest), holds)?
        .fixed(|tester| holds(tester, &CheckList::fixture(check_list::SMALL)?))?
        .conclude()
}

fn holds(tester: &mut Tester, check_list: &CheckList) -> ScenarioResult {
    let (card, receipt) = tester.full_cycle(check_list)?;
    let (nonce, same) = (at(&receipt, "/manifest/verifier_nonce"), Ok(json!({"receipt": receipt})));
    for _ in 0..2 {
        tester.call(
            "spotcheck_request",
            &card.request_with("/verifier_nonce", nonce.clone()),
            &same,
        )?;
        tester.call(
            "spotcheck_receipt_get",
            &json!({"sample_manifest_id": at(&receipt, "/manifest/sample_manifest_id")}),
            &same,
        )?;
        tester.env.restart(&[])?;
    }
    // Only our journal shows metering. U7 is `na` for a server without it.
    let Some(store) = tester.store("verifier") else { return Ok(()) };
    let is_metering = |record: &&serde_json::Value| {
        at(record, "/kind") == "spotcheck_verification_completed"
            && at(record, "/verifier_nonce") == nonce
    };
    match store.records("ledger", 0)?.iter().filter(is_metering).count() {
        1 => Ok(()),
        events => {
            fail(&JOURNAL_INCOMPLETE, format!("one verification has {events} metering events"))
        }
    }
}
