//! The `hallmark` binary and the library, as their users run them.
#![cfg(test)]

mod bench;
mod benchkit;
mod cards;
mod certify;
mod client;
mod defects;
mod hostile;
mod library;
mod packages;
mod product;
mod proving;
mod real_servers;
mod real_state;
mod span;
mod tools;
