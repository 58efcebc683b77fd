//! Spot-checks from the command line, and Benchkit through its servers and its battery.

mod battery;
mod hostile_cards;
mod outside;
mod parties;
mod servers;
mod spotcheck;
