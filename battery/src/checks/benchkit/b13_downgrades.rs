use hallmark_runner::{Concluded, Driver, Spec};
use proptest::collection::vec;
use proptest::sample::select;
use serde_json::{Value, json};

use super::forging::resigned;
use super::lab::Card;
use super::sheet::{Item, Kind, Sheet};
use super::{Lab, Trials, spec};
use crate::checks::product::{Flow, at, edited};

pub const SPEC: Spec = spec(
    "B13",
    "downgrades",
    check,
    "A divergent or unverifiable receipt, or a card without hooks, downgrades an export. No later export, receipt, restart or second sealing of the same card upgrades it.",
);

const CAUSES: [(Kind, &str); 3] = [
    (Kind::Fabricated, "SAMPLE_PROTOCOL_VIOLATION"),
    (Kind::Flaky, "HOOK_UNRUNNABLE"),
    (Kind::Hookless, "HOOK_MISSING"),
];

#[derive(Clone, Copy, Debug)]
enum Attempt {
    Export,
    WithAFriendlyReceipt,
    SealAgain,
    RecordTheSameCardAgain,
    Restart,
}

const ATTEMPTS: [Attempt; 5] = [
    Attempt::Export,
    Attempt::WithAFriendlyReceipt,
    Attempt::SealAgain,
    Attempt::RecordTheSameCardAgain,
    Attempt::Restart,
];

fn check(driver: &mut Driver) -> Concluded {
    Trials::new(driver)
        .generated((select(&CAUSES), vec(select(&ATTEMPTS), 1..6)), |lab, (cause, attempts)| {
            stays(lab, *cause, attempts)
        })?
        .fixed(|lab| CAUSES.into_iter().try_for_each(|cause| stays(lab, cause, &ATTEMPTS)))?
        .conclude()
}

fn stays(lab: &mut Lab, (kind, reason): (Kind, &str), attempts: &[Attempt]) -> Flow {
    let sheet = Sheet::of(vec![Item::product(0, 1, false, kind)]);
    let (mut card, receipt) = lab.through(&sheet)?;
    let downgraded = Ok(json!({"status": "DOWNGRADED_EXPORT", "downgrade_reasons": [reason]}));
    let export = |lab: &mut Lab, card: &Card, receipts: Value| {
        lab.call(
            "benchkit_export_get",
            &json!({"scorecard_id": card.id, "receipts": receipts}),
            &downgraded,
        )
        .map(drop)
    };
    export(lab, &card, json!([receipt]))?;
    for attempt in attempts {
        match attempt {
            Attempt::WithAFriendlyReceipt if kind == Kind::Fabricated => {
                export(lab, &card, json!([friendly(&receipt, &card)]))?
            }
            Attempt::SealAgain => lab.refuses(
                "benchkit_scorecard_seal",
                &json!({"scorecard_id": card.id}),
                "ALREADY_SEALED",
            )?,
            // If it comes out with another hash it is another card, and may start clean.
            Attempt::RecordTheSameCardAgain => {
                card =
                    Some(lab.seal(&sheet)?).filter(|again| again.json == card.json).unwrap_or(card)
            }
            Attempt::Restart => lab.rig.restart(&[])?,
            _ => {}
        }
        export(lab, &card, json!([]))?;
    }
    Ok(())
}

/// A receipt by a verifier who says that it saw what the card claims. It recomputes.
fn friendly(receipt: &Value, card: &Card) -> Value {
    let edits = [
        (
            "/outcomes/0/observed_output_hash",
            at(&card.json, "/checks/0/observed_output_hash").clone(),
        ),
        ("/outcomes/0/result", json!("match")),
        ("/mismatched_check_ids", json!([])),
        ("/verdict", json!("VERIFIED_SAMPLE")),
    ];
    resigned(
        &edits.into_iter().fold(receipt.clone(), |receipt, (pointer, value)| {
            edited(&receipt, pointer, Some(value))
        }),
    )
}
