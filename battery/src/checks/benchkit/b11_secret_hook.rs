use super::prelude::*;

pub const SPEC: CheckSpec = spec(
    "B11",
    "secret hooks",
    check,
    "A sampled check whose hook needs a secret that the verifier lacks is `UNVERIFIABLE` by name.",
);

fn check(driver: &mut Driver) -> Concluded {
    check_list::play(driver, CheckList::any(0..=5, Kind::Secret), check_list::SECRET_HOOK, holds)
}

fn holds(tester: &mut Tester, check_list: &CheckList) -> ScenarioResult {
    tester.full_cycle(check_list).map(drop)
}
