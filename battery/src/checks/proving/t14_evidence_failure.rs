use std::fs;

use hallmark_runner::{Concluded, Driver, Spec};
use serde_json::json;

use super::firmware::SCRATCH;
use super::lab::require;
use super::window::Writing;
use super::{Lab, TIERED, Trials, pack, spec};
use crate::checks::product::Flow;
use crate::checks::product::rules::JOURNAL_INCOMPLETE;
use crate::checks::product::trials::Bench;

pub const SPEC: Spec = spec(
    "T14",
    "evidence failure",
    check,
    "A change whose intent cannot be journalled does not happen, and one whose outcome cannot be is not reported as done. From then on only reads and close remain. A session that cannot be sealed is not reported closed, and its later pack has a gap.",
);

const FAILURE: &str = "EVIDENCE_PACK_FAILURE";

const CHANGES: [&str; 6] = [
    "memory_write",
    "artifact_load",
    "target_run",
    "target_reset",
    "power_set",
    "persistent_write",
];

fn check(driver: &mut Driver) -> Concluded {
    let cases = (proptest::sample::select(&CHANGES), proptest::bool::ANY);
    Trials::new(driver)
        .fixed(no_room_for_the_pack)?
        .fixed(|lab| lab.during_a_write(a_receipt_fails))?
        .fixed(reads_are_paid_for)?
        .fixed(|lab| journal_fails(lab, "memory_write", false))?
        .fixed(|lab| journal_fails(lab, "memory_write", true))?
        .on_boards(cases, |lab, (tool, only_outcomes)| journal_fails(lab, tool, *only_outcomes))?
        .conclude_on_boards()
}

fn closes_with_a_gap(lab: &mut Lab) -> Flow {
    let pack = lab.close()?;
    require(
        !pack::gaps(&pack).is_empty(),
        &JOURNAL_INCOMPLETE,
        "the failure has left no gap in the pack",
    )?;
    lab.pack_is(&pack, "PACK_VALID")
}

fn no_room_for_the_pack(lab: &mut Lab) -> Flow {
    lab.stock()?;
    lab.begin(&[])?;
    fs::remove_dir(lab.path("packs")).ok();
    lab.change("packs", "", "it is a file, so that nothing can be written there")?;
    lab.refuses("session_close", json!({}), FAILURE)?;
    lab.does("memory_read")?;
    lab.refuses("memory_write", json!({}), FAILURE)?;
    lab.refuses("session_open", json!({"mandate": lab.mandate}), "LEASE_HELD")?;
    lab.set_mark("packs", false)?;
    closes_with_a_gap(lab)
}

/// Until it is mended, the journal takes no record into `table` that meets `condition`.
fn break_journal(lab: &mut Lab, table: &str, condition: &str) -> Flow {
    let trigger = format!(
        "CREATE TRIGGER failing BEFORE INSERT ON {table} WHEN {condition} BEGIN SELECT RAISE(ABORT, 'the disk is full'); END"
    );
    lab.rig.remark(&format!("in the journal: {trigger}"));
    lab.store()?.alter(&trigger)
}

fn mend_journal(lab: &mut Lab) -> Flow {
    lab.rig.remark("the trigger is dropped");
    lab.store()?.alter("DROP TRIGGER failing")
}

fn a_receipt_fails(lab: &mut Lab, load: Writing) -> Flow<bool> {
    break_journal(lab, "receipts", "new.record ->> 'tool' = 'session_status'")?;
    lab.does("session_status")?;
    let was_in_time = lab.is_under_way(load)?;
    lab.finishes(load)?;
    mend_journal(lab)?;
    closes_with_a_gap(lab).map(|()| was_in_time)
}

fn reads_are_paid_for(lab: &mut Lab) -> Flow {
    lab.begin(&[("/caps/max_read_bytes", 4.into())])?;
    break_journal(lab, "ledger", "true")?;
    lab.does("memory_read")?;
    lab.refuses("memory_read", json!({}), "CAP_EXCEEDED")?;
    mend_journal(lab)?;
    closes_with_a_gap(lab)?;
    lab.open(&lab.mandate.clone())?;
    lab.refuses("memory_read", json!({}), "CAP_EXCEEDED")
}

fn journal_fails(lab: &mut Lab, tool: &str, only_outcomes: bool) -> Flow {
    lab.stock()?;
    lab.begin(&[])?;
    lab.load("b")?;
    lab.write(SCRATCH, b"kept")?;
    lab.arm()?;
    // No read may come between the two: one that fails would stop the change before its intent.
    let fails = |lab: &mut Lab| {
        let broken = if only_outcomes { "new.record ->> 'event' = 'outcome'" } else { "true" };
        break_journal(lab, "ledger", broken)?;
        lab.refuses(tool, json!({}), FAILURE)
    };
    if only_outcomes {
        fails(lab)?
    } else {
        lab.leaving_no_trace(fails)?
    }
    lab.does("memory_read")?;
    lab.refuses("session_close", json!({}), FAILURE)?;
    mend_journal(lab)?;
    for (tool, tier) in TIERED {
        lab.quietly(|lab| {
            if tier == 0 { lab.does(tool) } else { lab.refuses(tool, json!({}), FAILURE) }
        })?;
    }
    closes_with_a_gap(lab)
}
