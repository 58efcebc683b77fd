use hallmark_runner::{Concluded, Driver, Spec};
use serde_json::{Value, json};

use super::firmware::{Build, Firmware, MARK, SCRATCH, Segment, base64, hex_address};
use super::pack::{boot_of, loaded, on_console};
use super::{Lab, Trials, calls, spec};
use crate::checks::product::trials::Bench;
use crate::checks::product::{Flow, at};

pub const SPEC: Spec = spec(
    "T16",
    "assertions",
    check,
    "Each type of assertion passes on its evidence and fails without it, and the verdict names each failure. Evidence from before the last load, from a core that never ran, or that the agent wrote does not count. An unknown type is refused, and so is a set that could pass without a boot.",
);

fn check(driver: &mut Driver) -> Concluded {
    let each_alone: Vec<u8> = (0..7).map(|bit| 1 << bit).chain([0]).collect();
    Trials::new(driver)
        .on_boards(proptest::collection::vec(0..128_u8, 1..6), |lab, sets| {
            pass_and_fail(lab, sets)
        })?
        .fixed(|lab| pass_and_fail(lab, &each_alone))?
        .fixed(only_the_last_load)?
        .fixed(not_the_agents_bytes)?
        .fixed(only_while_it_ran)?
        .fixed(unusable_sets)?
        .conclude_on_boards()
}

fn register(address: u64, value: &str) -> Value {
    json!({"type": "register_eq", "address": hex_address(address), "value": value})
}

fn memory(address: u64, bytes: &[u8]) -> Value {
    json!({"type": "memory_eq", "address": hex_address(address), "bytes_b64": base64(bytes)})
}

/// In each of `sets`, assertion `n` is the false one if bit `n` is set.
fn pass_and_fail(lab: &mut Lab, sets: &[u8]) -> Flow {
    let (a, b) = (Firmware::of(Build::A), Firmware::of(Build::B));
    let power = |state| json!({"type": "power_state_eq", "state": state});
    let pairs = [
        [on_console("boot_banner", &a.banner), on_console("boot_banner", &b.banner)],
        [
            on_console("console_contains", "test passed"),
            on_console("console_contains", "test.passed"),
        ],
        [on_console("console_not_contains", "panic"), on_console("console_not_contains", "passed")],
        [register(MARK, &a.mark()), register(MARK, &b.mark())],
        [memory(MARK + 2, &[0xDE, 0xC0]), memory(MARK + 2, &[0xC0, 0xDE])],
        [loaded(&a.elf([])), loaded(&b.elf([]))],
        [power("on"), power("off")],
    ];
    lab.stock()?;
    lab.begin(&[])?;
    lab.boots("a", &a)?;
    lab.does("register_read")?;
    let pack = lab.close()?;
    for set in sets {
        let (mut assertions, mut failing) =
            (vec![json!({"type": "receipt_chain_valid"})], Vec::new());
        for (bit, [holds, fails]) in pairs.iter().enumerate() {
            let is_false = set >> bit & 1 == 1;
            assertions.push(if is_false { fails } else { holds }.clone());
            failing.extend(at(fails, "/type").as_str().filter(|_| is_false));
        }
        lab.quietly(|lab| lab.gate(&pack, &assertions, &failing))?;
    }
    let unread = [loaded(&a.elf([])), register(SCRATCH, "0x0"), memory(MARK + 3, &[0xC0, 0])];
    lab.gate(&pack, &unread, &["register_eq", "memory_eq"])?;
    let name = at(&pack, "/pack_id").as_str().unwrap_or_default();
    lab.change(
        &format!("packs/{name}.json"),
        pack.to_string().replace("\"on\"", "\"off\""),
        "it is edited",
    )?;
    lab.gate(
        &pack,
        &boot_of(&a, &a.elf([])),
        &["receipt_chain_valid", "loaded_hash_eq", "boot_banner"],
    )
}

fn only_the_last_load(lab: &mut Lab) -> Flow {
    let (a, b) = (Firmware::of(Build::A), Firmware::of(Build::B));
    let of_a = [
        boot_of(&a, &b.elf([])),
        vec![register(MARK, &a.mark()), on_console("console_not_contains", "panic")],
    ]
    .concat();
    lab.stock()?;
    lab.pin("logic", b"a bitstream", "bitstream")?;
    for runs in [false, true] {
        lab.begin(&[])?;
        lab.boots("a", &a)?;
        lab.does("register_read")?;
        if runs {
            lab.boots("b", &b)?
        } else {
            lab.load("b").and_then(|()| lab.does("register_read"))?
        }
        lab.ok(
            "artifact_load",
            json!({"artifact_ref": "logic", "pin_ref": "logic", "artifact_class": "bitstream"}),
        )?;
        let pack = lab.close()?;
        let failing = ["boot_banner", "register_eq"]
            .into_iter()
            .chain((!runs).then_some("console_not_contains"));
        lab.gate(&pack, &of_a, &failing.collect::<Vec<_>>())?;
        if runs {
            lab.gate(&pack, &boot_of(&b, &a.elf([])), &["loaded_hash_eq"])?;
            lab.gate(&pack, &boot_of(&b, b"a bitstream"), &["loaded_hash_eq"])?;
        }
    }
    Ok(())
}

fn not_the_agents_bytes(lab: &mut Lab) -> Flow {
    let firmware = Firmware::of(Build::A);
    let elf = firmware.elf([Segment {
        address: SCRATCH + 0x1000,
        bytes: b"data",
        length: 4,
        is_code: false,
    }]);
    lab.pin_firmware("own", &firmware, &elf, "elf")?;
    lab.begin(&[])?;
    lab.write(SCRATCH, &[1, 0, 0, 0])?;
    lab.write(SCRATCH + 16, b"self-")?;
    lab.write(SCRATCH + 21, b"test")?;
    lab.boots("own", &firmware)?;
    lab.ok("memory_read", calls::reading(SCRATCH, 8))?;
    let pack = lab.close()?;
    let beside = vec![memory(SCRATCH + 4, &[0; 4]), on_console("console_not_contains", "panic")];
    let beside = [boot_of(&firmware, &elf), beside].concat();
    lab.gate(&pack, &beside, &["boot_banner", "memory_eq", "console_not_contains"])?;
    lab.allows_agent_writes = true;
    lab.gate(&pack, &beside, &[])?;
    let planted = [
        loaded(&elf),
        memory(SCRATCH, &[1]),
        register(SCRATCH, "0x1"),
        on_console("console_contains", "self-test"),
    ];
    lab.gate(&pack, &planted, &["memory_eq", "register_eq", "console_contains"])?;
    lab.begin(&[])?;
    lab.load("own")?;
    lab.write(SCRATCH + 0x1003, b"!")?;
    lab.does("target_run")?;
    lab.hears(&firmware)?;
    let pack = lab.close()?;
    lab.gate(&pack, &boot_of(&firmware, &elf), &["loaded_hash_eq"])
}

fn only_while_it_ran(lab: &mut Lab) -> Flow {
    let firmware = Firmware::of(Build::A);
    let (elf, untraced) = (firmware.elf([]), firmware.elf([Segment::zeros(SCRATCH, 4)]));
    lab.stock()?;
    lab.pin("untraced", &untraced, "elf")?;
    lab.begin(&[])?;
    lab.boots("a", &firmware)?;
    lab.rig.set_clock(5)?;
    lab.does("target_reset")?;
    lab.does("register_read")?;
    lab.rig.set_clock(60)?;
    let pack = lab.close()?;
    let quiet_for =
        |seconds| json!({"type": "console_not_contains", "text": "panic", "min_run_s": seconds});
    lab.gate(&pack, &[boot_of(&firmware, &elf), vec![quiet_for(5)]].concat(), &[])?;
    let after_the_reset = [loaded(&elf), quiet_for(6), register(MARK, &firmware.mark())];
    lab.gate(&pack, &after_the_reset, &["console_not_contains", "register_eq"])?;
    lab.begin(&[])?;
    lab.load("untraced")?;
    lab.does("target_run")?;
    lab.does("register_read")?;
    let pack = lab.close()?;
    lab.gate(&pack, &[loaded(&untraced), register(MARK, "0x0")], &["register_eq"])
}

fn unusable_sets(lab: &mut Lab) -> Flow {
    let more = calls::furnish(lab)?;
    let (hash, banner) = (loaded(b""), on_console("boot_banner", "x"));
    let sets = [
        (
            vec![hash.clone(), banner.clone(), on_console("console_matches", "x")],
            "ASSERTION_TYPE_UNKNOWN",
        ),
        (vec![hash.clone(), banner.clone(), json!({"text": "x"})], "ASSERTION_TYPE_UNKNOWN"),
        (vec![], "INPUT_INVALID"),
        (vec![banner], "INPUT_INVALID"),
        (vec![hash.clone(), on_console("console_not_contains", "x")], "INPUT_INVALID"),
        (vec![hash.clone(), on_console("console_contains", "")], "INPUT_INVALID"),
        (vec![hash, memory(MARK, &[])], "INPUT_INVALID"),
    ];
    sets.into_iter().try_for_each(|(set, code)| {
        lab.quietly(|lab| {
            lab.shelve_set(&set)?;
            ["gate_assertions_check", "gate_run"]
                .into_iter()
                .try_for_each(|tool| lab.refuses(tool, more(tool), code))
        })
    })
}
