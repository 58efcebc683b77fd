//! What the scratch directory holds, without the files in which a server only keeps house.

use std::collections::BTreeMap;
use std::fs;
use std::path::Path;

use hallmark_evidence::Digest;

use super::facts::Facts;
use crate::host::scratch;

/// A longer file is known by its length and time alone, and so is any once a look has read so much.
const MAX_READ: u64 = 1 << 20;
const MAX_READ_IN_ALL: u64 = 4 << 20;

/// The place of what is known of a file that is not text.
pub const BYTES: &str = "(its bytes)";

/// Logs, locks, caches and a database's side files change with any use. So does a database that
/// has such files, whenever they are folded into it.
fn is_housekeeping(root: &Path, name: &str) -> bool {
    const ENDINGS: [&str; 9] =
        [".log", ".lock", ".pid", ".tmp", ".pyc", ".sock", "-wal", "-shm", "-journal"];
    let is_its_own = |part: &str| ["log", "logs", "cache", "tmp", "__pycache__"].contains(&part);
    ENDINGS.iter().any(|ending| name.ends_with(ending))
        || name.split('/').any(is_its_own)
        || root.join(format!("{name}-wal")).exists()
}

/// By path. With `strictly`, writing the same bytes again is a change, and so is any to a file that
/// is not text. Without, such a file counts only by being there: it may hold the time of its writing.
pub fn look(scratch_path: &str, strictly: bool) -> BTreeMap<String, Facts> {
    let (root, mut read) = (Path::new(scratch_path), 0);
    let state = |name: String| {
        let (path, mut facts) = (root.join(&name), Facts::default());
        let metadata = path.symlink_metadata().ok()?;
        if metadata.is_file() {
            let fits = metadata.len() <= MAX_READ && read < MAX_READ_IN_ALL;
            read += if fits { metadata.len() } else { 0 };
            let bytes = fits.then(|| fs::read(&path).ok()).flatten();
            let text = bytes
                .as_deref()
                .and_then(|bytes| str::from_utf8(bytes).ok())
                .filter(|text| !text.contains('\0'));
            facts = text.map(|text| Facts::of_text(text, scratch_path)).unwrap_or_default();
            if strictly {
                let written = (
                    metadata.modified().ok(),
                    metadata.len(),
                    bytes.as_deref().map(Digest::of_bytes),
                );
                let stamp = Digest::of_bytes(format!("{written:?}").as_bytes());
                facts.add(if text.is_some() { "(its time)" } else { BYTES }, &stamp.to_string());
            }
        }
        facts.add("(it)", "exists");
        Some((name, facts))
    };
    let names =
        scratch::visible(scratch_path).into_iter().filter(|name| !is_housekeeping(root, name));
    names.filter_map(state).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_write_shows_in_a_file_that_is_past_what_a_look_reads() {
        let directory = tempfile::tempdir().unwrap();
        let (root, path) = (directory.path(), directory.path().to_str().unwrap());
        for name in ["a", "b", "c", "d"] {
            fs::write(root.join(name), vec![0; 1 << 20]).unwrap();
        }
        (0..1_000).for_each(|number| fs::write(root.join(format!("m{number}")), "").unwrap());
        fs::write(root.join("z.txt"), "one").unwrap();
        let before = look(path, true);
        assert_eq!(look(path, true), before);

        fs::write(root.join("z.txt"), "one more").unwrap();
        let after = look(path, true);
        let changed: Vec<&String> =
            after.keys().filter(|name| after[*name] != before[*name]).collect();
        assert_eq!(changed, ["z.txt"]);
        assert_eq!(after["z.txt"].places_unlike(&before["z.txt"]), [BYTES.to_owned()].into());
    }

    #[test]
    fn a_write_shows_in_a_file_of_more_words_than_are_kept() {
        let directory = tempfile::tempdir().unwrap();
        let after = |last: &str| {
            let words = String::from_iter((0..6_000).map(|number| format!("w{number} ")));
            fs::write(directory.path().join("notes.txt"), words + last).unwrap();
            look(directory.path().to_str().unwrap(), true)
        };
        assert_ne!(after("one"), after("another"));
    }

    #[test]
    fn a_look_reads_no_file_past_1_mib_and_none_after_4_mib() {
        // Of the last of files of these lengths. The others are zeros, and so are not text.
        let is_read = |others: &[u64], length: usize| {
            let directory = tempfile::tempdir().unwrap();
            for (number, length) in others.iter().enumerate() {
                let file = fs::File::create(directory.path().join(number.to_string())).unwrap();
                file.set_len(*length).unwrap();
            }
            fs::write(directory.path().join("z"), "[7]".to_owned() + &" ".repeat(length - 3))
                .unwrap();
            let facts = &look(directory.path().to_str().unwrap(), false)["z"];
            facts.beyond(&Facts::default()).any(|fact| fact.word == "7")
        };
        assert_eq!([1 << 20, (1 << 20) + 1].map(|length| is_read(&[], length)), [true, false]);
        let after = |last: u64| is_read(&[1 << 20, 1 << 20, 1 << 20, last], 3);
        assert_eq!([(1 << 20) - 1, 1 << 20].map(after), [true, false]);
    }
}
