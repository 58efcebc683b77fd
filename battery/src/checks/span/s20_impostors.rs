use super::prelude::*;

pub const SPEC: CheckSpec = spec(
    "S20",
    "impostors",
    check,
    "A root that its agent signed for itself is refused, and so is an approval that was used before, even after a restart. Under `--node`, a call on an ancestor or a sibling, or to close the node itself, is refused; the node's own subtree works, until it is closed.",
);

const OUTSIDE: &str = "NODE_OUT_OF_SCOPE";

fn check(driver: &mut Driver) -> Concluded {
    let siblings = Tree([0, 0, 1].map(|parent| (Pick(parent), true)).into());
    Scenarios::new(driver)
        .generated((Tree::any(2..=5), Pick::any()), |tester, (tree, scope)| {
            impostors(tester, tree, *scope)
        })?
        .fixed(|tester| impostors(tester, &siblings, Pick(1)))?
        .conclude()
}

fn impostors(tester: &mut Tester, tree: &Tree, scope: Pick) -> ScenarioResult {
    let nodes = tree.grow_under_new_root(tester)?;
    let (root, scope) = (Pick(0).node(&nodes), scope.node(&nodes));
    let self_signed = Root { flaw: Some(RootFlaw::SelfSigned), ..Root::of(&Terms::usual()) };
    tester.register(&self_signed)?.is("ROOT_NOT_OWNER_SIGNED")?;

    // An agent that kept the approval of wide budgets must not undo a later narrowing with it.
    let widening = Op::SetBudgets(root, Terms::usual().budgets, tester.approval(None));
    tester.step(widening.clone())?.made()?;
    tester.set_budgets(root, budgets(9, 30, 30))?.made()?;
    tester.step(widening.clone())?.is("OWNER_APPROVAL_INVALID")?;
    tester.step(Op::Confine(None))?;
    tester.step(widening)?.is("OWNER_APPROVAL_INVALID")?;

    let checks = nodes.iter().map(|node| tester.check_widest(*node)?.made());
    let checks: Vec<Label> = checks.collect::<ScenarioResult<_>>()?;
    tester.step(Op::Confine(Some(scope)))?;
    for (&node, check) in nodes.iter().zip(checks) {
        let expected = if tester.model.is_within(node, scope) { OK } else { OUTSIDE };
        tester.check_widest(node)?.is(expected)?;
        tester.record_widest(node, Some(check))?.is(expected)?;
        for op in [Op::Effective(node), Op::Ancestry(node), Op::Verify(node), Op::Subtree(node)] {
            tester.step(op)?.is(expected)?;
        }
    }
    // As a sub-agent would be given it.
    let id = tester.id(scope);
    tester.env.restart(&["--surface", "agent", "--node", &id])?;
    for &node in &nodes {
        let expected = if tester.model.is_within(node, scope) { OK } else { OUTSIDE };
        tester.check_widest(node)?.is(expected)?;
    }
    tester.step(Op::Confine(Some(scope)))?;
    let child = tester.spawn_widest(scope)?;
    for &node in nodes.iter().filter(|node| **node != root) {
        let is_beneath = node != scope && tester.model.is_within(node, scope);
        tester.step(Op::Close(node))?.is(if is_beneath { OK } else { OUTSIDE })?;
    }
    tester.step(Op::View)?.is(OUTSIDE)?;
    tester.register(&Root::of(&Terms::usual()))?.is(OUTSIDE)?;
    if scope != root {
        tester.revoke(root)?.is(OUTSIDE)?;
        // Once it is closed, a node cannot go on spawning in the name of its children.
        for op in [Op::Confine(None), Op::Close(scope), Op::Confine(Some(scope))] {
            tester.step(op)?;
        }
        tester.cannot_spawn(child, OUTSIDE)?;
    }
    Ok(())
}
