use hallmark_runner::{Concluded, Driver, Spec};
use serde_json::json;

use super::op::Op;
use super::plans::Chain;
use super::terms::Terms;
use super::{Lab, Trials, spec};
use crate::checks::product::Flow;

pub const SPEC: Spec = spec(
    "S1",
    "valid chains",
    check,
    "Chains of 1 to 8 links, each with no more than the one before, are checked and recorded. Their last nodes verify with no flag, and so does the ledger.",
);

fn check(driver: &mut Driver) -> Concluded {
    let of_depth =
        |links| Chain { root: Terms { depth: 8, ..Terms::usual() }, ..Chain::usual(links) };
    Trials::new(driver)
        .generated(Chain::any(1..=8), accepted)?
        .fixed(|lab| (1..=8).try_for_each(|links| accepted(lab, &of_depth(links))))?
        .conclude()
}

fn accepted(lab: &mut Lab, chain: &Chain) -> Flow {
    let (_, last) = chain.grow(lab)?;
    lab.step(Op::Verify(last))?.has(json!({"verdict": "VERIFIED", "unchecked_spawns": []}))?;
    lab.step(Op::View)?.made().map(drop)
}
