//! Why a session could not go on.

use std::io;

use hallmark_core::Error;
use hallmark_core::text::map_untrusted;

/// Why an exchange did not end in answers.
#[derive(Clone, Debug)]
pub enum SessionError {
    Cancelled,
    WouldNotStart(StartFailure),
    /// The server died or froze. The text completes "the server …".
    ServerLost {
        how: String,
        timed: bool,
    },
    /// A tool's quota of calls is used up.
    QuotaUsedUp,
    /// The run's time budget is used up.
    OutOfTime,
    /// What other checks have left on the server may explain what this one has seen. It is to be
    /// run again, on servers of its own.
    Leftovers,
    /// The check has met a timeout, which takes long to confirm. It is to be run again after the others.
    Postponed,
    /// Another check reports that the server answers no request of this kind.
    Stalled,
    /// A finding is being replayed, and this request is none of its own.
    Skipped,
}

impl SessionError {
    /// For a server that has logged nothing.
    pub fn would_not_start(reason: impl ToString) -> Self {
        Self::WouldNotStart(StartFailure { reason: reason.to_string(), stderr: String::new() })
    }

    pub fn no_scratch(cause: io::Error) -> Self {
        Self::would_not_start(format!("its scratch directory could not be prepared: {cause}"))
    }
}

pub type SessionResult<T = ()> = Result<T, SessionError>;

#[derive(Clone, Debug)]
pub struct StartFailure {
    pub reason: String,
    pub stderr: String,
}

impl From<SessionError> for Error {
    fn from(error: SessionError) -> Self {
        let plain = |text: &str| map_untrusted(text, str::to_owned, str::to_owned);
        match error {
            SessionError::WouldNotStart(StartFailure { reason, stderr }) => {
                Self::WouldNotStart { reason: plain(&reason), stderr }
            }
            SessionError::ServerLost { how, .. } => {
                Self::WouldNotStart { reason: format!("it {}", plain(&how)), stderr: String::new() }
            }
            _ => Self::Cancelled,
        }
    }
}
