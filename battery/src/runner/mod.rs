//! A run from its options to its draft card: survey the server, plan, run the checks, write up.

mod card;
mod confine;
mod connect;
mod driver;
mod entry;
mod execute;
mod given;
mod notes;
mod past;
mod plan;
mod policy;
mod redact;
mod replay;
mod setup;
mod shortfall;
pub mod spot;
mod survey;
#[cfg(test)]
mod tests;
mod threads;

use std::sync::OnceLock;

use hallmark_benchkit::{Check, Draft, Package, PastFailure, VendorCheck};
use hallmark_evidence::{Digest, Time};
use serde_json::Value;

pub use confine::inputs;
pub use driver::{Budget, Driver};
pub use execute::Traffic;
use policy::Policy;
pub use policy::{Access, Tool};
pub use replay::Replay;
use setup::Setup;
pub use shortfall::Shortfall;
pub use survey::{EXIT_GRACE, Era, Survey};
use threads::on_a_deep_stack;

use crate::Error;
use crate::checks::state::Atlas;
use crate::checks::{Bed, Contract, calling};
use crate::host::sandbox::Confinement;
use crate::host::scratch::Contents;
use crate::host::workdir::Snapshot;
use crate::options::{Options, Past};
use crate::text::with_foreign;
use crate::wire::{Halt, Launch, NoStart};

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
    pub given: given::Given,
    past: Vec<PastFailure>,
    /// Set before the first check that needs it.
    atlas: OnceLock<Atlas>,
    fixture_hash: Option<Digest>,
    package: Option<Package>,
    policy: Policy,
    /// A product whose tools are on several surfaces is run once on each. Its own checks go with the first.
    is_first: bool,
    /// The working directory before the first start, or why it was not recorded.
    pub workdir: Result<Snapshot, String>,
}

impl Run<'_> {
    pub fn atlas(&self) -> &Atlas {
        self.atlas.get_or_init(Atlas::default)
    }

    /// Two checks can run at once if each has its own server, or if neither can change the one.
    fn jobs(&self) -> usize {
        let writes = |tool: &Tool| tool.access == Access::Full && !tool.is_read_only();
        let is_shared = match &self.launch.endpoint {
            Some(_) if self.options.is_remote() => {
                self.tools.iter().any(writes) || !self.options.vendor_checks.is_empty()
            }
            Some(endpoint) => endpoint.has_one_port(),
            None => false,
        };
        if is_shared { 1 } else { self.options.jobs }
    }

    /// A card's V check is a stranger's choice of calls, and so needs our own policy's full leave.
    pub fn may_run(&self, check: &VendorCheck) -> bool {
        let is_allowed = |name: &str| {
            let definition =
                calling::tool(self, name).map_or(&Value::Null, |tool| &tool.definition);
            self.policy.own_access(name, definition) == Access::Full
        };
        self.options.own_checks.contains(check)
            || check.calls.iter().all(|call| is_allowed(&call.tool))
    }

    /// Whether our own policy keeps back a call that a card's run could make.
    fn is_narrowed(&self) -> bool {
        self.tools.iter().any(|tool| tool.is_narrowed)
            || !self.options.vendor_checks.iter().all(|check| self.may_run(check))
    }
}

/// What a run has come to.
pub struct Finished {
    pub draft: Draft,
    pub replay: Replay,
    pub shortfall: Shortfall,
    /// The draft's checks with the server's answers, if those may be the user's own data.
    pub with_answers: Option<Vec<Check>>,
}

pub fn certify(options: &Options) -> Result<Finished, Error> {
    on_a_deep_stack(|| run(options, setup::prepare(options)?))
}

/// What starts the server of `options`, for a check that talks to another than the one under test.
pub fn launch_of(options: &Options) -> Result<Launch, Error> {
    Ok(setup::prepare(options)?.0.launch)
}

/// The first run, and those of any further surfaces.
type Surfaces<T> = (T, Vec<T>);

fn all<T>((first, further): &Surfaces<T>) -> impl Iterator<Item = &T> + Clone {
    std::iter::once(first).chain(further)
}

fn run(options: &Options, setups: Surfaces<Setup>) -> Result<Finished, Error> {
    let started_at = Time::now();
    let runs = survey(options, setups)?;
    let replay = Replay::new(options, runs.0.seed, &runs.0.launch.secrets);
    let entries = execute::surfaces(&runs, &plan::make(&runs)?, &replay)?;
    let (shortfall, exposed) = (entries.shortfall.clone(), runs.0.launch.user_data.is_exposed());
    let with_answers =
        exposed.then(|| entries.entries.iter().map(|entry| entry.with_answers.clone()).collect());
    let mut draft = card::draft(&runs, started_at, entries)?;
    let new = past::of_checks(&draft.checks, false);
    if let Past::KeptIn(directory) = &options.past
        && !new.is_empty()
    {
        let all = past::bounded(new.into_iter().chain(runs.0.past.clone()));
        if let Err(cause) = past::save(directory, &draft.open.server.name, all) {
            draft
                .notes
                .push(format!("its failures could not be kept for the next run: {}", cause.kind()));
        }
    }
    Ok(Finished { draft, replay, shortfall, with_answers })
}

fn survey(
    options: &Options,
    (first, further): Surfaces<Setup>,
) -> Result<Surfaces<Run<'_>>, Error> {
    let begin = |Setup { seed, mut launch, policy, pinned, package }, is_first| {
        let workdir = match launch.confinement {
            Confinement::Sandbox(_) => Err("the sandbox keeps its writes apart".into()),
            Confinement::Remote => {
                Err("the server was running already, and its directory cannot be seen".into())
            }
            _ => Snapshot::take(options),
        };
        let survey = Survey::take(&launch, pinned).map_err(|halt| no_start(&launch, halt))?;
        let past = match &options.past {
            Past::KeptIn(directory) => past::load(directory, &card::server(&survey, &launch).name)?,
            Past::Given(failures) => past::bounded(failures.clone()),
        };
        let given = given::Given::of(options, &launch.secrets);
        let tools = policy.apply(&survey, &launch);
        policy.check_denials(&tools)?;
        if let Some(endpoint) = &launch.endpoint {
            endpoint.mirror(tools.iter().map(|tool| (tool.name.as_str(), tool.input_schema())));
        }
        let definitions = tools.iter().map(|tool| tool.definition.to_string());
        for text in definitions.chain([card::server(&survey, &launch).name]) {
            launch.user_data.publish(&text);
            launch.secrets.publish(&text);
        }
        let scratch = setup::fill_scratch(options, &mut launch, &tools)?;
        let fixture_hash = launch.template.digest;
        let bed = options
            .battery
            .map(|battery| Bed::make(Contract::of(battery), &mut launch, survey.primary))
            .transpose()?;
        let examples = options
            .examples
            .iter()
            .chain(bed.iter().flat_map(|bed| &bed.examples))
            .cloned()
            .collect();
        Ok::<_, Error>(Run {
            options,
            seed,
            launch,
            survey,
            tools,
            scratch,
            examples,
            bed,
            given,
            past,
            atlas: OnceLock::new(),
            fixture_hash,
            package,
            policy,
            is_first,
            workdir,
        })
    };
    let runs = (
        begin(first, true)?,
        further.into_iter().map(|setup| begin(setup, false)).collect::<Result<_, _>>()?,
    );
    setup::check_examples(&runs)?;
    setup::check_vendor_checks(&runs.0)?;
    Ok(runs)
}

/// Why the first start failed. No card is made, so the user may see all that the server said.
fn no_start(launch: &Launch, halt: Halt) -> Error {
    let Halt::NoStart(NoStart { reason, stderr }) = halt else { return halt.into() };
    let reason = with_foreign(&reason, str::to_owned, |said| launch.secrets.redact_all(said));
    match launch.confinement {
        Confinement::Remote => Error::Unreachable(reason),
        _ => Error::WouldNotStart { reason, stderr: launch.secrets.redact_all(&stderr) },
    }
}

impl From<Halt> for Error {
    fn from(halt: Halt) -> Self {
        let plain = |text: &str| with_foreign(text, str::to_owned, str::to_owned);
        match halt {
            Halt::NoStart(NoStart { reason, stderr }) => {
                Self::WouldNotStart { reason: plain(&reason), stderr }
            }
            Halt::Lost { how, .. } => {
                Self::WouldNotStart { reason: format!("it {}", plain(&how)), stderr: String::new() }
            }
            Halt::Cancelled | Halt::Withheld => Self::Cancelled,
        }
    }
}
