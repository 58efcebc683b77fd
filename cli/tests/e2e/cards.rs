//! `hallmark verify` and `hallmark report`.

use std::fs;

use serde_json::json;

use crate::bench::{Bench, Ran, repository};

fn with_card() -> (Bench, Ran) {
    let bench = Bench::new();
    let ran = bench
        .run(&[
            "certify",
            "fixture",
            "--defect",
            "stack-trace",
            "--cases",
            "0",
            "--out",
            "card.json",
        ])
        .exits(1);
    (bench, ran)
}

fn verify(bench: &Bench, bytes: impl AsRef<[u8]>) -> Ran {
    fs::write(bench.path("other.json"), bytes).unwrap();
    bench.run(&["verify", "other.json"])
}

#[test]
fn a_card_verifies_however_it_was_saved() {
    let (bench, ran) = with_card();
    let (text, due) = (
        fs::read_to_string(bench.path("card.json")).unwrap(),
        bench.run(&["verify", "card.json"]).stdout,
    );
    let wide: Vec<u8> =
        format!("\u{feff}{text}").encode_utf16().flat_map(u16::to_le_bytes).collect();
    let windows = format!("\u{feff}{}", text.replace('\n', "\r\n"));
    for bytes in [
        ran.card.to_string().into(),
        text.replace("\n  ", "\n\t\t").into(),
        text.replace('…', r"\u2026").into(),
        windows.into(),
        wide,
    ] {
        assert_eq!(verify(&bench, bytes).exits(0).stdout, due);
    }
}

#[test]
fn a_changed_card_does_not_and_its_report_says_so_first() {
    let (bench, ran) = with_card();
    for (pointer, value, place) in [
        ("/verdict", json!("CERTIFIED(local)"), "face_hash"),
        ("/checks/1/evidence", json!("x"), "check U2"),
        ("/open/seed", json!(0), "open"),
    ] {
        let mut card = ran.card.clone();
        *card.pointer_mut(pointer).unwrap() = value;
        verify(&bench, card.to_string()).exits(1).says("SEAL_INVALID").says(place);
        assert!(bench.run(&["report", "other.json"]).exits(1).stdout.starts_with("SEAL_INVALID"));
    }
    verify(&bench, ran.card.to_string().replacen('{', r#"{"verdict":"CERTIFIED(local)","#, 1))
        .exits(1)
        .says("duplicate key");
}

#[test]
fn only_a_pinned_signer_is_called_verified() {
    let (bench, _) = with_card();
    let unpinned = bench
        .run(&["verify", "card.json"])
        .exits(0)
        .says("not pinned")
        .says("the card says FAILED");
    assert!(!unpinned.stdout.to_lowercase().contains("verified"));
    bench.run(&["verify", "card.json", "--signer", "../home/key.pem"]).exits(0).says("VERIFIED");
    let stranger = bench.run(&["key", "new", "stranger.pem"]).exits(0).stdout;
    bench.run(&["verify", "card.json", "--signer", &stranger]).exits(1).says("WRONG_SIGNER");
    bench.run(&["verify", "card.json", "--signer", "abc"]).exits(2).says("64 hex digits");
}

#[test]
fn what_is_no_card_is_named() {
    let bench = Bench::new();
    verify(&bench, "").exits(1).says("not valid JSON");
    verify(&bench, "{}").exits(1).says("not a scorecard");
    verify(&bench, r#"{"format_version":"assay-scorecard/9.0"}"#).exits(3).says("upgrade Hallmark");
    bench.run(&["verify", "missing.json"]).exits(2).says("missing.json");
    fs::File::create(bench.path("huge.json")).unwrap().set_len((32 << 20) + 1).unwrap();
    bench.run(&["verify", "huge.json"]).exits(2).says("larger than the limit");
}

#[test]
fn the_report_shows_every_check_and_how_to_replay_a_finding() {
    let (bench, ran) = with_card();
    let report = bench
        .run(&["report", "card.json", "--format", "text"])
        .exits(0)
        .says("tested with Hallmark")
        .says("--only U13:get_item");
    for check in ran.checks() {
        assert!(report.stdout.contains(&format!(
            "{:<10} {} ",
            check["verdict"].as_str().unwrap(),
            check["id"].as_str().unwrap()
        )));
    }
}

#[test]
#[ignore = "needs a plain Assay card, ../shared/seeds/span-scorecard.json"]
fn a_plain_assay_card_renders_and_is_unsealed() {
    let (bench, card) = (Bench::new(), repository("../shared/seeds/span-scorecard.json"));
    let report =
        bench.run(&["report", card.to_str().unwrap()]).exits(0).says("UNSEALED").says("24 checks");
    assert_eq!(report.stdout.matches("[HOOKLESS]").count(), 24);
    bench.run(&["verify", card.to_str().unwrap()]).exits(3).says("the card is unsealed");
}
