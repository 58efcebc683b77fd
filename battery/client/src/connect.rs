//! Begins one session: it starts the server, or opens HTTP to it, or both.

use std::ffi::{OsStr, OsString};
use std::io::{self, ErrorKind};
use std::path::Path;
use std::sync::Arc;

use hallmark_core::scratch::PLACEHOLDER;
use hallmark_host::command::Command;
use hallmark_host::confine::Server;
use hallmark_host::environment;
use hallmark_host::process::{Process, StdoutUse};
use hallmark_host::sandbox::{INSIDE, Instance, Sandbox};
use hallmark_host::secrets::CANARY;
use hallmark_sandbox::Program;
use reqwest::Url;

use crate::Connect;
use crate::http::{Endpoint, Http, PORT};

struct Starter {
    command: Command,
    /// It may be one that confines nothing, and only ends the server when Hallmark ends.
    sandbox: Option<Arc<Sandbox>>,
}

/// `product_flags` are appended to the command of a product under test.
pub fn to(
    server: Server,
    product_flags: Option<Vec<String>>,
    canary: &str,
    endpoint: Option<Arc<Endpoint>>,
) -> Connect {
    let starter = server.command.map(|mut command| {
        command.args.extend(product_flags.iter().flatten().map(OsString::from));
        command.env.push((CANARY.into(), canary.into()));
        command.env.extend(product_flags.map(|_| (INSIDE.into(), "1".into())));
        Starter { command, sandbox: server.supervision }
    });
    Box::new(move |scratch, more| match (&starter, endpoint.clone()) {
        #[cfg(feature = "_fuzz")]
        (Some(starter), None) if let Some(main) = crate::memory::MAIN.get() => {
            let args = starter.command.args.iter().map(|arg| arg.to_string_lossy().into_owned());
            let args = args.chain(more.iter().cloned());
            crate::memory::start(*main, args.map(|arg| arg.replace(PLACEHOLDER, scratch)).collect())
        }
        (Some(starter), None) => Ok(Box::new(starter.start(scratch, None, more)?)),
        (Some(starter), Some(endpoint)) => {
            let url = endpoint.vacant_url()?;
            let process = starter.start(scratch, Some(&url), more)?;
            Ok(Box::new(Http::new(endpoint, url, Some(process))?))
        }
        (None, Some(endpoint)) => {
            let url = endpoint.running_url()?;
            Ok(Box::new(Http::new(endpoint, url, None)?))
        }
        (None, None) => Err(io::Error::other("it has neither a command nor a URL")),
    })
}

/// As [`to`], for the command with the words `new` in place of `old`. `None` if it lacks those.
pub fn to_a_subcommand(
    server: &Server,
    [old, new]: [[&str; 2]; 2],
    canary: &str,
) -> Option<Connect> {
    let mut server = server.clone();
    let args = &mut server.command.as_mut()?.args;
    let at = args.windows(2).position(|words| words == old)?;
    args.splice(at.., new.map(OsString::from));
    Some(to(server, Some(Vec::new()), canary, None))
}

impl Starter {
    /// With a `url`, it is spoken to there, and not on stdio.
    fn start(&self, scratch: &str, url: Option<&Url>, more: &[String]) -> io::Result<Process> {
        let port = url.and_then(Url::port_or_known_default);
        let fill = |text: &str| {
            let text = text.replace(PLACEHOLDER, scratch);
            port.map(|port| text.replace(PORT, &port.to_string())).unwrap_or(text)
        };
        let expand =
            |text: &OsStr| text.to_str().map_or_else(|| text.to_owned(), |text| fill(text).into());
        let instance = self.sandbox.as_ref().map(|sandbox| {
            Instance::new(sandbox, Some(Path::new(scratch)), url.and_then(Endpoint::address_of))
        });
        let (command, instance) = (&self.command, instance.transpose()?);
        let mut env: Vec<_> = match instance.as_ref().is_some_and(Instance::confines) {
            true => environment::inherited_in_a_sandbox().collect(),
            false => environment::inherited().collect(),
        };
        env.extend(command.env.iter().map(|(name, value)| (name.into(), fill(value).into())));
        env.extend(command.programs.is_some().then(|| ("PATH".into(), command.search_path())));
        let args = command.args.iter().map(OsString::as_os_str).chain(more.iter().map(OsStr::new));
        let program = Program {
            program: expand(&command.program),
            args: args.map(expand).collect(),
            env,
            directory: command.directory.clone(),
        };
        let stdout_use = if url.is_some() { StdoutUse::Log } else { StdoutUse::Messages };
        Process::spawn(program, stdout_use, instance)
            .map_err(|cause| io::Error::other(self.spawn_failure(&cause)))
    }

    fn spawn_failure(&self, cause: &io::Error) -> String {
        let program = self.command.program.to_string_lossy();
        match cause.kind() {
            ErrorKind::NotFound if program.contains(' ') => {
                format!("no program `{program}` was found; give its arguments as separate words")
            }
            ErrorKind::NotFound => format!("no program `{program}` was found"),
            _ => format!("`{program}` cannot be run: {cause}"),
        }
    }
}
