//! The samples in `fixtures/stored`: that they open, and what happens when their disk fails them.

mod faults;
mod flashed;
mod formats;
mod logs;
mod newer;
mod owners;
mod packs;
pub mod sample;
