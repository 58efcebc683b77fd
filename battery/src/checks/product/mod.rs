//! What the batteries of all products share: servers on a test clock, the judging of answers, an
//! independent reading of journals, and the playing and shrinking of scenarios.

pub mod due;
pub mod rig;
pub mod rules;
pub mod signing;
pub mod store;
pub mod surface;
pub mod trials;

use std::ffi::OsStr;

use hallmark_client::Halt;
use hallmark_core::{Fault, Rule, Tag};
use hallmark_runner::{CheckFn, Examples, Method, Product, Spec};
use serde_json::Value;

/// One product, as its battery knows it.
pub struct Contract {
    /// The heading of its checks on the reference page.
    pub title: &'static str,
    pub checks: &'static [&'static Spec],
    /// Its parts of the U checks, by their ids.
    pub parts: &'static [(&'static str, CheckFn)],
    /// What its flags need to find in scratch, given the `hallmark` program.
    pub files: fn(&OsStr) -> Vec<(&'static str, String)>,
    pub product: Product,
}

/// Why a scenario ended early.
pub enum Stop {
    Fault(Box<Fault>),
    Halt(Halt),
    /// It needs Hallmark's journal, and this server keeps none.
    NoJournal,
    /// The scenario could not be staged, through no fault that the server was shown to have.
    Unstaged(String),
}

pub type Flow<T = ()> = Result<T, Stop>;

impl From<Fault> for Stop {
    fn from(fault: Fault) -> Self {
        Self::Fault(Box::new(fault))
    }
}

impl From<std::io::Error> for Stop {
    fn from(cause: std::io::Error) -> Self {
        Self::Unstaged(format!("its scratch directory could not be worked on: {cause}"))
    }
}

/// If a product's set-up fails there are no examples, and its checks say why.
pub fn examples_of(set_up: Flow<Examples>) -> Result<Examples, Halt> {
    match set_up {
        Err(Stop::Halt(halt)) => Err(halt),
        outcome => Ok(outcome.unwrap_or_default()),
    }
}

pub const fn spec(
    id: &'static str,
    name: &'static str,
    check: CheckFn,
    holds: &'static str,
) -> Spec {
    Spec {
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
pub fn only(rules: &[&Rule], played: Flow) -> Flow {
    played.map_err(|stop| match stop {
        Stop::Fault(fault) if !rules.contains(&fault.rule) => Stop::Unstaged(fault.message),
        other => other,
    })
}

/// The value at a JSON pointer, or null.
pub fn at<'a>(value: &'a Value, pointer: &str) -> &'a Value {
    value.pointer(pointer).unwrap_or(&Value::Null)
}

pub fn items<'a>(value: &'a Value, pointer: &str) -> &'a [Value] {
    at(value, pointer).as_array().map_or(&[], Vec::as_slice)
}

/// `value` with `new` at `pointer`, or without what was there. The pointer's parent must exist.
pub fn edited(value: &Value, pointer: &str, new: Option<Value>) -> Value {
    let mut value = value.clone();
    let (parent, name) = pointer.rsplit_once('/').unwrap_or_default();
    match (value.pointer_mut(parent), new) {
        (Some(Value::Object(members)), Some(new)) => drop(members.insert(name.to_owned(), new)),
        (Some(Value::Object(members)), None) => drop(members.remove(name)),
        (_, new) => value
            .pointer_mut(pointer)
            .into_iter()
            .for_each(|item| *item = new.clone().unwrap_or_default()),
    }
    value
}

/// The pointer of everything inside `value`.
pub fn pointers(value: &Value) -> Vec<String> {
    let inner: Vec<(String, &Value)> = match value {
        Value::Object(members) => {
            members.iter().map(|(name, member)| (format!("/{name}"), member)).collect()
        }
        Value::Array(list) => {
            list.iter().enumerate().map(|(index, item)| (format!("/{index}"), item)).collect()
        }
        _ => Vec::new(),
    };
    let with_deeper = |(step, member): (String, &Value)| {
        let deeper: Vec<String> =
            pointers(member).iter().map(|rest| format!("{step}{rest}")).collect();
        [step].into_iter().chain(deeper)
    };
    inner.into_iter().flat_map(with_deeper).collect()
}
