//! `hallmark replay`.

use std::path::PathBuf;

use crate::exit::{Exit, Failure, print};
use crate::interrupt;
use crate::progress::{Findings, Progress};
use crate::target::Target;

const EXAMPLES: &str =
    "Give the --allow-host, --allow-tool, --env, --fixture, --upstream and --example of the card's run.

Examples:
  hallmark replay card.json -- python server.py
  hallmark replay card.json U17 --env DB={scratch}/test.db -- python server.py";

#[derive(clap::Args)]
#[command(after_help = EXAMPLES, override_usage = "hallmark replay [OPTIONS] <CARD> [CHECK] -- <COMMAND>...\n       hallmark replay [OPTIONS] <CARD> [CHECK] --url <URL> [-- <COMMAND>...]\n       hallmark replay [OPTIONS] <CARD> [CHECK] span|benchkit|proving|fixture")]
pub struct Args {
    /// The scorecard
    card: PathBuf,
    /// Only the findings of this check, such as U17 or U13:search
    check: Option<String>,
    /// The most random cases for each tool that the card may ask for
    #[arg(long, value_name = "N", default_value_t = 1_000)]
    max_cases: u32,
    #[command(flatten)]
    target: Target,
}

pub fn run(Args { card, mut check, max_cases, mut target }: Args) -> Result<Exit, Failure> {
    target.take_name_from(&mut check);
    let run = target.certifier("replay CARD", &target.settings(true)?)?.max_cases(max_cases);
    let parsed = crate::card::read(&card).map_err(|it| Failure { exit: Exit::Usage, ..it })?;
    let cancel = interrupt::flag().map_err(Failure::usage)?;
    let progress = Progress::start(&target.log, Findings::Unsaid);
    let run = run.cancel_on(cancel).on_event(progress.listener());
    let replayed = run.replay(&parsed, check.as_deref());
    progress.finish();
    let replayed = replayed.map_err(Failure::with_next_step)?;
    print(&replayed.summary(console::colors_enabled()))?;
    Ok(match (replayed.is_still_failing(), replayed.is_complete()) {
        (true, _) => Exit::Failed,
        (false, false) => Exit::Incomplete,
        (false, true) => Exit::Success,
    })
}
