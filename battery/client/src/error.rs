//! Why a session could not go on.

use std::io;

use hallmark_core::Error;
use hallmark_core::text::with_foreign;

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

impl From<Halt> for Error {
    fn from(halt: Halt) -> Self {
        let plain = |text: &str| with_foreign(text, str::to_owned, str::to_owned);
        match halt {
            Halt::NoStart(NoStart { reason, stderr }) => {
                Self::WouldNotStart { reason: plain(&reason), stderr }
            }
            Halt::Lost { how, .. } => {
                Self::WouldNotStart { reason: format!("it {}", plain(&how)), stderr: String::new() }
            }
            Halt::Cancelled | Halt::Withheld => Self::Cancelled,
        }
    }
}
