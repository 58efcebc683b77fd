//! The samples in `fixtures/stored`: that they open, and what happens when their disk fails them.

mod faults;
mod formats;
pub mod sample;
