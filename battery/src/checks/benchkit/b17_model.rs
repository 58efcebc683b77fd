use super::prelude::*;

pub const SPEC: CheckSpec = spec(
    "B17",
    "model agreement",
    check,
    "Random sequences of recording, sealing, sampling, running, exporting and restarting agree with a naive model of the life cycle. A refusal changes nothing.",
);

fn check(driver: &mut Driver) -> Concluded {
    Scenarios::new(driver).generated(model::walks(), |tester, ops| tester.play_all(ops))?.conclude()
}
