//! The MCP servers that Hallmark ships.

pub mod fixture;
mod guard;
pub mod span;
