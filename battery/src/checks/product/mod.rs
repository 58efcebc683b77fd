//! What the batteries of all products share: servers on a test clock, the judging of answers, an
//! independent reading of journals, and the playing and shrinking of scenarios.

pub mod due;
pub mod rig;
pub mod rules;
pub mod signing;
pub mod store;
pub mod surface;
pub mod trials;

use std::path::Path;
use std::sync::Arc;

use hallmark_benchkit::Qualifier;
use serde_json::Value;

use super::{Concluded, Method, Spec};
use crate::fault::{Fault, Rule};
use crate::host::scratch::{Scratch, Template};
use crate::options::Options;
use crate::runner::Driver;
use crate::wire::{Halt, Launch, Prelude, Revision};
use rig::Rig;

pub type Examples = Vec<(String, Value)>;

/// One product, as its battery knows it.
pub struct Contract {
    /// The heading of its checks on the reference page.
    pub title: &'static str,
    pub checks: &'static [&'static Spec],
    pub tools: &'static [&'static str],
    /// What is appended to the server's command.
    pub flags: fn() -> Vec<String>,
    /// What those flags need to find in scratch.
    pub files: fn(&Options) -> Vec<(&'static str, String)>,
    /// Further flags, for each of the servers that its tools are spread over.
    pub surfaces: &'static [&'static [&'static str]],
    pub qualifier: Qualifier,
    /// A check draws one scenario for this many of `--cases`.
    pub cases_each: u32,
    /// Brings a new server to a state in which each tool can succeed, and returns such calls.
    pub set_up: fn(Rig) -> Flow<Examples>,
    /// For examples that need something that lasts only as long as the server does.
    pub prelude: Option<Prelude>,
    /// Its part of U7.
    pub audit: fn(&mut Driver) -> Concluded,
    /// Its part of U4.
    pub search_for_keys: fn(&mut Driver) -> Concluded,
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

/// The two states that a product's servers start from.
pub struct Bed {
    pub contract: &'static Contract,
    /// With no data yet, for the product's own checks.
    pub blank: Template,
    /// Calls that succeed after the set-up. If that failed there are none, and the checks say why.
    pub examples: Examples,
    _set_up: Arc<Scratch>,
}

impl Bed {
    /// From now on `launch` starts each server on a copy of the state that the set-up left.
    pub fn make(
        contract: &'static Contract,
        launch: &mut Launch,
        revision: Revision,
    ) -> Result<Self, Halt> {
        let scratch = Arc::new(launch.template.create().map_err(Halt::no_scratch)?);
        let examples =
            match (contract.set_up)(Rig::new(contract, launch, revision, scratch.clone())) {
                Err(Stop::Halt(halt)) => return Err(halt),
                outcome => outcome.unwrap_or_default(),
            };
        let prepared = Template::of_fixture(Path::new(&scratch.path)).map_err(Halt::no_scratch)?;
        Ok(Self {
            contract,
            blank: std::mem::replace(&mut launch.template, prepared),
            examples,
            _set_up: scratch,
        })
    }
}

pub const fn spec(
    id: &'static str,
    name: &'static str,
    check: fn(&mut Driver) -> Concluded,
    holds: &'static str,
) -> Spec {
    Spec {
        id,
        name,
        revision: 1,
        holds,
        rules: rules::RULES,
        seeded: true,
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
