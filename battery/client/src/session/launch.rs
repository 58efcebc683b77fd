//! All that it takes to start the server, as often as the checks need.

use std::collections::{BTreeMap, BTreeSet};
use std::io;
use std::sync::atomic::{AtomicBool, AtomicU32, Ordering};
use std::sync::{Arc, Mutex, OnceLock, PoisonError};
use std::time::Instant;

use hallmark_host::sandbox::Confinement;
use hallmark_host::scratch::Template;
use hallmark_host::secrets::Secrets;
use hallmark_host::user_data::UserData;

use super::issued::Issuers;
use crate::http::Endpoint;
use crate::transport::Transport;
use crate::watch::Observer;
use crate::{Revision, Session, SessionError, SessionResult, Step, Timeouts};

/// How often, in a whole run, a tool that may reach the outside world is called.
pub const LIMITED_CALLS: u32 = 5;

/// Starts one server, given the path of its scratch directory and any further arguments.
pub type Connect = Box<dyn Fn(&str, &[String]) -> io::Result<Box<dyn Transport>> + Send + Sync>;

/// In a call, it stands for what the [`Preparation`] returned.
pub const PREPARED: &str = "{session}";

/// It runs on a server before the first call that needs it.
pub type Preparation = fn(&mut Session) -> SessionResult<String>;

pub struct Launch {
    pub connect: Connect,
    /// Starts the gateway of the product under test, if it has one.
    pub connect_gateway: Option<Connect>,
    /// `None` on stdio.
    pub endpoint: Option<Arc<Endpoint>>,
    /// The further arguments of a start that names none.
    pub surface: Vec<String>,
    pub preparation: Option<Preparation>,
    pub template: Template,
    pub confinement: Confinement,
    pub secrets: Secrets,
    pub user_data: UserData,
    pub timeouts: Timeouts,
    /// Those of the checks that watch all traffic.
    pub observers: Vec<Observer>,
    pub cancel: Arc<AtomicBool>,
    /// From then on no server is started, and none is waited for.
    pub deadline: Mutex<Option<Instant>>,
    /// The request that shows a handshake-era server to be alive, if it does not answer `ping`.
    pub barrier: OnceLock<&'static str>,
    /// The calls made so far to each tool that has a limit.
    pub quotas: OnceLock<BTreeMap<String, AtomicU32>>,
    /// The tools that run only as a task.
    pub task_tools: OnceLock<BTreeSet<String>>,
    pub issuers: Issuers,
    /// The calls made so far to each tool, if the server may reach a real host.
    pub calls: Mutex<BTreeMap<String, usize>>,
}

impl Launch {
    pub fn barrier(&self, revision: Revision) -> &'static str {
        let handshake_era = self.barrier.get().copied().unwrap_or("ping");
        if revision.is_modern() { "server/discover" } else { handshake_era }
    }

    /// HTTP+SSE carries only the revisions that have a handshake.
    pub fn is_on_the_old_transport(&self) -> bool {
        self.endpoint.as_ref().is_some_and(|endpoint| endpoint.is_old())
    }

    pub fn check_cancelled(&self) -> SessionResult {
        if self.cancel.load(Ordering::Relaxed) { Err(SessionError::Cancelled) } else { Ok(()) }
    }

    pub fn set_deadline(&self, deadline: Option<Instant>) {
        *self.deadline.lock().unwrap_or_else(PoisonError::into_inner) = deadline;
    }

    /// Fails if the run has been cancelled, or its deadline has passed.
    pub fn check_time(&self) -> SessionResult {
        self.check_cancelled()?;
        match *self.deadline.lock().unwrap_or_else(PoisonError::into_inner) {
            Some(deadline) if Instant::now() >= deadline => Err(SessionError::OutOfTime),
            _ => Ok(()),
        }
    }

    pub fn count_calls(&self, step: &Step) {
        if self.confinement.sandbox().is_some() && !self.confinement.is_sealed() {
            let mut calls = self.calls.lock().unwrap_or_else(PoisonError::into_inner);
            step.calls().for_each(|(tool, _)| *calls.entry(tool.to_owned()).or_default() += 1);
        }
    }

    /// Counts `step`'s calls against their tools' quotas.
    pub fn spend(&self, step: &Step) -> SessionResult {
        let mut quotas = step.calls().filter_map(|(tool, _)| self.quotas.get()?.get(tool));
        let is_used_up = quotas.any(|spent| spent.fetch_add(1, Ordering::Relaxed) >= LIMITED_CALLS);
        if is_used_up { Err(SessionError::QuotaUsedUp) } else { Ok(()) }
    }
}
