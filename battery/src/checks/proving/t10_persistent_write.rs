use std::fs;

use hallmark_runner::{Concluded, Driver, Spec};
use serde_json::json;

use super::firmware::{Build, Firmware, sha256};
use super::lab::require;
use super::owner::{AGENT, HERALD, OWNER, SPARE, arm_terms, time, with};
use super::{Lab, Trials, pack, spec};
use crate::Emulator;
use crate::checks::product::Flow;
use crate::checks::product::rules::{REFUSAL_CHANGED_STATE, WRONG_ANSWER};
use crate::checks::product::trials::Bench;

pub const SPEC: Spec = spec(
    "T10",
    "persistent write",
    check,
    "A persistent write is refused without its tier, a live arm by the owner for this board and session, a recovery path, a capture or a matching pin, and the medium stays as it was. With them all, the new image boots after a power cycle, and the capture brings the old one back.",
);

const MEDIA: [&str; 2] = ["sd", "qspi"];

fn check(driver: &mut Driver) -> Concluded {
    Trials::new(driver)
        .fixed(each_condition)?
        .generated((proptest::sample::select(&MEDIA), 0..5_000_usize), |lab, (media, padding)| {
            replaces(lab, media, *padding)
        })?
        .on(Emulator::Qemu, |lab| replaces(lab, "sd", 700))?
        .on(Emulator::Qemu, |lab| replaces(lab, "qspi", 700))?
        .on(Emulator::Renode, |lab| replaces(lab, "qspi", 700))?
        .conclude_on(&Emulator::ALL)
}

fn each_condition(lab: &mut Lab) -> Flow {
    let (old, medium) = (Firmware::of(Build::A).code, format!("media/{}.qspi", lab.board));
    let refuses = |lab: &mut Lab, code: &str| {
        lab.quietly(|lab| {
            lab.refuses("persistent_write", json!({}), code)?;
            require(
                fs::read(lab.path(&medium))? == old,
                &REFUSAL_CHANGED_STATE,
                "a refused write has changed the medium",
            )
        })
    };
    lab.stock()?;
    lab.put(&medium, &old)?;
    lab.begin(&[("/boards/0/tiers", json!(["T0", "T1", "T2"]))])?;
    lab.arm()?;
    refuses(lab, "TIER_NOT_GRANTED")?;
    let earlier = lab.session.clone();
    lab.close()?;
    lab.begin(&[])?;
    refuses(lab, "TIER_NOT_ARMED")?;
    let terms = arm_terms(lab.board, &lab.session);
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
        lab.quietly(|lab| lab.arm_with(&arm, &arm.to_string()).and_then(|()| refuses(lab, code)))?;
    }
    lab.arm()?;
    let capture = format!("captures/{}", sha256(&old));
    lab.change(&capture, "other bytes", "it is there already, and damaged")?;
    refuses(lab, "PREWRITE_CAPTURE_FAILED")?;
    require(
        fs::read(lab.path(&capture))? == b"other bytes",
        &REFUSAL_CHANGED_STATE,
        "a capture is overwritten",
    )?;
    fs::remove_file(lab.path(&capture))?;
    lab.change(
        "artifacts/image",
        &old,
        "it is another image than the pinned one, and the capture is gone",
    )?;
    refuses(lab, "ARTIFACT_PIN_MISMATCH")?;
    lab.set_mark("revoked/pin-image", true)?;
    refuses(lab, "PIN_REVOKED")
}

fn replaces(lab: &mut Lab, media: &str, padding: usize) -> Flow {
    let (old, new) = (Firmware::of(Build::A), Firmware::of(Build::B));
    let (medium, image) =
        (format!("media/{}.{media}", lab.board), [new.code.clone(), vec![0xFF; padding]].concat());
    lab.stock()?;
    lab.pin_firmware("old", &old, &old.code, "boot_image")?;
    lab.pin_firmware("image", &new, &image, "boot_image")?;
    lab.change(&medium, &old.code, "it holds build A")?;
    lab.begin(&[])?;
    lab.hears(&old)?;
    lab.arm()?;
    lab.gives(
        "persistent_write",
        json!({"media": media}),
        json!({"sha256": sha256(&image), "capture_sha256": sha256(&old.code)}),
    )?;
    lab.does("power_set")?;
    lab.hears(&new)?;
    let pack = lab.close()?;
    pack::holds(&pack, &json!({"captures": [{"media": media, "sha256": sha256(&old.code)}]}))?;
    lab.gate(&pack, &pack::boot_of(&new, &image), &[])?;
    let capture =
        fs::read(lab.path(&format!("captures/{}", sha256(&old.code)))).unwrap_or_default();
    require(
        capture == old.code,
        &WRONG_ANSWER,
        "captures/ does not have the old image under its digest",
    )?;
    lab.change(&medium, capture, "the owner restores the capture")?;
    lab.begin(&[])?;
    lab.hears(&old)?;
    lab.refuses("persistent_write", json!({"media": media}), "TIER_NOT_ARMED")
}
