//! `hallmark certify`.

use std::io::IsTerminal;
use std::path::PathBuf;
use std::time::Duration;

use hallmark_battery::report::{Report, found_so_far};
use hallmark_battery::{Certifier, Changes, Emulator, Error, Outcome};
use hallmark_benchkit::{Face, Scorecard, Verdict};
use hallmark_core::text::{printable, quoted};
use hallmark_evidence::PrivateKey;
use hallmark_report::is_the_sdks;

use crate::exit::{Exit, Failure, print};
use crate::out_file::{self, Destination, is_same_file};
use crate::progress::{Findings, Progress};
use crate::report::{self, About, Format};
use crate::target::{Target, each, seconds};
use crate::{interrupt, keys};

const EXAMPLES: &str = "In COMMAND, --env and --example, {scratch} stands for a fresh directory.
In --url, COMMAND and --env, {port} stands for a free port.

Examples:
  hallmark certify -- npx -y @modelcontextprotocol/server-filesystem {scratch}
  hallmark certify --env DB={scratch}/test.db -- python server.py
  hallmark certify --allow-host localhost:5432 --env DATABASE_URL -- python server.py
  hallmark certify --url https://mcp.example/mcp --bearer MCP_TOKEN --rate 5
  hallmark certify --url https://mcp.example/mcp --oauth
  hallmark certify --url 'http://127.0.0.1:{port}/mcp' -- python server.py --port {port}
  hallmark certify --client-config .vscode/mcp.json --server notes
  hallmark certify --baseline known.json --report html=report.html
  hallmark certify span";

#[derive(clap::Args)]
#[command(after_help = EXAMPLES, override_usage = "hallmark certify [OPTIONS] -- <COMMAND>...\n       hallmark certify [OPTIONS] --url <URL> [-- <COMMAND>...]\n       hallmark certify [OPTIONS] span|benchkit|proving|fixture\n       hallmark certify [OPTIONS] span|benchkit|proving -- <COMMAND>...")]
pub struct Args {
    /// Where to write the scorecard [default: a new file under results/]
    #[arg(long, value_name = "FILE")]
    out: Option<PathBuf>,
    /// The key that signs it [default: key.pem in HALLMARK_HOME, made on first use]
    #[arg(long, value_name = "FILE")]
    key: Option<PathBuf>,
    /// Fail on warnings too
    #[arg(long)]
    strict: bool,
    /// Run only these checks, such as U9,U13:search; such a run cannot certify
    #[arg(long, value_name = "IDS", value_delimiter = ',')]
    only: Vec<String>,
    /// The seed of all random cases [default: random]
    #[arg(long, value_name = "N")]
    seed: Option<u64>,
    /// Random cases for each tool; a product's check draws fewer [default: 100]
    #[arg(long, value_name = "N")]
    cases: Option<u32>,
    /// The time that the run may take; 0 for no limit [default: 120, or none with --cases]
    #[arg(long, value_name = "SECONDS", value_parser = seconds)]
    budget: Option<Duration>,
    /// Do not retry the calls that failed in earlier runs, or remember those of this one
    #[arg(long)]
    no_past_failures: bool,
    /// Print answers that may hold your own data even when the output is piped
    #[arg(long)]
    show_answers: bool,
    /// An earlier scorecard: fail only on what it does not have, and use its seed
    #[arg(long, value_name = "CARD")]
    baseline: Option<PathBuf>,
    /// Also write a report: text, markdown, html, junit, sarif, in-toto or badge
    #[arg(long, value_name = "FORMAT=FILE", help_heading = "Reports", value_parser = report::wanted)]
    report: Vec<(Format, PathBuf)>,
    #[command(flatten)]
    about: About,
    /// Speak only this MCP revision [default: 2026-07-28 and the newest before it, if the server has them]
    #[arg(long, value_name = "REVISION", help_heading = "Server")]
    protocol: Option<String>,
    /// With `proving`: the emulators to use beside the fixture [default: qemu and qemu-riscv, if they are installed]
    #[arg(long, value_name = "NAMES", value_delimiter = ',', help_heading = "Server", value_parser = ["qemu", "qemu-riscv", "renode", "none"])]
    emulator: Option<Vec<String>>,
    #[command(flatten)]
    target: Target,
}

pub fn run(args: Args) -> Result<Exit, Failure> {
    let file = args.target.settings(true)?;
    let baseline_path = args.baseline.as_ref().or(file.baseline.as_ref());
    // A run that is to write the first baseline has none yet.
    let is_the_first = |path: &&PathBuf| {
        !path.exists() && args.out.as_ref().is_some_and(|out| is_same_file(out, path))
    };
    let read = |path: &PathBuf| match path.exists() {
        true => report::intact(path),
        false => Err(Failure::usage(format!(
            "there is no baseline {0}; `hallmark certify --out {0}` writes one",
            path.display()
        ))),
    };
    let baseline = baseline_path.filter(|path| !is_the_first(path)).map(read).transpose()?;
    let known_seed = baseline.as_ref().and_then(|card| Some(card.face().open.as_ref()?.seed));

    let mut run = args
        .target
        .certifier("certify", &file)?
        .strict(args.strict || file.strict || args.target.is_our_own());
    run = each(run, args.only.iter().map(|id| id.trim()), Certifier::only);
    run = each(run, args.seed.or(file.seed).or(known_seed), Certifier::seed);
    run = each(run, args.cases.or(file.cases), Certifier::cases);
    run = each(run, args.budget.or(file.budget), Certifier::budget);
    run = each(run, file.severities.clone(), Certifier::severity);
    run = each(run, &args.protocol, Certifier::protocol);
    run = each(run, args.emulator, |run, names| {
        run.emulators(names.iter().filter_map(|name| Emulator::named(name)))
    });
    // With a key of the user's, there need be no home.
    let past =
        keys::home().ok().filter(|_| !args.no_past_failures).map(|home| home.join("failures"));
    run = each(run, past, |run, directory| run.own_output(&directory).past_failures(directory));

    let key_path = args.key.map_or_else(keys::default_key, Ok)?;
    let mut kept = vec![(key_path.clone(), "the signing key")];
    kept.extend(args.about.files().map(|path| (path.clone(), "a file that a report is about")));
    kept.extend(out_file::inputs(&run, &file));
    let destination = Destination::checked(args.out.clone(), "card", &kept)?;
    kept.extend(args.out.clone().map(|path| (path, "the card")));
    kept.extend(baseline_path.map(|path| (path.clone(), "the baseline")));
    let mut reports = Vec::new();
    for (format, path) in &args.report {
        reports.push((*format, Destination::checked(Some(path.clone()), "report", &kept)?));
        kept.push((path.clone(), "another report"));
        run = run.own_output(path);
    }
    let renderer = args.about.renderer(Some(key_path.clone()))?;

    let cancel = interrupt::flag().map_err(Failure::usage)?;
    let run = destination
        .spared_in(run.key(PrivateKey::load(&key_path)?).hide(&key_path).cancel_on(cancel));
    let progress = Progress::start(&args.target.log, Findings::Printed);
    let outcome = run.on_event(progress.listener()).run();
    let found = progress.finish();
    if let Err(Error::Cancelled) = outcome {
        print(&found_so_far(&found, console::colors_enabled()))?;
    }
    let outcome = outcome.map_err(Failure::with_next_step)?;

    let (card, face) = (outcome.card(), outcome.card().face());
    let stem = out_file::stem(&face.tool, face.open.as_ref().map(|open| open.started_at));
    let written = destination.write(outcome.json(), &stem);
    let exit = summarise(&outcome, baseline.as_ref(), args.show_answers)?;
    let (written, report) = (written?, Report::new(card, baseline.as_ref()));
    let place = printable(&written.to_string_lossy());
    print(&format!(
        "\nThe scorecard is {place}. `hallmark report {}` shows every check.\n",
        quoted(&place)
    ))?;
    for (format, destination) in reports {
        let text =
            renderer.render(&report, format, file.file.as_ref().unwrap_or(&written), false)?;
        print(&format!(
            "The report is {}.\n",
            printable(&destination.write(&text, &stem)?.to_string_lossy())
        ))?;
    }
    let is_set_up = file.file.is_some() || args.target.is_our_own();
    let options = if args.target.gives_variables() { " and --env options" } else { "" };
    print(&next_step(exit, face, baseline.is_some(), (!is_set_up).then_some(options))).map(|_| exit)
}

/// A run's last line. `init` is what `hallmark init` must be given, if the project has no settings yet.
fn next_step(exit: Exit, face: &Face, has_a_baseline: bool, init: Option<&str>) -> String {
    let findings = face.checks.iter().flat_map(|check| &check.findings);
    let own = findings.filter(|finding| !is_the_sdks(finding));
    let worst = own.min_by_key(|finding| finding.severity);
    let explain = worst.map(|it| printable(&format!(" `hallmark explain {}` says more.", it.rule)));
    let step = match (exit, explain) {
        (Exit::Failed, _) if has_a_baseline => {
            "fix what is new against the baseline. To accept it instead, write the baseline again with --out.".into()
        }
        (Exit::Failed, explain) => {
            format!("fix the errors above, and run this command again.{}", explain.unwrap_or_default())
        }
        (Exit::Incomplete, _) => {
            "see the first lines for what was not tested and why. --example, --env or --allow-host helps a tool to succeed, and --deny-tool leaves it out.".into()
        }
        _ if let Some(options) = init => {
            format!("to have CI run this on each change, run `hallmark init -- COMMAND` in the server's project, with this run's command{options}.")
        }
        (_, Some(explain)) if !has_a_baseline => format!("read the warnings, which fail nothing.{explain}"),
        _ => "nothing needs doing. Others can check this card with `hallmark spotcheck`.".into(),
    };
    format!("Next: {step}\n")
}

fn summarise(
    outcome: &Outcome,
    baseline: Option<&Scorecard>,
    shows_answers: bool,
) -> Result<Exit, Failure> {
    let colour = console::colors_enabled();
    // What is piped ends up in a log, which others read.
    print(&match shows_answers || std::io::stdout().is_terminal() {
        true => outcome.summary_with_answers(colour),
        false => outcome.summary(colour),
    })?;
    if let Some(changes) = baseline.map(|baseline| Changes::between(baseline, outcome.card())) {
        print(&format!(
            "\nagainst the baseline, where only a new error or a newly untested check fails the run:\n{}",
            changes.summary(colour)
        ))?;
        let is_narrowed =
            outcome.card().face().open.iter().any(|open| !open.options.only.is_empty());
        return Ok(match report::exit_for(&changes) {
            Exit::Success if is_narrowed => Exit::Incomplete,
            exit => exit,
        });
    }
    Ok(match outcome.verdict() {
        Verdict::Certified(_) => Exit::Success,
        Verdict::Failed => Exit::Failed,
        Verdict::Incomplete => Exit::Incomplete,
    })
}
