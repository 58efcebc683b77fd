//! A small tree, and a call of each tool that succeeds on it.

use serde_json::{Value, json};

use super::Lab;
use super::op::{Op, Root};
use super::terms::{Terms, budgets};
use crate::checks::product::{Flow, at};

pub type Call = (&'static str, Value);

/// None is made yet. Each succeeds whichever of the others went before it.
pub fn working(lab: &mut Lab) -> Flow<Vec<Call>> {
    let terms = Terms::usual().with(budgets(10_000, 10_000, 10_000));
    let root = lab.root(&terms)?;
    let [kept, closed, revoked] = [lab.heir(root)?, lab.heir(root)?, lab.heir(root)?];
    let (label, child, proof) = (lab.fresh(), terms.child(), lab.proof(None));
    let chain = at(&lab.step(Op::Ancestry(kept))?.data()?, "/chain").clone();
    let ops = [
        Op::Check { label, parent: root, child: child.clone() },
        Op::Record { label, parent: root, child, check: None },
        Op::Close(closed),
        Op::Ancestry(kept),
        Op::Effective(kept),
        Op::Verify(kept),
        Op::Register(label, Root::of(&terms)),
        Op::Revoke(revoked, proof),
        Op::SetBudgets(kept, budgets(1, 2, 3), proof),
        Op::Subtree(root),
        Op::View,
    ];
    let mut calls = ops.iter().map(|op| lab.request(op)).collect::<Flow<Vec<Call>>>()?;
    calls.push(("chain_verify", json!({"chain": chain})));
    Ok(calls)
}
