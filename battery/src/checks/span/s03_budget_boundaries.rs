use hallmark_runner::{Concluded, Driver, Spec};
use serde_json::json;

use super::lab::OK;
use super::model::name;
use super::op::{Label, Op};
use super::terms::{Terms, budgets};
use super::{Lab, Trials, spec};
use crate::checks::product::Flow;
use crate::checks::product::rig::Moment;

pub const SPEC: Spec = spec(
    "S3",
    "budget boundaries",
    check,
    "Under a budget of N children, descendants or spawns an hour, the Nth passes and the next is refused. Closing frees exactly one slot, once, and refunds no rate. A root cannot be closed.",
);

const FULL: &str = "SPAWN_BUDGET_EXHAUSTED";
const TOO_FAST: &str = "SPAWN_RATE_EXCEEDED";

fn check(driver: &mut Driver) -> Concluded {
    Trials::new(driver)
        .generated(
            (0..5_u64, 0..5_u64, 0..5_u64, 0..500_i64),
            |lab, &(children, descendants, rate, gap)| {
                direct(lab, children)?;
                subtree(lab, descendants)?;
                hourly(lab, rate, gap)
            },
        )?
        .fixed(|lab| {
            direct(lab, 2).and_then(|()| subtree(lab, 3)).and_then(|()| hourly(lab, 2, 30))
        })?
        .conclude()
}

fn direct(lab: &mut Lab, limit: u64) -> Flow {
    let root = lab.root(&Terms::usual().with(budgets(limit, 40, 50)))?;
    let children = (0..limit).map(|_| lab.heir(root)).collect::<Flow<Vec<Label>>>()?;
    is_full_until_closed(lab, root, children.first(), "direct")
}

/// Two children, and the rest beneath the first.
fn subtree(lab: &mut Lab, limit: u64) -> Flow {
    let root = lab.root(&Terms::usual().with(budgets(10, limit, 50)))?;
    let mut nodes: Vec<Label> = Vec::new();
    for _ in 0..limit {
        nodes.push(lab.heir(nodes.first().copied().filter(|_| nodes.len() >= 2).unwrap_or(root))?);
    }
    is_full_until_closed(lab, root, nodes.last(), "subtree")
}

fn is_full_until_closed(lab: &mut Lab, root: Label, spare: Option<&Label>, budget: &str) -> Flow {
    lab.barren(root, FULL)?.has(json!({"budget": budget, "node_id": name(root)}))?;
    lab.step(Op::Close(root))?.is("ROOT_CLOSE_INVALID")?;
    let Some(&spare) = spare else { return Ok(()) };
    lab.step(Op::Close(spare))?.has(json!({"freed_subtree_slots": 1}))?;
    lab.step(Op::Close(spare))?.is("NODE_ALREADY_CLOSED")?;
    lab.barren(spare, "PARENT_CLOSED")?;
    lab.step(Op::Subtree(root))?;
    lab.heir(root)?;
    lab.barren(root, FULL).map(drop)
}

fn hourly(lab: &mut Lab, limit: u64, gap: Moment) -> Flow {
    let root = lab.root(&Terms::usual().with(budgets(10, 40, limit)))?;
    for _ in 0..limit {
        let child = lab.heir(root)?;
        lab.step(Op::Close(child))?;
        lab.clock(lab.model.now + gap)?;
    }
    lab.barren(root, TOO_FAST)?;
    lab.clock(3_601)?;
    lab.probe(root)?.is(if limit == 0 { TOO_FAST } else { OK }).map(drop)
}
