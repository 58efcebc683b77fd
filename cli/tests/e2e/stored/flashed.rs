//! The sample bench that was flashed, restored, armed and frozen, and whose last bridge was killed.

use std::fs;

use hallmark_evidence::Digest;
use serde_json::{Value, json};

use super::sample::{BOARD, Sample};
use crate::bench::names_in;

#[test]
fn its_journal_and_its_pack() {
    let sample = Sample::new();
    let pack = sample.only("flashed/packs");
    sample
        .does(&format!("verify {pack} --signer flashed/ledger.pem"))
        .exits(0)
        .says("PACK_VALID")
        .says("loads: 2, memory writes: 1")
        .says("the client left");
    sample.flash("reindex").exits(0).says("ledger records: 30");
    let export = sample.flash("export").exits(0).stdout;
    sample.write("now.jsonl", &export);
    sample
        .does("verify now.jsonl --signer flashed/ledger.pem --checkpoint flashed-checkpoint.json")
        .exits(0)
        .says("still holds all");
    let records: Vec<Value> = export.lines().map(|line| line.parse().unwrap()).collect();
    for (member, words) in
        [("event", ["read", "gap", "restored"]), ("act", ["write", "reset", "persist"])]
    {
        assert!(words.iter().all(|word| records.iter().any(|record| record[member] == *word)));
    }

    // Sealing reads the dead session's records, and takes its arm and its mark for its own.
    sample.flash("sessions").exits(0);
    assert_eq!(names_in(&sample.path("flashed/arms")), [""; 0]);
    assert_eq!(names_in(&sample.path("flashed/frozen")), ["bench"]);
    let packs = names_in(&sample.path("flashed/packs"));
    assert_eq!(packs.len(), 2);
    for pack in packs {
        sample.does(&format!("verify flashed/packs/{pack}")).exits(0).says("PACK_VALID");
    }
}

#[test]
fn its_marks_and_its_arm() {
    let sample = Sample::new();
    let (arm, mut client) = (sample.text(&sample.only("flashed/arms")), sample.flashed_client());
    for (mandate, code) in [("old", "MANDATE_REVOKED"), ("m", "BENCH_FROZEN")] {
        let asked = json!({"mandate": mandate, "board_id": BOARD});
        assert_eq!(client.refusal("session_open", asked)["code"], code);
    }
    for (pin, status) in [("a", "PIN_VALID"), ("b", "PIN_REVOKED")] {
        assert_eq!(client.data("pin_status", json!({"pin_ref": pin}))["status"], status);
    }
    // Its own session is over. Only an arm that is read and verifies gets as far as this refusal.
    let refusal = sample.flashes_under(&mut client, &arm);
    assert_eq!(refusal["detail"], "the arm is for another session or board");
}

#[test]
fn its_medium_and_its_captures() {
    let sample = Sample::new();
    let read = |name: &str| fs::read(sample.path("flashed").join(name)).unwrap();
    let [a, b] = ["a", "b"].map(|build| read(&format!("artifacts/hello-{build}.bin")));
    sample.flash("freeze off").exits(0);
    let opened =
        sample.flashed_client().data("session_open", json!({"mandate": "m", "board_id": BOARD}));
    assert_eq!(opened["loaded_sha256"], json!(Digest::of_bytes(&a)));
    // That of the restore, and those of the two writes.
    for (image, media) in [(b, " --media sd"), (Vec::new(), ""), (a, "")] {
        let sha256 = Digest::of_bytes(&image);
        sample.flash(&format!("restore --board {BOARD} --capture {sha256}{media}")).exits(0);
        assert_eq!(read(&format!("media/{BOARD}.sd")), image);
    }
}
