//! What the B checks do not reach: the servers' variables and configuration, and a declared card
//! on the command line.

use hallmark_evidence::Digest;
use serde_json::{Value, json};

use super::parties::{FIXTURE, Spotcheck, Vendor};
use crate::bench::{Bench, HALLMARK, words};
use crate::client::Client;

fn configured() -> Bench {
    let bench = Bench::new();
    let servers =
        json!({"mcpServers": {"mine": {"command": HALLMARK, "args": ["serve", "fixture"]}}});
    bench.write("servers.json", format!("\u{feff}{servers:#}").replace('\n', "\r\n"));
    bench
}

fn verifier(bench: &Bench, token: &str) -> Client {
    let mut command = bench.command(&words("serve benchkit --config servers.json"));
    command.envs([
        ("ECLIPSE_BENCHKIT_SURFACE", "verifier"),
        ("BENCHKIT_DATA_DIR", "../data"),
        ("BENCHKIT_VERIFIER_TOKEN", token),
    ]);
    Client::start(command)
}

/// A card that says of each of `sums` that the fixture server gives it for 1 + 2.
pub fn declared_card(sums: &[u32]) -> String {
    let (bench, digest) = (Bench::new(), |value: Value| Digest::of(&value).unwrap());
    let mut vendor = Client::start(bench.command(&words("serve benchkit")));
    let id = vendor.data("benchkit_run_begin", json!({"server": {"name": "hallmark-fixture"}}))["scorecard_id"].take();
    let hook = json!({"tool": "add", "arguments": {"a": 1, "b": 2}});
    for (number, sum) in sums.iter().enumerate() {
        let result = digest(json!({"isError": false, "structuredContent": {"sum": sum}}));
        let recording = json!({
            "scorecard_id": id, "check_id": format!("sum-{number}"), "invocation_hash": digest(hook.clone()), "input_hash": digest(hook["arguments"].clone()),
            "expected_output_hash": result, "observed_output_hash": result, "verdict_as_run": "pass", "hook": hook,
        });
        vendor.data("benchkit_check_record", recording);
    }
    vendor.data("benchkit_scorecard_seal", json!({"scorecard_id": id}));
    assert!(!bench.outside("home/benchkit/verifier").exists());
    vendor.data("benchkit_export_get", json!({"scorecard_id": id}))["scorecard_text"]
        .as_str()
        .unwrap()
        .to_owned()
}

#[test]
fn a_vendors_own_checks_are_run_again_against_the_real_server() {
    let honest = Spotcheck::of(&declared_card(&[3]), "", &FIXTURE);
    honest.is("VERIFIED_SAMPLE");
    honest.ran.says("the vendor chose these checks");
    assert_eq!(Spotcheck::of(&declared_card(&[3, 4]), "", &FIXTURE).is("DIVERGENT"), ["sum-1"]);
}

#[test]
fn the_verifiers_server_takes_its_settings_from_the_environment() {
    let (bench, card) =
        (configured(), Vendor::certifies("--cases 0 --only U2", &FIXTURE).bench.json("card.json"));
    let request = |name: &str| json!({"scorecard_hash": card["seal"]["record_hash"], "scorecard": card, "server_name": name});
    let mut client = verifier(&bench, "first token");
    assert_eq!(
        client.refusal("spotcheck_request", request(HALLMARK))["code"],
        "SERVER_NOT_CONFIGURED"
    );
    let id = client.data("spotcheck_request", request("mine"))["sample_manifest_id"].take();
    assert_eq!(
        client.data("spotcheck_run", json!({"sample_manifest_id": id}))["verdict"],
        "VERIFIED_SAMPLE"
    );

    let mut stranger = verifier(&bench, "another token");
    assert_eq!(
        stranger.refusal("anomaly_queue_read", json!({}))["code"],
        "VERIFIER_TOKEN_REQUIRED"
    );
    stranger.data("anomaly_queue_read", json!({"verifier_token": "first token"}));
    let journal =
        bench.line("benchkit export --surface verifier --data-dir ../data").exits(0).stdout;
    assert!(
        journal.contains("spotcheck_verification_completed") && !journal.contains("first token")
    );
}

#[test]
fn a_fenced_variable_or_a_misspelt_setting_stops_the_start() {
    let bench = configured();
    for (name, value, class) in [
        ("BENCHKIT_ENDPOINT", "HTTPS://localhost@example.invalid", "non-local-endpoint"),
        ("ECLIPSE_BENCHKIT_KEY", "pk_live_1", "live-key"),
        ("BENCHKIT_NONCE", "1", "vendor-nonce"),
        ("BENCHKIT_VALUE_CLASS", "real", "value-class"),
        ("BENCHKIT_PRICE", "1", "assay-cupel-price-or-checkout"),
    ] {
        let output = bench.command(&words("serve benchkit")).env(name, value).output().unwrap();
        bench.collect(output).exits(2).says(&format!("CONFIG_FENCE_REFUSED:{class}"));
    }
    bench.write(
        "servers.json",
        json!({"servers": {"mine": {"command": "true", "deny_tool": ["*"]}}}),
    );
    bench
        .line("serve benchkit --surface verifier --config servers.json")
        .exits(2)
        .says("deny_tool");
    bench.line("serve benchkit --surface verifier").exits(2).says("--config");
    assert!(!bench.outside("home/benchkit").exists());
}
