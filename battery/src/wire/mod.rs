//! An MCP client that speaks raw bytes, because an SDK can neither send a malformed message nor
//! notice one.

pub mod abridge;
pub mod aliases;
pub mod client;
pub mod decode;
pub mod forms;
pub mod framing;
pub mod http;
mod launch;
mod ledger;
pub mod listing;
pub mod offer;
mod reply;
mod revision;
mod session;
pub mod step;
#[cfg(test)]
mod tests;
pub mod transport;
pub mod watch;

pub use launch::{Connect, Halt, LIMITED_CALLS, Launch, NoStart, PREPARED, Pace, Prelude};
pub use ledger::Anomaly;
pub use reply::{Body, Reply};
pub use revision::Revision;
pub use session::Session;
pub use step::{Request, Step};
