use hallmark_runner::{Concluded, Driver, Spec};

use super::op::Op;
use super::terms::{Terms, budgets};
use super::{Lab, Trials, spec, walks};
use crate::checks::product::Flow;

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
        .fixed(pages)?
        .conclude()
}

/// More nodes and records than fit on one page.
fn pages(lab: &mut Lab) -> Flow {
    let terms = Terms::usual().with(budgets(300, 300, 300));
    let root = lab.root(&terms)?;
    (0..205).try_for_each(|_| lab.record(root, &terms.child(), None).map(drop))?;
    [Op::Subtree(root), Op::View].into_iter().try_for_each(|op| lab.step(op).map(drop))
}
