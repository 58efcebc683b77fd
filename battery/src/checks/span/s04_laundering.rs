use hallmark_runner::{Concluded, Driver, Spec};
use serde_json::json;

use super::model::name;
use super::op::{Label, Op};
use super::plans::{Pick, Tree};
use super::terms::{Terms, budgets};
use super::{Lab, Trials, spec};
use crate::checks::product::Flow;

pub const SPEC: Spec = spec(
    "S4",
    "chain laundering",
    check,
    "However spawns are spread over siblings and grandchildren, an ancestor's `max_subtree` binds at its true count, and the refusal names that ancestor. A closed node's open descendants stay counted.",
);

fn check(driver: &mut Driver) -> Concluded {
    let split = Tree([0, 0, 1, 2].map(|parent| (Pick(parent), true)).into());
    Trials::new(driver)
        .generated((0..3_usize, Tree::any(2..=7), Pick::any()), |lab, (above, tree, closed)| {
            launder(lab, *above, tree, *closed)
        })?
        .fixed(|lab| launder(lab, 0, &split, Pick(0)))?
        .conclude()
}

/// The node whose budget `tree` fills has `above` roomier ancestors.
fn launder(lab: &mut Lab, above: usize, tree: &Tree, closed: Pick) -> Flow {
    let (roomy, limit) = (Terms { depth: 12, ..Terms::usual() }, tree.0.len() as u64);
    let tight = budgets(10, limit, 50);
    let mut holder = lab.root(&if above == 0 { roomy.with(tight) } else { roomy })?;
    for level in 1..=above {
        let child = lab.terms(holder).child();
        holder = lab.spawn(holder, &if level == above { child.with(tight) } else { child })?;
    }
    let nodes = tree.grow(lab, holder)?;
    lab.scrutinise()?;
    is_full(lab, holder, &nodes, limit)?;
    let closed = closed.node(nodes.get(1..).unwrap_or_default());
    lab.step(Op::Close(closed))?.made()?;
    lab.heir(holder)?;
    let open: Vec<Label> = nodes.into_iter().filter(|node| *node != closed).collect();
    is_full(lab, holder, &open, limit)
}

fn is_full(lab: &mut Lab, holder: Label, parents: &[Label], limit: u64) -> Flow {
    for parent in parents {
        lab.barren(*parent, "SPAWN_BUDGET_EXHAUSTED")?
            .has(json!({"budget": "subtree", "node_id": name(holder)}))?;
    }
    lab.step(Op::Subtree(holder))?.has(json!({"active_descendants": limit})).map(drop)
}
