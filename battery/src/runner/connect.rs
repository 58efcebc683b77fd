//! Begins one session: it starts the server, or opens HTTP to it, or both.

use std::ffi::{OsStr, OsString};
use std::io::{self, ErrorKind};
use std::path::PathBuf;
use std::process::Command;
use std::sync::Arc;

use crate::checks::Contract;
use crate::host::environment;
use crate::host::process::Process;
use crate::host::sandbox::Sandbox;
use crate::host::scratch::PLACEHOLDER;
use crate::host::secrets::CANARY;
use crate::options::Options;
use crate::wire::Connect;
use crate::wire::http::{Endpoint, Http, PORT};

struct Starter {
    program: OsString,
    args: Vec<OsString>,
    env: Vec<(String, String)>,
    directory: Option<PathBuf>,
    sandbox: Option<Sandbox>,
}

pub fn to(
    options: &Options,
    canary: &str,
    sandbox: Option<Sandbox>,
    endpoint: Option<Arc<Endpoint>>,
) -> Connect {
    let flags = options.battery.into_iter().flat_map(|battery| (Contract::of(battery).flags)());
    let starter = options.program.clone().map(|program| Starter {
        program,
        args: options.args.iter().cloned().chain(flags.map(OsString::from)).collect(),
        env: options.env.iter().cloned().chain([(CANARY.into(), canary.into())]).collect(),
        directory: options.directory.clone(),
        sandbox,
    });
    Box::new(move |scratch, more| match (&starter, endpoint.clone()) {
        #[cfg(feature = "_fuzz")]
        (Some(starter), None) if let Some(main) = crate::fuzz::MAIN.get() => {
            let args = starter
                .args
                .iter()
                .map(|arg| arg.to_string_lossy().into_owned())
                .chain(more.iter().cloned());
            crate::fuzz::start(*main, args.map(|arg| arg.replace(PLACEHOLDER, scratch)).collect())
        }
        (Some(starter), None) => Ok(Box::new(starter.start(scratch, None, more)?)),
        (Some(starter), Some(endpoint)) => {
            let url = endpoint.vacant_url()?;
            let process = starter.start(scratch, url.port_or_known_default(), more)?;
            Ok(Box::new(Http::new(endpoint, url, Some(process))?))
        }
        (None, Some(endpoint)) => {
            let url = endpoint.running_url()?;
            Ok(Box::new(Http::new(endpoint, url, None)?))
        }
        (None, None) => Err(io::Error::other("it has neither a command nor a URL")),
    })
}

impl Starter {
    /// With a `port`, it is spoken to there, and not on stdio.
    fn start(&self, scratch: &str, port: Option<u16>, more: &[String]) -> io::Result<Process> {
        let fill = |text: &str| {
            let text = text.replace(PLACEHOLDER, scratch);
            port.map(|port| text.replace(PORT, &port.to_string())).unwrap_or(text)
        };
        let expand =
            |text: &OsStr| text.to_str().map_or_else(|| text.to_owned(), |text| fill(text).into());
        let program = expand(&self.program);
        let (mut command, inherited) = match &self.sandbox {
            Some(sandbox) => (
                sandbox.command(&program, scratch),
                Sandbox::environment(environment::inherited(), scratch),
            ),
            None => (Command::new(program), environment::inherited().collect()),
        };
        let args = self.args.iter().map(OsString::as_os_str).chain(more.iter().map(OsStr::new));
        command.args(args.map(expand)).env_clear().envs(inherited);
        command.envs(self.env.iter().map(|(name, value)| (name, fill(value))));
        if let Some(directory) = &self.directory {
            command.current_dir(directory);
        }
        let process = match port {
            Some(_) => Process::spawn_logging(command),
            None => Process::spawn(command, self.sandbox.is_some()),
        };
        process.map_err(|cause| io::Error::other(self.why_not(&cause)))
    }

    fn why_not(&self, cause: &io::Error) -> String {
        let program = self.program.to_string_lossy();
        match cause.kind() {
            ErrorKind::NotFound if program.contains(' ') => {
                format!("no program `{program}` was found; give its arguments as separate words")
            }
            ErrorKind::NotFound => format!("no program `{program}` was found"),
            _ => format!("`{program}` cannot be run: {cause}"),
        }
    }
}
