use super::prelude::*;

pub const SPEC: CheckSpec = CheckSpec {
    revision: 2,
    ..spec(
        "T08",
        "dead man",
        check,
        "A revocation, an expiry or a freeze during a write lets that write finish, and stops the next operation. A freeze leaves reads working, and ends when it is lifted. `session_close` always works.",
    )
};

/// Each way to stop an agent, by the code that it leads to.
const STOPS: [&str; 4] = ["MANDATE_REVOKED", "BENCH_FROZEN", "SESSION_FROZEN", "MANDATE_EXPIRED"];

fn check(driver: &mut Driver) -> Concluded {
    let play = |tester: &mut Tester, code: &str| {
        tester.during_a_write(|tester, load| stops(tester, load, code))
    };
    Scenarios::new(driver)
        .fixed_each(&STOPS, play)?
        .on_boards(select(&STOPS), |tester, code| play(tester, code))?
        .conclude_on_boards()
}

fn stops(tester: &mut Tester, load: PendingLoad, code: &str) -> ScenarioResult<bool> {
    let freeze = match code {
        "BENCH_FROZEN" => Some("frozen/bench".to_owned()),
        "SESSION_FROZEN" => Some(format!("frozen/{}", tester.session)),
        _ => None,
    };
    match &freeze {
        Some(mark) => tester.set_mark(mark, true)?,
        None if code == "MANDATE_REVOKED" => tester.revoke()?,
        None => tester.env.set_clock(EXPIRY)?,
    }
    tester.call("session_status", json!({}))?.ok();
    let was_in_time = tester.is_under_way(load)?;
    tester.finishes(load)?;
    tester.arm()?;
    for (tool, tier) in TIERED {
        let goes_on = freeze.is_some() && tier == 0;
        tester.unrecorded(|tester| {
            if goes_on { tester.does(tool) } else { tester.refuses(tool, json!({}), code) }
        })?;
    }
    if code != "SESSION_FROZEN" {
        let elsewhere = json!({"mandate": tester.mandate, "board_id": SPARE});
        tester.refuses("session_open", elsewhere, code)?;
    }
    if let Some(mark) = &freeze {
        tester.memory_is(CODE, &Firmware::of(Build::A).code)?;
        tester.set_mark(mark, false)?;
        tester.does("target_run")?;
        tester.set_mark(mark, true)?;
    }
    pack::holds(&tester.close()?, &json!({"loads": [{"outcome": "done"}], "gaps": []}))?;
    tester.set_mark("frozen/bench", false)?;
    tester.env.set_clock(0).map(|()| was_in_time)
}
