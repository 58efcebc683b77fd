//! Confines a server with bubblewrap: it can write only to scratch, and connect to nothing.

use std::ffi::{OsStr, OsString};
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use tempfile::NamedTempFile;

use super::scratch::Template;

/// The server's `HOME` and `TMPDIR`, in scratch.
const HOME: &str = ".home";
const TEMPORARY: &str = ".tmp";

/// Without a session of its own a server could type into the terminal. Without `--cap-drop`,
/// root could mount everything writable again.
const CONFINEMENT: &str = "--unshare-all --die-with-parent --new-session --cap-drop ALL \
    --ro-bind / / --dev /dev --proc /proc --seccomp 3";

/// A launcher then says at once that it cannot download, where it would retry for minutes.
const OFFLINE: [(&str, &str); 3] =
    [("NPM_CONFIG_OFFLINE", "true"), ("UV_OFFLINE", "1"), ("PIP_NO_INDEX", "1")];

pub struct Sandbox {
    bubblewrap: PathBuf,
    filter: NamedTempFile,
}

impl Sandbox {
    /// Makes one and tries it out. The error says why there can be none.
    pub fn new(template: &mut Template) -> Result<Self, String> {
        let program = super::system_call_filter()?;
        let bubblewrap = super::on_path("bwrap", &std::env::var_os("PATH").unwrap_or_default())
            .ok_or("`bwrap` is not on PATH; install the package bubblewrap")?;
        [HOME, TEMPORARY].into_iter().for_each(|name| template.add_directory(name));
        let tried = || -> io::Result<(Self, std::process::Output)> {
            let mut filter = tempfile::Builder::new().prefix("hallmark-").tempfile()?;
            filter.write_all(&program)?;
            let (sandbox, scratch) =
                (Self { bubblewrap: bubblewrap.clone(), filter }, template.create()?);
            let mut trial = sandbox.command(OsStr::new("/bin/sh"), &scratch.path);
            let output = trial.args(["-c", ":"]).stdin(Stdio::null()).output()?;
            Ok((sandbox, output))
        };
        match tried().map_err(|cause| cause.to_string())? {
            (sandbox, output) if output.status.success() => Ok(sandbox),
            (_, output) => Err(format!(
                "`bwrap` failed ({}): {}. It needs user namespaces, which a container or an AppArmor policy may forbid",
                output.status,
                String::from_utf8_lossy(&output.stderr).trim().trim_end_matches('.')
            )),
        }
    }

    /// What runs `program`, with the arguments that are added to it.
    pub fn command(&self, program: &OsStr, scratch: &str) -> Command {
        // Only a shell can open the filter as a descriptor for the program that it becomes.
        let mut command = Command::new("/bin/sh");
        command.args(["-c", r#"exec "$@" 3<"$0""#]).args([self.filter.path(), &self.bubblewrap]);
        command.args(CONFINEMENT.split(' ')).args(["--bind", scratch, scratch, "--"]).arg(program);
        command
    }

    /// `inherited`, with every place to write in scratch.
    pub fn environment(
        inherited: impl Iterator<Item = (OsString, OsString)>,
        scratch: &str,
    ) -> Vec<(OsString, OsString)> {
        let is_a_place = |name: &OsStr| {
            let name = name.to_string_lossy().to_uppercase();
            name.starts_with("XDG_")
                || name.contains("CACHE")
                || OFFLINE.iter().any(|(own, _)| *own == name)
        };
        let mut variables: Vec<_> = inherited.filter(|(name, _)| !is_a_place(name)).collect();
        // Where `pip install --user` has put the server, which Python finds through HOME.
        let user_base = std::env::home_dir().map(|home| home.join(".local"));
        variables.extend(user_base.map(|path| ("PYTHONUSERBASE".into(), path.into())));
        let places = [("HOME", HOME), ("TMPDIR", TEMPORARY)];
        variables.extend(
            places.map(|(name, place)| (name.into(), Path::new(scratch).join(place).into())),
        );
        variables.extend(OFFLINE.map(|(name, value)| (name.into(), value.into())));
        variables
    }
}

/// What to do about a failure, if its text shows that the server has met the sandbox.
pub fn hint(failure: &str) -> Option<&'static str> {
    const HINTS: [(&[&str], &str); 3] = [
        (
            &[
                "enotcached",
                "only-if-cached",
                "network was disabled",
                "network is disabled",
                "offline",
                "no matching distribution",
            ],
            "In the sandbox a launcher such as npx or uvx has no network and no cache. Install the server first, with `npm install` or `uv tool install`, and name the program that this gives you.",
        ),
        (
            &["read-only file system", "erofs", "readonly database", "unable to open database"],
            "In the sandbox only {scratch} can be written. Point the server's files there, with its arguments or with --env NAME={scratch}/FILE.",
        ),
        (
            &[
                "network is unreachable",
                "enetunreach",
                "eai_again",
                "name resolution",
                "getaddrinfo",
                "fetch failed",
                "dns error",
            ],
            "In the sandbox nothing can be connected to. Leave out a tool that needs that with --deny-tool, or run without --sandbox.",
        ),
    ];
    let failure = failure.to_lowercase();
    HINTS
        .iter()
        .find(|(signs, _)| signs.iter().any(|sign| failure.contains(sign)))
        .map(|(_, hint)| *hint)
}
