//! Surveys the server on each of its surfaces. Only a product may have more than one.

use std::sync::OnceLock;

use hallmark_client::{Launch, SessionError, StartFailure};
use hallmark_core::Error;
use hallmark_core::text::map_untrusted;
use hallmark_host::sandbox::Confinement;
use hallmark_host::saved_files;
use hallmark_host::workdir::Snapshot;

use crate::budget::Budget;
use crate::pool::ServerPool;
use crate::run::given::Given;
use crate::run::start_up;
use crate::setup::{self, Setup};
use crate::{Options, Past, ProductFixture, Run, Suite, Tool, past, validate};

pub struct Runs<'a> {
    pub suite: &'a Suite,
    pub first: Run<'a>,
    further: Vec<Run<'a>>,
}

impl<'a> Runs<'a> {
    pub fn survey(options: &'a Options, suite: &'a Suite) -> Result<Self, Error> {
        Self::survey_with(options, suite, setup::prepare(options, suite)?)
    }

    pub fn survey_with(
        options: &'a Options,
        suite: &'a Suite,
        setups: Vec<Setup>,
    ) -> Result<Self, Error> {
        let budget = Budget::start(options.budget());
        let mut runs =
            (0..).zip(setups).map(|(number, setup)| survey(options, setup, budget, number == 0));
        let first = runs.next().unwrap_or(Err(Error::Cancelled))?;
        let runs = Self { suite, first, further: runs.collect::<Result<_, _>>()? };
        validate::examples(&runs.first, &Vec::from_iter(runs.tools()))?;
        validate::denials_in_own_checks(&runs.first)?;
        Ok(runs)
    }

    pub fn iter(&self) -> impl Iterator<Item = &Run<'a>> + Clone {
        std::iter::once(&self.first).chain(&self.further)
    }

    /// Those of all surfaces.
    pub(crate) fn tools(&self) -> impl Iterator<Item = &Tool> {
        self.iter().flat_map(|run| &run.tools)
    }
}

fn survey(
    options: &Options,
    setup: Setup,
    budget: Budget,
    is_first: bool,
) -> Result<Run<'_>, Error> {
    let Setup { seed, mut launch, policy, pinned, package } = setup;
    let workdir = match launch.confinement {
        Confinement::Sandbox(_) => Err("the sandbox keeps its writes apart".into()),
        Confinement::Remote => {
            Err("the server was running already, and its directory cannot be seen".into())
        }
        _ => Snapshot::take(&options.server),
    };
    let pool = ServerPool::new(&launch, options.test.jobs);
    let survey =
        start_up::survey(&launch, &pool, pinned).map_err(|error| start_failure(&launch, error))?;
    let name = survey.server(&launch).name;
    let past = match &options.test.past {
        Past::KeptIn(directory) => past::load(directory, &name)?,
        Past::Given(failures) => past::bounded(failures.clone()),
    };
    let given = Given::of(options, &launch.secrets);
    let tools = policy.apply(&survey, &launch);
    policy.check_denials(&tools)?;
    tracing::info!("the server speaks {}, and has {} tools", survey.primary, tools.len());
    if let Some(endpoint) = &launch.endpoint {
        endpoint.mirror(tools.iter().map(|tool| (tool.name.as_str(), tool.input_schema())));
    }
    let definitions = tools.iter().map(|tool| tool.definition.to_string());
    for text in definitions.chain([name]) {
        launch.user_data.publish(&text);
        launch.secrets.publish(&text);
    }
    let (scratch, samples) = setup::fill_scratch(options, &mut launch, &tools)?;
    pool.retain_unused(&launch, |session| {
        // A product's later servers start from the state that its set-up leaves.
        options.product.is_none() && saved_files::add(&session.scratch_location(), &samples).is_ok()
    });
    let fixture_hash = launch.template.digest;
    let set_up = |product| ProductFixture::make(product, &mut launch, survey.primary);
    let product_fixture = options.product_spec().map(set_up).transpose()?;
    let mut examples = options.test.examples.clone();
    examples.extend(product_fixture.iter().flat_map(|fixture| fixture.examples.clone()));
    Ok(Run {
        options,
        seed,
        budget,
        pool,
        launch,
        survey,
        tools,
        scratch,
        examples,
        product_fixture,
        given,
        past,
        reachability: OnceLock::new(),
        fixture_hash,
        package,
        policy,
        remarks: Default::default(),
        is_first,
        workdir,
    })
}

/// Why the first start failed. No card is made, so the user may see all that the server said.
fn start_failure(launch: &Launch, error: SessionError) -> Error {
    let SessionError::WouldNotStart(StartFailure { reason, stderr }) = error else {
        return error.into();
    };
    let reason = map_untrusted(&reason, str::to_owned, |said| launch.secrets.redact_all(said));
    match launch.confinement {
        Confinement::Remote => Error::Unreachable(reason),
        _ => Error::WouldNotStart { reason, stderr: launch.secrets.redact_all(&stderr) },
    }
}
