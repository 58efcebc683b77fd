//! Spot-checks from the command line, and Benchkit through its servers and its battery.

mod battery;
mod hostile_cards;
pub mod parties;
mod python;
mod servers;
mod spotcheck;
