//! Calls that succeed, for the T checks to vary and for the U checks to start from.

use std::fs;
use std::path::Path;

use hallmark_client::PREPARED;

use super::prelude::*;

const USUAL: &str = "usual";

pub fn artifact(name: &str) -> Value {
    json!({"artifact_ref": name, "pin_ref": name})
}

pub fn reading(address: u64, length: usize) -> Value {
    json!({"address": hex_address(address), "length": length})
}

pub fn writing(address: u64, bytes: &[u8]) -> Value {
    json!({"address": hex_address(address), "bytes_b64": base64(bytes)})
}

/// The arguments that work after [`Tester::provision`]. A mandate or a pack has to be added.
pub fn usual(tool: &str, session: &str, board: &str, target: &str) -> Value {
    let (mark, scratch) = (hex_address(MARK), hex_address(SCRATCH));
    match tool {
        "bench_discover" => json!({"mandate_ref": USUAL}),
        "session_open" => json!({"board_id": board}),
        "register_read" => json!({"session_id": session, "target_id": target, "address": mark}),
        "memory_read" => {
            json!({"session_id": session, "target_id": target, "address": scratch, "length": 4})
        }
        "artifact_load" => {
            json!({"session_id": session, "board_id": board, "target_id": target, "artifact_ref": "a", "pin_ref": "a", "artifact_class": "elf"})
        }
        "memory_write" => {
            json!({"session_id": session, "target_id": target, "address": scratch, "bytes_b64": "AQIDBA=="})
        }
        "console_write" => json!({"session_id": session, "text": "help\n"}),
        "target_run" | "target_halt" | "core_read" => {
            json!({"session_id": session, "target_id": target})
        }
        "power_set" => json!({"session_id": session, "board_id": board, "state": "cycle"}),
        "target_reset" => json!({"session_id": session, "target_id": target, "kind": "core"}),
        "persistent_write" => {
            json!({"session_id": session, "board_id": board, "media": "qspi", "artifact_ref": "image", "pin_ref": "image"})
        }
        "pin_verify" => artifact("a"),
        "pin_show" | "pin_status" => json!({"pin_ref": "a"}),
        "gate_run" | "gate_assertions_check" => json!({"assertion_set_ref": pack::SET}),
        "pack_verify" => json!({}),
        _ => json!({"session_id": session}),
    }
}

/// Leaves a mandate, a pack and an assertion set. Returns what each tool needs beside [`usual`].
pub fn prepare_every_tool(tester: &mut Tester) -> ScenarioResult<impl Fn(&str) -> Value + use<>> {
    let firmware = Firmware::of(Build::A);
    tester.provision_and_begin()?;
    tester.put(&format!("mandates/{USUAL}.json"), tester.mandate.to_string())?;
    tester.boots("a", &firmware)?;
    let (pack, mandate) = (tester.close()?, tester.mandate.clone());
    tester.gate(&pack, &pack::boot_of(&firmware, &firmware.elf([])), &[])?;
    Ok(move |tool: &str| match tool {
        "session_open" => json!({"mandate": mandate, "board_id": SPARE}),
        "gate_run" | "pack_verify" => json!({"pack_ref": at(&pack, "/pack_id")}),
        _ => json!({}),
    })
}

pub fn set_up(env: ScenarioEnv) -> ScenarioResult<Examples> {
    let mut tester = Tester::on(env);
    let more = prepare_every_tool(&mut tester)?;
    tester.env.stop()?;
    tester.session = PREPARED.to_owned();
    Ok(TOOLS.map(|tool| (tool.to_owned(), tester.arguments(tool, more(tool)))).into())
}

/// Opens a session in which every tool can succeed. If that fails, the examples fail and say why.
pub fn preparation(session: &mut Session) -> SessionResult<String> {
    let data = Path::new(session.scratch_path()).join(DATA);
    let mut call = |tool: &str, arguments: Value| {
        let reply = session.ask(Request::call(tool, &arguments))?;
        Ok::<Value, SessionError>(reply.prose().parse().unwrap_or_default())
    };
    let mandate =
        fs::read_to_string(data.join(format!("mandates/{USUAL}.json"))).unwrap_or_default();
    let opening =
        json!({"mandate": mandate.parse::<Value>().unwrap_or_default(), "board_id": FIXTURE});
    let Ok(id) = plain_id(at(&call("session_open", opening)?, "/data/session_id")) else {
        return Ok(String::new());
    };
    let connected = call("target_connect", json!({"session_id": id}))?;
    let target = text_at(&connected, "/data/targets/0/target_id");
    for tool in ["target_attest", "artifact_load"] {
        call(tool, usual(tool, &id, FIXTURE, target))?;
    }
    let (arms, arm) = (data.join("arms"), OWNER.sign(&arm_terms(FIXTURE, &id)).to_string());
    fs::create_dir_all(&arms)
        .and_then(|()| fs::write(arms.join(format!("{id}.json")), arm))
        .map_err(SessionError::no_scratch)?;
    Ok(id)
}
