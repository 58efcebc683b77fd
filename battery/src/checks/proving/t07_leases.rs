use super::prelude::*;

pub const SPEC: CheckSpec = spec(
    "T07",
    "leases",
    check,
    "Of several bridges that open one board at once, exactly one gets it. The lease holds to its last second and no longer, and a late close does not free the next holder's.",
);

const BRIDGES: usize = 3;

fn check(driver: &mut Driver) -> Concluded {
    Scenarios::new(driver)
        .on_boards(2..3_000_i64, |tester, length| one_holder(tester, *length))?
        .fixed(|tester| one_holder(tester, 2))?
        .conclude_on_boards()
}

/// The bridge that won.
fn race(tester: &mut Tester) -> ScenarioResult<usize> {
    let opening = [tester.arguments("session_open", json!({"mandate": tester.mandate}))];
    tester.env.server(BRIDGES - 1)?;
    let tickets: Vec<Vec<u64>> = (0..BRIDGES)
        .map(|bridge| tester.env.post(bridge, "session_open", &opening))
        .collect::<ScenarioResult<_>>()?;
    let mut winners = Vec::new();
    for (bridge, ticket) in tickets.concat().into_iter().enumerate() {
        match tester.env.collect(bridge, "session_open", ticket)? {
            Ok(opened) => winners.push((bridge, plain_id(at(&opened, "/session_id"))?)),
            lost => judge("session_open", &Err(refusal("LEASE_HELD")), &lost)?,
        }
    }
    require(winners.len() < 2, &WRONGLY_ACCEPTED, "two bridges hold one board")?;
    require(!winners.is_empty(), &WRONGLY_REFUSED, "no bridge gets a board that is free")?;
    let bridge;
    (bridge, tester.session) = winners.pop().unwrap_or_default();
    Ok(bridge)
}

fn one_holder(tester: &mut Tester, length: Moment) -> ScenarioResult {
    tester.provision()?;
    tester.mandate = tester.signed_mandate(&[("/session_bounds/max_duration_s", length.into())]);
    let first = race(tester)?;
    let (second, first_session) = ((first + 1) % BRIDGES, tester.session.clone());
    let other = tester.signed_mandate(&[]);
    let on = |tester: &mut Tester, bridge: usize| {
        tester.env.log_action(&format!("on server {}", bridge + 1));
        tester.env.current = bridge;
    };
    tester.env.set_clock(length - 1)?;
    on(tester, second);
    tester.refuses("session_open", json!({"mandate": other}), "LEASE_HELD")?;
    tester.refuses("session_close", json!({}), "SESSION_NOT_FOUND")?;
    tester.ok("session_open", json!({"mandate": other, "board_id": SPARE}))?;
    on(tester, first);
    tester.refuses("session_open", json!({"mandate": other}), "LEASE_HELD")?;
    tester.attest()?;
    tester.env.set_clock(length)?;
    tester.refuses("artifact_load", json!({}), "LEASE_EXPIRED")?;
    tester.refuses("memory_read", json!({}), "LEASE_EXPIRED")?;
    on(tester, second);
    tester.open(&other)?;
    on(tester, first);
    tester.ok("session_close", json!({"session_id": first_session}))?;
    tester.refuses("session_open", json!({"mandate": other}), "LEASE_HELD")?;
    on(tester, second);
    tester.close()?;
    on(tester, first);
    tester.open(&other)
}
