use hallmark_runner::{Concluded, Driver, Spec};

use super::sheet::{self, Kind, Sheet};
use super::{Lab, Trials, spec};
use crate::checks::product::Flow;

pub const SPEC: Spec = spec(
    "B11",
    "secret hooks",
    check,
    "A sampled check whose hook needs a secret that the verifier lacks is `UNVERIFIABLE` by name.",
);

fn check(driver: &mut Driver) -> Concluded {
    Trials::new(driver)
        .generated(Sheet::any(0..=5, Kind::Secret), holds)?
        .fixed(|lab| holds(lab, &Sheet::fixture(sheet::SECRET_HOOK)?))?
        .conclude()
}

fn holds(lab: &mut Lab, sheet: &Sheet) -> Flow {
    lab.through(sheet).map(drop)
}
