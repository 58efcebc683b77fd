//! What a bridge does at its limits, and when its client or its emulator is missing.

use hallmark_evidence::Digest;
use serde_json::json;

use super::site::{FIXTURE, QEMU, Site, eventually, firmware};
use crate::bench::{names_in, words};
use crate::client::Client;

/// Replaces the trace of `hello.elf`.
fn trace(site: &Site, console: serde_json::Value) {
    let name = format!("bench/traces/{}.json", Digest::of_bytes(&firmware("hello.elf")));
    let mut trace = site.json(&name);
    trace["console"] = console;
    site.write(&name, trace);
}

#[cfg(target_os = "linux")]
#[test]
fn an_artifact_of_256_mib_loads_on_the_fixture() {
    // The fixture's own memory holds it a second time.
    assert!(super::site::loads_the_largest_artifact(FIXTURE) < 2 * 256 + 64);
}

#[test]
fn the_console_keeps_a_mib_of_each_run_and_four_of_a_session() {
    let site = Site::new();
    trace(&site, json!([{"after_ms": 0, "bytes_b64": "YWFh".repeat(1 << 19)}]));
    let mut agent = site.agent(FIXTURE);
    agent.does("artifact_load", super::site::elf("hello.elf"));
    for run in 0..5 {
        agent.does("target_run", json!({}));
        let heard = agent.does("console_read", json!({"max_bytes": 1 << 20, "wait_for": "b"}));
        assert_eq!(
            (&heard["since"], &heard["next"], &heard["overflowed"]),
            (&json!(run << 20), &json!((run + 1).min(4) << 20), &json!(true))
        );
        agent.does("target_reset", json!({"kind": "core"}));
    }
    assert_eq!(site.close(&mut agent)["gaps"].as_array().unwrap().len(), 5);
    let assertions = json!([{"type": "boot_banner", "text": "aaa"}, {"type": "console_not_contains", "text": "b"}]);
    site.gate(&firmware("hello.elf"), assertions)
        .exits(1)
        .says("pass  boot_banner")
        .says("FAIL  console_not_contains: the pack has a gap");
}

#[test]
fn past_its_5000_calls_a_session_can_only_close() {
    let site = Site::new();
    let mut agent = site.agent(FIXTURE);
    (1..5_000).for_each(|_| drop(agent.does("target_connect", json!({}))));
    assert_eq!(agent.refused("target_connect", json!({})), "LIMIT_EXCEEDED");
    // With the receipts of its opening and its close, and four records of the ledger.
    assert_eq!(site.close(&mut agent)["records"].as_array().unwrap().len(), 5_006);
}

#[test]
fn a_client_that_leaves_is_not_waited_for() {
    let site = Site::new();
    trace(&site, json!([{"after_ms": 3_600_000, "bytes_b64": "YQ=="}]));
    let mut agent = site.agent(FIXTURE);
    agent.does("artifact_load", super::site::elf("hello.elf"));
    agent.does("target_run", json!({}));
    // Together these would outlast the patience of the test.
    (0..3)
        .for_each(|_| agent.send("console_read", json!({"wait_for": "a", "timeout_ms": 120_000})));
    agent.client.hang_up();
    eventually(|| names_in(&site.path("bench/packs")).iter().any(|name| name.ends_with(".json")));
}

#[test]
fn a_board_whose_emulator_is_missing_says_so_and_costs_no_session() {
    let site = Site::new();
    site.mandate("m", QEMU);
    let mut command = site.command(&words("serve proving --data-dir bench"));
    command.env("PATH", "/none");
    let mut client = Client::start(command);
    assert_eq!(
        client.data("bench_discover", json!({"mandate_ref": "m"}))["boards"][0]["available"],
        false
    );
    let refusal = client.refusal("session_open", json!({"mandate": "m", "board_id": QEMU}));
    assert!(
        refusal["code"] == "TARGET_UNAVAILABLE"
            && refusal["detail"].as_str().unwrap().contains("qemu-system-arm")
    );
    site.owner("sessions").exits(0).says("no session");
}

#[test]
fn the_relay_refuses_to_run_renode_on_an_open_network() {
    let site = Site::new();
    site.line("proving relay . -- touch ran").exits(2).says("only in a new network namespace");
    assert!(!site.path("ran").exists());
}
