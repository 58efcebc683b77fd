//! The `hallmark` binary and the library, as their users run them.
#![cfg(test)]

mod baseline;
mod bench;
mod benchkit;
mod cards;
mod certify;
mod client;
mod gateway;
mod guides;
mod hostile;
mod http;
mod init;
mod library;
mod limits;
mod logging;
mod packages;
mod product;
mod proving;
mod real_servers;
mod real_state;
mod reports;
mod settings;
mod span;
mod stored;
mod sweep;
mod tools;
mod upstream;
