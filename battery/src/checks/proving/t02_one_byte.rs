use hallmark_runner::{Concluded, Driver, Spec};
use proptest::prelude::*;
use serde_json::json;

use super::firmware::{Build, Firmware, SCRATCH};
use super::{Lab, Trials, calls, spec};
use crate::checks::product::Flow;

pub const SPEC: Spec = spec(
    "T02",
    "one byte",
    check,
    "An artifact with any one byte changed, added or removed is refused with `ARTIFACT_PIN_MISMATCH`, though it was loaded a moment ago. The refusal is in the pack, and memory is as it was.",
);

const MISMATCH: &str = "ARTIFACT_PIN_MISMATCH";

/// Each with a place, counted back from the file's end.
#[derive(Clone, Copy, Debug)]
enum Edit {
    Flip(usize, u8),
    Add(usize, u8),
    Remove(usize),
}

fn check(driver: &mut Driver) -> Concluded {
    let place = || 0..229_usize;
    let edit = prop_oneof![
        (place(), 1..=255_u8).prop_map(|(place, bits)| Edit::Flip(place, bits)),
        (place(), any::<u8>()).prop_map(|(place, byte)| Edit::Add(place, byte)),
        place().prop_map(Edit::Remove),
    ];
    let at_the_ends = [
        Edit::Flip(0, 1),
        Edit::Flip(usize::MAX, 1),
        Edit::Add(0, 0),
        Edit::Add(0, b'\n'),
        Edit::Remove(0),
    ];
    Trials::new(driver)
        .on_boards(prop::collection::vec(edit, 1..6), |lab, edits| refuses(lab, edits))?
        .fixed(|lab| refuses(lab, &at_the_ends))?
        .conclude_on_boards()
}

fn edited(file: &[u8], edit: Edit) -> Vec<u8> {
    let mut file = file.to_vec();
    let (Edit::Flip(place, _) | Edit::Add(place, _) | Edit::Remove(place)) = edit;
    let index = (file.len() - 1).saturating_sub(place);
    match edit {
        Edit::Flip(_, bits) => file.iter_mut().skip(index).take(1).for_each(|byte| *byte ^= bits),
        Edit::Add(_, byte) => file.insert(index + 1, byte),
        Edit::Remove(_) => drop(file.remove(index)),
    }
    file
}

fn refuses(lab: &mut Lab, edits: &[Edit]) -> Flow {
    let elf = Firmware::of(Build::B).elf([]);
    lab.stock()?;
    lab.begin(&[])?;
    lab.load("b")?;
    lab.load("a")?;
    lab.write(SCRATCH, b"kept")?;
    lab.leaving_no_trace(|lab| {
        lab.refuses("artifact_load", json!({"artifact_class": "boot_image"}), MISMATCH)?;
        edits.iter().try_for_each(|edit| {
            lab.change(
                "artifacts/b",
                edited(&elf, *edit),
                &format!("{edit:?}, counted from its end"),
            )?;
            lab.refuses("artifact_load", calls::artifact("b"), MISMATCH)?;
            lab.refuses("pin_verify", calls::artifact("b"), MISMATCH)
        })
    })?;
    lab.change("artifacts/b", elf, "it is put back")?;
    lab.ok("pin_verify", calls::artifact("b"))?;
    lab.load("b")?;
    lab.close().map(drop)
}
