//! The owner's commands, on a bridge that is running.

use std::fs;

use serde_json::{Value, json};

use super::site::{BANNER_A, FIXTURE, Site, elf, firmware, flash_and_restore};
use crate::bench::names_in;

#[test]
fn init_keeps_the_keys_of_authority_out_of_the_bench_and_replaces_nothing() {
    let site = Site::new();
    assert_eq!(names_in(&site.outside("home")), ["proving-herald.pem", "proving-owner.pem"]);
    let keys: Vec<String> =
        names_in(&site.path("bench")).into_iter().filter(|name| name.ends_with(".pem")).collect();
    assert_eq!(keys, ["agent.pem", "ledger.pem"]);
    site.line("proving init bench").exits(2).says("a bench already");
    site.line("proving init ..").exits(2).says("HALLMARK_HOME is inside DIR");
    site.line("serve proving --data-dir elsewhere")
        .exits(2)
        .says("`hallmark proving init` makes one");
    assert!(!site.path("elsewhere").exists());
}

#[test]
fn a_mistake_of_the_owners_is_named_and_nothing_is_lost() {
    let site = Site::new();
    site.line("key new other.pem").exits(0);
    site.owner("revoke --mandate gone").exits(2).says("never seen");
    let mandate = |rest: &str| format!("mandate --tiers T0 --for 1h {rest}");
    for (line, said) in [
        ("pin hello.elf --id hello.elf".into(), "choose another id"),
        ("pin hello.elf --id ../x".into(), "plain file name"),
        ("pin missing --id x".into(), "missing"),
        ("pin hello.elf --id x --key other.pem".into(), "bench.json trusts"),
        (mandate("--id x --board qemu-*"), "BOARD_WILDCARD_REFUSED"),
        (mandate("--id x --board zcu"), "no board"),
        (mandate("--id x --board qemu-virt --pin none"), "NO_PIN"),
        (mandate("--id x --board qemu-virt --writable 0x0:16"), "not RAM"),
        (mandate("--id gone --board qemu-virt"), "is revoked"),
        ("freeze on --session none".into(), "no open session"),
    ] {
        site.owner(&line).exits(2).says(said);
    }
    assert_eq!(names_in(&site.path("bench/mandates")), [""; 0]);
    site.write("hello.elf", "rebuilt");
    site.owner("pin hello.elf --id second")
        .exits(0)
        .says("is now artifacts/6e26cd75")
        .says("no board of this bench will load it");
    assert!(
        names_in(&site.path("bench/artifacts")).iter().any(|name| name.starts_with("6e26cd75"))
    );
}

#[test]
fn a_freeze_or_a_revocation_stops_the_next_call_of_a_running_bridge() {
    let site = Site::new();
    let mut agent = site.agent(FIXTURE);
    for (scope, code) in [
        (String::new(), "BENCH_FROZEN"),
        (format!(" --session {}", agent.session), "SESSION_FROZEN"),
    ] {
        site.owner(&format!("freeze on{scope}")).exits(0);
        assert_eq!(agent.refused("artifact_load", elf("hello.elf")), code);
        assert_eq!(agent.does("session_status", json!({}))["frozen"], true);
        site.owner(&format!("freeze off{scope}")).exits(0);
        agent.does("artifact_load", elf("hello.elf"));
    }
    // By its file's name, which is not its id.
    site.owner("revoke --pin hello.elf.json").exits(0).says("the pin hello.elf is revoked");
    assert_eq!(agent.refused("artifact_load", elf("hello.elf")), "PIN_REVOKED");
    assert_eq!(agent.refused("target_run", json!({})), "PIN_REVOKED");
    site.owner("sessions").exits(0).says("open, leased until");
    site.owner("revoke --mandate m").exits(0);
    assert_eq!(agent.refused("target_halt", json!({})), "MANDATE_REVOKED");
    let pack = site.close(&mut agent);
    assert_eq!(pack["refusals"].as_array().unwrap().len(), 4);
    site.owner("sessions").exits(0).says(pack["pack_id"].as_str().unwrap());
}

#[test]
fn a_capture_is_restored_on_the_fixture() {
    flash_and_restore(FIXTURE, "sd");
}

#[test]
fn the_export_verifies_and_the_index_is_rebuilt_as_it_was() {
    let site = Site::new();
    let mut agent = site.agent(FIXTURE);
    agent.boots("hello.elf", "passed");
    agent.does("register_read", json!({"address": "0x200000"}));
    site.owner(&format!("arm --session {} --recovery-path-ref restore-capture", agent.session))
        .exits(0);
    agent.does(
        "persistent_write",
        json!({"media": "sd", "artifact_ref": "hello-b.bin", "pin_ref": "hello-b.bin"}),
    );
    drop(agent);
    let _open = site.agent(FIXTURE);
    let journal = rusqlite::Connection::open(site.path("bench/proving.sqlite")).unwrap();
    let index = || {
        ["sessions", "steps", "boards", "usage", "captures"].map(|table| {
            let mut query = journal.prepare(&format!("SELECT * FROM {table}")).unwrap();
            let rows = query.query_map([], |row| Ok(format!("{row:?}"))).unwrap();
            rows.map(Result::unwrap).collect::<Vec<_>>()
        })
    };
    let before = index();
    assert!(before.iter().all(|rows| !rows.is_empty()));
    journal
        .execute_batch("DELETE FROM usage; UPDATE boards SET unknown = 1; DELETE FROM steps")
        .unwrap();
    site.owner("reindex").exits(0);
    assert_eq!(index(), before);
    let export = site.owner("export").exits(0).stdout;
    site.write("export", &export);
    site.line("verify export --signer bench/ledger.pem").exits(0).says("proving journal");
    site.write("export", export.replace("bridge_died", "client_gone"));
    site.line("verify export").exits(1).says("EXPORT_INVALID: ledger record");
}

#[test]
fn a_benchs_files_read_the_same_however_they_were_saved() {
    let site = Site::new();
    site.mandate("m", FIXTURE);
    let digest = hallmark_evidence::Digest::of_bytes(&firmware("hello.elf"));
    site.write("bench/assertions/boot.json", json!({"assertions": [{"type": "loaded_hash_eq", "sha256": digest}, {"type": "boot_banner", "text": BANNER_A}]}));
    for name in [
        "bench.json",
        "mandates/m.json",
        "pins/hello.elf.json",
        "assertions/boot.json",
        &format!("traces/{digest}.json"),
    ] {
        let file: Value = site.json(&format!("bench/{name}"));
        fs::write(
            site.path("bench").join(name),
            format!("\u{feff}{file:#}\n\n").replace('\n', " \r\n"),
        )
        .unwrap();
    }
    let mut agent = site.agent(FIXTURE);
    agent.boots("hello.elf", "passed");
    let arguments =
        json!({"pack_ref": site.close(&mut agent)["pack_id"], "assertion_set_ref": "boot"});
    assert_eq!(agent.client.data("gate_run", arguments)["verdict"], "BOOT_VERIFIED");
    site.write("bench/bench.json", r#"{"type": "proving.bench/2"}"#);
    site.owner("sessions").exits(2).says("bench.json").says("upgrade Hallmark");
}
