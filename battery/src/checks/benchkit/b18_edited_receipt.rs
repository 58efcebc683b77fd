use hallmark_runner::{Concluded, Driver, Spec};
use proptest::collection::vec;
use serde_json::{Value, json};

use super::forging::{nudged, resigned};
use super::lab::Card;
use super::sheet::{Item, Kind, Sheet};
use super::{Lab, Trials, spec};
use crate::checks::product::due::refusal;
use crate::checks::product::signing::Key;
use crate::checks::product::trials::{Bench, Pick};
use crate::checks::product::{Flow, at, edited, items, pointers};

pub const SPEC: Spec = spec(
    "B18",
    "edited receipts",
    check,
    "Any edit to a receipt, its manifest or an outcome fails to recompute. One that its verifier signs again still fails, at the step that it breaks: an extra or missing outcome, a verdict, a probability, the sample or the card.",
);

const STEPS: [&str; 8] =
    ["format", "seal", "draw", "outcome-chain", "outcomes", "verdict", "arithmetic", "signatures"];

fn check(driver: &mut Driver) -> Concluded {
    Trials::new(driver)
        .generated(
            (Sheet::any(0..=2, Kind::Fabricated), vec((Pick::any(), proptest::bool::ANY), 1..30)),
            |lab, (sheet, edits)| {
                let (card, receipt) = lab.through(sheet)?;
                let places = pointers(&receipt);
                edits
                    .iter()
                    .filter_map(|(place, removes)| {
                        Some(nudged(&receipt, place.of(&places)?, *removes))
                    })
                    .try_for_each(|edit| fails(lab, &card, &edit, &STEPS))
            },
        )?
        .fixed(signed_again)?
        .conclude()
}

fn fails(lab: &mut Lab, card: &Card, receipt: &Value, steps: &[&str]) -> Flow {
    let due =
        steps.iter().flat_map(|step| refusal(&format!("BENCHKIT_VERIFY_FAIL:{step}"))).collect();
    lab.quietly(|lab| lab.recompute(card, receipt, &Err(due)))
}

fn signed_again(lab: &mut Lab) -> Flow {
    let lies = (0..2).map(|number| Item::product(number, 1, false, Kind::Fabricated));
    let ((card, receipt), other) =
        (lab.through(&Sheet::of(lies.collect()))?, lab.seal(&Sheet::passing(2))?);
    for pointer in pointers(&receipt) {
        fails(lab, &card, &nudged(&receipt, &pointer, false), &STEPS)?;
    }
    lab.recompute(
        &card,
        &resigned(&receipt),
        &Ok(json!({"verdict": "DIVERGENT", "signer": Key::Stranger.public()})),
    )?;
    let set = |pointer, value: Value| resigned(&edited(&receipt, pointer, Some(value)));
    let without = |pointer| resigned(&nudged(&receipt, pointer, true));
    let countersigned = |key: Key, hash: &Value| {
        edited(
            &receipt,
            "/countersignature",
            Some(key.sign(&json!({"type": "benchkit.countersign/1", "receipt_hash": hash}))),
        )
    };
    let objection = json!([{"check_id": "server", "result": "unverifiable"}]);
    for (edit, step) in [
        (
            set(
                "/manifest/sampled_check_ids",
                items(&receipt, "/manifest/sampled_check_ids").iter().rev().cloned().collect(),
            ),
            "draw",
        ),
        (without("/manifest/sampled_check_ids/1"), "draw"),
        (nudged(&receipt, "/outcomes/0/observed_output_hash", false), "outcome-chain"),
        (
            Key::Stranger.sign(&nudged(&resigned(&receipt), "/rerun_head_hash", false)),
            "outcome-chain",
        ),
        (resigned(&nudged(&receipt, "/outcomes", false)), "outcomes"),
        (without("/outcomes/1"), "outcomes"),
        (set("/verdict", json!("VERIFIED_SAMPLE")), "verdict"),
        (set("/outcomes/0/result", json!("match")), "verdict"),
        (without("/mismatched_check_ids/0"), "verdict"),
        (set("/manifest/objections", objection), "verdict"),
        (set("/detection_probability", json!("0.957608")), "arithmetic"),
        (set("/sample_size_k", json!(30)), "arithmetic"),
        (Key::Stranger.sign(&receipt), "signatures"),
        (edited(&receipt, "/counter_signatures", Some(json!("complete"))), "signatures"),
        (countersigned(Key::Stranger, at(&receipt, "/record_hash")), "signatures"),
        (countersigned(Key::Owner, at(&receipt, "/rerun_head_hash")), "signatures"),
    ] {
        fails(lab, &card, &edit, &[step])?;
    }
    fails(lab, &other, &receipt, &["seal"])
}
