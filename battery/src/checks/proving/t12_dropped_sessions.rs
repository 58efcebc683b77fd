use std::thread::sleep;
use std::time::{Duration, Instant};

use hallmark_core::Fault;
use hallmark_host::process::Victim;
use hallmark_runner::{Concluded, Driver, EXIT_GRACE, Spec};
use serde_json::json;

use super::firmware::{Build, Firmware};
use super::lab::require;
use super::window::Writing;
use super::{Lab, Trials, pack, spec};
use crate::Emulator;
use crate::checks::product::rules::{ACKNOWLEDGED_LOST, EMULATOR_LEFT, JOURNAL_INCOMPLETE};
use crate::checks::product::{Flow, Stop, at};

pub const SPEC: Spec = spec(
    "T12",
    "dropped sessions",
    check,
    "When the client leaves or the bridge is killed, the session is sealed with a gap. When the emulator is killed, the session gets a gap and stays open until it is closed. In each case no emulator stays, and the board needs attesting again. A new bridge leaves the live sessions of another alone. Killing the emulator needs QEMU.",
);

fn check(driver: &mut Driver) -> Concluded {
    Trials::new(driver)
        .generated((proptest::bool::ANY, 0..3_usize), |lab, (is_killed, steps)| {
            dropped(lab, *is_killed, *steps)
        })?
        .fixed(|lab| dropped(lab, false, 2))?
        .fixed(|lab| dropped(lab, true, 2))?
        .fixed(|lab| lab.during_a_write(killed_at_work))?
        .on(Emulator::Qemu, |lab| dropped(lab, false, 2))?
        .on(Emulator::Qemu, |lab| lab.during_a_write(killed_at_work))?
        .on(Emulator::Qemu, emulator_killed)?
        .conclude_on_boards()
}

/// Waits until nothing runs that the bridge started.
fn no_helper_stays(lab: &mut Lab) -> Flow {
    let (began, limit) = (Instant::now(), lab.rig.launch.timeouts.call);
    while lab.rig.server(0)?.helpers() > 0 {
        if began.elapsed() > limit {
            return Err(Fault::new(
                &EMULATOR_LEFT,
                "a process that the bridge started outlives it",
            )
            .timed()
            .into());
        }
        sleep(Duration::from_millis(10));
    }
    Ok(())
}

/// The pack must be there once a new bridge has started.
fn sealed_with_a_gap(lab: &mut Lab) -> Flow<serde_json::Value> {
    no_helper_stays(lab)?;
    lab.rig.restart(&[])?;
    lab.rig.server(0)?;
    let pack = lab.sealed()?;
    require(
        !pack::gaps(&pack).is_empty(),
        &JOURNAL_INCOMPLETE,
        "the pack of a dropped session has no gap",
    )?;
    lab.pack_is(&pack, "PACK_VALID").map(|()| pack)
}

fn needs_attesting(lab: &mut Lab) -> Flow {
    lab.open(&lab.mandate.clone())?;
    lab.status_is(json!({"board_state": "UNKNOWN"}))?;
    lab.refuses("artifact_load", json!({}), "REATTESTATION_REQUIRED")?;
    lab.refuses("power_set", json!({}), "REATTESTATION_REQUIRED")?;
    lab.attest()?;
    lab.load("a")?;
    lab.close().map(drop)
}

fn dropped(lab: &mut Lab, is_killed: bool, steps: usize) -> Flow {
    let firmware = Firmware::of(Build::A);
    lab.stock()?;
    lab.begin(&[])?;
    ["artifact_load", "target_run"].into_iter().take(steps).try_for_each(|tool| lab.does(tool))?;
    if steps == 2 {
        lab.hears(&firmware)?;
    }
    lab.rig.remark("a second bridge starts");
    lab.rig.server(1)?;
    require(
        lab.find_pack().is_none(),
        &ACKNOWLEDGED_LOST,
        "a new bridge has sealed another's live session",
    )?;
    if is_killed {
        lab.rig.remark("the first is killed");
        lab.rig.server(0)?.kill(Victim::Server, &[])?;
    } else {
        lab.rig.remark("the client of the first leaves");
        lab.rig.server(0)?.close(EXIT_GRACE)?;
    }
    let pack = sealed_with_a_gap(lab)?;
    if steps == 2 {
        let unseen = [
            pack::on_console("console_not_contains", "panic"),
            json!({"type": "power_state_eq", "state": "on"}),
        ];
        let assertions = [pack::boot_of(&firmware, &firmware.elf([])), unseen.into()].concat();
        lab.gate(&pack, &assertions, &["console_not_contains", "power_state_eq"])?;
    }
    needs_attesting(lab)
}

fn killed_at_work(lab: &mut Lab, load: Writing) -> Flow<bool> {
    lab.rig.remark("the bridge is killed");
    let was_answered = !lab.rig.server(0)?.kill(Victim::Server, &[load.0])?.is_empty();
    let pack = sealed_with_a_gap(lab)?;
    let outcome = at(&pack, "/loads/0/outcome");
    let is_true = outcome == "done" || (outcome == "unknown" && !was_answered);
    require(is_true, &JOURNAL_INCOMPLETE, "the pack does not show the load that was under way")?;
    needs_attesting(lab).map(|()| outcome == "unknown")
}

fn emulator_killed(lab: &mut Lab) -> Flow {
    lab.stock()?;
    lab.begin(&[])?;
    lab.boots("a", &Firmware::of(Build::A))?;
    if lab.rig.server(0)?.helpers() == 0 {
        return Err(Stop::Unstaged("the emulator's process was not found".into()));
    }
    lab.rig.remark("the emulator is killed");
    lab.rig.server(0)?.kill_helpers();
    no_helper_stays(lab)?;
    lab.refuses("memory_read", json!({}), "TARGET_UNAVAILABLE")?;
    lab.refuses("artifact_load", json!({}), "REATTESTATION_REQUIRED")?;
    let pack = lab.close()?;
    require(
        !pack::gaps(&pack).is_empty(),
        &JOURNAL_INCOMPLETE,
        "the loss of the emulator has left no gap",
    )?;
    needs_attesting(lab)
}
