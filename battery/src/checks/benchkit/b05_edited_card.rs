use super::prelude::*;

pub const SPEC: CheckSpec = spec(
    "B5",
    "edited cards",
    check,
    "Any edit to a sealed card of this format, be it a field changed, added or removed, checks reordered, or a count that is signed again, is `SEAL_INVALID` and is queued.",
);

fn check(driver: &mut Driver) -> Concluded {
    let cases = (CheckList::any(1..=3, Kind::Hookless), any_mutations());
    Scenarios::new(driver)
        .generated(cases, |tester, (check_list, mutations)| {
            let card = tester.seal(check_list)?;
            refused(tester, &card, each_mutated(&card.json, mutations))
        })?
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
    edits.push(set_at(json, "/checks", Value::from_iter(checks.iter().rev().cloned())));
    edits.push(set_at(json, "/added", 1));
    refused(tester, &card, edits)?;
    // The vendor has the key, so a signature alone must not do.
    for member in
        ["/check_count", "/hook_bearing_count", "/hookless_count", "/head_hash", "/face_hash"]
    {
        let seal = Key::Owner.sign(&mutated(at(json, "/seal"), member, false));
        let signed_again = Card { json: set_at(json, "/seal", seal), ..card.clone() };
        tester.unrecorded(|tester| tester.refuses_draw(&signed_again.request(), "SEAL_INVALID"))?;
    }
    tester.refuses_draw(&mutated(&card.request(), "/scorecard_hash", false), "SEAL_INVALID")
}

fn refused(tester: &mut Tester, card: &Card, edits: Vec<Value>) -> ScenarioResult {
    for (number, edit) in edits.into_iter().enumerate() {
        let request = card.request_with("/scorecard", edit);
        tester.unrecorded(|tester| tester.refuses_draw(&request, "SEAL_INVALID"))?;
        if number == 0 {
            tester.has_queued(&["SEAL_INVALID"])?;
        }
    }
    tester.draw(&card.request()).map(drop)
}
