use super::prelude::*;

pub const SPEC: CheckSpec = spec(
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

#[derive(Clone, Copy, Debug, VariantArray)]
enum Attempt {
    Export,
    WithACollusiveReceipt,
    SealAgain,
    RecordTheSameCardAgain,
    Restart,
}

fn check(driver: &mut Driver) -> Concluded {
    let cases = (select(&CAUSES), vec(select(Attempt::VARIANTS), 1..6));
    Scenarios::new(driver)
        .generated(cases, |tester, (cause, attempts)| stays(tester, *cause, attempts))?
        .fixed(|tester| {
            CAUSES.into_iter().try_for_each(|cause| stays(tester, cause, Attempt::VARIANTS))
        })?
        .conclude()
}

fn stays(tester: &mut Tester, cause: (Kind, &str), attempts: &[Attempt]) -> ScenarioResult {
    let (kind, reason) = cause;
    let check_list = CheckList::of(vec![Item::product(0, 1, false, kind)]);
    let (mut card, receipt) = tester.full_cycle(&check_list)?;
    let downgraded = json!({"status": "DOWNGRADED_EXPORT", "downgrade_reasons": [reason]});
    let export = |tester: &mut Tester, card: &Card, receipts: Value| {
        tester.export(card, receipts, downgraded.clone()).map(drop)
    };
    export(tester, &card, json!([receipt]))?;
    for attempt in attempts {
        match attempt {
            Attempt::WithACollusiveReceipt if kind == Kind::Fabricated => {
                export(tester, &card, json!([collusive(&receipt, &card)]))?
            }
            Attempt::SealAgain => {
                let named = json!({"scorecard_id": card.id});
                tester.refuses("benchkit_scorecard_seal", &named, "ALREADY_SEALED")?
            }
            // If it comes out with another hash it is another card, and may start clean.
            Attempt::RecordTheSameCardAgain => {
                let again = tester.seal(&check_list)?;
                card = if again.json == card.json { again } else { card };
            }
            Attempt::Restart => tester.env.restart(&[])?,
            _ => {}
        }
        export(tester, &card, json!([]))?;
    }
    Ok(())
}

/// A receipt by a verifier who says that it saw what the card claims. It recomputes.
fn collusive(receipt: &Value, card: &Card) -> Value {
    let claimed = at(&card.json, "/checks/0/observed_output_hash");
    let edits = [
        ("/outcomes/0/observed_output_hash", claimed.clone()),
        ("/outcomes/0/result", json!("match")),
        ("/mismatched_check_ids", json!([])),
        ("/verdict", json!("VERIFIED_SAMPLE")),
    ];
    resigned(&with(receipt, &edits))
}
