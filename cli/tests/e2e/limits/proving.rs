use std::fs;

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use hallmark_evidence::Digest;
use serde_json::{Value, json};

use super::{padded, sparse};
use crate::bench::names_in;
use crate::proving::site::{BANNER_A, FIXTURE, Site, elf, firmware, grown};

fn write(length: usize) -> Value {
    json!({"address": 0x30_0000, "bytes_b64": "AAAA".repeat(length / 3) + ["", "AA==", "AAA="][length % 3]})
}

#[test]
fn calls() {
    let site = Site::new();
    let mut agent = site.agent(FIXTURE);
    agent.does("artifact_load", elf("hello.elf"));
    let read = |address: u64, length: usize| json!({"address": address, "length": length});
    let wait = |length: usize| json!({"wait_for": "a".repeat(length), "timeout_ms": 0});
    let typed = |length: usize| json!({"text": "a".repeat(length)});
    for (tool, within, past, code) in [
        ("memory_read", read(0x10_0000, 1 << 20), read(0x10_0000, (1 << 20) + 1), "INPUT_INVALID"),
        ("memory_write", write(1 << 20), write((1 << 20) + 1), "LIMIT_EXCEEDED"),
        (
            "console_read",
            json!({"max_bytes": 1 << 20}),
            json!({"max_bytes": (1 << 20) + 1}),
            "INPUT_INVALID",
        ),
        (
            "console_read",
            json!({"timeout_ms": 120_000}),
            json!({"timeout_ms": 120_001}),
            "INPUT_INVALID",
        ),
        ("console_write", typed(4096), typed(4097), "LIMIT_EXCEEDED"),
        ("console_read", wait(512), wait(513), "LIMIT_EXCEEDED"),
        (
            "console_read",
            json!({"wait_for": r"\w{3}", "timeout_ms": 0}),
            json!({"wait_for": r"\w{30}", "timeout_ms": 0}),
            "INPUT_INVALID",
        ),
    ] {
        agent.does(tool, within);
        assert_eq!(agent.refused(tool, past), code, "{tool}");
    }
    assert_eq!(agent.refused("memory_read", read(0xFF00_0000, 1_028)), "INPUT_INVALID");
    let mut code = |length| {
        agent.client.refusal("pin_show", json!({"pin_ref": "a".repeat(length)}))["code"].take()
    };
    assert_eq!([code(200) == "LIMIT_EXCEEDED", code(201) == "LIMIT_EXCEEDED"], [false, true]);
}

#[test]
fn a_board_file() {
    let site = Site::new();
    let file = site.line("proving boards --show qemu-mps2-an385").exits(0).stdout;
    let listed = |text: String| {
        site.write("bench/boards/mine.toml", text);
        let listed = site.owner("boards").exits(0).stdout;
        listed.lines().find(|line| line.starts_with("mine")).unwrap().to_owned()
    };
    let long = |length: usize| file.clone() + &" ".repeat(length - file.len());
    let with_regions = |count: usize| {
        let regions = (file.matches("kind =").count()..count).map(|number| {
            let start = 0x9000_0000 + number * 16;
            format!("{{ name = 'r{number}', kind = 'ram', start = {start}, length = 16 }},")
        });
        file.replace("memory = [", &format!("memory = [{}", regions.collect::<Vec<_>>().concat()))
    };
    for (within, past, limit) in [
        (long(256 << 10), long((256 << 10) + 1), "the limit is 262144"),
        (with_regions(256), with_regions(257), "256"),
    ] {
        let (within, past) = (listed(within), listed(past));
        assert!(within.contains("Cortex-M3") && past.contains(limit), "{within}\n{past}");
    }
}

#[test]
fn the_sessions_that_are_listed() {
    let site = Site::new();
    site.mandate("many", FIXTURE);
    let mut client = site.client();
    let mut sessions = Vec::new();
    for _ in 0..33 {
        let opened = client.data("session_open", json!({"mandate": "many", "board_id": FIXTURE}));
        client.data("session_close", json!({"session_id": opened["session_id"]}));
        sessions.push(opened["session_id"].as_str().unwrap().to_owned());
    }
    let listed = client.data("bench_discover", json!({"mandate_ref": "many"})).to_string();
    assert!(!listed.contains(&sessions[0]) && sessions[1..].iter().all(|id| listed.contains(id)));
}

#[test]
fn an_elfs_segments() {
    let (site, hello) = (Site::new(), firmware("hello.elf"));
    let with = |count: u16| {
        let mut elf = hello.clone();
        elf.resize(hello.len().next_multiple_of(8), 0);
        let start = elf.len() as u64;
        elf[32..40].copy_from_slice(&start.to_le_bytes());
        elf[56..58].copy_from_slice(&count.to_le_bytes());
        for number in 0..u64::from(count) {
            let mut header = hello[64..120].to_vec();
            [16, 24].into_iter().for_each(|field| {
                header[field..field + 8]
                    .copy_from_slice(&(0x10_0000 + (number << 16)).to_le_bytes())
            });
            elf.extend(header);
        }
        elf
    };
    site.pin("within", &with(64), "elf");
    site.pin("past", &with(65), "elf");
    fs::write(site.path("many.elf"), with(65)).unwrap();
    site.owner("pin many.elf --id many").exits(0).says("64 loadable segments");
    let mut agent = site.agent(FIXTURE);
    assert_eq!(agent.refused("artifact_load", elf("past")), "LIMIT_EXCEEDED");
    agent.does("artifact_load", elf("within"));
}

#[test]
fn a_qspi_image() {
    let site = Site::new();
    site.pin("large", &vec![1; (16 << 20) + 1], "boot_image");
    let mut agent = site.agent(FIXTURE);
    site.owner(&format!("arm --session {} --recovery-path-ref restore-capture", agent.session))
        .exits(0);
    let write = json!({"media": "qspi", "artifact_ref": "large", "pin_ref": "large"});
    assert_eq!(agent.refused("persistent_write", write), "LIMIT_EXCEEDED");
}

#[test]
fn an_sd_image() {
    let site = Site::new();
    sparse(&site.path("bench/artifacts/large"), (256 << 20) + 1);
    let mut agent = site.agent(FIXTURE);
    site.owner(&format!("arm --session {} --recovery-path-ref restore-capture", agent.session))
        .exits(0);
    let write = json!({"media": "sd", "artifact_ref": "large", "pin_ref": "hello-a.bin"});
    let refusal =
        agent.client.refusal("persistent_write", agent.arguments("persistent_write", write));
    assert_eq!(refusal["code"], "LIMIT_EXCEEDED");
    assert!(refusal["detail"].as_str().unwrap().contains("the limit is 268435456"), "{refusal}");
    assert!(!site.path(&format!("bench/media/{FIXTURE}.sd")).exists());
}

#[test]
fn a_reference_of_wide_characters() {
    let site = Site::new();
    let mut client = site.client();
    let names = ["é".repeat(100), "é".repeat(100) + "a", "é".repeat(200), "é".repeat(201)];
    assert_eq!(
        names.map(|name| client.refusal("pin_show", json!({"pin_ref": name}))["code"].take()),
        ["NO_PIN", "INPUT_INVALID", "INPUT_INVALID", "LIMIT_EXCEEDED"]
    );
}

#[test]
fn a_pins_file_and_the_registry_under_a_running_server() {
    let site = Site::new();
    let (mut client, pin) = (site.client(), json!({"pin_ref": "hello.elf"}));
    let mandate = |id: &str| {
        site.owner(&format!(
            "mandate --id {id} --board {FIXTURE} --tiers T0,T1 --pin hello.elf --for 1h"
        ))
    };
    // The server has started, with both files as they were made.
    client.data("pin_show", pin.clone());
    for (file, code) in
        [("bench/pins/hello.elf.json", "LIMIT_EXCEEDED"), ("bench/bench.json", "STORE_UNAVAILABLE")]
    {
        let text = site.json(file).to_string();
        site.write(file, padded(&text, (256 << 10) + 1));
        assert_eq!(client.refusal("pin_show", pin.clone())["code"], code);
        mandate("past").exits(2).says("limit");
        site.write(file, padded(&text, 256 << 10));
        client.data("pin_show", pin.clone());
    }
    mandate("within").exits(0);
}

#[test]
fn files() {
    let site = Site::new();
    let mut agent = site.agent(FIXTURE);
    site.close(&mut agent);
    let more = |count| json!(vec![json!({"type": "console_contains", "text": "a"}); count]);
    site.gate(b"", more(255)).exits(1);
    site.gate(b"", more(256)).exits(2).says("256");

    let grow = |name: &str, length| site.write(name, padded(&site.json(name).to_string(), length));
    for (length, is_past) in [(256 << 10, false), ((256 << 10) + 1, true)] {
        site.write("bench/mandates/large.json", padded("{}", length));
        let refused = agent.client.refusal("bench_discover", json!({"mandate_ref": "large"}));
        assert_eq!(refused["code"] == "LIMIT_EXCEEDED", is_past, "{refused}");
    }
    let pin = |id: &str, approver: usize| {
        site.owner(&format!("pin hello.elf --id {id} --approver {}", "a".repeat(approver)))
    };
    pin("a", 1).exits(0);
    let room = (4 << 10) - site.json("bench/pins/a.json").to_string().len();
    pin("b", 1 + room).exits(0);
    pin("c", 2 + room).exits(2).says("LIMIT_EXCEEDED: a pin may have 4096 bytes at most");
    site.gate(b"", more(1));
    grow("set.json", (256 << 10) + 1);
    site.line("proving gate pack.json set.json").exits(2).says("limit");
    site.gate(b"", more(1));
    sparse(&site.path("pack.json"), (128 << 20) + 1);
    site.line("proving gate pack.json set.json").exits(2).says("limit");
    grow("bench/bench.json", (256 << 10) + 1);
    site.line("serve proving --data-dir bench").exits(2).says("limit");
}

#[test]
fn the_memory_that_segments_fill() {
    let site = Site::new();
    site.pin("within", &grown(256 << 20, false), "elf");
    site.pin("past", &grown((256 << 20) + 1, false), "elf");
    let mut agent = site.agent(FIXTURE);
    assert_eq!(agent.refused("artifact_load", elf("past")), "LIMIT_EXCEEDED");
    agent.does("artifact_load", elf("within"));
}

#[test]
fn the_evidence_for_a_banner() {
    let gate = |written: usize, printed: usize| {
        let site = Site::new();
        let name = format!("bench/traces/{}.json", Digest::of_bytes(&firmware("hello.elf")));
        let (mut trace, console) =
            (site.json(&name), " ".repeat(printed - BANNER_A.len()) + BANNER_A);
        trace["console"] = json!([{"after_ms": 0, "bytes_b64": STANDARD.encode(console)}]);
        site.write(&name, trace);
        let mut agent = site.agent(FIXTURE);
        agent.does("artifact_load", elf("hello.elf"));
        agent.does("memory_write", write(written));
        agent.does("target_run", json!({}));
        agent.hears(BANNER_A);
        site.close(&mut agent);
        let assertions = json!([
            {"type": "loaded_hash_eq", "sha256": Digest::of_bytes(&firmware("hello.elf"))},
            {"type": "boot_banner", "text": BANNER_A},
        ]);
        site.write("set.json", json!({"allow_agent_writes": true, "assertions": assertions}));
        site.line("proving gate pack.json set.json --signer bench/ledger.pem")
    };
    gate(4 << 10, 4_096).exits(0);
    gate((4 << 10) + 1, 4_096).exits(1).says("too long to be journalled");
    gate(4 << 10, 4_097).exits(1).says("only after the first 4096 bytes");
}

#[test]
fn a_trace_an_arm_and_a_recovery_path() {
    let site = Site::new();
    let mut agent = site.agent(FIXTURE);
    site.owner(&format!("arm --session {} --recovery-path-ref restore-capture", agent.session))
        .exits(0);
    let flash = json!({"media": "qspi", "artifact_ref": "hello-a.bin", "pin_ref": "hello-a.bin"});
    let mut refusal = |tool, arguments: &Value| {
        agent.client.refusal(tool, agent.arguments(tool, arguments.clone())).to_string()
    };
    for file in [
        "bench/recovery/restore-capture".to_owned(),
        format!("bench/arms/{}", names_in(&site.path("bench/arms"))[0]),
    ] {
        let text = fs::read_to_string(site.path(&file)).unwrap();
        site.write(&file, padded(&text, (256 << 10) + 1));
        assert!(refusal("persistent_write", &flash).contains("limit"), "{file}");
        site.write(&file, padded(&text, 256 << 10));
        assert_eq!(refusal("persistent_write", &flash), "null");
    }
    sparse(
        &site.path(&format!("bench/traces/{}.json", Digest::of_bytes(&firmware("hello.elf")))),
        (128 << 20) + 1,
    );
    assert!(refusal("artifact_load", &elf("hello.elf")).contains("limit"));
}

#[test]
fn the_length_of_a_recording() {
    let site = Site::new();
    for seconds in [0, 601] {
        site.owner(&format!("record hello.elf --seconds {seconds}")).exits(2).says("600");
    }
}
