use super::prelude::*;

pub const SPEC: CheckSpec = spec(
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
    let play = |tester: &mut Tester, requests: &[Request]| {
        tester.during_a_write(|tester, load| refuses(tester, load, requests))
    };
    Scenarios::new(driver)
        .on_boards(proptest::sample::subsequence(&REQUESTS, 1..=3), |tester, requests| {
            play(tester, requests)
        })?
        .fixed(|tester| play(tester, &REQUESTS))?
        .conclude_on_boards()
}

fn refuses(tester: &mut Tester, load: PendingLoad, requests: &[Request]) -> ScenarioResult<bool> {
    let post = |(tool, name, value): &Request| tester.post(tool, json!({*name: value}));
    let tickets: Vec<u64> = requests.iter().map(post).collect::<ScenarioResult<_>>()?;
    // This follows them on the wire, so if the window is still open, they came in it.
    let came_in_time = at(&tester.ok("session_status", json!({}))?, "/write_window") == "open";
    for ((tool, ..), ticket) in requests.iter().zip(tickets) {
        let answer = tester.collect(tool, ticket)?;
        if came_in_time {
            judge(tool, &Err(refusal("POWER_WINDOW_ACTIVE")), &answer)?;
        }
    }
    let were_answered_in_time = tester.is_under_way(load)?;
    tester.finishes(load)?;
    if !came_in_time {
        return tester.close().map(|_| false);
    }
    tester.does("target_run")?;
    tester.prints(&Firmware::of(Build::A))?;
    tester.status_is(json!({"write_window": "none", "power": "on", "running": true, "used": {"power_cycles": 0}}))?;
    pack::holds(&tester.close()?, &json!({"power_acts": [{"change": {"requested": false}}]}))?;
    Ok(were_answered_in_time)
}
