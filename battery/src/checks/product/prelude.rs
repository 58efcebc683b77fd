//! What most checks of a product need.

pub use hallmark_core::scratch::PLACEHOLDER;
pub use hallmark_host::process::KillScope;
pub use hallmark_runner::{Examples, Product};
pub use hallmark_scorecard::Qualifier;
pub use proptest::collection::vec;
pub use proptest::prelude::*;
pub use proptest::sample::select;
pub use strum::VariantArray;

pub use super::env::{CLOCK, DATA, Moment, START, ScenarioEnv, timestamp};
pub use super::expected::{self, Answer, Expected, difference, judge, refusal};
pub use super::rules::{
    ACKNOWLEDGED_LOST, BAD_ENVELOPE, EMULATOR_LEFT, JOURNAL_BROKEN, JOURNAL_INCOMPLETE,
    JOURNAL_RULES, REFUSAL_CHANGED_STATE, SECRET_EXPOSED, TAMPERING_UNSEEN, WRONG_ANSWER,
    WRONG_REFUSAL, WRONG_TOOLS, WRONGLY_ACCEPTED, WRONGLY_REFUSED,
};
pub use super::scenarios::{Pick, ProductTester};
pub use super::signing::{self, Key, digest, rehashed};
pub use super::store::{self, Store};
pub use super::{
    Contract, ScenarioError, ScenarioResult, at, edited, examples_of, fail, fail_on, items, only,
    pointers, require, spec, surface, text_at, with,
};
pub use crate::checks::prelude::*;
