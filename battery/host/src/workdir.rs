//! Snapshots of the working directory, to see what a run changed in it.

use std::collections::{BTreeMap, BTreeSet};
use std::fs::{self, File, Metadata};
use std::os::fd::AsFd;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use hallmark_evidence::Digest;

use crate::ServerOptions;

/// Past these a snapshot would take longer than the run.
const MAX_ENTRIES: usize = 20_000;
const MAX_BYTES: u64 = 256 << 20;

#[derive(Clone, Debug, PartialEq, Eq)]
struct State {
    content: Option<Digest>,
    written: Option<SystemTime>,
}

pub struct Snapshot(BTreeMap<PathBuf, State>);

impl Snapshot {
    /// Of the server's directory without our outputs, scratch directories, `.git` and ignored files.
    /// The error says why there is none.
    pub fn take(options: &ServerOptions) -> Result<Self, String> {
        let unreadable = |cause| format!("the working directory cannot be read: {cause}");
        let own = std::env::current_dir().map_err(unreadable)?;
        let root = options.directory.as_ref().unwrap_or(&own).canonicalize().map_err(unreadable)?;
        let outputs = options.own_outputs.iter().map(|path| own.join(path));
        let left_out = Vec::from_iter(outputs.map(|path| path.canonicalize().unwrap_or(path)));
        let temporary = std::env::temp_dir().canonicalize().ok();
        let watched = move |entry: &ignore::DirEntry| {
            let scratch = entry.path().parent() == temporary.as_deref()
                && entry.file_name().as_encoded_bytes().starts_with(b"hallmark-");
            !scratch
                && entry.file_name() != ".git"
                && !left_out.iter().any(|path| path == entry.path())
        };
        let own_output = [identity(std::io::stdout()), identity(std::io::stderr())];
        let (mut entries, mut bytes) = (Vec::new(), 0);
        let mut walk = ignore::WalkBuilder::new(&root);
        walk.hidden(false).require_git(false).filter_entry(watched);
        for entry in walk.build().skip(1).flatten() {
            let Ok(metadata) = entry.metadata() else { continue };
            bytes += metadata.len();
            if entries.len() >= MAX_ENTRIES || bytes > MAX_BYTES {
                return Err(format!(
                    "the working directory is past the bound of {MAX_ENTRIES} entries or {} MiB",
                    MAX_BYTES >> 20
                ));
            }
            if !own_output.contains(&Some((metadata.dev(), metadata.ino()))) {
                entries.push((entry.into_path(), metadata));
            }
        }
        let named = |(path, metadata): (PathBuf, Metadata)| {
            Some((path.strip_prefix(&root).ok()?.to_owned(), state(&path, &metadata)))
        };
        Ok(Self(entries.into_iter().filter_map(named).collect()))
    }

    #[expect(clippy::len_without_is_empty, reason = "it is only ever counted")]
    pub fn len(&self) -> usize {
        self.0.len()
    }

    pub fn holds(&self, path: &Path) -> bool {
        self.0.contains_key(path)
    }

    /// What was added, removed or given other bytes since `earlier`.
    pub fn changed_since(&self, earlier: &Self) -> BTreeSet<PathBuf> {
        self.differences(earlier, |state| state.content)
    }

    /// That, and what was written again with the same bytes.
    pub fn touched_since(&self, earlier: &Self) -> BTreeSet<PathBuf> {
        self.differences(earlier, State::clone)
    }

    fn differences<T: PartialEq>(
        &self,
        earlier: &Self,
        key: impl Fn(&State) -> T,
    ) -> BTreeSet<PathBuf> {
        let differs =
            |path: &&PathBuf| self.0.get(*path).map(&key) != earlier.0.get(*path).map(&key);
        self.0.keys().chain(earlier.0.keys()).filter(differs).cloned().collect()
    }
}

fn state(path: &Path, metadata: &Metadata) -> State {
    let content = match fs::read_link(path) {
        Ok(target) => Some(Digest::of_bytes(target.as_os_str().as_encoded_bytes())),
        Err(_) if metadata.is_file() => File::open(path).and_then(Digest::of_reader).ok(),
        Err(_) => None,
    };
    State { content, written: metadata.modified().ok().filter(|_| !metadata.is_dir()) }
}

/// Where our own output goes, which may be a log file in this very directory.
fn identity(stream: impl AsFd) -> Option<(u64, u64)> {
    let metadata = File::from(stream.as_fd().try_clone_to_owned().ok()?).metadata().ok()?;
    Some((metadata.dev(), metadata.ino()))
}
