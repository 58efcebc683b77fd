//! Launchers such as `npx` and `uvx`. They download a package and run it, which a confined server
//! could not. So the package is fetched first, and its program is then started directly.

mod cache;
mod fetch;
mod npm;
mod options;
mod python;
mod uv_run;

use std::path::{Path, PathBuf};

use hallmark_core::regex;
use hallmark_scorecard::Package;

use crate::command::Command;

pub use fetch::Fetcher;

/// A command that needs no launcher any more.
pub struct Installed {
    pub command: Command,
    /// Where the package lies in the cache, if it was fetched.
    pub directory: Option<PathBuf>,
    pub package: Option<Package>,
    /// The user's own directories that it runs from.
    pub sources: Vec<PathBuf>,
}

enum Launcher {
    Npx,
    Uvx,
    UvRun,
    Pipx,
}

/// The launcher that `command` runs, with the words that are not its name.
fn recognise(command: &Command) -> Option<(Launcher, Vec<String>)> {
    let mut words: Vec<String> =
        command.args.iter().map(|arg| arg.to_str().map(str::to_owned)).collect::<Option<_>>()?;
    let name = Path::new(&command.program).file_name()?.to_str()?;
    // As in `uv --directory DIR run`, options may come before the verb.
    let verb =
        words.len() - options::split(&words, &[python::VALUED, npm::VALUED].join(" ")).1.len();
    let spoken: Vec<&str> = words.iter().skip(verb).take(2).map(String::as_str).collect();
    let (launcher, length) = match (name, spoken.as_slice()) {
        ("npx", _) => (Launcher::Npx, 0),
        ("npm", ["exec" | "x", ..]) => (Launcher::Npx, 1),
        ("uvx", _) => (Launcher::Uvx, 0),
        ("uv", ["tool", "run"]) => (Launcher::Uvx, 2),
        ("uv", ["run", ..]) => (Launcher::UvRun, 1),
        ("pipx", ["run", ..]) => (Launcher::Pipx, 1),
        _ => return None,
    };
    words.drain(verb..verb + length);
    Some((launcher, words))
}

/// A launcher's own options, and the words after them.
fn split(command: &Command) -> Option<(Vec<String>, Vec<String>)> {
    let (launcher, words) = recognise(command)?;
    let valued = if matches!(launcher, Launcher::Npx) { npm::VALUED } else { python::VALUED };
    let (options, rest) = options::split(&words, valued);
    Some((options.words(), rest.to_vec()))
}

/// The word that names the package or the program that a launcher is to run. It is no secret.
pub fn subject(command: &Command) -> Option<String> {
    split(command)?.1.first().filter(|word| !word.contains(':')).cloned()
}

/// A word that has the launcher read something outside the directory that it starts in.
pub fn path_in(command: &Command) -> Option<String> {
    let (options, rest) = split(command)?;
    let mut own = options.into_iter().chain(rest.first().cloned());
    own.find(|word| regex!(r"(^|^-[A-Za-z]|[ ,=@])[/~]|\.\.|file:").is_match(word))
}

/// `None` if `command` runs no launcher.
pub fn install(command: &Command, fetcher: &Fetcher) -> Option<Result<Installed, fetch::Failure>> {
    let (launcher, words) = recognise(command)?;
    // If it is not there, the start says so.
    let program = command.find(&command.program)?;
    // `npm` lies beside `npx`, and `uv` beside `uvx`.
    let tool = |name: &str| {
        let beside = Some(program.with_file_name(name)).filter(|path| path.is_file());
        beside.or_else(|| command.find(name.as_ref())).unwrap_or_else(|| name.into())
    };
    Some(match launcher {
        Launcher::Npx => npm::install(command, &tool("npm"), &words, fetcher),
        Launcher::Uvx => python::install_with_uv(command, &tool("uv"), &words, fetcher),
        Launcher::UvRun => uv_run::install(command, &program, &words, fetcher),
        Launcher::Pipx => python::install_with_pipx(command, &program, &words, fetcher),
    })
}

impl Installed {
    /// `command` with another program and other arguments, and with `bin` first on its `PATH`.
    fn running(command: &Command, program: PathBuf, args: &[String], bin: PathBuf) -> Self {
        let (program, args) = (program.into(), args.iter().map(Into::into).collect());
        let command = Command { program, args, programs: Some(bin), ..command.clone() };
        Self { command, directory: None, package: None, sources: Vec::new() }
    }
}
