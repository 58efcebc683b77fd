//! Decides whether a fault is real, by making it happen again on a fresh server.

use hallmark_client::watch::{ObservedFault, SentSteps, Watch};
use hallmark_client::{Request, Session, SessionResult, TimeoutMode};
use hallmark_core::Fault;
use hallmark_generate::Case;
use hallmark_scorecard::{Reproduction, Severity};
use serde_json::Value;

use super::{Attempt, Driver, Interaction, RecordedFault};
use crate::{EXIT_GRACE, Run};

/// How often a fault that did not recur at once is tried again, and then counted.
const RETRIES: u32 = 3;

const ALWAYS: Option<Reproduction> = Some(Reproduction { times: 1, attempts: 1 });
pub(crate) const NEVER: Option<Reproduction> = Some(Reproduction { times: 0, attempts: 1 });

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
                    let attempts = recorded.reproduced.map_or(0, |tally| tally.attempts) + 1;
                    recorded.reproduced = Some(Reproduction { times: 1, attempts });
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
        let alone =
            self.attempt_afresh(&[], TimeoutMode::Patient, interaction).inspect_err(|_| {
                // The server will not start again, and the check ends here; what it saw must not be lost.
                doubtful.iter().for_each(|fault| self.record(fault.clone(), NEVER));
            })?;
        let (was_patient, mut was_slow) = (self.timeout_mode == TimeoutMode::Patient, false);
        for fault in doubtful {
            let recorded = match alone.recurrence(&fault) {
                Some(again) => {
                    let fault = Fault { timed: fault.timed || again.timed, ..again };
                    RecordedFault::new(fault, self.revision, ALWAYS, Vec::new())
                }
                None => self.reproduce_with_history(fault, history.clone(), interaction)?,
            };
            if recorded.fault.timed && recorded.is_unconfirmed() && !self.call_quota_used_up {
                // It answers when given longer. A slow machine is no finding.
                (self.timeout_mode, was_slow) = (TimeoutMode::Patient, true);
                self.slow_answers += 1;
                continue;
            }
            if recorded.fault.timed {
                self.expect_dropped_calls();
            }
            self.has_unconfirmable_error |=
                self.call_quota_used_up && recorded.is_unconfirmed_error();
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
        let severities = [fault.rule.severity, self.run.options.severity(fault.rule)];
        fault.timed || severities.contains(&Severity::Error)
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
            again = self.recurs(&fault, &setup, TimeoutMode::Patient, interaction)?;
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
            again = self.recurs(&fault, &history, TimeoutMode::Patient, interaction)?;
            attempts += u32::from(!self.call_quota_used_up);
            if again.is_some() || self.call_quota_used_up {
                break;
            }
        }
        let Some(again) = again else {
            let tally = Reproduction { times: 0, attempts };
            return Ok(RecordedFault::new(fault, self.revision, Some(tally), Vec::new()));
        };
        if fault.timed && !again.timed {
            // It is a crash that comes later than the timeout.
            self.timeout_mode = TimeoutMode::Patient;
        }
        let (fault, preceding) = self.shorten(again, history, interaction)?;
        // The first failure to recur counts against it only if nothing had to go before.
        let mut tally =
            Reproduction { times: 1, attempts: attempts.max(2) - u32::from(!preceding.is_empty()) };
        for _ in 0..if fault.timed { 0 } else { RETRIES } {
            let again = self.recurs(&fault, &preceding, TimeoutMode::Patient, interaction)?;
            if self.call_quota_used_up {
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
        let is_ours = |fault: &Fault| rules.contains(&fault.rule) && counts(fault);
        for observed in watch.observed_faults.iter().filter(|observed| is_ours(&observed.fault)) {
            self.announce_investigation();
            (self.revision, self.call_quota_used_up) = (observed.revision, false);
            let mut recorded = self.reproduce(observed)?;
            if recorded.is_unconfirmed() && observed.starts > 1 {
                recorded.reproduced =
                    Some(Reproduction { times: observed.starts, attempts: watch.starts });
            }
            self.has_unconfirmable_error |=
                self.call_quota_used_up && recorded.is_unconfirmed_error();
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
        let mut scripts = vec![Vec::new()];
        scripts.extend(observed.script.last().map(|last| vec![last.clone()]));
        for script in scripts {
            if let Some(fault) =
                self.recurs(&observed.fault, &script, TimeoutMode::Patient, &interaction)?
            {
                return Ok(RecordedFault::new(fault, self.revision, ALWAYS, script));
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
        let again = self.recurs(&observed.fault, &[], TimeoutMode::Patient, &interaction);
        let recorded = again.and_then(|again| match again {
            Some(fault) => Ok(RecordedFault::new(fault, self.revision, ALWAYS, Vec::new())),
            None => self.reproduce_with_history(observed.fault.clone(), Vec::new(), &interaction),
        });
        self.sends_opening = true;
        recorded
    }

    /// If the latest finding takes one valid call, shrinks that call's arguments.
    fn shrink_observed(&mut self) -> SessionResult {
        let (run, index) = (self.run, self.recorded.len() - 1);
        let preceding = self.recorded.last().map(|recorded| recorded.preceding.clone());
        let Some([played]) = preceding.as_deref() else { return Ok(()) };
        let calls: Vec<(&str, Option<&Value>)> = played.step.calls().collect();
        let &[(name, Some(arguments))] = calls.as_slice() else { return Ok(()) };
        let tool = run.tool(name).filter(|tool| tool.is_free_to_call(self.revision));
        let inputs = tool.and_then(|tool| run.inputs(tool).ok());
        let Some(inputs) = inputs.filter(|inputs| inputs.is_valid(arguments)) else {
            return Ok(());
        };
        self.recorded.iter_mut().skip(index).for_each(|recorded| recorded.preceding.clear());
        let interaction = |case: &Case, session: &mut Session| {
            session.ask(Request::call(name, &case.arguments))?;
            run_to_exit(run, session)
        };
        self.shrink(index, &inputs.tree(Case::valid(arguments.clone())), &interaction).map(drop)
    }
}

/// Gives the watching checks every chance to see something: a last tool list, and the exit.
fn run_to_exit(run: &Run, session: &mut Session) -> SessionResult {
    session.barrier()?;
    run.survey.compare_tools(session)?;
    session.close(EXIT_GRACE).map(drop)
}
