//! Turns a schema of an OpenAPI document into a JSON Schema that stands alone, and draws a value of one.

use std::collections::BTreeMap;

use hallmark_core::schema::{self, referred};
use hallmark_generate::{Inputs, Setting, seeded_runner};
use serde_json::{Map, Value, json};

use crate::answers::values;

/// Past so many, a reference allows anything.
const MAX_REFERENCES: usize = 400;

/// `node`, or what its `$ref` leads to.
pub fn resolved<'v>(root: &'v Value, node: &'v Value) -> &'v Value {
    std::iter::successors(Some(node), |node| referred(root, node)).take(16).last().unwrap_or(node)
}

/// For a request, a member that is `readOnly` is not required.
pub fn standing_alone(root: &Value, own: &Value, is_for_a_request: bool) -> Value {
    let mut converter =
        Converter { root, is_for_a_request, numbers: BTreeMap::new(), open: Vec::new() };
    let (own, mut definitions) = (converter.convert(own), Map::new());
    while let Some((number, target)) = converter.open.pop() {
        definitions.insert(number.to_string(), converter.convert(target));
    }
    json!({"$defs": definitions, "allOf": [own]})
}

struct Converter<'v> {
    root: &'v Value,
    is_for_a_request: bool,
    numbers: BTreeMap<&'v str, usize>,
    /// The targets of references that have yet to be converted.
    open: Vec<(usize, &'v Value)>,
}

impl<'v> Converter<'v> {
    fn convert(&mut self, node: &'v Value) -> Value {
        let mut own = Map::new();
        for (keyword, value) in node.as_object().into_iter().flatten() {
            let converted = match (keyword.as_str(), value) {
                ("$ref", Value::String(reference)) => self.reference(node, reference),
                ("properties" | "patternProperties", Value::Object(members)) => Some(
                    members
                        .iter()
                        .map(|(name, inner)| (name.clone(), self.convert(inner)))
                        .collect(),
                ),
                ("allOf" | "anyOf" | "oneOf" | "prefixItems", Value::Array(all)) => {
                    Some(all.iter().map(|inner| self.convert(inner)).collect())
                }
                ("items" | "additionalProperties" | "not", Value::Object(_)) => {
                    Some(self.convert(value))
                }
                ("required", Value::Array(names)) => Some(
                    names.iter().filter(|name| !self.is_left_out(node, name)).cloned().collect(),
                ),
                // OpenAPI 3.0 has these as flags, and real documents have patterns that nothing compiles.
                ("exclusiveMinimum" | "exclusiveMaximum" | "required", Value::Bool(_)) => None,
                ("pattern", _) if schema::compile(&json!({"pattern": value}), false).is_err() => {
                    None
                }
                ("$id" | "$schema" | "$defs" | "definitions" | "examples", _) => None,
                _ => Some(value.clone()),
            };
            // Branches often overlap where a discriminator is meant to tell them apart.
            let keyword = if keyword == "oneOf" { "anyOf" } else { keyword };
            own.extend(converted.map(|converted| (keyword.to_owned(), converted)));
        }
        match node.get("nullable") == Some(&Value::Bool(true)) {
            true => json!({"anyOf": [own, {"type": "null"}]}),
            false => own.into(),
        }
    }

    fn is_left_out(&self, object: &Value, name: &Value) -> bool {
        let member = name.as_str().and_then(|name| object.get("properties")?.get(name));
        let flag = if self.is_for_a_request { "readOnly" } else { "writeOnly" };
        member
            .is_some_and(|member| resolved(self.root, member).get(flag) == Some(&Value::Bool(true)))
    }

    /// `None` for one that leads to another file. Nothing is fetched.
    fn reference(&mut self, node: &'v Value, reference: &'v str) -> Option<Value> {
        let (target, next) = (referred(self.root, node)?, self.numbers.len());
        if !self.numbers.contains_key(reference) && next < MAX_REFERENCES {
            self.numbers.insert(reference, next);
            self.open.push((next, target));
        }
        Some(format!("#/$defs/{}", self.numbers.get(reference)?).into())
    }
}

/// A plain value that fits `schema`, with its optional members, but for those that tell of an error or of more pages.
pub fn example_of(schema: &Value) -> Option<Value> {
    let inputs = Inputs::new(schema, Setting { is_contained: true, ..Setting::default() }).ok()?;
    let plain = inputs.plain(seeded_runner(0).rng());
    let mut fullest = plain.into_iter().take(2).max_by_key(|value| value.to_string().len())?;
    let mut calm = fullest.clone();
    values::visit(&mut calm, &mut |_, value| {
        value
            .as_object_mut()
            .into_iter()
            .for_each(|own| own.retain(|name, _| !values::is_unwelcome(name)));
    });
    if inputs.is_valid(&calm) {
        fullest = calm;
    }
    // The generator keeps a tool's paths in scratch, which means nothing in an answer.
    Some(hallmark_core::scratch::expand(&fullest, "files"))
}
