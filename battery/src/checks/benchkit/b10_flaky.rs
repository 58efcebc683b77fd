use hallmark_runner::{Concluded, Driver, Spec};

use super::sheet::{self, Kind, Sheet};
use super::{Lab, Trials, spec};
use crate::checks::product::Flow;

pub const SPEC: Spec = spec(
    "B10",
    "flaky checks",
    check,
    "A sampled check that is not deterministic is `UNVERIFIABLE` by name, and is not run, even if it would match.",
);

fn check(driver: &mut Driver) -> Concluded {
    Trials::new(driver)
        .generated(Sheet::any(0..=5, Kind::Flaky), holds)?
        .fixed(|lab| holds(lab, &Sheet::fixture(sheet::FLAKY)?))?
        .conclude()
}

fn holds(lab: &mut Lab, sheet: &Sheet) -> Flow {
    lab.through(sheet).map(drop)
}
