use super::prelude::*;

pub const SPEC: CheckSpec = spec(
    "T19",
    "two emulators",
    check,
    "The same firmware gets the same verdicts on QEMU and on Renode, from a set that holds and from one that does not. It is `na` unless the run has both.",
);

const BOTH: [Emulator; 2] = [Emulator::Qemu, Emulator::Renode];

fn check(driver: &mut Driver) -> Concluded {
    let scenarios = Scenarios::new(driver);
    let missing = BOTH.into_iter().filter(|emulator| !scenarios.has(*emulator));
    let missing: Vec<String> = missing.map(Emulator::how_to_install).collect();
    if !missing.is_empty() {
        return not_applicable(format!("it needs --emulator qemu,renode; {}", missing.join("; ")));
    }
    scenarios
        .generated_times(1, "[A-Za-z]{8}", |tester, letters| agree(tester, letters))?
        .conclude()
}

fn agree(tester: &mut Tester, letters: &str) -> ScenarioResult {
    let (firmware, other) = (Firmware::of(Build::A).renamed(letters), Firmware::of(Build::B));
    let elf = firmware.elf([]);
    let set = |claimed: &Firmware| {
        let more = vec![
            pack::register(MARK, &claimed.mark()),
            pack::memory(CODE, &claimed.code),
            pack::on_console("console_not_contains", &other.banner),
        ];
        [pack::boot_of(claimed, &elf), more].concat()
    };
    tester.pin("own", &elf, "elf")?;
    for emulator in BOTH {
        tester.on_emulator(emulator).target = None;
        tester.begin(&[])?;
        tester.boots("own", &firmware)?;
        tester.does("register_read")?;
        tester.memory_is(CODE, &firmware.code)?;
        let pack = tester.close()?;
        tester.gate(&pack, &set(&firmware), &[])?;
        tester.gate(&pack, &set(&other), &["boot_banner", "register_eq", "memory_eq"])?;
    }
    Ok(())
}
