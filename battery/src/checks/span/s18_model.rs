use super::prelude::*;

pub const SPEC: CheckSpec = spec(
    "S18",
    "model agreement",
    check,
    "Random sequences of all eleven verbs, clock steps and restarts agree, answer for answer, with a small naive model. Each refusal leaves one receipt and changes nothing else.",
);

fn check(driver: &mut Driver) -> Concluded {
    Scenarios::new(driver)
        .generated(walks::any(), |tester, walk| {
            tester.watch_refusals().and_then(|()| walks::take(tester, walk))
        })?
        .fixed(pages)?
        .conclude()
}

/// More nodes and records than fit on one page.
fn pages(tester: &mut Tester) -> ScenarioResult {
    let terms = Terms::usual().with(budgets(300, 300, 300));
    let root = tester.root(&terms)?;
    (0..205).try_for_each(|_| tester.record(root, &terms.child(), None).map(drop))?;
    [Op::Subtree(root), Op::View].into_iter().try_for_each(|op| tester.step(op).map(drop))
}
