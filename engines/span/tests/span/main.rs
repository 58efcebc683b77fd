//! The crate through its public interface. The S battery covers the contract over the wire.
#![cfg(test)]

mod audits;
mod decisions;
mod gateway;
mod laws;
mod ledger;
mod warm;
