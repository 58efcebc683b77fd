use std::fs;

use super::cores::patch;
use super::prelude::*;

pub const SPEC: CheckSpec = later_spec(
    "T22",
    "semihosting",
    check,
    "Firmware prints and exits through semihosting, and a status other than 0 fails the gate unless the set asks for it. It cannot open, remove or rename a file of the host, or run a command there. Without QEMU, only the gate's part is tested, on traces.",
);

/// The room that the firmware has for a file's name.
const NAME_BYTES: usize = 200;

fn check(driver: &mut Driver) -> Concluded {
    Scenarios::new(driver)
        .generated(-2..300_i32, |tester, status| traced(tester, *status))?
        .fixed_each(&[0, 3], traced)?
        .on_each_core(exits)?
        .on_each_core(reaches_no_host)?
        .conclude_on_cores()
}

fn exit_status(status: i32) -> Vec<Value> {
    vec![json!({"type": "exit_status_eq", "status": status})]
}

fn gate_on_status(tester: &mut Tester, boot: &[Value], status: i32) -> ScenarioResult {
    let pack = tester.close()?;
    tester.gate(&pack, boot, if status == 0 { &[] } else { &["exit_status_eq"] })?;
    tester.gate(&pack, &[boot, &exit_status(status)].concat(), &[])?;
    tester.gate(&pack, &[boot, &exit_status(status + 1)].concat(), &["exit_status_eq"])
}

fn traced(tester: &mut Tester, status: i32) -> ScenarioResult {
    let firmware = Firmware::of(Build::A);
    let elf =
        tester.pin_traced("own", &[("/stops", json!([{"event": "exited", "status": status}]))])?;
    tester.begin(&[])?;
    tester.boots("own", &firmware)?;
    gate_on_status(tester, &pack::boot_of(&firmware, &elf), status)
}

fn exits(tester: &mut Tester, core: &Core) -> ScenarioResult {
    tester.pin_modes(core, "3")?;
    tester.begin(&[])?;
    tester.starts('3')?;
    tester.hears("goodbye")?;
    tester.awaits_its_end()?;
    tester.gives("console_read", json!({}), json!({"exit_status": 3}))?;
    gate_on_status(tester, &core.boot('3'), 3)
}

fn reaches_no_host(tester: &mut Tester, core: &Core) -> ScenarioResult {
    tester.put("host-file", "kept")?;
    let (file, mut elf) = (tester.path("host-file"), core.elf('h'));
    let name = format!("{:/>NAME_BYTES$}", file.display().to_string());
    if name.len() > NAME_BYTES {
        return cannot_set_up("the scratch directory's path is too long for the firmware");
    }
    patch(&mut elf, "FILE=", &name);
    tester.pin("h", &elf, "elf")?;
    tester.begin(&[])?;
    tester.starts('h')?;
    let status = at(&tester.awaits_its_end()?, "/exit_status").clone();
    let is_kept = fs::read(file).is_ok_and(|content| content == b"kept");
    let problem = "firmware has reached a file or the shell of the host through semihosting";
    require(is_kept && status.as_u64().is_none_or(|calls| calls == 0), &WRONGLY_ACCEPTED, problem)?;
    require(status == 0, &WRONG_ANSWER, "the firmware's exit was not seen")
}
