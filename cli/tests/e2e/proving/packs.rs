//! A stranger with a pack, and no bench.

use std::fs;

use serde_json::{Value, json};

use super::site::{BANNER_A, BANNER_B, FIXTURE, Site, firmware};

fn sealed() -> (Site, Value) {
    let site = Site::new();
    let mut agent = site.agent(FIXTURE);
    agent.boots("hello.elf", "passed");
    let pack = site.close(&mut agent);
    (site, pack)
}

#[test]
fn a_verdict_says_who_sealed_the_pack_and_whether_they_are_trusted() {
    let ((site, _), hello) = (sealed(), firmware("hello.elf"));
    site.gate_on_banner(&hello, &format!("{BANNER_B}\u{1b}[2J"))
        .exits(1)
        .says("BOOT_UNVERIFIED")
        .says("FAIL  boot_banner");
    site.gate_on_banner(&hello, BANNER_A)
        .exits(0)
        .says("BOOT_VERIFIED: sealed by the trusted key")
        .says("(fixture)");
    let unpinned = site.line("proving gate pack.json set.json").exits(0).stdout;
    assert!(unpinned.lines().next().unwrap().contains("not pinned"));
    let verdict: Value =
        site.line("proving gate pack.json set.json --json").exits(0).stdout.parse().unwrap();
    assert_eq!(
        (&verdict["verdict"], &verdict["signer_pinned"]),
        (&json!("BOOT_VERIFIED"), &json!(false))
    );
    site.line("proving gate pack.json set.json --signer bench/agent.pem")
        .exits(1)
        .says("not by the trusted key");
    site.line("verify pack.json --signer bench/ledger.pem")
        .exits(0)
        .says("PACK_VALID: sealed by the trusted key");
    site.line("verify pack.json").exits(0).says("not pinned");
    site.line("verify pack.json --signer bench/agent.pem").exits(1).says("PACK_INVALID");
    site.gate(&hello, json!([{"type": "console_matches"}])).exits(2).says("ASSERTION_TYPE_UNKNOWN");
}

#[test]
fn a_pack_is_valid_in_any_encoding_and_after_no_edit() {
    let (site, pack) = sealed();
    let text = format!("{pack:#}");
    let utf16: Vec<u8> =
        format!("\u{feff}{text}").encode_utf16().flat_map(u16::to_le_bytes).collect();
    for (bytes, code, said) in [
        (utf16, 0, "PACK_VALID"),
        (format!("\u{feff}{pack}\r\n").into(), 0, "PACK_VALID"),
        (text.replace("firmware A", "firmware B").into(), 1, "PACK_INVALID"),
        (text.replace("proving.pack/1", "proving.pin/1").into(), 1, "PACK_INVALID"),
        (text.as_bytes()[..text.len() / 2].into(), 1, "PACK_INVALID"),
        (text.replace("proving.pack/1", "proving.pack/2").into(), 3, "upgrade Hallmark"),
    ] {
        fs::write(site.path("copy"), bytes).unwrap();
        site.line("verify copy").exits(code).says(said);
    }
}
