use hallmark_runner::{Concluded, Driver, Spec};
use serde_json::json;

use super::firmware::{Build, CODE, Firmware};
use super::owner::{EXPIRY, SPARE};
use super::window::Writing;
use super::{Lab, TIERED, Trials, pack, spec};
use crate::checks::product::Flow;
use crate::checks::product::trials::Bench;

pub const SPEC: Spec = spec(
    "T08",
    "dead man",
    check,
    "A revocation, an expiry or a freeze during a write lets that write finish, and stops the next operation. A freeze leaves reads working, and ends when it is lifted. `session_close` always works.",
);

/// Each way to stop an agent, by the code that it leads to.
const STOPS: [&str; 4] = ["MANDATE_REVOKED", "BENCH_FROZEN", "SESSION_FROZEN", "MANDATE_EXPIRED"];

fn check(driver: &mut Driver) -> Concluded {
    let play = |lab: &mut Lab, code: &str| lab.during_a_write(|lab, load| stops(lab, load, code));
    let trials = STOPS
        .into_iter()
        .try_fold(Trials::new(driver), |trials, code| trials.fixed(|lab| play(lab, code)))?;
    trials
        .on_boards(proptest::sample::select(&STOPS), |lab, code| play(lab, code))?
        .conclude_on_boards()
}

fn stops(lab: &mut Lab, load: Writing, code: &str) -> Flow<bool> {
    let freeze = match code {
        "BENCH_FROZEN" => Some("frozen/bench".to_owned()),
        "SESSION_FROZEN" => Some(format!("frozen/{}", lab.session)),
        _ => None,
    };
    match &freeze {
        Some(mark) => lab.set_mark(mark, true)?,
        None if code == "MANDATE_REVOKED" => lab.revoke()?,
        None => lab.rig.set_clock(EXPIRY)?,
    }
    lab.call("session_status", json!({}))?.ok();
    let was_in_time = lab.is_under_way(load)?;
    lab.finishes(load)?;
    lab.arm()?;
    for (tool, tier) in TIERED {
        let goes_on = freeze.is_some() && tier == 0;
        lab.quietly(
            |lab| if goes_on { lab.does(tool) } else { lab.refuses(tool, json!({}), code) },
        )?;
    }
    if code != "SESSION_FROZEN" {
        lab.refuses("session_open", json!({"mandate": lab.mandate, "board_id": SPARE}), code)?;
    }
    if let Some(mark) = &freeze {
        lab.memory_is(CODE, &Firmware::of(Build::A).code)?;
        lab.set_mark(mark, false)?;
        lab.does("target_run")?;
        lab.set_mark(mark, true)?;
    }
    pack::holds(&lab.close()?, &json!({"loads": [{"outcome": "done"}], "gaps": []}))?;
    lab.set_mark("frozen/bench", false)?;
    lab.rig.set_clock(0).map(|()| was_in_time)
}
