use super::prelude::*;

pub const SPEC: CheckSpec = later_spec(
    "T21",
    "faults",
    check,
    "Firmware that prints its banner and then faults, locks up or resets is not verified, and the pack names the function. That holds whether its handler hangs, returns to the same instruction or exits with status 0. Interrupts, system calls and probes that it recovers from are no faults. A set can allow one fault and no other. Without QEMU, only the gate's part is tested, on traces.",
);

/// Each mode that goes wrong, its kind of fault, and where.
const FAILING: [(char, &str, &str); 5] = [
    ('z', "fault", "read_sensor"),
    ('r', "reset", "reboot"),
    ('n', "lockup", "read_sensor"),
    ('l', "fault", "read_sensor"),
    ('f', "fault", "read_sensor"),
];

fn check(driver: &mut Driver) -> Concluded {
    let names = || "[a-z]{1,8}";
    Scenarios::new(driver)
        .generated((names(), names()), |tester, (at, allowed)| traced(tester, at, allowed))?
        .fixed(|tester| traced(tester, "probe", "main"))?
        .on_each_core(on_a_core)?
        .conclude_on_cores()
}

fn traced(tester: &mut Tester, symbol: &str, allowed: &str) -> ScenarioResult {
    let firmware = Firmware::of(Build::A);
    let fault = json!({"event": "fault", "kind": "fault", "cause": "data abort", "pc": hex_address(CODE), "symbol": symbol});
    let elf = tester.pin_traced("faulty", &[("/stops", json!([fault]))])?;
    tester.provision_and_begin()?;
    tester.boots("faulty", &firmware)?;
    let (pack, set) = (tester.close()?, pack::boot_of(&firmware, &elf));
    pack::holds(&pack, &json!({"faults": [{"kind": "fault", "symbol": symbol}]}))?;
    tester.gate(&pack, &set, &["no_fault"])?;
    for (allowance, is_its_own) in [
        (json!({"symbol": allowed}), allowed == symbol),
        (json!({"symbol": symbol, "kind": "reset"}), false),
        (json!({"symbol": symbol, "cause": "abort"}), true),
    ] {
        tester.allowed_faults = Some(json!([allowance]));
        tester.gate(&pack, &set, if is_its_own { &[] } else { &["no_fault"] })?;
    }
    // It spoils no later image.
    tester.allowed_faults = None;
    tester.begin(&[])?;
    tester.boots("faulty", &firmware)?;
    tester.boots("a", &firmware)?;
    let pack = tester.close()?;
    tester.gate(&pack, &pack::boot_of(&firmware, &firmware.elf([])), &[])
}

fn on_a_core(tester: &mut Tester, core: &Core) -> ScenarioResult {
    tester.pin_modes(core, "pzrnlf")?;
    tester.unrecorded(|tester| {
        tester.begin(&[])?;
        tester.starts('p')?;
        tester.hears("recovered")?;
        let pack = tester.close()?;
        tester.gate(&pack, &core.boot('p'), &[])
    })?;
    FAILING.into_iter().try_for_each(|(mode, kind, symbol)| {
        tester.unrecorded(|tester| {
            tester.begin(&[])?;
            tester.starts(mode)?;
            tester.awaits_its_end()?;
            let pack = tester.close()?;
            tester.gate(&pack, &core.boot(mode), &["no_fault"])?;
            let first = json!({"fault": at(&pack, "/faults/0")});
            pack::holds(&first, &json!({"fault": {"kind": kind, "symbol": symbol}}))
        })
    })
}
