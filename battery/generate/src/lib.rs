//! Inputs for a tool, drawn from its JSON Schema as proptest strategies.
//!
//! A schema becomes a [`shape::Shape`], which says what is allowed, and [`notes::Notes`], which
//! say what its author had in mind. Drawing is approximate; the validator has the last word on
//! every case.
#![doc(hidden)]

mod boundary;
mod clues;
mod draw;
mod hints;
mod invalid;
mod notes;
mod number;
mod pattern;
mod pool;
mod role;
mod samples;
mod search;
mod shape;
mod shrink;
mod sites;
mod strategy;
#[cfg(test)]
mod tests;
mod text;
mod vary;
#[cfg(test)]
#[path = "../../src/tests/vectors.rs"]
#[expect(dead_code, reason = "the battery's tests use the rest")]
mod vectors;

use std::collections::BTreeSet;

use hallmark_core::schema;
use hallmark_core::scratch::{self, Contents};
use jsonschema::Validator;
use proptest::test_runner::TestRng;
use serde_json::Value;

use draw::{Draw, Mode};
use notes::{Notes, Place};
use shape::Shapes;

pub use clues::says_not_found;
pub use invalid::Flaw;
pub use pool::{Source, ValuePool};
pub use shrink::{Case, CaseTree};
pub use strategy::seeded_runner;
pub use vary::{Markable, marker, markers};

/// A request stays under 1 MiB, envelope included.
const MAX_ARGUMENT_BYTES: usize = (1 << 20) - 4096;

/// How many draws may be rejected before a schema is given up on.
const ATTEMPTS: usize = 200;

/// How many combinations of hinted values the plain pass tries.
const PLAIN_CASES: usize = 24;

/// What inputs may refer to, beside the schema.
#[derive(Clone, Debug, Default)]
pub struct Setting {
    /// The tool's name, which tells what a vague parameter such as `source` is.
    pub tool: String,
    /// It changes nothing, or the server is in the sandbox. Only then is it given relative paths,
    /// which may leave scratch.
    pub is_contained: bool,
    /// Paths among the server's own arguments, for a tool that takes no other.
    pub granted: Vec<String>,
    pub scratch: Contents,
}

/// The source of every input for one schema.
pub struct Inputs {
    shapes: Shapes,
    notes: Notes,
    setting: Setting,
    /// A server may assert `format` or not, and under `not`, `if` or `oneOf` either reading may admit
    /// more. So a case is valid or flawed only if both say so. Without a `format`, they are one.
    strict: Option<Validator>,
    lax: Validator,
    /// Values from earlier results.
    pub learnt: ValuePool,
}

impl Inputs {
    /// Fails with the reason when nothing can be drawn from `schema`.
    pub fn new(schema: &Value, setting: Setting) -> Result<Self, String> {
        let unusable = |cause| format!("its schema cannot be used: {cause}");
        let has_formats = schema.to_string().contains(r#""format":"#);
        Ok(Self {
            strict: has_formats
                .then(|| schema::compile(schema, true))
                .transpose()
                .map_err(unusable)?,
            lax: schema::compile(schema, false).map_err(unusable)?,
            shapes: Shapes::of(schema)?,
            notes: Notes::of(schema),
            setting,
            learnt: ValuePool::default(),
        })
    }

    /// The name of the tool that they are for.
    pub fn tool(&self) -> &str {
        &self.setting.tool
    }

    pub fn is_valid(&self, arguments: &Value) -> bool {
        let sent = self.as_sent(arguments);
        self.strict.iter().chain([&self.lax]).all(|reading| reading.is_valid(&sent))
            && arguments.to_string().len() <= MAX_ARGUMENT_BYTES
    }

    /// The schema's keywords that `arguments` breaks, once for each breach.
    pub fn breaches(&self, arguments: &Value) -> Vec<String> {
        let sent = self.as_sent(arguments);
        if self.strict.as_ref().is_some_and(|strict| strict.is_valid(&sent)) {
            return Vec::new();
        }
        self.lax.iter_errors(&sent).map(|error| error.schema_path().to_string()).collect()
    }

    fn as_sent(&self, arguments: &Value) -> Value {
        scratch::expand(arguments, &self.setting.scratch.typical_path)
    }

    /// The inputs most likely to succeed, best first. Empty if no valid input was found.
    pub fn plain(&self, rng: &mut TestRng) -> Vec<Value> {
        let root = Place::default();
        let whole = self
            .notes
            .whole_examples()
            .iter()
            .filter(|example| self.is_harmless(example, &root))
            .cloned();
        let hinted = (0..PLAIN_CASES)
            .flat_map(|pick| [false, true].map(|optional| Mode::Plain { pick, optional }));
        let modes = hinted.take(PLAIN_CASES).chain([Mode::Hinted; PLAIN_CASES]);
        let mut draw = Draw::new(self, rng, Mode::Hinted);
        let drawn = modes.filter_map(|mode| draw.in_mode(mode).value(&self.shapes.root, &root));
        let mut seen = BTreeSet::new();
        let mut cases: Vec<Value> = whole
            .chain(drawn)
            .filter(|case| self.is_valid(case) && seen.insert(case.to_string()))
            .take(PLAIN_CASES)
            .collect();
        if cases.is_empty() {
            cases.extend(self.random(rng));
        }
        cases
    }

    fn random(&self, rng: &mut TestRng) -> Option<Value> {
        let mut draw = Draw::new(self, rng, Mode::Random);
        (0..ATTEMPTS)
            .filter_map(|_| draw.value(&self.shapes.root, &Place::default()))
            .find(|case| self.is_valid(case))
    }

    /// Whether every string in `value` keeps to scratch and to hosts under `.invalid`.
    fn is_harmless(&self, value: &Value, place: &Place) -> bool {
        match value {
            Value::String(text) => self.role(place).is_harmless(text, self.setting.is_contained),
            Value::Array(items) => items.iter().all(|item| self.is_harmless(item, &place.item())),
            Value::Object(members) => {
                members.iter().all(|(name, member)| self.is_harmless(member, &place.member(name)))
            }
            _ => true,
        }
    }

    fn role(&self, place: &Place) -> role::Role {
        self.notes
            .at(place)
            .and_then(|note| note.role)
            .unwrap_or_else(|| role::Role::named(&place.name, &self.setting.tool))
    }
}
