//! Runs a program so that it can change and reach nothing of the user's. It knows nothing of MCP.
//!
//! [`Sandboxed::prepare`] runs the current executable again as a *supervisor*, which stays outside
//! the sandbox. The supervisor forks an *init* process, which confines itself and then starts the
//! program. The supervisor decides on each connection, holds the program to its [`Limits`], and
//! kills all of it once the caller has gone, even if the caller was killed.
#![cfg_attr(
    any(not(target_os = "linux"), feature = "_portable"),
    allow(dead_code, reason = "only Linux has a sandbox")
)]

mod copies;
mod layer;
#[cfg(all(target_os = "linux", not(feature = "_portable")))]
mod linux;
mod location;
mod plan;
#[cfg(any(not(target_os = "linux"), feature = "_portable"))]
mod portable;
mod view;

pub use copies::is_generated;
pub use layer::{Change, Layer};
#[cfg(all(target_os = "linux", not(feature = "_portable")))]
pub use linux::{OpenWatch, Sandboxed};
pub use location::Location;
pub use plan::{
    Destination, Event, Host, Interception, Isolation, Limit, Limits, Opened, Plan, Program,
};
#[cfg(any(not(target_os = "linux"), feature = "_portable"))]
pub use portable::{OpenWatch, Sandboxed};
pub use view::View;
