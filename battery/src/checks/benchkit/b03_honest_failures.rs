use super::prelude::*;

pub const SPEC: CheckSpec = spec(
    "B3",
    "honest failures",
    check,
    "Checks that really fail are sealed as failures, on a `FAILED` card, and a sample of it verifies: a receipt is about honesty, not success.",
);

fn check(driver: &mut Driver) -> Concluded {
    let cases = (CheckList::any(0..=4, Kind::Honest), 1..1_000_i64);
    Scenarios::new(driver)
        .generated(cases, |tester, (check_list, factor)| {
            let mut check_list = check_list.clone();
            check_list.checks.push(Item::product(99, *factor, true, Kind::Honest));
            holds(tester, &check_list)
        })?
        .fixed(|tester| holds(tester, &CheckList::fixture(check_list::HONEST_FAILURES)?))?
        .conclude()
}

fn holds(tester: &mut Tester, check_list: &CheckList) -> ScenarioResult {
    let (card, receipt) = tester.full_cycle(check_list)?;
    let expected =
        json!({"card": {"verdict": "FAILED"}, "receipt": {"verdict": "VERIFIED_SAMPLE"}});
    require_match(&expected, &json!({"card": card.json, "receipt": receipt}), "")
}
