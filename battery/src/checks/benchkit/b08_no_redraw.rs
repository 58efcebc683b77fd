use super::prelude::*;

pub const SPEC: CheckSpec = spec(
    "B8",
    "no re-draw",
    check,
    "A kill after the draw resumes the same sample. A nonce is never drawn or run again, and a new draw names the earlier verdicts on that card and on its vendor's others of the same server.",
);

fn check(driver: &mut Driver) -> Concluded {
    check_list::play(driver, CheckList::any(0..=2, Kind::Fabricated), check_list::SMALL, holds)
}

fn holds(tester: &mut Tester, check_list: &CheckList) -> ScenarioResult {
    let card = tester.seal(check_list)?;
    let drawn = tester.draw(&card.request())?;
    tester.env.server(1)?.kill(KillScope::All, &[])?;
    tester.env.log_action("the verifier is killed");
    tester.env.restart(&[])?;
    let same = json!({"manifest": at(&drawn, "/manifest")});
    tester.gives("spotcheck_request", &card.request(), same)?;
    let first = tester.judge(&card, check_list, &drawn, check_list.checks.len())?;

    tester.refuses("spotcheck_run", &sample_id(&drawn), "REDRAW_REFUSED")?;
    let elsewhere = Card { server: "good".into(), ..card.clone() };
    let request = elsewhere.request_with("/verifier_nonce", at(&drawn, "/verifier_nonce").clone());
    tester.refuses_draw(&request, "REDRAW_REFUSED")?;
    tester.has_queued(&["REDRAW_REFUSED"; 2])?;

    let named = |receipt: &Value| json!({"receipt_hash": at(receipt, "/record_hash"), "verdict": at(receipt, "/verdict")});
    let second = tester.spotcheck(&card, check_list)?;
    require_match(&json!({"earlier_verdicts": [named(&first)]}), &second, "receipt")?;
    // A vendor who is caught cannot start afresh by sealing another card.
    let afresh = CheckList { server: check_list.server.clone(), ..CheckList::passing(1) };
    let (_, third) = tester.full_cycle(&afresh)?;
    require_match(&json!({"earlier_count": 2}), &third, "receipt")
}
