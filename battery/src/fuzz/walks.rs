//! For the fuzz targets: the walks of S18, B17 and T18, with each step chosen by two bytes.

use std::sync::Arc;

use hallmark_client::Revision;
use hallmark_generate::seeded_runner;
use hallmark_runner::setup::launch_of;
use proptest::prelude::*;
use proptest::strategy::ValueTree;
use proptest_state_machine::ReferenceStateMachine;

use crate::checks::benchkit::{self, model};
use crate::checks::product::env::ScenarioEnv;
use crate::checks::product::scenarios::ProductTester;
use crate::checks::product::{ScenarioError, ScenarioResult};
use crate::checks::proving;
use crate::checks::span;
use crate::checks::span::walks::{self, Machine};
use crate::{Battery, Certifier};

/// About as many as a check's own walks have. The models are not made for a journal of many pages.
const STEPS: usize = 100;

fn draw<S: Strategy>(steps: S, gene: &[u8; 2]) -> Option<S::Value> {
    Some(steps.new_tree(&mut seeded_runner(u16::from_le_bytes(*gene).into())).ok()?.current())
}

/// How many kinds of answer there were, or the fault with all that led to it.
pub fn walk(battery: Battery, input: &[u8]) -> Result<usize, String> {
    let Some((first, genes)) = input.split_first() else { return Ok(0) };
    let genes = genes.as_chunks().0.iter().take(STEPS);
    let revision =
        Revision::ALL.into_iter().cycle().nth(usize::from(*first)).unwrap_or(Revision::Jul2026);
    let run = Certifier::new("hallmark").args(["serve", battery.name()]).battery(battery).seed(1);
    let run = if battery == Battery::Proving { run.emulators([]) } else { run };
    let (options, _) = run.config.resolve().map_err(|cause| cause.to_string())?;
    let launch = launch_of(&options).map_err(|cause| cause.to_string())?;
    let scratch = Arc::new(launch.template.create().map_err(|cause| cause.to_string())?);
    let env = ScenarioEnv::new(&battery.contract().product, &launch, revision, scratch);
    match battery {
        Battery::Span => {
            let (mut model, mut ops) = (span::model::Model::default(), Vec::new());
            for gene in genes {
                ops.extend(draw(Machine::transitions(&model), gene));
                model = ops.last().into_iter().fold(model, Machine::apply);
            }
            play(env, |tester: &mut span::tester::Tester| {
                tester.watch_refusals().and_then(|()| walks::take(tester, &(model, ops, None)))
            })
        }
        Battery::Benchkit => {
            let steps = prop_oneof![2 => Just(model::Op::Begin), 4 => model::records(), 2 => Just(model::Op::Seal(0)), 12 => model::steps()];
            let mut ops = genes.filter_map(|gene| draw(&steps, gene)).chain([model::Op::Queue]);
            play(env, |tester: &mut benchkit::tester::Tester| {
                ops.try_for_each(|op| tester.play(&op))
            })
        }
        Battery::Proving => {
            let steps = proving::model::steps();
            let mut ops =
                genes.filter_map(|gene| draw(&steps, gene)).chain([proving::model::Op::Status]);
            play(env, |tester: &mut proving::tester::Tester| {
                ops.try_for_each(|op| tester.play(&op))
            })
        }
    }
}

fn play<'a, B: ProductTester<'a>>(
    env: ScenarioEnv<'a>,
    scenario: impl FnOnce(&mut B) -> ScenarioResult,
) -> Result<usize, String> {
    let mut tester = B::on(env);
    match scenario(&mut tester) {
        Ok(()) => Ok(tester.env().answer_counts.len()),
        Err(ScenarioError::Fault(fault)) => {
            let fault = tester.env().with_evidence(*fault);
            Err(format!(
                "{}\n{}\n{}",
                fault.requests.join("\n"),
                fault.answer.unwrap_or_default(),
                fault.message
            ))
        }
        Err(ScenarioError::Session(error)) => Err(format!("{error:?}")),
        Err(ScenarioError::NoJournal) => Err("the server keeps no journal".into()),
        Err(ScenarioError::CannotSetUp(why)) => Err(why),
    }
}
