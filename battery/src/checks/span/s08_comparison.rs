use hallmark_core::Fault;
use hallmark_runner::{Concluded, Driver, Spec};

use super::op::Op;
use super::plans::Chain;
use super::terms::{Cut, Terms, budgets};
use super::{Lab, Trials, spec};
use crate::checks::product::rules::JOURNAL_INCOMPLETE;
use crate::checks::product::{Flow, at, items};

pub const SPEC: Spec = spec(
    "S8",
    "complete comparison",
    check,
    "A passing check cites all nine rows in order, each with both values and a verdict. The ledger's `ChainLink` holds the identical comparison, and says who acted on what authority.",
);

const PROVENANCE: [&str; 7] =
    ["record_id", "seq", "prev_hash", "record_hash", "actor", "authority_ref", "source_refs"];

fn check(driver: &mut Driver) -> Concluded {
    let narrower = Terms { cap: 777, tier: 1, ..Terms::usual().child() }.with(budgets(10, 40, 7));
    Trials::new(driver)
        .generated((Chain::any(0..=3), Cut::any()), |lab, (chain, cut)| {
            cited(lab, chain, |held| held.cut(cut))
        })?
        .fixed(|lab| cited(lab, &Chain::usual(0), |_| narrower.clone()))?
        .conclude()
}

fn cited(lab: &mut Lab, chain: &Chain, child: impl Fn(Terms) -> Terms) -> Flow {
    let (_, parent) = chain.grow(lab)?;
    let answer = lab.check(parent, &child(lab.terms(parent)))?.data()?;
    let view = lab.step(Op::View)?.data()?;
    let record = items(&view, "/records").last().cloned().unwrap_or_default();
    let flaw = match PROVENANCE
        .iter()
        .find(|member| record.get(member).is_none_or(|value| value.is_null()))
    {
        Some(member) => format!("has no {member}"),
        None if at(&record, "/kind") != "ChainLink" => "is no ChainLink".to_owned(),
        None if at(&record, "/comparison") != at(&answer, "/comparison") => {
            "holds another comparison than the answer".to_owned()
        }
        None if at(&record, "/authority_ref") != at(&view, "/records/0/artifact/record_hash") => {
            "does not name its root's artifact as its authority".to_owned()
        }
        None => return Ok(()),
    };
    Err(Fault::new(&JOURNAL_INCOMPLETE, format!("the ledger's record of a check {flaw}")).into())
}
