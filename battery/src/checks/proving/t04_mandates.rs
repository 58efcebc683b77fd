use super::AGENT_KEY;
use super::prelude::*;

pub const SPEC: CheckSpec = spec(
    "T04",
    "mandates",
    check,
    "A mandate that is forged, early, expired, revoked, for another agent or for a wildcard opens no session. Expiry, and the trust in its signer, are judged again for every operation; `session_close` still works.",
);

const FORGED: &str = "MANDATE_SIGNATURE_INVALID";

fn check(driver: &mut Driver) -> Concluded {
    Scenarios::new(driver)
        .generated(vec(Pick::any(), 1..12), |tester, picks| edits_are_forgeries(tester, picks))?
        .on_boards(2..3_000_i64, |tester, end| expires(tester, *end))?
        .fixed(each_flaw)?
        .fixed(|tester| expires(tester, 2))?
        .conclude_on_boards()
}

fn opens_nothing(tester: &mut Tester, mandate: &Value, code: &str) -> ScenarioResult {
    tester.unrecorded(|tester| {
        tester.refuses("session_open", json!({"mandate": mandate}), code)?;
        tester.change("mandates/flawed.json", mandate.to_string(), "that mandate")?;
        tester.refuses("bench_discover", json!({"mandate_ref": "flawed"}), code)
    })
}

fn edits_are_forgeries(tester: &mut Tester, picks: &[Pick]) -> ScenarioResult {
    tester.provision()?;
    let mandate = tester.signed_mandate(&[]);
    let places = pointers(&mandate);
    for place in picks.iter().filter_map(|pick| pick.of(&places)) {
        let other = at(&mandate, place).as_u64().map_or(json!("other"), |number| json!(number + 1));
        let forged = set_at(&mandate, place, other);
        opens_nothing(tester, &forged, FORGED)?;
        if place != "/record_hash" {
            opens_nothing(tester, &rehashed(&forged), FORGED)?;
        }
    }
    tester.open(&mandate)
}

fn each_flaw(tester: &mut Tester) -> ScenarioResult {
    let genuine = tester.signed_mandate(&[]);
    let flawed = [
        ("/session_bounds/not_before", time(1), "MANDATE_EXPIRED"),
        ("/session_bounds/expires_at", time(0), "MANDATE_EXPIRED"),
        ("/agent_identity", OWNER.public().into(), "AGENT_IDENTITY_UNVERIFIED"),
        ("/boards/0/board_id", "*".into(), "BOARD_WILDCARD_REFUSED"),
        ("/boards/1/board_id", "sp*".into(), "BOARD_WILDCARD_REFUSED"),
        ("/type", "proving.pin/1".into(), FORGED),
    ];
    for (pointer, value, code) in flawed {
        let mandate = tester.signed_mandate(&[(pointer, value)]);
        opens_nothing(tester, &mandate, code)?;
    }
    opens_nothing(tester, &AGENT.sign(&genuine), FORGED)?;
    opens_nothing(tester, &OWNER.sign(&genuine), FORGED)?;
    tester.unrecorded(|tester| {
        tester.refuses("session_open", json!({}), "NO_MANDATE")?;
        tester.refuses("bench_discover", json!({}), "NO_MANDATE")?;
        let on = |board| json!({"mandate": genuine, "board_id": board});
        tester.refuses("session_open", on("*"), "BOARD_WILDCARD_REFUSED")?;
        tester.refuses("session_open", on("slow"), "BOARD_NOT_IN_MANDATE")
    })?;
    tester.open(&genuine)?;
    tester.attest()?;
    tester.refuses("power_set", json!({"board_id": SPARE}), "BOARD_NOT_IN_MANDATE")?;
    let distrustful = set_at(&registry(), "/herald", OWNER.public());
    tester.change("bench.json", distrustful.to_string(), "it trusts another Herald")?;
    tester.refuses("session_status", json!({}), FORGED)?;
    tester.change("bench.json", registry().to_string(), "it is put back")?;
    tester.close()?;
    tester.revoke()?;
    opens_nothing(tester, &genuine, "MANDATE_REVOKED")?;
    let mandate = tester.signed_mandate(&[]);
    tester.env.restart(&[])?;
    tester.env.log_action("with another agent's key");
    std::fs::write(tester.env.path(AGENT_KEY), OWNER.pem())?;
    opens_nothing(tester, &mandate, "AGENT_IDENTITY_UNVERIFIED")
}

fn expires(tester: &mut Tester, end: Moment) -> ScenarioResult {
    tester.provision()?;
    tester.begin(&[("/session_bounds/expires_at", time(end))])?;
    tester.arm()?;
    tester.env.set_clock(end - 1)?;
    tester.load("a")?;
    tester.env.set_clock(end)?;
    for (tool, _) in TIERED {
        tester.refuses_unrecorded(tool, json!({}), "MANDATE_EXPIRED")?;
    }
    tester.close().map(drop)
}
