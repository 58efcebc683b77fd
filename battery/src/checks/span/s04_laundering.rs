use super::prelude::*;

pub const SPEC: CheckSpec = spec(
    "S4",
    "chain laundering",
    check,
    "However spawns are spread over siblings and grandchildren, an ancestor's `max_subtree` is enforced at its true count, and the refusal names that ancestor. A closed node's open descendants stay counted.",
);

fn check(driver: &mut Driver) -> Concluded {
    let split = Tree([0, 0, 1, 2].map(|parent| (Pick(parent), true)).into());
    Scenarios::new(driver)
        .generated((0..3_usize, Tree::any(2..=7), Pick::any()), |tester, (above, tree, closed)| {
            launder(tester, *above, tree, *closed)
        })?
        .fixed(|tester| launder(tester, 0, &split, Pick(0)))?
        .conclude()
}

/// The node whose budget `tree` fills has `above` roomier ancestors.
fn launder(tester: &mut Tester, above: usize, tree: &Tree, closed: Pick) -> ScenarioResult {
    let (roomy, limit) = (Terms { depth: 12, ..Terms::usual() }, tree.0.len() as u64);
    let tight = budgets(10, limit, 50);
    let mut holder = tester.root(&if above == 0 { roomy.with(tight) } else { roomy })?;
    for level in 1..=above {
        let child = tester.terms(holder).child();
        holder = tester.spawn(holder, &if level == above { child.with(tight) } else { child })?;
    }
    let nodes = tree.grow(tester, holder)?;
    tester.watch_refusals()?;
    is_full(tester, holder, &nodes, limit)?;
    let closed = closed.node(nodes.get(1..).unwrap_or_default());
    tester.step(Op::Close(closed))?.made()?;
    tester.spawn_widest(holder)?;
    let open: Vec<Label> = nodes.into_iter().filter(|node| *node != closed).collect();
    is_full(tester, holder, &open, limit)
}

fn is_full(tester: &mut Tester, holder: Label, parents: &[Label], limit: u64) -> ScenarioResult {
    for parent in parents {
        let refused = tester.cannot_spawn(*parent, "SPAWN_BUDGET_EXHAUSTED")?;
        refused.has(json!({"budget": "subtree", "node_id": name(holder)}))?;
    }
    tester.step(Op::Subtree(holder))?.has(json!({"active_descendants": limit})).map(drop)
}
