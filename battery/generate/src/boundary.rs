//! The boundary pass: a working input with one value at a time pushed to an edge.

use std::collections::BTreeSet;

use hallmark_core::json::fingerprint;
use proptest::test_runner::TestRng;
use serde_json::{Value, json};

use crate::draw::{Draw, Mode};
use crate::number::tidy;
use crate::shape::Shape;
use crate::sites::{FULLEST, PLAINEST, Site};
use crate::text::Texts;
use crate::{Inputs, strategy};

const LONG_ARRAY: usize = 1_000;
const MAX_CHOICES: usize = 32;

/// Cases past this size come last, since they are the ones that stall a server.
const LARGE: usize = 2_048;

impl Inputs {
    /// Every valid boundary case around `base`. The seed has no part in them.
    pub fn boundary(&self, base: &Value) -> impl Iterator<Item = Value> {
        let mut seen = BTreeSet::new();
        // Each pass makes its cases anew, so that no more than one site's are held at a time.
        let pass = move |large: bool| {
            let mut rng = strategy::rng(0);
            self.sites(base, &mut rng).into_iter().flat_map(move |site| {
                let mut edges = Vec::new();
                for shape in self.shapes.branches(site.shape) {
                    edges.extend(self.edges(shape, &site, &mut rng));
                }
                edges.retain(|edge| (edge.to_string().len() > LARGE) == large);
                edges.into_iter().map(move |edge| site.with(edge))
            })
        };
        let together = [1e308, -1e308, 0.0].map(|edge| with_every_number(base, &tidy(edge)));
        let undeclared = base.as_object().cloned().map(|mut members| {
            members.insert("undeclared_member".into(), 1.into());
            Value::Object(members)
        });
        let cases = pass(false).chain(together).chain(undeclared).chain(pass(true));
        cases.filter(move |case| self.is_valid(case) && seen.insert(fingerprint(case)))
    }

    fn edges(&self, shape: &Shape, site: &Site, rng: &mut TestRng) -> Vec<Value> {
        let place = &site.place;
        let role = self.role(place);
        let mut strings = |texts: &Texts| -> Vec<Value> {
            let is_safe = |edge: &String| {
                texts.format_samples().contains(&edge.as_str())
                    || role.is_harmless(edge, self.setting.is_contained)
            };
            texts.edges(role, rng).into_iter().filter(is_safe).map(Value::String).collect()
        };
        match shape {
            Shape::Text(texts) => strings(texts),
            Shape::Number(numbers) => numbers.edges(),
            Shape::Choice(values) => values.iter().take(MAX_CHOICES).cloned().collect(),
            Shape::Any => {
                let others = [Value::Null, json!(true), json!(1e308), json!([]), json!({})];
                strings(&Texts::default()).into_iter().chain(others).collect()
            }
            Shape::Array(arrays) => {
                let longest = arrays.max.unwrap_or(usize::MAX).min(LONG_ARRAY);
                let lengths = [0, arrays.min.saturating_add(1), 2, longest];
                let array = |length| Draw::new(self, rng, PLAINEST).array_of(arrays, place, length);
                let mut edges: Vec<Value> = lengths.into_iter().filter_map(array).collect();
                // An item that is known to work gets further than a fresh one.
                let known = site.value().and_then(|items| items.get(0));
                let known = known.filter(|item| item.to_string().len() < LARGE);
                edges.extend(known.map(|item| Value::Array(vec![item.clone(); longest])));
                edges
            }
            Shape::Object(_) => {
                let object = |mode: Mode| Draw::new(self, rng, mode).value(shape, place);
                [PLAINEST, FULLEST].into_iter().filter_map(object).collect()
            }
            Shape::Union(_) | Shape::Reference(_) => Vec::new(),
        }
    }
}

/// A sum overflows only when two of its terms are large, so a lone number in a list is doubled.
fn with_every_number(value: &Value, edge: &Value) -> Value {
    match value {
        Value::Number(_) => edge.clone(),
        Value::Array(items) if matches!(items.as_slice(), [Value::Number(_)]) => {
            vec![edge.clone(); 2].into()
        }
        Value::Array(items) => items.iter().map(|item| with_every_number(item, edge)).collect(),
        Value::Object(members) => {
            members.iter().map(|(name, member)| (name, with_every_number(member, edge))).collect()
        }
        other => other.clone(),
    }
}
