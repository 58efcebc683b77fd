use hallmark_runner::{Concluded, Driver, Spec};

use super::sheet::{self, Kind, Sheet};
use super::{Lab, Trials, spec};
use crate::checks::product::Flow;

pub const SPEC: Spec = spec(
    "B9",
    "hookless checks",
    check,
    "A check without a hook is labelled so, is never sampled and is counted apart. A card of none but such checks is `UNVERIFIABLE`.",
);

fn check(driver: &mut Driver) -> Concluded {
    Trials::new(driver)
        .generated(Sheet::any(0..=5, Kind::Hookless), holds)?
        .fixed(|lab| holds(lab, &Sheet::fixture(sheet::HOOKLESS)?))?
        .conclude()
}

fn holds(lab: &mut Lab, sheet: &Sheet) -> Flow {
    lab.through(sheet)?;
    let hookless =
        sheet.checks.iter().filter(|item| item.kind == Kind::Hookless).cloned().collect();
    lab.through(&Sheet { checks: hookless, ..sheet.clone() }).map(drop)
}
