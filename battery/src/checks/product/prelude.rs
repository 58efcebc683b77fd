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
pub use super::expected::{Allowed, Answer, Expected, difference, judge, refusal};
pub use super::rules::*;
pub use super::scenarios::{Pick, ProductTester};
pub use super::signing::{self, Key, digest, rehashed};
pub use super::store::{self, Store};
pub use super::{
    Contract, ScenarioError, ScenarioResult, at, cannot_set_up, edited, examples_of, fail,
    fail_about, fail_on, items, only, pointers, require, scratch_flags, set_at, spec, surface,
    text_at, with, without,
};
pub use crate::checks::prelude::*;
