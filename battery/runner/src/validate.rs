//! Refuses options that cannot be used, as early as that can be told.

use std::time::Duration;

use hallmark_client::Revision;
use hallmark_client::http::PORT;
use hallmark_core::text::{list, suggestion};
use hallmark_core::{Error, bail, schema};
use hallmark_evidence::MAX_SAFE_INTEGER;
use serde_json::Value;

use crate::{Access, Options, Run, Tool};

const MAX_CASES: u32 = 1_000_000;
const MAX_JOBS: usize = 64;
const TIMEOUTS: std::ops::RangeInclusive<Duration> =
    Duration::from_millis(1)..=Duration::from_secs(86_400);

pub fn options(options: &Options) -> Result<(), Error> {
    let Options { test, timeouts, .. } = options;
    if test.seed.is_some_and(|seed| seed > MAX_SAFE_INTEGER) {
        bail!("the seed must be at most {MAX_SAFE_INTEGER}, which a card can hold exactly");
    }
    if options.cases() > MAX_CASES {
        bail!("the number of cases must be at most {MAX_CASES}");
    }
    if !(1..=MAX_JOBS).contains(&test.jobs) {
        bail!("the number of jobs must be from 1 to {MAX_JOBS}");
    }
    if !TIMEOUTS.contains(&timeouts.call) || !TIMEOUTS.contains(&timeouts.start) {
        bail!("a timeout must be from a millisecond to a day");
    }
    if options.budget().is_some_and(|budget| budget > *TIMEOUTS.end()) {
        bail!("the budget must be at most a day; 0 stands for none");
    }
    for (name, value) in &options.server.env {
        if name.is_empty() || name.contains(['=', '\0']) || value.contains('\0') {
            bail!("{name:?} cannot be an environment variable");
        }
    }
    transport(options)?;
    if options.product.is_some() && !options.policy.deny_tools.is_empty() {
        bail!("--deny-tool cannot be kept to, since a product's checks call all of its tools");
    }
    if test.protocol.as_deref().is_some_and(|name| Revision::named(name).is_none()) {
        let known = list(&Revision::ALL.map(Revision::name), 5);
        bail!("the protocol revision must be one of {known}");
    }
    Ok(())
}

fn transport(options: &Options) -> Result<(), Error> {
    let (is_http, is_remote) = (options.http.url.is_some(), options.is_remote());
    if let Some(directory) = options.server.directory.as_ref().filter(|path| !path.is_dir()) {
        bail!("the server's directory {} does not exist", directory.display());
    }
    if !is_http && !options.http.headers.is_empty() {
        bail!("--bearer and --header need --url");
    }
    if !is_http && options.http.rate.is_some() {
        bail!("--rate needs --url");
    }
    if is_http && options.product.is_some() {
        bail!(
            "a product's checks restart its server and set its clock, on stdio; leave out the product's name to run the U checks at --url"
        );
    }
    if is_remote && !(options.server.env.is_empty() && options.server.fixture.is_none()) {
        bail!(
            "--env and --fixture need a command, since a server that is running already cannot be given them"
        );
    }
    if is_remote && options.http.url.as_ref().is_some_and(|url| url.contains(PORT)) {
        bail!("{PORT} in the URL needs a command that starts the server on that port");
    }
    Ok(())
}

/// An example that would never be sent is a mistake, and better told than passed over.
pub fn examples(run: &Run, tools: &[&Tool]) -> Result<(), Error> {
    for (name, arguments) in &run.options.test.examples {
        let Some(tool) = tools.iter().find(|tool| tool.name == *name) else {
            let hint = suggestion(name, tools.iter().map(|tool| tool.name.as_str()));
            bail!("there is an example for `{name}`, but the server has no such tool{hint}");
        };
        if tool.access == Access::NotAllowed {
            bail!(
                "there is an example for `{name}`, which is not read-only; allow it with --allow-tool"
            );
        }
        let sent = hallmark_core::scratch::expand(arguments, &run.scratch.typical_path);
        if let Ok(validator) = schema::compile(tool.input_schema(), false)
            && let Err(breach) = validator.validate(&sent)
        {
            bail!("the example for `{name}` breaks its input schema: {breach}");
        }
    }
    Ok(())
}

/// A denial wins over the user's own V checks too. A card's are left out where they would break one.
pub fn denials_in_own_checks(run: &Run) -> Result<(), Error> {
    for check in &run.options.policy.own_checks {
        for call in &check.calls {
            if run.policy.own_access(&call.tool, &Value::Null) == Access::Denied {
                bail!("the check `{}` calls `{}`, which is denied", check.name, call.tool);
            }
        }
    }
    Ok(())
}
