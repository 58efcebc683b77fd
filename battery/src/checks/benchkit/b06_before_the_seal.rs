use hallmark_runner::{Concluded, Driver, Spec};
use serde_json::json;

use super::sheet::{self, Kind, Sheet};
use super::{Lab, Trials, spec};
use crate::checks::product::signing::digest;
use crate::checks::product::{Flow, at};

pub const SPEC: Spec = spec(
    "B6",
    "sample before the seal",
    check,
    "A card that is not sealed cannot be sampled or exported, and the attempt to sample it is queued.",
);

fn check(driver: &mut Driver) -> Concluded {
    Trials::new(driver)
        .generated(Sheet::any(0..=2, Kind::Honest), holds)?
        .fixed(|lab| holds(lab, &Sheet::fixture(sheet::SMALL)?))?
        .conclude()
}

fn holds(lab: &mut Lab, sheet: &Sheet) -> Flow {
    let named = json!({"scorecard_id": lab.record(sheet)?.0});
    let so_far = lab.call("benchkit_scorecard_get", &named, &Ok(json!({"sealed": false})))?;
    let request = json!({"scorecard_hash": digest(&so_far), "scorecard": at(&so_far, "/scorecard"), "server_name": sheet.server});
    lab.refuses("spotcheck_request", &request, "SAMPLE_BEFORE_SEAL")?;
    lab.refuses("benchkit_export_get", &named, "NOT_SEALED")?;
    lab.has_queued(&["SAMPLE_BEFORE_SEAL"])
}
