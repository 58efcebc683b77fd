//! The `hallmark` binary and the library, as their users run them.
#![cfg(test)]

mod bench;
mod cards;
mod certify;
mod defects;
mod hostile;
mod library;
mod real_servers;
mod span;
mod tools;
