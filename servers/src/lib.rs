//! The MCP servers that Hallmark ships.

pub mod benchkit;
pub mod fixture;
#[cfg(feature = "_fuzz")]
#[doc(hidden)]
pub mod fuzz;
mod guard;
pub mod http;
pub mod proving;
pub mod span;
