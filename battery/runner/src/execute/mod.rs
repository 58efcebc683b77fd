//! Runs the plan: first the checks that make traffic, in parallel, then those that watched it.

mod schedule;
mod suspects;
pub(crate) mod task;

use std::collections::BTreeMap;
use std::time::Instant;

use hallmark_client::SessionResult;
use hallmark_core::rules::CRASH_OR_FREEZE;
use hallmark_core::text::printable;
use hallmark_core::{Error, Tag};
use hallmark_scorecard::{CheckVerdict, Portion};

use crate::budget::{CHECKS_END, RANDOM_CASES_END, WATCHING_ENDS};
use crate::card::entry::{Entries, Entry};
use crate::driver::confirm::NEVER;
use crate::{
    Access, CoverageGaps, Driver, Event, Job, JobResult, RecordedFault, Replay, Run, Runs, Suite,
    Traffic, plan,
};
use task::Task;

/// What the exploration goes by, among the ids of the checks.
const EXPLORING: &str = "exploring";

/// Once this many untestable checks have been no better alone, crowding is not the cause.
const NEEDLESS_RERUNS: usize = 3;

/// An error that a busy lock can cause. No other is tried again, lest a race be talked away.
fn is_refusal_error(recorded: &RecordedFault) -> bool {
    recorded.is_error() && recorded.fault.is_refusal
}

impl JobResult<'_> {
    /// Whether it should run again with no other server up. One that holds a port, a lock or a
    /// database cannot run twice at once, and that is no defect.
    fn may_be_crowded(&self, run: &Run, even_if_untestable: bool) -> bool {
        let has_quota = self.job.tool.is_some_and(|tool| tool.access == Access::Limited);
        let was_refused = self.recorded.iter().any(is_refusal_error);
        let is_unexplained = even_if_untestable
            && self.is_untestable()
            && self.obstacle.is_none()
            && !self.was_stopped();
        let could_meet = !run.launch.confinement.keeps_starts_apart() && run.stall().is_none();
        let may_have_met = could_meet && !has_quota && (was_refused || is_unexplained);
        may_have_met || (!self.was_stopped() && (self.cut_short || self.lost_an_opening))
    }
}

/// Runs each surface's jobs, and writes up one entry for each check.
pub fn surfaces(runs: &Runs, plans: &[Vec<Job>]) -> Result<Entries, Error> {
    let replay = &Replay::of(&runs.first);
    let steps = plans.iter().map(|plan| plan.len() + usize::from(needs_reachability(plan)));
    runs.first.options.announce(Event::Planned(steps.sum()));
    let mut by_id = BTreeMap::<&str, Entry>::new();
    let mut tools_exercised = 0;
    let (mut gaps, mut cut_short) = (CoverageGaps::default(), BTreeMap::new());
    for (run, plan) in runs.iter().zip(plans) {
        let done = run_plan(run, runs.suite, plan, &mut cut_short)?;
        gaps.extend(run, CoverageGaps::of(run, &done));
        for done in done {
            cut_short.extend(done.portion.map(|portion| (done.job.id.clone(), portion)));
            tools_exercised += usize::from(done.success.is_some());
            let (id, entry) = (done.job.id.as_str(), Entry::new(run, done, replay));
            let merged =
                by_id.remove(id).into_iter().fold(entry, |later, earlier| earlier.merged(later));
            by_id.insert(id, merged);
        }
    }
    let (mut jobs, options) = (plan::entries(runs.suite, plans), runs.first.options);
    // Entries that say nothing would only thin out a spot-check's sample.
    let is_of_requests = |job: &&Job| job.spec.has(Tag::NeedsStandIn) && job.tool.is_some();
    let is_na =
        |job: &Job| by_id.get(&*job.id).is_some_and(|own| own.check.verdict == CheckVerdict::Na);
    let no_requests = jobs.iter().copied().filter(is_of_requests).all(is_na)
        && jobs.iter().any(is_of_requests)
        && options.test.only.is_empty()
        && options.policy.card_policy.is_none();
    jobs.retain(|job| !(no_requests && is_of_requests(job)));
    let entries = jobs.iter().filter_map(|job| by_id.remove(job.id.as_str())).collect();
    Ok(Entries { entries, tools_exercised, gaps, cut_short, no_requests })
}

fn needs_reachability(plan: &[Job]) -> bool {
    plan.iter().any(|job| job.spec.needs_reachability())
}

/// The starts that a clean server is sure to need, so that they can be made while it is explored.
fn certain_starts(run: &Run, plan: &[Job]) -> usize {
    let tries_openings = plan.iter().any(|job| job.spec.has(Tag::TriesOpenings));
    let openings = if tries_openings { run.other_openings().count() } else { 0 };
    let looks_again = needs_reachability(plan)
        && !run.tools.is_empty()
        && run.pool.unused(run.survey.primary) < 2;
    if run.shares_servers() && run.stall().is_none() {
        openings + usize::from(looks_again)
    } else {
        0
    }
}

/// No check runs beside it, so that what it finds does not depend on one. It gets half of the time.
fn explore<'r>(run: &'r Run, suite: &Suite) -> SessionResult<Driver<'r>> {
    let _span = tracing::info_span!(EXPLORING).entered();
    run.options.announce(Event::Started(EXPLORING));
    let mut driver = Driver::new(run, EXPLORING, 0, &[]);
    driver.lane = run.shares_servers().then_some(0);
    driver.progress.stops = run.budget.left().map(|left| Instant::now() + left / 2);
    let mut reachability = (suite.explore)(&mut driver)?;
    let working = reachability.working_calls.len();
    tracing::info!("{working} of {} tools have succeeded", run.tools.len());
    reachability.is_partial |= driver.progress.portion.take().is_some();
    run.reachability.get_or_init(|| reachability);
    driver.progress.stops = None;
    let steps = driver.progress.steps;
    task::unless_out_of_time(driver.finish_session())?;
    driver.progress.steps = steps;
    run.pool.deal();
    run.options.announce(Event::Finished(EXPLORING));
    Ok(driver)
}

fn run_plan<'a>(
    run: &Run,
    suite: &Suite,
    plan: &'a [Job<'a>],
    cut_short: &mut BTreeMap<String, Portion>,
) -> Result<Vec<JobResult<'a>>, Error> {
    let (mut watch, mut exit) = (run.survey.watch.clone(), None);
    let has_overlapped = run.jobs() > 1;
    run.launch.set_deadline(run.budget.moment(CHECKS_END));
    run.pool.warm(&run.launch, certain_starts(run, plan));
    if needs_reachability(plan) && run.reachability.get().is_none() && run.stall().is_none() {
        let explored = explore(run, suite)?;
        let portion = Portion { cases: 0, stopped_after: Some(explored.progress.steps) };
        cut_short.extend(run.reachability().is_partial.then(|| (EXPLORING.to_owned(), portion)));
        watch.merge(explored.watch);
        exit = explored.exit;
    }
    let (watching, driving): (Vec<&Job>, Vec<&Job>) =
        plan.iter().partition(|job| job.spec.watches());
    suspects::note(run, &watching, &watch);
    let results = schedule::run_all(run, &driving, &watching)?;
    run.launch.set_deadline(run.budget.moment(WATCHING_ENDS));
    watch.merge(run.pool.close(&run.launch, &run.survey));
    run.launch.set_deadline(run.budget.moment(CHECKS_END));
    let (mut done, mut needless) = (Vec::new(), 0);
    for mut result in results {
        watch.merge(std::mem::take(&mut result.watch));
        // One that has been brought back shows what it takes.
        exit = [exit, result.exit.take()]
            .into_iter()
            .flatten()
            .min_by_key(RecordedFault::is_unconfirmed);
        let is_worth_a_try = needless < NEEDLESS_RERUNS && !run.budget.is_past(RANDOM_CASES_END);
        if has_overlapped && result.may_be_crowded(run, is_worth_a_try) {
            tracing::info!("running {} again, with no other server up", printable(&result.job.id));
            let mut alone = Task::new(run, result.job, None).run_to_end(&Traffic::default())?;
            watch.merge(std::mem::take(&mut alone.watch));
            needless += usize::from(result.is_untestable() && alone.is_untestable());
            for mut recorded in result.recorded.into_iter().filter(is_refusal_error) {
                if !alone.recorded.iter().any(|again| again.fault.same_cause(&recorded.fault)) {
                    recorded.fault.message += " (only while other checks' servers were running)";
                    recorded.reproduced = NEVER;
                    alone.recorded.push(recorded);
                }
            }
            result = alone;
        }
        done.push(result);
    }
    run.launch.set_deadline(run.budget.moment(WATCHING_ENDS));
    let traffic = Traffic { watch, done: &done };
    let conclude = |job: &'a Job<'a>| {
        run.options.announce(Event::Started(&job.id));
        let done = Task::new(run, job, None).run_to_end(&traffic);
        run.options.announce(Event::Finished(&job.id));
        done
    };
    let watched = watching.into_iter().map(conclude).collect::<Result<Vec<_>, _>>()?;
    done.extend(watched);
    run.launch.set_deadline(None);
    let exit = exit.or_else(|| done.iter_mut().find_map(|done| done.exit.take()));
    report_unexplained(run, exit, &mut done);
    done.sort_by_key(|done| plan.element_offset(done.job));
    run.launch.check_cancelled()?;
    Ok(done)
}

/// A check leaves an exit that is not its business to another, which may never meet it again. In a
/// run of only some checks, that other one may not have run at all.
fn report_unexplained(run: &Run, exit: Option<RecordedFault>, done: &mut [JobResult]) {
    let is_whole = run.options.test.only.is_empty() && run.options.policy.card_policy.is_none();
    let is_a_crash = |recorded: &RecordedFault| {
        *recorded.fault.rule == CRASH_OR_FREEZE
            && (recorded.fault.is_exit || !recorded.is_unconfirmed())
    };
    if is_whole && !done.iter().flat_map(|done| &done.recorded).any(is_a_crash) {
        let health = done.iter_mut().find(|done| done.job.spec.has(Tag::ReportsOtherExits));
        health.into_iter().zip(exit).for_each(|(health, exit)| health.recorded.push(exit));
    }
}

/// Sends what `done` sent once more, and judges nothing.
pub fn repeat(run: &Run, done: &JobResult, traffic: &Traffic) -> SessionResult {
    Task::new(run, done.job, None).run_to_end(traffic).map(drop)
}
