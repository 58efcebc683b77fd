use hallmark_runner::{Concluded, Driver, Spec};
use proptest::collection::vec;

use super::lab::OK;
use super::op::{Label, Op};
use super::plans::{Pick, Tree};
use super::{Lab, Trials, spec};
use crate::checks::product::Flow;

pub const SPEC: Spec = spec(
    "S5",
    "revocation cascade",
    check,
    "Revoking a node marks exactly its subtree and frees its slots. Nothing beneath it can spawn, even with a check taken earlier; its siblings and ancestors can.",
);

fn check(driver: &mut Driver) -> Concluded {
    let two_branches = Tree([0, 0, 1, 1].map(|parent| (Pick(parent), true)).into());
    Trials::new(driver)
        .generated(
            (Tree::any(1..=7), Pick::any(), vec(Pick::any(), 0..3)),
            |lab, (tree, victim, closed)| cascade(lab, tree, *victim, closed),
        )?
        .fixed(|lab| cascade(lab, &two_branches, Pick(1), &[]))?
        .conclude()
}

fn cascade(lab: &mut Lab, tree: &Tree, victim: Pick, closed: &[Pick]) -> Flow {
    let nodes = tree.plant(lab)?;
    let victim = victim.node(&nodes);
    let earlier = lab.probe(victim)?.made()?;
    let closed: Vec<Label> =
        closed.iter().map(|pick| pick.node(nodes.get(1..).unwrap_or_default())).collect();
    closed.iter().try_for_each(|node| lab.step(Op::Close(*node)).map(drop))?;
    lab.revoke(victim)?.made()?;
    lab.record(victim, &lab.terms(victim).child(), Some(earlier))?.is("PARENT_MANDATE_REVOKED")?;
    for &node in &nodes {
        match lab.model.is_within(node, victim) {
            true => lab.barren(node, "PARENT_MANDATE_REVOKED")?,
            false => {
                lab.probe(node)?.is(if closed.contains(&node) { "PARENT_CLOSED" } else { OK })?
            }
        };
        lab.step(Op::Effective(node))?;
    }
    lab.step(Op::Subtree(Pick(0).node(&nodes)))?;
    lab.step(Op::Verify(victim)).map(drop)
}
