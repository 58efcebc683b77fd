//! `hallmark verify` on what `hallmark span export` wrote.

use std::fs;

use serde_json::{Value, json};

use super::client::{Ledger, child};
use crate::bench::Ran;

/// Three ledger records and two receipts.
fn busy() -> Ledger {
    let ledger = Ledger::new(1, 2);
    let mut client = ledger.connect();
    (0..4).for_each(|_| {
        drop(client.call("spawn_record", json!({"parent_id": ledger.root, "child": child(0, 0)})))
    });
    ledger
}

fn verify(ledger: &Ledger, export: impl AsRef<[u8]>, options: &str) -> Ran {
    fs::write(ledger.bench.path("export"), export).unwrap();
    ledger.run(format!("verify export {options}").trim())
}

#[test]
fn an_export_verifies_however_it_was_saved_and_says_who_signed_it() {
    let ledger = busy();
    let export = ledger.export();
    let indented: String =
        export.lines().map(|line| format!("{:#}\n\n", line.parse::<Value>().unwrap())).collect();
    let utf16: Vec<u8> =
        format!("\u{FEFF}{export}").encode_utf16().flat_map(u16::to_le_bytes).collect();
    for saved in [
        export.trim().into(),
        format!("\u{FEFF}{}", export.replace('\n', "\r\n")).into(),
        indented.into(),
        utf16,
    ] as [Vec<u8>; 4]
    {
        verify(&ledger, saved, "--signer data/ledger.pem")
            .exits(0)
            .says("VERIFIED")
            .says("ledger records: 3, receipts: 2");
    }
    assert!(!verify(&ledger, &export, "").exits(0).says("not pinned").stdout.contains("VERIFIED"));
    verify(&ledger, &export, "--signer owner.pem").exits(1).says("WRONG_SIGNER");
}

#[test]
fn the_first_bad_record_is_named() {
    let ledger = busy();
    let export = ledger.export();
    let lines: Vec<&str> = export.lines().collect();
    let picked = |numbers: &[usize]| {
        numbers.iter().map(|number| lines[*number]).collect::<Vec<_>>().join("\n")
    };
    let other = busy().export();
    for (spoilt, cause) in [
        (export.replace("worker", "master"), "ledger record 2: its content hashes to"),
        (export.replace("EXHAUSTED", "EXHAUSTING"), "receipts record 1"),
        (export.replacen(r#""seq":3"#, r#""seq":2"#, 1), "the checkpoint"),
        (
            export.replace(r#""kind":"SpawnRecord""#, r#""kind":"x","kind":"SpawnRecord""#),
            "duplicate key",
        ),
        (
            export.replace(lines[2], other.lines().nth(2).unwrap()),
            "ledger record 2: it is signed by",
        ),
        (picked(&[0, 1, 3, 2, 4, 5]), "ledger record 2: its seq is 3"),
        (picked(&[0, 1, 2, 4, 5]), "ledger record 3"),
        (picked(&[0, 1, 2, 3, 4]), "the receipts chain ends at record 1"),
        (picked(&[0, 1, 2, 3, 4, 5, 5]), "receipts record 3"),
        (picked(&[1, 2, 3, 4, 5]), "the checkpoint: expected a hallmark.checkpoint/1"),
        (
            format!("{}\n{{\"a\":\"{}", lines[0], "a".repeat(5 << 20)),
            "ledger record 1: it is longer than the limit",
        ),
    ] {
        verify(&ledger, spoilt, "").exits(1).says("EXPORT_INVALID").says(cause);
    }
    verify(&ledger, export.replace("span.receipt/1", "span.receipt/2"), "")
        .exits(3)
        .says("upgrade Hallmark");
}

#[test]
fn only_an_earlier_checkpoint_shows_a_rollback() {
    let ledger = busy();
    fs::write(ledger.bench.path("earlier"), ledger.export().lines().next().unwrap()).unwrap();
    ledger.connect().call("spawn_close", json!({"node_id": ledger.root}));
    verify(&ledger, ledger.export(), "--checkpoint earlier").exits(0).says("still holds all");

    ledger.sql("DELETE FROM ledger WHERE seq = 3");
    ledger.run("span reindex --data-dir data").exits(0);
    verify(&ledger, ledger.export(), "").exits(0);
    verify(&ledger, ledger.export(), "--checkpoint earlier")
        .exits(1)
        .says("the ledger chain ends at record 2");
    ledger.connect().spawn(&ledger.root, &child(0, 0));
    verify(&ledger, ledger.export(), "--checkpoint earlier")
        .exits(1)
        .says("ledger record 3: it is not the record");
    verify(&ledger, busy().export(), "--checkpoint earlier")
        .exits(1)
        .says("the checkpoint: it is signed by");
    verify(&ledger, ledger.export(), "--checkpoint owner.pem").exits(2).says("owner.pem");
    verify(&ledger, "{}", "--checkpoint earlier").exits(2).says("is for an export");
}
