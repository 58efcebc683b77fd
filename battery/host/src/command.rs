//! The command that starts a server, and the files that it names.

use std::ffi::{OsStr, OsString};
use std::path::{Path, PathBuf};

use crate::places;

/// `{scratch}` and `{port}` are still in it.
#[derive(Clone, Debug, Default)]
pub struct Command {
    pub program: OsString,
    pub args: Vec<OsString>,
    /// The variables that the user gave.
    pub env: Vec<(String, String)>,
    /// Where it starts, by its real path.
    pub directory: PathBuf,
    /// A directory of programs that goes before the rest of `PATH`.
    pub programs: Option<PathBuf>,
}

impl Command {
    /// The value of `PATH` that the server gets.
    pub fn search_path(&self) -> OsString {
        let given = self.env.iter().rfind(|(name, _)| name == "PATH").map(|(_, path)| path.into());
        let path = given.or_else(|| std::env::var_os("PATH")).unwrap_or_default();
        let all = self.programs.iter().cloned().chain(std::env::split_paths(&path));
        std::env::join_paths(all).unwrap_or(path)
    }

    /// Where the program of this name is, as the server's shell would find it.
    pub fn find(&self, program: &OsStr) -> Option<PathBuf> {
        let found = match program.as_encoded_bytes().contains(&b'/') {
            true => Some(program.into()),
            false => on_path(program, &self.search_path()),
        };
        found.map(|path: PathBuf| self.directory.join(path)).filter(|path| path.is_file())
    }

    /// Every path that may be meant in its arguments and variables. Not all of them exist.
    pub fn named_paths(&self) -> Vec<PathBuf> {
        let values = self.env.iter().filter(|(name, _)| name != "PATH");
        let texts = self.args.iter().filter_map(|arg| arg.to_str());
        let texts = texts.chain(values.map(|(_, value)| value.as_str()));
        let not_text = self.args.iter().filter(|arg| arg.to_str().is_none()).map(PathBuf::from);
        let is_a_module = |pair: &&[OsString]| pair.first().is_some_and(|flag| flag == "-m");
        let modules = self.args.windows(2).filter(is_a_module).filter_map(<[_]>::last);
        let modules = modules.map(|name| (name.to_string_lossy().replace('.', "/") + ".py").into());
        let all = texts.flat_map(paths_in).chain(not_text).chain(modules);
        all.map(|path| self.directory.join(path)).collect()
    }
}

/// Where `program` is, given the value of `PATH`.
pub fn on_path(program: impl AsRef<OsStr>, path: &OsStr) -> Option<PathBuf> {
    let program = program.as_ref();
    std::env::split_paths(path).map(|directory| directory.join(program)).find(|file| file.is_file())
}

/// The whole text, and each part that can be a path: as in `--db=a.db`, `a:b`, `file:///a`, a
/// shell's command line or JSON.
pub fn paths_in(text: &str) -> Vec<PathBuf> {
    let after_a_flag = text.split_once('=').map(|(_, value)| value);
    let quoted = text.split(['"', '\'']).skip(1).step_by(2);
    let parts = text.split(|part: char| part.is_whitespace() || "\"'=,;:?&|<>()[]".contains(part));
    let mut paths = Vec::new();
    for part in [text].into_iter().chain(after_a_flag).chain(quoted).chain(parts) {
        match (part.strip_prefix('~'), part.strip_prefix("//")) {
            (Some(rest), _) if rest.is_empty() || rest.starts_with('/') => {
                let home = places::user_home();
                paths.extend(home.map(|home| home.join(rest.trim_start_matches('/'))));
            }
            // After `sqlite://`, three slashes begin a relative path.
            (_, Some(rest)) => {
                if let Some(inner) = rest.strip_prefix('/') {
                    paths.extend([Path::new("/").join(inner), inner.into()]);
                }
            }
            _ if part.is_empty() || part.contains('\0') => {}
            _ => paths.push(part.into()),
        }
    }
    paths
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_path_is_found_however_it_is_given() {
        for (text, path) in [
            ("/data/my notes", "/data/my notes"),
            ("--db=/data/my notes.db", "/data/my notes.db"),
            ("/one:/data/a", "/data/a"),
            ("file:///data/a", "/data/a"),
            ("sqlite:////data/a.db?mode=ro", "/data/a.db"),
            ("sqlite:///a.db", "a.db"),
            (r#"{"root":"/data/my notes"}"#, "/data/my notes"),
            ("cd /srv && exec node a.js", "/srv"),
        ] {
            assert!(paths_in(text).contains(&path.into()), "{text}");
        }
        assert!(!paths_in("https://etc/passwd").iter().any(|path| path.is_absolute()));
    }
}
