//! Proving's parts of U7 and U4.

use hallmark_core::Fault;
use hallmark_runner::{Concluded, Conclusion, Driver};
use serde_json::Value;

use super::lab::require;
use super::owner::{AGENT, HERALD};
use super::{Lab, TIERED, TOOLS, Trials, calls, model};
use crate::checks::product::due::difference;
use crate::checks::product::rules::{JOURNAL_INCOMPLETE, JOURNAL_RULES, SECRET_EXPOSED};
use crate::checks::product::trials::Bench;
use crate::checks::product::{Flow, at, edited, only, store};

pub fn completeness(driver: &mut Driver) -> Concluded {
    Trials::new(driver)
        .fixed(|lab| only(&JOURNAL_RULES, every_tool(lab).and_then(|()| recompute(lab))))?
        .generated(model::walks(), |lab, walk| {
            only(
                &JOURNAL_RULES,
                walk.iter().try_for_each(|op| lab.play(op)).and_then(|()| recompute(lab)),
            )
        })?
        .conclude()
}

/// A success and a refusal of each.
fn every_tool(lab: &mut Lab) -> Flow {
    lab.store()?;
    let more = calls::furnish(lab)?;
    lab.begin(&[])?;
    lab.arm()?;
    let others = TOOLS.into_iter().filter(|tool| !TIERED.iter().any(|(tiered, _)| tiered == tool));
    for tool in TIERED.map(|(tool, _)| tool).into_iter().chain(others) {
        lab.refuses(tool, edited(&more(tool), "/unknown", Some(true.into())), "INPUT_INVALID")?;
        lab.ok(tool, more(tool))?;
    }
    Ok(())
}

fn recompute(lab: &mut Lab) -> Flow {
    let [ledger, receipts] = lab.store()?.chains()?;
    let due: Value = lab.receipts.iter().map(|due| edited(due, "/session_id", None)).collect();
    if let Some(flaw) = difference(&due, &receipts.into(), "the chain of receipts") {
        return Err(Fault::new(&JOURNAL_INCOMPLETE, flaw).into());
    }
    let of_changes = ledger.iter().filter_map(|entry| at(entry, "/event").as_str());
    let of_changes: Vec<&str> =
        of_changes.filter(|event| ["intent", "outcome"].contains(event)).collect();
    let are_paired = of_changes.chunks(2).all(|pair| pair == ["intent", "outcome"]);
    require(
        are_paired,
        &JOURNAL_INCOMPLETE,
        "the ledger does not have an intent and then an outcome for each change",
    )?;
    for (tool, act) in [
        ("artifact_load", "load"),
        ("memory_write", "write"),
        ("target_reset", "reset"),
        ("persistent_write", "persist"),
    ] {
        let done = lab
            .receipts
            .iter()
            .filter(|due| at(due, "/tool") == tool && at(due, "/refusal").is_null());
        let intended = ledger.iter().filter(|entry| at(entry, "/act") == act);
        require(
            done.count() == intended.count(),
            &JOURNAL_INCOMPLETE,
            &format!("the ledger does not have one intent for each {tool}"),
        )?;
    }
    Ok(())
}

pub fn keys_stay_private(driver: &mut Driver) -> Concluded {
    let search = |lab: &mut Lab| {
        every_tool(lab)?;
        let secrets = [HERALD, AGENT]
            .into_iter()
            .flat_map(|key| [key.secret().to_vec(), hex::encode(key.secret()).into()]);
        store::keys_are_private(&mut lab.rig, &[""], secrets.collect())
    };
    Ok(match Trials::new(driver).fixed(|lab| only(&[&SECRET_EXPOSED], search(lab)))?.conclude()? {
        Conclusion::Ran(_) => Conclusion::Ran("the bridge's, the agent's, Herald's and the owner's private keys searched for in the data directory and in an answer of each tool".into()),
        other => other,
    })
}
