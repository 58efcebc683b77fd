//! A whole run, from its options to its draft card.

use hallmark_core::Error;
use hallmark_evidence::Time;
use hallmark_scorecard::{Check, Draft};

use crate::setup::{self, Setup};
use crate::threads::on_a_deep_stack;
use crate::{CoverageGaps, Options, Past, Replay, Runs, Suite, card, execute, past, plan};

/// What a run has come to.
pub struct Finished {
    pub draft: Draft,
    pub replay: Replay,
    pub gaps: CoverageGaps,
    /// The draft's checks with the server's answers, if those may be the user's own data.
    pub with_answers: Option<Vec<Check>>,
}

pub fn certify(options: &Options, suite: &Suite) -> Result<Finished, Error> {
    on_a_deep_stack(|| certify_with(options, suite, setup::prepare(options, suite)?))
}

pub fn certify_with(
    options: &Options,
    suite: &Suite,
    setups: Vec<Setup>,
) -> Result<Finished, Error> {
    let started_at = Time::now();
    let runs = Runs::survey_with(options, suite, setups)?;
    let entries = execute::surfaces(&runs, &plan::make(&runs)?)?;
    let replay = Replay::of(&runs.first);
    let (gaps, exposed) = (entries.gaps.clone(), runs.first.launch.user_data.is_exposed());
    let with_answers =
        exposed.then(|| entries.entries.iter().map(|entry| entry.with_answers.clone()).collect());
    let mut draft = card::draft(&runs, started_at, entries)?;
    let new = past::of_checks(suite, &draft.checks, false);
    if let Past::KeptIn(directory) = &options.test.past
        && !new.is_empty()
    {
        let all = past::bounded(new.into_iter().chain(runs.first.past.clone()));
        if let Err(cause) = past::save(directory, &draft.open.server.name, all) {
            let note = format!("its failures could not be kept for the next run: {}", cause.kind());
            draft.notes.push(note);
        }
    }
    Ok(Finished { draft, replay, gaps, with_answers })
}
