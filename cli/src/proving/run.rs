//! `hallmark proving run`.

use std::num::NonZeroU8;
use std::ops::RangeInclusive;
use std::path::PathBuf;
use std::sync::atomic::Ordering::Relaxed;
use std::time::{Duration, Instant};

use clap::{Arg, ArgAction, ArgMatches, Command};
use hallmark_core::text::printable;
use hallmark_evidence::PublicKey;
use hallmark_proving::{Judged, Outcome, Run, Step};
use quick_junit::{NonSuccessKind, Report, TestCase, TestCaseStatus, TestSuite};
use serde_json::json;

use super::sign::Manifest;
use super::terminal::Terminal;
use super::{boards, evidence};
use crate::exit::{Exit, Failure, print, say};
use crate::out_file::Destination;
use crate::own::this_program;
use crate::{interrupt, keys, target};

const BRIDGE_KEY: &str = "proving-bridge.pem";

const LENGTHS: RangeInclusive<Duration> = Duration::from_millis(1)..=Duration::from_hours(24);

const AFTER_HELP: &str = "\
A boot is verified if the firmware prints each expected text, does not fault, lock up or reset, and \
does not exit with a failing status. With no --expect, it must exit with status 0, through semihosting.

After the last expected text, the firmware is watched until it is idle: silent, and sleeping or \
polling. One that stays busy gets 2 seconds, or until --timeout if it uses semihosting and so may yet exit.

Exit codes:
  0  the boot is verified
  1  it is not
  2  wrong usage, or the board could not be started or loaded
If the firmware exits with a status other than 0, that is the exit code.";

#[derive(clap::Args)]
#[command(after_help = AFTER_HELP)]
pub struct Args {
    /// The firmware
    #[arg(value_name = "FIRMWARE.elf")]
    firmware: PathBuf,
    /// A board that `hallmark proving boards` lists, or a .toml file of your own
    #[arg(long)]
    board: String,
    #[command(flatten)]
    steps: Steps,
    /// The longest that the firmware runs
    #[arg(long, value_name = "SECONDS", default_value = "30", value_parser = seconds)]
    timeout: Duration,
    /// Watch for a fault for so long after the last text [default: until the firmware is idle]
    #[arg(long, value_name = "SECONDS", value_parser = seconds)]
    watch: Option<Duration>,
    /// A function in which the firmware faults on purpose
    #[arg(long, value_name = "FUNCTION")]
    allow_fault: Vec<String>,
    /// The firmware resets the board on purpose
    #[arg(long)]
    allow_reset: bool,
    /// Write the run's signed evidence, for `hallmark verify`; its key is proving-bridge.pem in HALLMARK_HOME
    #[arg(long, value_name = "PACK")]
    out: Option<PathBuf>,
    /// Write a JUnit report too
    #[arg(long, value_name = "junit=FILE", value_parser = junit_file)]
    report: Option<PathBuf>,
    #[command(flatten)]
    manifest: Manifest,
}

/// `--expect` and `--send`, in the order of the command line.
struct Steps(Vec<Step>);

impl clap::FromArgMatches for Steps {
    fn from_arg_matches(matches: &ArgMatches) -> Result<Self, clap::Error> {
        let given = |flag: &str, step: fn(String) -> Step| {
            let texts = matches.get_many::<String>(flag).into_iter().flatten().cloned();
            matches.indices_of(flag).into_iter().flatten().zip(texts.map(step))
        };
        let mut steps: Vec<_> =
            given("expect", Step::Expect).chain(given("send", Step::Send)).collect();
        steps.sort_by_key(|(index, _)| *index);
        Ok(Self(steps.into_iter().map(|(_, step)| step).collect()))
    }

    fn update_from_arg_matches(&mut self, matches: &ArgMatches) -> Result<(), clap::Error> {
        Self::from_arg_matches(matches).map(|steps| *self = steps)
    }
}

impl clap::Args for Steps {
    fn augment_args(command: Command) -> Command {
        let flag = |name: &'static str| {
            Arg::new(name)
                .long(name)
                .value_name("TEXT")
                .action(ArgAction::Append)
                .allow_hyphen_values(true)
        };
        command.args([
            flag("expect")
                .help("Text that the firmware must print, after any --send that comes before this")
                .value_parser(clap::builder::NonEmptyStringValueParser::new()),
            flag("send").help("A line to type once the firmware is idle; right after an --expect, as soon as that is met, if another --expect comes later"),
        ])
    }

    fn augment_args_for_update(command: Command) -> Command {
        Self::augment_args(command)
    }
}

fn seconds(text: &str) -> Result<Duration, &'static str> {
    let length = Some(target::seconds(text)?).filter(|length| LENGTHS.contains(length));
    length.ok_or("expected seconds, from a millisecond to a day")
}

fn junit_file(text: &str) -> Result<PathBuf, &'static str> {
    let file = text.strip_prefix("junit=").filter(|file| !file.is_empty());
    file.map(PathBuf::from).ok_or("expected junit=FILE")
}

/// One test case for each assertion.
fn junit(name: &str, outcome: &Outcome, console: &str, took: Duration) -> Result<String, Failure> {
    let mut suite = TestSuite::new(name);
    suite.set_time(took).set_system_out(console);
    let verdict = &outcome.verdict;
    let judged = verdict
        .failures
        .iter()
        .map(|it| (it, false))
        .chain(verdict.passed.iter().map(|it| (it, true)));
    let mut judged: Vec<(&Judged, bool)> = judged.collect();
    judged.sort_by_key(|(judged, _)| judged.index);
    for (Judged { index, kind, detail }, holds) in judged {
        let mut status = match holds {
            true => TestCaseStatus::success(),
            false => TestCaseStatus::non_success(NonSuccessKind::Failure),
        };
        status.set_message(printable(detail));
        let mut case = TestCase::new(format!("{index} {kind}"), status);
        case.set_classname(name);
        suite.add_test_case(case);
    }
    let mut report = Report::new("hallmark");
    report.add_test_suite(suite);
    report.to_string().map_err(Failure::usage)
}

fn advice(Outcome { verdict, watched, .. }: &Outcome, is_watch_given: bool) -> Option<String> {
    if verdict.failures.iter().any(|failure| failure.kind == "no_fault") {
        return Some(
            "If the firmware does that on purpose, give --allow-fault FUNCTION or --allow-reset."
                .into(),
        );
    }
    let seconds = watched.filter(|_| verdict.failures.is_empty() && !is_watch_given)?.as_secs_f64();
    Some(format!(
        "It was watched for {seconds:.1} s more, and then stopped. To see a later fault, give --watch SECONDS."
    ))
}

fn exit(outcome: &Outcome) -> Exit {
    // A shell sees only the lowest byte.
    match outcome.exit_status.and_then(|status| NonZeroU8::new(status as u8)) {
        Some(status) => Exit::Firmware(status),
        None if outcome.verdict.failures.is_empty() => Exit::Success,
        None => Exit::Failed,
    }
}

pub fn run(args: Args) -> Result<Exit, Failure> {
    let Args { firmware, steps: Steps(steps), timeout, watch, out, report, .. } = args;
    let board = boards::named(&args.board)?;
    let name = printable(&format!(
        "{} on {}",
        firmware.file_name().unwrap_or_default().display(),
        board.0
    ));
    let bridge_key = out.as_ref().map(|_| keys::kept_key(BRIDGE_KEY)).transpose()?;
    let mut inputs =
        vec![(firmware.clone(), "the firmware"), (args.board.into(), "the board's file")];
    inputs.extend(args.manifest.manifest.clone().map(|file| (file, "the manifest")));
    inputs.extend(keys::home().ok().map(|home| (home, "a file of Hallmark's own")));
    let checked = |file: Option<PathBuf>, what| {
        file.map(|file| Destination::checked(Some(file), what, &inputs)).transpose()
    };
    if out.is_some() && out == report {
        return Err(Failure::usage("--out and --report name the same file"));
    }
    let (out, report) = (checked(out, "pack")?, checked(report, "report")?);
    let mut allow_faults: Vec<_> =
        args.allow_fault.iter().map(|name| json!({"symbol": name})).collect();
    allow_faults.extend(args.allow_reset.then(|| json!({"kind": "reset"})));
    let signer = bridge_key.as_deref().map(PublicKey::load).transpose()?;
    let (build, hallmark) = (args.manifest.read()?, this_program()?);
    let run =
        Run { firmware, board, steps, timeout, watch, allow_faults, build, bridge_key, hallmark };

    let (mut terminal, mut console) = (Terminal::default(), String::new());
    let mut show = |bytes: &[u8]| {
        let text = terminal.text_for(bytes);
        // If stdout has failed, so will the verdict's lines.
        print(&text).ok();
        console += &text;
    };
    let (began, interrupted) = (Instant::now(), interrupt::flag().map_err(Failure::usage)?);
    let outcome = run.execute(&mut show, &interrupted)?;
    print(if terminal.is_in_a_line() { "\n" } else { "" })?;
    if interrupted.load(Relaxed) {
        return Err(Failure {
            exit: Exit::Interrupted,
            message: "interrupted; there is no verdict".into(),
        });
    }

    let is_late = outcome.has_timed_out && !outcome.verdict.failures.is_empty();
    let late = is_late.then(|| format!(", stopped after {} s (--timeout)", timeout.as_secs_f64()));
    let mut lines =
        vec![format!("{}: {name}{}", outcome.verdict.verdict, late.unwrap_or_default())];
    lines.extend(evidence::rows(&outcome.verdict));
    lines.extend(advice(&outcome, watch.is_some()));
    if let Some((out, signer)) = out.zip(signer) {
        let path = out.write(&outcome.pack, "pack")?;
        lines.push(format!("the pack is {}, sealed by {signer}", path.display()));
    }
    if let Some(report) = report {
        report.write(&junit(&name, &outcome, &console, began.elapsed())?, "junit")?;
    }
    say(lines).map(|_| exit(&outcome))
}
