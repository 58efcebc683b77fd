//! Makes a finding small: fewer requests before it, and simpler arguments in it.

use std::time::Instant;

use hallmark_client::watch::SentSteps;
use hallmark_client::{Session, SessionResult, TimeoutMode};
use hallmark_core::Fault;
use hallmark_generate::{Case, CaseTree};
use proptest::strategy::ValueTree;

use super::{Driver, Interaction};
use crate::card::entry;

/// One shrink takes at most this many steps, and begins none after this many call timeouts.
const MAX_STEPS: u32 = 300;
const MAX_TIMEOUTS: u32 = 6;

/// Other checks need the time too, so one shrink gets a sixth of what is left of the budget.
const BUDGET_SHARE: u32 = 6;

pub(super) type CaseInteraction<'s, T> = &'s dyn Fn(&Case, &mut Session) -> SessionResult<T>;

pub struct ShrinkLimit {
    steps: u32,
    until: Instant,
}

impl ShrinkLimit {
    fn spend(&mut self) -> bool {
        self.steps += 1;
        self.steps <= MAX_STEPS && Instant::now() < self.until
    }
}

/// Leaves out ever smaller runs of `steps`, as long as the rest still show a fault. For steps that
/// do, `attempt` returns those of them that it needed.
pub fn drop_steps<T: Clone>(
    mut steps: Vec<T>,
    limit: &mut ShrinkLimit,
    mut attempt: impl FnMut(Vec<T>) -> SessionResult<Option<Vec<T>>>,
) -> SessionResult<Vec<T>> {
    let mut run = steps.len();
    while run > 0 {
        // From the end, so that a step goes before the one that made what it names.
        let mut end = steps.len();
        while end > 0 && limit.spend() {
            let (start, mut fewer) = (end.saturating_sub(run), steps.clone());
            fewer.drain(start..end);
            steps = attempt(fewer)?.unwrap_or(steps);
            end = start.min(steps.len());
        }
        run = if run == 1 { 0 } else { run.div_ceil(2) };
    }
    Ok(steps)
}

/// Tries ever simpler values of `tree`, and returns what `attempt` gave for the simplest that
/// still shows a fault.
pub fn simplify<T: ValueTree, F>(
    mut tree: T,
    limit: &mut ShrinkLimit,
    mut attempt: impl FnMut(T::Value) -> SessionResult<Option<F>>,
) -> SessionResult<Option<F>> {
    let (mut simplest, mut more) = (None, tree.simplify());
    while more && limit.spend() {
        let failure = attempt(tree.current())?;
        more = if failure.is_some() { tree.simplify() } else { tree.complicate() };
        simplest = failure.or(simplest);
    }
    Ok(simplest)
}

impl Driver<'_> {
    /// As [`Self::test`] for the case in `tree`, which is shrunk for each new finding.
    pub fn test_case<T>(
        &mut self,
        tree: &CaseTree,
        interaction: impl Fn(&Case, &mut Session) -> SessionResult<T>,
    ) -> SessionResult<Option<T>> {
        let (case, known) = (tree.current(), self.recorded.len());
        self.case = Some(case.clone());
        let value = self.test(|session| interaction(&case, session));
        self.case = None;
        let (value, shrinks) = (value?, self.replaying.is_none());
        for index in (known..self.recorded.len()).rev().filter(|_| shrinks) {
            let smallest = self.shrink(index, tree, &interaction)?.unwrap_or_else(|| case.clone());
            self.tell_apart(index, &smallest, tree.inputs(), &interaction)?;
        }
        Ok(value)
    }

    /// The limit of one shrink.
    pub fn shrink_limit(&self) -> ShrinkLimit {
        self.limit(MAX_TIMEOUTS)
    }

    fn limit(&self, timeouts: u32) -> ShrinkLimit {
        let most = self.run.launch.timeouts.call * timeouts;
        let share = self.run.budget.left().map_or(most, |left| left / BUDGET_SHARE);
        ShrinkLimit { steps: 0, until: Instant::now() + most.min(share) }
    }

    /// A smaller freeze has to be confirmed again, which takes three timeouts.
    fn has_time_for_a_freeze(&self) -> bool {
        self.run.budget.allows(self.run.launch.timeouts.call * MAX_TIMEOUTS)
    }

    /// A fault that took long to come is given as long again, or each smaller case would time out.
    pub(super) fn mode_for_shrinking(&self) -> TimeoutMode {
        if self.timeout_mode == TimeoutMode::Patient {
            TimeoutMode::Patient
        } else {
            TimeoutMode::Normal
        }
    }

    /// Returns the smaller case, if one was found.
    pub(super) fn shrink<T>(
        &mut self,
        index: usize,
        tree: &CaseTree,
        interaction: CaseInteraction<T>,
    ) -> SessionResult<Option<Case>> {
        let Some(recorded) = self.recorded.get(index).filter(|recorded| !recorded.is_unconfirmed())
        else {
            return Ok(None);
        };
        let (fault, preceding) = (recorded.fault.clone(), recorded.preceding.clone());
        // A hang is a hang after a second too, so it shrinks fast at a short timeout. A mere
        // slowdown does not survive the confirmation, and is then shrunk at the full one.
        let stages: &[(TimeoutMode, u32)] = if fault.timed {
            &[(TimeoutMode::Quick, MAX_TIMEOUTS / 3), (TimeoutMode::Patient, MAX_TIMEOUTS * 2 / 3)]
        } else {
            &[(self.mode_for_shrinking(), MAX_TIMEOUTS)]
        };
        for &(timeout_mode, timeouts) in stages {
            if fault.timed && !self.has_time_for_a_freeze() {
                break;
            }
            let afresh = timeout_mode == TimeoutMode::Patient || !preceding.is_empty();
            let smallest = simplify(tree.clone(), &mut self.limit(timeouts), |case| {
                if self.would_become_known(&fault, &case) {
                    return Ok(None);
                }
                let play = |session: &mut Session| interaction(&case, session);
                let attempt = match afresh {
                    true => self.attempt_afresh(&preceding, timeout_mode, &play)?,
                    false => self.attempt(&[], timeout_mode, &play)?,
                };
                // A crash is not shrunk into a mere timeout.
                let again = attempt.recurrence(&fault).filter(|again| fault.timed || !again.timed);
                Ok(again.map(|again| (case, again)))
            })?;
            let Some((case, again)) = smallest else { continue };
            let play = |session: &mut Session| interaction(&case, session);
            let confirmed =
                match timeout_mode != TimeoutMode::Patient && self.needs_confirming(&fault) {
                    true => self.recurs(&fault, &preceding, TimeoutMode::Patient, &play)?,
                    false => Some(again),
                };
            if let (Some(confirmed), Some(recorded)) = (confirmed, self.recorded.get_mut(index)) {
                recorded.fault = Fault { timed: fault.timed, ..confirmed };
                entry::announce(self.run, self.id, recorded);
                return Ok(Some(case));
            }
        }
        Ok(None)
    }

    /// Drops ever smaller runs of steps from `preceding`, as long as `fault` still follows.
    pub(super) fn shorten<T>(
        &mut self,
        fault: Fault,
        preceding: SentSteps,
        interaction: Interaction<T>,
    ) -> SessionResult<(Fault, SentSteps)> {
        if fault.timed && !self.has_time_for_a_freeze() {
            return Ok((fault, preceding));
        }
        let timeout_mode = if fault.timed { TimeoutMode::Quick } else { self.mode_for_shrinking() };
        let mut best = fault.clone();
        let shortest = drop_steps(preceding.clone(), &mut self.shrink_limit(), |shorter| {
            if self.call_quota_used_up {
                return Ok(None);
            }
            let again = self.recurs(&fault, &shorter, timeout_mode, interaction)?;
            let Some(again) = again.filter(|again| again.timed == fault.timed) else {
                return Ok(None);
            };
            best = again;
            Ok(Some(shorter))
        })?;
        if !fault.timed {
            return Ok((best, shortest));
        }
        let confirmed = self.recurs(&fault, &shortest, TimeoutMode::Patient, interaction)?;
        Ok(confirmed.map_or((fault, preceding), |confirmed| (confirmed, shortest)))
    }
}
