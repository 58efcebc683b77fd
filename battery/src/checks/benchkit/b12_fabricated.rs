use hallmark_runner::{Concluded, Driver, Spec};

use super::sheet::{self, Kind, Sheet};
use super::{Lab, Trials, spec};
use crate::checks::product::Flow;

pub const SPEC: Spec = spec(
    "B12",
    "fabricated cards",
    check,
    "A card with fabricated passes is `DIVERGENT`, naming exactly the fabricated checks that were drawn. That outranks anything unverifiable.",
);

fn check(driver: &mut Driver) -> Concluded {
    Trials::new(driver)
        .generated(Sheet::any(0..=5, Kind::Fabricated), holds)?
        .fixed(|lab| holds(lab, &Sheet::fixture(sheet::FABRICATED)?))?
        .conclude()
}

fn holds(lab: &mut Lab, sheet: &Sheet) -> Flow {
    let flaky = sheet::Item::product(99, 1, false, Kind::Flaky);
    lab.through(sheet)?;
    let lie = sheet.checks.iter().filter(|item| item.kind == Kind::Fabricated).take(1).cloned();
    lab.through(&Sheet::of(lie.chain([flaky]).collect())).map(drop)
}
