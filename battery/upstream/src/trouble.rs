//! The ways in which the stand-in fails on demand.

use std::time::Duration;

use serde::{Deserialize, Serialize};

/// The word in each probe. It is inert, and a request that holds it is never passed on.
pub const MARKER: &str = "hmk7probe";

/// What the stand-in's errors say.
pub const ERROR_MESSAGE: &str = "The stand-in refuses this request";

/// How long the first 429 of a call asks the server to wait. Later ones ask for half of that.
pub const RETRY_AFTER: Duration = Duration::from_secs(2);

/// About so many bytes has each list of a huge answer.
pub const HUGE: usize = 320 << 10;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Failure {
    Status(u16),
    Reset,
    Cut,
    Empty,
    Html,
    Stall,
    /// To a host with the [`MARKER`] in its name.
    Redirect,
    Huge,
}

/// What happens to the requests of one call.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Trouble {
    pub failure: Failure,
    /// So many requests are answered as usual first.
    pub after: usize,
}

impl From<Failure> for Trouble {
    fn from(failure: Failure) -> Self {
        Self { failure, after: 0 }
    }
}

impl Failure {
    /// Completes "the request got …".
    pub fn what(self) -> String {
        match self {
            Self::Status(429) => "429, with Retry-After".into(),
            Self::Status(status) => status.to_string(),
            Self::Reset => "a reset connection".into(),
            Self::Cut => "a body that was cut short".into(),
            Self::Empty => "200, with an empty body".into(),
            Self::Html => "200, with a page of HTML".into(),
            Self::Stall => "no answer".into(),
            Self::Redirect => format!("302, to {MARKER}.invalid"),
            Self::Huge => format!("200, with {} KiB of data or more", HUGE >> 10),
        }
    }
}
