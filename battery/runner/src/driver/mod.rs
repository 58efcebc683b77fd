//! How a check uses the server. The driver starts and restarts it, and lets nothing become an error
//! finding that has not recurred on a fresh one.
//!
//! A check hands over *interactions*: closures that talk to a session and report faults. Because an
//! interaction can be played again, confirming and shrinking need no help from the check.

pub mod confirm;
pub mod shrink;
mod trigger;

use std::sync::Arc;
use std::time::{Duration, Instant};

use hallmark_client::watch::{SentStep, SentSteps, Watch};
use hallmark_client::{
    LIMITED_CALLS, Request, Revision, Session, SessionError, SessionResult, TimeoutMode,
};
use hallmark_core::rules::CRASH_OR_FREEZE;
use hallmark_core::text::count;
use hallmark_core::{Fault, Rule};
use hallmark_generate::Case;
use hallmark_host::sandbox::Obstacle;
use hallmark_scorecard::{Calls, Reproduction, Severity};

use crate::{Call, EXIT_GRACE, Event, Run, play_all};
use confirm::NEVER;
use trigger::Trigger;

/// After this many deaths, or freezes with different causes, a check has shown what it can.
const MAX_DEATHS: u32 = 4;
const MAX_FREEZES: usize = 2;

pub type Interaction<'s, T> = &'s dyn Fn(&mut Session) -> SessionResult<T>;

pub type CheckFn = fn(&mut Driver) -> Concluded;
pub type Concluded = SessionResult<Conclusion>;

/// How a check ended, with its evidence. An error finding makes any of them a failure.
pub enum Conclusion {
    Ran(String),
    NotApplicable(String),
    Untestable(String),
}

/// A fault that will be a finding.
pub struct RecordedFault {
    pub fault: Fault,
    pub revision: Revision,
    /// `None` for a warning that needed no confirming.
    pub reproduced: Option<Reproduction>,
    /// What has to be sent before the interaction for it to show.
    preceding: SentSteps,
    /// What about a call's arguments brings it on, if that is known.
    pub trigger: Option<Trigger>,
}

impl RecordedFault {
    fn new(
        fault: Fault,
        revision: Revision,
        reproduced: Option<Reproduction>,
        preceding: SentSteps,
    ) -> Self {
        Self { fault, revision, reproduced, preceding, trigger: None }
    }

    pub fn is_unconfirmed(&self) -> bool {
        self.reproduced.is_some_and(|tally| tally.times == 0)
    }

    /// Whether some attempt to reproduce it has failed.
    pub(crate) fn is_flaky(&self) -> bool {
        self.reproduced.is_some_and(|tally| tally.times != tally.attempts)
    }

    pub fn is_error(&self) -> bool {
        self.fault.rule.severity == Severity::Error && !self.is_unconfirmed()
    }

    fn is_unconfirmed_error(&self) -> bool {
        self.fault.rule.severity == Severity::Error && self.is_unconfirmed()
    }
}

/// One playing of an interaction.
struct Attempt<T> {
    /// `None` if the server was lost, or a quota ran out.
    value: Option<T>,
    faults: Vec<Fault>,
    /// What the server had been sent before, if there are faults to explain.
    history: SentSteps,
}

pub struct Driver<'r> {
    pub run: &'r Run<'r>,
    pub seed: u64,
    /// What the product under test adds to this check, if anything.
    pub product_part: Option<CheckFn>,
    /// A call with which the check's tool succeeded.
    pub success: Option<(Revision, Request)>,
    pub calls: Option<Calls>,
    /// A server was lost in its opening exchange, for which one running beside it may be to blame.
    pub(super) lost_an_opening: bool,
    /// What the sandbox did that keeps the check from running in full.
    pub obstacle: Option<Obstacle>,
    /// How many interactions have met the sandbox, and how long they took.
    hindered: (u32, Duration),
    /// The first exit of the server that any interaction has seen.
    pub(super) exit: Option<RecordedFault>,
    /// The case that is being tested, if the interaction is of one.
    case: Option<Case>,
    /// How many faults were followed up in case they had a cause of their own, and had none.
    duplicates: u32,
    id: &'r str,
    rules: &'static [&'static Rule],
    /// Whether what the observers see counts among an attempt's faults.
    pub(crate) watches: bool,
    revision: Revision,
    /// False while interactions make the opening exchange themselves.
    sends_opening: bool,
    session: Option<Session<'r>>,
    /// The calls that each server gets before a check's interactions, and how they were last played.
    setup: Vec<Call>,
    setup_played: SentSteps,
    /// The server in hand has had them.
    is_set_up: bool,
    timeout_mode: TimeoutMode,
    deaths: u32,
    /// Timeouts that turned out to be no more than slowness.
    slow_answers: usize,
    /// A tool's quota of calls has run out.
    call_quota_used_up: bool,
    /// For that reason an error could be neither confirmed nor dismissed.
    has_unconfirmable_error: bool,
    pub(crate) recorded: Vec<RecordedFault>,
    pub(crate) watch: Watch,
}

impl<'r> Driver<'r> {
    pub fn new(run: &'r Run<'r>, id: &'r str, seed: u64, rules: &'static [&'static Rule]) -> Self {
        Self {
            run,
            seed,
            success: None,
            calls: None,
            lost_an_opening: false,
            obstacle: None,
            hindered: (0, Duration::ZERO),
            exit: None,
            case: None,
            duplicates: 0,
            id,
            rules,
            watches: false,
            product_part: None,
            revision: run.survey.primary,
            sends_opening: true,
            session: None,
            setup: Vec::new(),
            setup_played: Vec::new(),
            is_set_up: false,
            timeout_mode: TimeoutMode::Normal,
            deaths: 0,
            slow_answers: 0,
            call_quota_used_up: false,
            has_unconfirmable_error: false,
            recorded: Vec::new(),
            watch: Watch::default(),
        }
    }

    pub fn revision(&self) -> Revision {
        self.revision
    }

    /// Later interactions are played in `revision`.
    pub fn use_revision(&mut self, revision: Revision) -> SessionResult {
        if revision != self.revision {
            self.finish_session()?;
            self.revision = revision;
        }
        Ok(())
    }

    /// Plays `setup` on the server in hand, if there is one, and first on each later one. A finding
    /// shows only as much of it as it needs.
    pub fn use_setup(&mut self, setup: &[Call]) -> SessionResult {
        self.setup = setup.to_vec();
        if self.session.is_some() { self.play_setup() } else { Ok(()) }
    }

    /// The next interaction is played on a fresh server, after `setup`.
    pub fn start_over(&mut self, setup: &[Call]) -> SessionResult {
        self.finish_session()?;
        self.use_setup(setup)
    }

    /// Says that `calls` have brought the server in hand to its state, as they are to bring the next.
    pub fn mark_set_up(&mut self, calls: &[Call]) {
        (self.setup, self.is_set_up) = (calls.to_vec(), self.session.is_some());
    }

    pub fn set_up_calls(&self) -> usize {
        self.setup.len()
    }

    fn play_setup(&mut self) -> SessionResult {
        let setup = self.setup.clone();
        let interaction = |session: &mut Session| {
            let mark = session.history.total;
            play_all(&setup, session).map(|()| session.history.since(mark))
        };
        // Whatever goes wrong in it is for the check of that tool to report.
        let played = self.attempt(&[], TimeoutMode::Patient, &interaction)?.value;
        let played = played.filter(|_| self.session.is_some());
        if played.is_none() {
            self.setup.clear();
        }
        (self.is_set_up, self.setup_played) = (true, played.unwrap_or_default());
        Ok(())
    }

    /// The server in hand may be one on which a finding was confirmed, and so lack the set-up.
    fn ensure_set_up(&mut self) -> SessionResult {
        if self.setup.is_empty() || self.is_set_up {
            return Ok(());
        }
        self.close_session()?;
        self.play_setup()
    }

    /// Plays `interaction` and notes its faults. `None` means that the server was lost in it.
    pub fn test<T>(
        &mut self,
        interaction: impl Fn(&mut Session) -> SessionResult<T>,
    ) -> SessionResult<Option<T>> {
        self.ensure_set_up()?;
        let first = self.attempt(&[], self.timeout_mode, &interaction)?;
        self.investigate(first, &interaction)
    }

    /// As [`Self::test`], on a server of `revision`'s era that has been sent nothing yet.
    /// Unless `interaction` closes it, later interactions go on with that server.
    pub fn test_start<T>(
        &mut self,
        revision: Revision,
        interaction: impl Fn(&mut Session) -> SessionResult<T>,
    ) -> SessionResult<Option<T>> {
        self.finish_session()?;
        (self.revision, self.sends_opening) = (revision, false);
        let value = self.test(interaction);
        self.sends_opening = true;
        self.lost_an_opening |= matches!(value, Ok(None));
        self.revision = self.session.as_ref().map_or(revision, Session::revision);
        value
    }

    /// Plays `interaction` for what it returns. Whatever goes wrong in it is another check's to report.
    pub fn query<T>(
        &mut self,
        interaction: impl Fn(&mut Session) -> SessionResult<T>,
    ) -> SessionResult<Option<T>> {
        self.ensure_set_up()?;
        Ok(self.attempt(&[], self.timeout_mode, &interaction)?.value)
    }

    /// From now on, a live server that leaves a call unanswered is not waited for long.
    pub fn expect_dropped_calls(&mut self) {
        if self.timeout_mode == TimeoutMode::Normal {
            self.timeout_mode = TimeoutMode::Brief;
        }
    }

    /// Notes a fault that the check has established by its own means.
    pub fn record(&mut self, fault: Fault, reproduced: Option<Reproduction>) {
        self.recorded.push(RecordedFault::new(fault, self.revision, reproduced, Vec::new()));
    }

    /// Shows the watching checks the traffic of servers that the check started itself.
    pub fn merge(&mut self, watch: Watch) {
        self.watch.merge(watch);
    }

    pub fn announce_investigation(&self) {
        self.run.options.announce(Event::Investigating(self.id));
    }

    pub fn has_recorded(&self, rule: &Rule) -> bool {
        self.confirmed().any(|recorded| recorded.fault.rule.name == rule.name)
    }

    fn confirmed(&self) -> impl Iterator<Item = &RecordedFault> {
        self.recorded.iter().filter(|recorded| !recorded.is_unconfirmed())
    }

    /// Whether going on would only cost more timeouts and restarts for a check that has failed.
    pub fn should_stop(&self) -> bool {
        let losses = || self.confirmed().filter(|recorded| *recorded.fault.rule == CRASH_OR_FREEZE);
        let freezes = || losses().filter(|lost| lost.fault.timed);
        let is_ended_by_a_limit = matches!(self.obstacle, Some(Obstacle::Limit(..)));
        // A server that tries a host again and again makes each such call slow.
        let (hindered, wasted) = self.hindered;
        let is_slowed = hindered >= MAX_DEATHS && wasted > self.run.launch.timeouts.call / 5;
        freezes().any(|freeze| freeze.trigger.is_none())
            || freezes().count() >= MAX_FREEZES
            || ((losses().next().is_some() || is_ended_by_a_limit) && self.deaths >= MAX_DEATHS)
            || (self.obstacle.is_some() && is_slowed)
    }

    /// Ends the server in hand, after a last look: it may have died just after its last answer.
    pub fn finish_session(&mut self) -> SessionResult {
        let setup = std::mem::take(&mut self.setup);
        if self.session.is_some() {
            self.test(|session| session.barrier())?;
        }
        if self.session.is_some() {
            let survey = &self.run.survey;
            self.query(|session| survey.compare_tools(session))?;
        }
        self.setup = setup;
        self.close_session()
    }

    /// A check's own conclusion, with what it could not know of how its faults were followed up.
    pub(super) fn qualify(&self, conclusion: Conclusion) -> Conclusion {
        let Conclusion::Ran(mut evidence) = conclusion else { return conclusion };
        if let Some(obstacle) = &self.obstacle {
            return Conclusion::Untestable(format!("{evidence}. {}", obstacle.with_its_remedy()));
        }
        if self.slow_answers > 0 {
            let timeouts = count(self.slow_answers, "timeout");
            evidence += &format!("; {timeouts} did not recur at three times the limit");
        }
        if !self.has_unconfirmable_error {
            return Conclusion::Ran(evidence);
        }
        Conclusion::Untestable(format!(
            "a finding could not be confirmed within a tool's {LIMITED_CALLS} calls, and --allow-tool lifts that limit; {evidence}"
        ))
    }

    fn close_session(&mut self) -> SessionResult {
        self.is_set_up = false;
        if let Some(mut session) = self.session.take() {
            if session.usable {
                session.close(EXIT_GRACE)?;
            } else {
                session.look_at_writes();
            }
            self.watch.merge(session.watch);
        }
        Ok(())
    }

    /// `fault` as it shows again on a fresh server, if it does.
    fn recurs<T>(
        &mut self,
        fault: &Fault,
        preceding: &[Arc<SentStep>],
        timeout_mode: TimeoutMode,
        interaction: Interaction<T>,
    ) -> SessionResult<Option<Fault>> {
        Ok(self.attempt_afresh(preceding, timeout_mode, interaction)?.recurrence(fault))
    }

    /// On a fresh server, with a barrier after it to catch a death that follows the answer.
    fn attempt_afresh<T>(
        &mut self,
        preceding: &[Arc<SentStep>],
        timeout_mode: TimeoutMode,
        interaction: Interaction<T>,
    ) -> SessionResult<Attempt<T>> {
        self.close_session()?;
        self.attempt(preceding, timeout_mode, &|session| {
            let value = interaction(session)?;
            if session.usable {
                session.barrier()?;
            }
            Ok(value)
        })
    }

    fn attempt<T>(
        &mut self,
        preceding: &[Arc<SentStep>],
        timeout_mode: TimeoutMode,
        interaction: Interaction<T>,
    ) -> SessionResult<Attempt<T>> {
        let start = if self.sends_opening { Session::open } else { Session::start };
        let mut session =
            self.session.take().map_or_else(|| start(&self.run.launch, self.revision), Ok)?;
        session.timeout_mode = timeout_mode;
        let (mark, began) = (session.history.total, Instant::now());
        let played = preceding.iter().try_for_each(|played| session.play(&played.step).map(drop));
        session.current.obstacles.clear();
        let played = played.and_then(|()| interaction(&mut session));
        let value = match played {
            Ok(value) => Some(value),
            Err(SessionError::ServerLost { how, timed }) => {
                // In its opening, a server that runs beside it may have taken its port or its lock.
                let is_exit = !timed && self.sends_opening && session.has_exited();
                let lost = Fault::new(&CRASH_OR_FREEZE, format!("the server {how}"));
                let lost = Fault { timed, is_exit, ..lost.at(session.current.doing) };
                let obstacle = session.fatal_obstacle();
                if is_exit && obstacle.is_none() && self.exit.is_none() {
                    let fault = session.with_evidence(lost.clone(), &session.history.since(mark));
                    self.exit = Some(RecordedFault::new(fault, self.revision, NEVER, Vec::new()));
                }
                session.current.obstacles.splice(..0, obstacle);
                session.report(lost);
                None
            }
            Err(SessionError::QuotaUsedUp) => {
                self.call_quota_used_up = true;
                None
            }
            Err(error) => return Err(error),
        };
        session.current.doing = None;
        let mut faults: Vec<Fault> = Vec::new();
        let is_ours = |fault: &Fault| self.rules.iter().any(|rule| rule.name == fault.rule.name);
        if let Some(obstacle) =
            session.current.obstacles.iter().find(|met| !met.is_also_met_outside())
        {
            // What follows from the sandbox is not the server's fault, and what it hides is not known.
            self.hindered = (self.hindered.0 + 1, self.hindered.1 + began.elapsed());
            if std::mem::take(&mut session.current.faults).iter().any(is_ours) {
                self.obstacle.get_or_insert_with(|| obstacle.clone());
            }
        }
        for fault in std::mem::take(&mut session.current.faults).into_iter().filter(is_ours) {
            if !faults.iter().any(|known| known.same_cause(&fault)) {
                let script = session.history.since(mark);
                faults.push(session.with_evidence(fault, &script));
            }
        }
        if self.watches {
            let observed = session.watch.observed_faults.iter();
            faults.extend(observed.map(|observed| observed.fault.clone()).filter(is_ours));
        }
        let history = if faults.is_empty() { Vec::new() } else { session.history.before(mark) };
        let usable = session.usable;
        self.session = Some(session);
        if !usable {
            self.close_session()?;
        }
        Ok(Attempt { value, faults, history })
    }
}

impl<T> Attempt<T> {
    fn recurrence(&self, fault: &Fault) -> Option<Fault> {
        self.faults.iter().find(|again| again.same_cause(fault)).cloned()
    }
}
