use hallmark_runner::{Concluded, Driver, Spec};
use serde_json::{Value, json};

use super::firmware::{Build, Firmware};
use super::owner::{registry, with};
use super::{Lab, Trials, pack, spec};
use crate::checks::product::{Flow, at, items};

pub const SPEC: Spec = spec(
    "T15",
    "target class",
    check,
    "A pack has the class of the adapter that served it, whatever the registry calls the board, and though the registry changes during the session. `hw_server` is refused with `ADAPTER_NOT_IN_PHASE`.",
);

const LABELS: [&str; 5] = ["emulator", "fixture", "bench", "hardware", "simulator"];

/// Ids that suggest another class.
const NAMES: [&str; 4] = ["qemu-zcu102", "fixture-zcu102", "renode-zcu102", "bench-1"];

fn check(driver: &mut Driver) -> Concluded {
    let cases = (proptest::sample::select(&LABELS), proptest::sample::select(&NAMES));
    Trials::new(driver)
        .on_boards(cases, |lab, (label, name)| relabelled(lab, label, name))?
        .fixed(|lab| relabelled(lab, "emulator", "qemu-zcu102"))?
        .fixed(|lab| {
            let mandate = lab.signed_mandate(&[("/boards/0/board_id", "hardware".into())]);
            lab.refuses(
                "session_open",
                json!({"mandate": mandate, "board_id": "hardware"}),
                "ADAPTER_NOT_IN_PHASE",
            )
        })?
        .conclude_on_boards()
}

fn relabelled(lab: &mut Lab, label: &str, name: &'static str) -> Flow {
    let (usual, firmware) = (registry(), Firmware::of(Build::A));
    let own =
        items(&usual, "/boards").iter().find(|board| at(board, "/board_id") == lab.board).cloned();
    let labels =
        [("/board_id", name.into()), ("/target_class", label.into()), ("/class", label.into())];
    let board = with(&own.unwrap_or_default(), &labels);
    let register = |lab: &mut Lab, board: &Value| {
        let registry =
            with(&usual, &[("/boards", json!([board])), ("/target_class", label.into())]);
        lab.change("bench.json", registry.to_string(), &format!("its board is {board}"))
    };
    let (class, other) =
        if lab.emulator.is_some() { ("emulator", "fixture") } else { ("fixture", "qemu") };
    lab.board = name;
    register(lab, &board)?;
    lab.stock()?;
    lab.begin(&[])?;
    lab.boots("a", &firmware)?;
    register(lab, &with(&board, &[("/adapter", other.into())]))?;
    lab.gives("target_attest", json!({}), json!({"target_class": class}))?;
    let pack = lab.close()?;
    pack::holds(&pack, &json!({"target_class": class}))?;
    lab.shelve_set(&pack::boot_of(&firmware, &firmware.elf([])))?;
    ["pack_verify", "gate_run"].into_iter().try_for_each(|tool| {
        lab.gives(
            tool,
            json!({"pack_ref": at(&pack, "/pack_id")}),
            json!({"pack": {"target_class": class}}),
        )
    })
}
