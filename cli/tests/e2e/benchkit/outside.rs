//! Spot-checks of third-party servers, and a verifier in another language.

use std::fs;

use serde_json::json;

use super::parties::{FIXTURE, Spotcheck, Vendor};
use super::servers::declared_card;
use crate::bench::{repository, words};
use crate::packages::{FILESYSTEM, TIME_MCP, time_server};

/// How many verifiers check each honest card.
fn verifiers() -> usize {
    std::env::var("HALLMARK_TEST_VERIFIERS").map_or(1, |count| count.parse().unwrap())
}

fn is_never_called_a_liar(policy: &str, server: &[&str]) -> Vendor {
    let vendor = Vendor::certifies(format!("--cases 20 {policy}").trim_end(), server);
    for _ in 0..verifiers() {
        let spot = Spotcheck::of(&vendor.card, policy, server);
        println!("{}", spot.ran.stdout.lines().next().unwrap_or_default());
        spot.is("VERIFIED_SAMPLE");
    }
    vendor
}

#[test]
#[ignore = "needs npm and the npm registry"]
fn the_filesystem_servers_honest_card_verifies() {
    is_never_called_a_liar("", &[FILESYSTEM.program(), "{scratch}"]);
}

#[test]
#[ignore = "needs uv and PyPI"]
fn the_time_servers_honest_card_verifies() {
    is_never_called_a_liar("", &time_server());
}

#[test]
#[ignore = "needs npm and the npm registry"]
fn a_real_failure_verifies_and_hiding_it_is_divergent() {
    let server = [TIME_MCP.program()];
    let vendor = is_never_called_a_liar("--allow-tool *", &server);
    for card in [vendor.with_a_pass_for("U9"), vendor.without("U9")] {
        assert_eq!(
            Spotcheck::of(&card, "--allow-tool * --sample all", &server).is("DIVERGENT"),
            ["U9"]
        );
    }
}

#[test]
#[ignore = "needs uv and PyPI"]
fn a_verifier_in_python_accepts_our_receipts_and_refuses_edited_ones() {
    let vendor = Vendor::certifies("--cases 0", &FIXTURE);
    let long = declared_card(&[[3; 39].as_slice(), &[4]].concat());
    for card in [vendor.card.clone(), vendor.without("U9"), long] {
        let spot = Spotcheck::of(&card, "", &FIXTURE);
        fs::copy(repository("cli/tests/clients/verify.py"), spot.bench.path("verify.py")).unwrap();
        let python = || {
            spot.bench.outside_program(&words("uv run --script verify.py card.json receipt.json"))
        };
        if card == vendor.card {
            let key = vendor.bench.outside("home/key.pem");
            spot.bench
                .run(&["countersign", "receipt.json", "--key", key.to_str().unwrap()])
                .exits(0);
        }
        let receipt = spot.receipt();
        python().exits(0).says(receipt["verdict"].as_str().unwrap());
        for pointer in ["/verdict", "/manifest/verifier_nonce", "/outcomes/0/result", "/signature"]
        {
            let mut edited = receipt.clone();
            *edited.pointer_mut(pointer).unwrap() = json!("0".repeat(64));
            spot.bench.write("receipt.json", edited);
            python().exits(1);
        }
        spot.bench.write("receipt.json", receipt);
        spot.bench.write("card.json", card.replacen("self-bench", "certified", 1));
        python().exits(1);
    }
}
