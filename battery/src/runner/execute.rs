//! Runs the plan: first the checks that make traffic, in parallel, then those that watched it.

use std::collections::BTreeMap;
use std::sync::OnceLock;
use std::sync::atomic::{AtomicUsize, Ordering};

use hallmark_benchkit::{Calls, Reproduction};

use super::driver::{Driver, Noted};
use super::entry::{Entries, Entry};
use super::plan::{self, Job};
use super::threads::side_by_side;
use super::{Access, Replay, Run, Shortfall, Surfaces, Tool};
use crate::checks::rules::CRASH_OR_FREEZE;
use crate::checks::{Conclusion, HEALTH, Method, state};
use crate::host::sandbox::Obstacle;
use crate::text::foreign;
use crate::wire::watch::Watch;
use crate::wire::{Halt, NoStart, Request, Revision};
use crate::{Error, Event};

/// Once this many untestable checks have been no better alone, crowding is not the cause.
const NEEDLESS_RERUNS: usize = 3;

/// What one check came to.
pub struct Done<'a> {
    pub job: &'a Job<'a>,
    pub conclusion: Conclusion,
    pub noted: Vec<Noted>,
    /// A call with which its tool succeeded.
    pub success: Option<(Revision, Request)>,
    pub calls: Option<Calls>,
    /// A server would not start for it.
    pub cut_short: bool,
    /// What the sandbox did that kept it from running in full.
    pub obstacle: Option<Obstacle>,
    /// An exit of the server that it saw, whether or not that is among its findings.
    exit: Option<Noted>,
    lost_an_opening: bool,
    watch: Watch,
}

/// An error that a busy lock can cause. No other is tried again, lest a race be talked away.
fn is_refusal_error(noted: &Noted) -> bool {
    noted.is_error() && noted.fault.is_refusal
}

impl Done<'_> {
    fn is_untestable(&self) -> bool {
        matches!(self.conclusion, Conclusion::Untestable(_))
    }

    /// Whether it should run again with no other server up. One that holds a port, a lock or a
    /// database cannot run twice at once, and that is no defect.
    fn may_be_crowded(&self, even_if_untestable: bool) -> bool {
        let has_quota = self.job.tool.is_some_and(|tool| tool.access == Access::Limited);
        let was_refused = self.noted.iter().any(is_refusal_error);
        let is_unexplained = even_if_untestable && self.is_untestable() && self.obstacle.is_none();
        self.cut_short || self.lost_an_opening || (!has_quota && (was_refused || is_unexplained))
    }
}

/// The run so far, for the checks that watch it.
pub struct Traffic<'a> {
    pub watch: Watch,
    pub done: &'a [Done<'a>],
}

impl Traffic<'_> {
    pub fn exercised(&self) -> impl Iterator<Item = &Tool> {
        self.done.iter().filter(|done| done.success.is_some()).filter_map(|done| done.job.tool)
    }

    /// Sends what `done` sent once more, and judges nothing.
    pub fn repeat(&self, run: &Run, done: &Done) -> Result<(), Halt> {
        one(run, done.job, self).map(drop)
    }
}

/// Runs each surface's jobs, and writes up one entry for each check.
pub fn surfaces(
    runs: &Surfaces<Run>,
    plans: &[Vec<Job>],
    replay: &Replay,
) -> Result<Entries, Error> {
    let steps = plans.iter().map(|plan| plan.len() + usize::from(needs_the_atlas(plan)));
    (runs.0.options.listener)(Event::Planned(steps.sum()));
    let (mut by_id, mut tools_exercised) = (BTreeMap::<&str, Entry>::new(), 0);
    let mut shortfall = Shortfall::default();
    for (run, plan) in super::all(runs).zip(plans) {
        let done = all(run, plan)?;
        shortfall.extend(run, Shortfall::of(run, &done));
        for done in done {
            tools_exercised += usize::from(done.success.is_some());
            let (id, entry) = (done.job.id.as_str(), Entry::new(run, done, replay));
            let merged =
                by_id.remove(id).into_iter().fold(entry, |later, earlier| earlier.merged(later));
            by_id.insert(id, merged);
        }
    }
    Ok(Entries {
        entries: plan::entries(plans)
            .iter()
            .filter_map(|job| by_id.remove(job.id.as_str()))
            .collect(),
        tools_exercised,
        shortfall,
    })
}

fn needs_the_atlas(plan: &[Job]) -> bool {
    plan.iter().any(|job| job.spec.needs_the_atlas())
}

/// It runs alone, so that what it finds does not depend on what runs beside it.
fn explore(run: &Run) -> Result<(Watch, Option<Noted>), Halt> {
    let spec = &state::EXPLORATION;
    let job =
        Job { id: spec.id.into(), spec, tool: None, vendor_check: None, seed: 0, on_card: false };
    (run.options.listener)(Event::Started(spec.id));
    let mut driver = Driver::new(run, &job);
    let atlas = state::explore(&mut driver)?;
    run.atlas.get_or_init(|| atlas);
    driver.wind_up()?;
    (run.options.listener)(Event::Finished(spec.id));
    let exit = driver.exit.take();
    Ok((driver.into_results().2, exit))
}

fn all<'a>(run: &Run, plan: &'a [Job<'a>]) -> Result<Vec<Done<'a>>, Error> {
    let (tell, mut watch) = (&run.options.listener, run.survey.watch.clone());
    let (explored, mut exit) =
        needs_the_atlas(plan).then(|| explore(run)).transpose()?.unwrap_or_default();
    watch.absorb(explored);
    let announced = |job: &'a Job<'a>, traffic: &Traffic| {
        tell(Event::Started(&job.id));
        let done = one(run, job, traffic);
        tell(Event::Finished(&job.id));
        done
    };
    let (watching, driving): (Vec<&Job>, Vec<&Job>) =
        plan.iter().partition(|job| job.spec.watches());
    let nothing_yet = Traffic { watch: Watch::default(), done: &[] };
    let (next, slots) = (
        AtomicUsize::new(0),
        driving.iter().map(|job| (*job, OnceLock::new())).collect::<Vec<_>>(),
    );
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
        let mut result = slot.into_inner().unwrap_or(Err(Halt::Cancelled))?;
        watch.absorb(std::mem::take(&mut result.watch));
        exit = exit.or(result.exit.take());
        if run.jobs() > 1 && result.may_be_crowded(needless < NEEDLESS_RERUNS) {
            let mut alone = one(run, job, &nothing_yet)?;
            watch.absorb(std::mem::take(&mut alone.watch));
            needless += usize::from(result.is_untestable() && alone.is_untestable());
            for mut noted in result.noted.into_iter().filter(is_refusal_error) {
                if !alone.noted.iter().any(|again| again.fault.same_cause(&noted.fault)) {
                    noted.fault.message += " (only while other checks' servers were running)";
                    noted.reproduced = Some(Reproduction { times: 0, attempts: 1 });
                    alone.noted.push(noted);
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
fn report_unexplained(run: &Run, exit: Option<Noted>, done: &mut [Done]) {
    let is_whole = run.options.only.is_empty() && run.options.card_policy.is_none();
    let is_a_crash = |noted: &Noted| {
        *noted.fault.rule == CRASH_OR_FREEZE && (noted.fault.is_exit || !noted.is_unconfirmed())
    };
    if is_whole && !done.iter().flat_map(|done| &done.noted).any(is_a_crash) {
        let health = done.iter_mut().find(|done| done.job.id == HEALTH);
        health.into_iter().zip(exit).for_each(|(health, exit)| health.noted.push(exit));
    }
}

fn one<'a>(run: &Run, job: &'a Job<'a>, traffic: &Traffic) -> Result<Done<'a>, Halt> {
    run.launch.check_cancelled()?;
    let mut driver = Driver::new(run, job);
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
    let (conclusion, cut_short) =
        match concluded.and_then(|conclusion| driver.wind_up().map(|()| conclusion)) {
            Ok(conclusion) => (driver.qualify(conclusion), false),
            Err(Halt::NoStart(NoStart { reason, stderr })) => {
                let last_words = stderr
                    .lines()
                    .next_back()
                    .map(|line| format!("; its stderr ends: {}", foreign(line)))
                    .unwrap_or_default();
                (
                    Conclusion::Untestable(format!(
                        "the server {} again: {reason}{last_words}",
                        if run.options.is_remote() {
                            "could not be reached"
                        } else {
                            "would not start"
                        }
                    )),
                    true,
                )
            }
            Err(halt) => return Err(halt),
        };

    let (lost_an_opening, calls) = (driver.lost_an_opening, driver.calls);
    let (obstacle, exit) = (driver.obstacle.take(), driver.exit.take());
    let (success, noted, watch) = driver.into_results();
    Ok(Done {
        job,
        conclusion,
        noted,
        success,
        calls,
        cut_short,
        obstacle,
        exit,
        lost_an_opening,
        watch,
    })
}
