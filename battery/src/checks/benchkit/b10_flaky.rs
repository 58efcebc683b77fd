use super::prelude::*;

pub const SPEC: CheckSpec = spec(
    "B10",
    "flaky checks",
    check,
    "A sampled check that is not deterministic is `UNVERIFIABLE` by name, and is not run, even if it would match.",
);

fn check(driver: &mut Driver) -> Concluded {
    check_list::play(driver, CheckList::any(0..=5, Kind::Flaky), check_list::FLAKY, holds)
}

fn holds(tester: &mut Tester, check_list: &CheckList) -> ScenarioResult {
    tester.full_cycle(check_list).map(drop)
}
