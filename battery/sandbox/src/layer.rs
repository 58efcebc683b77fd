//! The throw-away layer as the caller sees it: where a program's files are, and what it has changed.

use std::collections::BTreeSet;
use std::fs::Metadata;
use std::os::fd::OwnedFd;
use std::os::unix::fs::FileTypeExt;
use std::path::{Path, PathBuf};

use walkdir::WalkDir;

use crate::Location;
use crate::copies::{Copies, stamp};
use crate::view::{entries, under};

/// So many entries of a layer are looked at.
const MAX_ENTRIES: usize = 50_000;

/// What a program has written. It can still be read after the program has ended.
#[derive(Default)]
pub struct Layer(pub(crate) Kind);

#[derive(Default)]
pub(crate) enum Kind {
    /// The program writes to the machine's own files.
    #[default]
    None,
    Copies(Copies),
    Overlays {
        /// The sandbox's root directory.
        root: PathBuf,
        /// Each overlay's upper directory, which holds what was written, and where it is mounted.
        uppers: Vec<(PathBuf, PathBuf)>,
        /// The directory around each disposable one, and that one's path in the sandbox.
        disposable: Vec<(PathBuf, PathBuf)>,
        /// The paths above lead through these.
        _descriptors: Vec<OwnedFd>,
    },
}

/// A file or directory that the program has made, written or removed.
#[derive(Debug)]
pub struct Change {
    /// Its path on the machine, where nothing has changed.
    pub path: PathBuf,
    /// Where it is in the layer. `None` if it was removed.
    pub now: Option<Location>,
}

impl Layer {
    /// Where the caller finds what the program has at `path`.
    pub fn locate(&self, path: &Path) -> PathBuf {
        match &self.0 {
            Kind::Copies(copies) if copies.made.contains_key(path) => under(&copies.root, path),
            Kind::Overlays { root, disposable, .. } => {
                let own = disposable.iter().find(|(_, mounted)| mounted == path);
                own.map_or_else(
                    || under(root, path),
                    |(around, _)| around.join(path.file_name().unwrap_or_default()),
                )
            }
            _ => path.to_owned(),
        }
    }

    /// In the weaker sandbox, what the program has to put before a path to reach its copy.
    pub fn prefix(&self) -> Option<&Path> {
        match &self.0 {
            Kind::Copies(copies) => Some(&copies.root),
            _ => None,
        }
    }

    /// Whether something was too large to copy, so that the program can only read it.
    pub fn is_partial(&self) -> bool {
        matches!(&self.0, Kind::Copies(copies) if copies.is_partial)
    }

    /// All that has changed outside the disposable directories.
    pub fn changes(&self) -> Vec<Change> {
        match &self.0 {
            Kind::None => Vec::new(),
            Kind::Copies(copies) => in_copies(copies),
            Kind::Overlays { uppers, .. } => {
                uppers.iter().flat_map(|(upper, mounted)| in_upper(upper, mounted)).collect()
            }
        }
    }
}

fn walk(root: &Path) -> impl Iterator<Item = (Location, Metadata)> {
    let located = move |entry: walkdir::DirEntry| {
        let name = entry.path().strip_prefix(root).ok()?.to_owned();
        Some((Location { root: root.to_owned(), name }, entry.metadata().ok()?))
    };
    WalkDir::new(root).min_depth(1).into_iter().flatten().take(MAX_ENTRIES).filter_map(located)
}

fn in_copies(copies: &Copies) -> Vec<Change> {
    let (mut changes, mut present) = (Vec::new(), BTreeSet::from([PathBuf::from("/")]));
    for (location, metadata) in walk(&copies.root) {
        let path = Path::new("/").join(&location.name);
        if copies.made.get(&path) != Some(&stamp(&metadata)) {
            changes.push(Change { path: path.clone(), now: Some(location) });
        }
        present.insert(path);
    }
    let is_gone = |path: &&PathBuf| {
        !present.contains(*path) && under(&copies.root, path).symlink_metadata().is_err()
    };
    let gone = copies.made.keys().filter(is_gone);
    changes.extend(gone.map(|path| Change { path: path.clone(), now: None }));
    changes
}

fn in_upper(upper: &Path, mounted: &Path) -> Vec<Change> {
    let mut changes = Vec::new();
    for (location, metadata) in walk(upper) {
        let (path, inside) = (mounted.join(&location.name), upper.join(&location.name));
        if metadata.file_type().is_char_device() {
            // That is how an overlay marks what was removed.
            changes.push(Change { path, now: None });
        } else if !metadata.is_dir() || !path.is_dir() {
            changes.push(Change { path, now: Some(location) });
        } else if rustix::fs::lgetxattr(&inside, "user.overlay.opaque", &mut [0_u8; 1]).is_ok() {
            // The directory was removed and made again.
            let is_gone = |old: &PathBuf| {
                old.file_name().is_some_and(|name| inside.join(name).symlink_metadata().is_err())
            };
            let gone = entries(&path).into_iter().filter(is_gone);
            changes.extend(gone.map(|path| Change { path, now: None }));
        }
    }
    changes
}
