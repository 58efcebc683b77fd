//! Refuses options that cannot be used, as early as that can be told.

use std::time::Duration;

use hallmark_client::Revision;
use hallmark_client::http::PORT;
use hallmark_core::text::{list, suggestion};
use hallmark_core::{Error, require, schema};
use hallmark_evidence::MAX_SAFE_INTEGER;
use serde_json::Value;

use crate::{Access, Options, Run, Tool};

const MAX_CASES: u32 = 1_000_000;
const MAX_JOBS: usize = 64;
const TIMEOUTS: std::ops::RangeInclusive<Duration> =
    Duration::from_millis(1)..=Duration::from_secs(86_400);

pub fn options(options: &Options) -> Result<(), Error> {
    require(options.test.seed.unwrap_or(0) <= MAX_SAFE_INTEGER, || {
        format!("the seed must be at most {MAX_SAFE_INTEGER}, which a card can hold exactly")
    })?;
    require(options.test.cases <= MAX_CASES, || {
        format!("the number of cases must be at most {MAX_CASES}")
    })?;
    require((1..=MAX_JOBS).contains(&options.test.jobs), || {
        format!("the number of jobs must be from 1 to {MAX_JOBS}")
    })?;
    require(
        TIMEOUTS.contains(&options.timeouts.call) && TIMEOUTS.contains(&options.timeouts.start),
        || "a timeout must be from a millisecond to a day".into(),
    )?;
    for (name, value) in &options.server.env {
        require(!name.is_empty() && !name.contains(['=', '\0']) && !value.contains('\0'), || {
            format!("{name:?} cannot be an environment variable")
        })?;
    }
    transport(options)?;
    require(options.product.is_none() || options.policy.deny_tools.is_empty(), || {
        "--deny-tool cannot be kept to, since a product's checks call all of its tools".into()
    })?;
    require(
        options.test.protocol.as_deref().is_none_or(|name| Revision::named(name).is_some()),
        || {
            format!(
                "the protocol revision must be one of {}",
                list(&Revision::ALL.map(Revision::name), 5)
            )
        },
    )
}

fn transport(options: &Options) -> Result<(), Error> {
    let (is_http, is_remote) = (options.http.url.is_some(), options.is_remote());
    let no_directory = options.server.directory.as_ref().filter(|directory| !directory.is_dir());
    require(no_directory.is_none(), || {
        let directory = no_directory.map(|directory| directory.display().to_string());
        format!("the server's directory {} does not exist", directory.unwrap_or_default())
    })?;
    for (is_wrong, problem) in [
        (!is_http && !options.http.headers.is_empty(), "--bearer and --header need --url"),
        (!is_http && options.http.rate.is_some(), "--rate needs --url"),
        (
            is_http && options.product.is_some(),
            "a product's checks restart its server and set its clock, on stdio; leave out the product's name to run the U checks at --url",
        ),
        (
            is_remote && !(options.server.env.is_empty() && options.server.fixture.is_none()),
            "--env and --fixture need a command, since a server that is running already cannot be given them",
        ),
        (
            is_remote && options.http.url.as_ref().is_some_and(|url| url.contains(PORT)),
            "{port} in the URL needs a command that starts the server on that port",
        ),
    ] {
        require(!is_wrong, || problem.into())?;
    }
    Ok(())
}

/// An example that would never be sent is a mistake, and better told than passed over.
pub fn examples(run: &Run, tools: &[&Tool]) -> Result<(), Error> {
    for (name, arguments) in &run.options.test.examples {
        let Some(tool) = tools.iter().find(|tool| tool.name == *name) else {
            let hint = suggestion(name, tools.iter().map(|tool| tool.name.as_str()));
            return Err(Error::Configuration(format!(
                "there is an example for `{name}`, but the server has no such tool{hint}"
            )));
        };
        require(tool.access != Access::NotAllowed, || {
            format!(
                "there is an example for `{name}`, which is not read-only; allow it with --allow-tool"
            )
        })?;
        let sent = hallmark_core::scratch::expand(arguments, &run.scratch.typical_path);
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
pub fn denials_in_own_checks(run: &Run) -> Result<(), Error> {
    for check in &run.options.policy.own_checks {
        for call in &check.calls {
            require(run.policy.own_access(&call.tool, &Value::Null) != Access::Denied, || {
                format!("the check `{}` calls `{}`, which is denied", check.name, call.tool)
            })?;
        }
    }
    Ok(())
}
