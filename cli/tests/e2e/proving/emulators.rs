//! Real firmware on real emulators.

use std::fs;

use rustix::process::{Pid, Signal, kill_process};
use serde_json::{Value, json};

use super::site::*;
use crate::bench::{Bench, HALLMARK, names_in, repository};
use crate::packages::PYTHON_SDK;

const U_BOOT: &str = "/usr/lib/u-boot/qemu_arm64/uboot.elf";

/// The ids of all that descends from `parent`.
pub fn descendants(parent: u32) -> Vec<u32> {
    let child = |name: String| {
        let stat = fs::read_to_string(format!("/proc/{name}/stat")).ok()?;
        (stat.rsplit_once(')')?.1.split(' ').nth(2)? == parent.to_string())
            .then(|| name.parse().ok())?
    };
    let children: Vec<u32> = names_in("/proc".as_ref()).into_iter().filter_map(child).collect();
    children.into_iter().flat_map(|child| [vec![child], descendants(child)].concat()).collect()
}

fn is_running(id: &u32) -> bool {
    fs::read(format!("/proc/{id}/cmdline")).is_ok_and(|line| !line.is_empty())
}

/// How many of the sockets of `processes` are TCP or UDP ones in the network of the process `network`.
pub fn ports(processes: &[u32], network: &str) -> usize {
    let tables = ["tcp", "tcp6", "udp", "udp6"]
        .map(|table| fs::read_to_string(format!("/proc/{network}/net/{table}")).unwrap_or_default())
        .concat();
    let inodes: Vec<&str> =
        tables.lines().filter_map(|line| line.split_whitespace().nth(9)).collect();
    let files = processes.iter().flat_map(|id| fs::read_dir(format!("/proc/{id}/fd")).unwrap());
    let links = files.filter_map(|file| fs::read_link(file.ok()?.path()).ok());
    links
        .filter(|link| {
            inodes.iter().any(|inode| link.to_str() == Some(&format!("socket:[{inode}]")))
        })
        .count()
}

#[test]
#[ignore = "needs QEMU, uv and PyPI"]
fn the_python_client_boots_firmware_and_a_stranger_verifies_that() {
    let (site, stranger) = (Site::new(), Bench::new());
    site.mandate("m", QEMU);
    let script = repository("cli/tests/clients/proving.py");
    let ran = site
        .outside_program(&[
            "uv",
            "run",
            "--no-project",
            "--with",
            PYTHON_SDK,
            script.to_str().unwrap(),
            HALLMARK,
        ])
        .exits(0);
    fs::copy(ran.stdout.trim(), site.path("pack.json")).unwrap();
    site.gate_on_banner(&firmware("hello.elf"), BANNER_A).exits(0);
    let key = site.line("key show bench/ledger.pem").stdout;
    ["pack.json", "set.json"].iter().for_each(|name| stranger.write(name, site.json(name)));
    drop(site);
    stranger.line(&format!("verify pack.json --signer {}", key.trim())).exits(0).says("PACK_VALID");
    stranger
        .line(&format!("proving gate pack.json set.json --signer {}", key.trim()))
        .exits(0)
        .says("BOOT_VERIFIED")
        .says("(emulator)");
}

#[test]
#[ignore = "needs QEMU and u-boot-qemu"]
fn u_boot_is_gated_on_its_banner_and_refused_with_one_byte_changed() {
    let (site, u_boot) = (Site::new(), fs::read(U_BOOT).unwrap());
    site.pin("uboot.elf", &u_boot, "elf");
    let mut agent = site.agent("qemu-virt");
    agent.boots("uboot.elf", "=> ");
    agent.does("target_halt", json!({}));
    let memory = |agent: &mut Agent| {
        ["0x0", "0x40000000", "0x7ff00000"].map(|address| {
            agent.does("memory_read", json!({"address": address, "length": 1 << 20}))["sha256"]
                .take()
        })
    };
    let (before, mut changed) = (memory(&mut agent), u_boot.clone());
    changed[u_boot.windows(9).position(|text| text == b"U-Boot 20").unwrap()] ^= 1;
    fs::write(site.path("bench/artifacts/uboot.elf"), changed).unwrap();
    assert_eq!(agent.refused("artifact_load", elf("uboot.elf")), "ARTIFACT_PIN_MISMATCH");
    assert_eq!(memory(&mut agent), before);
    assert_eq!(site.close(&mut agent)["refusals"][0]["code"], "ARTIFACT_PIN_MISMATCH");
    site.gate_on_banner(&u_boot, "U-Boot 20").exits(0);
}

#[test]
#[ignore = "needs QEMU"]
fn a_new_image_boots_from_either_medium_and_the_capture_brings_back_the_old() {
    flash_and_restore(QEMU, "sd");
    flash_and_restore(QEMU, "qspi");
}

#[test]
#[ignore = "needs QEMU"]
fn a_bridge_that_is_killed_in_a_load_leaves_a_gap_and_no_emulator() {
    let site = Site::new();
    site.pin("long", &grown(200 << 20, false), "elf");
    let mut agent = site.agent(QEMU);
    let family = descendants(agent.client.server.id());
    assert!(family.len() >= 2 && ports(&family, "self") == 0);
    agent.send("artifact_load", elf("long"));
    eventually(|| agent.does("session_status", json!({}))["write_window"] == "open");
    drop(agent);
    eventually(|| !family.iter().any(is_running) && names_in(&site.outside("tmp")).is_empty());
    assert_eq!(names_in(&site.path("bench/packs")), [""; 0]);
    let found = site.client().data("bench_discover", json!({"mandate_ref": "m"}));
    assert_eq!(found["boards"][0]["board_state"], "UNKNOWN");
    let name = format!("bench/packs/{}", names_in(&site.path("bench/packs"))[0]);
    assert_eq!(site.json(&name)["loads"][0]["outcome"], "unknown");
    site.line(&format!("verify {name}")).exits(0).says("the bridge died during a change");
}

#[test]
#[ignore = "needs Renode"]
fn renodes_ports_are_in_a_network_of_its_own_and_it_dies_with_the_bridge() {
    let site = Site::new();
    let mut agent = site.agent("renode-zcu102");
    agent.boots("hello.elf", "passed");
    let family = descendants(agent.client.server.id());
    let renode = family.last().unwrap().to_string();
    assert!(ports(&family, &renode) >= 2 && ports(&family, "self") == 0);
    assert_ne!(
        fs::read_link(format!("/proc/{renode}/ns/net")).unwrap(),
        fs::read_link("/proc/self/ns/net").unwrap()
    );
    drop(agent);
    eventually(|| !family.iter().any(is_running));
}

#[test]
#[ignore = "needs QEMU"]
fn an_emulator_that_dies_in_a_load_is_a_refusal_and_a_gap_and_can_be_started_again() {
    let site = Site::new();
    site.pin("long", &grown(200 << 20, false), "elf");
    let mut agent = site.agent(QEMU);
    agent.send("artifact_load", elf("long"));
    eventually(|| agent.does("session_status", json!({}))["write_window"] == "open");
    let qemu = *descendants(agent.client.server.id()).last().unwrap();
    kill_process(Pid::from_raw(qemu as i32).unwrap(), Signal::KILL).unwrap();
    assert_eq!(agent.client.receive().unwrap()["refusal"]["code"], "TARGET_UNAVAILABLE");
    assert_eq!(agent.refused("power_set", json!({"state": "on"})), "REATTESTATION_REQUIRED");
    agent.does("target_attest", json!({}));
    agent.does("power_set", json!({"state": "on"}));
    agent.boots("hello.elf", "passed");
    let pack = site.close(&mut agent);
    assert_eq!(
        (&pack["gaps"][0]["kind"], &pack["loads"][0]["outcome"]),
        (&json!("target_lost"), &json!("failed"))
    );
    site.gate_on_banner(&firmware("hello.elf"), BANNER_A).exits(0).says("gap at step");
}

#[test]
#[ignore = "needs QEMU"]
fn a_console_that_floods_is_a_gap_in_bounded_memory_and_spoils_no_later_boot() {
    let site = Site::new();
    site.pin("flood.elf", &firmware("flood.elf"), "elf");
    let mut agent = site.agent(QEMU);
    agent.boots("flood.elf", "firmware F");
    let mut tail = || {
        agent.does(
            "console_read",
            json!({"since": (1 << 20) - 1, "wait_for": "never", "timeout_ms": 500}),
        )
    };
    eventually(|| tail()["overflowed"] == true);
    std::thread::sleep(std::time::Duration::from_secs(2));
    assert_eq!(tail()["next"], 1 << 20);
    agent.boots("hello.elf", "A\r\nself-test passed");
    let pack = site.close(&mut agent);
    println!("peak memory under a flood: {} MiB", agent.peak_memory());
    assert!(pack["gaps"][0]["kind"] == "console_overflow" && agent.peak_memory() < 64);
    let quiet = json!([{"type": "boot_banner", "text": BANNER_A}, {"type": "console_not_contains", "text": "firmware F"}]);
    site.gate(&firmware("hello.elf"), quiet).exits(0);
    site.owner("record flood.elf --seconds 600").exits(2).says("prints more than a console keeps");
}

#[test]
#[ignore = "needs QEMU"]
fn an_artifact_of_256_mib_loads_on_qemu() {
    let peak = loads_the_largest_artifact(QEMU);
    println!("peak memory with the largest artifact: {peak} MiB");
    assert!(peak < 256 + 64);
}

/// `hello.elf` with other instructions, for the RAM of `virt` that a reset rewrites.
fn on_virt(instructions: &[u32]) -> Vec<u8> {
    let mut elf = firmware("hello.elf");
    [24, 80, 88]
        .into_iter()
        .for_each(|field| elf[field..field + 8].copy_from_slice(&0x4000_0000_u64.to_le_bytes()));
    elf.splice(
        120..120 + 4 * instructions.len(),
        instructions.iter().flat_map(|word| word.to_le_bytes()),
    );
    elf
}

#[test]
#[ignore = "needs QEMU"]
fn firmware_may_turn_its_machine_off_and_is_whole_after_a_core_reset() {
    // mov w1, #UART; mov w2, #'!'; str w2, [x1]; then PSCI's SYSTEM_OFF: mov w0, #0x84000008; hvc #0
    let (site, image) = (
        Site::new(),
        on_virt(&[0x52A1_2001, 0x5280_0422, 0xB900_0022, 0x52B0_8000, 0x7280_0100, 0xD400_0002]),
    );
    site.pin("off", &image, "elf");
    let mut agent = site.agent("qemu-virt");
    agent.boots("off", "!");
    std::thread::sleep(std::time::Duration::from_millis(300));
    let first_word = json!({"address": "0x40000000"});
    (0..2).for_each(|_| {
        assert_eq!(agent.does("register_read", first_word.clone())["value"], "0x52a12001")
    });
    agent.does("target_reset", json!({"kind": "core"}));
    agent.does("target_run", json!({}));
    agent.hears("!");
    assert_eq!(site.close(&mut agent)["gaps"], json!([]));
}

#[test]
#[ignore = "needs QEMU"]
fn the_committed_traces_are_what_qemu_does() {
    let site = Site::new();
    let untimed = |mut trace: Value| {
        let bursts = trace["console"]
            .as_array()
            .unwrap()
            .iter()
            .map(|burst| burst["bytes_b64"].as_str().unwrap());
        let console: Vec<u8> = bursts
            .flat_map(|text| {
                base64::Engine::decode(&base64::prelude::BASE64_STANDARD, text).unwrap()
            })
            .collect();
        (trace["artifact_sha256"].take(), trace["registers"].take(), console)
    };
    for build in ["a", "b"] {
        let said = site
            .owner(&format!("record hello-{build}.bin --class boot_image --watch 0x200000"))
            .exits(0)
            .stdout;
        let recorded = fs::read(said.split(' ').next().unwrap()).unwrap();
        let [recorded, committed] = [recorded, firmware(&format!("hello-{build}.trace.json"))]
            .map(|file| serde_json::from_slice(&file).unwrap());
        assert_eq!(untimed(recorded), untimed(committed));
    }
}

#[test]
#[ignore = "needs binutils-aarch64-linux-gnu"]
fn the_firmware_is_what_its_source_builds() {
    let bench = Bench::new();
    bench.outside_program(&[repository("fixtures/firmware/build").to_str().unwrap(), "."]).exits(0);
    let built = names_in(&bench.path(""));
    let committed = |name: &str| match name {
        "loader.bin" => fs::read(repository("engines/proving/src/adapter/loader.bin")).unwrap(),
        _ => firmware(name),
    };
    assert!(
        built.len() == 5
            && built.iter().all(|name| fs::read(bench.path(name)).unwrap() == committed(name))
    );
}
