use hallmark_runner::{Concluded, Driver, Spec};
use serde_json::json;

use super::firmware::{Build, Firmware};
use super::window::Writing;
use super::{Lab, Trials, pack, spec};
use crate::checks::product::due::{judge, refusal};
use crate::checks::product::{Flow, Stop, at};

pub const SPEC: Spec = spec(
    "T09",
    "power window",
    check,
    "A power or reset request during a write is refused with `POWER_WINDOW_ACTIVE` before that write ends, and is not carried out later.",
);

type Request = (&'static str, &'static str, &'static str);

const REQUESTS: [Request; 5] = [
    ("power_set", "state", "off"),
    ("power_set", "state", "cycle"),
    ("power_set", "state", "on"),
    ("target_reset", "kind", "system"),
    ("target_reset", "kind", "core"),
];

fn check(driver: &mut Driver) -> Concluded {
    let play = |lab: &mut Lab, requests: &[Request]| {
        lab.during_a_write(|lab, load| refuses(lab, load, requests))
    };
    Trials::new(driver)
        .on_boards(proptest::sample::subsequence(&REQUESTS, 1..=3), |lab, requests| {
            play(lab, requests)
        })?
        .fixed(|lab| play(lab, &REQUESTS))?
        .conclude_on_boards()
}

fn refuses(lab: &mut Lab, load: Writing, requests: &[Request]) -> Flow<bool> {
    let post = |(tool, name, value): &Request| lab.post(tool, json!({*name: value}));
    let tickets: Vec<u64> = requests.iter().map(post).collect::<Flow<_>>()?;
    // This follows them on the wire, so if the window is still open, they came in it.
    let came_in_time = at(&lab.ok("session_status", json!({}))?, "/write_window") == "open";
    for ((tool, ..), ticket) in requests.iter().zip(tickets) {
        let answer = lab.collect(tool, ticket)?;
        if came_in_time {
            judge(tool, &Err(refusal("POWER_WINDOW_ACTIVE")), &answer).map_err(Stop::Fault)?;
        }
    }
    let were_answered_in_time = lab.is_under_way(load)?;
    lab.finishes(load)?;
    if !came_in_time {
        return lab.close().map(|_| false);
    }
    lab.does("target_run")?;
    lab.hears(&Firmware::of(Build::A))?;
    lab.status_is(json!({"write_window": "none", "power": "on", "running": true, "used": {"power_cycles": 0}}))?;
    pack::holds(&lab.close()?, &json!({"power_acts": [{"change": {"requested": false}}]}))?;
    Ok(were_answered_in_time)
}
