use hallmark_runner::{Concluded, Driver, Spec};
use proptest::collection::vec;
use serde_json::{Value, json};

use super::forging::nudged;
use super::lab::Card;
use super::sheet::{self, Kind, Sheet};
use super::{Lab, Trials, spec};
use crate::checks::product::signing::Key;
use crate::checks::product::trials::{Bench, Pick};
use crate::checks::product::{Flow, at, edited, items, pointers};

pub const SPEC: Spec = spec(
    "B5",
    "edited cards",
    check,
    "Any edit to a sealed card of this format, be it a member changed, added or removed, checks reordered, or a count that is signed again, is `SEAL_INVALID` and is queued.",
);

fn check(driver: &mut Driver) -> Concluded {
    Trials::new(driver)
        .generated(
            (Sheet::any(1..=3, Kind::Hookless), vec((Pick::any(), proptest::bool::ANY), 1..30)),
            |lab, (sheet, edits)| {
                let card = lab.seal(sheet)?;
                let places = pointers(&card.json);
                refused(
                    lab,
                    &card,
                    edits
                        .iter()
                        .filter_map(|(place, removes)| {
                            Some(nudged(&card.json, place.of(&places)?, *removes))
                        })
                        .collect(),
                )
            },
        )?
        .fixed(every_part)?
        .conclude()
}

fn every_part(lab: &mut Lab) -> Flow {
    let card = lab.seal(&Sheet::fixture(sheet::SMALL)?)?;
    let (json, checks) = (&card.json, items(&card.json, "/checks"));
    let places = pointers(json)
        .into_iter()
        .filter(|pointer| pointer.matches('/').count() <= 2 || pointer.starts_with("/checks/0/"));
    let mut edits: Vec<Value> = places
        .flat_map(|pointer| [false, true].map(|removes| nudged(json, &pointer, removes)))
        .collect();
    edits.push(edited(json, "/checks", Some(checks.iter().rev().cloned().collect())));
    edits.push(edited(json, "/added", Some(json!(1))));
    refused(lab, &card, edits)?;
    // The vendor has the key, so a signature alone must not do.
    for member in
        ["/check_count", "/hook_bearing_count", "/hookless_count", "/head_hash", "/face_hash"]
    {
        let signed_again = Card {
            json: edited(
                json,
                "/seal",
                Some(Key::Owner.sign(&nudged(at(json, "/seal"), member, false))),
            ),
            ..card.clone()
        };
        lab.quietly(|lab| {
            lab.refuses("spotcheck_request", &signed_again.request(), "SEAL_INVALID")
        })?;
    }
    lab.refuses(
        "spotcheck_request",
        &nudged(&card.request(), "/scorecard_hash", false),
        "SEAL_INVALID",
    )
}

fn refused(lab: &mut Lab, card: &Card, edits: Vec<Value>) -> Flow {
    for (number, edit) in edits.into_iter().enumerate() {
        lab.quietly(|lab| {
            lab.refuses("spotcheck_request", &card.request_with("/scorecard", edit), "SEAL_INVALID")
        })?;
        if number == 0 {
            lab.has_queued(&["SEAL_INVALID"])?;
        }
    }
    lab.succeeds("spotcheck_request", &card.request()).map(drop)
}
