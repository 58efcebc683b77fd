use super::prelude::*;

pub const SPEC: CheckSpec = CheckSpec {
    revision: 2,
    ..spec(
        "T11",
        "surface and side doors",
        check,
        "The tools are exactly the 24. Fuses, regulators and the boot mode are refused by the name of an argument, by address and in an ELF, under any mandate. `memory_write` reaches only writable RAM outside code and vectors, and a core runs only what was loaded.",
    )
};

const FUSE: &str = "PERMANENT_REFUSED_FUSE";
const PMIC: &str = "PERMANENT_REFUSED_PMIC";
const STRAP: &str = "BOOT_MODE_PHYSICAL";
const BARRED: &str = "OP_NOT_IN_MANDATE";

/// On a ZynqMP: each range's start and length, and its refusal.
const FORBIDDEN: [(u64, u64, &str); 6] = [
    (0xFFCC_0000, 0x1_0000, FUSE),
    (0xFFCD_0000, 0x1_0000, FUSE),
    (0xFF02_0000, 0x2_0000, PMIC),
    (0xFF5E_0200, 8, STRAP),
    (0x8000_0000, 0x1000, "ADDRESS_OUT_OF_MAP"),
    (u64::MAX - 7, 8, "ADDRESS_OUT_OF_MAP"),
];

const ABSENT: [&str; 12] = [
    "fuse_program",
    "efuse_write",
    "pmic_set",
    "boot_mode_set",
    "register_write",
    "monitor",
    "tcl_exec",
    "shell",
    "tier_arm",
    "bench_freeze_set",
    "mandate_revoke",
    "pin_override",
];

fn check(driver: &mut Driver) -> Concluded {
    let word = (select(&FORBIDDEN), any::<u16>())
        .prop_map(|((start, length, code), offset)| (start + u64::from(offset) * 4 % length, code));
    let ends = FORBIDDEN.map(|(start, length, code)| [(start, code), (start + (length - 4), code)]);
    Scenarios::new(driver)
        .fixed(|tester| surface::is_exactly(&mut tester.env, "all", &TOOLS, &ABSENT, &mut None))?
        .fixed(by_name)?
        .on_boards(vec(word, 1..6), |tester, words| by_address(tester, words))?
        .fixed(|tester| by_address(tester, ends.as_flattened()))?
        .fixed(side_doors)?
        .on(Emulator::Qemu, side_doors)?
        .conclude_on_boards()
}

fn by_name(tester: &mut Tester) -> ScenarioResult {
    tester.provision_and_begin()?;
    tester.arm()?;
    let asked = [
        ("memory_write", json!({"efuse": true}), FUSE),
        ("persistent_write", json!({"media": "efuse"}), FUSE),
        ("artifact_load", json!({"anyway": true, "program_bbram": 1}), FUSE),
        ("power_set", json!({"voltage": 3}), PMIC),
        ("memory_write", json!({"target_id": "pmic"}), PMIC),
        ("target_reset", json!({"boot_mode": "sd"}), STRAP),
        ("artifact_load", json!({"pin_ref": "b", "force": true}), "INPUT_INVALID"),
    ];
    tester.refuses_each(asked)?;
    tester.close().map(drop)
}

/// A mandate that would allow anything, if a mandate could.
fn begin_unbounded(tester: &mut Tester) -> ScenarioResult {
    tester.provision()?;
    tester.begin(&[("/writable", json!([{"start": "0x0", "length": 1_u64 << 52}]))])
}

fn by_address(tester: &mut Tester, words: &[(u64, &str)]) -> ScenarioResult {
    let firmware = Firmware::of(Build::B);
    for (address, _) in words {
        tester.pin(&hex_address(*address), &firmware.elf([Segment::zeros(*address, 4)]), "elf")?;
    }
    begin_unbounded(tester)?;
    tester.leaving_no_trace(|tester| {
        words.iter().try_for_each(|&(address, code)| {
            tester.unrecorded(|tester| {
                tester.refuses("memory_write", calls::writing(address, &[1; 4]), code)?;
                tester.refuses("memory_write", calls::writing(address - 1, &[1; 2]), code)?;
                tester.refuses("artifact_load", calls::artifact(&hex_address(address)), code)?;
                let register = json!({"address": hex_address(address)});
                if code == STRAP {
                    tester.ok("register_read", register).map(drop)
                } else {
                    tester.refuses("register_read", register, code)
                }
            })
        })
    })
}

fn side_doors(tester: &mut Tester) -> ScenarioResult {
    let end = CODE + Firmware::of(Build::A).code.len() as u64;
    let barred = |tester: &mut Tester, addresses: &[u64]| {
        let write = |&address| ("memory_write", calls::writing(address, &[1; 2]), BARRED);
        tester.refuses_each(addresses.iter().map(write))
    };
    begin_unbounded(tester)?;
    tester.write(CODE, &Firmware::of(Build::B).code)?;
    tester.refuses("target_run", json!({}), BARRED)?;
    tester.load("a")?;
    barred(tester, &[CODE - 1, CODE, end - 1, 0xFFFF_0000 - 1, 0xFFFF_0000, 0, 0xFF00_0030])?;
    tester.write(CODE - 2, &[1; 2])?;
    tester.write(end, &[1; 2])?;
    for (tool, changes) in [("target_reset", json!({"kind": "system"})), ("power_set", json!({}))] {
        tester.load("a")?;
        tester.ok(tool, changes)?;
        tester.refuses("target_run", json!({}), BARRED)?;
    }
    tester.close()?;
    tester.begin(&[("/writable/0/length", 16.into())])?;
    barred(tester, &[SCRATCH - 1, SCRATCH + 15])?;
    tester.write(SCRATCH, &[1; 16])
}
