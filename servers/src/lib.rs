//! The MCP servers that Hallmark ships. Their interface is MCP: this crate is for the `hallmark`
//! binary alone, and any of it may change.
#![doc(hidden)]

pub mod benchkit;
pub mod fixture;
pub mod gateway;
pub mod guard;
pub mod http;
pub mod proving;
pub mod span;
