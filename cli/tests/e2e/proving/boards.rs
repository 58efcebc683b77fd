//! Boards as files.

use std::fs;

use serde_json::json;

use super::run::in_mode;
use super::site::*;
use crate::bench::{Bench, words};

#[test]
fn the_list_says_what_each_board_needs_here() {
    let bench = Bench::new();
    let listed = bench.command(&words("proving boards")).env("PATH", "/none").output().unwrap();
    let listed = bench.collect(listed).exits(0).stdout;
    let row = |id: &str| listed.lines().find(|line| line.starts_with(id)).unwrap();
    assert!(
        row("qemu-riscv32").contains("qemu-system-misc")
            && row("renode-stm32f4").contains("renode-cli")
    );
    assert_eq!((listed.lines().count(), listed.matches("cannot run here").count()), (8, 8));
}

#[test]
fn a_broken_file_spoils_only_its_own_board() {
    let site = Site::new();
    let file = site.line("proving boards --show qemu-mps2-an385").exits(0).stdout;
    site.write("bench/boards/mine.toml", &file);
    site.owner(&format!("mandate --id m --board mine,{FIXTURE} --tiers T0 --for 1h")).exits(0);
    site.write("bench/boards/mine.toml", file.replace("memory", "memroy"));
    site.owner("boards").exits(0).says("line 8: unknown field `memroy`");
    let found = site.client().data("bench_discover", json!({"mandate_ref": "m"}));
    assert_eq!(
        (&found["boards"][0]["available"], &found["boards"][1]["available"]),
        (&json!(true), &json!(false))
    );
    let refusal =
        site.client().refusal("session_open", json!({"mandate": "m", "board_id": "mine"}));
    assert!(refusal["detail"].as_str().unwrap().contains("boards/mine.toml"), "{refusal}");
}

#[test]
#[ignore = "needs QEMU"]
fn a_labs_own_board_serves_a_run_and_an_agent_who_survives_a_lockup() {
    let site = Site::new();
    let file = site.line("proving boards --show qemu-mps2-an385").exits(0).stdout;
    site.write(
        "bench/boards/m4.toml",
        file.replace("an385", "an386").replace("cortex-m3", "cortex-m4"),
    );
    for mode in ['i', 'n'] {
        site.pin(&mode.to_string(), &in_mode("mps2-an385", mode), "elf");
    }
    site.line("proving run i --board bench/boards/m4.toml --expect passed")
        .exits(0)
        .says("i on m4");
    site.owner("mandate --id m --board m4 --tiers T0,T1 --pin i,n --for 1h").exits(0);
    let mut agent = site.agent("m4");
    agent.target = "core-0";
    agent.boots("n", "passed");
    eventually(|| agent.does("console_read", json!({}))["faults"][0]["kind"] == "lockup");
    assert_eq!(
        agent.refused("register_read", json!({"address": "0x20004000"})),
        "TARGET_UNAVAILABLE"
    );
    agent.boots("i", "passed");
    assert_eq!(
        agent.does("register_read", json!({"address": "0x20004000"}))["value"],
        "0xc0de004d"
    );
    let pack = site.close(&mut agent);
    assert_eq!(
        (&pack["gaps"], &pack["records"][0]["board_file"]["machine"]),
        (&json!([]), &json!("mps2-an386"))
    );
    site.gate_on_banner(&fs::read(site.path("i")).unwrap(), "firmware M").exits(0);
}
