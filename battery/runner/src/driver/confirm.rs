//! Decides whether a fault is real, by making it happen again on a fresh server.

use hallmark_client::watch::{Script, Sighting, Watch};
use hallmark_client::{Halt, Pace, Request, Session};
use hallmark_core::Fault;
use hallmark_generate::Case;
use hallmark_scorecard::{Reproduction, Severity};
use serde_json::Value;

use super::{Attempt, Driver, Noted, Scene};
use crate::EXIT_GRACE;

/// How often a fault that did not recur at once is tried again, and then counted.
const RETRIES: u32 = 3;

const ALWAYS: Option<Reproduction> = Some(Reproduction { times: 1, attempts: 1 });

impl Driver<'_> {
    /// Notes the new faults of `first`, and returns the best value that the scene has given.
    pub(super) fn investigate<T>(
        &mut self,
        first: Attempt<T>,
        scene: Scene<T>,
    ) -> Result<Option<T>, Halt> {
        let Attempt { value, faults, history } = first;
        self.deaths += u32::from(value.is_none());
        let mut doubtful = Vec::new();
        for fault in faults {
            let needs_confirming = self.needs_confirming(&fault);
            match self.known_cause(&fault).and_then(|index| self.noted.get_mut(index)) {
                // Since it was first seen the server has been restarted, so this is its recurrence.
                Some(noted) if noted.is_unconfirmed() => {
                    noted.reproduced = noted
                        .reproduced
                        .map(|tally| Reproduction { times: 1, attempts: tally.attempts + 1 })
                }
                Some(noted) => noted.fault.places.extend(fault.places),
                None if needs_confirming => doubtful.push(fault),
                None => self.note(fault, None),
            }
        }
        if doubtful.is_empty() {
            return Ok(value);
        }
        self.announce_investigation();
        let alone = self.attempt_afresh(&[], Pace::Patient, scene).inspect_err(|_| {
            // The server will not start again, and the check ends here; what it saw must not be lost.
            let unconfirmed = Some(Reproduction { times: 0, attempts: 1 });
            doubtful.iter().for_each(|fault| self.note(fault.clone(), unconfirmed));
        })?;
        let (was_patient, mut was_slow) = (self.pace == Pace::Patient, false);
        for fault in doubtful {
            let noted = match alone.recurrence(&fault) {
                Some(again) => {
                    let fault = Fault { timed: fault.timed || again.timed, ..again };
                    Noted::new(fault, self.revision, ALWAYS, Vec::new())
                }
                None => self.chase(fault, history.clone(), scene)?,
            };
            if noted.fault.timed && noted.is_unconfirmed() && !self.withheld {
                // It answers when given longer. A slow machine is no finding.
                (self.pace, was_slow) = (Pace::Patient, true);
                self.slow_answers += 1;
                continue;
            }
            if noted.fault.timed {
                self.expect_dropped_calls();
            }
            self.unsettled |= self.withheld && noted.is_doubted_error();
            self.noted.push(noted);
        }
        if !was_slow {
            return Ok(value);
        }
        // The answer that came late has yet to be judged.
        let Attempt { value, mut faults, history } = alone;
        // A freeze in place of a dropped call, or the reverse, is followed up once and no further.
        faults.retain(|fault| !fault.timed || !was_patient);
        self.investigate(Attempt { value, faults, history }, scene)
    }

    pub(super) fn needs_confirming(&self, fault: &Fault) -> bool {
        fault.timed
            || [fault.rule.severity, self.run.options.severity(fault.rule)]
                .contains(&Severity::Error)
    }

    /// For a fault that the scene alone did not bring back: it needs what went before, or luck.
    fn chase<T>(
        &mut self,
        fault: Fault,
        mut history: Script,
        scene: Scene<T>,
    ) -> Result<Noted, Halt> {
        let (mut attempts, mut again, setup) = (1, None, self.setup_played.clone());
        if (1..history.len()).contains(&setup.len()) {
            again = self.attempt_afresh(&setup, Pace::Patient, scene)?.recurrence(&fault);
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
            again = self.attempt_afresh(&history, Pace::Patient, scene)?.recurrence(&fault);
            attempts += u32::from(!self.withheld);
            if again.is_some() || self.withheld {
                break;
            }
        }
        let Some(again) = again else {
            let tally = Reproduction { times: 0, attempts };
            return Ok(Noted::new(fault, self.revision, Some(tally), Vec::new()));
        };
        if fault.timed && !again.timed {
            // It is a crash that comes later than the timeout.
            self.pace = Pace::Patient;
        }
        let (fault, prelude) = self.shorten(again, history, scene)?;
        // The first failure to recur counts against it only if nothing had to go before.
        let mut tally =
            Reproduction { times: 1, attempts: attempts.max(2) - u32::from(!prelude.is_empty()) };
        for _ in 0..if fault.timed { 0 } else { RETRIES } {
            let again = self.attempt_afresh(&prelude, Pace::Patient, scene)?.recurrence(&fault);
            if self.withheld {
                break;
            }
            tally.times += u32::from(again.is_some());
            tally.attempts += 1;
        }
        Ok(Noted::new(fault, self.revision, Some(tally), prelude))
    }

    /// Notes those of the run's sightings that fall under this check's rules and that `counts`.
    pub fn confirm_sightings(
        &mut self,
        watch: &Watch,
        counts: impl Fn(&Fault) -> bool,
    ) -> Result<(), Halt> {
        let rules = self.rules;
        for sighting in watch
            .sightings
            .iter()
            .filter(|sighting| rules.contains(&sighting.fault.rule) && counts(&sighting.fault))
        {
            self.announce_investigation();
            (self.revision, self.withheld) = (sighting.revision, false);
            let mut noted = self.reproduce(sighting)?;
            if noted.is_unconfirmed() && sighting.starts > 1 {
                noted.reproduced =
                    Some(Reproduction { times: sighting.starts, attempts: watch.starts });
            }
            self.unsettled |= self.withheld && noted.is_doubted_error();
            self.noted.push(noted);
            self.shrink_sighting()?;
            if let Some(noted) = self.noted.last_mut() {
                noted.fault.places.clone_from(&sighting.fault.places);
            }
        }
        Ok(())
    }

    fn reproduce(&mut self, sighting: &Sighting) -> Result<Noted, Halt> {
        let run = self.run;
        if run.survey.declined.contains(&sighting.revision) {
            return self.reproduce_at_opening(sighting);
        }
        let scene = |session: &mut Session| see_it_out(run, session);
        let last: Script = sighting.script.last().cloned().into_iter().collect();
        for prelude in [Vec::new()].into_iter().chain((!last.is_empty()).then_some(last)) {
            if let Some(fault) =
                self.attempt_afresh(&prelude, Pace::Patient, &scene)?.recurrence(&sighting.fault)
            {
                return Ok(Noted::new(fault, self.revision, ALWAYS, prelude));
            }
        }
        self.chase(sighting.fault.clone(), sighting.script.clone(), &scene)
    }

    /// For what a server says to the opening of an era that it does not speak.
    fn reproduce_at_opening(&mut self, sighting: &Sighting) -> Result<Noted, Halt> {
        let limit = self.run.survey.probe_timeout;
        let scene = |session: &mut Session| {
            session.greet(sighting.revision.name(), limit)?;
            session.close(EXIT_GRACE).map(drop)
        };
        self.greets = false;
        let noted = self.attempt_afresh(&[], Pace::Patient, &scene).and_then(|again| {
            match again.recurrence(&sighting.fault) {
                Some(fault) => Ok(Noted::new(fault, self.revision, ALWAYS, Vec::new())),
                None => self.chase(sighting.fault.clone(), Vec::new(), &scene),
            }
        });
        self.greets = true;
        noted
    }

    /// If the latest finding takes one valid call, shrinks that call's arguments.
    fn shrink_sighting(&mut self) -> Result<(), Halt> {
        let (run, index) = (self.run, self.noted.len() - 1);
        let Some([played]) = self
            .noted
            .get(index)
            .map(|noted| noted.prelude.clone())
            .and_then(|prelude| <[_; 1]>::try_from(prelude).ok())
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
        self.noted.iter_mut().skip(index).for_each(|noted| noted.prelude.clear());
        self.shrink(index, &inputs.tree(Case::valid((*arguments).clone())), &|case, session| {
            session.ask(Request::call(name, &case.arguments))?;
            see_it_out(run, session)
        })
        .map(drop)
    }
}

/// Gives the watching checks every chance to see something: a last tool list, and the exit.
fn see_it_out(run: &crate::Run, session: &mut Session) -> Result<(), Halt> {
    session.barrier()?;
    run.survey.compare_tools(session)?;
    session.close(EXIT_GRACE).map(drop)
}
