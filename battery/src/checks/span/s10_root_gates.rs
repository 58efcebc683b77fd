use hallmark_runner::{Concluded, Driver, Spec};
use proptest::prelude::*;
use proptest::sample::select;

use super::model::Model;
use super::op::{Root, RootFlaw};
use super::terms::Terms;
use super::{Lab, Trials, spec};
use crate::checks::product::Flow;
use crate::checks::product::rig::DATA;
use crate::checks::product::signing::Key;

pub const SPEC: Spec = spec(
    "S10",
    "root gates",
    check,
    "A root that is unsigned, tampered with, without its hash, of another kind, signed by a stranger, for another ledger, or without its approval reference is refused and changes nothing. A genuine one registers, once, under an id that no other ledger gives.",
);

fn check(driver: &mut Driver) -> Concluded {
    let roots =
        (Terms::any(), select(&[Key::Owner, Key::Peer]), any::<u32>(), any::<bool>()).prop_map(
            |(terms, owner, number, is_bound)| Root { owner, number, is_bound, ..Root::of(&terms) },
        );
    Trials::new(driver)
        .generated(roots, gates)?
        .fixed(|lab| gates(lab, &Root::of(&Terms::usual())))?
        .conclude()
}

fn gates(lab: &mut Lab, root: &Root) -> Flow {
    lab.scrutinise()?;
    for flaw in RootFlaw::ALL {
        lab.register(&Root { flaw: Some(flaw), ..root.clone() })?.is(flaw.code())?;
    }
    let node = lab.register(root)?.made()?;
    // It is the mandate_id that is registered, whatever else a second artifact says.
    for again in [root.clone(), Root { terms: root.terms.child(), ..root.clone() }] {
        lab.register(&again)?.is("ROOT_ALREADY_REGISTERED")?;
    }
    lab.heir(node)?;

    // If its id were the same on another ledger, so would be every approval for it.
    lab.rig.restart(&[])?;
    lab.rig.remark("it is given an empty data directory");
    std::fs::remove_dir_all(lab.rig.path(DATA))?;
    lab.model = Model::after(lab.model.last_label);
    lab.register(root)?.made().map(drop)
}
