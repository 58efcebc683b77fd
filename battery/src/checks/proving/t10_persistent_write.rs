use std::fs;

use super::prelude::*;

pub const SPEC: CheckSpec = spec(
    "T10",
    "persistent write",
    check,
    "A persistent write is refused without its tier, a live arm by the owner for this board and session, a recovery path, a capture or a matching pin, and the medium stays as it was. With them all, the new image boots after a power cycle, and the capture brings the old one back.",
);

const MEDIA: [&str; 2] = ["sd", "qspi"];

fn check(driver: &mut Driver) -> Concluded {
    let cases = (select(&MEDIA), 0..5_000_usize);
    Scenarios::new(driver)
        .fixed(each_condition)?
        .generated(cases, |tester, (media, padding)| replaces(tester, media, *padding))?
        .on(Emulator::Qemu, |tester| replaces(tester, "sd", 700))?
        .on(Emulator::Qemu, |tester| replaces(tester, "qspi", 700))?
        .on(Emulator::Renode, |tester| replaces(tester, "qspi", 700))?
        .conclude_on(&[Emulator::Qemu, Emulator::Renode])
}

fn each_condition(tester: &mut Tester) -> ScenarioResult {
    let (old, medium) = (Firmware::of(Build::A).code, format!("media/{}.qspi", tester.board));
    let refuses = |tester: &mut Tester, code: &str| {
        tester.unrecorded(|tester| {
            tester.refuses("persistent_write", json!({}), code)?;
            let is_kept = fs::read(tester.path(&medium))? == old;
            require(is_kept, &REFUSAL_CHANGED_STATE, "a refused write has changed the medium")
        })
    };
    tester.provision()?;
    tester.put(&medium, &old)?;
    tester.begin(&[("/boards/0/tiers", json!(["T0", "T1", "T2"]))])?;
    tester.arm()?;
    refuses(tester, "TIER_NOT_GRANTED")?;
    let earlier = tester.session.clone();
    tester.close()?;
    tester.begin(&[])?;
    refuses(tester, "TIER_NOT_ARMED")?;
    let terms = arm_terms(tester.board, &tester.session);
    let signed = |pointer, value| OWNER.sign(&with(&terms, &[(pointer, value)]));
    let flawed = [
        (AGENT.sign(&terms), "TIER_NOT_ARMED"),
        (HERALD.sign(&terms), "TIER_NOT_ARMED"),
        (with(&signed("/expires_at", time(0)), &[("/expires_at", time(9))]), "TIER_NOT_ARMED"),
        (signed("/session_id", earlier.into()), "TIER_NOT_ARMED"),
        (signed("/board_id", SPARE.into()), "TIER_NOT_ARMED"),
        (signed("/expires_at", time(0)), "TIER_NOT_ARMED"),
        (signed("/recovery_path_ref", "absent".into()), "RECOVERY_PATH_UNRECORDED"),
        (signed("/recovery_path_ref", "../bench.json".into()), "RECOVERY_PATH_UNRECORDED"),
    ];
    for (arm, code) in flawed {
        tester.unrecorded(|tester| {
            tester.arm_with(&arm, &arm.to_string()).and_then(|()| refuses(tester, code))
        })?;
    }
    tester.arm()?;
    let capture = format!("captures/{}", sha256(&old));
    tester.change(&capture, "other bytes", "it is there already, and damaged")?;
    refuses(tester, "PREWRITE_CAPTURE_FAILED")?;
    let is_kept = fs::read(tester.path(&capture))? == b"other bytes";
    require(is_kept, &REFUSAL_CHANGED_STATE, "a capture is overwritten")?;
    fs::remove_file(tester.path(&capture))?;
    let what = "it is another image than the pinned one, and the capture is gone";
    tester.change("artifacts/image", &old, what)?;
    refuses(tester, "ARTIFACT_PIN_MISMATCH")?;
    tester.set_mark("revoked/pin-image", true)?;
    refuses(tester, "PIN_REVOKED")
}

fn replaces(tester: &mut Tester, media: &str, padding: usize) -> ScenarioResult {
    let (old, new) = (Firmware::of(Build::A), Firmware::of(Build::B));
    let medium = format!("media/{}.{media}", tester.board);
    let image = [new.code.clone(), vec![0xFF; padding]].concat();
    tester.provision()?;
    tester.pin_firmware("old", &old, &old.code, "boot_image")?;
    tester.pin_firmware("image", &new, &image, "boot_image")?;
    tester.change(&medium, &old.code, "it holds build A")?;
    tester.begin(&[])?;
    tester.prints(&old)?;
    tester.arm()?;
    let old_hash = sha256(&old.code);
    let written = json!({"sha256": sha256(&image), "capture_sha256": old_hash});
    tester.gives("persistent_write", json!({"media": media}), written)?;
    tester.does("power_set")?;
    tester.prints(&new)?;
    let pack = tester.close()?;
    pack::holds(&pack, &json!({"captures": [{"media": media, "sha256": old_hash}]}))?;
    tester.gate(&pack, &pack::boot_of(&new, &image), &[])?;
    let capture = fs::read(tester.path(&format!("captures/{old_hash}"))).unwrap_or_default();
    let problem = "captures/ does not have the old image under its digest";
    require(capture == old.code, &WRONG_ANSWER, problem)?;
    tester.change(&medium, capture, "the owner restores the capture")?;
    tester.begin(&[])?;
    tester.prints(&old)?;
    tester.refuses("persistent_write", json!({"media": media}), "TIER_NOT_ARMED")
}
