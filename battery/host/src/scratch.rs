//! The fresh directory that each start of the server gets.

use std::collections::BTreeSet;
use std::os::unix::fs::symlink;
use std::path::{Path, PathBuf};
use std::{fs, io};

use hallmark_core::scratch::{Contents, DATABASE};
use hallmark_core::text::words;
use hallmark_evidence::Digest;

use crate::samples;
use crate::temporary::Temporary;

/// A fixture is copied for every start, so it has to be small.
const MAX_FIXTURE_ENTRIES: usize = 10_000;
const MAX_FIXTURE_BYTES: u64 = 256 << 20;

/// How many of a fixture's files, and how many of its directories, inputs refer to.
const MAX_NAMED: usize = 8;

/// How many entries are looked at, to see what a call has made or changed.
const MAX_VISIBLE: usize = 2 * MAX_FIXTURE_ENTRIES;

const DEFAULT_FILES: [(&str, &[u8]); 5] = [
    ("notes.txt", b"hello\nsecond line\nthird line\n"),
    ("data.json", b"{\"name\": \"hello\", \"count\": 3}\n"),
    ("table.csv", b"name,count\nhello,3\nworld,5\n"),
    ("image.png", CHEQUER),
    ("docs/guide.md", b"# Guide\n\nhello\n"),
];

/// Two black pixels and two white.
const CHEQUER: &[u8] = b"\x89PNG\r\n\x1a\n\
    \0\0\0\rIHDR\0\0\0\x02\0\0\0\x02\x08\0\0\0\0W\xddR\xf8\
    \0\0\0\x0cIDATx\x9cc`\xf8\x0f\x84\0\x06\0\x01\xff\x93\xd1\xe4\x89\
    \0\0\0\0IEND\xaeB`\x82";

/// Each is a path in scratch, and what the file holds.
pub type Files = Vec<(String, Vec<u8>)>;

enum Entry {
    Directory,
    Copy(PathBuf),
    Bytes(Vec<u8>),
    Link(PathBuf),
}

/// What every scratch directory is filled with.
pub struct Template {
    entries: Vec<(PathBuf, Entry)>,
    /// Of the fixture's names and contents, if there is a fixture.
    pub digest: Option<Digest>,
}

/// Removed, with all in it, when dropped.
pub struct Scratch {
    _directory: Temporary,
    pub path: String,
}

impl Default for Template {
    fn default() -> Self {
        let files = DEFAULT_FILES.map(|(name, bytes)| (name.into(), Entry::Bytes(bytes.into())));
        let entries = [("docs".into(), Entry::Directory)].into_iter().chain(files).collect();
        Self { entries, digest: None }
    }
}

impl Template {
    pub fn of_fixture(fixture: &Path) -> io::Result<Self> {
        let root = fixture.canonicalize()?;
        if !root.is_dir() {
            return Err(io::Error::other("it is not a directory"));
        }
        let (mut entries, mut bytes) = (Vec::new(), 0);
        let mut walk = ignore::WalkBuilder::new(&root);
        for found in walk.standard_filters(false).sort_by_file_name(Ord::cmp).build().skip(1) {
            let path = found.map_err(io::Error::other)?.into_path();
            let name = path.strip_prefix(&root).map_err(io::Error::other)?.to_owned();
            let metadata = path.symlink_metadata()?;
            bytes += metadata.len();
            if entries.len() >= MAX_FIXTURE_ENTRIES || bytes > MAX_FIXTURE_BYTES {
                return Err(io::Error::other(format!(
                    "it is past the limit of {MAX_FIXTURE_ENTRIES} entries or {} MiB",
                    MAX_FIXTURE_BYTES >> 20
                )));
            }
            let stays_inside = |target: &PathBuf| {
                target.is_relative()
                    && path.canonicalize().is_ok_and(|real| real.starts_with(&root))
            };
            let entry = match fs::read_link(&path).ok().filter(stays_inside) {
                Some(target) => Entry::Link(target),
                None if metadata.is_dir() => Entry::Directory,
                None if metadata.is_file() => Entry::Copy(path),
                None => {
                    return Err(io::Error::other(format!(
                        "{} is not a file, a directory or a relative link inside it",
                        name.display()
                    )));
                }
            };
            entries.push((name, entry));
        }
        let mut listing = Vec::new();
        for (name, entry) in &entries {
            let content = match entry {
                Entry::Copy(path) => Digest::of_reader(fs::File::open(path)?)?.to_string(),
                Entry::Link(target) => format!("-> {}", target.display()),
                Entry::Directory | Entry::Bytes(_) => "/".to_owned(),
            };
            listing.push([name.to_string_lossy().into_owned(), content]);
        }
        Ok(Self { entries, digest: Some(Digest::of(&listing).map_err(io::Error::other)?) })
    }

    pub fn add(&mut self, name: &str, text: String) {
        self.entries.push((name.into(), Entry::Bytes(text.into())));
    }

    /// Makes scratch a git repository, and puts a SQLite database in it, if these `texts` about the
    /// server ask for them. A fixture of the user's stays as it is. Returns the new files.
    pub fn add_samples<'t>(&mut self, texts: impl Iterator<Item = &'t str>) -> io::Result<Files> {
        let said: BTreeSet<String> =
            texts.filter(|_| self.digest.is_none()).flat_map(words).collect();
        let says = |signs: &[&str]| signs.iter().any(|sign| said.contains(*sign));
        let has = |name: &str| self.entries.iter().any(|(known, _)| known.starts_with(name));
        let mut files = Vec::new();
        if says(&["git", "repo", "repository"]) && !has(".git") {
            let mut tracked = DEFAULT_FILES.to_vec();
            tracked.retain(|(name, _)| !name.contains('/'));
            tracked.sort_unstable();
            files.extend(samples::repository(&tracked));
        }
        if says(&["sqlite", "sqlite3", "db", "database"]) && !has(DATABASE) {
            files.push((DATABASE.into(), samples::database()?));
        }
        let entry = |(name, bytes): &(String, Vec<u8>)| (name.into(), Entry::Bytes(bytes.clone()));
        self.entries.extend(files.iter().map(entry));
        Ok(files)
    }

    pub fn create(&self) -> io::Result<Scratch> {
        let directory = Temporary::new()?;
        let root = directory.path.clone();
        for (name, entry) in &self.entries {
            let path = root.join(name);
            match entry {
                Entry::Directory => fs::create_dir(path)?,
                Entry::Copy(source) => drop(fs::copy(source, path)?),
                Entry::Bytes(bytes) => {
                    path.parent().map_or(Ok(()), fs::create_dir_all)?;
                    fs::write(path, bytes)?;
                }
                Entry::Link(target) => symlink(target, path)?,
            }
        }
        let not_text = |_| io::Error::other("the temporary directory's path is not UTF-8");
        let path = root.into_os_string().into_string().map_err(not_text)?;
        Ok(Scratch { _directory: directory, path })
    }

    /// What is visible in the scratch directory at `path`, and was not put there by this.
    pub fn additions(&self, path: &Path) -> Vec<String> {
        let own: BTreeSet<&Path> = self.entries.iter().map(|(name, _)| name.as_path()).collect();
        visible(path).into_iter().filter(|name| !own.contains(Path::new(name))).collect()
    }

    pub fn contents(&self, typical_path: String, is_named: bool) -> Contents {
        let named = |directories: bool| {
            let is_of_kind = |entry: &Entry| matches!(entry, Entry::Directory) == directories;
            let of_kind = self.entries.iter().filter(|(_, entry)| is_of_kind(entry));
            let mut names: Vec<&str> = of_kind.filter_map(|(name, _)| name.to_str()).collect();
            // What is hidden is some program's own, such as a repository's.
            if names.iter().any(|name| !name.starts_with('.')) || directories {
                names.retain(|name| !name.starts_with('.'));
            }
            names.sort_by_key(|name| name.matches('/').count());
            names.into_iter().take(MAX_NAMED).map(str::to_owned).collect()
        };
        let has_a_repository = self.entries.iter().any(|(name, _)| name.starts_with(".git"));
        let (files, directories) = (named(false), named(true));
        Contents { typical_path, is_named, has_a_repository, files, directories }
    }
}

/// The names of the first entries under `path` that are not hidden, in order.
pub fn visible(path: &Path) -> Vec<String> {
    let mut walk = ignore::WalkBuilder::new(path);
    let entries = walk.standard_filters(false).hidden(true).sort_by_file_name(Ord::cmp).build();
    let name =
        |entry: ignore::DirEntry| Some(entry.path().strip_prefix(path).ok()?.to_str()?.to_owned());
    entries.skip(1).flatten().filter_map(name).take(MAX_VISIBLE).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn inputs_use_8_files_and_8_directories_the_shallowest_first() {
        // By name, the one file and the one directory that are deep would come first.
        let named = |count: usize| {
            let fixture = tempfile::tempdir().unwrap();
            for number in 1..count {
                fs::create_dir(fixture.path().join(format!("d{number}"))).unwrap();
                fs::write(fixture.path().join(format!("f{number}")), "").unwrap();
            }
            fs::create_dir(fixture.path().join("d1/d")).unwrap();
            fs::write(fixture.path().join("d1/f"), "").unwrap();
            let contents =
                Template::of_fixture(fixture.path()).unwrap().contents(String::new(), true);
            [contents.files.join(" "), contents.directories.join(" ")]
        };
        assert_eq!(named(8), ["f1 f2 f3 f4 f5 f6 f7 d1/f", "d1 d2 d3 d4 d5 d6 d7 d1/d"]);
        assert_eq!(named(9), ["f1 f2 f3 f4 f5 f6 f7 f8", "d1 d2 d3 d4 d5 d6 d7 d8"]);
    }
}
