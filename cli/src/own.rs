//! Hallmark's own servers and batteries, by the names that a command line gives them.

use std::path::PathBuf;

use hallmark_battery::{Battery, Certifier};
use hallmark_benchkit::{VendorCall, VendorCheck};
use hallmark_servers::fixture::Defect;

use crate::exit::Failure;
use crate::serve::FIXTURE_TOKEN;
use crate::settings::Server;
use crate::target::each;

pub fn this_program() -> Result<PathBuf, Failure> {
    std::env::current_exe()
        .map_err(|cause| Failure::usage(format!("this program cannot find itself: {cause}")))
}

pub fn battery(name: &str) -> Option<Battery> {
    [Battery::Span, Battery::Benchkit, Battery::Proving]
        .into_iter()
        .find(|battery| battery.name() == name)
}

fn serving(name: &str) -> Result<Certifier, Failure> {
    this_program().map(|program| Certifier::new(program).args(["serve", name]))
}

fn fixture(defect: Option<&str>) -> Result<Certifier, Failure> {
    /// It guards nothing: the fixture has no data, and is on loopback.
    const TOKEN: &str = "fixture-token-for-tests";
    let run = serving("fixture")?.args(defect.iter().flat_map(|defect| ["--defect", defect]));
    // Its tools are harmless, also where no sandbox can be made.
    let run = run.allow_tool("*");
    let again = ["fixture", "--defect", defect.unwrap_or_default()];
    if defect == Some("expectation-unmet") {
        let mut call = VendorCall::default();
        (call.tool, call.arguments, call.data) =
            ("add".into(), r#"{"a":2,"b":2}"#.into(), Some(r#"{"sum":4}"#.into()));
        return Ok(run
            .check(VendorCheck { name: "sum".into(), calls: vec![call] })
            .replay_args(again));
    }
    if !defect.is_some_and(|name| name.parse().is_ok_and(Defect::needs_http)) {
        return Ok(run);
    }
    let run = each(run, defect.filter(|name| *name == "credential-ignored"), |run, _| {
        run.header("X-Api-Key", TOKEN)
    });
    let run = run.args(["--http", "{port}"]).url("http://127.0.0.1:{port}/mcp");
    Ok(run
        .env(FIXTURE_TOKEN, TOKEN)
        .header("Authorization", format!("Bearer {TOKEN}"))
        .replay_args(again))
}

/// A run against `server`, against our own of this `name`, or against the one as a product like the other.
pub fn certifier(
    verb: &str,
    name: Option<&str>,
    defect: Option<&str>,
    server: &Server,
) -> Result<Certifier, Failure> {
    let given = match server.command.split_first() {
        Some((program, rest)) => {
            Some(each(Certifier::new(program).args(rest), &server.url, Certifier::url))
        }
        None => server.url.as_ref().map(Certifier::remote),
    };
    match (name, given) {
        (None, Some(given)) => Ok(given),
        (None, None) => Err(Failure::usage(format!(
            "name a server: `hallmark {verb} -- COMMAND…`, `hallmark {verb} --url URL`, a [server] in {}, or one of Hallmark's own: `hallmark {verb} span`",
            if verb.starts_with("spotcheck") { "a --config FILE" } else { "hallmark.toml" }
        ))),
        (Some("fixture"), None) => fixture(defect),
        (Some("fixture"), Some(_)) => Err(Failure::usage("give `fixture` or a command, not both")),
        (Some(word), given) => match battery(word) {
            Some(_) if defect.is_some() => Err(Failure::usage("--defect is for `fixture` only")),
            Some(battery) => Ok(given
                .map_or_else(|| serving(word), Ok)?
                .battery(battery)
                .hallmark(this_program()?)),
            None if word.contains("://") => Err(Failure::usage("put --url before a URL")),
            None => Err(Failure::usage(format!(
                "`{word}` is none of Hallmark's own servers; put `--` before a command: hallmark {verb} -- {word} …"
            ))),
        },
    }
}
