//! How long a server is waited for.

use std::time::Duration;

#[derive(Clone, Copy)]
pub struct Timeouts {
    pub call: Duration,
    pub start: Duration,
}

impl Default for Timeouts {
    fn default() -> Self {
        Self { call: Duration::from_secs(10), start: Duration::from_secs(120) }
    }
}

/// How long an answer is waited for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum TimeoutMode {
    /// The call timeout.
    Normal,
    /// Three times that: what it takes to call a server frozen.
    Patient,
    /// A tenth of it: enough to steer shrinking, never to report.
    Quick,
    /// The call timeout for a frozen server, a tenth for a live one that is known to drop calls.
    Brief,
    /// Twenty times the call timeout, for a server that starts a slow program to answer.
    Long,
}

impl TimeoutMode {
    /// When to ask whether the server is alive, and when to give up.
    pub fn limits(self, timeout: Duration) -> (Duration, Duration) {
        match self {
            Self::Normal => (timeout / 2, timeout),
            Self::Patient => (timeout, timeout * 3),
            Self::Quick => (timeout / 20, timeout / 10),
            Self::Brief => (timeout / 10, timeout),
            Self::Long => (timeout, timeout * 20),
        }
    }
}
