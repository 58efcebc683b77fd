use super::prelude::*;

pub const SPEC: CheckSpec = spec(
    "B2",
    "small cards",
    check,
    "If a card has fewer than 30 checks, all are sampled, however few are asked for. The receipt states that sample size and the probabilities that follow from it.",
);

fn check(driver: &mut Driver) -> Concluded {
    check_list::play(driver, CheckList::any(0..=5, Kind::Honest), check_list::SMALL, holds)
}

fn holds(tester: &mut Tester, check_list: &CheckList) -> ScenarioResult {
    let card = tester.seal(check_list)?;
    let drawn = tester.draw(&card.request_with("/sample_size", 1))?;
    tester.judge(&card, check_list, &drawn, check_list.checks.len()).map(drop)
}
