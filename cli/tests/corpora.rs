//! Replays the corpus of each fuzz target. It is a program of its own, since the targets put a thread
//! in the place of every server's process.

use std::collections::BTreeSet;
use std::fs;
use std::path::{Path, PathBuf};

use hallmark_properties::TARGETS;
use libtest_mimic::{Arguments, Failed, Trial};

fn files(directory: &str) -> BTreeSet<PathBuf> {
    let directory = Path::new(env!("CARGO_MANIFEST_DIR")).join("../fuzz").join(directory);
    fs::read_dir(directory).into_iter().flatten().flatten().map(|entry| entry.path()).collect()
}

fn replay(name: &str, property: fn(&[u8]) -> bool) -> Result<(), Failed> {
    let mut is_reached = false;
    for file in files(&format!("seeds/{name}")) {
        let input = fs::read(&file)?;
        is_reached |= std::panic::catch_unwind(|| property(&input))
            .map_err(|_| format!("{} fails", file.display()))?;
    }
    if is_reached { Ok(()) } else { Err("no seed gets past the first line of defence".into()) }
}

fn each_has_a_target() -> Result<(), Failed> {
    let stems = |directory| {
        BTreeSet::from_iter(
            files(directory).iter().filter_map(|file| Some(file.file_stem()?.to_str()?.to_owned())),
        )
    };
    let names = BTreeSet::from_iter(TARGETS.iter().map(|(name, _)| name.to_string()));
    assert_eq!([stems("fuzz_targets"), stems("seeds")], [names.clone(), names]);
    Ok(())
}

fn main() {
    let trials =
        TARGETS.iter().map(|(name, property)| Trial::test(*name, || replay(name, *property)));
    let trials =
        trials.chain([Trial::test("each_property_has_a_target_and_seeds", each_has_a_target)]);
    libtest_mimic::run(&Arguments::from_args(), trials.collect()).exit();
}
