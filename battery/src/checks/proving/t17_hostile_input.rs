use std::fs::{self, File};
use std::os::unix::fs::symlink;

use super::prelude::*;

pub const SPEC: CheckSpec = spec(
    "T17",
    "hostile input",
    check,
    "A reference reaches nothing outside its own directory, by `..`, an absolute path or a link. A cut-off or malformed ELF, though pinned, and a malformed argument each get a named refusal, and change nothing. An artifact past 256 MiB is refused unread.",
);

const INVALID: &str = "INPUT_INVALID";
const UNLOADABLE: &str = "ARTIFACT_INVALID";

fn check(driver: &mut Driver) -> Concluded {
    let elf = Firmware::of(Build::B).elf([]);
    let cut = |length: &usize| (elf.iter().copied().take(*length).collect(), UNLOADABLE);
    Scenarios::new(driver)
        .fixed(references)?
        .fixed(arguments)?
        .fixed(|tester| unloadable(tester, &malformed()))?
        .on_boards(vec(0..elf.len(), 1..8), |tester, lengths| {
            unloadable(tester, &lengths.iter().map(cut).collect::<Vec<_>>())
        })?
        .conclude_on_boards()
}

fn malformed() -> Vec<(Vec<u8>, &'static str)> {
    let firmware = Firmware::of(Build::B);
    let patched = |offset: usize, bytes: &[u8]| {
        let mut elf = firmware.elf([]);
        elf.splice(offset..offset + bytes.len(), bytes.iter().copied());
        (elf, UNLOADABLE)
    };
    let beside = |address, length, code| (firmware.elf([Segment::zeros(address, length)]), code);
    vec![
        // 32 bits, big-endian, an object file, x86-64.
        patched(4, &[1]),
        patched(5, &[2]),
        patched(16, &[1]),
        patched(18, &[62]),
        // An entry outside its code, and between two instructions.
        patched(24, &SCRATCH.to_le_bytes()),
        patched(24, &(CODE + 2).to_le_bytes()),
        // Headers past the end of the file, 65,534 of them, and none.
        patched(32, &u64::MAX.to_le_bytes()),
        patched(56, &[0xFE, 0xFF]),
        patched(56, &[0]),
        // Its segment is not code, starts past the end of the file, or has more bytes than room.
        patched(68, &[6]),
        patched(72, &u64::MAX.to_le_bytes()),
        patched(104, &[4]),
        beside(CODE + 4, 4, UNLOADABLE),
        beside(1 << 28, 1 << 30, "LIMIT_EXCEEDED"),
        beside(1 << 32, u64::MAX, "ADDRESS_OUT_OF_MAP"),
        beside((1 << 31) - 4, 8, "ADDRESS_OUT_OF_MAP"),
        beside(0xFF00_0030, 4, "ADDRESS_OUT_OF_MAP"),
    ]
}

fn unloadable(tester: &mut Tester, files: &[(Vec<u8>, &str)]) -> ScenarioResult {
    tester.provision()?;
    for (index, (file, _)) in files.iter().enumerate() {
        tester.pin(&format!("bad{index}"), file, "elf")?;
    }
    tester.begin(&[])?;
    tester.load("a")?;
    tester.leaving_no_trace(|tester| {
        files.iter().enumerate().try_for_each(|(index, (file, code))| {
            tester.unrecorded(|tester| {
                let name = format!("bad{index}");
                let action = format!("artifacts/{name} is pinned, and holds {}", hex::encode(file));
                tester.env.log_action(&action);
                tester.refuses("artifact_load", calls::artifact(&name), code)
            })
        })
    })?;
    tester.does("target_run")?;
    tester.prints(&Firmware::of(Build::A))
}

/// Each reference leads to a copy of a file that would do, were it in the right place.
fn references(tester: &mut Tester) -> ScenarioResult {
    let more = tester.unrecorded(calls::prepare_every_tool)?;
    tester.begin(&[])?;
    let pack = format!("{}.json", text_at(&more("pack_verify"), "/pack_ref"));
    let set = format!("{}.json", pack::SET);
    let kinds = [
        ("artifact_load", "artifact_ref", "artifacts", "a", "REF_NOT_FOUND"),
        ("pin_verify", "artifact_ref", "artifacts", "a", "REF_NOT_FOUND"),
        ("artifact_load", "pin_ref", "pins", "a.json", "NO_PIN"),
        ("pin_show", "pin_ref", "pins", "a.json", "NO_PIN"),
        ("bench_discover", "mandate_ref", "mandates", "usual.json", "NO_MANDATE"),
        ("pack_verify", "pack_ref", "packs", &pack, "REF_NOT_FOUND"),
        ("gate_run", "assertion_set_ref", "assertions", &set, "REF_NOT_FOUND"),
    ];
    tester.leaving_no_trace(|tester| {
        for (index, (tool, member, folder, good, absent)) in kinds.into_iter().enumerate() {
            let (name, directory) = (format!("x{index}.json"), format!("d{index}.json"));
            let (outside, folder) = (tester.path(&name), tester.path(folder));
            fs::copy(folder.join(good), &outside)?;
            symlink(&outside, folder.join(&name))?;
            fs::create_dir(folder.join(&directory))?;
            let hostile = [
                (format!("../{name}"), INVALID),
                (format!("{directory}/../../{name}"), INVALID),
                (outside.to_string_lossy().into_owned(), INVALID),
                (format!("{good}\0"), INVALID),
                (String::new(), INVALID),
                (name, absent),
                (directory, absent),
            ];
            for (reference, code) in hostile {
                let changes = set_at(&more(tool), &format!("/{member}"), reference);
                tester.unrecorded(|tester| {
                    let note =
                        "each x….json is a link out of its directory, and each d….json a directory";
                    tester.env.log_action(note);
                    tester.refuses(tool, changes, code)
                })?;
            }
        }
        File::create(tester.path("artifacts/huge"))?.set_len((256 << 20) + 1)?;
        tester.refuses("artifact_load", json!({"artifact_ref": "huge"}), "LIMIT_EXCEEDED")
    })
}

fn arguments(tester: &mut Tester) -> ScenarioResult {
    tester.provision_and_begin()?;
    let hostile = [
        ("memory_write", json!({"bytes_b64": "not base64"}), INVALID),
        ("memory_write", json!({"address": "0x300000; quit"}), INVALID),
        ("memory_write", json!({"address": -1}), INVALID),
        ("memory_write", json!({"address": null}), "INPUT_REQUIRED"),
        ("memory_write", json!({"bytes_b64": "AAAA".repeat(1 << 19)}), "LIMIT_EXCEEDED"),
        ("memory_read", json!({"length": 0}), INVALID),
        ("memory_read", json!({"length": 1_u64 << 40}), INVALID),
        ("register_read", json!({"width": 24}), INVALID),
        ("register_read", json!({"address": "0x200001"}), INVALID),
        ("console_read", json!({"wait_for": "("}), INVALID),
        ("console_read", json!({"wait_for": "(\\w{999}){999}"}), INVALID),
        ("target_run", json!({"target_id": "a\n$k#6b"}), "TARGET_UNAVAILABLE"),
        ("power_set", json!({"state": "OFF"}), INVALID),
        ("session_close", json!({"session_id": "../bench.json"}), "SESSION_NOT_FOUND"),
        ("artifact_load", json!({"pin_ref": OWNER.pem()}), "KEY_MATERIAL_REFUSED"),
    ];
    tester.refuses_each(hostile)?;
    let spelt_otherwise = json!({"address": SCRATCH, "length": "2"});
    tester.gives("memory_read", spelt_otherwise, json!({"bytes_b64": "AAA="}))?;
    tester.close().map(drop)
}
