use hallmark_runner::{Concluded, Driver, Spec};
use serde_json::json;

use super::lab::wrong;
use super::sheet::{self, Kind, Sheet};
use super::{Lab, Trials, spec};
use crate::checks::product::signing::{self, Key};
use crate::checks::product::{Flow, at};

pub const SPEC: Spec = spec(
    "B1",
    "honest run",
    check,
    "An honest card seals, is sampled by the published draw, matches, and recomputes offline: with the verifier's signature, and then with the vendor's too.",
);

fn check(driver: &mut Driver) -> Concluded {
    Trials::new(driver)
        .generated(Sheet::any(0..=5, Kind::Honest), holds)?
        .fixed(|lab| holds(lab, &Sheet::fixture(sheet::GOOD)?))?
        .conclude()
}

fn holds(lab: &mut Lab, sheet: &Sheet) -> Flow {
    let (card, receipt) = lab.through(sheet)?;
    lab.recompute(
        &card,
        &receipt,
        &Ok(json!({"verdict": "VERIFIED_SAMPLE", "counter_signatures": "partial"})),
    )?;
    let countersigned = json!({"countersignature": {"type": "benchkit.countersign/1", "receipt_hash": at(&receipt, "/record_hash")}});
    let due = json!({"status": "EXPORTED_SELF_BENCH", "receipts": [countersigned]});
    let export = lab.call(
        "benchkit_export_get",
        &json!({"scorecard_id": card.id, "receipts": [receipt]}),
        &Ok(due),
    )?;
    let flaw = signing::flaw(at(&export, "/receipts/0/countersignature"), &Key::Owner.public());
    wrong(flaw.map(|flaw| format!("the countersignature {flaw}")))?;
    lab.recompute(&card, at(&export, "/receipts/0"), &Ok(json!({"counter_signatures": "complete"})))
}
