use super::prelude::*;

pub const SPEC: CheckSpec = spec(
    "B9",
    "hookless checks",
    check,
    "A check without a hook (the instructions for running it again) is labelled so, is never sampled and is counted apart. A card that has only such checks is `UNVERIFIABLE`.",
);

fn check(driver: &mut Driver) -> Concluded {
    check_list::play(driver, CheckList::any(0..=5, Kind::Hookless), check_list::HOOKLESS, holds)
}

fn holds(tester: &mut Tester, check_list: &CheckList) -> ScenarioResult {
    tester.full_cycle(check_list)?;
    let hookless =
        check_list.checks.iter().filter(|item| item.kind == Kind::Hookless).cloned().collect();
    tester.full_cycle(&CheckList { checks: hookless, ..check_list.clone() }).map(drop)
}
