use super::prelude::*;
use super::spec;

pub const SPEC: CheckSpec = spec(
    "B5",
    "edited cards",
    check,
    "Any edit to a sealed card of this format, be it a member changed, added or removed, checks reordered, or a count that is signed again, is `SEAL_INVALID` and is queued.",
);

fn check(driver: &mut Driver) -> Concluded {
    Scenarios::new(driver)
        .generated(
            (CheckList::any(1..=3, Kind::Hookless), vec((Pick::any(), proptest::bool::ANY), 1..30)),
            |tester, (check_list, edits)| {
                let card = tester.seal(check_list)?;
                let places = pointers(&card.json);
                refused(
                    tester,
                    &card,
                    edits
                        .iter()
                        .filter_map(|(place, removes)| {
                            Some(mutated(&card.json, place.of(&places)?, *removes))
                        })
                        .collect(),
                )
            },
        )?
        .fixed(every_part)?
        .conclude()
}

fn every_part(tester: &mut Tester) -> ScenarioResult {
    let card = tester.seal(&CheckList::fixture(check_list::SMALL)?)?;
    let (json, checks) = (&card.json, items(&card.json, "/checks"));
    let places = pointers(json)
        .into_iter()
        .filter(|pointer| pointer.matches('/').count() <= 2 || pointer.starts_with("/checks/0/"));
    let mut edits: Vec<Value> = places
        .flat_map(|pointer| [false, true].map(|removes| mutated(json, &pointer, removes)))
        .collect();
    edits.push(edited(json, "/checks", Some(checks.iter().rev().cloned().collect())));
    edits.push(edited(json, "/added", Some(json!(1))));
    refused(tester, &card, edits)?;
    // The vendor has the key, so a signature alone must not do.
    for member in
        ["/check_count", "/hook_bearing_count", "/hookless_count", "/head_hash", "/face_hash"]
    {
        let signed_again = Card {
            json: edited(
                json,
                "/seal",
                Some(Key::Owner.sign(&mutated(at(json, "/seal"), member, false))),
            ),
            ..card.clone()
        };
        tester.unrecorded(|tester| {
            tester.refuses("spotcheck_request", &signed_again.request(), "SEAL_INVALID")
        })?;
    }
    tester.refuses(
        "spotcheck_request",
        &mutated(&card.request(), "/scorecard_hash", false),
        "SEAL_INVALID",
    )
}

fn refused(tester: &mut Tester, card: &Card, edits: Vec<Value>) -> ScenarioResult {
    for (number, edit) in edits.into_iter().enumerate() {
        tester.unrecorded(|tester| {
            tester.refuses(
                "spotcheck_request",
                &card.request_with("/scorecard", edit),
                "SEAL_INVALID",
            )
        })?;
        if number == 0 {
            tester.has_queued(&["SEAL_INVALID"])?;
        }
    }
    tester.succeeds("spotcheck_request", &card.request()).map(drop)
}
