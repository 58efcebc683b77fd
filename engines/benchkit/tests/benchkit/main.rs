//! The crate through its public interface. The B battery covers the contract over the wire.
#![cfg(test)]

#[path = "../../../scorecard/tests/scorecard/drafts.rs"]
mod drafts;
mod receipts;
