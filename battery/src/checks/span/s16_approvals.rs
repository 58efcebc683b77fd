use super::prelude::*;

pub const SPEC: CheckSpec = spec(
    "S16",
    "owner approvals",
    check,
    "`root_revoke` and `budget_set` refuse an approval that is missing, a bare string, by another key, expired, tampered with, or for another action, node or budgets, and change nothing. A genuine one works, and lifts no node above its parent and no root above its artifact.",
);

fn check(driver: &mut Driver) -> Concluded {
    let cases = (Chain::any(0..=2), Pick::any(), [0..30_u64, 0..30, 0..30]);
    Scenarios::new(driver)
        .generated(cases, |tester, (chain, target, [children, subtree, rate])| {
            gated(tester, chain, *target, budgets(*children, *subtree, *rate))
        })?
        .fixed(|tester| gated(tester, &Chain::usual(1), Pick(0), budgets(1, 40, 50)))?
        .conclude()
}

fn gated(tester: &mut Tester, chain: &Chain, target: Pick, narrower: Budgets) -> ScenarioResult {
    let (nodes, last) = chain.grow(tester)?;
    let node = target.node(&nodes);
    let parent = Pick((target.0 % nodes.len()).saturating_sub(1)).node(&nodes);
    tester.watch_refusals()?;
    for &flaw in ApprovalFlaw::VARIANTS {
        tester.step(Op::Revoke(node, tester.approval(Some(flaw))))?.is(flaw.code())?;
        tester.step(Op::SetBudgets(node, narrower, tester.approval(Some(flaw))))?.is(flaw.code())?;
    }
    let ceiling = tester.terms(parent);
    for row in [Row::Children, Row::Subtree, Row::Rate] {
        tester.set_budgets(node, ceiling.raised(row, &ceiling, 1).budgets)?.is(row.code())?;
    }
    // Narrowing binds future spawns only, so the links that were made before it still verify.
    for budgets in [narrower, ceiling.budgets] {
        tester.set_budgets(node, budgets)?.made()?;
        tester.step(Op::Effective(node))?.has(json!({"budgets_path_minimum": budgets.json()}))?;
        tester.step(Op::Verify(last))?.has(json!({"verdict": "VERIFIED"}))?;
        tester.step(Op::Present(last))?;
    }
    // A link that was lifted can give more than it began with, and its chain must still verify.
    let child = tester.spawn_widest(node)?;
    tester.step(Op::Present(child))?;
    tester.revoke(node)?.made().map(drop)
}
