//! The crate through its public interface. The B battery covers the contract over the wire.
#![cfg(test)]

mod receipts;
mod scorecards;
