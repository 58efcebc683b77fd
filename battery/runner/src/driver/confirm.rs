//! Decides whether a fault is real, by making it happen again on a fresh server.

use hallmark_client::watch::SentSteps;
use hallmark_client::{SessionError, SessionResult, TimeoutMode};
use hallmark_core::Fault;
use hallmark_scorecard::{Reproduction, Severity};

use super::{Attempt, Driver, Interaction, RecordedFault};
use crate::Options;

/// How often a fault that did not recur at once is tried again, and then counted.
pub(super) const RETRIES: u32 = 3;

pub(crate) const ALWAYS: Option<Reproduction> = Some(Reproduction { times: 1, attempts: 1 });
pub(crate) const NEVER: Option<Reproduction> = Some(Reproduction { times: 0, attempts: 1 });

impl Driver<'_> {
    /// Notes the new faults of `first`, and returns the best value that the interaction has given.
    pub(super) fn investigate<T>(
        &mut self,
        first: Attempt<T>,
        interaction: Interaction<T>,
    ) -> SessionResult<Option<T>> {
        let Attempt { value, faults, history, earlier } = first;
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
                // The card's run has confirmed it.
                None if self.replaying.is_some() => self.record(fault, ALWAYS),
                None if needs_confirming => doubtful.push(fault),
                None => self.record(fault, None),
            }
        }
        if doubtful.is_empty() {
            return Ok(value);
        }
        if self.may_postpone && doubtful.iter().all(|fault| fault.timed) {
            return Err(SessionError::Postponed);
        }
        // A warning is not worth a start, if the server in hand can be made to answer as a new one.
        let alone = if !doubtful.iter().any(|fault| self.needs_a_new_server(fault)) && self.reset()
        {
            self.is_confirming = true;
            self.attempt(&[], TimeoutMode::Patient, interaction)
        } else {
            self.begin_investigation();
            self.attempt_afresh(&[], TimeoutMode::Patient, interaction)
        };
        let alone = alone.inspect_err(|_| {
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
                None => {
                    self.reproduce_with_history(fault, history.clone(), RETRIES, interaction)?
                }
            };
            let is_unexplained = recorded.is_unconfirmed() && !self.call_quota_used_up;
            if let Some(earlier) =
                earlier.as_ref().filter(|_| is_unexplained && !recorded.fault.timed)
            {
                self.dismiss(recorded, [earlier.clone(), history].concat(), interaction)?;
                return Err(SessionError::Leftovers);
            }
            if recorded.fault.timed && is_unexplained {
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
            self.add(recorded);
        }
        self.is_confirming = false;
        if !was_slow {
            return Ok(value);
        }
        // The answer that came late has yet to be judged.
        let mut late = alone;
        // A freeze in place of a dropped call, or the reverse, is followed up once and no further.
        late.faults.retain(|fault| !fault.timed || !was_patient);
        self.investigate(late, interaction)
    }

    /// It stays on the card as unconfirmed. An exit is an error all the same, but it is not this
    /// check's if other checks' requests, which are among the `whole` history, bring it on.
    fn dismiss<T>(
        &mut self,
        mut seen: RecordedFault,
        whole: SentSteps,
        interaction: Interaction<T>,
    ) -> SessionResult {
        if seen.fault.is_exit {
            let mut exit =
                self.reproduce_with_history(seen.fault.clone(), whole, 1, interaction)?;
            if !exit.is_unconfirmed() {
                // Another run need not send the same, so it counts as flaky.
                exit.reproduced.iter_mut().for_each(|tally| tally.attempts += 1);
                // U6 reports it, unless `--only` has narrowed the run.
                let Options { test, policy, .. } = self.run.options;
                seen.fault.is_exit = !test.only.is_empty() && policy.card_policy.is_none();
                self.exit = Some(exit);
            }
        }
        seen.fault.message += " (after other checks had used the server)";
        self.dismissed.push(seen);
        Ok(())
    }

    pub(super) fn needs_confirming(&self, fault: &Fault) -> bool {
        self.confirms_warnings || self.needs_a_new_server(fault)
    }

    fn needs_a_new_server(&self, fault: &Fault) -> bool {
        let severities = [fault.rule.severity, self.run.options.severity(fault.rule)];
        fault.timed || severities.contains(&Severity::Error)
    }

    /// For a fault that the interaction alone did not bring back: it needs what went before, or luck.
    pub(super) fn reproduce_with_history<T>(
        &mut self,
        fault: Fault,
        mut history: SentSteps,
        retries: u32,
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
            (None, false) => retries,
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
}
