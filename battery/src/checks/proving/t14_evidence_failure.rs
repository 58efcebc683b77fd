use std::fs;

use super::prelude::*;

pub const SPEC: CheckSpec = spec(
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
    let cases = (select(&CHANGES), prop::bool::ANY);
    Scenarios::new(driver)
        .fixed(no_room_for_the_pack)?
        .fixed(|tester| tester.during_a_write(a_receipt_fails))?
        .fixed(reads_are_paid_for)?
        .fixed(|tester| journal_fails(tester, "memory_write", false))?
        .fixed(|tester| journal_fails(tester, "memory_write", true))?
        .on_boards(cases, |tester, (tool, only_outcomes)| {
            journal_fails(tester, tool, *only_outcomes)
        })?
        .conclude_on_boards()
}

fn closes_with_a_gap(tester: &mut Tester) -> ScenarioResult {
    let pack = tester.close()?;
    pack::require_a_gap(&pack, "the failure has left no gap in the pack")?;
    tester.pack_is(&pack, "PACK_VALID")
}

fn no_room_for_the_pack(tester: &mut Tester) -> ScenarioResult {
    tester.provision_and_begin()?;
    fs::remove_dir(tester.path("packs")).ok();
    tester.change("packs", "", "it is a file, so that nothing can be written there")?;
    tester.refuses("session_close", json!({}), FAILURE)?;
    tester.does("memory_read")?;
    tester.refuses("memory_write", json!({}), FAILURE)?;
    tester.refuses("session_open", json!({"mandate": tester.mandate}), "LEASE_HELD")?;
    tester.set_mark("packs", false)?;
    closes_with_a_gap(tester)
}

/// Until it is mended, the journal takes no record into `table` that meets `condition`.
fn break_journal(tester: &mut Tester, table: &str, condition: &str) -> ScenarioResult {
    let trigger = format!(
        "CREATE TRIGGER failing BEFORE INSERT ON {table} WHEN {condition} BEGIN SELECT RAISE(ABORT, 'the disk is full'); END"
    );
    tester.env.log_action(&format!("in the journal: {trigger}"));
    tester.store()?.alter(&trigger)
}

fn mend_journal(tester: &mut Tester) -> ScenarioResult {
    tester.env.log_action("the trigger is dropped");
    tester.store()?.alter("DROP TRIGGER failing")
}

fn a_receipt_fails(tester: &mut Tester, load: PendingLoad) -> ScenarioResult<bool> {
    break_journal(tester, "receipts", "new.record ->> 'tool' = 'session_status'")?;
    tester.does("session_status")?;
    let was_in_time = tester.is_under_way(load)?;
    tester.finishes(load)?;
    mend_journal(tester)?;
    closes_with_a_gap(tester).map(|()| was_in_time)
}

fn reads_are_paid_for(tester: &mut Tester) -> ScenarioResult {
    tester.begin(&[("/caps/max_read_bytes", 4.into())])?;
    break_journal(tester, "ledger", "true")?;
    tester.does("memory_read")?;
    tester.refuses("memory_read", json!({}), "CAP_EXCEEDED")?;
    mend_journal(tester)?;
    closes_with_a_gap(tester)?;
    tester.open(&tester.mandate.clone())?;
    tester.refuses("memory_read", json!({}), "CAP_EXCEEDED")
}

fn journal_fails(tester: &mut Tester, tool: &str, only_outcomes: bool) -> ScenarioResult {
    tester.provision_and_begin()?;
    tester.load("b")?;
    tester.write(SCRATCH, b"kept")?;
    tester.arm()?;
    // No read may come between the two: one that fails would stop the change before its intent.
    let fails = |tester: &mut Tester| {
        let broken = if only_outcomes { "new.record ->> 'event' = 'outcome'" } else { "true" };
        break_journal(tester, "ledger", broken)?;
        tester.refuses(tool, json!({}), FAILURE)
    };
    if only_outcomes {
        fails(tester)?
    } else {
        tester.leaving_no_trace(fails)?
    }
    tester.does("memory_read")?;
    tester.refuses("session_close", json!({}), FAILURE)?;
    mend_journal(tester)?;
    for (tool, tier) in TIERED {
        tester.unrecorded(|tester| {
            if tier == 0 { tester.does(tool) } else { tester.refuses(tool, json!({}), FAILURE) }
        })?;
    }
    closes_with_a_gap(tester)
}
