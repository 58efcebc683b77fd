use super::prelude::*;
use super::spec;

pub const SPEC: CheckSpec = spec(
    "B3",
    "honest failures",
    check,
    "Checks that really fail are sealed as failures, on a `FAILED` card, and a sample of it verifies: a receipt is about honesty, not success.",
);

fn check(driver: &mut Driver) -> Concluded {
    Scenarios::new(driver)
        .generated(
            (CheckList::any(0..=4, Kind::Honest), 1..1_000_i64),
            |tester, (check_list, factor)| {
                holds(
                    tester,
                    &CheckList::of(
                        [
                            check_list.checks.clone(),
                            vec![Item::product(99, *factor, true, Kind::Honest)],
                        ]
                        .concat(),
                    ),
                )
            },
        )?
        .fixed(|tester| holds(tester, &CheckList::fixture(check_list::HONEST_FAILURES)?))?
        .conclude()
}

fn holds(tester: &mut Tester, check_list: &CheckList) -> ScenarioResult {
    let (card, receipt) = tester.full_cycle(check_list)?;
    let expected =
        json!({"card": {"verdict": "FAILED"}, "receipt": {"verdict": "VERIFIED_SAMPLE"}});
    wrong(difference(&expected, &json!({"card": card.json, "receipt": receipt}), ""))
}
