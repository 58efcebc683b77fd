//! One run of `hallmark certify span`, and a test for each check on its card.

use std::sync::LazyLock;

use crate::bench::{Bench, HALLMARK, words};
use crate::product::{Certified, checks};

static RUN: LazyLock<Certified> = LazyLock::new(|| Certified::run("span", "--cases 12"));

checks! {
    s01_valid_chains "S1",
    s02_amplification "S2",
    s03_budget_boundaries "S3",
    s04_laundering "S4",
    s05_revocation "S5",
    s06_expiry "S6",
    s07_check_ids "S7",
    s08_comparison "S8",
    s09_path_minimum "S9",
    s10_root_gates "S10",
    s11_presented_chains "S11",
    s12_surface "S12",
    s13_bad_input "S13",
    s14_tampering "S14",
    s15_edges "S15",
    s16_approvals "S16",
    s17_key_material "S17",
    s18_model "S18",
    s19_races "S19",
    s20_impostors "S20",
    s21_durability "S21",
    s22_delegation "S22",
    s23_places "S23",
    s24_shared_budget "S24",
    s25_endings "S25",
    s26_gateway_races "S26",
    s27_gateway_journal "S27",
    u07_audit "U7",
}

#[test]
fn span_is_certified_strictly_on_a_sealed_card() {
    RUN.is_strict_and_sealed(
        NAMED,
        &["U1", "U18", "U27"],
        ["CERTIFIED(local) for hallmark-span", "11 of 11 tools"],
    );
}

#[test]
fn the_committed_card_verifies_and_is_of_these_tools_and_checks() {
    RUN.is_as_committed("CERTIFIED(local)");
}

#[test]
fn the_oldest_revision_and_the_one_with_batches_are_served_too() {
    for revision in ["2024-11-05", "2025-03-26"] {
        let ran = Bench::new().run(&words(&format!("certify span --out card.json --cases 0 --only S2,S13,U2,U5,U6,U13:subtree --protocol {revision}")));
        assert!(ran.findings().is_empty() && ran.ids_with("pass").len() == 6, "{}", ran.stdout);
    }
}

#[test]
fn a_server_that_is_no_span_fails_and_a_wrong_option_is_refused() {
    let bench = Bench::new();
    let ran = bench
        .certify_script(&["span", "--cases", "0", "--only", "S1,S12"], r#"exec "$0" serve fixture"#)
        .exits(1);
    assert_eq!(ran.ids_with("fail"), ["S1", "S12"]);
    ran.says("replay   hallmark certify span --only S1 ");
    bench.certify(&["span"], &[HALLMARK, "serve", "fixture"]).exits(2).says("--data-dir");
    bench.run(&words("certify span --deny-tool root_revoke")).exits(2).says("--deny-tool");
    bench.run(&words("certify fixture --only S1")).exits(2).says("there is no check `S1`");
}
