use hallmark_runner::{Concluded, Driver, Spec};
use proptest::prelude::*;

use super::op::Label;
use super::plans::Chain;
use super::terms::{Cut, DAY, Row, Terms};
use super::{Lab, Trials, spec};
use crate::checks::product::Flow;

pub const SPEC: Spec = spec(
    "S2",
    "amplification",
    check,
    "A child with more than its parent in any of the nine rows is refused by the name of the first such row, checked or not. The refusal leaves one receipt, with the comparison, and changes nothing else.",
);

fn check(driver: &mut Driver) -> Concluded {
    let by = prop_oneof![Just(1), 1..900_u64];
    Trials::new(driver)
        .generated((Chain::any(0..=3), Cut::any(), by), |lab, (chain, cut, by)| {
            let (_, parent) = chain.grow(lab)?;
            each_row(lab, parent, &lab.terms(parent).cut(cut), |_| *by)
        })?
        .fixed(|lab| {
            let root = lab.root(&Terms::usual())?;
            each_row(lab, root, &Terms::usual().child(), |row| {
                if row == Row::Exp { DAY.unsigned_abs() } else { 1 }
            })
        })?
        .conclude()
}

fn each_row(lab: &mut Lab, parent: Label, child: &Terms, by: impl Fn(Row) -> u64) -> Flow {
    let held = lab.terms(parent);
    lab.scrutinise()?;
    // Raised in this row and all later ones, a child must be refused for this one.
    let mut in_all_later = child.clone();
    for row in Row::ALL.into_iter().rev() {
        lab.barred(parent, &child.raised(row, &held, by(row)), row.code())?;
        in_all_later = in_all_later.raised(row, &held, by(row));
        lab.check(parent, &in_all_later)?.is(row.code())?;
    }
    lab.spawn(parent, child).map(drop)
}
