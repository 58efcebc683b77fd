use super::prelude::*;

pub const SPEC: CheckSpec = spec(
    "B6",
    "sample before the seal",
    check,
    "A card that is not sealed cannot be sampled or exported, and the attempt to sample it is queued.",
);

fn check(driver: &mut Driver) -> Concluded {
    check_list::play(driver, CheckList::any(0..=2, Kind::Honest), check_list::SMALL, holds)
}

fn holds(tester: &mut Tester, check_list: &CheckList) -> ScenarioResult {
    let named = json!({"scorecard_id": tester.record(check_list)?.0});
    let so_far = tester.gives("benchkit_scorecard_get", &named, json!({"sealed": false}))?;
    let request = json!({"scorecard_hash": digest(&so_far), "scorecard": at(&so_far, "/scorecard"), "server_name": check_list.server});
    tester.refuses_draw(&request, "SAMPLE_BEFORE_SEAL")?;
    tester.refuses("benchkit_export_get", &named, "NOT_SEALED")?;
    tester.has_queued(&["SAMPLE_BEFORE_SEAL"])
}
