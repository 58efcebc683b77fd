//! For the fuzz targets: the walks of S18, B17 and T18, with each step chosen by two bytes.

use std::sync::Arc;

use hallmark_client::Revision;
use hallmark_generate::seeded_runner;
use hallmark_runner::setup::launch_of;
use proptest::prelude::*;
use proptest::strategy::ValueTree;
use proptest_state_machine::ReferenceStateMachine;

use crate::checks::benchkit::{self, life};
use crate::checks::product::rig::Rig;
use crate::checks::product::trials::Bench;
use crate::checks::product::{Flow, Stop};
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
    let rig = Rig::new(&battery.contract().product, &launch, revision, scratch);
    match battery {
        Battery::Span => {
            let (mut model, mut ops) = (span::model::Model::default(), Vec::new());
            for gene in genes {
                ops.extend(draw(Machine::transitions(&model), gene));
                model = ops.last().into_iter().fold(model, Machine::apply);
            }
            play(rig, |lab: &mut span::lab::Lab| {
                lab.scrutinise().and_then(|()| walks::take(lab, &(model, ops, None)))
            })
        }
        Battery::Benchkit => {
            let steps = prop_oneof![2 => Just(life::Op::Begin), 4 => life::records(), 2 => Just(life::Op::Seal(0)), 12 => life::steps()];
            let mut ops = genes.filter_map(|gene| draw(&steps, gene)).chain([life::Op::Queue]);
            play(rig, |lab: &mut benchkit::lab::Lab| ops.try_for_each(|op| lab.play(&op)))
        }
        Battery::Proving => {
            let steps = proving::model::steps();
            let mut ops =
                genes.filter_map(|gene| draw(&steps, gene)).chain([proving::model::Op::Status]);
            play(rig, |lab: &mut proving::lab::Lab| ops.try_for_each(|op| lab.play(&op)))
        }
    }
}

fn play<'a, B: Bench<'a>>(
    rig: Rig<'a>,
    scenario: impl FnOnce(&mut B) -> Flow,
) -> Result<usize, String> {
    let mut bench = B::on(rig);
    match scenario(&mut bench) {
        Ok(()) => Ok(bench.rig().tally.len()),
        Err(Stop::Fault(fault)) => {
            let fault = bench.rig().complete(*fault);
            Err(format!(
                "{}\n{}\n{}",
                fault.requests.join("\n"),
                fault.answer.unwrap_or_default(),
                fault.message
            ))
        }
        Err(Stop::Halt(halt)) => Err(format!("{halt:?}")),
        Err(Stop::NoJournal) => Err("the server keeps no journal".into()),
        Err(Stop::Unstaged(why)) => Err(why),
    }
}
