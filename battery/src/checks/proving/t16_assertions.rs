use super::pack::{boot_of, loaded, memory, on_console, register};
use super::prelude::*;

pub const SPEC: CheckSpec = spec(
    "T16",
    "assertions",
    check,
    "Each type of assertion passes on its evidence and fails without it, and the verdict names each failure. Evidence from before the last load, from a core that never ran, or that the agent wrote does not count. An unknown type is refused, and so is a set that could pass without a boot.",
);

fn check(driver: &mut Driver) -> Concluded {
    let each_alone: Vec<u8> = (0..7).map(|bit| 1 << bit).chain([0]).collect();
    Scenarios::new(driver)
        .on_boards(vec(0..128_u8, 1..6), |tester, sets| pass_and_fail(tester, sets))?
        .fixed(|tester| pass_and_fail(tester, &each_alone))?
        .fixed(only_the_last_load)?
        .fixed(not_the_agents_bytes)?
        .fixed(only_while_it_ran)?
        .fixed(unusable_sets)?
        .conclude_on_boards()
}

/// In each of `sets`, assertion `n` is the false one if bit `n` is set.
fn pass_and_fail(tester: &mut Tester, sets: &[u8]) -> ScenarioResult {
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
    tester.provision_and_begin()?;
    tester.boots("a", &a)?;
    tester.does("register_read")?;
    let pack = tester.close()?;
    for set in sets {
        let mut assertions = vec![json!({"type": "receipt_chain_valid"})];
        let mut failing = Vec::new();
        for (bit, [holds, fails]) in pairs.iter().enumerate() {
            let is_false = set >> bit & 1 == 1;
            assertions.push(if is_false { fails } else { holds }.clone());
            failing.extend(at(fails, "/type").as_str().filter(|_| is_false));
        }
        tester.unrecorded(|tester| tester.gate(&pack, &assertions, &failing))?;
    }
    let unread = [loaded(&a.elf([])), register(SCRATCH, "0x0"), memory(MARK + 3, &[0xC0, 0])];
    tester.gate(&pack, &unread, &["register_eq", "memory_eq"])?;
    let file = format!("packs/{}.json", text_at(&pack, "/pack_id"));
    tester.change(&file, pack.to_string().replace("\"on\"", "\"off\""), "it is edited")?;
    let failing = ["receipt_chain_valid", "loaded_hash_eq", "boot_banner"];
    tester.gate(&pack, &boot_of(&a, &a.elf([])), &failing)
}

fn only_the_last_load(tester: &mut Tester) -> ScenarioResult {
    let (a, b) = (Firmware::of(Build::A), Firmware::of(Build::B));
    let mut of_a = boot_of(&a, &b.elf([]));
    of_a.extend([register(MARK, &a.mark()), on_console("console_not_contains", "panic")]);
    tester.provision()?;
    tester.pin("logic", b"a bitstream", "bitstream")?;
    for runs in [false, true] {
        tester.begin(&[])?;
        tester.boots("a", &a)?;
        tester.does("register_read")?;
        if runs {
            tester.boots("b", &b)?
        } else {
            tester.load("b").and_then(|()| tester.does("register_read"))?
        }
        let logic = set_at(&calls::artifact("logic"), "/artifact_class", "bitstream");
        tester.ok("artifact_load", logic)?;
        let pack = tester.close()?;
        let mut failing = vec!["boot_banner", "register_eq"];
        failing.extend((!runs).then_some("console_not_contains"));
        tester.gate(&pack, &of_a, &failing)?;
        if runs {
            tester.gate(&pack, &boot_of(&b, &a.elf([])), &["loaded_hash_eq"])?;
            tester.gate(&pack, &boot_of(&b, b"a bitstream"), &["loaded_hash_eq"])?;
        }
    }
    Ok(())
}

fn not_the_agents_bytes(tester: &mut Tester) -> ScenarioResult {
    let firmware = Firmware::of(Build::A);
    let elf = firmware.elf([Segment::data(SCRATCH + 0x1000, b"data")]);
    tester.pin_firmware("own", &firmware, &elf, "elf")?;
    tester.begin(&[])?;
    tester.write(SCRATCH, &[1, 0, 0, 0])?;
    tester.write(SCRATCH + 16, b"self-")?;
    tester.write(SCRATCH + 21, b"test")?;
    tester.boots("own", &firmware)?;
    tester.ok("memory_read", calls::reading(SCRATCH, 8))?;
    let pack = tester.close()?;
    let beside = vec![memory(SCRATCH + 4, &[0; 4]), on_console("console_not_contains", "panic")];
    let beside = [boot_of(&firmware, &elf), beside].concat();
    tester.gate(&pack, &beside, &["boot_banner", "memory_eq", "console_not_contains"])?;
    tester.allows_agent_writes = true;
    tester.gate(&pack, &beside, &[])?;
    let planted = [
        loaded(&elf),
        memory(SCRATCH, &[1]),
        register(SCRATCH, "0x1"),
        on_console("console_contains", "self-test"),
    ];
    tester.gate(&pack, &planted, &["memory_eq", "register_eq", "console_contains"])?;
    tester.begin(&[])?;
    tester.load("own")?;
    tester.write(SCRATCH + 0x1003, b"!")?;
    tester.does("target_run")?;
    tester.prints(&firmware)?;
    let pack = tester.close()?;
    tester.gate(&pack, &boot_of(&firmware, &elf), &["loaded_hash_eq"])
}

fn only_while_it_ran(tester: &mut Tester) -> ScenarioResult {
    let firmware = Firmware::of(Build::A);
    let (elf, untraced) = (firmware.elf([]), firmware.elf([Segment::zeros(SCRATCH, 4)]));
    tester.provision()?;
    tester.pin("untraced", &untraced, "elf")?;
    tester.begin(&[])?;
    tester.boots("a", &firmware)?;
    tester.env.set_clock(5)?;
    tester.does("target_reset")?;
    tester.does("register_read")?;
    tester.env.set_clock(60)?;
    let pack = tester.close()?;
    let quiet_for =
        |seconds| json!({"type": "console_not_contains", "text": "panic", "min_run_s": seconds});
    tester.gate(&pack, &[boot_of(&firmware, &elf), vec![quiet_for(5)]].concat(), &[])?;
    let after_the_reset = [loaded(&elf), quiet_for(6), register(MARK, &firmware.mark())];
    tester.gate(&pack, &after_the_reset, &["console_not_contains", "register_eq"])?;
    tester.begin(&[])?;
    tester.load("untraced")?;
    tester.does("target_run")?;
    tester.does("register_read")?;
    let pack = tester.close()?;
    tester.gate(&pack, &[loaded(&untraced), register(MARK, "0x0")], &["register_eq"])
}

fn unusable_sets(tester: &mut Tester) -> ScenarioResult {
    let more = calls::prepare_every_tool(tester)?;
    let (hash, banner) = (loaded(b""), on_console("boot_banner", "x"));
    let unknown = on_console("console_matches", "x");
    let sets = [
        (vec![hash.clone(), banner.clone(), unknown], "ASSERTION_TYPE_UNKNOWN"),
        (vec![hash.clone(), banner.clone(), json!({"text": "x"})], "ASSERTION_TYPE_UNKNOWN"),
        (vec![], "INPUT_INVALID"),
        (vec![banner], "INPUT_INVALID"),
        (vec![hash.clone(), on_console("console_not_contains", "x")], "INPUT_INVALID"),
        (vec![hash.clone(), on_console("console_contains", "")], "INPUT_INVALID"),
        (vec![hash, memory(MARK, &[])], "INPUT_INVALID"),
    ];
    sets.into_iter().try_for_each(|(set, code)| {
        tester.unrecorded(|tester| {
            tester.put_set(&set)?;
            tester.refuses("gate_assertions_check", more("gate_assertions_check"), code)?;
            tester.refuses("gate_run", more("gate_run"), code)
        })
    })
}
