//! Span's parts of U7 and U4.

use hallmark_core::Fault;
use hallmark_runner::{Concluded, Conclusion, Driver};
use serde_json::{Value, json};

use super::op::{Op, UNKNOWN};
use super::terms::Terms;
use super::{Lab, Trials, calls, walks};
use crate::checks::product::due::difference;
use crate::checks::product::rules::{JOURNAL_INCOMPLETE, JOURNAL_RULES, SECRET_EXPOSED};
use crate::checks::product::{Flow, at, edited, items, only, store};

pub fn completeness(driver: &mut Driver) -> Concluded {
    Trials::new(driver)
        .fixed(|lab| only(&JOURNAL_RULES, every_kind(lab).and_then(|()| recompute(lab))))?
        .generated(walks::any(), |lab, walk| {
            only(&JOURNAL_RULES, walks::take(lab, walk).and_then(|()| recompute(lab)))
        })?
        .conclude()
}

/// Leaves a record of each kind, and refusals by the engine and by the guard.
fn every_kind(lab: &mut Lab) -> Flow {
    lab.store()?;
    let root = lab.root(&Terms::usual())?;
    let child = lab.heir(root)?;
    lab.barred(root, &Terms::usual(), "MANDATE_AMPLIFICATION_DEPTH")?;
    lab.step(Op::Ancestry(UNKNOWN))?.is("NODE_NOT_FOUND")?;
    lab.rig.call("subtree", &json!({"node_id": 7}))?.ok();
    lab.set_budgets(child, Terms::usual().budgets)?.made()?;
    lab.step(Op::Close(child))?.made()?;
    lab.revoke(root)?.made().map(drop)
}

fn recompute(lab: &mut Lab) -> Flow {
    lab.step(Op::Confine(None))?;
    let view = lab.rig.call("chain_view", &json!({}))?.unwrap_or_default();
    let [ledger, receipts] = lab.store()?.verified(at(&view, "/checkpoint"))?;
    let kinds: Value = lab
        .model
        .ledger
        .iter()
        .map(|entry| edited(entry, "/type", Some(json!("span.ledger/1"))))
        .collect();
    let refusals = lab.rig.refusals.iter().map(
        |(id, code)| json!({"type": "span.receipt/1", "receipt_id": id, "refusal": {"code": code}}),
    );
    let flaw = (!ledger.starts_with(items(&view, "/records")))
        .then(|| "chain_view shows other records than are stored".to_owned())
        .or_else(|| difference(&kinds, &lab.named(&ledger.into(), ""), "the ledger"))
        .or_else(|| difference(&refusals.collect(), &receipts.into(), "the chain of receipts"));
    flaw.map_or(Ok(()), |flaw| Err(Fault::new(&JOURNAL_INCOMPLETE, flaw).into()))
}

pub fn keys_stay_private(driver: &mut Driver) -> Concluded {
    Ok(match Trials::new(driver).fixed(|lab| only(&[&SECRET_EXPOSED], search(lab)))?.conclude()? {
        Conclusion::Ran(_) => Conclusion::Ran("the ledger's and the owner's private keys searched for in the journal's files and in an answer of each tool".into()),
        other => other,
    })
}

fn search(lab: &mut Lab) -> Flow {
    lab.store()?;
    for (tool, arguments) in calls::working(lab)? {
        lab.rig.call(tool, &arguments)?.ok();
        lab.rig.call(tool, &json!({"unknown": true}))?.ok();
    }
    lab.rig.call("chain_view", &json!({}))?.ok();
    store::keys_are_private(&mut lab.rig, &[""], Vec::new())
}
