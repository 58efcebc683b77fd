//! Proving, as its owners, agents and auditors use it.

mod battery;
mod commands;
mod emulators;
mod limits;
mod packs;
pub mod site;
