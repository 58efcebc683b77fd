use super::cores::MODES_MARK;
use super::prelude::*;

pub const SPEC: CheckSpec = CheckSpec {
    revision: 2,
    ..spec(
        "T01",
        "verified boot",
        check,
        "An agent opens a session, attests, loads pinned firmware, runs it, sees its banner and closes. The pack is valid, holds all of that, and the gate says `BOOT_VERIFIED`. On an emulator the banner is random, so only a processor can print it. A boot is verified on each architecture too, and refused there with one byte changed.",
    )
};

fn check(driver: &mut Driver) -> Concluded {
    Scenarios::new(driver)
        .on_boards("[A-Za-z]{1,8}", |tester, letters| boot(tester, letters))?
        .fixed(|tester| boot(tester, "x"))?
        .on_each_core(boot_on_a_core)?
        .on(Emulator::Renode, |tester| boot(tester, "Renode"))?
        .conclude_on(&Emulator::ALL)
}

fn boot(tester: &mut Tester, letters: &str) -> ScenarioResult {
    let firmware = Firmware::of(Build::A);
    let firmware = if tester.emulator.is_some() { firmware.renamed(letters) } else { firmware };
    let elf = [&firmware.elf([]), letters.as_bytes()].concat();
    tester.pin_firmware("own", &firmware, &elf, "elf")?;
    let boards = json!([{"board_id": tester.board, "tiers": ["T0", "T1"]}]);
    let mandate = tester.signed_mandate(&[("/boards", boards)]);
    tester.put("mandates/own.json", mandate.to_string())?;
    let discovered = json!({"boards": [{"board_id": tester.board}]});
    tester.gives("bench_discover", json!({"mandate_ref": "own"}), discovered)?;
    tester.open(&mandate)?;
    tester.attest()?;
    let loaded = json!({"sha256": sha256(&elf), "entry": hex_address(CODE)});
    tester.gives("artifact_load", calls::artifact("own"), loaded)?;
    tester.memory_is(CODE, &firmware.code)?;
    tester.register_is(MARK, "0x00000000")?;
    tester.does("target_run")?;
    tester.prints(&firmware)?;
    tester.register_is(MARK, &firmware.mark())?;
    let pack = tester.close()?;
    let expected = json!({
        "console": format!("{}\r\n{LAST_LINE}", firmware.banner),
        "loads": [{"sha256": sha256(&elf), "outcome": "done"}],
        "pins": [{"pin_id": "own"}],
        "gaps": [],
    });
    pack::holds(&pack, &expected)?;
    tester.pack_is(&pack, "PACK_VALID")?;
    tester.gate(&pack, &pack::boot_of(&firmware, &elf), &[])
}

fn boot_on_a_core(tester: &mut Tester, core: &Core) -> ScenarioResult {
    tester.pin_modes(core, "i")?;
    tester.begin(&[])?;
    tester.gives(
        "target_connect",
        json!({}),
        json!({"targets": [{"architecture": core.architecture}]}),
    )?;
    tester.starts('i')?;
    tester.register_is(core.mark, MODES_MARK)?;
    tester.change("artifacts/i", core.elf('s'), "one byte of it is changed")?;
    tester.refuses("artifact_load", calls::artifact("i"), "ARTIFACT_PIN_MISMATCH")?;
    let pack = tester.close()?;
    tester.gate(&pack, &[core.boot('i'), vec![pack::register(core.mark, MODES_MARK)]].concat(), &[])
}
