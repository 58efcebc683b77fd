//! Runs of `hallmark certify proving`, and a test for each check on the fixture's card.

use std::sync::LazyLock;

use crate::bench::{Bench, words};
use crate::product::{Certified, checks};

static RUN: LazyLock<Certified> =
    LazyLock::new(|| Certified::run("proving", "--cases 10 --emulator none"));

checks! {
    t01_verified_boot "T01",
    t02_one_byte "T02",
    t03_pins "T03",
    t04_mandates "T04",
    t05_tiers "T05",
    t06_caps "T06",
    t07_leases "T07",
    t08_dead_man "T08",
    t09_power_window "T09",
    t10_persistent_write "T10",
    t11_surface "T11",
    t12_dropped_sessions "T12",
    t13_edited_pack "T13",
    t14_evidence_failure "T14",
    t15_target_class "T15",
    t16_assertions "T16",
    t17_hostile_input "T17",
    t18_model "T18",
    t20_fresh_start "T20",
    t21_faults "T21",
    t22_semihosting "T22",
    t23_console_input "T23",
    t24_build_keys "T24",
    t25_lease_end "T25",
    u07_audit "U7",
}

#[test]
fn proving_is_certified_strictly_on_its_fixture() {
    RUN.is_strict_and_sealed(
        NAMED,
        &["T19", "U1", "U18", "U22", "U27"],
        ["CERTIFIED(local/fixture) for hallmark-proving", "24 of 24 tools"],
    );
}

#[test]
fn the_committed_card_verifies_and_is_of_these_tools_and_checks() {
    RUN.is_as_committed("CERTIFIED(simulator)");
}

#[test]
fn with_no_emulator_installed_it_says_how_to_get_one() {
    let bench = Bench::new();
    let run = |line: &str| {
        bench.collect(bench.command(&words(line)).env("PATH", "/none").output().unwrap())
    };
    let ran = run("certify proving --out card.json --cases 1 --only T01,T19").exits(3);
    assert_eq!(
        (ran.card["qualifier"].as_str(), ran.ids_with("pass"), ran.ids_with("na")),
        (Some("local/fixture"), vec!["T01"], vec!["T19"])
    );
    assert!(ran.check("T19")["evidence"].as_str().unwrap().contains("qemu-system-arm"));
    run("certify proving --emulator qemu").exits(2).says("qemu-system-arm");
    run("certify span --emulator none").exits(2).says("`proving` only");
}

#[test]
#[ignore = "needs Renode"]
fn renode_takes_no_other_bridge_out_of_the_sandbox_unasked() {
    for line in ["-- true", "--sandbox"] {
        let bench = Bench::new();
        let line = format!("certify proving --emulator renode {line}");
        bench.collect(bench.command(&words(&line)).output().unwrap()).exits(2).says("--no-sandbox");
    }
}

#[test]
#[ignore = "needs QEMU and Renode"]
fn on_both_emulators_it_is_certified_as_a_simulator() {
    let run = Certified::run_as(
        "proving-on-emulators",
        "proving",
        "--cases 1 --emulator qemu,qemu-riscv,renode",
    );
    run.is_strict_and_sealed(
        &[NAMED, &["T19"]].concat(),
        &["U1", "U18", "U22", "U27"],
        ["CERTIFIED(simulator) for hallmark-proving", "24 of 24 tools"],
    );
    run.passes("T19");
    for id in NAMED.iter().filter(|id| id.starts_with('T')) {
        let boards = match *id {
            "T01" => "on the fixture, qemu, qemu-riscv, renode",
            "T10" => "on the fixture, qemu, renode",
            "T20" | "T21" | "T22" | "T23" => "on the fixture, qemu, qemu-riscv",
            _ => "on the fixture, qemu",
        };
        assert!(run.ran.check(id)["evidence"].as_str().unwrap().ends_with(boards), "{id}");
    }
    // A verifier without them can neither confirm the card nor call it false.
    let (bench, card) = (Bench::new(), run.kept());
    let mut spotcheck =
        bench.command(&["spotcheck", card.to_str().unwrap(), "proving", "--out", "receipt.json"]);
    bench
        .collect(spotcheck.env("PATH", "/none").output().unwrap())
        .exits(3)
        .says("qemu-system-arm");
}
