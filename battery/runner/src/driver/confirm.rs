//! Decides whether a fault is real, by making it happen again on a fresh server.

use hallmark_client::watch::{ObservedFault, SentSteps, Watch};
use hallmark_client::{Pace, Request, Session, SessionResult};
use hallmark_core::Fault;
use hallmark_generate::Case;
use hallmark_scorecard::{Reproduction, Severity};
use serde_json::Value;

use super::{Attempt, Driver, Interaction, RecordedFault};
use crate::EXIT_GRACE;

/// How often a fault that did not recur at once is tried again, and then counted.
const RETRIES: u32 = 3;

const ALWAYS: Option<Reproduction> = Some(Reproduction { times: 1, attempts: 1 });

impl Driver<'_> {
    /// Notes the new faults of `first`, and returns the best value that the interaction has given.
    pub(super) fn investigate<T>(
        &mut self,
        first: Attempt<T>,
        interaction: Interaction<T>,
    ) -> SessionResult<Option<T>> {
        let Attempt { value, faults, history } = first;
        self.deaths += u32::from(value.is_none());
        let mut doubtful = Vec::new();
        for fault in faults {
            let needs_confirming = self.needs_confirming(&fault);
            match self.known_cause(&fault).and_then(|index| self.recorded.get_mut(index)) {
                // Since it was first seen the server has been restarted, so this is its recurrence.
                Some(recorded) if recorded.is_unconfirmed() => {
                    recorded.reproduced = recorded
                        .reproduced
                        .map(|tally| Reproduction { times: 1, attempts: tally.attempts + 1 })
                }
                Some(recorded) => recorded.fault.places.extend(fault.places),
                None if needs_confirming => doubtful.push(fault),
                None => self.record(fault, None),
            }
        }
        if doubtful.is_empty() {
            return Ok(value);
        }
        self.announce_investigation();
        let alone = self.attempt_afresh(&[], Pace::Patient, interaction).inspect_err(|_| {
            // The server will not start again, and the check ends here; what it saw must not be lost.
            let unconfirmed = Some(Reproduction { times: 0, attempts: 1 });
            doubtful.iter().for_each(|fault| self.record(fault.clone(), unconfirmed));
        })?;
        let (was_patient, mut was_slow) = (self.pace == Pace::Patient, false);
        for fault in doubtful {
            let recorded = match alone.recurrence(&fault) {
                Some(again) => {
                    let fault = Fault { timed: fault.timed || again.timed, ..again };
                    RecordedFault::new(fault, self.revision, ALWAYS, Vec::new())
                }
                None => self.reproduce_with_history(fault, history.clone(), interaction)?,
            };
            if recorded.fault.timed && recorded.is_unconfirmed() && !self.quota_used_up {
                // It answers when given longer. A slow machine is no finding.
                (self.pace, was_slow) = (Pace::Patient, true);
                self.slow_answers += 1;
                continue;
            }
            if recorded.fault.timed {
                self.expect_dropped_calls();
            }
            self.unsettled |= self.quota_used_up && recorded.is_doubted_error();
            self.recorded.push(recorded);
        }
        if !was_slow {
            return Ok(value);
        }
        // The answer that came late has yet to be judged.
        let Attempt { value, mut faults, history } = alone;
        // A freeze in place of a dropped call, or the reverse, is followed up once and no further.
        faults.retain(|fault| !fault.timed || !was_patient);
        self.investigate(Attempt { value, faults, history }, interaction)
    }

    pub(super) fn needs_confirming(&self, fault: &Fault) -> bool {
        fault.timed
            || [fault.rule.severity, self.run.options.severity(fault.rule)]
                .contains(&Severity::Error)
    }

    /// For a fault that the interaction alone did not bring back: it needs what went before, or luck.
    fn reproduce_with_history<T>(
        &mut self,
        fault: Fault,
        mut history: SentSteps,
        interaction: Interaction<T>,
    ) -> SessionResult<RecordedFault> {
        let (mut attempts, mut again, setup) = (1, None, self.setup_played.clone());
        if (1..history.len()).contains(&setup.len()) {
            again = self.attempt_afresh(&setup, Pace::Patient, interaction)?.recurrence(&fault);
        }
        let retries = match (&again, fault.timed) {
            (Some(_), _) => {
                history = setup;
                0
            }
            (None, true) => u32::from(!history.is_empty()),
            (None, false) => RETRIES,
        };
        for _ in 0..retries {
            again = self.attempt_afresh(&history, Pace::Patient, interaction)?.recurrence(&fault);
            attempts += u32::from(!self.quota_used_up);
            if again.is_some() || self.quota_used_up {
                break;
            }
        }
        let Some(again) = again else {
            let tally = Reproduction { times: 0, attempts };
            return Ok(RecordedFault::new(fault, self.revision, Some(tally), Vec::new()));
        };
        if fault.timed && !again.timed {
            // It is a crash that comes later than the timeout.
            self.pace = Pace::Patient;
        }
        let (fault, preceding) = self.shorten(again, history, interaction)?;
        // The first failure to recur counts against it only if nothing had to go before.
        let mut tally =
            Reproduction { times: 1, attempts: attempts.max(2) - u32::from(!preceding.is_empty()) };
        for _ in 0..if fault.timed { 0 } else { RETRIES } {
            let again =
                self.attempt_afresh(&preceding, Pace::Patient, interaction)?.recurrence(&fault);
            if self.quota_used_up {
                break;
            }
            tally.times += u32::from(again.is_some());
            tally.attempts += 1;
        }
        Ok(RecordedFault::new(fault, self.revision, Some(tally), preceding))
    }

    /// Notes those of the run's observed faults that fall under this check's rules and that `counts`.
    pub fn confirm_observed(
        &mut self,
        watch: &Watch,
        counts: impl Fn(&Fault) -> bool,
    ) -> SessionResult {
        let rules = self.rules;
        for observed in watch
            .observed_faults
            .iter()
            .filter(|observed| rules.contains(&observed.fault.rule) && counts(&observed.fault))
        {
            self.announce_investigation();
            (self.revision, self.quota_used_up) = (observed.revision, false);
            let mut recorded = self.reproduce(observed)?;
            if recorded.is_unconfirmed() && observed.starts > 1 {
                recorded.reproduced =
                    Some(Reproduction { times: observed.starts, attempts: watch.starts });
            }
            self.unsettled |= self.quota_used_up && recorded.is_doubted_error();
            self.recorded.push(recorded);
            self.shrink_observed()?;
            if let Some(recorded) = self.recorded.last_mut() {
                recorded.fault.places.clone_from(&observed.fault.places);
            }
        }
        Ok(())
    }

    fn reproduce(&mut self, observed: &ObservedFault) -> SessionResult<RecordedFault> {
        let run = self.run;
        if run.survey.declined.contains(&observed.revision) {
            return self.reproduce_at_opening(observed);
        }
        let interaction = |session: &mut Session| run_to_exit(run, session);
        let last: SentSteps = observed.script.last().cloned().into_iter().collect();
        for preceding in [Vec::new()].into_iter().chain((!last.is_empty()).then_some(last)) {
            if let Some(fault) = self
                .attempt_afresh(&preceding, Pace::Patient, &interaction)?
                .recurrence(&observed.fault)
            {
                return Ok(RecordedFault::new(fault, self.revision, ALWAYS, preceding));
            }
        }
        self.reproduce_with_history(observed.fault.clone(), observed.script.clone(), &interaction)
    }

    /// For what a server says to the opening of an era that it does not speak.
    fn reproduce_at_opening(&mut self, observed: &ObservedFault) -> SessionResult<RecordedFault> {
        let limit = self.run.survey.probe_timeout;
        let interaction = |session: &mut Session| {
            session.send_opening(observed.revision.name(), limit)?;
            session.close(EXIT_GRACE).map(drop)
        };
        self.sends_opening = false;
        let recorded = self.attempt_afresh(&[], Pace::Patient, &interaction).and_then(|again| {
            match again.recurrence(&observed.fault) {
                Some(fault) => Ok(RecordedFault::new(fault, self.revision, ALWAYS, Vec::new())),
                None => {
                    self.reproduce_with_history(observed.fault.clone(), Vec::new(), &interaction)
                }
            }
        });
        self.sends_opening = true;
        recorded
    }

    /// If the latest finding takes one valid call, shrinks that call's arguments.
    fn shrink_observed(&mut self) -> SessionResult {
        let (run, index) = (self.run, self.recorded.len() - 1);
        let Some([played]) = self
            .recorded
            .get(index)
            .map(|recorded| recorded.preceding.clone())
            .and_then(|preceding| <[_; 1]>::try_from(preceding).ok())
        else {
            return Ok(());
        };
        let calls: Vec<(&str, Option<&Value>)> = played.step.calls().collect();
        let [(name, Some(arguments))] = calls.as_slice() else { return Ok(()) };
        let tool =
            run.tools.iter().find(|tool| tool.name == *name && tool.is_free_to_call(self.revision));
        let Some(inputs) =
            tool.and_then(|tool| run.inputs(tool).ok()).filter(|inputs| inputs.is_valid(arguments))
        else {
            return Ok(());
        };
        self.recorded.iter_mut().skip(index).for_each(|recorded| recorded.preceding.clear());
        self.shrink(index, &inputs.tree(Case::valid((*arguments).clone())), &|case, session| {
            session.ask(Request::call(name, &case.arguments))?;
            run_to_exit(run, session)
        })
        .map(drop)
    }
}

/// Gives the watching checks every chance to see something: a last tool list, and the exit.
fn run_to_exit(run: &crate::Run, session: &mut Session) -> SessionResult {
    session.barrier()?;
    run.survey.compare_tools(session)?;
    session.close(EXIT_GRACE).map(drop)
}
