use hallmark_runner::{Concluded, Driver, Spec};
use serde_json::json;

use super::op::{Op, ProofFlaw};
use super::plans::{Chain, Pick};
use super::terms::{Budgets, Row, budgets};
use super::{Lab, Trials, spec};
use crate::checks::product::Flow;

pub const SPEC: Spec = spec(
    "S16",
    "owner approvals",
    check,
    "`root_revoke` and `budget_set` refuse an approval that is missing, a bare string, by another key, expired, tampered with, or for another action, node or budgets, and change nothing. A genuine one works, and lifts no node above its parent and no root above its artifact.",
);

fn check(driver: &mut Driver) -> Concluded {
    Trials::new(driver)
        .generated(
            (Chain::any(0..=2), Pick::any(), [0..30_u64, 0..30, 0..30]),
            |lab, (chain, target, [children, subtree, rate])| {
                gated(lab, chain, *target, budgets(*children, *subtree, *rate))
            },
        )?
        .fixed(|lab| gated(lab, &Chain::usual(1), Pick(0), budgets(1, 40, 50)))?
        .conclude()
}

fn gated(lab: &mut Lab, chain: &Chain, target: Pick, narrower: Budgets) -> Flow {
    let (nodes, last) = chain.grow(lab)?;
    let (node, parent) =
        (target.node(&nodes), Pick((target.0 % nodes.len()).saturating_sub(1)).node(&nodes));
    lab.scrutinise()?;
    for flaw in ProofFlaw::ALL {
        lab.step(Op::Revoke(node, lab.proof(Some(flaw))))?.is(flaw.code())?;
        lab.step(Op::SetBudgets(node, narrower, lab.proof(Some(flaw))))?.is(flaw.code())?;
    }
    let ceiling = lab.terms(parent);
    for row in [Row::Children, Row::Subtree, Row::Rate] {
        lab.set_budgets(node, ceiling.raised(row, &ceiling, 1).budgets)?.is(row.code())?;
    }
    // Narrowing binds future spawns only, so the links that were made before it still verify.
    for budgets in [narrower, ceiling.budgets] {
        lab.set_budgets(node, budgets)?.made()?;
        lab.step(Op::Effective(node))?.has(json!({"budgets_path_minimum": budgets.json()}))?;
        lab.step(Op::Verify(last))?.has(json!({"verdict": "VERIFIED"}))?;
        lab.step(Op::Present(last))?;
    }
    // A link that was lifted can give more than it began with, and its chain must still verify.
    let heir = lab.heir(node)?;
    lab.step(Op::Present(heir))?;
    lab.revoke(node)?.made().map(drop)
}
