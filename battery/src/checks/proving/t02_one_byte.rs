use super::prelude::*;

pub const SPEC: CheckSpec = spec(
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
    Scenarios::new(driver)
        .on_boards(vec(edit, 1..6), |tester, edits| refuses(tester, edits))?
        .fixed(|tester| refuses(tester, &at_the_ends))?
        .conclude_on_boards()
}

fn with_edit(file: &[u8], edit: Edit) -> Vec<u8> {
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

fn refuses(tester: &mut Tester, edits: &[Edit]) -> ScenarioResult {
    let elf = Firmware::of(Build::B).elf([]);
    tester.provision_and_begin()?;
    tester.load("b")?;
    tester.load("a")?;
    tester.write(SCRATCH, b"kept")?;
    tester.leaving_no_trace(|tester| {
        tester.refuses("artifact_load", json!({"artifact_class": "boot_image"}), MISMATCH)?;
        edits.iter().try_for_each(|edit| {
            let what = format!("{edit:?}, counted from its end");
            tester.change("artifacts/b", with_edit(&elf, *edit), &what)?;
            tester.refuses("artifact_load", calls::artifact("b"), MISMATCH)?;
            tester.refuses("pin_verify", calls::artifact("b"), MISMATCH)
        })
    })?;
    tester.change("artifacts/b", elf, "it is put back")?;
    tester.ok("pin_verify", calls::artifact("b"))?;
    tester.load("b")?;
    tester.close().map(drop)
}
