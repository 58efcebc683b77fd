use hallmark_runner::{Concluded, Driver, Spec};

use super::{Trials, life, spec};
use crate::checks::product::trials::Bench;

pub const SPEC: Spec = spec(
    "B17",
    "model agreement",
    check,
    "Random sequences of recording, sealing, sampling, running, exporting and restarting agree with a naive model of the life cycle. A refusal changes nothing.",
);

fn check(driver: &mut Driver) -> Concluded {
    Trials::new(driver)
        .generated(life::walks(), |lab, ops| ops.iter().try_for_each(|op| lab.play(op)))?
        .conclude()
}
