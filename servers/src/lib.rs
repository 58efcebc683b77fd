//! The MCP servers that Hallmark ships.

pub mod benchkit;
pub mod fixture;
mod guard;
pub mod http;
pub mod proving;
pub mod span;
