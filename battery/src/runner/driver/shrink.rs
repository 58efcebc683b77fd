//! Makes a finding small: fewer requests before it, and simpler arguments in it.

use std::time::Instant;

use proptest::strategy::ValueTree;

use super::{Driver, Scene};
use crate::fault::Fault;
use crate::generate::{Case, CaseTree};
use crate::wire::watch::Script;
use crate::wire::{Halt, Pace, Session};

/// One shrink takes at most this many steps, and begins none after this many call timeouts.
const MAX_STEPS: u32 = 300;
const MAX_TIMEOUTS: u32 = 6;

pub(super) type CaseScene<'s, T> = &'s dyn Fn(&Case, &mut Session) -> Result<T, Halt>;

pub struct Budget {
    steps: u32,
    until: Instant,
}

impl Budget {
    pub fn spend(&mut self) -> bool {
        self.steps += 1;
        self.steps <= MAX_STEPS && Instant::now() < self.until
    }
}

impl Driver<'_> {
    /// As [`Self::examine`] for the case in `tree`, which is shrunk for each new finding.
    pub fn examine_case<T>(
        &mut self,
        tree: &CaseTree,
        scene: impl Fn(&Case, &mut Session) -> Result<T, Halt>,
    ) -> Result<Option<T>, Halt> {
        let (case, known) = (tree.current(), self.noted.len());
        self.case = Some(case.clone());
        let value = self.examine(|session| scene(&case, session));
        self.case = None;
        let value = value?;
        for index in (known..self.noted.len()).rev() {
            let smallest = self.shrink(index, tree, &scene)?.unwrap_or_else(|| case.clone());
            self.tell_apart(index, &smallest, tree.inputs(), &scene)?;
        }
        Ok(value)
    }

    /// The budget of one shrink.
    pub fn full_budget(&self) -> Budget {
        self.budget(MAX_TIMEOUTS)
    }

    fn budget(&self, timeouts: u32) -> Budget {
        Budget { steps: 0, until: Instant::now() + self.run.launch.timeout * timeouts }
    }

    /// A fault that took long to come is given as long again, or each smaller case would time out.
    pub(super) fn unhurried(&self) -> Pace {
        if self.pace == Pace::Patient { Pace::Patient } else { Pace::Normal }
    }

    /// Returns the smaller case, if one was found.
    pub(super) fn shrink<T>(
        &mut self,
        index: usize,
        tree: &CaseTree,
        scene: CaseScene<T>,
    ) -> Result<Option<Case>, Halt> {
        let Some(noted) = self.noted.get(index).filter(|noted| !noted.is_unconfirmed()) else {
            return Ok(None);
        };
        let (fault, prelude) = (noted.fault.clone(), noted.prelude.clone());
        // A hang is a hang after a second too, so it shrinks fast at a short timeout. A mere
        // slowdown does not survive the confirmation, and is then shrunk at the full one.
        let stages: &[(Pace, u32)] = if fault.timed {
            &[(Pace::Hasty, MAX_TIMEOUTS / 3), (Pace::Patient, MAX_TIMEOUTS * 2 / 3)]
        } else {
            &[(self.unhurried(), MAX_TIMEOUTS)]
        };
        for &(pace, timeouts) in stages {
            let afresh = pace == Pace::Patient || !prelude.is_empty();
            let (mut tree, mut budget, mut smallest) = (tree.clone(), self.budget(timeouts), None);
            let mut more = tree.simplify();
            while more && budget.spend() {
                let case = tree.current();
                if self.would_slip(&fault, &case) {
                    more = tree.complicate();
                    continue;
                }
                let play = |session: &mut Session| scene(&case, session);
                let attempt = if afresh {
                    self.attempt_afresh(&prelude, pace, &play)
                } else {
                    self.attempt(&[], pace, &play)
                }?;
                // A crash is not shrunk into a mere timeout.
                let again = attempt.recurrence(&fault).filter(|again| fault.timed || !again.timed);
                more = if again.is_some() { tree.simplify() } else { tree.complicate() };
                smallest = again.map(|again| (case, again)).or(smallest);
            }
            let Some((case, again)) = smallest else { continue };
            let confirmed = match pace != Pace::Patient && self.needs_confirming(&fault) {
                true => self
                    .attempt_afresh(&prelude, Pace::Patient, &|session| scene(&case, session))?
                    .recurrence(&fault),
                false => Some(again),
            };
            if let (Some(confirmed), Some(noted)) = (confirmed, self.noted.get_mut(index)) {
                noted.fault = Fault { timed: fault.timed, ..confirmed };
                return Ok(Some(case));
            }
        }
        Ok(None)
    }

    /// Drops ever smaller runs of steps from `prelude`, as long as `fault` still follows.
    pub(super) fn shorten<T>(
        &mut self,
        fault: Fault,
        prelude: Script,
        scene: Scene<T>,
    ) -> Result<(Fault, Script), Halt> {
        let pace = if fault.timed { Pace::Hasty } else { self.unhurried() };
        let (mut budget, mut best, mut run) =
            (self.budget(MAX_TIMEOUTS), (fault.clone(), prelude.clone()), prelude.len());
        while run > 0 {
            let mut start = 0;
            while start < best.1.len() && !self.withheld && budget.spend() {
                let mut shorter = best.1.clone();
                shorter.drain(start..shorter.len().min(start + run));
                match self
                    .attempt_afresh(&shorter, pace, scene)?
                    .recurrence(&fault)
                    .filter(|again| again.timed == fault.timed)
                {
                    Some(again) => best = (again, shorter),
                    None => start += run,
                }
            }
            run = if run == 1 { 0 } else { run.div_ceil(2) };
        }
        if !fault.timed {
            return Ok(best);
        }
        let confirmed = self.attempt_afresh(&best.1, Pace::Patient, scene)?.recurrence(&fault);
        Ok(confirmed.map_or((fault, prelude), |confirmed| (confirmed, best.1)))
    }
}

#[cfg(test)]
mod tests {
    use std::time::Duration;

    use super::*;
    use crate::runner::tests::fake::with_driver;

    #[test]
    fn a_shrink_ends_with_its_steps_or_its_time() {
        let steps = |seconds| {
            let mut budget =
                Budget { steps: 0, until: Instant::now() + Duration::from_secs(seconds) };
            (0..1_000).filter(|_| budget.spend()).count()
        };
        assert_eq!([steps(3_600), steps(0)], [300, 0]);
    }

    #[test]
    fn a_shrink_has_six_times_the_timeout() {
        with_driver(|driver| {
            let (before, budget, after) = (Instant::now(), driver.full_budget(), Instant::now());
            assert!((before..=after).contains(&(budget.until - Duration::from_secs(6 * 60))));
        });
    }
}
