//! Which server a check has in hand, and the state that it is brought to.

use hallmark_client::{Revision, Session, SessionError, SessionResult, TimeoutMode};
use hallmark_host::saved_files::Restored;

use super::Driver;
use crate::{Call, EXIT_GRACE, play_all};

/// A longer tool list is read again less often, so that the time for it grows no faster than it does.
const TOOLS_EACH_TURN: usize = 50;

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Need {
    /// It may have what other checks have left.
    Any,
    /// It answers as a new one does.
    Clean,
    New,
}

impl<'r> Driver<'r> {
    /// Later interactions are played in `revision`.
    pub fn use_revision(&mut self, revision: Revision) -> SessionResult {
        if revision != self.revision {
            self.finish_session()?;
            (self.revision, self.need) = (revision, Need::Any);
        }
        Ok(())
    }

    /// Plays `setup` on the server in hand, if there is one, and first on each later one. A finding
    /// shows only as much of it as it needs.
    pub fn use_setup(&mut self, setup: &[Call]) -> SessionResult {
        self.setup = setup.to_vec();
        if self.session.is_some() { self.play_setup() } else { Ok(()) }
    }

    /// The next interaction is played after `setup`, on a server as another check would get it.
    pub fn start_over(&mut self, setup: &[Call]) -> SessionResult {
        self.finish_session()?;
        self.use_setup(setup)
    }

    /// The same on one that answers as a new one does, which putting its files back may be enough for.
    pub fn start_clean(&mut self, setup: &[Call]) -> SessionResult {
        if self.run.keeps_leftovers() {
            return self.start_afresh(setup);
        }
        self.start_over(setup)?;
        if self.need == Need::Any {
            self.need = Need::Clean;
        }
        Ok(())
    }

    /// The same on a new server. The one in hand is ended.
    pub fn start_afresh(&mut self, setup: &[Call]) -> SessionResult {
        self.last_look()?;
        self.close_session()?;
        self.use_setup(setup)
    }

    /// The next interaction is played on a new server, and the one in hand is kept for other checks.
    pub fn start_another(&mut self) -> SessionResult {
        self.start_over(&[])?;
        self.need = Need::New;
        Ok(())
    }

    /// Puts back the files of the server in hand, if it then answers as a new one does.
    pub(super) fn reset(&mut self) -> bool {
        let can_be_reset = !self.run.keeps_leftovers();
        let session = self.session.as_mut().filter(|session| can_be_reset && session.is_reusable());
        let Some(session) = session else { return false };
        session.begin_turn();
        self.is_set_up = false;
        session.restore_files() == Restored::PutBack
    }

    /// Hands over the server in hand, for the check to keep between its turns. No other gets it.
    pub fn set_aside(&mut self) -> Option<Session<'r>> {
        (self.is_set_up, self.second_era) = (false, None);
        self.session.take()
    }

    /// Whether other checks have used the server in hand.
    pub fn has_leftovers(&self) -> bool {
        self.session.as_ref().is_some_and(Session::has_leftovers)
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
    pub(super) fn ensure_set_up(&mut self) -> SessionResult {
        if self.setup.is_empty() || self.is_set_up {
            return Ok(());
        }
        self.give_back(true)?;
        self.play_setup()
    }

    /// Lets go of the server in hand.
    pub fn finish_session(&mut self) -> SessionResult {
        let has_the_same_tools = self.last_look()?;
        self.give_back(has_the_same_tools)
    }

    /// The server may have died just after its last answer. Returns whether its tools are the same.
    fn last_look(&mut self) -> SessionResult<bool> {
        let (run, setup) = (self.run, std::mem::take(&mut self.setup));
        if self.session.is_some() {
            self.test(|session| session.barrier())?;
        }
        let is_due = |session: &Session| {
            let every =
                if self.lane.is_some() { run.tools.len().div_ceil(TOOLS_EACH_TURN) } else { 1 };
            self.replaying.is_none() && session.turns().is_multiple_of(every.max(1))
        };
        let are_the_same = match self.session.as_ref().is_some_and(is_due) {
            true => self.query(|session| run.survey.compare_tools(session))?,
            false => None,
        };
        self.setup = setup;
        Ok(are_the_same.unwrap_or(true))
    }

    /// To its lane if it `is_fit` for other checks. Else it is ended.
    fn give_back(&mut self, is_fit: bool) -> SessionResult {
        let run = self.run;
        let can_be_used = |session: &mut Session| {
            session.is_reusable() && run.survey.era(session.revision()).is_some()
        };
        let lane = self.lane.filter(|_| is_fit && !self.spoils_servers);
        let Some((lane, mut session)) =
            lane.and_then(|lane| Some((lane, self.session.take_if(can_be_used)?)))
        else {
            return if self.session.is_some() { self.close_session() } else { Ok(()) };
        };
        if session.history.has_only_lists() {
            session.history.forget_since(0);
        }
        session.sample_sockets();
        session.look_at_writes();
        self.watch.merge(std::mem::take(&mut session.watch));
        run.pool.keep(&run.launch, lane, session);
        (self.is_set_up, self.second_era) = (false, None);
        Ok(())
    }

    /// Ends the server in hand. The next is a new one.
    pub(crate) fn close_session(&mut self) -> SessionResult {
        (self.is_set_up, self.second_era, self.need) = (false, None, Need::New);
        let Some(mut session) = self.session.take() else { return Ok(()) };
        let mut closed = Ok(());
        if session.usable {
            closed = session.close(EXIT_GRACE).map(drop);
        } else {
            session.look_at_writes();
        }
        self.watch.merge(session.watch);
        closed
    }

    pub(super) fn next_session(&mut self) -> SessionResult<Session<'r>> {
        let (run, need) = (self.run, std::mem::replace(&mut self.need, Need::Any));
        if self.is_stalled {
            return Err(SessionError::Stalled);
        }
        run.launch.check_time()?;
        if !self.sends_opening {
            let mut session = run.pool.start(&run.launch, self.revision)?;
            session.begin_turn();
            return Ok(session);
        }
        let is_second_era = self.revision != run.survey.primary;
        let lane = self.lane.filter(|_| need != Need::New);
        let used =
            lane.and_then(|lane| run.pool.take(&run.launch, lane, self.revision, is_second_era));
        self.second_era = is_second_era.then(|| run.pool.second_era_users.clone());
        if let Some(mut session) = used {
            session.begin_turn();
            session.forget_stderr();
            if !session.has_leftovers() {
                session.save_files();
            }
            let is_reset = !session.has_leftovers()
                || (!run.keeps_leftovers() && session.restore_files() != Restored::Failed);
            if is_reset || need == Need::Any {
                return Ok(session);
            }
        }
        let opened = run.pool.open(&run.launch, &run.survey, self.revision);
        let mut session = opened.inspect_err(|_| self.second_era = None)?;
        session.begin_turn();
        if self.lane.is_some() {
            session.save_files();
        }
        // One new server confirms a fault. Whoever needs a second is shrinking, and will need more.
        self.follow_up_starts = self.follow_up_starts.map(|starts| starts + 1);
        if self.follow_up_starts > Some(1) {
            run.pool.warm(&run.launch, 1);
        }
        Ok(session)
    }
}
