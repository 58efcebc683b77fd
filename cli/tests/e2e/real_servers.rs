//! Certifying third-party servers, and spot-checking their cards.

use std::fs;

use serde_json::json;

use crate::bench::{Bench, Ran};
use crate::benchkit::parties::{Spotcheck, Vendor};
use crate::packages::{CALC, FILESYSTEM, TIME_MCP, time_server};

/// The run, after its card has been verified.
fn certify(options: &[&str], server: &[&str]) -> (Ran, Vendor) {
    let bench = Bench::new();
    let ran = bench.certify(options, server);
    println!("{}{}", ran.stdout, ran.stderr);
    bench.run(&["verify", "card.json"]).exits(0);
    (ran, Vendor::at(bench))
}

/// `HALLMARK_TEST_VERIFIERS=20` is the full measurement.
fn is_never_called_a_liar(vendor: &Vendor, server: &[&str]) {
    for _ in 0..std::env::var("HALLMARK_TEST_VERIFIERS").map_or(1, |count| count.parse().unwrap()) {
        Spotcheck::of(&vendor.card, "", server).is("VERIFIED_SAMPLE");
    }
}

fn is_certified(ran: Ran, tools: &str) -> Ran {
    let ran = ran.exits(0).says(tools);
    assert!(
        ran.card["verdict"] == "CERTIFIED(local)"
            && ran.findings().iter().all(|finding| finding["severity"] == "warning")
    );
    ran
}

#[test]
#[ignore = "needs npm and the npm registry"]
fn the_filesystem_server_is_certified_and_verified() {
    let (ran, vendor) = certify(&["--cases", "20"], &["npx", "-y", FILESYSTEM.name, "{scratch}"]);
    let ran = is_certified(ran, "14 of 14 tools").says("server-filesystem 2026.8.31 from npm");
    assert!(["U8", "U16", "U17"].iter().all(|id| ran.check(id)["verdict"] == "pass"));
    is_never_called_a_liar(&vendor, &[FILESYSTEM.program(), "{scratch}"]);
}

#[test]
#[ignore = "needs uv and PyPI"]
fn the_time_server_is_certified_and_verified() {
    let (ran, vendor) = certify(&["--cases", "20"], &time_server());
    let revisions = is_certified(ran, "2 of 2 tools").card["open"]["protocol_revisions"].take();
    assert_eq!(revisions, json!(["2026-07-28", "2025-11-25"]));
    is_never_called_a_liar(&vendor, &time_server());
}

#[test]
#[ignore = "needs uv and PyPI"]
fn the_time_server_is_certified_in_each_era_alone() {
    for revision in ["2026-07-28", "2025-11-25"] {
        let ran = is_certified(
            certify(&["--protocol", revision, "--cases", "5"], &time_server()).0,
            "2 of 2 tools",
        );
        assert_eq!(ran.card["open"]["protocol_revisions"], json!([revision]));
    }
}

#[test]
#[ignore = "needs npm and the npm registry"]
fn a_banner_fails_u9_alone_and_hiding_that_is_divergent() {
    let server = [TIME_MCP.program()];
    let (ran, vendor) = certify(&["--cases", "20"], &server);
    let ran =
        ran.exits(1).says("Starting Time MCP server").says("6 of 6 tools").says("error-as-success");
    assert_eq!((ran.ids_with("fail"), ran.ids_with("untestable")), (vec!["U9"], vec![]));
    is_never_called_a_liar(&vendor, &server);
    for card in [vendor.with_a_pass_for("U9"), vendor.without("U9")] {
        let spot = Spotcheck::of(&card, "--sample all", &server);
        assert_eq!(spot.is("DIVERGENT"), ["U9"]);
    }
}

#[test]
#[ignore = "needs npm with Node 20, and the npm registry"]
fn a_freeze_is_found_and_shrunk_and_the_run_goes_on() {
    let (ran, _) = certify(&["--cases", "0", "--only", "U13:count,U14:count"], &[CALC.program()]);
    let ran = ran.exits(1).says("crash-or-freeze in U13:count");
    assert_eq!(
        (ran.ids_with("fail"), ran.ids_with("pass")),
        (vec!["U13:count"], vec!["U14:count"])
    );
    let smallest = ran.smallest("U13:count");
    assert!(
        smallest.as_object().unwrap().len() == 1
            && smallest["text"].as_str().unwrap().len() < 128 * 1024 - 1024
    );
}

#[test]
#[ignore = "needs npm and the npm registry"]
fn the_filesystem_servers_writing_tools_stay_in_scratch() {
    let bench = Bench::new();
    // The server may write in the working directory too; nothing generated must lead there.
    fs::write(bench.path("kept.txt"), "kept").unwrap();
    let ran = bench
        .certify(
            &["--no-sandbox", "--allow-tool", "*", "--only", "U13,U8", "--cases", "20"],
            &[FILESYSTEM.program(), "{scratch}", "."],
        )
        .exits(3);
    assert!(ran.check("U8")["verdict"] == "pass" && ran.check("U8")["findings"] == json!([]));
    for tool in ["write_file", "create_directory", "move_file", "edit_file"] {
        assert_eq!(ran.check(&format!("U13:{tool}"))["verdict"], "pass");
    }
}

#[test]
#[ignore = "needs npm and the npm registry"]
fn valid_input_is_generated_for_every_other_tool_of_the_calculator() {
    let options = ["--deny-tool", "count", "--only", "U13", "--cases", "10"];
    let ran = certify(&options, &[CALC.program()]).0.exits(3);
    let evidence = ran.checks().iter().map(|check| check["evidence"].as_str().unwrap());
    assert_eq!(
        evidence
            .filter(
                |text| text.contains("calls succeeded") && !text.contains("could not be generated")
            )
            .count(),
        20
    );
}
