use hallmark_core::Fault;
use hallmark_runner::{Concluded, Driver, Spec};
use serde_json::json;

use super::sheet::{self, Kind, Sheet};
use super::{Lab, Trials, spec};
use crate::checks::product::rules::JOURNAL_INCOMPLETE;
use crate::checks::product::{Flow, at};

pub const SPEC: Spec = spec(
    "B4",
    "replay",
    check,
    "The same card and nonce return the same receipt, also after a restart, and the verification is metered once.",
);

fn check(driver: &mut Driver) -> Concluded {
    Trials::new(driver)
        .generated(Sheet::any(0..=2, Kind::Honest), holds)?
        .fixed(|lab| holds(lab, &Sheet::fixture(sheet::SMALL)?))?
        .conclude()
}

fn holds(lab: &mut Lab, sheet: &Sheet) -> Flow {
    let (card, receipt) = lab.through(sheet)?;
    let (nonce, same) = (at(&receipt, "/manifest/verifier_nonce"), Ok(json!({"receipt": receipt})));
    for _ in 0..2 {
        lab.call("spotcheck_request", &card.request_with("/verifier_nonce", nonce.clone()), &same)?;
        lab.call(
            "spotcheck_receipt_get",
            &json!({"sample_manifest_id": at(&receipt, "/manifest/sample_manifest_id")}),
            &same,
        )?;
        lab.rig.restart(&[])?;
    }
    // Only our journal shows metering. U7 is `na` for a server without it.
    let Some(store) = lab.store("verifier") else { return Ok(()) };
    let is_metering = |record: &&serde_json::Value| {
        at(record, "/kind") == "spotcheck_verification_completed"
            && at(record, "/verifier_nonce") == nonce
    };
    match store.records("ledger", 0)?.iter().filter(is_metering).count() {
        1 => Ok(()),
        events => Err(Fault::new(
            &JOURNAL_INCOMPLETE,
            format!("one verification has {events} metering events"),
        )
        .into()),
    }
}
