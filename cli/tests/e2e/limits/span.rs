use serde_json::json;

use crate::span::client::{Ledger, child};

#[test]
fn an_artifact_and_a_time() {
    let ledger = Ledger::new(1, 9);
    let mut client = ledger.connect();
    let artifact =
        |bytes: usize| json!({"artifact": {"a": "a".repeat(bytes - 8)}, "owner_approval_ref": "a"});
    let codes = [64 << 10, (64 << 10) + 1]
        .map(|bytes| client.refusal("root_register", artifact(bytes))["code"].take());
    assert_eq!(codes, ["ROOT_NOT_OWNER_SIGNED", "LIMIT_EXCEEDED"]);
    let codes = ["9999-12-30T22:00:00Z", "9999-12-30T22:00:01Z"].map(|exp| {
        let mut child = child(0, 0);
        child["mandate"]["exp"] = json!(exp);
        client.refusal("spawn_check", json!({"parent_id": ledger.root, "child": child}))["code"]
            .take()
    });
    assert_eq!(codes, ["MANDATE_AMPLIFICATION_EXPIRY", "INPUT_INVALID"]);
}

#[test]
fn the_wait_for_another_writer() {
    let ledger = Ledger::new(1, 9);
    let (mut client, spawn) =
        (ledger.connect(), json!({"parent_id": ledger.root, "child": child(0, 0)}));
    client.data("spawn_check", spawn.clone());
    let other = rusqlite::Connection::open(ledger.bench.path("data/span.sqlite")).unwrap();
    other.execute_batch("BEGIN IMMEDIATE").unwrap();
    let refusal = client.refusal("spawn_check", spawn.clone());
    assert!(
        refusal["code"] == "STORE_UNAVAILABLE"
            && refusal["detail"].as_str().unwrap().contains("locked")
    );
    drop(other);
    client.data("spawn_check", spawn);
}
