use super::cores::MODES_MARK;
use super::owner::pin_terms;
use super::prelude::*;

pub const SPEC: CheckSpec = later_spec(
    "T20",
    "fresh start",
    check,
    "An image never finds what an earlier one left in memory, whether it is loaded or booted from a medium, and so is not verified on it. What the agent wrote stays. An image whose pin is revoked or has expired since its load does not start.",
);

/// Where an earlier image has a segment that the next has not.
const LEFT: u64 = 0x80_0000;

fn check(driver: &mut Driver) -> Concluded {
    Scenarios::new(driver)
        .on_boards(vec(1..=255_u8, 1..32), |tester, bytes| segments(tester, bytes))?
        .fixed(|tester| segments(tester, b"left"))?
        .fixed(from_a_medium)?
        .on(Emulator::Qemu, from_a_medium)?
        .on_each_core(mark)?
        .fixed_each(&["PIN_REVOKED", "PIN_EXPIRED"], |tester, code| stale_pin(tester, code))?
        .conclude_on_cores()
}

fn segments(tester: &mut Tester, bytes: &[u8]) -> ScenarioResult {
    let firmware = Firmware::of(Build::B);
    tester.pin_firmware(
        "earlier",
        &firmware,
        &firmware.elf([Segment::data(LEFT, bytes)]),
        "elf",
    )?;
    tester.provision_and_begin()?;
    tester.write(SCRATCH, bytes)?;
    tester.boots("earlier", &firmware)?;
    tester.load("a")?;
    tester.memory_is(LEFT, &vec![0; bytes.len()])?;
    tester.register_is(MARK, "0x00000000")?;
    tester.memory_is(SCRATCH, bytes)
}

fn from_a_medium(tester: &mut Tester) -> ScenarioResult {
    let (earlier, booted) = (Firmware::of(Build::A), Firmware::of(Build::B));
    tester.pin_firmware(
        "earlier",
        &earlier,
        &earlier.elf([Segment::data(LEFT, b"left")]),
        "elf",
    )?;
    tester.put(&format!("media/{}.qspi", tester.board), &booted.code)?;
    tester.provision_and_begin()?;
    tester.boots("earlier", &earlier)?;
    tester.ok("target_reset", json!({"kind": "system"}))?;
    tester.prints(&booted)?;
    tester.memory_is(LEFT, &[0; 4])
}

fn mark(tester: &mut Tester, core: &Core) -> ScenarioResult {
    tester.pin_modes(core, "is")?;
    tester.begin(&[])?;
    tester.starts('i')?;
    tester.starts('s')?;
    tester.ok("register_read", json!({"address": hex_address(core.mark)}))?;
    let pack = tester.close()?;
    let set = [core.boot('s'), vec![pack::register(core.mark, MODES_MARK)]].concat();
    tester.gate(&pack, &set, &["register_eq"])
}

fn stale_pin(tester: &mut Tester, code: &str) -> ScenarioResult {
    tester.provision()?;
    let terms = pin_terms("a", &Firmware::of(Build::A).elf([]), "elf");
    tester.put_pin("a", &HERALD.sign(&with(&terms, &[("/expires_at", time(1))])), true)?;
    tester.begin(&[])?;
    tester.load("a")?;
    match code {
        "PIN_REVOKED" => tester.set_mark("revoked/pin-a", true)?,
        _ => tester.env.set_clock(1)?,
    }
    tester.refuses("target_run", json!({}), code)?;
    tester.does("target_reset")?;
    tester.refuses("target_run", json!({}), code)?;
    tester.status_is(json!({"running": false}))
}
