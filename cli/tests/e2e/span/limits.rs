//! Each stated limit from both sides, and stores that cannot be used.

use std::fs;

use hallmark_evidence::Fixture;
use serde_json::{Value, json};

use super::client::{Ledger, child, root_command};

fn names(count: usize, length: usize) -> Vec<String> {
    (0..count).map(|number| format!("{number:0length$}")).collect()
}

#[test]
fn sets_and_strings_are_judged_at_their_limits_and_refused_past_them() {
    let ledger = Ledger::new(1, 9);
    let mut client = ledger.connect();
    let mut refusal = |pointer: &str, value: Value| {
        let mut child = child(0, 0);
        *child.pointer_mut(pointer).unwrap() = value;
        let refusal =
            client.refusal("spawn_record", json!({"parent_id": ledger.root, "child": child}));
        format!(
            "{} {}",
            refusal["code"].as_str().unwrap(),
            refusal["path"].as_str().unwrap_or_default()
        )
    };
    let (judged, too_large) = ("MANDATE_AMPLIFICATION_CAPS ", "LIMIT_EXCEEDED $.child.mandate");
    assert_eq!(refusal("/mandate/caps", json!(names(256, 3))), judged);
    assert_eq!(refusal("/mandate/caps", json!(names(257, 3))), format!("{too_large}.caps"));
    assert_eq!(refusal("/mandate/caps", json!(["😀".repeat(256)])), judged);
    assert_eq!(
        refusal("/mandate/allow", json!(["a", "a".repeat(257)])),
        format!("{too_large}.allow[1]")
    );
    assert_eq!(refusal("/agent", json!("a".repeat(257))), "LIMIT_EXCEEDED $.child.agent");
    // With its quotes and comma a name is 255 bytes, and the brackets of both sets add 3.
    let filled = |bytes: usize| {
        json!([names(128, 252), vec!["a".repeat(bytes - 128 * 255 - 3 - 3)]].concat())
    };
    assert_eq!(refusal("/mandate/caps", filled(32 * 1024)), judged);
    assert_eq!(refusal("/mandate/caps", filled(32 * 1024 + 1)), too_large);
    assert_eq!(client.data("chain_view", json!({}))["checkpoint"]["seq"], 1);
}

#[test]
fn a_receipt_stays_small_and_an_overlong_line_is_refused() {
    let ledger = Ledger::new(1, 9);
    let (mut client, long) = (ledger.connect(), "a".repeat(1 << 20));
    for (tool, arguments, code) in [
        ("ancestry", json!({"node_id": long}), "LIMIT_EXCEEDED"),
        ("ancestry", json!({"node_id": "a", &long: 1}), "INPUT_INVALID"),
        (
            "root_revoke",
            json!({"node_id": ledger.root, "owner_approval": {"type": long}}),
            "OWNER_APPROVAL_INVALID",
        ),
        (
            "root_register",
            json!({"artifact": {"type": long}, "owner_approval_ref": "a"}),
            "LIMIT_EXCEEDED",
        ),
        ("chain_verify", json!({"chain": {"root": {}, "links": vec![0; 65]}}), "LIMIT_EXCEEDED"),
        ("chain_view", json!({"checkpoint": {"type": long}}), "INPUT_INVALID"),
        ("chain_view", json!({"cursor": "-1"}), "INPUT_INVALID"),
        (
            "subtree",
            json!({"node_id": ledger.root, "cursor": "node-99999999999999999999-a"}),
            "INPUT_INVALID",
        ),
    ] {
        assert_eq!(client.refusal(tool, arguments)["code"], code, "{tool}");
    }
    let refused = client.call("ancestry", json!({"node_id": long.repeat(4)}));
    assert!(
        refused["id"] == 9
            && refused["error"]["message"].as_str().unwrap().starts_with("LIMIT_EXCEEDED")
    );
    let export = ledger.export();
    assert!(export.lines().count() == 10 && export.lines().all(|line| line.len() < 2_000));
    assert_eq!(client.verdict(&ledger.root), "VERIFIED");
}

#[test]
fn the_deepest_chain_of_the_largest_mandates_can_be_presented() {
    let ledger = Ledger::new(1, 9);
    let caps = names(128, 252);
    let root = |depth| {
        ledger.run(&format!(
            "{} --data-dir data --register --allow {}",
            root_command(depth, 99),
            caps.join(",")
        ))
    };
    root(65).exits(2).says("LIMIT_EXCEEDED").says("at most 64");
    let mut client = ledger.connect();
    let last = (0..64).rev().fold(root(64).exits(0).stdout.trim().to_owned(), |parent, depth| {
        let mut child = child(depth, 99);
        child["mandate"]["allow"] = json!(caps);
        client.spawn(&parent, &child)
    });
    let chain = client.data("ancestry", json!({"node_id": last}))["chain"].take();
    assert_eq!(
        client.data("chain_verify", json!({"chain": chain}))["verdict"],
        "VERIFIED_AS_EVIDENCE"
    );
    assert!(client.data("chain_view", json!({}))["next_cursor"].is_string());
}

#[test]
fn a_ledger_that_is_removed_under_a_server_takes_no_more_spawns() {
    let ledger = Ledger::new(1, 9);
    let mut client = ledger.connect();
    client.spawn(&ledger.root, &child(0, 0));
    fs::remove_dir_all(ledger.bench.path("data")).unwrap();
    assert_eq!(
        client.refusal("spawn_record", json!({"parent_id": ledger.root, "child": child(0, 0)}))["code"],
        "STORE_UNAVAILABLE"
    );
}

#[test]
fn a_directory_keeps_to_its_clock_and_fixture_keys_to_test_clocks() {
    let ledger = Ledger::new(1, 9);
    fs::write(ledger.bench.path("clock"), "\u{FEFF}2026-01-01T02:00:00+02:00\r\n").unwrap();
    ledger
        .run(&format!("{} --test-clock clock", ledger.serve()))
        .exits(2)
        .says("made on a system clock");
    let fixture = format!("serve span --data-dir other --owner {}", Fixture::Owner.key().public());
    ledger.run(&fixture).exits(2).says("fixture key");
    ledger.run(&format!("{fixture} --test-clock clock")).exits(0);
    ledger
        .run(&ledger.serve().replace("dir data", "dir other"))
        .exits(2)
        .says("made on a test clock");
    ledger.run(&format!("{fixture} --test-clock owner.pem")).exits(2).says("RFC 3339");
    ledger
        .run(&format!("serve span --data-dir data --owner {}", "0".repeat(64)))
        .exits(2)
        .says("not a usable Ed25519");
    ledger.run(&format!("{} --node nobody", ledger.serve())).exits(2).says("NODE_NOT_FOUND");
    ledger.run(&ledger.serve().replace("dir data", "dir clock")).exits(2).says("not a directory");
}
