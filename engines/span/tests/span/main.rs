//! The crate through its public interface. The S battery covers the contract over the wire.
#![cfg(test)]

mod decisions;
mod fast_paths;
mod laws;
mod ledger;
