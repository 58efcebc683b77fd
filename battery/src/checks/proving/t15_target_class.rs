use super::prelude::*;

pub const SPEC: CheckSpec = spec(
    "T15",
    "target class",
    check,
    "A pack has the class of the adapter that served it, whatever the registry calls the board, and though the registry changes during the session. `hw_server` is refused with `ADAPTER_NOT_IN_PHASE`.",
);

const LABELS: [&str; 5] = ["emulator", "fixture", "bench", "hardware", "simulator"];

/// Ids that suggest another class.
const NAMES: [&str; 4] = ["qemu-zcu102", "fixture-zcu102", "renode-zcu102", "bench-1"];

fn check(driver: &mut Driver) -> Concluded {
    let cases = (select(&LABELS), select(&NAMES));
    Scenarios::new(driver)
        .on_boards(cases, |tester, (label, name)| relabelled(tester, label, name))?
        .fixed(|tester| relabelled(tester, "emulator", "qemu-zcu102"))?
        .fixed(|tester| {
            let mandate = tester.signed_mandate(&[("/boards/0/board_id", "hardware".into())]);
            let opening = json!({"mandate": mandate, "board_id": "hardware"});
            tester.refuses("session_open", opening, "ADAPTER_NOT_IN_PHASE")
        })?
        .conclude_on_boards()
}

fn relabelled(tester: &mut Tester, label: &str, name: &'static str) -> ScenarioResult {
    let (usual, firmware) = (registry(), Firmware::of(Build::A));
    let own = items(&usual, "/boards").iter().find(|board| at(board, "/board_id") == tester.board);
    let labels =
        [("/board_id", name.into()), ("/target_class", label.into()), ("/class", label.into())];
    let board = with(own.unwrap_or(&Value::Null), &labels);
    let register = |tester: &mut Tester, board: &Value| {
        let registry =
            with(&usual, &[("/boards", json!([board])), ("/target_class", label.into())]);
        tester.change("bench.json", registry.to_string(), &format!("its board is {board}"))
    };
    let (class, other) =
        if tester.emulator.is_some() { ("emulator", "fixture") } else { ("fixture", "qemu") };
    tester.board = name;
    register(tester, &board)?;
    tester.provision_and_begin()?;
    tester.boots("a", &firmware)?;
    register(tester, &with(&board, &[("/adapter", other.into())]))?;
    tester.gives("target_attest", json!({}), json!({"target_class": class}))?;
    let pack = tester.close()?;
    pack::holds(&pack, &json!({"target_class": class}))?;
    tester.put_set(&pack::boot_of(&firmware, &firmware.elf([])))?;
    let expected = json!({"pack": {"target_class": class}});
    tester.gives("pack_verify", pack::reference(&pack), expected.clone())?;
    tester.gives("gate_run", pack::reference(&pack), expected)
}
