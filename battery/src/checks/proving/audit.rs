//! Proving's parts of U7 and U4.

use super::prelude::*;

pub fn completeness(driver: &mut Driver) -> Concluded {
    Scenarios::new(driver)
        .fixed(|tester| only(&JOURNAL_RULES, every_tool(tester).and_then(|()| recompute(tester))))?
        .generated(model::walks(), |tester, walk| {
            only(&JOURNAL_RULES, tester.play_all(walk).and_then(|()| recompute(tester)))
        })?
        .conclude()
}

/// A success and a refusal of each.
fn every_tool(tester: &mut Tester) -> ScenarioResult {
    tester.store()?;
    let more = calls::prepare_every_tool(tester)?;
    tester.begin(&[])?;
    tester.arm()?;
    let others = TOOLS.into_iter().filter(|tool| !TIERED.iter().any(|(tiered, _)| tiered == tool));
    for tool in TIERED.map(|(tool, _)| tool).into_iter().chain(others) {
        tester.refuses(tool, set_at(&more(tool), "/unknown", true), "INPUT_INVALID")?;
        tester.ok(tool, more(tool))?;
    }
    Ok(())
}

fn recompute(tester: &mut Tester) -> ScenarioResult {
    let [ledger, receipts] = tester.store()?.chains()?;
    let expected: Value =
        tester.receipts.iter().map(|expected| without(expected, "/session_id")).collect();
    fail_on(&JOURNAL_INCOMPLETE, difference(&expected, &receipts.into(), "the chain of receipts"))?;
    let of_changes = ledger.iter().filter_map(|entry| at(entry, "/event").as_str());
    let of_changes: Vec<&str> =
        of_changes.filter(|event| ["intent", "outcome"].contains(event)).collect();
    let are_paired = of_changes.chunks(2).all(|pair| pair == ["intent", "outcome"]);
    let problem = "the ledger does not have an intent and then an outcome for each change";
    require(are_paired, &JOURNAL_INCOMPLETE, problem)?;
    for (tool, act) in [
        ("artifact_load", "load"),
        ("memory_write", "write"),
        ("target_reset", "reset"),
        ("persistent_write", "persist"),
    ] {
        let calls = tester.receipts.iter().filter(|receipt| at(receipt, "/tool") == tool);
        let done = calls.filter(|receipt| at(receipt, "/refusal").is_null());
        let intended = ledger.iter().filter(|entry| at(entry, "/act") == act);
        let problem = format!("the ledger does not have one intent for each {tool}");
        require(done.count() == intended.count(), &JOURNAL_INCOMPLETE, &problem)?;
    }
    Ok(())
}

pub fn keys_stay_private(driver: &mut Driver) -> Concluded {
    let search = |tester: &mut Tester| {
        every_tool(tester)?;
        let secrets = [HERALD, AGENT]
            .into_iter()
            .flat_map(|key| [key.secret().to_vec(), hex::encode(key.secret()).into()]);
        store::keys_are_private(&mut tester.env, &[""], secrets.collect())
    };
    Scenarios::new(driver).search_for_keys(search, "the bridge's, the agent's, Herald's and the owner's private keys searched for in the data directory and in an answer of each tool")
}
