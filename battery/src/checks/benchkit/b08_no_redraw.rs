use hallmark_host::process::Victim;
use hallmark_runner::{Concluded, Driver, Spec};
use serde_json::{Value, json};

use super::lab::wrong;
use super::sheet::{self, Kind, Sheet};
use super::{Lab, Trials, spec};
use crate::checks::product::due::difference;
use crate::checks::product::{Flow, at};

pub const SPEC: Spec = spec(
    "B8",
    "no re-draw",
    check,
    "A kill after the draw resumes the same sample. A nonce is never drawn or run again, and a new draw names the earlier verdicts on that card and on its vendor's others of the same server.",
);

fn check(driver: &mut Driver) -> Concluded {
    Trials::new(driver)
        .generated(Sheet::any(0..=2, Kind::Fabricated), holds)?
        .fixed(|lab| holds(lab, &Sheet::fixture(sheet::SMALL)?))?
        .conclude()
}

fn holds(lab: &mut Lab, sheet: &Sheet) -> Flow {
    let card = lab.seal(sheet)?;
    let drawn = lab.succeeds("spotcheck_request", &card.request())?;
    lab.rig.server(1)?.kill(Victim::All, &[])?;
    lab.rig.remark("the verifier is killed");
    lab.rig.restart(&[])?;
    lab.call(
        "spotcheck_request",
        &card.request(),
        &Ok(json!({"manifest": at(&drawn, "/manifest")})),
    )?;
    let first = lab.judge(&card, sheet, &drawn, sheet.checks.len())?;

    lab.refuses(
        "spotcheck_run",
        &json!({"sample_manifest_id": at(&drawn, "/sample_manifest_id")}),
        "REDRAW_REFUSED",
    )?;
    let elsewhere = super::lab::Card { server: "good".into(), ..card.clone() };
    lab.refuses(
        "spotcheck_request",
        &elsewhere.request_with("/verifier_nonce", at(&drawn, "/verifier_nonce").clone()),
        "REDRAW_REFUSED",
    )?;
    lab.has_queued(&["REDRAW_REFUSED"; 2])?;

    let named = |receipt: &Value| json!({"receipt_hash": at(receipt, "/record_hash"), "verdict": at(receipt, "/verdict")});
    let second = lab.spotcheck(&card, sheet)?;
    wrong(difference(&json!({"earlier_verdicts": [named(&first)]}), &second, "receipt"))?;
    // A vendor who is caught cannot start afresh by sealing another card.
    let (_, third) = lab.through(&Sheet { server: sheet.server.clone(), ..Sheet::passing(1) })?;
    wrong(difference(&json!({"earlier_count": 2}), &third, "receipt"))
}
