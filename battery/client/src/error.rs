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
            SessionError::Cancelled | SessionError::QuotaUsedUp => Self::Cancelled,
        }
    }
}
