use hallmark_runner::{Concluded, Driver, Spec};
use serde_json::json;

use super::lab::wrong;
use super::sheet::{self, Item, Kind, Sheet};
use super::{Lab, Trials, spec};
use crate::checks::product::Flow;
use crate::checks::product::due::difference;

pub const SPEC: Spec = spec(
    "B3",
    "honest failures",
    check,
    "Checks that really fail are sealed as failures, on a `FAILED` card, and a sample of it verifies: a receipt is about honesty, not success.",
);

fn check(driver: &mut Driver) -> Concluded {
    Trials::new(driver)
        .generated((Sheet::any(0..=4, Kind::Honest), 1..1_000_i64), |lab, (sheet, factor)| {
            holds(
                lab,
                &Sheet::of(
                    [sheet.checks.clone(), vec![Item::product(99, *factor, true, Kind::Honest)]]
                        .concat(),
                ),
            )
        })?
        .fixed(|lab| holds(lab, &Sheet::fixture(sheet::HONEST_FAILURES)?))?
        .conclude()
}

fn holds(lab: &mut Lab, sheet: &Sheet) -> Flow {
    let (card, receipt) = lab.through(sheet)?;
    let due = json!({"card": {"verdict": "FAILED"}, "receipt": {"verdict": "VERIFIED_SAMPLE"}});
    wrong(difference(&due, &json!({"card": card.json, "receipt": receipt}), ""))
}
