//! Decides how the server is started: in which sandbox, seeing what, and with any launcher's package fetched.

use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use hallmark_core::scratch::PLACEHOLDER;
use hallmark_core::{Error, bail};
use hallmark_sandbox::{Host, Isolation, Limits};
use hallmark_scorecard::Package;
use hallmark_upstream::Document;

use crate::command::Command;
use crate::launcher::{self, Fetcher, Installed};
use crate::sandbox::{Confinement, Grants, INSIDE, Sandbox, StandInSetup};
use crate::secrets::Secrets;
use crate::{SandboxOptions, ServerOptions};

/// Of each of the sandbox's limits.
const LIMITS: std::ops::RangeInclusive<u64> = 16..=1_000_000;

/// What [`inputs`] calls a path that the command names.
pub const GIVEN: &str = "a file that the server is given";

#[derive(Clone)]
pub struct Server {
    /// `None` if it is running already.
    pub command: Option<Command>,
    pub confinement: Confinement,
    /// The confinement's sandbox, or else one that only ends the server when Hallmark ends.
    pub supervision: Option<Arc<Sandbox>>,
    pub package: Option<Package>,
}

/// What [`server`] needs to know of the run.
pub struct Context<'a> {
    pub options: &'a SandboxOptions,
    /// The server is to be spoken to over HTTP, at an address that no sandbox lets in.
    pub is_off_loopback: bool,
    pub secrets: &'a Secrets,
    pub cancel: &'a AtomicBool,
    /// Called before a package is downloaded.
    pub announce: &'a dyn Fn(),
}

impl Server {
    pub fn unconfined(command: Option<Command>, confinement: Confinement) -> Self {
        Self { command, confinement, supervision: None, package: None }
    }
}

/// As the user gave it.
pub fn command(options: &ServerOptions) -> Result<Option<Command>, Error> {
    let Some(program) = options.program.clone() else { return Ok(None) };
    let directory = options.directory.as_deref().unwrap_or(Path::new(".")).canonicalize();
    let directory = directory.map_err(|cause| {
        Error::configuration(format!("the working directory cannot be used: {cause}"))
    })?;
    let (args, env) = (options.args.clone(), options.env.clone());
    Ok(Some(Command { program, args, env, directory, programs: None }))
}

/// The files and directories that a run reads, each with what it is.
pub fn inputs(server: &ServerOptions, options: &SandboxOptions) -> Vec<(PathBuf, &'static str)> {
    let command = command(server).ok().flatten().unwrap_or_default();
    let program = command.find(&command.program).map(|path| (path, "the server's program"));
    let named = command.named_paths().into_iter().chain(options.allow_paths.clone());
    let named =
        named.filter(|path| path.exists() && path.parent().is_some()).map(|path| (path, GIVEN));
    let fixture = server.fixture.clone().map(|path| (path, "a file of the fixture"));
    let hidden = options.hidden.iter().map(|path| (path.clone(), "one of the run's own inputs"));
    let upstream = options.upstream.clone().map(|path| (path, "the file of --upstream"));
    program.into_iter().chain(named).chain(fixture).chain(upstream).chain(hidden).collect()
}

pub fn server(typed: Option<Command>, context: Context) -> Result<Server, Error> {
    let Context { options, is_off_loopback, secrets, cancel, announce } = context;
    let host = |host: &String| {
        host.parse::<Host>().map_err(|cause| Error::configuration(format!("--allow-host: {cause}")))
    };
    let hosts: Vec<Host> = options.allow_hosts.iter().map(host).collect::<Result<_, _>>()?;
    let limits = limits(options)?;
    if let Some(path) = options.allow_paths.iter().find(|path| !path.is_file() && !path.is_dir()) {
        bail!("--allow-path: {} is no file or directory", path.display());
    }
    let read = |path: &PathBuf| {
        let unusable = |cause| format!("--upstream: {} cannot be used: {cause}", path.display());
        Document::read(path).map_err(|cause| Error::Configuration(unusable(cause)))
    };
    let document = options.upstream.as_ref().map(read).transpose()?;
    let Some(typed) = typed else {
        if document.is_some() {
            bail!(
                "--upstream needs a command, since a server that is running already gets no stand-in"
            );
        }
        if options.wanted == Some(true) || !hosts.is_empty() || !options.allow_paths.is_empty() {
            bail!(
                "--sandbox, --allow-host and --allow-path need a command, since a server that is running already cannot be confined"
            );
        }
        return Ok(Server::unconfined(None, Confinement::Remote));
    };
    if let Some(word) = launcher::path_in(&typed).filter(|_| options.ignores_named_paths) {
        bail!("its launcher is given a path in `{word}`, which another machine's entry may not do");
    }
    let mut grants = grants(options, &typed, None);
    let isolation = match isolation(options, &grants)? {
        Ok(isolation) => isolation,
        Err(confinement) if options.is_required => return Err(no_sandbox(&confinement)),
        Err(_) if document.is_some() => {
            bail!("--upstream needs the sandbox, since only there can Hallmark stand in for an API")
        }
        Err(confinement) => {
            let directory = typed.directory.clone();
            let supervised = Sandbox::try_out(Isolation::None, &Grants::default()).and_then(|()| {
                Sandbox::new(Isolation::None, Grants::default(), Vec::new(), limits, directory)
            });
            let supervision = supervised.ok().map(Arc::new);
            return Ok(Server { supervision, ..Server::unconfined(Some(typed), confinement) });
        }
    };
    if is_off_loopback {
        bail!(
            "a server in the sandbox can be reached only on loopback; give a URL on 127.0.0.1, or --no-sandbox"
        );
    }

    let fetcher = Fetcher {
        isolation,
        limits,
        cache: options.cache.as_deref(),
        hidden: &options.hidden,
        cancel,
        announce,
    };
    let installed = match launcher::install(&typed, &fetcher).transpose() {
        Ok(installed) => installed,
        Err(_) if cancel.load(Ordering::Relaxed) => return Err(Error::Cancelled),
        Err(failure) => {
            let stderr = last_lines(&secrets.redact(&failure.log));
            return Err(Error::WouldNotStart { reason: secrets.redact(&failure.reason), stderr });
        }
    };
    let (mut command, package) = match &installed {
        Some(installed) => {
            grants = self::grants(options, &installed.command, Some(installed));
            (installed.command.clone(), installed.package.clone())
        }
        None => (typed, None),
    };
    if isolation == Isolation::Landlock {
        // A script finds its own directory through the link, which would lead past the copy.
        let real = command.find(&command.program).and_then(|path| path.canonicalize().ok());
        let is_copied =
            |real: &PathBuf| grants.view.copied().iter().any(|copied| real.starts_with(copied));
        command.program = real.filter(is_copied).map_or(command.program, Into::into);
    }
    let no_directory =
        |cause| Error::Configuration(format!("no temporary directory can be made: {cause}"));
    let set_up = || StandInSetup::new(&command, document, isolation, &hosts, &mut grants.view);
    let stand_in = (!options.has_no_stand_in).then(set_up).transpose().map_err(no_directory)?;
    for (setup, (tool, answers)) in stand_in.iter().cycle().zip(&options.learnt) {
        setup.upstream.set_learnt(tool, serde_json::from_str(answers).unwrap_or_default());
    }
    let sandbox = Sandbox::new(isolation, grants, hosts, limits, command.directory.clone());
    let mut sandbox = sandbox.map_err(no_directory)?;
    sandbox.stand_in = stand_in;
    let values = command.env.iter().map(|(_, value)| value.into());
    let given: Vec<OsString> = values.chain(command.args.clone()).collect();
    sandbox.given = given.join(" ".as_ref()).to_string_lossy().to_lowercase();
    sandbox.shares_scratch = options.shares_scratch;
    let sandbox = Arc::new(sandbox);
    Ok(Server {
        command: Some(command),
        confinement: Confinement::Sandbox(sandbox.clone()),
        supervision: Some(sandbox),
        package,
    })
}

fn no_sandbox(confinement: &Confinement) -> Error {
    let why = match confinement {
        Confinement::Unavailable(why) => why,
        _ => "Hallmark itself is running in one",
    };
    Error::Configuration(format!(
        "a sweep starts no server without a sandbox, and none can be made here: {why}"
    ))
}

/// Fails if this machine can make no sandbox at all.
pub fn require_a_sandbox() -> Result<(), Error> {
    let best = isolation(&SandboxOptions::default(), &Grants::default())?;
    best.map(drop).map_err(|confinement| no_sandbox(&confinement))
}

fn last_lines(log: &str) -> String {
    let lines: Vec<&str> = log.lines().collect();
    lines.get(lines.len().saturating_sub(20)..).unwrap_or_default().join("\n")
}

fn limits(options: &SandboxOptions) -> Result<Limits, Error> {
    let mut limits = Limits::default();
    for (name, most) in &options.limits {
        if !LIMITS.contains(most) {
            bail!("a limit must be from {} to {}", LIMITS.start(), LIMITS.end());
        }
        match name.as_str() {
            "memory" => limits.memory = *most,
            "processes" => limits.processes = *most,
            "disk" => limits.disk = *most,
            _ => bail!("there is no limit `{name}`; they are memory, processes and disk"),
        }
    }
    Ok(limits)
}

/// The best that can be had, or else why the server is not confined.
fn isolation(
    options: &SandboxOptions,
    grants: &Grants,
) -> Result<Result<Isolation, Confinement>, Error> {
    let is_inside = std::env::var_os(INSIDE).is_some();
    if options.wanted == Some(false) || (options.wanted.is_none() && is_inside) {
        return Ok(Err(Confinement::Off));
    }
    let Err(no_full) = Sandbox::try_out(Isolation::Namespaces, grants) else {
        return Ok(Ok(Isolation::Namespaces));
    };
    if options.wanted == Some(true) {
        bail!(
            "no sandbox can be made as --sandbox asks, so the server was not started: {no_full}. The full \
             sandbox needs Linux with user namespaces, which Docker and Ubuntu 24.04 forbid by default. \
             Without --sandbox, Hallmark uses the best that this machine has"
        );
    }
    let Err(no_weaker) = Sandbox::try_out(Isolation::Landlock, grants) else {
        return Ok(Ok(Isolation::Landlock));
    };
    // The server's own files must not be able to get it started with no sandbox.
    let can_make = |isolation| Sandbox::try_out(isolation, &Grants::default()).is_ok();
    if can_make(Isolation::Namespaces) || can_make(Isolation::Landlock) {
        bail!(
            "no sandbox can be made with this server's files, so it was not started: {no_full}; {no_weaker}"
        );
    }
    Ok(Err(Confinement::Unavailable(no_weaker.to_string())))
}

fn grants(options: &SandboxOptions, command: &Command, installed: Option<&Installed>) -> Grants {
    let mut grants = Grants::basic(command);
    grants.add_mixed(&command.directory);
    let program = command.find(&command.program);
    match installed.and_then(|installed| installed.directory.as_ref()) {
        // A package may hold links and first lines that name any file, so none is followed.
        Some(directory) => grants.add_package(directory, program.as_deref()),
        None => program.iter().for_each(|program| grants.add_program(command, program)),
    }
    for source in installed.iter().flat_map(|installed| &installed.sources) {
        grants.add_mixed(source);
    }
    for helper in options.helpers.iter().filter_map(|helper| command.find(helper)) {
        grants.add_program(command, &helper);
    }
    let named = command.named_paths().into_iter().filter(|_| !options.ignores_named_paths);
    let named = named.filter(|path| !path.to_string_lossy().contains(PLACEHOLDER));
    let allowed = options.allow_paths.iter().filter_map(|path| std::path::absolute(path).ok());
    named.chain(allowed).for_each(|path| grants.add_named(command, &path));
    grants.hide_secrets(&options.hidden);
    grants
}
