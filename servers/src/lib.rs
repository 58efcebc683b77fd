//! The MCP servers that Hallmark ships.

pub mod fixture;
