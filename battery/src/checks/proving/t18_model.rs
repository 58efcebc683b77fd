use super::prelude::*;

pub const SPEC: CheckSpec = spec(
    "T18",
    "model",
    check,
    "Random sequences of calls, freezes, revocations, waits and restarts get the answers of a naive model: every refusal, every byte read, and every count.",
);

fn check(driver: &mut Driver) -> Concluded {
    Scenarios::new(driver)
        .on_boards(model::walks(), |tester, walk| tester.play_all(walk))?
        .conclude_on_boards()
}
