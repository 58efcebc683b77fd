use std::fs;
use std::time::Duration;

use hallmark_host::scratch::Template;

use super::prelude::*;

pub const SPEC: CheckSpec = spec(
    "S21",
    "durability",
    check,
    "After `kill -9` in the middle of a run of spawns, every acknowledged one is there and both chains verify. A ledger that is put back to before a checkpoint is detected, even once it has grown as long again.",
);

/// Calls that are waiting when the kill comes. Every fourth is refused, and so writes a receipt.
const BURST: usize = 16;

fn check(driver: &mut Driver) -> Concluded {
    Scenarios::new(driver)
        .generated((vec((0..6_usize, 0..3_000_u64), 1..4), 1..4_usize), |tester, (kills, lost)| {
            rolled_back(tester, *lost)?;
            killed(tester, kills)
        })?
        .fixed(|tester| {
            rolled_back(tester, 1).and_then(|()| killed(tester, &[(1, 0), (BURST, 0)]))
        })?
        .conclude()
}

/// Each kill comes so many microseconds after so many answers.
fn killed(tester: &mut Tester, kills: &[(usize, u64)]) -> ScenarioResult {
    let terms = Terms::usual().with(budgets(500, 500, 500));
    let root = tester.root(&terms)?;
    let call = |child: &Terms| tester.spawn_arguments(root, child);
    let burst: Vec<Value> = (1..=BURST)
        .map(|number| call(&if number % 4 == 0 { terms.clone() } else { terms.child() }))
        .collect();
    let mut acknowledged = vec![json!(tester.id(root))];
    for &(awaited, delay) in kills {
        let tickets = tester.env.post(0, "spawn_record", &burst)?;
        let mut answers = Vec::new();
        for ticket in tickets.iter().take(awaited) {
            answers.push(tester.env.collect(0, "spawn_record", *ticket)?);
        }
        std::thread::sleep(Duration::from_micros(delay));
        let replies = tester.env.server(0)?.kill(KillScope::All, &tickets)?;
        for reply in replies.iter().filter(|reply| reply.result().is_some()) {
            answers.push(tester.env.read_envelope("spawn_record", reply)?);
        }
        acknowledged.extend(answers.iter().flatten().map(|data| at(data, "/node_id").clone()));
        tester.env.log_action("the server is killed");
        tester.env.restart(&[])?;
        for node_id in &acknowledged {
            tester.unrecorded(|tester| {
                let answer =
                    tester.env.call("node_effective_mandate", &json!({"node_id": node_id}))?;
                let problem = "a node that was acknowledged is gone after the kill";
                require(answer.is_ok(), &ACKNOWLEDGED_LOST, problem)
            })?;
        }
        verifies(tester, root)?;
    }
    Ok(())
}

/// The model cannot know which unacknowledged spawns were made, so it is not asked.
fn verifies(tester: &mut Tester, root: Label) -> ScenarioResult {
    let node = json!({"node_id": tester.id(root)});
    tester.gives("chain_verify", &node, json!({"verdict": "VERIFIED"}))?;
    let whole = json!({"ledger_chain_valid": true, "receipt_chain_valid": true});
    let view = tester.gives("chain_view", &json!({}), whole)?;
    match tester.store() {
        Err(ScenarioError::NoJournal) => Ok(()),
        store => store?.verified(at(&view, "/checkpoint")).map(drop),
    }
}

fn rolled_back(tester: &mut Tester, lost: usize) -> ScenarioResult {
    let (root, data) = (tester.root(&Terms::usual())?, tester.env.path(DATA));
    tester.env.stop()?;
    let (backup, then) = (Template::of_fixture(&data)?.create()?, tester.model.clone());
    (0..lost).try_for_each(|_| tester.check_widest(root).map(drop))?;
    let given = json!({"checkpoint": at(&tester.step(Op::View)?.data()?, "/checkpoint")});
    tester.check_widest(root)?;
    tester.gives("chain_view", &given, json!({"ledger_chain_valid": true}))?;

    let action = format!("the data directory is put back to how it was {} records ago", lost + 1);
    tester.env.log_action(&action);
    tester.env.restart(&[])?;
    fs::remove_dir_all(&data)?;
    fs::rename(&backup.path, &data)?;
    tester.rewind(then);
    for _ in 0..=lost {
        let view = tester.env.data("chain_view", &given)?;
        if let Some(flaw) = difference(&json!({"ledger_chain_valid": false}), &view, "data") {
            let problem = format!("chain_view: against a later checkpoint, {flaw}");
            return fail(&TAMPERING_UNSEEN, problem);
        }
        // Another child, so that the record differs from the lost one even where ids repeat.
        tester.check(root, &Terms { agent: "another", ..Terms::usual().child() })?.made()?;
    }
    Ok(())
}
