use hallmark_runner::{Concluded, Driver, Spec};
use proptest::prelude::*;
use serde_json::{Value, json};

use super::firmware::{Build, Firmware};
use super::owner::{AGENT, HERALD, OWNER, SPARE, pin_terms, time, with};
use super::{Lab, Trials, spec};
use crate::checks::product::trials::Pick;
use crate::checks::product::{Flow, signing};

pub const SPEC: Spec = spec(
    "T03",
    "pins",
    check,
    "A pin that is missing, forged, expired, revoked, for other bytes, for another board or outside the mandate is refused, and the first of these is named. It is judged again at each load.",
);

const ORDER: [&str; 7] = [
    "NO_PIN",
    "PIN_SIGNATURE_INVALID",
    "PIN_EXPIRED",
    "PIN_REVOKED",
    "ARTIFACT_PIN_MISMATCH",
    "TARGET_MISMATCH",
    "ARTIFACT_NOT_IN_MANDATE",
];

/// Which of [`ORDER`] it has, and which form each takes.
type Flawed = ([bool; 7], Pick);

fn check(driver: &mut Driver) -> Concluded {
    let flawed = (prop::array::uniform7(prop::bool::weighted(0.25)), Pick::any());
    let from =
        |first: usize, form: usize| (std::array::from_fn(|index| index >= first), Pick(form));
    let every_first: Vec<Flawed> =
        (0..=7).flat_map(|first| (0..4).map(move |form| from(first, form))).collect();
    Trials::new(driver)
        .on_boards(prop::collection::vec(flawed, 1..8), |lab, pins| judged(lab, pins))?
        .fixed(|lab| judged(lab, &every_first))?
        .fixed(judged_again)?
        .conclude_on_boards()
}

fn shelve(lab: &mut Lab, name: &str, (flaws, form): Flawed) -> Flow {
    let [absent, forged, expired, revoked, mismatched, misdirected, unlisted] = flaws;
    let elf = Firmware::of(Build::A).elf([]);
    let mismatches = [
        ("/size_bytes", json!(elf.len() + 1)),
        ("/artifact_sha256", "0".repeat(64).into()),
        ("/artifact_class", "bitstream".into()),
    ];
    let elsewhere = [
        json!({"board_id": SPARE}),
        json!({"device_part": "xczu7ev"}),
        json!({"board_revs": ["1.0", "1.10"]}),
        json!({"board_revs": []}),
    ];
    let here =
        json!({"board_id": lab.board, "device_part": "xczu9eg", "board_revs": ["1.0", "1.1"]});
    let mut edits = vec![
        ("/expires_at", time(i64::from(!expired))),
        (
            "/target_constraints",
            form.of(&elsewhere).filter(|_| misdirected).cloned().unwrap_or(here),
        ),
    ];
    edits.extend(form.of(&mismatches).filter(|_| mismatched).cloned());
    let genuine = HERALD.sign(&with(&pin_terms(name, &elf, "elf"), &edits));
    let altered = with(&genuine, &[("/approver_identity", "agent".into())]);
    let forgeries =
        [AGENT.sign(&genuine), OWNER.sign(&genuine), signing::rehashed(&altered), altered];
    let pin: &Value = form.of(&forgeries).filter(|_| forged).unwrap_or(&genuine);
    if revoked {
        lab.put(&format!("revoked/pin-{name}"), "")?;
    }
    if absent { Ok(()) } else { lab.shelve_pin(name, pin, !unlisted) }
}

fn judged(lab: &mut Lab, pins: &[Flawed]) -> Flow {
    lab.stock()?;
    pins.iter().enumerate().try_for_each(|(index, pin)| shelve(lab, &format!("p{index}"), *pin))?;
    lab.begin(&[])?;
    for (index, (flaws, _)) in pins.iter().enumerate() {
        let (mark, name) = (lab.rig.mark(), format!("p{index}"));
        let codes: Vec<&str> =
            ORDER.into_iter().zip(flaws).filter(|(_, has)| **has).map(|(code, _)| code).collect();
        lab.rig.remark(&format!(
            "the pin {name} has the flaws {codes:?}, and is {}",
            std::fs::read_to_string(lab.path(&format!("pins/{name}.json")))
                .unwrap_or("absent".into())
        ));
        match codes.first() {
            Some(code) => lab.leaving_no_trace(|lab| {
                lab.refuses("artifact_load", json!({"pin_ref": name}), code)
            })?,
            None => lab.ok("artifact_load", json!({"pin_ref": name})).map(drop)?,
        }
        if codes.first() != Some(&"NO_PIN") {
            let status =
                codes.first().filter(|code| code.starts_with("PIN_")).unwrap_or(&"PIN_VALID");
            lab.gives("pin_status", json!({"pin_ref": name}), json!({"status": status}))?;
        }
        lab.rig.forget_since(mark);
    }
    Ok(())
}

fn judged_again(lab: &mut Lab) -> Flow {
    lab.stock()?;
    shelve(lab, "brief", ([false; 7], Pick(0)))?;
    lab.begin(&[])?;
    lab.refuses("artifact_load", json!({"pin_ref": null}), "NO_PIN")?;
    lab.ok("artifact_load", json!({"pin_ref": "brief"}))?;
    lab.rig.set_clock(1)?;
    lab.refuses("artifact_load", json!({"pin_ref": "brief"}), "PIN_EXPIRED")?;
    lab.load("a")?;
    lab.set_mark("revoked/pin-a", true)?;
    lab.refuses("artifact_load", json!({}), "PIN_REVOKED")
}
