//! `hallmark certify`.

use std::ffi::OsString;
use std::path::PathBuf;
use std::time::Duration;

use hallmark_battery::report::printable;
use hallmark_battery::{Battery, Certifier, Outcome};
use hallmark_benchkit::Verdict;
use hallmark_evidence::{PrivateKey, parse_document};
use serde_json::Value;

use crate::card_file::{self, Destination};
use crate::exit::{Exit, Failure, print};
use crate::{interrupt, keys, progress};

const EXAMPLES: &str = "In COMMAND, --env and --example, {scratch} stands for a fresh directory.

Examples:
  hallmark certify span
  hallmark certify -- npx -y @modelcontextprotocol/server-filesystem {scratch}
  hallmark certify --allow-tool '*' --env DB={scratch}/test.db -- python server.py";

#[derive(clap::Args)]
#[command(after_help = EXAMPLES, override_usage = "hallmark certify [OPTIONS] -- <COMMAND>...\n       hallmark certify [OPTIONS] span|fixture\n       hallmark certify [OPTIONS] span -- <COMMAND>...")]
pub struct Args {
    /// One of Hallmark's own servers, tested strictly: span or fixture. With a command, the
    /// product whose contract that server is held to
    #[arg(value_name = "NAME")]
    own: Option<String>,
    /// The command that starts the server
    #[arg(last = true)]
    command: Vec<OsString>,

    /// Where to write the card [default: a new file under results/]
    #[arg(long, value_name = "FILE")]
    out: Option<PathBuf>,
    /// The key to seal it with [default: key.pem in HALLMARK_HOME, made on first use]
    #[arg(long, value_name = "FILE")]
    key: Option<PathBuf>,
    /// Make warnings errors
    #[arg(long)]
    strict: bool,
    /// Run only these checks, such as U9,U13:search; such a run cannot certify
    #[arg(long, value_name = "IDS", value_delimiter = ',')]
    only: Vec<String>,
    /// The seed of all random cases [default: random]
    #[arg(long, value_name = "N")]
    seed: Option<u64>,
    /// Random cases for each tool; a product's check draws a quarter as many [default: 100]
    #[arg(long, value_name = "N")]
    cases: Option<u32>,
    /// Checks to run at once [default: one for each core, up to 4]
    #[arg(long, value_name = "N")]
    jobs: Option<usize>,

    /// Test matching tools in full, even if they may change things
    #[arg(long, value_name = "GLOB", help_heading = "Tools")]
    allow_tool: Vec<String>,
    /// Never call matching tools
    #[arg(long, value_name = "GLOB", help_heading = "Tools")]
    deny_tool: Vec<String>,
    /// Arguments with which a tool succeeds
    #[arg(long, value_name = "TOOL=JSON", help_heading = "Tools", value_parser = example)]
    example: Vec<(String, Value)>,

    /// Give the server a variable; without a value, pass ours on
    #[arg(long, value_name = "NAME[=VALUE]", help_heading = "Server")]
    env: Vec<String>,
    /// Fill each scratch directory with a copy of DIR
    #[arg(long, value_name = "DIR", help_heading = "Server")]
    fixture: Option<PathBuf>,
    /// Speak only this revision [default: the newest of each era that it speaks]
    #[arg(long, value_name = "REVISION", help_heading = "Server")]
    protocol: Option<String>,
    /// How long a call may take; a freeze is confirmed at three times this [default: 10]
    #[arg(long, value_name = "SECONDS", help_heading = "Server", value_parser = seconds)]
    timeout: Option<Duration>,
    /// How long a start may take [default: 120]
    #[arg(long, value_name = "SECONDS", help_heading = "Server", value_parser = seconds)]
    start_timeout: Option<Duration>,
    /// With `fixture`: plant the defect that breaks the rule of this name
    #[arg(long, value_name = "NAME", help_heading = "Server", conflicts_with = "command", hide_possible_values = true, value_parser = crate::serve::defect_names())]
    defect: Option<String>,
}

fn seconds(text: &str) -> Result<Duration, &'static str> {
    text.parse()
        .ok()
        .and_then(|seconds| Duration::try_from_secs_f64(seconds).ok())
        .ok_or("expected a number of seconds, such as 10 or 0.5")
}

fn example(text: &str) -> Result<(String, Value), String> {
    let (tool, json) =
        text.split_once('=').ok_or(r#"expected TOOL=JSON, such as 'search={"query":"a"}'"#)?;
    let arguments = parse_document(json.as_bytes()).map_err(|cause| cause.to_string())?;
    if arguments.is_object() {
        Ok((tool.to_owned(), arguments))
    } else {
        Err("the arguments must be a JSON object".into())
    }
}

pub fn run(args: Args) -> Result<Exit, Failure> {
    let certifier = configure(target(&args)?, &args)?;
    let key_path = args.key.map_or_else(keys::default_key, Ok)?;
    let destination = args.out.map_or(Destination::Results, Destination::Named);
    if destination
        .path()
        .canonicalize()
        .is_ok_and(|out| key_path.canonicalize().is_ok_and(|key| key == out))
    {
        return Err(Failure::usage("--out names the signing key, which would be lost"));
    }
    destination.check().map_err(|cause| {
        Failure::usage(format!(
            "a card cannot be written to {}: {cause}",
            destination.path().display()
        ))
    })?;

    let cancel = interrupt::flag().map_err(Failure::usage)?;
    let certifier = certifier
        .key(PrivateKey::load(&key_path)?)
        .own_output(destination.path())
        .own_output(Destination::Results.path())
        .cancel_on(cancel);
    let bar = progress::start();
    let outcome = certifier.on_event(progress::listener(bar.clone())).run();
    bar.finish_and_clear();
    finish(&outcome?, &destination)
}

fn target(args: &Args) -> Result<Certifier, Failure> {
    let own = |name: &str| {
        let program = std::env::current_exe()
            .map_err(|cause| Failure::usage(format!("this program cannot find itself: {cause}")))?;
        Ok::<_, Failure>(Certifier::new(program).args(["serve", name]).strict(true))
    };
    let given = args
        .command
        .split_first()
        .map(|(program, rest)| Certifier::new(program).args(rest).strict(args.strict));
    match (args.own.as_deref(), given) {
        (None, Some(given)) => Ok(given),
        (Some("span"), _) if args.defect.is_some() => {
            Err(Failure::usage("--defect is for `fixture` only"))
        }
        (Some("span"), given) => Ok(given.map_or_else(|| own("span"), Ok)?.battery(Battery::Span)),
        (Some("fixture"), None) => {
            let defect = args.defect.iter().flat_map(|defect| ["--defect", defect]);
            Ok(own("fixture")?.args(defect).allow_tool("remember"))
        }
        (Some("fixture"), Some(_)) => Err(Failure::usage("give `fixture` or a command, not both")),
        (Some(word), _) => Err(Failure::usage(format!(
            "`{word}` is none of Hallmark's own servers; put `--` before a command: hallmark certify -- {word} …"
        ))),
        (None, None) => Err(Failure::usage(
            "name a server: `hallmark certify -- COMMAND…`, or try `hallmark certify span`",
        )),
    }
}

/// Applies `set` for each value that was given.
fn each<T>(
    certifier: Certifier,
    values: impl IntoIterator<Item = T>,
    set: fn(Certifier, T) -> Certifier,
) -> Certifier {
    values.into_iter().fold(certifier, set)
}

fn configure(mut run: Certifier, args: &Args) -> Result<Certifier, Failure> {
    for variable in &args.env {
        run = match variable.split_once('=') {
            Some((name, value)) => run.env(name, value),
            None => run.env(
                variable,
                std::env::var(variable)
                    .map_err(|cause| Failure::usage(format!("--env {variable}: {cause}")))?,
            ),
        };
    }
    run = each(run, args.only.iter().map(|id| id.trim()), Certifier::only);
    run = each(run, args.seed, Certifier::seed);
    run = each(run, args.cases, Certifier::cases);
    run = each(run, args.jobs, Certifier::jobs);
    run = each(run, &args.allow_tool, Certifier::allow_tool);
    run = each(run, &args.deny_tool, Certifier::deny_tool);
    run = each(run, args.example.clone(), |run, (tool, arguments)| run.example(tool, arguments));
    run = each(run, &args.fixture, Certifier::fixture);
    run = each(run, &args.protocol, Certifier::protocol);
    run = each(run, args.timeout, Certifier::timeout);
    Ok(each(run, args.start_timeout, Certifier::start_timeout))
}

fn finish(outcome: &Outcome, destination: &Destination) -> Result<Exit, Failure> {
    let (json, face) = (outcome.json(), outcome.card().face());
    let written = destination.write(json, face).map_err(|cause| {
        // The run may have taken minutes, so its card is worth a second place.
        let rescued = card_file::write_new(&std::env::temp_dir(), json, face)
            .map(|path| format!("; it is in {}", path.display()));
        Failure::usage(format!(
            "the card could not be written to {}: {cause}{}",
            destination.path().display(),
            rescued.unwrap_or_default()
        ))
    });
    print(&outcome.summary(console::colors_enabled()))?;
    print(&format!(
        "card {}; `hallmark report` shows every check, and `hallmark verify` checks the seal\n",
        printable(&written?.to_string_lossy())
    ))?;
    Ok(match outcome.verdict() {
        Verdict::Certified(_) => Exit::Success,
        Verdict::Failed => Exit::Failed,
        Verdict::Incomplete => Exit::Incomplete,
    })
}
