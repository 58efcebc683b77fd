//! Span through its server, its owner's commands and its battery.

mod battery;
pub mod client;
pub mod commands;
mod contention;
mod exports;
mod limits;
pub mod sdks;
