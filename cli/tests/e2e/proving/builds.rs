//! A CI job signs builds, and an agent loads them with no owner.

use std::fs;

use serde_json::json;

use super::site::*;

#[test]
fn a_build_is_loaded_if_the_mandates_build_key_has_signed_these_bytes() {
    let site = Site::new();
    for key in ["ci.pem", "other.pem"] {
        site.line(&format!("key new {key}")).exits(0);
    }
    site.owner("pin hello.elf --id early --key ci.pem").exits(2).says("--build-key");
    site.owner(&format!(
        "mandate --id m --board {FIXTURE} --tiers T0,T1 --build-key ci.pem --for 1h"
    ))
    .exits(0);
    site.owner("pin hello.elf --id local --key ci.pem").exits(0);
    site.write("build.json", json!({"source_commit": "0123abc", "toolchain": "as 2.40"}));
    for (id, key) in [("ours", "ci.pem"), ("theirs", "other.pem")] {
        let pin = site
            .line(&format!("proving sign hello.elf --id {id} --key {key} --manifest build.json"));
        site.write(&format!("bench/pins/{id}.json"), pin.exits(0).stdout);
    }
    let mut agent = site.agent(FIXTURE);
    let load =
        |pin: &str| json!({"artifact_ref": "hello.elf", "pin_ref": pin, "artifact_class": "elf"});
    let statuses = ["ours", "theirs"]
        .map(|pin| agent.client.data("pin_status", json!({"pin_ref": pin}))["status"].take());
    assert_eq!(statuses, ["PIN_VALID", "PIN_SIGNATURE_INVALID"]);
    assert_eq!(agent.refused("artifact_load", load("theirs")), "PIN_SIGNATURE_INVALID");
    for pin in ["local", "ours"] {
        agent.does("artifact_load", load(pin));
    }
    agent.does("target_run", json!({}));
    agent.hears("passed");
    fs::write(site.path("bench/artifacts/hello.elf"), firmware("flood.elf")).unwrap();
    assert_eq!(agent.refused("artifact_load", load("ours")), "ARTIFACT_PIN_MISMATCH");
    site.close(&mut agent);
    site.gate_on_banner(&firmware("hello.elf"), BANNER_A)
        .exits(0)
        .says("\"source_commit\":\"0123abc\"");
}

#[test]
fn a_manifest_is_an_object_that_fits_in_a_pin() {
    let site = Site::new();
    for (manifest, said) in
        [(json!(["gcc"]), "a JSON object"), (json!({"notes": "x".repeat(5_000)}), "4096 bytes")]
    {
        site.write("build.json", manifest);
        site.owner("pin hello.elf --id built --manifest build.json").exits(2).says(said);
    }
}
