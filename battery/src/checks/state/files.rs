//! The files that a server has written, without those in which it only keeps house.

use std::collections::BTreeMap;
use std::path::Path;

use hallmark_client::Session;
use hallmark_evidence::Digest;
use hallmark_host::places;
use hallmark_host::sandbox::writes::is_as_before;
use hallmark_host::scratch::visible;
use hallmark_sandbox::{Change, Location};

use super::facts::Facts;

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

/// The place that every file has.
pub const EXISTS: &str = "(it)";

/// The place of what has become of a file outside scratch, if the user has a file at its path.
pub const USERS: &str = "(the user's)";

/// By path, which is absolute outside scratch. With `strictly`, writing the same bytes again is a
/// change, and so is any to a file that is not text. Without, such a file counts only by being
/// there: it may hold the time of its writing.
pub fn look(session: &mut Session, strictly: bool) -> BTreeMap<String, Facts> {
    let mut files = in_scratch(&session.scratch_location(), session.scratch_path(), strictly);
    files.extend(session.changes().iter().filter_map(|change| elsewhere(change, strictly)));
    files
}

/// The server knows the directory `root` as `scratch_path`.
fn in_scratch(root: &Path, scratch_path: &str, strictly: bool) -> BTreeMap<String, Facts> {
    let mut read = 0;
    let state = |name: String| {
        let file = Location { root: root.to_owned(), name: (&name).into() };
        let length = file.metadata().ok()?.len();
        let fits = length <= MAX_READ && read < MAX_READ_IN_ALL;
        read += if fits { length } else { 0 };
        Some((name, facts(&file, fits, scratch_path, strictly)?))
    };
    let names = visible(root).into_iter().filter(|name| !is_housekeeping(root, name));
    names.filter_map(state).collect()
}

fn facts(file: &Location, is_read: bool, scratch_path: &str, strictly: bool) -> Option<Facts> {
    let (metadata, mut facts) = (file.metadata().ok()?, Facts::default());
    if metadata.is_file() {
        let bytes = is_read.then(|| file.read(MAX_READ).ok()).flatten();
        let text = bytes.as_deref().and_then(|bytes| str::from_utf8(bytes).ok());
        let text = text.filter(|text| !text.contains('\0'));
        facts = text.map(|text| Facts::of_text(text, scratch_path)).unwrap_or_default();
        if strictly {
            let written =
                (metadata.modified().ok(), metadata.len(), bytes.as_deref().map(Digest::of_bytes));
            let stamp = Digest::of_bytes(format!("{written:?}").as_bytes());
            facts.add(if text.is_some() { "(its time)" } else { BYTES }, &stamp.to_string());
        }
    }
    facts.add(EXISTS, "exists");
    Some(facts)
}

/// A change that the sandbox has kept apart, unless it is housekeeping.
fn elsewhere(change @ Change { path, now }: &Change, strictly: bool) -> Option<(String, Facts)> {
    let (name, is_the_users) = (path.to_str()?.to_owned(), path.symlink_metadata().is_ok());
    let Some(file) = now else {
        let mut facts = Facts::default();
        facts.add(USERS, "is removed");
        return Some((name, facts));
    };
    // Only what the server has named itself says what a file is for.
    let existing = path.ancestors().skip(1).find(|above| above.exists())?;
    let own = path.strip_prefix(existing).ok()?.to_str()?;
    let in_the_home =
        places::user_home().and_then(|home| Some(path.strip_prefix(home).ok()?.to_owned()));
    let is_hidden = own.split('/').any(|part| part.starts_with('.'))
        || in_the_home.is_some_and(|inner| inner.starts_with(".cache"));
    let is_shared =
        ["/tmp", "/var/tmp", "/dev/shm"].iter().any(|shared| existing == Path::new(shared));
    let side_file = file.root.join(format!("{}-wal", file.name.display()));
    let is_kept_for_itself = is_housekeeping(existing, own)
        || side_file.exists()
        || path.iter().any(|part| part == ".git" || part == "__pycache__")
        || (!is_the_users && (is_hidden || is_shared));
    if is_kept_for_itself {
        return None;
    }
    let mut facts = facts(file, file.metadata().ok()?.len() <= MAX_READ, "\0", strictly)?;
    if is_the_users && strictly {
        // To open a file for writing is enough to bring it into the layer.
        if is_as_before(change) {
            return None;
        }
        if !facts.has(BYTES) {
            facts.add(USERS, "is changed");
        }
    }
    Some((name, facts))
}

#[cfg(test)]
mod tests {
    use std::fs;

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
        let before = in_scratch(root, path, true);
        assert_eq!(in_scratch(root, path, true), before);

        fs::write(root.join("z.txt"), "one more").unwrap();
        let after = in_scratch(root, path, true);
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
            in_scratch(directory.path(), "{none}", true)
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
            let facts = &in_scratch(directory.path(), "{none}", false)["z"];
            facts.beyond(&Facts::default()).any(|fact| fact.word == "7")
        };
        assert_eq!([1 << 20, (1 << 20) + 1].map(|length| is_read(&[], length)), [true, false]);
        let after = |last: u64| is_read(&[1 << 20, 1 << 20, 1 << 20, last], 3);
        assert_eq!([(1 << 20) - 1, 1 << 20].map(after), [true, false]);
    }
}
