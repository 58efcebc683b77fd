//! The errors that end a run.

use crate::text::printable;

/// Why a run ended without a card. A server's defects are no error: they are on the card.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// An option cannot be used as it was given.
    #[error("{}", printable(.0))]
    Configuration(String),
    /// The server did not get as far as the opening exchange.
    #[error("the server would not start: {}{}", printable(reason), quoted(stderr))]
    WouldNotStart {
        /// What it did in its place.
        reason: String,
        /// The end of its stderr.
        stderr: String,
    },
    /// A server that is running already did not get as far as the opening exchange.
    #[error("the server cannot be tested: {}", printable(.0))]
    Unreachable(String),
    /// The run was stopped through `Certifier::cancel_on`.
    #[error("interrupted")]
    Cancelled,
    /// The results could not be sealed.
    #[error("the card could not be sealed: {0}")]
    Seal(#[from] hallmark_scorecard::CardError),
}

impl Error {
    #[doc(hidden)]
    pub fn configuration(problem: impl ToString) -> Self {
        Self::Configuration(problem.to_string())
    }
}

/// Returns an [`Error::Configuration`], with a message as for `format!`.
#[macro_export]
macro_rules! bail {
    ($($message:tt)+) => {
        return Err($crate::Error::Configuration(format!($($message)+)))
    };
}

pub fn require(holds: bool, problem: impl FnOnce() -> String) -> Result<(), Error> {
    if holds { Ok(()) } else { Err(Error::Configuration(problem())) }
}

fn quoted(stderr: &str) -> String {
    let lines: String = stderr.lines().map(|line| format!("\n  | {}", printable(line))).collect();
    if lines.is_empty() { lines } else { format!("\nits stderr ends:{lines}") }
}
