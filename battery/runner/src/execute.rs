//! Runs the plan: first the checks that make traffic, in parallel, then those that watched it.

use std::collections::BTreeMap;
use std::sync::OnceLock;
use std::sync::atomic::{AtomicUsize, Ordering};

use hallmark_client::watch::Watch;
use hallmark_client::{SessionError, SessionResult, StartFailure};
use hallmark_core::rules::CRASH_OR_FREEZE;
use hallmark_core::text::{count, printable, untrusted};
use hallmark_core::{Error, Tag};

use crate::card::entry::{Entries, Entry};
use crate::driver::confirm::NEVER;
use crate::threads::side_by_side;
use crate::{
    Access, Conclusion, CoverageGaps, Driver, Event, Job, JobResult, Method, RecordedFault, Replay,
    Run, Runs, Suite, Traffic, plan,
};

/// Once this many untestable checks have been no better alone, crowding is not the cause.
const NEEDLESS_RERUNS: usize = 3;

/// An error that a busy lock can cause. No other is tried again, lest a race be talked away.
fn is_refusal_error(recorded: &RecordedFault) -> bool {
    recorded.is_error() && recorded.fault.is_refusal
}

impl JobResult<'_> {
    /// Whether it should run again with no other server up. One that holds a port, a lock or a
    /// database cannot run twice at once, and that is no defect.
    fn may_be_crowded(&self, even_if_untestable: bool) -> bool {
        let has_quota = self.job.tool.is_some_and(|tool| tool.access == Access::Limited);
        let was_refused = self.recorded.iter().any(is_refusal_error);
        let is_unexplained = even_if_untestable && self.is_untestable() && self.obstacle.is_none();
        self.cut_short || self.lost_an_opening || (!has_quota && (was_refused || is_unexplained))
    }
}

/// Runs each surface's jobs, and writes up one entry for each check.
pub fn surfaces(runs: &Runs, plans: &[Vec<Job>]) -> Result<Entries, Error> {
    let replay = &Replay::of(&runs.first);
    let steps = plans.iter().map(|plan| plan.len() + usize::from(needs_reachability(plan)));
    runs.first.options.announce(Event::Planned(steps.sum()));
    let mut by_id = BTreeMap::<&str, Entry>::new();
    let mut tools_exercised = 0;
    let mut gaps = CoverageGaps::default();
    for (run, plan) in runs.iter().zip(plans) {
        let done = run_plan(run, runs.suite, plan)?;
        gaps.extend(run, CoverageGaps::of(run, &done));
        for done in done {
            tools_exercised += usize::from(done.success.is_some());
            let (id, entry) = (done.job.id.as_str(), Entry::new(run, done, replay));
            let merged =
                by_id.remove(id).into_iter().fold(entry, |later, earlier| earlier.merged(later));
            by_id.insert(id, merged);
        }
    }
    let jobs = plan::entries(runs.suite, plans);
    let entries = jobs.iter().filter_map(|job| by_id.remove(job.id.as_str())).collect();
    Ok(Entries { entries, tools_exercised, gaps })
}

fn needs_reachability(plan: &[Job]) -> bool {
    plan.iter().any(|job| job.spec.needs_reachability())
}

/// It runs alone, so that what it finds does not depend on what runs beside it.
fn explore(run: &Run, suite: &Suite) -> SessionResult<(Watch, Option<RecordedFault>)> {
    const STEP: &str = "exploring";
    let _span = tracing::info_span!(STEP).entered();
    run.options.announce(Event::Started(STEP));
    let mut driver = Driver::new(run, STEP, 0, &[]);
    let reachability = (suite.explore)(&mut driver)?;
    let working = reachability.working_calls.len();
    tracing::info!("{working} of {} tools have succeeded", run.tools.len());
    run.reachability.get_or_init(|| reachability);
    driver.finish_session()?;
    run.options.announce(Event::Finished(STEP));
    Ok((driver.watch, driver.exit))
}

fn run_plan<'a>(
    run: &Run,
    suite: &Suite,
    plan: &'a [Job<'a>],
) -> Result<Vec<JobResult<'a>>, Error> {
    let mut watch = run.survey.watch.clone();
    let (explored, mut exit) =
        needs_reachability(plan).then(|| explore(run, suite)).transpose()?.unwrap_or_default();
    watch.merge(explored);
    let announced = |job: &'a Job<'a>, traffic: &Traffic| {
        run.options.announce(Event::Started(&job.id));
        let done = run_job(run, job, traffic);
        run.options.announce(Event::Finished(&job.id));
        done
    };
    let (watching, driving): (Vec<&Job>, Vec<&Job>) =
        plan.iter().partition(|job| job.spec.watches());
    let nothing_yet = Traffic { watch: Watch::default(), done: &[] };
    let next = AtomicUsize::new(0);
    let slots: Vec<_> = driving.iter().map(|job| (*job, OnceLock::new())).collect();
    let mut queue: Vec<_> = slots.iter().collect();
    if run.jobs() > 1 {
        // These start the most servers. Begun last, they would end alone.
        queue.sort_by_key(|(job, _)| !matches!(job.spec.method, Method::Stateful(_)));
    }
    let work = || {
        while let Some((job, slot)) = queue.get(next.fetch_add(1, Ordering::Relaxed)) {
            slot.get_or_init(|| announced(job, &nothing_yet));
        }
    };
    side_by_side(std::iter::repeat_n(work, run.jobs()))?;
    let (mut done, mut needless) = (Vec::new(), 0);
    for (job, slot) in slots {
        let mut result = slot.into_inner().unwrap_or(Err(SessionError::Cancelled))?;
        watch.merge(std::mem::take(&mut result.watch));
        exit = exit.or(result.exit.take());
        if run.jobs() > 1 && result.may_be_crowded(needless < NEEDLESS_RERUNS) {
            tracing::info!("running {} again, with no other server up", printable(&job.id));
            let mut alone = run_job(run, job, &nothing_yet)?;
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
    let traffic = Traffic { watch, done: &done };
    let watched =
        watching.into_iter().map(|job| announced(job, &traffic)).collect::<Result<Vec<_>, _>>()?;
    done.extend(watched);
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
    run_job(run, done.job, traffic).map(drop)
}

fn run_job<'a>(run: &Run, job: &'a Job<'a>, traffic: &Traffic) -> SessionResult<JobResult<'a>> {
    run.launch.check_cancelled()?;
    let _span = tracing::info_span!("check", id = %printable(&job.id)).entered();
    tracing::info!("begins");
    let mut driver = Driver::new(run, &job.id, job.seed, job.spec.rules);
    (driver.watches, driver.product_part) = (job.spec.watches(), job.product_part);
    let concluded = match (&job.spec.method, job.tool) {
        (Method::Server(check) | Method::Stateful(check) | Method::Scenarios(check), _) => {
            check(&mut driver)
        }
        (Method::PerTool(check), Some(tool)) => check(&mut driver, tool),
        (Method::PerTool(_), None) => Ok(Conclusion::NotApplicable("no tool".into())),
        (Method::Vendor(check), _) => match job.vendor_check {
            Some(definition) => check(&mut driver, definition),
            None => Ok(Conclusion::NotApplicable("no definition".into())),
        },
        (Method::Watch { conclude, .. }, _) => conclude(&mut driver, traffic),
    };
    let concluded = concluded.and_then(|conclusion| driver.finish_session().map(|()| conclusion));
    let cut_short = concluded.is_err();
    let conclusion = match concluded {
        Ok(conclusion) => driver.qualify(conclusion),
        Err(SessionError::WouldNotStart(StartFailure { reason, stderr })) => {
            let failed =
                if run.options.is_remote() { "could not be reached" } else { "would not start" };
            let mut why = format!("the server {failed} again: {reason}");
            if let Some(line) = stderr.lines().next_back() {
                why += &format!("; its stderr ends: {}", untrusted(line));
            }
            Conclusion::Untestable(why)
        }
        Err(error) => return Err(error),
    };

    let Driver { recorded, success, calls, obstacle, exit, lost_an_opening, watch, .. } = driver;
    let sessions = count(watch.starts as usize, "session");
    tracing::info!("ends, with {} and {sessions}", count(recorded.len(), "finding"));
    Ok(JobResult {
        job,
        conclusion,
        recorded,
        success,
        calls,
        cut_short,
        obstacle,
        exit,
        lost_an_opening,
        watch,
    })
}
