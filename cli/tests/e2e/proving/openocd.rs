//! The real OpenOCD, on a simulated RISC-V chip.

use std::fs;
use std::io::{BufRead, BufReader};
use std::process::{Command, Stdio};

use serde_json::json;

use super::emulators::{descendants, ports};
use super::run::in_mode;
use super::site::*;
use crate::bench::repository;

const CONFIG: &str = "adapter driver remote_bitbang
remote_bitbang host {DIR}/jtag
remote_bitbang port 0
jtag newtap chip cpu -irlen 5 -expected-id 0x1badc0df
target create chip.cpu riscv -chain-position chip.cpu
riscv set_mem_access sysbus
";

const BOARD: &str = r#"adapter = "openocd"
machine = "simulated"
architecture = "riscv32"
console = "{DIR}/console"
boot_address = 0x8000_0000
memory = [
  { name = "flash", kind = "rom", start = 0x2000_0000, length = 0x1000 },
  { name = "RAM", kind = "ram", start = 0x8000_0000, length = 0x600 },
  { name = "more RAM", kind = "ram", start = 0x8010_0000, length = 0x100 },
]

[openocd]
config = ["chip.cfg"]
probe_serial = "P123"
unique_id = { start = 0x1000, length = 4 }
power_on = ["sh", "-c", "echo on >> power.log # secret"]
power_off = ["sh", "-c", "echo off >> power.log"]
"#;

#[test]
#[ignore = "needs OpenOCD, QEMU and Python"]
fn a_chip_behind_a_probe_is_attested_powered_cleared_and_watched() {
    let site = Site::new();
    let mut chip = Command::new("python3");
    chip.arg(repository("cli/tests/clients/jtag_target.py")).current_dir(site.path(""));
    let mut chip = chip.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
    BufReader::new(chip.stdout.take().unwrap()).read_line(&mut String::new()).unwrap();
    for (name, text) in [("chip.cfg", CONFIG), ("lab.toml", BOARD)] {
        site.write(
            &format!("bench/boards/{name}"),
            text.replace("{DIR}", site.path("").to_str().unwrap()),
        );
    }
    for mode in "isfpr3e".chars() {
        site.pin(&mode.to_string(), &in_mode("riscv32", mode), "elf");
    }

    site.owner("mandate --id m --board lab --tiers T0,T1,T2 --pin i,s --for 1h").exits(0);
    let mut agent = site.agent("lab");
    agent.target = "core-0";
    let attested = agent.does("target_attest", json!({}));
    let identity = attested["identity"].as_str().unwrap();
    let due = "probe remote_bitbang, probe serial P123, chip idcode 0x1badc0df, unique id 97020000";
    assert!(identity.starts_with("Open On-Chip Debugger") && identity.ends_with(due), "{identity}");
    assert_eq!(ports(&descendants(agent.client.server.id()), "self"), 0);
    for (name, mark) in [("i", "0xc0de004d"), ("s", "0x00000000")] {
        agent.does("power_set", json!({"state": "cycle"}));
        agent.boots(name, "passed");
        assert_eq!(agent.does("register_read", json!({"address": "0x80100000"}))["value"], mark);
    }
    let pack = site.close(&mut agent);
    assert!(pack["target_class"] == "probe" && !pack.to_string().contains("secret"));
    assert_eq!(
        fs::read_to_string(site.path("bench/boards/power.log")).unwrap(),
        "on\noff\n".repeat(3)
    );

    let run = |line: &str| site.line(&format!("proving run --board bench/boards/lab.toml {line}"));
    run("f --expect passed").exits(1).says("faulted in read_sensor");
    run("p --expect recovered").exits(0);
    run("r --expect passed").exits(1).says("the core was reset");
    run("3").exits(3).says("goodbye");
    run("e --expect passed --send ? --expect pong").exits(0);
    drop(chip.stdin.take());
    chip.wait().unwrap();
    run("i --expect passed").exits(2).says("TARGET_UNAVAILABLE");
}
