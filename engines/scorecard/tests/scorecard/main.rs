//! The crate through its public interface.
#![cfg(test)]

mod drafts;
mod sealing;
