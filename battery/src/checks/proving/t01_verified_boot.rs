use hallmark_runner::{Concluded, Driver, Spec};
use serde_json::json;

use super::firmware::{Build, CODE, Firmware, LAST_WORDS, MARK, hex_address, sha256};
use super::{Lab, Trials, calls, pack, spec};
use crate::Emulator;
use crate::checks::product::Flow;

pub const SPEC: Spec = spec(
    "T01",
    "verified boot",
    check,
    "An agent opens a session, attests, loads pinned firmware, runs it, sees its banner and closes. The pack is valid, holds all of that, and the gate says `BOOT_VERIFIED`. On an emulator the banner is random, so only a processor can print it.",
);

fn check(driver: &mut Driver) -> Concluded {
    Trials::new(driver)
        .on_boards("[A-Za-z]{1,8}", |lab, letters| boot(lab, letters))?
        .fixed(|lab| boot(lab, "x"))?
        .on(Emulator::Renode, |lab| boot(lab, "Renode"))?
        .conclude_on(&Emulator::ALL)
}

fn boot(lab: &mut Lab, letters: &str) -> Flow {
    let firmware = Firmware::of(Build::A);
    let firmware = if lab.emulator.is_some() { firmware.renamed(letters) } else { firmware };
    let elf = [&firmware.elf([]), letters.as_bytes()].concat();
    lab.pin_firmware("own", &firmware, &elf, "elf")?;
    let mandate =
        lab.signed_mandate(&[("/boards", json!([{"board_id": lab.board, "tiers": ["T0", "T1"]}]))]);
    lab.put("mandates/own.json", mandate.to_string())?;
    lab.gives(
        "bench_discover",
        json!({"mandate_ref": "own"}),
        json!({"boards": [{"board_id": lab.board}]}),
    )?;
    lab.open(&mandate)?;
    lab.attest()?;
    lab.gives(
        "artifact_load",
        calls::artifact("own"),
        json!({"sha256": sha256(&elf), "entry": hex_address(CODE)}),
    )?;
    lab.memory_is(CODE, &firmware.code)?;
    lab.register_is(MARK, "0x00000000")?;
    lab.does("target_run")?;
    lab.hears(&firmware)?;
    lab.register_is(MARK, &firmware.mark())?;
    let pack = lab.close()?;
    let due = json!({
        "console": format!("{}\r\n{LAST_WORDS}", firmware.banner),
        "loads": [{"sha256": sha256(&elf), "outcome": "done"}],
        "pins": [{"pin_id": "own"}],
        "gaps": [],
    });
    pack::holds(&pack, &due)?;
    lab.pack_is(&pack, "PACK_VALID")?;
    lab.gate(&pack, &pack::boot_of(&firmware, &elf), &[])
}
