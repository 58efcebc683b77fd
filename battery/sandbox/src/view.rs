//! Which of the machine's files a program sees.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::path::{Component, Path, PathBuf};

use serde::{Deserialize, Serialize};

/// As many links as the kernel follows in one path.
const MAX_LINKS: usize = 40;

/// The files of a sandbox. Each is at the path that it has outside, and nothing else is there.
///
/// Of the shown and hidden paths around a file, the nearest decides.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct View {
    /// These and the paths below are real: they lead through no link.
    pub(crate) shown: BTreeSet<PathBuf>,
    pub(crate) hidden: BTreeSet<PathBuf>,
    /// The links that lead to what is shown, with their targets.
    pub(crate) links: BTreeMap<PathBuf, PathBuf>,
    /// Directories that are there even if nothing in them is shown.
    pub(crate) directories: BTreeSet<PathBuf>,
    /// What the weaker sandbox copies, so that it can be written. The full one needs no copy.
    pub(crate) copied: Vec<PathBuf>,
    /// Directories of the caller's own that serve one start. Writes to them need not last.
    pub(crate) disposable: Vec<PathBuf>,
    /// Directories in which writes do last.
    pub(crate) lasting: Vec<PathBuf>,
    /// Files that the full sandbox shows with the contents of another.
    pub(crate) replaced: BTreeMap<PathBuf, PathBuf>,
}

impl View {
    /// Shows a file or a directory, and returns its real path. `None` if it is neither.
    pub fn show(&mut self, path: &Path) -> Option<PathBuf> {
        let real = path.canonicalize().ok().filter(|real| real.is_dir() || real.is_file())?;
        self.keep_links(path, 0);
        self.hidden.remove(&real);
        self.shown.insert(real.clone());
        Some(real)
    }

    /// The same, for what the program is likely to write to.
    pub fn show_for_writing(&mut self, path: &Path) -> Option<PathBuf> {
        let real = self.show(path)?;
        if !self.copied.contains(&real) {
            self.copied.push(real.clone());
        }
        Some(real)
    }

    /// Hides `path` inside what is shown, unless it is itself shown. What is shown inside it stays.
    pub fn hide(&mut self, path: &Path) {
        self.hidden.extend(path.canonicalize().ok().filter(|real| !self.shown.contains(real)));
    }

    /// Hides `path` with all that was shown inside it.
    pub fn hide_whole(&mut self, path: &Path) {
        if let Ok(real) = path.canonicalize() {
            self.shown.retain(|shown| !shown.starts_with(&real));
            self.copied.retain(|copied| !copied.starts_with(&real));
            self.hidden.insert(real);
        }
    }

    /// Lets the program write in a directory at `path`, without showing what is there.
    pub fn add_directory(&mut self, path: &Path) {
        self.keep_links(path, 0);
        self.directories.insert(path.canonicalize().unwrap_or_else(|_| path.to_owned()));
    }

    /// Adds a directory that the caller has made for one start, by its real path. The full
    /// sandbox shows nothing else of its parent.
    pub fn add_disposable(&mut self, path: &Path) {
        self.disposable.push(path.to_owned());
    }

    /// Adds a directory in which the program's writes last, by its real path.
    pub fn add_lasting(&mut self, path: &Path) {
        self.lasting.push(path.to_owned());
    }

    /// Gives a file that is shown the `contents` of another. The weaker sandbox cannot do that.
    pub fn replace(&mut self, path: &Path, contents: &Path) {
        let real = path.canonicalize().ok().filter(|real| real.is_file() && self.shows(real));
        self.replaced.extend(real.map(|real| (real, contents.to_owned())));
    }

    /// The same for a file that need not exist outside, by its real path.
    pub fn add_file(&mut self, path: &Path, contents: &Path) {
        self.replaced.insert(path.to_owned(), contents.to_owned());
    }

    /// Whether the program sees what is at this real path.
    pub fn shows(&self, path: &Path) -> bool {
        path.ancestors()
            .find(|around| self.shown.contains(*around) || self.hidden.contains(*around))
            .is_some_and(|nearest| self.shown.contains(nearest))
    }

    /// The paths that the weaker sandbox puts elsewhere: see [`crate::Layer::prefix`].
    pub fn copied(&self) -> &[PathBuf] {
        &self.copied
    }

    /// Whether something that the program sees lies below `path`.
    pub(crate) fn leads_on(&self, path: &Path) -> bool {
        let own = self.disposable.iter().chain(&self.lasting).chain(&self.directories);
        own.chain(&self.shown).chain(self.links.keys()).any(|inner| inner.starts_with(path))
    }

    /// The shown paths that are not shown by one around them.
    pub(crate) fn roots(&self) -> impl Iterator<Item = &PathBuf> {
        self.shown.iter().filter(|path| !path.parent().is_some_and(|parent| self.shows(parent)))
    }

    fn keep_links(&mut self, path: &Path, followed: usize) {
        let mut real = PathBuf::new();
        for component in path.components() {
            if component == Component::ParentDir {
                self.directories.insert(real.clone());
                real.pop();
                continue;
            }
            let next = real.join(component);
            match fs::read_link(&next) {
                Ok(target) if followed < MAX_LINKS => {
                    self.keep_links(&real.join(&target), followed + 1);
                    real = next.canonicalize().unwrap_or_else(|_| next.clone());
                    self.links.insert(next, target);
                }
                _ => real = next,
            }
        }
    }
}

/// The entries of a directory, in order. One that cannot be read has none.
pub(crate) fn entries(directory: &Path) -> Vec<PathBuf> {
    let listed = fs::read_dir(directory).into_iter().flatten().flatten();
    let mut paths: Vec<PathBuf> = listed.map(|entry| entry.path()).collect();
    paths.sort();
    paths
}

/// Where the absolute `path` is in a tree that starts at `root`.
pub(crate) fn under(root: &Path, path: &Path) -> PathBuf {
    root.join(path.strip_prefix("/").unwrap_or(path))
}

#[cfg(test)]
mod tests {
    use std::os::unix::fs::symlink;

    use super::*;

    #[test]
    fn the_nearest_rule_decides_and_links_on_the_way_are_kept() {
        let temporary = tempfile::tempdir().unwrap();
        let root = temporary.path().canonicalize().unwrap();
        fs::create_dir_all(root.join("home/runtime/bin")).unwrap();
        fs::create_dir_all(root.join("keys/inner")).unwrap();
        symlink("home/runtime", root.join("current")).unwrap();
        let mut view = View::default();
        for path in ["", "current/bin", "keys/inner"] {
            view.show(&root.join(path)).unwrap();
        }
        view.hide(&root.join("home"));
        view.hide_whole(&root.join("keys"));
        let shown = ["other", "home/runtime", "home/runtime/bin/node", "keys/inner"]
            .map(|path| view.shows(&root.join(path)));
        assert_eq!(shown, [true, false, true, false]);
        assert_eq!(view.links[&root.join("current")], Path::new("home/runtime"));
        assert_eq!(Vec::from_iter(view.roots()), [&root, &root.join("home/runtime/bin")]);
    }
}
