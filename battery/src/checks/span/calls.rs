//! A small tree, and a call of each tool that succeeds on it.

use super::prelude::*;

pub type Call = (&'static str, Value);

/// None is made yet. Each succeeds whichever of the others went before it.
pub fn working(tester: &mut Tester) -> ScenarioResult<Vec<Call>> {
    let terms = Terms::usual().with(budgets(10_000, 10_000, 10_000));
    let root = tester.root(&terms)?;
    let [kept, closed, revoked] =
        [tester.spawn_widest(root)?, tester.spawn_widest(root)?, tester.spawn_widest(root)?];
    let (label, child, approval) = (tester.fresh(), terms.child(), tester.approval(None));
    let chain = at(&tester.step(Op::Ancestry(kept))?.data()?, "/chain").clone();
    let ops = [
        Op::Check { label, parent: root, child: child.clone() },
        Op::Record { label, parent: root, child, check: None },
        Op::Close(closed),
        Op::Ancestry(kept),
        Op::Effective(kept),
        Op::Verify(kept),
        Op::Register(label, Root::of(&terms)),
        Op::Revoke(revoked, approval),
        Op::SetBudgets(kept, budgets(1, 2, 3), approval),
        Op::Subtree(root),
        Op::View,
    ];
    let mut calls =
        ops.iter().map(|op| tester.request(op)).collect::<ScenarioResult<Vec<Call>>>()?;
    calls.push(("chain_verify", json!({"chain": chain})));
    Ok(calls)
}
