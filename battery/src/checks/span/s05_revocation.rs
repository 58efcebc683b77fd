use super::prelude::*;

pub const SPEC: CheckSpec = spec(
    "S5",
    "revocation cascade",
    check,
    "Revoking a node marks exactly its subtree and frees its slots. Nothing beneath it can spawn, even with a check taken earlier; its siblings and ancestors can.",
);

fn check(driver: &mut Driver) -> Concluded {
    let two_branches = Tree([0, 0, 1, 1].map(|parent| (Pick(parent), true)).into());
    let cases = (Tree::any(1..=7), Pick::any(), vec(Pick::any(), 0..3));
    Scenarios::new(driver)
        .generated(cases, |tester, (tree, revoked, closed)| {
            cascade(tester, tree, *revoked, closed)
        })?
        .fixed(|tester| cascade(tester, &two_branches, Pick(1), &[]))?
        .conclude()
}

fn cascade(tester: &mut Tester, tree: &Tree, revoked: Pick, closed: &[Pick]) -> ScenarioResult {
    let nodes = tree.grow_under_new_root(tester)?;
    let revoked = revoked.node(&nodes);
    let earlier = tester.check_widest(revoked)?.made()?;
    let closed: Vec<Label> =
        closed.iter().map(|pick| pick.node(nodes.get(1..).unwrap_or_default())).collect();
    closed.iter().try_for_each(|node| tester.step(Op::Close(*node)).map(drop))?;
    tester.revoke(revoked)?.made()?;
    tester.record_widest(revoked, Some(earlier))?.is("PARENT_MANDATE_REVOKED")?;
    for &node in &nodes {
        if tester.model.is_within(node, revoked) {
            tester.cannot_spawn(node, "PARENT_MANDATE_REVOKED")?;
        } else {
            let expected = if closed.contains(&node) { "PARENT_CLOSED" } else { OK };
            tester.check_widest(node)?.is(expected)?;
        }
        tester.step(Op::Effective(node))?;
    }
    tester.step(Op::Subtree(Pick(0).node(&nodes)))?;
    tester.step(Op::Verify(revoked)).map(drop)
}
