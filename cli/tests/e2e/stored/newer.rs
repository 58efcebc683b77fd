//! What a tool makes of a record from a newer version.

use serde_json::{Value, json};

use super::sample::{BOARD, STORES, Sample};

fn newer(text: &str, kind: &str) -> String {
    assert!(text.contains(&format!("{kind}/1")));
    text.replace(&format!("{kind}/1"), &format!("{kind}/2"))
}

#[track_caller]
fn says_to_upgrade(answer: &Value, code: &str) {
    let text = answer.to_string();
    assert!(text.contains(&format!("\"{code}\"")) && text.contains("upgrade Hallmark"), "{text}");
}

#[test]
fn provings_mandate_pin_and_trace() {
    let sample = Sample::new();
    let mut client = sample.connect(&STORES[3]);
    let open = json!({"mandate": "m", "board_id": BOARD});
    let id = client.data("session_open", open.clone())["session_id"].take();
    client.data("target_attest", json!({"session_id": id}));
    let load = json!({"session_id": id, "board_id": BOARD, "target_id": "a53-0", "artifact_ref": "hello.elf", "pin_ref": "hello", "artifact_class": "elf"});
    for (shelf, kind, tool, arguments, code) in [
        ("mandates", "proving.mandate", "session_open", &open, "MANDATE_SIGNATURE_INVALID"),
        (
            "pins",
            "proving.pin",
            "pin_status",
            &json!({"pin_ref": "hello"}),
            "PIN_SIGNATURE_INVALID",
        ),
        ("pins", "proving.pin", "artifact_load", &load, "PIN_SIGNATURE_INVALID"),
        ("traces", "proving.trace", "artifact_load", &load, "TARGET_UNAVAILABLE"),
    ] {
        let file = sample.only(&format!("proving/{shelf}"));
        let text = sample.text(&file);
        sample.write(&file, newer(&text, kind));
        says_to_upgrade(&client.call(tool, arguments.clone()), code);
        sample.write(&file, text);
    }
}

#[test]
fn provings_arm() {
    let sample = Sample::new();
    let arm = newer(&sample.text(&sample.only("flashed/arms")), "proving.arm");
    says_to_upgrade(&sample.flashes_under(&mut sample.flashed_client(), &arm), "TIER_NOT_ARMED");
}

#[test]
fn a_pack_gets_no_verdict_from_the_tools_or_the_commands() {
    let sample = Sample::new();
    let (text, mut client) =
        (sample.text(&sample.only("proving/packs")), sample.connect(&STORES[3]));
    let within = |kind| sample.resealed(newer(&text, kind).parse().unwrap()).to_string();
    for pack in [newer(&text, "proving.pack"), within("proving.ledger"), within("proving.receipt")]
    {
        sample.write("proving/packs/new.json", pack);
        for (tool, arguments) in [
            ("pack_verify", json!({"pack_ref": "new"})),
            ("gate_run", json!({"pack_ref": "new", "assertion_set_ref": "boot"})),
        ] {
            let refusal = client.refusal(tool, arguments);
            says_to_upgrade(&refusal, "INPUT_INVALID");
            assert_eq!(refusal["path"], "$.pack_ref");
            assert!(refusal["detail"].as_str().unwrap().contains("UNVERIFIABLE"));
        }
        for line in [
            "verify proving/packs/new.json",
            "proving gate proving/packs/new.json proving/assertions/boot.json",
        ] {
            sample.does(line).exits(3).says("UNVERIFIABLE").says("upgrade Hallmark");
        }
    }
    sample.write("proving/packs/new.json", newer(&text, "proving.ledger"));
    assert_eq!(client.data("pack_verify", json!({"pack_ref": "new"}))["verdict"], "PACK_INVALID");
}

#[test]
fn spans_root_approval_and_chain() {
    let sample = Sample::new();
    let (chain, mut client) = (sample.json("chain.json"), sample.connect(&STORES[0]));
    let root =
        json!({"artifact": chain["root"], "owner_approval_ref": chain["root"]["approval_ref"]});
    let line =
        format!("span approve revoke {} --key owner.pem", sample.ids["root"].as_str().unwrap());
    let (approval, chain) =
        (sample.does(&line).exits(0).stdout, json!({"chain": chain}).to_string());
    for (tool, arguments, kind, code) in [
        ("root_register", &root.to_string(), "span.root", "ROOT_NOT_OWNER_SIGNED"),
        ("root_revoke", &approval, "span.approval", "OWNER_APPROVAL_INVALID"),
        ("chain_verify", &chain, "span.chain", "CHAIN_UNVERIFIED"),
        ("chain_verify", &chain, "span.root", "ROOT_NOT_OWNER_SIGNED"),
    ] {
        says_to_upgrade(&client.call(tool, newer(arguments, kind).parse().unwrap()), code);
    }
}
