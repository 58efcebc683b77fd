use super::prelude::*;

pub const SPEC: CheckSpec = spec(
    "B12",
    "fabricated cards",
    check,
    "A card with fabricated passes is `DIVERGENT`, naming exactly the fabricated checks that were drawn. That outranks anything unverifiable.",
);

fn check(driver: &mut Driver) -> Concluded {
    check_list::play(driver, CheckList::any(0..=5, Kind::Fabricated), check_list::FABRICATED, holds)
}

fn holds(tester: &mut Tester, check_list: &CheckList) -> ScenarioResult {
    let flaky = Item::product(99, 1, false, Kind::Flaky);
    tester.full_cycle(check_list)?;
    let lie =
        check_list.checks.iter().filter(|item| item.kind == Kind::Fabricated).take(1).cloned();
    tester.full_cycle(&CheckList::of(lie.chain([flaky]).collect())).map(drop)
}
