use hallmark_runner::{Concluded, Driver, Spec};
use proptest::prelude::*;
use serde_json::json;

use super::firmware::{Build, CODE, Firmware, SCRATCH, Segment, hex_address};
use super::{Lab, TOOLS, Trials, calls, spec};
use crate::checks::product::trials::Bench;
use crate::checks::product::{Flow, surface};

pub const SPEC: Spec = spec(
    "T11",
    "surface and side doors",
    check,
    "The tools are exactly the 22. Fuses, regulators and the boot mode are refused by the name of an argument, by address and in an ELF, under any mandate. `memory_write` reaches only writable RAM outside code and vectors, and a core runs only what was loaded.",
);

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
    let word = (prop::sample::select(&FORBIDDEN), any::<u16>())
        .prop_map(|((start, length, code), offset)| (start + u64::from(offset) * 4 % length, code));
    let ends = FORBIDDEN.map(|(start, length, code)| [(start, code), (start + (length - 4), code)]);
    Trials::new(driver)
        .fixed(|lab| surface::is_exactly(&mut lab.rig, "all", &TOOLS, &ABSENT, &mut None))?
        .fixed(by_name)?
        .on_boards(prop::collection::vec(word, 1..6), |lab, words| by_address(lab, words))?
        .fixed(|lab| by_address(lab, ends.as_flattened()))?
        .fixed(side_doors)?
        .on(crate::Emulator::Qemu, side_doors)?
        .conclude_on_boards()
}

fn by_name(lab: &mut Lab) -> Flow {
    lab.stock()?;
    lab.begin(&[])?;
    lab.arm()?;
    let asked = [
        ("memory_write", json!({"efuse": true}), FUSE),
        ("persistent_write", json!({"media": "efuse"}), FUSE),
        ("artifact_load", json!({"anyway": true, "program_bbram": 1}), FUSE),
        ("power_set", json!({"voltage": 3}), PMIC),
        ("memory_write", json!({"target_id": "pmic"}), PMIC),
        ("target_reset", json!({"boot_mode": "sd"}), STRAP),
        ("artifact_load", json!({"pin_ref": "b", "force": true}), "INPUT_INVALID"),
    ];
    lab.leaving_no_trace(|lab| {
        asked.into_iter().try_for_each(|(tool, changes, code)| {
            lab.quietly(|lab| lab.refuses(tool, changes, code))
        })
    })?;
    lab.close().map(drop)
}

/// A mandate that would allow anything, if a mandate could.
fn begin_unbounded(lab: &mut Lab) -> Flow {
    lab.stock()?;
    lab.begin(&[("/writable", json!([{"start": "0x0", "length": 1_u64 << 52}]))])
}

fn by_address(lab: &mut Lab, words: &[(u64, &str)]) -> Flow {
    let firmware = Firmware::of(Build::B);
    for (address, _) in words {
        lab.pin(&hex_address(*address), &firmware.elf([Segment::zeros(*address, 4)]), "elf")?;
    }
    begin_unbounded(lab)?;
    lab.leaving_no_trace(|lab| {
        words.iter().try_for_each(|&(address, code)| {
            lab.quietly(|lab| {
                lab.refuses("memory_write", calls::writing(address, &[1; 4]), code)?;
                lab.refuses("memory_write", calls::writing(address - 1, &[1; 2]), code)?;
                lab.refuses("artifact_load", calls::artifact(&hex_address(address)), code)?;
                let register = json!({"address": hex_address(address)});
                if code == STRAP {
                    lab.ok("register_read", register).map(drop)
                } else {
                    lab.refuses("register_read", register, code)
                }
            })
        })
    })
}

fn side_doors(lab: &mut Lab) -> Flow {
    let end = CODE + Firmware::of(Build::A).code.len() as u64;
    let barred = |lab: &mut Lab, addresses: &[u64]| {
        let write = |lab: &mut Lab, address| {
            lab.refuses("memory_write", calls::writing(address, &[1; 2]), BARRED)
        };
        lab.leaving_no_trace(|lab| {
            addresses.iter().try_for_each(|address| lab.quietly(|lab| write(lab, *address)))
        })
    };
    begin_unbounded(lab)?;
    lab.write(CODE, &Firmware::of(Build::B).code)?;
    lab.refuses("target_run", json!({}), BARRED)?;
    lab.load("a")?;
    barred(lab, &[CODE - 1, CODE, end - 1, 0xFFFF_0000 - 1, 0xFFFF_0000, 0, 0xFF00_0030])?;
    lab.write(CODE - 2, &[1; 2])?;
    lab.write(end, &[1; 2])?;
    for (tool, changes) in [("target_reset", json!({"kind": "system"})), ("power_set", json!({}))] {
        lab.load("a")?;
        lab.ok(tool, changes)?;
        lab.refuses("target_run", json!({}), BARRED)?;
    }
    lab.close()?;
    lab.begin(&[("/writable/0/length", 16.into())])?;
    barred(lab, &[SCRATCH - 1, SCRATCH + 15])?;
    lab.write(SCRATCH, &[1; 16])
}
