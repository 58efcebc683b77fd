//! A running server's files as they were at its start, so that they can be put back between checks.

use std::collections::BTreeMap;
use std::fs::{self, Metadata};
use std::io::{self, Write};
use std::path::{Path, PathBuf};

use hallmark_sandbox::Location;
use walkdir::WalkDir;

use crate::process::Process;
use crate::sandbox::writes::is_as_before;
use crate::scratch::Files;

/// So much is held in memory. A file past it can be left alone, but not put back.
const MAX_BYTES: u64 = 8 << 20;
const MAX_ENTRIES: usize = 50_000;

/// Those in scratch, and those that the server has made in its sandbox.
pub struct SavedFiles {
    scratch: Location,
    files: BTreeMap<Location, (Metadata, Option<Content>)>,
}

enum Content {
    Directory,
    Link(PathBuf),
    Bytes(Vec<u8>),
}

/// What has come of putting the files back.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Restored {
    NothingHadChanged,
    PutBack,
    /// The server has one of them open, say, or has changed one of the user's.
    Failed,
}

impl SavedFiles {
    /// `scratch` is where we find that directory of `server`'s.
    pub fn of(scratch: &Path, server: &Process) -> Option<Self> {
        let (scratch, mut room) = (location_of(scratch)?, MAX_BYTES);
        let mut content = |file: &Location, metadata: &Metadata| match metadata.file_type() {
            kind if kind.is_dir() => Some(Content::Directory),
            kind if kind.is_symlink() => {
                fs::read_link(file.root.join(&file.name)).ok().map(Content::Link)
            }
            kind => {
                room = room.checked_sub(metadata.len()).filter(|_| kind.is_file())?;
                file.read(metadata.len()).ok().map(Content::Bytes)
            }
        };
        let saved = |(file, metadata): (Location, Metadata)| {
            let content = content(&file, &metadata);
            (file, (metadata, content))
        };
        let files = present(&scratch, server)?.into_iter().map(saved).collect();
        Some(Self { scratch, files })
    }

    pub fn restore(&self, server: &Process) -> Restored {
        self.try_to_restore(server).unwrap_or(Restored::Failed)
    }

    fn try_to_restore(&self, server: &Process) -> Option<Restored> {
        let now = present(&self.scratch, server)?;
        let is_unchanged = |file: &Location| {
            self.files.get(file).zip(now.get(file)).is_some_and(|((was, _), is)| is_same(was, is))
        };
        let stale: Vec<&Location> = now.keys().filter(|file| !is_unchanged(file)).collect();
        let missing = self.files.iter().filter(|(file, _)| !is_unchanged(file));
        let missing = missing.map(|(file, (was, content))| Some((file, was, content.as_ref()?)));
        let missing: Vec<_> = missing.collect::<Option<_>>()?;
        if stale.is_empty() && missing.is_empty() {
            return Some(Restored::NothingHadChanged);
        }
        // A database that is swapped under its connection is corrupt.
        let open = server.open_files()?;
        if stale.iter().any(|file| open.iter().any(|path| path.ends_with(&file.name))) {
            return None;
        }
        stale.iter().rev().try_for_each(|file| file.remove()).ok()?;
        missing.into_iter().try_for_each(|(file, was, content)| create(file, was, content)).ok()?;
        Some(Restored::PutBack)
    }
}

/// Puts new files in the scratch directory of a server that is running.
pub fn add(scratch: &Path, files: &Files) -> io::Result<()> {
    let Location { root, name: top } = location_of(scratch).ok_or(io::ErrorKind::InvalidInput)?;
    for (name, bytes) in files {
        let mut file = Location { root: root.clone(), name: top.clone() };
        for part in Path::new(name) {
            // Most of them are there. One that cannot be made fails the file.
            file.create_directory().ok();
            file.name.push(part);
        }
        file.create_file()?.write_all(bytes)?;
    }
    Ok(())
}

/// The server can replace scratch itself, but not the directory around it.
fn location_of(scratch: &Path) -> Option<Location> {
    Some(Location { root: scratch.parent()?.to_owned(), name: scratch.file_name()?.into() })
}

/// `None` if there are too many, or if the server has changed a file of the user's. Such a one is
/// not copied back, since it may be one that is hidden from the server.
fn present(scratch: &Location, server: &Process) -> Option<BTreeMap<Location, Metadata>> {
    let (Location { root, name }, mut files) = (scratch, BTreeMap::new());
    let walk = WalkDir::new(root.join(name)).follow_root_links(false);
    for entry in walk.into_iter().flatten().take(MAX_ENTRIES) {
        let name = entry.path().strip_prefix(root).ok()?.to_owned();
        files.insert(Location { root: root.clone(), name }, entry.metadata().ok()?);
    }
    if let Some(instance) = server.instance() {
        let root = instance.locate(Path::new("/"));
        for change in instance.changes() {
            let metadata = change.now.as_ref()?.metadata().ok()?;
            // Python renews its compiled files by itself.
            let is_compiled = change.path.iter().any(|part| part == "__pycache__");
            if metadata.is_dir() || is_compiled || is_as_before(&change) {
                continue;
            }
            change.path.symlink_metadata().err()?;
            let name = change.path.strip_prefix("/").ok()?.to_owned();
            files.insert(Location { root: root.clone(), name }, metadata);
        }
    }
    (files.len() < MAX_ENTRIES).then_some(files)
}

fn is_same(was: &Metadata, is: &Metadata) -> bool {
    let stamp = |file: &Metadata| (file.len(), file.modified().ok(), file.permissions());
    was.file_type() == is.file_type() && (!was.is_file() || stamp(was) == stamp(is))
}

fn create(file: &Location, was: &Metadata, content: &Content) -> io::Result<()> {
    match content {
        Content::Directory => file.create_directory(),
        Content::Link(target) => file.create_link(target),
        Content::Bytes(bytes) => {
            let mut created = file.create_file()?;
            created.write_all(bytes)?;
            created.set_permissions(was.permissions())?;
            created.set_modified(was.modified()?)
        }
    }
}

#[cfg(all(test, target_os = "linux", not(feature = "_portable")))]
mod tests {
    use std::time::{Duration, Instant};

    use hallmark_sandbox::Program;

    use super::*;
    use crate::process::StdoutUse;
    use crate::scratch::{Template, visible};

    #[test]
    fn files_are_put_back_unless_the_server_has_a_changed_one_open() {
        let scratch = Template::default().create().unwrap();
        let path = Path::new(&scratch.path);
        let args = ["-c", "exec 3<table.csv 4</dev/null; echo ready; cat"].map(Into::into).into();
        let env = std::env::vars_os().collect();
        let program = Program { program: "sh".into(), args, env, directory: path.into() };
        let mut server = Process::spawn(program, StdoutUse::Messages, None).unwrap();
        server.receive(Instant::now() + Duration::from_secs(60));
        let (saved, names) = (SavedFiles::of(path, &server).unwrap(), visible(path));
        let notes = fs::read(path.join("notes.txt")).unwrap();
        assert_eq!(saved.restore(&server), Restored::NothingHadChanged);

        fs::write(path.join("notes.txt"), "other").unwrap();
        fs::rename(path.join("docs"), path.join("null")).unwrap();
        std::os::unix::fs::symlink("null", path.join("docs")).unwrap();
        assert_eq!(saved.restore(&server), Restored::PutBack);
        assert_eq!((visible(path), fs::read(path.join("notes.txt")).unwrap()), (names, notes));
        assert_eq!(saved.restore(&server), Restored::NothingHadChanged);

        fs::write(path.join("table.csv"), "other").unwrap();
        assert_eq!(saved.restore(&server), Restored::Failed);
        assert_eq!(fs::read(path.join("table.csv")).unwrap(), b"other");
    }
}
