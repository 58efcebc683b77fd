use hallmark_runner::{Concluded, Driver, Spec};

use super::sheet::{self, Kind, Sheet};
use super::{Lab, Trials, spec};
use crate::checks::product::Flow;

pub const SPEC: Spec = spec(
    "B2",
    "small cards",
    check,
    "Of fewer than 30 checks all are sampled, however few are asked for, and the receipt states that k with its own probabilities.",
);

fn check(driver: &mut Driver) -> Concluded {
    Trials::new(driver)
        .generated(Sheet::any(0..=5, Kind::Honest), holds)?
        .fixed(|lab| holds(lab, &Sheet::fixture(sheet::SMALL)?))?
        .conclude()
}

fn holds(lab: &mut Lab, sheet: &Sheet) -> Flow {
    let card = lab.seal(sheet)?;
    let drawn = lab.succeeds("spotcheck_request", &card.request_with("/sample_size", 1))?;
    lab.judge(&card, sheet, &drawn, sheet.checks.len()).map(drop)
}
