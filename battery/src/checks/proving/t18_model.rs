use hallmark_runner::{Concluded, Driver, Spec};

use super::{Trials, model, spec};
use crate::checks::product::trials::Bench;

pub const SPEC: Spec = spec(
    "T18",
    "model",
    check,
    "Random sequences of calls, freezes, revocations, waits and restarts get the answers of a naive model: every refusal, every byte read, and every count.",
);

fn check(driver: &mut Driver) -> Concluded {
    Trials::new(driver)
        .on_boards(model::walks(), |lab, walk| walk.iter().try_for_each(|op| lab.play(op)))?
        .conclude_on_boards()
}
