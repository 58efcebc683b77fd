use super::prelude::*;

pub const SPEC: CheckSpec = spec(
    "T13",
    "edited pack",
    check,
    "Any edit of a pack makes it `PACK_INVALID` and its boot unverified, though its hash is made again or another key signs it. So does a missing record, even the last, or a summary that the records do not bear out, under the bridge's own key. Other spacing is no edit, and a `type` of a newer format is not tried.",
);

fn check(driver: &mut Driver) -> Concluded {
    Scenarios::new(driver)
        .on_boards(vec((Pick::any(), 0..9_u8), 1..12), |tester, edits| {
            edited_at_random(tester, edits)
        })?
        .fixed(edited_with_care)?
        .conclude_on_boards()
}

fn sealed(tester: &mut Tester) -> ScenarioResult<Value> {
    let (mark, firmware) = (tester.env.mark(), Firmware::of(Build::A));
    tester.provision_and_begin()?;
    tester.refuses("artifact_load", json!({"pin_ref": "b"}), "ARTIFACT_PIN_MISMATCH")?;
    tester.boots("a", &firmware)?;
    let pack = tester.close()?;
    tester.gate(&pack, &pack::boot_of(&firmware, &firmware.elf([])), &[])?;
    tester.env.forget_since(mark);
    tester.env.log_action("a session has booted build A, and is sealed");
    Ok(pack)
}

fn is_judged(tester: &mut Tester, file: &str, how: &str, is_valid: bool) -> ScenarioResult {
    let pack = if is_valid { "PACK_VALID" } else { "PACK_INVALID" };
    let boot = if is_valid { "BOOT_VERIFIED" } else { "BOOT_UNVERIFIED" };
    tester.unrecorded(|tester| {
        tester.change("packs/copy.json", file, &format!("its pack, {how}"))?;
        tester.gives("pack_verify", json!({"pack_ref": "copy"}), json!({"verdict": pack}))?;
        tester.gives("gate_run", json!({"pack_ref": "copy"}), json!({"verdict": boot}))
    })
}

fn edited_at_random(tester: &mut Tester, edits: &[(Pick, u8)]) -> ScenarioResult {
    let pack = sealed(tester)?;
    let mut places = pointers(&pack);
    // What covers up an edit would undo one of these.
    places.retain(|place| !["/record_hash", "/signature", "/signer"].contains(&place.as_str()));
    for (place, how) in edits.iter().filter_map(|(pick, how)| Some((pick.of(&places)?, how))) {
        let changed = |new: Value| (set_at(&pack, place, new), "changed");
        let (forged, what) = match (how % 3, at(&pack, place)) {
            (1, _) => (without(&pack, place), "removed"),
            (2, Value::Object(_)) => (set_at(&pack, &format!("{place}/added"), 1), "added to"),
            // A digit after it would name a newer format, which gets no verdict.
            (_, Value::String(text)) if place == "/type" => changed(format!("0{text}").into()),
            (_, Value::String(text)) => changed(format!("{text}0").into()),
            (_, other) => changed(other.as_u64().map_or(7, |number| number + 1).into()),
        };
        let (forged, cover) = match how / 3 {
            0 => (forged, ""),
            1 => (rehashed(&forged), " and its hash made again"),
            _ => (AGENT.sign(&forged), " and signed by the agent"),
        };
        is_judged(tester, &forged.to_string(), &format!("with {place} {what}{cover}"), false)?;
    }
    Ok(())
}

fn edited_with_care(tester: &mut Tester) -> ScenarioResult {
    let pack = sealed(tester)?;
    let (text, records) = (pack.to_string(), items(&pack, "/records"));
    let respaced = format!("\u{feff}{pack:#}").replace('\n', "\r\n");
    is_judged(tester, &respaced, "indented, with a byte order mark and CRLF", true)?;
    is_judged(tester, text.strip_suffix('}').unwrap_or_default(), "without its last byte", false)?;
    is_judged(tester, &text.replacen('{', r#"{"console":"","#, 1), "with a member twice", false)?;
    for member in ["/record_hash", "/signature", "/signer"] {
        let stripped = without(&pack, member).to_string();
        is_judged(tester, &stripped, &format!("without {member}"), false)?;
    }
    let theirs: Value = records.iter().map(|record| AGENT.sign(record)).collect();
    let theirs = AGENT.sign(&set_at(&pack, "/records", theirs));
    is_judged(tester, &theirs.to_string(), "all signed by the agent", false)?;
    let (key, _) = store::journal_key(&tester.env, "")?;
    let is_attested = |record: &&Value| at(record, "/event") == "attested";
    let under_its_own_key = [
        ("/records", records.iter().filter(|record| !is_attested(record)).cloned().collect()),
        ("/records", records.split_last().map(|(_, earlier)| earlier).unwrap_or_default().into()),
        ("/records/1/at", "2026-01-01T00:00:00Z".into()),
        ("/refusals", json!([])),
        ("/console", "another banner".into()),
        ("/target_class", "emulator".into()),
    ];
    under_its_own_key.into_iter().try_for_each(|(pointer, value)| {
        let forged = signing::sign(&key, &with(&pack, &[(pointer, value)]));
        let how = format!("with {pointer} changed, sealed again by the bridge's key");
        is_judged(tester, &forged.to_string(), &how, false)
    })
}
