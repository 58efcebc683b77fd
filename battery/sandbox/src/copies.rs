//! The weaker sandbox's throw-away layer: copies of what the program may write to.
//!
//! They lie under one directory, each at its own path, so that a relative path leads where it does
//! outside. What is not copied is a link to the original, which can only be read.

use std::collections::{BTreeMap, VecDeque};
use std::fs::{self, File, Metadata};
use std::io;
use std::os::unix::fs::{MetadataExt, symlink};
use std::path::{Path, PathBuf};

use crate::View;
use crate::view::{entries, under};

/// The copies are made for each start, so they have to be small.
const MAX_ENTRIES: usize = 4_000;
const MAX_BYTES: u64 = 64 << 20;

/// A longer path might not fit the system's limit with the copies' root before it.
const MAX_PATH: usize = 2_048;

/// Whether `path` is a directory of dependencies or of build output. Those are large, and are not copied.
pub fn is_generated(path: &Path) -> bool {
    path.ends_with("node_modules")
        || ["pyvenv.cfg", "CACHEDIR.TAG"].iter().any(|sign| path.join(sign).exists())
}

/// Changes whenever a file is written or replaced.
pub type Stamp = (u64, u64, i64, i64);

pub fn stamp(metadata: &Metadata) -> Stamp {
    match metadata.is_dir() {
        true => Stamp::default(),
        false => (metadata.ino(), metadata.len(), metadata.mtime(), metadata.mtime_nsec()),
    }
}

pub struct Copies {
    pub root: PathBuf,
    /// All that was made, by the path that it stands for.
    pub made: BTreeMap<PathBuf, Stamp>,
    /// Something was left as a link because of the limits.
    pub is_partial: bool,
    bytes: u64,
}

impl Copies {
    pub fn make(view: &View, root: PathBuf) -> io::Result<Self> {
        let mut copies = Self { root, made: BTreeMap::new(), is_partial: false, bytes: 0 };
        // Breadth first, so that the limits cut off what is deepest.
        let mut queue = VecDeque::new();
        let mut wanted: Vec<&PathBuf> = view.copied.iter().chain(&view.directories).collect();
        wanted.sort();
        for path in wanted.iter().flat_map(|path| path.ancestors()) {
            let is_new = !copies.made.contains_key(path);
            if is_new && !path.is_file() {
                copies.add_directory(path)?;
            }
            if is_new && view.shows(path) {
                queue.extend(if path.is_file() { vec![path.to_owned()] } else { entries(path) });
            }
        }
        queue.extend(view.roots().chain(view.links.keys()).cloned());
        while let Some(path) = queue.pop_front() {
            let is_seen = view.shows(&path) || view.links.contains_key(&path);
            let is_due =
                is_seen && !copies.made.contains_key(&path) && path.as_os_str().len() <= MAX_PATH;
            if is_due && copies.add(view, &path)? {
                queue.extend(entries(&path));
            }
        }
        Ok(copies)
    }

    fn add_directory(&mut self, path: &Path) -> io::Result<()> {
        fs::create_dir_all(under(&self.root, path))?;
        self.made.extend(path.ancestors().map(|made| (made.to_owned(), Stamp::default())));
        Ok(())
    }

    /// Returns whether it has made a directory, which is yet to be filled.
    fn add(&mut self, view: &View, path: &Path) -> io::Result<bool> {
        let (Ok(metadata), Some(parent)) = (path.symlink_metadata(), path.parent()) else {
            return Ok(false);
        };
        let is_link = |around: &Path| self.made.get(around).is_some_and(|made| made.0 != 0);
        if parent.ancestors().any(is_link) {
            return Ok(false);
        }
        if !self.made.contains_key(parent) {
            self.add_directory(parent)?;
        }
        let is_copied = |around: &Path| view.copied.iter().any(|copied| copied == around);
        let is_wanted = path.ancestors().any(is_copied)
            && !path.ancestors().take_while(|around| !is_copied(around)).any(is_generated);
        let fits = self.made.len() < MAX_ENTRIES && self.bytes + metadata.len() <= MAX_BYTES;
        self.is_partial |= is_wanted && !fits;
        let copy = under(&self.root, path);
        if let Ok(target) = fs::read_link(path) {
            symlink(if target.is_absolute() { under(&self.root, &target) } else { target }, &copy)?;
        } else if is_wanted && fits && metadata.is_dir() {
            return self.add_directory(path).map(|()| true);
        } else if is_wanted && fits && metadata.is_file() && copy_file(path, &copy).is_ok() {
            self.bytes += metadata.len();
        } else {
            fs::remove_file(&copy).ok();
            symlink(path, &copy)?;
        }
        self.made.insert(path.to_owned(), stamp(&copy.symlink_metadata()?));
        Ok(false)
    }
}

/// It keeps the time, by which Python and git tell whether a file has changed.
pub fn copy_file(from: &Path, to: &Path) -> io::Result<()> {
    fs::copy(from, to)?;
    File::open(to)?.set_modified(from.metadata()?.modified()?)
}
