//! Checks the options, and turns them into what starts the server.

use std::ffi::OsString;
use std::sync::{Arc, Mutex, OnceLock};
use std::time::Duration;

use hallmark_benchkit::{Override, Package};
use hallmark_evidence::MAX_SAFE_INTEGER;
use serde_json::Value;

use super::policy::Policy;
use super::{Access, Run, Surfaces, Tool, confine, connect, plan};
use crate::checks::{Contract, vendor};
use crate::host::command::Command;
use crate::host::sandbox::Confinement;
use crate::host::scratch::{Contents, PLACEHOLDER, Template};
use crate::host::secrets::{POSITIONAL, Secrets, is_secret_name};
use crate::host::user_data::UserData;
use crate::host::{environment, launcher};
use crate::options::Options;
use crate::text::{leaves, list, suggestion};
use crate::wire::http::{self, Endpoint};
use crate::wire::{Launch, Revision};
use crate::{Battery, Error, checks, schema};

const MAX_CASES: u32 = 1_000_000;
const MAX_JOBS: usize = 64;
const TIMEOUTS: std::ops::RangeInclusive<Duration> =
    Duration::from_millis(1)..=Duration::from_secs(86_400);

pub struct Setup {
    pub seed: u64,
    pub launch: Launch,
    pub policy: Policy,
    pub pinned: Option<Revision>,
    pub package: Option<Package>,
}

fn require(holds: bool, problem: impl FnOnce() -> String) -> Result<(), Error> {
    if holds { Ok(()) } else { Err(Error::Configuration(problem())) }
}

pub fn prepare(options: &Options) -> Result<Surfaces<Setup>, Error> {
    let random = || {
        getrandom::u32()
            .map(u64::from)
            .map_err(|cause| Error::Configuration(format!("no seed could be drawn: {cause}")))
    };
    let seed = options.seed.map_or_else(random, Ok)?;
    let mut setups = options
        .battery
        .iter()
        .flat_map(|battery| Contract::of(*battery).surfaces)
        .map(|flags| prepare_surface(options, seed, flags));
    Ok((
        setups.next().unwrap_or_else(|| prepare_surface(options, seed, &[]))?,
        setups.collect::<Result<_, _>>()?,
    ))
}

fn prepare_surface(options: &Options, seed: u64, surface: &[&str]) -> Result<Setup, Error> {
    require(seed <= MAX_SAFE_INTEGER, || {
        format!("the seed must be at most {MAX_SAFE_INTEGER}, which a card can hold exactly")
    })?;
    require(options.cases <= MAX_CASES, || {
        format!("the number of cases must be at most {MAX_CASES}")
    })?;
    require((1..=MAX_JOBS).contains(&options.jobs), || {
        format!("the number of jobs must be from 1 to {MAX_JOBS}")
    })?;
    require(
        TIMEOUTS.contains(&options.timeout) && TIMEOUTS.contains(&options.start_timeout),
        || "a timeout must be from a millisecond to a day".into(),
    )?;
    for (name, value) in &options.env {
        require(!name.is_empty() && !name.contains(['=', '\0']) && !value.contains('\0'), || {
            format!("{name:?} cannot be an environment variable")
        })?;
    }
    plan::check_selection(options)?;
    check_transport(options)?;
    check_severities(options)?;
    let contract = options.battery.map(Contract::of);
    require(contract.is_none() || options.deny_tools.is_empty(), || {
        "--deny-tool cannot be kept to, since a product's checks call all of its tools".into()
    })?;
    require(options.emulators.is_none() || options.battery == Some(Battery::Proving), || {
        "--emulator is for the battery `proving` only".into()
    })?;
    for emulator in options.emulators() {
        require(emulator.is_installed(&options.env), || emulator.how_to_install())?;
    }
    let pinned = options.protocol.as_deref().and_then(Revision::named);
    require(pinned.is_some() == options.protocol.is_some(), || {
        format!(
            "the protocol revision must be one of {}",
            list(&Revision::ALL.map(Revision::name), 5)
        )
    })?;
    let mut template = match &options.fixture {
        Some(path) => Template::of_fixture(path).map_err(|cause| {
            Error::Configuration(format!("the fixture {} cannot be used: {cause}", path.display()))
        })?,
        None => Template::default(),
    };
    contract
        .iter()
        .flat_map(|contract| (contract.files)(options))
        .for_each(|(name, text)| template.add(name, text));
    let endpoint = options.url.as_ref().map(|url| Endpoint::new(url, options).map(Arc::new));
    let endpoint = endpoint.transpose().map_err(Error::Configuration)?;
    // Mistakes are named before anything is downloaded.
    Policy::new(options, &Confinement::Off)?;
    let typed = confine::command(options)?;
    let mut secrets = secrets(options, seed, typed.as_ref());
    vendor::check_definitions(&options.vendor_checks, &secrets).map_err(Error::Configuration)?;
    let server = confine::server(options, typed, endpoint.as_deref(), &secrets)?;
    if let Some(command) = &server.command {
        // A launcher may have read more from a file.
        let more = command.env.iter().filter(|pair| !options.env.contains(pair));
        let more = more.map(|(name, value)| (name.as_str(), value.as_str()));
        secrets = secrets.with_given(more, &command.directory);
        let named = flags(&options.args).into_iter();
        let named = named.chain(options.env.iter().map(|(name, value)| (&**name, &**value)));
        let names = named.filter(|(_, value)| value.contains(PLACEHOLDER)).map(|(name, _)| name);
        // It may look for a repository as it starts. A database it makes for itself.
        let names = names
            .filter(|name| ["git", "repo"].iter().any(|sign| name.to_lowercase().contains(sign)));
        template.add_samples(names).map_err(no_scratch)?;
    }
    let user_data = UserData::default();
    let is_exposed = match &server.confinement {
        Confinement::Sandbox(sandbox) => sandbox.may_expose_data(),
        _ => true,
    };
    // A product's data is all in scratch.
    if is_exposed && options.battery.is_none() {
        user_data.expose();
    }
    let (policy, package) = (Policy::new(options, &server.confinement)?, server.package.clone());
    let launch = Launch {
        confinement: server.confinement.clone(),
        connect: connect::to(options, server, secrets.canary(), endpoint.clone()),
        user_data,
        calls: Mutex::default(),
        endpoint,
        surface: surface.iter().map(|flag| (*flag).to_owned()).collect(),
        prelude: contract.and_then(|contract| contract.prelude),
        template,
        secrets,
        timeout: options.timeout,
        start_timeout: options.start_timeout,
        observer: checks::observe,
        cancel: options.cancel.clone(),
        barrier: OnceLock::new(),
        quotas: OnceLock::new(),
    };
    Ok(Setup { seed, launch, policy, pinned, package })
}

fn no_scratch(cause: std::io::Error) -> Error {
    Error::Configuration(format!("no scratch directory can be made: {cause}"))
}

/// Every value that the server is given.
fn secrets(options: &Options, seed: u64, command: Option<&Command>) -> Secrets {
    let directory = command.map(|command| command.directory.clone()).unwrap_or_default();
    let package = command.and_then(launcher::subject);
    let mut given = flags(&options.args);
    given.retain(|(_, value)| Some(*value) != package.as_deref());
    given.extend(options.env.iter().map(|(name, value)| (name.as_str(), value.as_str())));
    // A server may repeat these: it was sent them in a call, or they are in every environment.
    let in_examples = options.examples.iter().flat_map(|(_, arguments)| leaves(arguments));
    let in_examples = in_examples.filter_map(|(_, name, value)| Some((name, value.as_str()?)));
    let inherited: Vec<(String, String)> = environment::inherited()
        .filter_map(|(name, value)| name.into_string().ok().zip(value.into_string().ok()))
        .filter(|(_, value)| environment::without_credentials(value) != *value)
        .collect();
    let inherited = inherited.iter().map(|(name, value)| (name.as_str(), value.as_str()));
    Secrets::new(seed)
        .with_given(given, &directory)
        .with_secrets_in(in_examples.chain(inherited), &directory)
        .with(http::secrets(options))
}

/// Adds what the server's tools ask for, and returns what inputs may count on finding there.
pub fn fill_scratch(
    options: &Options,
    launch: &mut Launch,
    tools: &[Tool],
) -> Result<Contents, Error> {
    let parameters =
        tools.iter().filter_map(|tool| tool.input_schema().get("properties")?.as_object());
    let names = parameters.flat_map(|all| all.keys()).chain(tools.iter().map(|tool| &tool.name));
    let described = tools.iter().filter_map(|tool| tool.definition.get("description")?.as_str());
    // A description speaks of a repository or a database in passing, but not of git or SQLite.
    let described = described.flat_map(|text| text.split(|part: char| !part.is_alphanumeric()));
    let described = described.filter_map(|word| {
        ["git", "sqlite"].into_iter().find(|sign| word.eq_ignore_ascii_case(sign))
    });
    let texts = names.map(String::as_str).chain(described).filter(|_| options.battery.is_none());
    launch.template.add_samples(texts).map_err(no_scratch)?;
    let typical = launch.template.create().map_err(no_scratch)?;
    let args = options.args.iter().filter_map(|arg| arg.to_str());
    let mut given = args.chain(options.env.iter().map(|(_, value)| value.as_str()));
    Ok(launch.template.contents(typical.path.clone(), given.any(|text| text.contains(PLACEHOLDER))))
}

fn check_transport(options: &Options) -> Result<(), Error> {
    let (is_http, is_remote) = (options.url.is_some(), options.is_remote());
    let no_directory = options.directory.as_ref().filter(|directory| !directory.is_dir());
    require(no_directory.is_none(), || {
        let directory = no_directory.map(|directory| directory.display().to_string());
        format!("the server's directory {} does not exist", directory.unwrap_or_default())
    })?;
    for (is_wrong, problem) in [
        (!is_http && !options.headers.is_empty(), "--bearer and --header need --url"),
        (!is_http && options.rate.is_some(), "--rate needs --url"),
        (
            is_http && options.battery.is_some(),
            "a product's checks restart its server and set its clock, on stdio; leave out the product's name to run the U checks at --url",
        ),
        (
            is_remote && !(options.env.is_empty() && options.fixture.is_none()),
            "--env and --fixture need a command, since a server that is running already cannot be given them",
        ),
    ] {
        require(!is_wrong, || problem.into())?;
    }
    Ok(())
}

fn check_severities(options: &Options) -> Result<(), Error> {
    /// A reason is shown wherever the verdict is.
    const MAX_REASON: usize = 500;
    let rules: Vec<&str> = checks::all_rules().iter().map(|rule| rule.name).collect();
    for (number, Override { rule, reason, .. }) in options.severities.iter().enumerate() {
        require(rules.contains(&rule.as_str()), || {
            format!("there is no rule `{rule}`{}", suggestion(rule, rules.iter().copied()))
        })?;
        require((1..=MAX_REASON).contains(&reason.trim().len()), || {
            format!("the severity of `{rule}` needs a reason, of at most {MAX_REASON} bytes")
        })?;
        require(!options.severities.iter().take(number).any(|set| set.rule == *rule), || {
            format!("the rule `{rule}` is given two severities")
        })?;
    }
    Ok(())
}

/// Each argument under the name of its flag, in either spelling, for telling which are secrets.
pub fn flags(args: &[OsString]) -> Vec<(&str, &str)> {
    let args: Vec<&str> = args.iter().filter_map(|arg| arg.to_str()).collect();
    let before = std::iter::once("").chain(args.iter().copied());
    let named = before.zip(&args).map(|(before, arg)| {
        match arg.split_once('=').filter(|_| arg.starts_with('-')) {
            Some(pair) => pair,
            None if before.starts_with('-')
                && !before.contains('=')
                && (!arg.starts_with('-')
                    || (is_secret_name(before) && !arg.starts_with("--"))) =>
            {
                (before, *arg)
            }
            None => (POSITIONAL, *arg),
        }
    });
    named.collect()
}

/// An example that would never be sent is a mistake, and better told than passed over.
pub fn check_examples(runs: &Surfaces<Run>) -> Result<(), Error> {
    let (run, tools) = (&runs.0, || super::all(runs).flat_map(|run| &run.tools));
    for (name, arguments) in &run.options.examples {
        let Some(tool) = tools().find(|tool| tool.name == *name) else {
            let hint = suggestion(name, tools().map(|tool| tool.name.as_str()));
            return Err(Error::Configuration(format!(
                "there is an example for `{name}`, but the server has no such tool{hint}"
            )));
        };
        require(tool.access != Access::NotAllowed, || {
            format!(
                "there is an example for `{name}`, which is not read-only; allow it with --allow-tool"
            )
        })?;
        let sent = crate::host::scratch::expand(arguments, &run.scratch.typical_path);
        if let Ok(validator) = schema::compile(tool.input_schema(), false)
            && let Err(breach) = validator.validate(&sent)
        {
            return Err(Error::Configuration(format!(
                "the example for `{name}` breaks its input schema: {breach}"
            )));
        }
    }
    Ok(())
}

/// A denial wins over the user's own V checks too. A card's are left out where they would break one.
pub fn check_vendor_checks(run: &Run) -> Result<(), Error> {
    for check in &run.options.own_checks {
        for call in &check.calls {
            require(run.policy.own_access(&call.tool, &Value::Null) != Access::Denied, || {
                format!("the check `{}` calls `{}`, which is denied", check.name, call.tool)
            })?;
        }
    }
    Ok(())
}
