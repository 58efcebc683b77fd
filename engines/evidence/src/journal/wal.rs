//! Whether a write-ahead log still has all that was committed to it.
//!
//! SQLite takes the first bad frame of a log for a write that never finished, and drops the rest.
//! But the index that a killed process leaves beside the log has the number of committed frames,
//! until SQLite opens the database again.

use std::fs::File;
use std::io::{self, BufReader, ErrorKind, Read};
use std::os::unix::fs::{FileExt, MetadataExt};
use std::path::{Path, PathBuf};
use std::sync::Mutex;

use crate::locked;

const INDEX_VERSION: u32 = 3_007_000;

/// Its lowest bit is set in a log whose checksums are of big-endian words.
const LOG_MAGIC: u32 = 0x377F_0682;

/// What `-shm` says of the log.
#[derive(PartialEq)]
struct Index {
    committed: u32,
    /// How many of those frames are in the database too.
    copied: u32,
    /// It changes whenever the log starts over.
    salt: [[u8; 4]; 2],
}

fn beside(database: &Path, suffix: &str) -> PathBuf {
    let mut name = database.as_os_str().to_owned();
    name.push(suffix);
    name.into()
}

/// Whether commits are known to be missing from the log of `database`.
pub fn has_lost_commits(database: &Path) -> bool {
    let read_index = || Index::read(&beside(database, "-shm"));
    let Some(index) = read_index().filter(|index| index.committed > 0) else { return false };
    let log = beside(database, "-wal");
    let is_whole = match log.metadata().map(|metadata| metadata.len()) {
        Ok(1..) => File::open(&log).and_then(|log| index.is_borne_out_by(BufReader::new(log))),
        Err(cause) if cause.kind() != ErrorKind::NotFound => Err(cause),
        _ => Ok(index.copied >= index.committed),
    };
    // Any other error is SQLite's to report. A live process changes the index before it starts the
    // log over or removes it.
    is_whole.map_or_else(|cause| cause.kind() == ErrorKind::UnexpectedEof, |is_whole| !is_whole)
        && read_index() == Some(index)
}

/// Fills `start` from the index. To close that file would drop the locks that SQLite has on it for
/// this process's other connections, so it stays open until it is deleted.
fn read_start(index: &Path, start: &mut [u8]) -> io::Result<()> {
    static OPEN: Mutex<Vec<File>> = Mutex::new(Vec::new());
    let mut open = locked(&OPEN);
    open.retain(|file| file.metadata().is_ok_and(|metadata| metadata.nlink() > 0));
    let due = index.metadata()?;
    let is_it = |file: &&File| {
        file.metadata().is_ok_and(|found| (found.dev(), found.ino()) == (due.dev(), due.ino()))
    };
    if let Some(file) = open.iter().find(is_it) {
        return file.read_exact_at(start, 0);
    }
    let file = File::open(index)?;
    let read = file.read_exact_at(start, 0);
    open.push(file);
    read
}

fn words<const N: usize>(log: &mut impl Read) -> io::Result<[[u8; 4]; N]> {
    let mut words = [[0; 4]; N];
    log.read_exact(words.as_flattened_mut()).map(|()| words)
}

impl Index {
    /// `None` if there is none, or it is being written.
    fn read(path: &Path) -> Option<Self> {
        let mut start = [[0; 4]; 25];
        read_start(path, start.as_flattened_mut()).ok()?;
        let [version, _, _, _, committed, _, _, _, salt_1, salt_2, .., copied] = start;
        let is_sound =
            u32::from_ne_bytes(version) == INDEX_VERSION && start.get(..12) == start.get(12..24);
        is_sound.then(|| Self {
            committed: u32::from_ne_bytes(committed),
            copied: u32::from_ne_bytes(copied),
            salt: [salt_1, salt_2],
        })
    }

    fn is_borne_out_by(&self, mut log: impl Read) -> io::Result<bool> {
        let [summed @ .., sum_1, sum_2] = words::<8>(&mut log)?;
        let [magic, _, page_size, _, salt @ ..] = summed;
        let (magic, page_size) = (u32::from_be_bytes(magic), u32::from_be_bytes(page_size));
        let number = if magic & 1 == 1 { u32::from_be_bytes } else { u32::from_le_bytes };
        let add = |sum: [u32; 2], words: &[[u8; 4]]| {
            words.as_chunks().0.iter().fold(sum, |[one, other], [first, second]| {
                let one = one.wrapping_add(number(*first)).wrapping_add(other);
                [one, other.wrapping_add(number(*second)).wrapping_add(one)]
            })
        };
        let mut sum = add([0; 2], &summed);
        if magic & !1 != LOG_MAGIC
            || page_size > 1 << 16
            || sum.map(u32::to_be_bytes) != [sum_1, sum_2]
        {
            return Ok(false);
        }
        if salt != self.salt {
            // The index is never synced, so after a power cut it may be that of an earlier log.
            return Ok(true);
        }
        let mut page = vec![[0; 4]; page_size as usize / 4];
        for _ in 0..self.committed {
            let [summed @ .., salt_1, salt_2, sum_1, sum_2] = words::<6>(&mut log)?;
            log.read_exact(page.as_flattened_mut())?;
            sum = add(add(sum, &summed), &page);
            if [salt_1, salt_2] != salt || sum.map(u32::to_be_bytes) != [sum_1, sum_2] {
                return Ok(false);
            }
        }
        Ok(true)
    }
}
