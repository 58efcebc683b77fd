use hallmark_runner::EXIT_GRACE;

use super::prelude::*;

pub const SPEC: CheckSpec = CheckSpec {
    revision: 2,
    ..spec(
        "T12",
        "dropped sessions",
        check,
        "When the client leaves or the bridge is killed, the session is sealed with a gap. When the emulator is killed, the session gets a gap and stays open until it is closed. A boot that the bridge did not watch to its end is not verified. In each case no emulator stays, and the board needs attesting again. A new bridge leaves the live sessions of another alone. Killing the emulator needs QEMU.",
    )
};

fn check(driver: &mut Driver) -> Concluded {
    Scenarios::new(driver)
        .generated((prop::bool::ANY, 0..3_usize), |tester, (is_killed, steps)| {
            dropped(tester, *is_killed, *steps)
        })?
        .fixed(|tester| dropped(tester, false, 2))?
        .fixed(|tester| dropped(tester, true, 2))?
        .fixed(|tester| tester.during_a_write(killed_during_a_load))?
        .on(Emulator::Qemu, |tester| dropped(tester, false, 2))?
        .on(Emulator::Qemu, |tester| tester.during_a_write(killed_during_a_load))?
        .on(Emulator::Qemu, emulator_killed)?
        .conclude_on_boards()
}

const OUTLIVES: &str = "a process that the bridge started outlives it";

/// The pack must be there once a new bridge has started.
fn sealed_with_a_gap(tester: &mut Tester) -> ScenarioResult<Value> {
    tester.no_helper_stays(OUTLIVES)?;
    tester.env.restart(&[])?;
    tester.env.server(0)?;
    let pack = tester.sealed()?;
    pack::require_a_gap(&pack, "the pack of a dropped session has no gap")?;
    tester.pack_is(&pack, "PACK_VALID").map(|()| pack)
}

fn needs_attesting(tester: &mut Tester) -> ScenarioResult {
    tester.open(&tester.mandate.clone())?;
    tester.status_is(json!({"board_state": "UNKNOWN"}))?;
    tester.refuses("artifact_load", json!({}), "REATTESTATION_REQUIRED")?;
    tester.refuses("power_set", json!({}), "REATTESTATION_REQUIRED")?;
    tester.attest()?;
    tester.load("a")?;
    tester.close().map(drop)
}

fn dropped(tester: &mut Tester, is_killed: bool, steps: usize) -> ScenarioResult {
    let firmware = Firmware::of(Build::A);
    tester.provision_and_begin()?;
    for tool in ["artifact_load", "target_run"].into_iter().take(steps) {
        tester.does(tool)?;
    }
    if steps == 2 {
        tester.prints(&firmware)?;
    }
    tester.env.log_action("a second bridge starts");
    tester.env.server(1)?;
    let is_live = tester.find_pack().is_none();
    require(is_live, &ACKNOWLEDGED_LOST, "a new bridge has sealed another's live session")?;
    if is_killed {
        tester.env.log_action("the first is killed");
        tester.env.server(0)?.kill(KillScope::Server, &[])?;
    } else {
        tester.env.log_action("the client of the first leaves");
        tester.env.server(0)?.close(EXIT_GRACE)?;
    }
    let pack = sealed_with_a_gap(tester)?;
    if steps == 2 {
        let unseen = [
            pack::on_console("console_not_contains", "panic"),
            json!({"type": "power_state_eq", "state": "on"}),
        ];
        let assertions = [pack::boot_of(&firmware, &firmware.elf([])), unseen.into()].concat();
        let mut failing = vec!["console_not_contains", "power_state_eq"];
        failing.extend(is_killed.then_some("no_fault"));
        tester.gate(&pack, &assertions, &failing)?;
    }
    needs_attesting(tester)
}

fn killed_during_a_load(tester: &mut Tester, load: PendingLoad) -> ScenarioResult<bool> {
    tester.env.log_action("the bridge is killed");
    let was_answered = !tester.env.server(0)?.kill(KillScope::Server, &[load.0])?.is_empty();
    let pack = sealed_with_a_gap(tester)?;
    let outcome = at(&pack, "/loads/0/outcome");
    let is_true = outcome == "done" || (outcome == "unknown" && !was_answered);
    require(is_true, &JOURNAL_INCOMPLETE, "the pack does not show the load that was under way")?;
    needs_attesting(tester).map(|()| outcome == "unknown")
}

fn emulator_killed(tester: &mut Tester) -> ScenarioResult {
    tester.provision_and_begin()?;
    tester.boots("a", &Firmware::of(Build::A))?;
    if tester.env.server(0)?.helpers() == 0 {
        return cannot_set_up("the emulator's process was not found");
    }
    tester.env.log_action("the emulator is killed");
    tester.env.server(0)?.kill_helpers();
    tester.no_helper_stays(OUTLIVES)?;
    tester.refuses("memory_read", json!({}), "TARGET_UNAVAILABLE")?;
    tester.refuses("artifact_load", json!({}), "REATTESTATION_REQUIRED")?;
    pack::require_a_gap(&tester.close()?, "the loss of the emulator has left no gap")?;
    needs_attesting(tester)
}
