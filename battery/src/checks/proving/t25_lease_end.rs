use super::owner::LEASE;
use super::pack::LAPSES;
use super::prelude::*;

pub const SPEC: CheckSpec = later_spec(
    "T25",
    "the end of a lease",
    check,
    "When a lease runs out, or its mandate expires or is revoked, the emulator is stopped and the pack is sealed though the client makes no call, and another agent can have the board. `session_close` then gives that pack. An agent that has lost its `session_id` finds it with `bench_discover`.",
);

fn check(driver: &mut Driver) -> Concluded {
    Scenarios::new(driver)
        .fixed(finds_its_session)?
        .fixed_each(&LAPSES, |tester, code| lapses(tester, code))?
        .on_boards(select(&LAPSES), |tester, code| lapses(tester, code))?
        .conclude_on_boards()
}

fn lapses(tester: &mut Tester, code: &str) -> ScenarioResult {
    let firmware = Firmware::of(Build::A);
    tester.provision_and_begin()?;
    tester.boots("a", &firmware)?;
    match code {
        "MANDATE_REVOKED" => tester.revoke()?,
        "LEASE_EXPIRED" => tester.env.set_clock(LEASE)?,
        _ => tester.env.set_clock(EXPIRY)?,
    }
    let problem = "the session is not sealed when its lease has ended";
    tester.eventually(&JOURNAL_INCOMPLETE, problem, |tester| Ok(tester.find_pack().is_some()))?;
    tester.no_helper_stays("an emulator runs on after its lease has ended")?;
    let (pack, lapsed) = (tester.sealed()?, tester.session.clone());
    tester.gate(&pack, &pack::boot_of(&firmware, &firmware.elf([])), &[])?;
    tester.refuses("console_read", json!({}), code)?;
    tester.env.log_action("on a second server");
    tester.env.current = 1;
    tester.begin(&[("/session_bounds/expires_at", time(2 * EXPIRY))])?;
    tester.env.current = 0;
    tester.gives(
        "session_close",
        json!({"session_id": lapsed}),
        json!({"pack_id": at(&pack, "/pack_id")}),
    )
}

fn finds_its_session(tester: &mut Tester) -> ScenarioResult {
    let lists = |tester: &mut Tester, expected: Value| {
        let expected = set_at(&expected, "/session_id", tester.session.as_str());
        tester.gives(
            "bench_discover",
            json!({"mandate_ref": "own"}),
            json!({"sessions": [expected]}),
        )
    };
    tester.provision_and_begin()?;
    tester.put("mandates/own.json", tester.mandate.to_string())?;
    lists(tester, json!({"state": "open", "board_id": tester.board}))?;
    tester.env.log_action("on a second server");
    tester.env.current = 1;
    lists(tester, json!({"state": "open_elsewhere"}))?;
    tester.env.restart(&[])?;
    let listed = |tester: &mut Tester| tester.ok("bench_discover", json!({"mandate_ref": "own"}));
    let pack_id = at(&listed(tester)?, "/sessions/0/pack_id").clone();
    pack::holds(&tester.sealed()?, &json!({"pack_id": pack_id}))?;
    lists(tester, json!({"state": "sealed"}))
}
