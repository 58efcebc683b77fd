//! All that it takes to start the server, as often as the checks need.

use std::collections::BTreeMap;
use std::io;
use std::sync::atomic::{AtomicBool, AtomicU32, Ordering};
use std::sync::{Arc, Mutex, OnceLock, PoisonError};
use std::time::Duration;

use super::http::Endpoint;
use super::transport::Transport;
use super::watch::Observer;
use super::{Revision, Session, Step};
use crate::host::sandbox::Confinement;
use crate::host::scratch::Template;
use crate::host::secrets::Secrets;
use crate::host::user_data::UserData;

/// How often, in a whole run, a tool that may reach the outside world is called.
pub const LIMITED_CALLS: u32 = 5;

/// Starts one server, given the path of its scratch directory and any further arguments.
pub type Connect = Box<dyn Fn(&str, &[String]) -> io::Result<Box<dyn Transport>> + Send + Sync>;

/// In a call, it stands for what the [`Prelude`] returned.
pub const PREPARED: &str = "{session}";

/// It runs on a server before the first call that needs it.
pub type Prelude = fn(&mut Session) -> Result<String, Halt>;

pub struct Launch {
    pub connect: Connect,
    /// `None` on stdio.
    pub endpoint: Option<Arc<Endpoint>>,
    /// The further arguments of a start that names none.
    pub surface: Vec<String>,
    pub prelude: Option<Prelude>,
    pub template: Template,
    pub confinement: Confinement,
    pub secrets: Secrets,
    pub user_data: UserData,
    pub timeout: Duration,
    pub start_timeout: Duration,
    pub observer: Observer,
    pub cancel: Arc<AtomicBool>,
    /// The request that shows a handshake-era server to be alive, if it does not answer `ping`.
    pub barrier: OnceLock<&'static str>,
    /// The calls made so far to each tool that has a limit.
    pub quotas: OnceLock<BTreeMap<String, AtomicU32>>,
    /// The calls made so far to each tool, if the server may reach a real host.
    pub calls: Mutex<BTreeMap<String, usize>>,
}

/// Why an exchange did not end in answers.
#[derive(Clone, Debug)]
pub enum Halt {
    Cancelled,
    NoStart(NoStart),
    /// The server died or froze. The text completes "the server …".
    Lost {
        how: String,
        timed: bool,
    },
    /// A tool's quota of calls is used up.
    Withheld,
}

impl Halt {
    pub fn no_scratch(cause: io::Error) -> Self {
        let reason = format!("its scratch directory could not be prepared: {cause}");
        Self::NoStart(NoStart { reason, stderr: String::new() })
    }
}

#[derive(Clone, Debug)]
pub struct NoStart {
    pub reason: String,
    pub stderr: String,
}

/// How long an answer is waited for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Pace {
    /// The call timeout.
    Normal,
    /// Three times that: what it takes to call a server frozen.
    Patient,
    /// A tenth of it: enough to steer shrinking, never to report.
    Hasty,
    /// The call timeout for a frozen server, a tenth for a live one that is known to drop calls.
    Brief,
    /// Twenty times the call timeout, for a server that starts a slow program to answer.
    Long,
}

impl Pace {
    /// When to ask whether the server is alive, and when to give up.
    pub fn limits(self, timeout: Duration) -> (Duration, Duration) {
        match self {
            Self::Normal => (timeout / 2, timeout),
            Self::Patient => (timeout, timeout * 3),
            Self::Hasty => (timeout / 20, timeout / 10),
            Self::Brief => (timeout / 10, timeout),
            Self::Long => (timeout, timeout * 20),
        }
    }
}

impl Launch {
    pub fn barrier(&self, revision: Revision) -> &'static str {
        if revision.is_modern() {
            "server/discover"
        } else {
            self.barrier.get().copied().unwrap_or("ping")
        }
    }

    pub fn check_cancelled(&self) -> Result<(), Halt> {
        if self.cancel.load(Ordering::Relaxed) { Err(Halt::Cancelled) } else { Ok(()) }
    }

    pub fn count_calls(&self, step: &Step) {
        if self.confinement.sandbox().is_some() && !self.confinement.is_sealed() {
            let mut calls = self.calls.lock().unwrap_or_else(PoisonError::into_inner);
            step.calls().for_each(|(tool, _)| *calls.entry(tool.to_owned()).or_default() += 1);
        }
    }

    /// Counts `step`'s calls against their tools' quotas.
    pub fn spend(&self, step: &Step) -> Result<(), Halt> {
        let mut quotas = step.calls().filter_map(|(tool, _)| self.quotas.get()?.get(tool));
        if quotas.any(|spent| spent.fetch_add(1, Ordering::Relaxed) >= LIMITED_CALLS) {
            Err(Halt::Withheld)
        } else {
            Ok(())
        }
    }
}
