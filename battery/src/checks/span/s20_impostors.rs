use hallmark_runner::{Concluded, Driver, Spec};

use super::lab::OK;
use super::op::{Op, Root, RootFlaw};
use super::plans::{Pick, Tree};
use super::terms::{Terms, budgets};
use super::{Lab, Trials, spec};
use crate::checks::product::Flow;

pub const SPEC: Spec = spec(
    "S20",
    "impostors",
    check,
    "A root that its agent signed for itself is refused, and so is an approval that was used before, even after a restart. Under `--node`, a call on an ancestor or a sibling, or to close the node itself, is refused; the node's own subtree works, until it is closed.",
);

const OUTSIDE: &str = "NODE_OUT_OF_SCOPE";

fn check(driver: &mut Driver) -> Concluded {
    let siblings = Tree([0, 0, 1].map(|parent| (Pick(parent), true)).into());
    Trials::new(driver)
        .generated((Tree::any(2..=5), Pick::any()), |lab, (tree, scope)| {
            impostors(lab, tree, *scope)
        })?
        .fixed(|lab| impostors(lab, &siblings, Pick(1)))?
        .conclude()
}

fn impostors(lab: &mut Lab, tree: &Tree, scope: Pick) -> Flow {
    let nodes = tree.plant(lab)?;
    let (root, scope) = (Pick(0).node(&nodes), scope.node(&nodes));
    lab.register(&Root { flaw: Some(RootFlaw::SelfSigned), ..Root::of(&Terms::usual()) })?
        .is("ROOT_NOT_OWNER_SIGNED")?;

    // An agent that kept the approval of wide budgets must not undo a later narrowing with it.
    let widening = Op::SetBudgets(root, Terms::usual().budgets, lab.proof(None));
    lab.step(widening.clone())?.made()?;
    lab.set_budgets(root, budgets(9, 30, 30))?.made()?;
    lab.step(widening.clone())?.is("OWNER_APPROVAL_INVALID")?;
    lab.step(Op::Confine(None))?;
    lab.step(widening)?.is("OWNER_APPROVAL_INVALID")?;

    let checks = nodes.iter().map(|node| lab.probe(*node)?.made()).collect::<Flow<Vec<_>>>()?;
    lab.step(Op::Confine(Some(scope)))?;
    for (&node, check) in nodes.iter().zip(checks) {
        let due = if lab.model.is_within(node, scope) { OK } else { OUTSIDE };
        lab.probe(node)?.is(due)?;
        lab.record(node, &lab.terms(node).child(), Some(check))?.is(due)?;
        for op in [Op::Effective(node), Op::Ancestry(node), Op::Verify(node), Op::Subtree(node)] {
            lab.step(op)?.is(due)?;
        }
    }
    // As a sub-agent would be given it.
    let id = lab.id(scope);
    lab.rig.restart(&["--surface", "agent", "--node", &id])?;
    for &node in &nodes {
        lab.probe(node)?.is(if lab.model.is_within(node, scope) { OK } else { OUTSIDE })?;
    }
    lab.step(Op::Confine(Some(scope)))?;
    let heir = lab.heir(scope)?;
    for &node in nodes.iter().filter(|node| **node != root) {
        lab.step(Op::Close(node))?.is(if node != scope && lab.model.is_within(node, scope) {
            OK
        } else {
            OUTSIDE
        })?;
    }
    lab.step(Op::View)?.is(OUTSIDE)?;
    lab.register(&Root::of(&Terms::usual()))?.is(OUTSIDE)?;
    if scope != root {
        lab.revoke(root)?.is(OUTSIDE)?;
        // Once it is closed, a node cannot go on spawning in the name of its children.
        for op in [Op::Confine(None), Op::Close(scope), Op::Confine(Some(scope))] {
            lab.step(op)?;
        }
        lab.barren(heir, OUTSIDE)?;
    }
    Ok(())
}
