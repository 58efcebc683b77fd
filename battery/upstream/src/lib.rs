//! Stands in for the web APIs that a server under test calls.
//!
//! The sandbox hands each connection of one start of the server to that start's [`StandIn`]. It
//! answers from the user's [`Document`], from what [`learn`] has found out, or with a guess, and it
//! fails on demand. Requests to an allowed host are passed on. An [`Upstream`] holds what all the
//! starts of a run share.
#![doc(hidden)]

mod answers;
mod contacts;
mod document;
mod exchange;
pub mod learn;
mod serve;
mod stand_in;
mod trouble;
mod upstream;

pub use answers::{Answer, Answers, TOKEN, guess, route};
pub use document::{Document, example_of};
pub use exchange::{Asked, Exchange, Origin};
pub use serve::cryptography;
pub use stand_in::{StandIn, Unanswered};
pub use trouble::{ERROR_MESSAGE, Failure, HUGE, MARKER, RETRY_AFTER, Trouble};
pub use upstream::{START_UP, Upstream};
