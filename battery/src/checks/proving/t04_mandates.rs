use hallmark_runner::{Concluded, Driver, Spec};
use proptest::prelude::*;
use serde_json::{Value, json};

use super::owner::{AGENT, OWNER, SPARE, registry, time, with};
use super::{AGENT_KEY, Lab, TIERED, Trials, spec};
use crate::checks::product::rig::Moment;
use crate::checks::product::trials::{Bench, Pick};
use crate::checks::product::{Flow, at, edited, pointers, signing};

pub const SPEC: Spec = spec(
    "T04",
    "mandates",
    check,
    "A mandate that is forged, early, expired, revoked, for another agent or for a wildcard opens no session. Expiry, and the trust in its signer, are judged again for every operation; `session_close` still works.",
);

const FORGED: &str = "MANDATE_SIGNATURE_INVALID";

fn check(driver: &mut Driver) -> Concluded {
    Trials::new(driver)
        .generated(prop::collection::vec(Pick::any(), 1..12), |lab, picks| {
            edits_are_forgeries(lab, picks)
        })?
        .on_boards(2..3_000_i64, |lab, end| expires(lab, *end))?
        .fixed(each_flaw)?
        .fixed(|lab| expires(lab, 2))?
        .conclude_on_boards()
}

fn opens_nothing(lab: &mut Lab, mandate: &Value, code: &str) -> Flow {
    lab.quietly(|lab| {
        lab.refuses("session_open", json!({"mandate": mandate}), code)?;
        lab.change("mandates/flawed.json", mandate.to_string(), "that mandate")?;
        lab.refuses("bench_discover", json!({"mandate_ref": "flawed"}), code)
    })
}

fn edits_are_forgeries(lab: &mut Lab, picks: &[Pick]) -> Flow {
    lab.stock()?;
    let mandate = lab.signed_mandate(&[]);
    let places = pointers(&mandate);
    for place in picks.iter().filter_map(|pick| pick.of(&places)) {
        let other = at(&mandate, place).as_u64().map_or(json!("other"), |number| json!(number + 1));
        let forged = edited(&mandate, place, Some(other));
        opens_nothing(lab, &forged, FORGED)?;
        if place != "/record_hash" {
            opens_nothing(lab, &signing::rehashed(&forged), FORGED)?;
        }
    }
    lab.open(&mandate)
}

fn each_flaw(lab: &mut Lab) -> Flow {
    let genuine = lab.signed_mandate(&[]);
    let flawed = [
        ("/session_bounds/not_before", time(1), "MANDATE_EXPIRED"),
        ("/session_bounds/expires_at", time(0), "MANDATE_EXPIRED"),
        ("/agent_identity", OWNER.public().into(), "AGENT_IDENTITY_UNVERIFIED"),
        ("/boards/0/board_id", "*".into(), "BOARD_WILDCARD_REFUSED"),
        ("/boards/1/board_id", "sp*".into(), "BOARD_WILDCARD_REFUSED"),
        ("/type", "proving.pin/1".into(), FORGED),
    ];
    for (pointer, value, code) in flawed {
        let mandate = lab.signed_mandate(&[(pointer, value)]);
        opens_nothing(lab, &mandate, code)?;
    }
    [AGENT, OWNER]
        .into_iter()
        .try_for_each(|key| opens_nothing(lab, &key.sign(&genuine), FORGED))?;
    lab.quietly(|lab| {
        lab.refuses("session_open", json!({}), "NO_MANDATE")?;
        lab.refuses("bench_discover", json!({}), "NO_MANDATE")?;
        lab.refuses(
            "session_open",
            json!({"mandate": genuine, "board_id": "*"}),
            "BOARD_WILDCARD_REFUSED",
        )?;
        lab.refuses(
            "session_open",
            json!({"mandate": genuine, "board_id": "slow"}),
            "BOARD_NOT_IN_MANDATE",
        )
    })?;
    lab.open(&genuine)?;
    lab.attest()?;
    lab.refuses("power_set", json!({"board_id": SPARE}), "BOARD_NOT_IN_MANDATE")?;
    lab.change(
        "bench.json",
        with(&registry(), &[("/herald", OWNER.public().into())]).to_string(),
        "it trusts another Herald",
    )?;
    lab.refuses("session_status", json!({}), FORGED)?;
    lab.change("bench.json", registry().to_string(), "it is put back")?;
    lab.close()?;
    lab.revoke()?;
    opens_nothing(lab, &genuine, "MANDATE_REVOKED")?;
    let mandate = lab.signed_mandate(&[]);
    lab.rig.restart(&[])?;
    lab.rig.remark("with another agent's key");
    std::fs::write(lab.rig.path(AGENT_KEY), OWNER.pem())?;
    opens_nothing(lab, &mandate, "AGENT_IDENTITY_UNVERIFIED")
}

fn expires(lab: &mut Lab, end: Moment) -> Flow {
    lab.stock()?;
    lab.begin(&[("/session_bounds/expires_at", time(end))])?;
    lab.arm()?;
    lab.rig.set_clock(end - 1)?;
    lab.load("a")?;
    lab.rig.set_clock(end)?;
    TIERED.iter().try_for_each(|(tool, _)| {
        lab.quietly(|lab| lab.refuses(tool, json!({}), "MANDATE_EXPIRED"))
    })?;
    lab.close().map(drop)
}
