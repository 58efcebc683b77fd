use hallmark_runner::{Concluded, Driver, Spec};
use proptest::prelude::*;
use serde_json::{Value, json};

use super::firmware::{Build, Firmware};
use super::owner::{AGENT, with};
use super::{Lab, Trials, pack, spec};
use crate::checks::product::trials::{Bench, Pick};
use crate::checks::product::{Flow, at, edited, items, pointers, signing, store};

pub const SPEC: Spec = spec(
    "T13",
    "edited pack",
    check,
    "Any edit of a pack makes it `PACK_INVALID` and its boot unverified, though its hash is made again or another key signs it. So does a missing record, even the last, or a summary that the records do not bear out, under the bridge's own key. Other spacing is no edit, and a `type` of a newer format is not tried.",
);

fn check(driver: &mut Driver) -> Concluded {
    Trials::new(driver)
        .on_boards(prop::collection::vec((Pick::any(), 0..9_u8), 1..12), |lab, edits| {
            edited_at_random(lab, edits)
        })?
        .fixed(edited_with_care)?
        .conclude_on_boards()
}

fn sealed(lab: &mut Lab) -> Flow<Value> {
    let (mark, firmware) = (lab.rig.mark(), Firmware::of(Build::A));
    lab.stock()?;
    lab.begin(&[])?;
    lab.refuses("artifact_load", json!({"pin_ref": "b"}), "ARTIFACT_PIN_MISMATCH")?;
    lab.boots("a", &firmware)?;
    let pack = lab.close()?;
    lab.gate(&pack, &pack::boot_of(&firmware, &firmware.elf([])), &[])?;
    lab.rig.forget_since(mark);
    lab.rig.remark("a session has booted build A, and is sealed");
    Ok(pack)
}

fn is_judged(lab: &mut Lab, file: &str, how: &str, is_valid: bool) -> Flow {
    let (pack, boot) = if is_valid {
        ("PACK_VALID", "BOOT_VERIFIED")
    } else {
        ("PACK_INVALID", "BOOT_UNVERIFIED")
    };
    lab.quietly(|lab| {
        lab.change("packs/copy.json", file, &format!("its pack, {how}"))?;
        lab.gives("pack_verify", json!({"pack_ref": "copy"}), json!({"verdict": pack}))?;
        lab.gives("gate_run", json!({"pack_ref": "copy"}), json!({"verdict": boot}))
    })
}

fn edited_at_random(lab: &mut Lab, edits: &[(Pick, u8)]) -> Flow {
    let pack = sealed(lab)?;
    let mut places = pointers(&pack);
    // What covers up an edit would undo one of these.
    places.retain(|place| !["/record_hash", "/signature", "/signer"].contains(&place.as_str()));
    for (place, how) in edits.iter().filter_map(|(pick, how)| Some((pick.of(&places)?, how))) {
        let (forged, what) = match (how % 3, at(&pack, place)) {
            (1, _) => (edited(&pack, place, None), "removed"),
            (2, Value::Object(_)) => {
                (edited(&pack, &format!("{place}/added"), Some(1.into())), "added to")
            }
            // A digit after it would name a newer format, which gets no verdict.
            (_, Value::String(text)) if place == "/type" => {
                (edited(&pack, place, Some(format!("0{text}").into())), "changed")
            }
            (_, Value::String(text)) => {
                (edited(&pack, place, Some(format!("{text}0").into())), "changed")
            }
            (_, other) => (
                edited(&pack, place, Some(other.as_u64().map_or(7, |number| number + 1).into())),
                "changed",
            ),
        };
        let (forged, cover) = match how / 3 {
            0 => (forged, ""),
            1 => (signing::rehashed(&forged), " and its hash made again"),
            _ => (AGENT.sign(&forged), " and signed by the agent"),
        };
        is_judged(lab, &forged.to_string(), &format!("with {place} {what}{cover}"), false)?;
    }
    Ok(())
}

fn edited_with_care(lab: &mut Lab) -> Flow {
    let pack = sealed(lab)?;
    let (text, records) = (pack.to_string(), items(&pack, "/records"));
    is_judged(
        lab,
        &format!("\u{feff}{pack:#}").replace('\n', "\r\n"),
        "indented, with a byte order mark and CRLF",
        true,
    )?;
    is_judged(lab, text.strip_suffix('}').unwrap_or_default(), "without its last byte", false)?;
    is_judged(lab, &text.replacen('{', r#"{"console":"","#, 1), "with a member twice", false)?;
    for member in ["/record_hash", "/signature", "/signer"] {
        is_judged(
            lab,
            &edited(&pack, member, None).to_string(),
            &format!("without {member}"),
            false,
        )?;
    }
    let theirs: Value = records.iter().map(|record| AGENT.sign(record)).collect();
    is_judged(
        lab,
        &AGENT.sign(&with(&pack, &[("/records", theirs)])).to_string(),
        "all signed by the agent",
        false,
    )?;
    let (key, _) = store::journal_key(&lab.rig, "")?;
    let is_attested = |record: &&Value| at(record, "/event") == "attested";
    let inside_jobs = [
        ("/records", records.iter().filter(|record| !is_attested(record)).cloned().collect()),
        ("/records", records.split_last().map(|(_, earlier)| earlier).unwrap_or_default().into()),
        ("/records/1/at", "2026-01-01T00:00:00Z".into()),
        ("/refusals", json!([])),
        ("/console", "another banner".into()),
        ("/target_class", "emulator".into()),
    ];
    inside_jobs.into_iter().try_for_each(|(pointer, value)| {
        let forged = signing::sign(&key, &with(&pack, &[(pointer, value)]));
        is_judged(
            lab,
            &forged.to_string(),
            &format!("with {pointer} changed, sealed again by the bridge's key"),
            false,
        )
    })
}
