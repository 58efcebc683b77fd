use std::fs;
use std::time::Duration;

use hallmark_core::Fault;
use hallmark_host::process::Victim;
use hallmark_host::scratch::Template;
use hallmark_runner::{Concluded, Driver, Spec};
use proptest::collection::vec;
use serde_json::{Value, json};

use super::op::{Label, Op};
use super::terms::{Terms, budgets};
use super::{Lab, Trials, spec};
use crate::checks::product::due::difference;
use crate::checks::product::rig::DATA;
use crate::checks::product::rules::{ACKNOWLEDGED_LOST, TAMPERING_UNSEEN};
use crate::checks::product::trials::Bench;
use crate::checks::product::{Flow, Stop, at};

pub const SPEC: Spec = spec(
    "S21",
    "durability",
    check,
    "After `kill -9` in the middle of a run of spawns, every acknowledged one is there and both chains verify. A ledger that is put back to before a checkpoint is detected, even once it has grown as long again.",
);

/// Calls that are waiting when the kill comes. Every fourth is refused, and so writes a receipt.
const BURST: usize = 16;

fn check(driver: &mut Driver) -> Concluded {
    Trials::new(driver)
        .generated((vec((0..6_usize, 0..3_000_u64), 1..4), 1..4_usize), |lab, (kills, lost)| {
            rolled_back(lab, *lost)?;
            killed(lab, kills)
        })?
        .fixed(|lab| rolled_back(lab, 1).and_then(|()| killed(lab, &[(1, 0), (BURST, 0)])))?
        .conclude()
}

/// Each kill comes so many microseconds after so many answers.
fn killed(lab: &mut Lab, kills: &[(usize, u64)]) -> Flow {
    let terms = Terms::usual().with(budgets(500, 500, 500));
    let root = lab.root(&terms)?;
    let call = |child: &Terms| json!({"parent_id": lab.id(root), "child": child.json()});
    let burst: Vec<Value> = (1..=BURST)
        .map(|number| call(&if number % 4 == 0 { terms.clone() } else { terms.child() }))
        .collect();
    let mut acknowledged = vec![json!(lab.id(root))];
    for &(answers, delay) in kills {
        let tickets = lab.rig.post(0, "spawn_record", &burst)?;
        let mut heard = tickets
            .iter()
            .take(answers)
            .map(|ticket| lab.rig.collect(0, "spawn_record", *ticket))
            .collect::<Flow<Vec<_>>>()?;
        std::thread::sleep(Duration::from_micros(delay));
        for reply in lab
            .rig
            .server(0)?
            .kill(Victim::All, &tickets)?
            .iter()
            .filter(|reply| reply.result().is_some())
        {
            heard.push(lab.rig.open("spawn_record", reply)?);
        }
        acknowledged.extend(heard.iter().flatten().map(|data| at(data, "/node_id").clone()));
        lab.rig.remark("the server is killed");
        lab.rig.restart(&[])?;
        for node_id in &acknowledged {
            lab.quietly(|lab| {
                match lab.rig.call("node_effective_mandate", &json!({"node_id": node_id}))? {
                    Ok(_) => Ok(()),
                    Err(_) => Err(Fault::new(
                        &ACKNOWLEDGED_LOST,
                        "a node that was acknowledged is gone after the kill",
                    )
                    .into()),
                }
            })?;
        }
        verifies(lab, root)?;
    }
    Ok(())
}

/// The model cannot know which unacknowledged spawns were made, so it is not asked.
fn verifies(lab: &mut Lab, root: Label) -> Flow {
    lab.expect(
        "chain_verify",
        &json!({"node_id": lab.id(root)}),
        &Ok(json!({"verdict": "VERIFIED"})),
    )?
    .ok();
    let view = lab
        .expect(
            "chain_view",
            &json!({}),
            &Ok(json!({"ledger_chain_valid": true, "receipt_chain_valid": true})),
        )?
        .unwrap_or_default();
    match lab.store() {
        Err(Stop::NoJournal) => Ok(()),
        store => store?.verified(at(&view, "/checkpoint")).map(drop),
    }
}

fn rolled_back(lab: &mut Lab, lost: usize) -> Flow {
    let (root, data) = (lab.root(&Terms::usual())?, lab.rig.path(DATA));
    lab.rig.stop()?;
    let (backup, then) = (Template::of_fixture(&data)?.create()?, lab.model.clone());
    (0..lost).try_for_each(|_| lab.probe(root).map(drop))?;
    let given = json!({"checkpoint": at(&lab.step(Op::View)?.data()?, "/checkpoint")});
    lab.probe(root)?;
    lab.expect("chain_view", &given, &Ok(json!({"ledger_chain_valid": true})))?.ok();

    lab.rig
        .remark(&format!("the data directory is put back to how it was {} records ago", lost + 1));
    lab.rig.restart(&[])?;
    fs::remove_dir_all(&data)?;
    fs::rename(&backup.path, &data)?;
    lab.rewind(then);
    for _ in 0..=lost {
        let view = lab.rig.call("chain_view", &given)?.unwrap_or_default();
        if let Some(flaw) = difference(&json!({"ledger_chain_valid": false}), &view, "data") {
            return Err(Fault::new(
                &TAMPERING_UNSEEN,
                format!("chain_view: against a later checkpoint, {flaw}"),
            )
            .into());
        }
        // Another child, so that the record differs from the lost one even where ids repeat.
        lab.check(root, &Terms { agent: "another", ..Terms::usual().child() })?.made()?;
    }
    Ok(())
}
