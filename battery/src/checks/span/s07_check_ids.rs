use hallmark_core::Fault;
use hallmark_runner::{Concluded, Driver, Spec};
use serde_json::json;

use super::model::name;
use super::op::{Op, UNKNOWN};
use super::plans::{Chain, Pick};
use super::terms::{Cut, Terms, budgets};
use super::{Lab, Trials, spec};
use crate::checks::product::rules::WRONG_ANSWER;
use crate::checks::product::{Flow, at};

pub const SPEC: Spec = spec(
    "S7",
    "check ids",
    check,
    "A spawn without a check is flagged, warned of, and reported by `chain_verify`. A check id that is unknown, or for another parent or child, is refused and stays usable. A used one is refused with the node that it made.",
);

const UNVERIFIED: &str = "CHAIN_UNVERIFIED";

fn check(driver: &mut Driver) -> Concluded {
    Trials::new(driver)
        .generated((Chain::any(0..=2), Cut::any()), |lab, (chain, cut)| {
            discipline(lab, chain, cut)
        })?
        .fixed(|lab| discipline(lab, &Chain::usual(0), &Cut::default()))?
        .conclude()
}

fn discipline(lab: &mut Lab, chain: &Chain, cut: &Cut) -> Flow {
    let (nodes, top) = chain.grow(lab)?;
    let terms = lab.terms(top).child().with(budgets(1, 5, 5));
    let unchecked = lab.fresh();
    if !at(&lab.record(top, &terms, None)?.data()?, "/warning").is_string() {
        return Err(Fault::new(
            &WRONG_ANSWER,
            "spawn_record: a spawn without a check gets no warning",
        )
        .into());
    }
    let parent = lab.spawn(top, &terms)?;
    for (node, due) in [
        (unchecked, vec![name(unchecked)]),
        (Pick(0).node(&nodes), vec![name(unchecked)]),
        (parent, Vec::new()),
    ] {
        lab.step(Op::Verify(node))?.has(json!({"verdict": "VERIFIED", "unchecked_spawns": due}))?;
    }

    let child = terms.cut(cut).with(budgets(0, 4, 4));
    let child = Terms { caps: [].into(), allow: [].into(), cap: 0, tier: 0, ..child };
    let check = Some(lab.check(parent, &child)?.made()?);
    // Neither is a node's id a check's.
    for bogus in [UNKNOWN, parent] {
        lab.record(parent, &child, Some(bogus))?.is(UNVERIFIED)?;
    }
    lab.record(unchecked, &child, check)?.is(UNVERIFIED)?;
    // Each is a child that the parent could have had.
    let others = [
        Terms { agent: "another", ..child.clone() },
        Terms { caps: terms.caps.clone(), ..child.clone() },
        Terms { cap: terms.cap, ..child.clone() },
        Terms { allow: terms.allow.clone(), ..child.clone() },
        Terms { exp: child.exp - 1, ..child.clone() },
        Terms { tier: terms.tier, ..child.clone() },
        child.with(budgets(1, 4, 4)),
        child.with(budgets(0, 5, 4)),
        child.with(budgets(0, 4, 5)),
    ];
    for other in others.iter().filter(|other| **other != child) {
        lab.record(parent, other, check)?.is(UNVERIFIED)?;
    }
    // It fills the parent's one slot, which must not hide the node from a caller that tries again.
    let made = lab.record(parent, &child, check)?.made()?;
    lab.record(parent, &child, check)?
        .is("CHECK_ALREADY_CONSUMED")?
        .has(json!({"node_id": name(made)}))
        .map(drop)
}
