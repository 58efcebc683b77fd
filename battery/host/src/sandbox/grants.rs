//! Decides which of the user's files a server sees.

use std::path::{Path, PathBuf};

use hallmark_sandbox::View;

use super::runtimes::{self, Needs, SYSTEM, SYSTEM_SECRETS, entries};
use crate::command::Command;
use crate::places;

/// Nothing is shown from these: the sandbox has its own.
pub const KERNEL: [&str; 3] = ["/proc", "/sys", "/dev"];

#[derive(Clone, Default)]
pub struct Grants {
    pub view: View,
    /// The user's data that the command names, by real path.
    pub named: Vec<PathBuf>,
    /// The paths that it names and that do not exist yet.
    pub intended: Vec<PathBuf>,
    /// The working directory and the server's projects, where its code may lie among the user's data.
    pub mixed: Vec<PathBuf>,
}

impl Grants {
    /// The system and the installed runtimes, and an empty home.
    pub fn basic(command: &Command) -> Self {
        let mut grants = Self::default();
        for path in SYSTEM {
            grants.view.show(Path::new(path));
        }
        runtimes::installed(command).iter().for_each(|path| grants.show(path));
        for path in std::env::home_dir().iter().chain([&command.directory, &"/tmp".into()]) {
            grants.view.add_directory(path);
        }
        grants
    }

    /// Adds a program or a script, with its runtime and its project.
    pub fn add_program(&mut self, command: &Command, path: &Path) {
        let mut needs = Needs::default();
        needs.add(command, path);
        needs.read.iter().for_each(|path| self.show(path));
        for project in &needs.projects {
            self.add_mixed(project);
            if is_too_wide(project) {
                // The script lies loose among other things, and may import what lies beside it.
                let is_alike = |other: &PathBuf| {
                    other.extension().is_some() && other.extension() == path.extension()
                };
                entries(project).filter(is_alike).for_each(|other| self.show(&other));
            }
        }
    }

    /// Adds what a launcher has installed in `directory`. The server may write beside its own code.
    pub fn add_package(&mut self, directory: &Path, program: Option<&Path>) {
        self.view.show(directory);
        let real = program.and_then(|program| program.canonicalize().ok()).unwrap_or_default();
        let is_inside = |above: &&Path| above.starts_with(directory) && *above != directory;
        let mut inside = real.ancestors().take_while(is_inside);
        if let Some(package) = inside.find(|above| runtimes::is_project(above)) {
            self.view.show_for_writing(package);
        }
    }

    /// Adds a directory that holds code, and perhaps more.
    pub fn add_mixed(&mut self, directory: &Path) {
        let real = self.is_showable(directory).then(|| self.view.show_for_writing(directory));
        self.mixed.extend(real.flatten().filter(|real| !self.mixed.contains(real)));
    }

    /// Adds a path that the user has given the server, if it is one.
    pub fn add_named(&mut self, command: &Command, path: &Path) {
        let Ok(real) = path.canonicalize() else {
            let parent = path.parent().and_then(|parent| parent.canonicalize().ok());
            let parent = parent.filter(|parent| !is_of_the_kernel(parent));
            if let Some((parent, name)) = parent.zip(path.file_name()) {
                self.view.add_directory(&parent);
                // A bare word, such as `stdio`, is no file.
                let is_a_path =
                    parent != command.directory || name.as_encoded_bytes().contains(&b'.');
                self.intended.extend(is_a_path.then(|| parent.join(name)));
            }
            return;
        };
        let is_of_the_system =
            ["/usr", "/lib", "/bin"].iter().any(|system| real.starts_with(system));
        if real.parent().is_none() || is_of_the_kernel(&real) {
        } else if real.is_file() && runtimes::is_code(&real) {
            self.add_program(command, path);
        } else if is_of_the_system && real.is_dir() && real.components().count() <= 3 {
            self.view.show(path);
        } else if let Some(real) = self.view.show_for_writing(path) {
            self.named.push(real);
        }
    }

    /// Hides what no server may see. It comes last, since it wins over all that was shown.
    pub fn hide_secrets(&mut self, more: &[PathBuf]) {
        if let Some(home) = places::user_home() {
            // Keys and tokens lie in the home's hidden files, which were not meant when it was named.
            let is_hidden = |path: &PathBuf| {
                path.file_name().is_some_and(|name| name.as_encoded_bytes().starts_with(b"."))
            };
            let private = match self.named.iter().any(|named| home.starts_with(named)) {
                true => entries(&home).filter(|path| is_hidden(path)).collect(),
                false => vec![home],
            };
            private.iter().for_each(|path| self.view.hide(path));
        }
        let system = SYSTEM_SECRETS.iter().map(PathBuf::from);
        for path in system.chain(places::hallmark_homes()).chain(more.iter().cloned()) {
            self.view.hide_whole(&path);
        }
        self.named.retain(|named| self.view.shows(named));
    }

    pub fn show(&mut self, path: &Path) {
        if self.is_showable(path) {
            self.view.show(path);
        }
    }

    fn is_showable(&self, path: &Path) -> bool {
        path.canonicalize().is_ok_and(|real| !is_too_wide(&real) && !is_of_the_kernel(&real))
    }
}

/// The home is shown only if the user names it, and so is a directory that all programs share.
pub fn is_too_wide(real: &Path) -> bool {
    let shared = ["/", "/home", "/tmp", "/var", "/run", "/mnt", "/media"];
    shared.map(Path::new).contains(&real) || places::user_home().is_some_and(|home| real == home)
}

/// A project may well lie in `/dev/shm`.
fn is_of_the_kernel(real: &Path) -> bool {
    KERNEL.iter().any(|kernel| real.starts_with(kernel))
        && !real.parent().is_some_and(|parent| parent.starts_with("/dev/shm"))
}
