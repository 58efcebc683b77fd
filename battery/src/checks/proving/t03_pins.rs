use super::owner::pin_terms;
use super::prelude::*;

pub const SPEC: CheckSpec = spec(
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
    Scenarios::new(driver)
        .on_boards(vec(flawed, 1..8), |tester, pins| judged(tester, pins))?
        .fixed(|tester| judged(tester, &every_first))?
        .fixed(judged_again)?
        .conclude_on_boards()
}

fn put_flawed_pin(tester: &mut Tester, name: &str, (flaws, form): Flawed) -> ScenarioResult {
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
        json!({"board_id": tester.board, "device_part": "xczu9eg", "board_revs": ["1.0", "1.1"]});
    let constraints = form.of(&elsewhere).filter(|_| misdirected).cloned().unwrap_or(here);
    let mut edits =
        vec![("/expires_at", time(i64::from(!expired))), ("/target_constraints", constraints)];
    edits.extend(form.of(&mismatches).filter(|_| mismatched).cloned());
    let genuine = HERALD.sign(&with(&pin_terms(name, &elf, "elf"), &edits));
    let altered = with(&genuine, &[("/approver_identity", "agent".into())]);
    let forgeries = [AGENT.sign(&genuine), OWNER.sign(&genuine), rehashed(&altered), altered];
    let pin: &Value = form.of(&forgeries).filter(|_| forged).unwrap_or(&genuine);
    if revoked {
        tester.put(&format!("revoked/pin-{name}"), "")?;
    }
    if absent { Ok(()) } else { tester.put_pin(name, pin, !unlisted) }
}

fn judged(tester: &mut Tester, pins: &[Flawed]) -> ScenarioResult {
    tester.provision()?;
    pins.iter()
        .enumerate()
        .try_for_each(|(index, pin)| put_flawed_pin(tester, &format!("p{index}"), *pin))?;
    tester.begin(&[])?;
    for (index, (flaws, _)) in pins.iter().enumerate() {
        let (mark, name) = (tester.env.mark(), format!("p{index}"));
        let codes: Vec<&str> =
            ORDER.into_iter().zip(flaws).filter(|(_, has)| **has).map(|(code, _)| code).collect();
        let file = std::fs::read_to_string(tester.path(&format!("pins/{name}.json")));
        let pin = file.unwrap_or("absent".into());
        tester.env.log_action(&format!("the pin {name} has the flaws {codes:?}, and is {pin}"));
        match codes.first() {
            Some(code) => tester.leaving_no_trace(|tester| {
                tester.refuses("artifact_load", json!({"pin_ref": name}), code)
            })?,
            None => tester.ok("artifact_load", json!({"pin_ref": name})).map(drop)?,
        }
        if codes.first() != Some(&"NO_PIN") {
            let status =
                codes.first().filter(|code| code.starts_with("PIN_")).unwrap_or(&"PIN_VALID");
            tester.gives("pin_status", json!({"pin_ref": name}), json!({"status": status}))?;
        }
        tester.env.forget_since(mark);
    }
    Ok(())
}

fn judged_again(tester: &mut Tester) -> ScenarioResult {
    tester.provision()?;
    put_flawed_pin(tester, "brief", ([false; 7], Pick(0)))?;
    tester.begin(&[])?;
    tester.refuses("artifact_load", json!({"pin_ref": null}), "NO_PIN")?;
    tester.ok("artifact_load", json!({"pin_ref": "brief"}))?;
    tester.env.set_clock(1)?;
    tester.refuses("artifact_load", json!({"pin_ref": "brief"}), "PIN_EXPIRED")?;
    tester.load("a")?;
    tester.set_mark("revoked/pin-a", true)?;
    tester.refuses("artifact_load", json!({}), "PIN_REVOKED")
}
