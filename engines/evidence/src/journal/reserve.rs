//! A file that holds some disk space back, so that a revocation still fits when the disk is full.
//!
//! It is changed only under the journal's write lock, or else an ordinary write could take the
//! space that was freed for a revocation.

use std::fs::{self, File};
use std::io::{self, Read};
use std::os::unix::fs::OpenOptionsExt;
use std::path::{Path, PathBuf};

const STEP: u64 = 64 << 10;
const MOST: u64 = 16 << 20;

fn beside(journal: &Path) -> PathBuf {
    journal.with_extension("reserve")
}

/// Makes it a quarter of the journal's size: a revocation may rewrite that much of the index.
pub fn keep(journal: &Path, journal_bytes: u64) -> io::Result<()> {
    let (path, due) = (beside(journal), (STEP + journal_bytes / 4 / STEP * STEP).min(MOST));
    let held = path.metadata().map_or(0, |metadata| metadata.len());
    if held >= due {
        return Ok(());
    }
    let mut file = File::options().append(true).create(true).mode(0o600).open(path)?;
    let grown = io::copy(&mut io::repeat(0).take(due - held), &mut file);
    grown.map(drop).inspect_err(|_| drop(file.set_len(held)))
}

/// Returns whether there was one.
pub fn release(journal: &Path) -> bool {
    fs::remove_file(beside(journal)).is_ok()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_reserve_grows_with_the_journal_from_64_kib_to_16_mib() {
        let directory = tempfile::tempdir().unwrap();
        let journal = directory.path().join("span.sqlite");
        let after = |bytes| keep(&journal, bytes).and_then(|()| beside(&journal).metadata());
        let sizes = [0, 4 << 20, 0, 1 << 40].map(|bytes| after(bytes).unwrap().len());
        assert_eq!(sizes, [64 << 10, 1_088 << 10, 1_088 << 10, 16 << 20]);
        assert!(release(&journal) && !release(&journal));
    }
}
