//! Span through its server, its owner's commands and its battery.

mod battery;
pub mod client;
mod commands;
mod contention;
mod exports;
mod limits;
mod sdks;
