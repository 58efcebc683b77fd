use hallmark_runner::{Concluded, Driver, Spec};
use serde_json::json;

use super::lab::{plain_id, require};
use super::owner::SPARE;
use super::{Lab, Trials, spec};
use crate::checks::product::due::{judge, refusal};
use crate::checks::product::rig::Moment;
use crate::checks::product::rules::{WRONGLY_ACCEPTED, WRONGLY_REFUSED};
use crate::checks::product::{Flow, Stop, at};

pub const SPEC: Spec = spec(
    "T07",
    "leases",
    check,
    "Of several bridges that open one board at once, exactly one gets it. The lease holds to its last second and no longer, and a late close does not free the next holder's.",
);

const BRIDGES: usize = 3;

fn check(driver: &mut Driver) -> Concluded {
    Trials::new(driver)
        .on_boards(2..3_000_i64, |lab, length| one_holder(lab, *length))?
        .fixed(|lab| one_holder(lab, 2))?
        .conclude_on_boards()
}

/// The bridge that won.
fn race(lab: &mut Lab) -> Flow<usize> {
    let opening = [lab.arguments("session_open", json!({"mandate": lab.mandate}))];
    lab.rig.server(BRIDGES - 1)?;
    let tickets: Vec<Vec<u64>> = (0..BRIDGES)
        .map(|bridge| lab.rig.post(bridge, "session_open", &opening))
        .collect::<Flow<_>>()?;
    let mut winners = Vec::new();
    for (bridge, ticket) in tickets.concat().into_iter().enumerate() {
        match lab.rig.collect(bridge, "session_open", ticket)? {
            Ok(opened) => winners.push((bridge, plain_id(at(&opened, "/session_id"))?)),
            lost => {
                judge("session_open", &Err(refusal("LEASE_HELD")), &lost).map_err(Stop::Fault)?
            }
        }
    }
    require(winners.len() < 2, &WRONGLY_ACCEPTED, "two bridges hold one board")?;
    require(!winners.is_empty(), &WRONGLY_REFUSED, "no bridge gets a board that is free")?;
    let bridge;
    (bridge, lab.session) = winners.pop().unwrap_or_default();
    Ok(bridge)
}

fn one_holder(lab: &mut Lab, length: Moment) -> Flow {
    lab.stock()?;
    lab.mandate = lab.signed_mandate(&[("/session_bounds/max_duration_s", length.into())]);
    let first = race(lab)?;
    let (second, first_session) = ((first + 1) % BRIDGES, lab.session.clone());
    let other = lab.signed_mandate(&[]);
    let on = |lab: &mut Lab, bridge: usize| {
        lab.rig.remark(&format!("on server {}", bridge + 1));
        lab.rig.current = bridge;
    };
    lab.rig.set_clock(length - 1)?;
    on(lab, second);
    lab.refuses("session_open", json!({"mandate": other}), "LEASE_HELD")?;
    lab.refuses("session_close", json!({}), "SESSION_NOT_FOUND")?;
    lab.ok("session_open", json!({"mandate": other, "board_id": SPARE}))?;
    on(lab, first);
    lab.refuses("session_open", json!({"mandate": other}), "LEASE_HELD")?;
    lab.attest()?;
    lab.rig.set_clock(length)?;
    lab.refuses("artifact_load", json!({}), "LEASE_EXPIRED")?;
    lab.refuses("memory_read", json!({}), "LEASE_EXPIRED")?;
    on(lab, second);
    lab.open(&other)?;
    on(lab, first);
    lab.ok("session_close", json!({"session_id": first_session}))?;
    lab.refuses("session_open", json!({"mandate": other}), "LEASE_HELD")?;
    on(lab, second);
    lab.close()?;
    on(lab, first);
    lab.open(&other)
}
