//! Picks out what a confined server has written in its working directory without good reason.

use std::path::{Path, PathBuf};

use hallmark_sandbox::{Change, Location, is_generated};
use ignore::gitignore::Gitignore;

use super::Sandbox;
use crate::places;

/// A longer file that was written counts as changed.
const MAX_COMPARED: u64 = 16 << 20;

impl Sandbox {
    /// The paths start at that directory.
    pub fn in_the_working_directory(&self, changes: Vec<Change>) -> Vec<PathBuf> {
        let (directory, grants) = (&self.directory, &self.grants);
        // Where the directory has the home or `/tmp` in it, a write there is not meant for it.
        let others =
            places::user_home().into_iter().chain(["/tmp", "/var/tmp", "/dev"].map(PathBuf::from));
        let others: Vec<PathBuf> = others.filter(|other| other.starts_with(directory)).collect();
        let is_given = |path: &Path| {
            // With its side files, such as `notes.db-wal` and `notes.json.tmp`.
            let bytes = path.as_os_str().as_encoded_bytes();
            let begins_with = |given: &PathBuf| {
                let rest = bytes.strip_prefix(given.as_os_str().as_encoded_bytes());
                matches!(rest, Some([] | [b'/' | b'.' | b'-' | b'~', ..]))
            };
            grants.named.iter().chain(&grants.intended).any(begins_with)
        };
        let counts = |change: &&Change| {
            let path = &change.path;
            let mut inner = path.ancestors().take_while(|around| around != directory);
            path.starts_with(directory)
                && !others.iter().any(|other| path.starts_with(other))
                && !is_given(path)
                && !inner.any(|part| {
                    part.ends_with(".git") || part.ends_with("__pycache__") || is_generated(part)
                })
                && !is_ignored(change)
                && !is_as_before(change)
        };
        let inside = |change: &Change| Some(change.path.strip_prefix(directory).ok()?.to_owned());
        let mut paths: Vec<PathBuf> = changes.iter().filter(counts).filter_map(inside).collect();
        paths.sort();
        paths
    }
}

fn is_ignored(Change { path, now }: &Change) -> bool {
    let is_a_directory =
        now.as_ref().and_then(|now| now.metadata().ok()).is_some_and(|now| now.is_dir());
    let lists = path.ancestors().skip(1).map(|above| above.join(".gitignore"));
    let verdict = |list: PathBuf| {
        let found = Gitignore::new(list).0;
        let found = found.matched_path_or_any_parents(path, is_a_directory);
        (!found.is_none()).then(|| found.is_ignore())
    };
    lists.filter(|list| list.is_file()).find_map(verdict).unwrap_or(false)
}

pub fn is_as_before(Change { path, now }: &Change) -> bool {
    let bytes = |file: &Location| {
        file.read(MAX_COMPARED).ok().filter(|bytes| (bytes.len() as u64) < MAX_COMPARED)
    };
    let Some((root, name)) = path.parent().zip(path.file_name()) else { return false };
    let before = Location { root: root.into(), name: name.into() };
    now.as_ref().and_then(bytes).is_some_and(|now| bytes(&before) == Some(now))
}
