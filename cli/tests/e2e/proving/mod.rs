//! Proving, as its owners, agents and auditors use it.

mod battery;
mod boards;
mod builds;
mod commands;
mod emulators;
mod limits;
mod openocd;
mod packs;
mod run;
pub mod site;
