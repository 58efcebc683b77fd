//! Tells whether a server has read the user's own files in its working directory or its project.

use std::collections::BTreeSet;
use std::path::PathBuf;

use hallmark_sandbox::{Opened, is_generated};
use walkdir::{DirEntry, WalkDir};

use super::grants::Grants;
use super::runtimes::is_code;

/// Each directory is watched anew at each start.
const MAX_DIRECTORIES: usize = 1_000;
const MAX_FILES: usize = 50_000;

/// What is there before the run.
#[derive(Default)]
pub struct UserFiles {
    pub directories: Vec<PathBuf>,
    data: BTreeSet<String>,
    code: BTreeSet<String>,
    /// The directories that have some code in them, and those that have some data.
    with_code: BTreeSet<PathBuf>,
    with_data: BTreeSet<PathBuf>,
}

impl UserFiles {
    /// `None` if there are too many to watch.
    pub fn list(grants: &Grants) -> Option<Self> {
        let is_watched = |entry: &DirEntry| {
            // Nothing in a repository is read without its `HEAD`.
            let is_deep_in_git =
                entry.path().parent().is_some_and(|parent| parent.ends_with(".git"));
            grants.view.shows(entry.path())
                && !(entry.file_type().is_dir() && (is_generated(entry.path()) || is_deep_in_git))
        };
        let is_installed = |root: &&PathBuf| root.iter().any(|part| part == "node_modules");
        let roots = grants.mixed.iter().filter(|root| !is_installed(root));
        let mut files = Self::default();
        let walk = |root| WalkDir::new(root).into_iter().filter_entry(is_watched);
        for entry in roots.flat_map(walk).flatten() {
            let name = entry.file_name().to_string_lossy().into_owned();
            let (is_a_directory, is_code) = (entry.file_type().is_dir(), is_code(entry.path()));
            let kind = if is_code { &mut files.with_code } else { &mut files.with_data };
            kind.extend(entry.path().parent().filter(|_| !is_a_directory).map(PathBuf::from));
            match (is_a_directory, is_code) {
                (true, _) => files.directories.push(entry.into_path()),
                (false, true) => drop(files.code.insert(name)),
                (false, false) => drop(files.data.insert(name)),
            }
            if files.directories.len() > MAX_DIRECTORIES || files.data.len() > MAX_FILES {
                return None;
            }
        }
        Some(files)
    }

    /// Whether what was `opened` is the user's data. `request` is the one in progress, if the server
    /// has started. A runtime lists the directories of its code as it starts, and reads code at any time.
    pub fn is_data(&self, opened: &Opened, request: Option<&str>) -> bool {
        match opened {
            Opened::Directory(place) => self.directories.get(*place).is_some_and(|directory| {
                let is_of_code = self.with_code.iter().any(|inner| inner.starts_with(directory));
                self.with_data.contains(directory) && (request.is_some() || !is_of_code)
            }),
            Opened::File(name) if self.code.contains(name) => {
                request.is_some_and(|text| text.contains(name))
            }
            Opened::File(name) => self.data.contains(name),
            Opened::Unknown => true,
        }
    }
}
