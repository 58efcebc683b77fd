use super::{Trials, spec, walks};
use crate::checks::{Concluded, Spec};
use crate::runner::Driver;

pub const SPEC: Spec = spec(
    "S18",
    "model agreement",
    check,
    "Random sequences of all eleven verbs, clock steps and restarts agree, answer for answer, with a small naive model. Each refusal leaves one receipt and changes nothing else.",
);

fn check(driver: &mut Driver) -> Concluded {
    Trials::new(driver)
        .generated(walks::any(), |lab, walk| {
            lab.scrutinise().and_then(|()| walks::take(lab, walk))
        })?
        .conclude()
}
