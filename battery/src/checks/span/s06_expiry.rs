use hallmark_runner::{Concluded, Driver, Spec};
use serde_json::json;

use super::op::Op;
use super::terms::{DAY, Terms, budgets};
use super::{Lab, Trials, spec};
use crate::checks::product::Flow;
use crate::checks::product::rig::Moment;

pub const SPEC: Spec = spec(
    "S6",
    "expiry",
    check,
    "A child cannot outlive its parent. A parent spawns until the second before its `exp`, and not from then on, even with a check taken earlier. An expired node holds its slot until it is closed.",
);

const EXPIRED: &str = "PARENT_MANDATE_EXPIRED";

fn check(driver: &mut Driver) -> Concluded {
    let spans = (1..9 * DAY, 1..9 * DAY, 1..DAY, 0..DAY);
    Trials::new(driver)
        .generated(spans, |lab, &(life, longer, over, late)| {
            expire(lab, life, life + longer, over, late)
        })?
        .fixed(|lab| expire(lab, 5 * DAY, 6 * DAY, DAY, DAY))?
        .fixed(|lab| expire(lab, 492 * DAY - 1, 492 * DAY, 1, 0))?
        .conclude()
}

fn expire(
    lab: &mut Lab,
    childs_end: Moment,
    roots_end: Moment,
    over: Moment,
    late: Moment,
) -> Flow {
    let terms = Terms { exp: roots_end, ..Terms::usual() }.with(budgets(1, 40, 50));
    let root = lab.root(&terms)?;
    lab.barred(
        root,
        &Terms { exp: roots_end + over, ..terms.child() },
        "MANDATE_AMPLIFICATION_EXPIRY",
    )?;
    let child = lab.spawn(root, &Terms { exp: childs_end, ..terms.child() })?;

    lab.clock(childs_end - 1)?;
    let earlier = lab.probe(child)?.made()?;
    lab.clock(childs_end)?;
    lab.barren(child, EXPIRED)?;
    lab.record(child, &lab.terms(child).child(), Some(earlier))?.is(EXPIRED)?;
    lab.step(Op::Verify(child))?.has(json!({"verdict": "NODE_EXPIRED"}))?;
    lab.probe(root)?.is("SPAWN_BUDGET_EXHAUSTED")?;

    lab.clock(roots_end + late)?;
    lab.barren(child, EXPIRED)?;
    lab.barren(root, EXPIRED)?;
    lab.step(Op::Close(child))?.made().map(drop)
}
