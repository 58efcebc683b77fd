//! What the batteries of all products share: servers on a test clock, the judging of answers, an
//! independent reading of journals, and the playing and shrinking of scenarios.

pub mod env;
pub mod expected;
mod pointer;
pub mod prelude;
pub mod rules;
pub mod scenarios;
pub mod signing;
pub mod store;
pub mod surface;

use std::ffi::OsStr;

use hallmark_core::scratch::PLACEHOLDER;
use hallmark_runner::{CheckFn, Examples, Product};

use super::prelude::*;

pub use pointer::{at, edited, items, pointers, set_at, text_at, with, without};

/// One product, as its battery knows it.
pub struct Contract {
    /// The heading of its checks on the reference page.
    pub title: &'static str,
    pub checks: &'static [&'static CheckSpec],
    /// Its parts of the U checks, by their ids.
    pub parts: &'static [(&'static str, CheckFn)],
    /// What its flags need to find in scratch, given the `hallmark` program.
    pub files: fn(&OsStr) -> Vec<(&'static str, String)>,
    pub product: Product,
}

/// Why a scenario ended early.
pub enum ScenarioError {
    Fault(Box<Fault>),
    Session(SessionError),
    /// It needs Hallmark's journal, and this server keeps none.
    NoJournal,
    /// The scenario could not be set up, through no fault that the server was shown to have.
    CannotSetUp(String),
}

pub type ScenarioResult<T = ()> = Result<T, ScenarioError>;

impl From<Fault> for ScenarioError {
    fn from(fault: Fault) -> Self {
        Self::Fault(Box::new(fault))
    }
}

impl From<std::io::Error> for ScenarioError {
    fn from(cause: std::io::Error) -> Self {
        Self::CannotSetUp(format!("its scratch directory could not be worked on: {cause}"))
    }
}

/// If a product's set-up fails there are no examples, and its checks say why.
pub fn examples_of(set_up: ScenarioResult<Examples>) -> SessionResult<Examples> {
    match set_up {
        Err(ScenarioError::Session(error)) => Err(error),
        outcome => Ok(outcome.unwrap_or_default()),
    }
}

/// Each flag, and after it the path in scratch of its file.
pub fn scratch_flags(flags: &[(&str, &str)]) -> Vec<String> {
    let with_path = |&(flag, name): &(&str, &str)| [flag.into(), format!("{PLACEHOLDER}/{name}")];
    flags.iter().flat_map(with_path).collect()
}

pub const fn spec(
    id: &'static str,
    name: &'static str,
    check: CheckFn,
    holds: &'static str,
) -> CheckSpec {
    CheckSpec {
        id,
        name,
        revision: 1,
        holds,
        rules: rules::RULES,
        tags: &[Tag::Seeded],
        method: Method::Scenarios(check),
    }
}

/// For a product's part of a U check. Any other fault is for its own checks to report, and leaves
/// this one with nothing to go by.
pub fn only(rules: &[&Rule], played: ScenarioResult) -> ScenarioResult {
    played.map_err(|stop| match stop {
        ScenarioError::Fault(fault) if !rules.contains(&fault.rule) => {
            ScenarioError::CannotSetUp(fault.message)
        }
        other => other,
    })
}

pub fn fail<T>(rule: &'static Rule, problem: impl Into<String>) -> ScenarioResult<T> {
    Err(Fault::new(rule, problem).into())
}

/// As [`fail`], for a fault that is told apart from others of its rule by `tool`.
pub fn fail_about<T>(tool: &str, rule: &'static Rule, problem: String) -> ScenarioResult<T> {
    Err(Fault::new(rule, problem).about(tool).into())
}

pub fn cannot_set_up<T>(why: impl Into<String>) -> ScenarioResult<T> {
    Err(ScenarioError::CannotSetUp(why.into()))
}

/// A fault under `rule` if there is a `problem`.
pub fn fail_on(rule: &'static Rule, problem: Option<String>) -> ScenarioResult {
    problem.map_or(Ok(()), |problem| fail(rule, problem))
}

/// A fault under `rule` unless it `holds`.
pub fn require(holds: bool, rule: &'static Rule, problem: &str) -> ScenarioResult {
    if holds { Ok(()) } else { fail(rule, problem) }
}
