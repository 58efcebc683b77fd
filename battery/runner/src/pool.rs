//! The servers that are running while no check uses them.
//!
//! Checks are dealt into *lanes*, one for each job, and those of a lane share a server. A server
//! costs far more to start than to call, and a fixed lane makes a run repeat.

use std::collections::VecDeque;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::thread::sleep;
use std::time::{Duration, Instant};

use hallmark_client::watch::Watch;
use hallmark_client::{IdleSession, Launch, Revision, Session, SessionError, SessionResult};

use crate::threads::side_by_side;
use crate::{EXIT_GRACE, Survey};

/// A lane keeps so many servers of one revision. It uses the newest.
const KEPT: usize = 3;

/// How long a check waits for the one server of the second era, before it starts another.
const WAIT: Duration = Duration::from_secs(3);

pub struct ServerPool {
    servers: Mutex<Servers>,
    may_warm: bool,
    /// A check holds a clone of it while it has a server of the second era.
    pub(crate) second_era_users: Arc<()>,
}

#[derive(Default)]
struct Servers {
    /// Started ahead of need, and sent nothing.
    warm: VecDeque<IdleSession>,
    /// The survey's. None of their tools has been called.
    unused: Vec<IdleSession>,
    /// Each with its lane, the oldest first.
    used: Vec<(usize, IdleSession)>,
    /// Two of them cannot run at once.
    is_one_at_a_time: bool,
    /// What was seen of those that the pool has ended.
    watch: Watch,
}

impl ServerPool {
    pub fn new(launch: &Launch, jobs: usize) -> Self {
        let is_apart = launch.confinement.keeps_starts_apart();
        let has_one_port = launch.endpoint.as_ref().is_some_and(|endpoint| endpoint.has_one_port());
        let is_one_at_a_time = has_one_port || (jobs == 1 && !is_apart);
        Self {
            servers: Mutex::new(Servers { is_one_at_a_time, ..Servers::default() }),
            may_warm: is_apart && jobs > 1 && launch.endpoint.is_none(),
            second_era_users: Arc::default(),
        }
    }

    fn servers(&self) -> MutexGuard<'_, Servers> {
        self.servers.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub fn is_one_at_a_time(&self) -> bool {
        self.servers().is_one_at_a_time
    }

    /// From now on a server is started only when the pool's others have ended.
    pub fn run_one_at_a_time(&self) {
        self.servers().is_one_at_a_time = true;
    }

    /// Whether a new server could meet one of the pool's, over a port, a lock or a database.
    pub fn could_crowd(&self, launch: &Launch) -> bool {
        let servers = self.servers();
        !(launch.confinement.keeps_starts_apart()
            || servers.is_one_at_a_time
            || (servers.unused.is_empty() && servers.used.is_empty()))
    }

    /// Starts servers until `wanted` are waiting, if they cannot disturb the one in use.
    pub fn warm(&self, launch: &Launch, wanted: usize) {
        while self.may_warm && self.servers().warm.len() < wanted {
            // Its revision is set when it is taken. If it will not start, whoever needs it is told.
            let Ok(session) = Session::start(launch, Revision::Nov2025) else { return };
            self.servers().warm.push_back(session.into_idle());
        }
    }

    /// A server that has been sent nothing.
    pub fn start<'a>(&self, launch: &'a Launch, revision: Revision) -> SessionResult<Session<'a>> {
        launch.check_time()?;
        if self.is_one_at_a_time() {
            self.end_all(launch, None);
        }
        let warm = self.servers().warm.pop_front();
        match warm.filter(|warm| !warm.has_exited()) {
            Some(warm) => Ok(warm.resume_in(launch, revision)),
            None => Session::start(launch, revision),
        }
    }

    /// A server on which no tool has been called, after its opening.
    pub fn open<'a>(
        &self,
        launch: &'a Launch,
        survey: &Survey,
        revision: Revision,
    ) -> SessionResult<Session<'a>> {
        let unused =
            self.servers().unused.extract_if(.., |idle| idle.revision() == revision).next();
        if let Some(unused) = unused.filter(|unused| !unused.has_exited()) {
            return Ok(unused.resume(launch));
        }
        if self.could_crowd(launch) {
            // It may wait for a lock that an idle server would never give up.
            let opened = self.start(launch, revision).and_then(|mut session| {
                let greeting = session.send_opening(revision.name(), survey.probe_timeout)?;
                Ok(greeting.result().is_some().then_some(session))
            });
            match opened {
                Ok(Some(session)) => return Ok(session),
                Err(error @ (SessionError::Cancelled | SessionError::OutOfTime)) => {
                    return Err(error);
                }
                _ => self.run_one_at_a_time(),
            }
        }
        let mut session = self.start(launch, revision)?;
        session.require_opening(revision.name())?;
        Ok(session)
    }

    /// The lane's server, if it has one. The few requests of the second era need none for each lane.
    pub fn take<'a>(
        &self,
        launch: &'a Launch,
        lane: usize,
        revision: Revision,
        is_second_era: bool,
    ) -> Option<Session<'a>> {
        let began = Instant::now();
        loop {
            let mut servers = self.servers();
            let suits = |(its_lane, idle): &(usize, IdleSession)| {
                idle.revision() == revision && (is_second_era || *its_lane == lane)
            };
            let found = servers.used.iter().rposition(suits).map(|at| servers.used.remove(at).1);
            let has_an_unused = servers.unused.iter().any(|idle| idle.revision() == revision);
            drop(servers);
            let is_in_use = is_second_era && Arc::strong_count(&self.second_era_users) > 1;
            match found {
                Some(idle) if idle.has_exited() => {}
                Some(idle) => return Some(idle.resume(launch)),
                None if is_in_use && !has_an_unused && began.elapsed() < WAIT => {
                    sleep(WAIT / 1_000)
                }
                None => return None,
            }
        }
    }

    pub fn unused(&self, revision: Revision) -> usize {
        self.servers().unused.iter().filter(|idle| idle.revision() == revision).count()
    }

    pub fn keep_unused(&self, session: Session) {
        self.servers().unused.push(session.into_idle());
    }

    /// Ends the survey's servers for which `is_fit` is false.
    pub fn retain_unused(&self, launch: &Launch, is_fit: impl Fn(&mut Session) -> bool) {
        let unused = std::mem::take(&mut self.servers().unused);
        for mut session in unused.into_iter().map(|idle| idle.resume(launch)) {
            if is_fit(&mut session) { self.keep_unused(session) } else { self.end(session) }
        }
    }

    pub fn keep(&self, launch: &Launch, lane: usize, session: Session) {
        let (mut servers, revision) = (self.servers(), session.revision());
        servers.used.push((lane, session.into_idle()));
        let is_alike = |(its_lane, idle): &mut (usize, IdleSession)| {
            *its_lane == lane && idle.revision() == revision
        };
        let surplus =
            servers.used.iter_mut().map(is_alike).filter(|is| *is).count().saturating_sub(KEPT);
        let oldest: Vec<_> = servers.used.extract_if(.., is_alike).take(surplus).collect();
        drop(servers);
        oldest.into_iter().for_each(|(_, idle)| self.end(idle.resume(launch)));
    }

    /// Gives each lane one of the exploration's servers, and the first lane the newest.
    pub fn deal(&self) {
        self.servers()
            .used
            .iter_mut()
            .rev()
            .zip(0..)
            .for_each(|((lane, _), number)| *lane = number);
    }

    /// Ends every server. Returns what was seen of them since a check last had them.
    pub fn close(&self, launch: &Launch, survey: &Survey) -> Watch {
        self.end_all(launch, Some(survey));
        std::mem::take(&mut self.servers().watch)
    }

    /// With a `survey`, after a last look at their tools.
    pub fn end_all(&self, launch: &Launch, survey: Option<&Survey>) {
        let mut servers = self.servers();
        let (unused, used) =
            (std::mem::take(&mut servers.unused), std::mem::take(&mut servers.used));
        drop(servers);
        let ending = |idle: IdleSession| {
            move || {
                let mut session = idle.resume(launch);
                if let Some(survey) = survey.filter(|_| !session.has_exited()) {
                    survey.compare_tools(&mut session).ok();
                }
                self.end(session);
            }
        };
        // A server that outlives its input is waited for, so they end together.
        side_by_side(unused.into_iter().chain(used.into_iter().map(|(_, idle)| idle)).map(ending))
            .ok();
    }

    fn end(&self, mut session: Session) {
        if session.usable {
            session.close(EXIT_GRACE).ok();
        }
        let watch = std::mem::take(&mut session.watch);
        self.servers().watch.merge(watch);
    }
}
