//! Certifies an MCP server with property tests and seals the scorecard.
//!
//! ```no_run
//! let outcome = hallmark_battery::Certifier::new("my-server").args(["--stdio"]).run()?;
//! assert!(outcome.is_certified(), "{outcome}");
//! # Ok::<(), hallmark_battery::Error>(())
//! ```
//!
//! [`Certifier::run`] blocks, needs no async runtime of the caller's and disturbs none, installs no handler, and
//! leaves no file behind.

mod certifier;
mod checks;
mod config;
mod emulator;
mod explain;
#[cfg(feature = "_fuzz")]
#[doc(hidden)]
pub mod fuzz;
mod outcome;
pub mod report;
mod spotcheck;
#[cfg(test)]
mod tests;

pub use certifier::Certifier;
pub use checks::Battery;
pub use emulator::Emulator;
pub use hallmark_core::Error;
pub use hallmark_report::replayed::Replayed;
pub use hallmark_runner::Event;
pub use outcome::Outcome;
pub use report::Changes;
