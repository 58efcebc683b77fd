//! The B battery: what holds for any implementation of Benchkit's contract.
//!
//! It plays a vendor against real fixture servers, and holds each card and receipt to the
//! [`oracle`], which recomputes seals, draws and odds without the engine.

mod audit;
mod b01_honest_run;
mod b02_small_card;
mod b03_honest_failures;
mod b04_replay;
mod b05_edited_card;
mod b06_before_the_seal;
mod b07_nonces;
mod b08_no_redraw;
mod b09_hookless;
mod b10_flaky;
mod b11_secret_hook;
mod b12_fabricated;
mod b13_downgrades;
mod b14_fence;
mod b15_draw;
mod b16_surfaces;
mod b17_model;
mod b18_edited_receipt;
mod b19_resealed_card;
mod check_list;
mod forging;
pub mod model;
mod oracle;
mod prelude;
pub mod tester;

use std::ffi::OsStr;

use prelude::*;
use tester::Tester;

type Scenarios<'d, 'r> = super::product::scenarios::Scenarios<'d, 'r, Tester<'r>>;

/// The vendor's surface, and then the verifier's.
const TOOLS: [&str; 10] = [
    "benchkit_run_begin",
    "benchkit_check_record",
    "benchkit_scorecard_seal",
    "benchkit_scorecard_get",
    "benchkit_export_get",
    "spotcheck_request",
    "spotcheck_run",
    "spotcheck_receipt_get",
    "spotcheck_recompute",
    "anomaly_queue_read",
];
const VENDOR_TOOLS: usize = 5;

const CONFIGURATION: &str = "verifier.json";

/// In the shape of a real service's, so that the key-material detector must make its exception.
fn token() -> String {
    format!("glpat-{}", "b3nchF1xtureT0ken9Zq7")
}

/// The fixture servers that the verifier may run: those of the batteries, and three with a defect.
const VENDORS: [&str; 7] =
    ["good", "small", "honest-failures", "hookless", "flaky", "secret-hook", "fabricated-source"];
const DEFECTS: [&str; 3] = ["stdout-noise", "unknown-accepted", "secret-leak"];

pub const CONTRACT: Contract = Contract {
    title: "B checks: Benchkit",
    checks: &[
        &b01_honest_run::SPEC,
        &b02_small_card::SPEC,
        &b03_honest_failures::SPEC,
        &b04_replay::SPEC,
        &b05_edited_card::SPEC,
        &b06_before_the_seal::SPEC,
        &b07_nonces::SPEC,
        &b08_no_redraw::SPEC,
        &b09_hookless::SPEC,
        &b10_flaky::SPEC,
        &b11_secret_hook::SPEC,
        &b12_fabricated::SPEC,
        &b13_downgrades::SPEC,
        &b14_fence::SPEC,
        &b15_draw::SPEC,
        &b16_surfaces::SPEC,
        &b17_model::SPEC,
        &b18_edited_receipt::SPEC,
        &b19_resealed_card::SPEC,
    ],
    parts: &[("U4", audit::keys_stay_private), ("U7", audit::completeness)],
    files,
    product: Product {
        name: "benchkit",
        tools: &TOOLS,
        flags: || scratch_flags(&[("--data-dir", DATA), ("--test-clock", CLOCK)]),
        surfaces: &[
            &["--surface", "vendor", "--key", "{scratch}/vendor.pem"],
            &[
                "--surface",
                "verifier",
                "--config",
                "{scratch}/verifier.json",
                "--token-file",
                "{scratch}/token",
            ],
        ],
        gateway: None,
        qualifier: Qualifier::LocalFixture,
        cases_each: 10,
        preparation: None,
        set_up: |product, launch, revision, scratch| {
            examples_of(audit::set_up(ScenarioEnv::new(product, launch, revision, scratch)))
        },
    },
};

fn files(hallmark: &OsStr) -> Vec<(&'static str, String)> {
    let command = hallmark.to_string_lossy();
    let server = |flag, name| json!({"command": command, "args": ["serve", "fixture", flag, name]});
    let vendors = VENDORS.map(|name| (name, server("--vendor", name)));
    let defects = DEFECTS.map(|name| (name, server("--defect", name)));
    let servers: Value = vendors.into_iter().chain(defects).collect();
    vec![
        (CLOCK, START.into()),
        ("vendor.pem", Key::Owner.pem()),
        ("token", token()),
        (CONFIGURATION, json!({"servers": servers}).to_string()),
    ]
}
