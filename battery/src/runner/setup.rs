//! Checks the options, and turns them into what starts the server.

use std::ffi::OsString;
use std::sync::{Arc, OnceLock};
use std::time::Duration;

use hallmark_benchkit::Override;
use hallmark_evidence::MAX_SAFE_INTEGER;
use serde_json::Value;

use super::policy::Policy;
use super::{Access, Run, Surfaces, connect, plan};
use crate::checks::{Contract, vendor};
use crate::host::sandbox::Sandbox;
use crate::host::scratch::{Contents, PLACEHOLDER, Template};
use crate::host::secrets::Secrets;
use crate::options::Options;
use crate::text::{list, suggestion};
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
    pub scratch: Contents,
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
    require(contract.is_none() || !options.sandbox, || {
        "--sandbox cannot be given with a product, whose checks start servers and emulators that must reach each other".into()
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
    let sandbox =
        options.sandbox.then(|| Sandbox::new(&mut template)).transpose().map_err(|why| {
            Error::Configuration(format!(
                "no sandbox can be made, so the server was not started: {why}"
            ))
        })?;
    let typical = template.create().map_err(|cause| {
        Error::Configuration(format!("no scratch directory can be made: {cause}"))
    })?;
    let mut given = options
        .args
        .iter()
        .filter_map(|arg| arg.to_str())
        .chain(options.env.iter().map(|(_, value)| value.as_str()));
    let scratch =
        template.contents(typical.path.clone(), given.any(|text| text.contains(PLACEHOLDER)));
    let named = options.env.iter().map(|(name, value)| (name.as_str(), value.as_str()));
    let secrets =
        Secrets::new(seed, named.chain(flags(&options.args))).with(http::secrets(options));
    vendor::check_definitions(&options.vendor_checks, &secrets).map_err(Error::Configuration)?;
    let endpoint = options.url.as_ref().map(|url| Endpoint::new(url, options).map(Arc::new));
    let endpoint = endpoint.transpose().map_err(Error::Configuration)?;
    let launch = Launch {
        connect: connect::to(options, secrets.canary(), sandbox, endpoint.clone()),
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
    Ok(Setup { seed, launch, policy: Policy::new(options)?, pinned, scratch })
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
            is_http && options.sandbox,
            "--sandbox cannot be given with --url, since the sandbox lets no connection in",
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
            None if before.starts_with('-') && !before.contains('=') && !arg.starts_with('-') => {
                (before, *arg)
            }
            None => ("an argument", *arg),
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
        require(tool.access != Access::NotReadOnly, || {
            format!(
                "there is an example for `{name}`, which is not read-only; allow it with --sandbox or --allow-tool"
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
