//! `hallmark certify`.

use std::path::PathBuf;

use hallmark_battery::report::printable;
use hallmark_battery::{Certifier, Emulator, Outcome};
use hallmark_benchkit::Verdict;
use hallmark_evidence::PrivateKey;

use crate::exit::{Exit, Failure, print};
use crate::out_file::{self, Destination};
use crate::target::{Target, each};
use crate::{interrupt, keys, progress};

const EXAMPLES: &str = "In COMMAND, --env and --example, {scratch} stands for a fresh directory.

Examples:
  hallmark certify span
  hallmark certify -- npx -y @modelcontextprotocol/server-filesystem {scratch}
  hallmark certify --sandbox --env DB={scratch}/test.db -- python server.py";

#[derive(clap::Args)]
#[command(after_help = EXAMPLES, override_usage = "hallmark certify [OPTIONS] -- <COMMAND>...\n       hallmark certify [OPTIONS] span|benchkit|proving|fixture\n       hallmark certify [OPTIONS] span|benchkit|proving -- <COMMAND>...")]
pub struct Args {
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
    /// Random cases for each tool; a product's check draws fewer [default: 100]
    #[arg(long, value_name = "N")]
    cases: Option<u32>,
    /// Neither try the failures of earlier runs first, nor keep those of this one
    #[arg(long)]
    no_past_failures: bool,
    /// Speak only this revision [default: the newest of each era that it speaks]
    #[arg(long, value_name = "REVISION", help_heading = "Server")]
    protocol: Option<String>,
    /// With `proving`: the emulators to use beside the fixture [default: qemu, if it is installed]
    #[arg(long, value_name = "NAMES", value_delimiter = ',', help_heading = "Server", value_parser = ["qemu", "renode", "none"])]
    emulator: Option<Vec<String>>,
    #[command(flatten)]
    target: Target,
}

pub fn run(args: Args) -> Result<Exit, Failure> {
    let mut run = args.target.certifier("certify")?.strict(args.strict || args.target.is_our_own());
    run = each(run, args.only.iter().map(|id| id.trim()), Certifier::only);
    run = each(run, args.seed, Certifier::seed);
    run = each(run, args.cases, Certifier::cases);
    run = each(run, &args.protocol, Certifier::protocol);
    run = each(run, args.emulator, |run, names| {
        run.emulators(names.iter().filter_map(|name| Emulator::named(name)))
    });
    // With a key of the user's, there need be no home.
    let past =
        keys::home().ok().filter(|_| !args.no_past_failures).map(|home| home.join("failures"));
    run = each(run, past, |run, directory| run.own_output(&directory).past_failures(directory));
    let key_path = args.key.map_or_else(keys::default_key, Ok)?;
    let destination = Destination::checked(args.out, "card", &[(&key_path, "the signing key")])?;

    let cancel = interrupt::flag().map_err(Failure::usage)?;
    let run = destination.spared_in(run.key(PrivateKey::load(&key_path)?).cancel_on(cancel));
    let bar = progress::start();
    let outcome = run.on_event(progress::listener(bar.clone())).run();
    bar.finish_and_clear();
    finish(&outcome?, &destination)
}

fn finish(outcome: &Outcome, destination: &Destination) -> Result<Exit, Failure> {
    let face = outcome.card().face();
    let written = destination.write(
        outcome.json(),
        &out_file::stem(&face.tool, face.open.as_ref().map(|open| open.started_at)),
    );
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
