//! A run from its options to its draft card: survey the server, plan, run the checks, write up.

mod card;
mod driver;
mod execute;
mod plan;
mod policy;
mod replay;
mod setup;
mod survey;
#[cfg(test)]
mod tests;

use hallmark_benchkit::Draft;
use hallmark_evidence::{Digest, Time};
use serde_json::Value;

pub use driver::Driver;
pub use execute::Traffic;
pub use policy::{Access, Tool};
pub use replay::Replay;
pub use survey::{EXIT_GRACE, Era, Survey};

use crate::Error;
use crate::certifier::Options;
use crate::checks::{Bed, Contract};
use crate::host::scratch::Contents;
use crate::host::workdir::Snapshot;
use crate::wire::{Halt, Launch, NoStart};

/// Schemas are walked by recursion, and the caller's stack may be a test thread's small one.
const STACK: usize = 32 << 20;

/// What every check can read.
pub struct Run<'a> {
    pub options: &'a Options,
    pub seed: u64,
    pub launch: Launch,
    pub survey: Survey,
    pub tools: Vec<Tool>,
    pub scratch: Contents,
    /// The user's, and then those of the product's battery.
    pub examples: Vec<(String, Value)>,
    /// Where a product's scenarios start from.
    pub bed: Option<Bed>,
    fixture_hash: Option<Digest>,
    /// The working directory before the first start, or why it was not recorded.
    pub workdir: Result<Snapshot, String>,
}

pub fn certify(options: &Options) -> Result<(Draft, Replay), Error> {
    let mut outcome = None;
    std::thread::scope(|scope| {
        spawn(scope, || {
            outcome = Some(setup::prepare(options).and_then(|setup| run(options, setup)))
        })
    })?;
    outcome.unwrap_or(Err(Error::Cancelled))
}

fn spawn<'scope>(
    scope: &'scope std::thread::Scope<'scope, '_>,
    work: impl FnOnce() + Send + 'scope,
) -> Result<(), Error> {
    let spawned = std::thread::Builder::new().stack_size(STACK).spawn_scoped(scope, work);
    spawned
        .map(drop)
        .map_err(|cause| Error::Configuration(format!("no thread could be started: {cause}")))
}

fn run(options: &Options, setup: setup::Setup) -> Result<(Draft, Replay), Error> {
    let started_at = Time::now();
    let setup::Setup { seed, mut launch, policy, pinned, scratch } = setup;
    let workdir = Snapshot::take(&options.outputs);
    let survey = Survey::take(&launch, pinned)?;
    let tools = policy.apply(&survey, &launch);
    policy.check_denials(&tools)?;
    let fixture_hash = launch.template.digest;
    let bed = options
        .battery
        .map(|battery| Bed::make(Contract::of(battery), &mut launch, survey.primary))
        .transpose()?;
    let examples =
        options.examples.iter().chain(bed.iter().flat_map(|bed| &bed.examples)).cloned().collect();
    let run =
        Run { options, seed, launch, survey, tools, scratch, examples, bed, fixture_hash, workdir };
    setup::check_examples(&run)?;
    let plan = plan::make(&run)?;
    let results = execute::all(&run, &plan)?;
    let replay = Replay::new(options, seed, &run.launch.secrets);
    Ok((card::draft(&run, started_at, results, &policy, &replay)?, replay))
}

impl From<Halt> for Error {
    fn from(halt: Halt) -> Self {
        match halt {
            Halt::NoStart(NoStart { reason, stderr }) => Self::WouldNotStart { reason, stderr },
            Halt::Lost { how, .. } => {
                Self::WouldNotStart { reason: format!("it {how}"), stderr: String::new() }
            }
            Halt::Cancelled | Halt::Withheld => Self::Cancelled,
        }
    }
}
