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
mod changes;
mod checks;
mod emulator;
mod error;
mod fault;
#[cfg(feature = "_fuzz")]
#[doc(hidden)]
pub mod fuzz;
mod generate;
mod host;
mod options;
mod outcome;
mod replayed;
pub mod report;
mod runner;
mod schema;
mod text;
#[cfg(test)]
mod vectors;
mod wire;

pub use certifier::{Battery, Certifier, Event};
pub use changes::Changes;
pub use emulator::Emulator;
pub use error::Error;
#[doc(hidden)]
pub use host::{env_file::read_env_file, places::hallmark_home, sandbox::runtimes::is_code};
pub use outcome::Outcome;
pub use replayed::Replayed;
