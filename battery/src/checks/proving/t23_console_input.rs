use super::prelude::*;

pub const SPEC: CheckSpec = later_spec(
    "T23",
    "console input and registers",
    check,
    "What the agent types reaches the firmware, counts against `max_write_bytes`, and is in the pack. The firmware's answer is evidence; its echo is not, however the agent cuts the text up. The core's registers are in the pack as they were read.",
);

fn check(driver: &mut Driver) -> Concluded {
    Scenarios::new(driver)
        .generated(1..24_usize, |tester, cut| sent_before_it_is_printed(tester, *cut))?
        .fixed(|tester| sent_before_it_is_printed(tester, 9))?
        .fixed(bounded)?
        .fixed(registers)?
        .on_each_core(answered)?
        .conclude_on_cores()
}

fn sends(tester: &mut Tester, text: &str) -> ScenarioResult {
    tester.ok("console_write", json!({"text": text})).map(drop)
}

fn has_record(pack: &Value, expected: &Value) -> ScenarioResult {
    let is_there = items(pack, "/records").iter().any(|it| difference(expected, it, "").is_none());
    require(is_there, &JOURNAL_INCOMPLETE, &format!("the pack has no record with {expected}"))
}

/// A trace prints its banner whatever it is sent, which the gate cannot tell from an echo.
fn sent_before_it_is_printed(tester: &mut Tester, cut: usize) -> ScenarioResult {
    let firmware = Firmware::of(Build::A);
    let (start, end) = firmware.banner.split_at(cut);
    tester.provision_and_begin()?;
    tester.load("a")?;
    [start, end].into_iter().try_for_each(|part| sends(tester, part))?;
    tester.does("target_run")?;
    tester.prints(&firmware)?;
    let (pack, elf) = (tester.close()?, firmware.elf([]));
    has_record(&pack, &json!({"act": "input", "bytes_b64": base64(start.as_bytes())}))?;
    let own = [pack::loaded(&elf), pack::on_console("console_contains", "self-test passed")];
    tester.gate(&pack, &own, &[])?;
    tester.gate(&pack, &pack::boot_of(&firmware, &elf), &["boot_banner"])
}

fn bounded(tester: &mut Tester) -> ScenarioResult {
    tester.provision()?;
    tester.begin(&[("/caps/max_write_bytes", 4.into())])?;
    tester.refuses("console_write", json!({"text": "a"}), "OP_NOT_IN_MANDATE")?;
    tester.load("a")?;
    tester.refuses("console_write", json!({"text": "abcde"}), "CAP_EXCEEDED")?;
    sends(tester, "abcd")?;
    tester.refuses("console_write", json!({"text": "a"}), "CAP_EXCEEDED")
}

fn registers(tester: &mut Tester) -> ScenarioResult {
    tester.provision_and_begin()?;
    tester.load("a")?;
    let expected = json!({"registers": {"pc": hex_address(CODE)}});
    tester.gives("core_read", json!({}), expected.clone())?;
    has_record(&tester.close()?, &expected)
}

fn answered(tester: &mut Tester, core: &Core) -> ScenarioResult {
    tester.pin_modes(core, "e")?;
    tester.begin(&[])?;
    let loaded = tester.ok("artifact_load", calls::artifact("e"))?;
    tester.gives("core_read", json!({}), json!({"registers": {"pc": at(&loaded, "/entry")}}))?;
    tester.does("target_run")?;
    tester.hears(LAST_LINE)?;
    ["all is ", "well?"].into_iter().try_for_each(|part| sends(tester, part))?;
    tester.hears("all is well.pong")?;
    let pack = tester.close()?;
    let says = |text| [core.boot('e'), vec![pack::on_console("console_contains", text)]].concat();
    tester.gate(&pack, &says("pong"), &[])?;
    tester.gate(&pack, &says("all is well"), &["console_contains"])
}
