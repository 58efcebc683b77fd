//! JSON Schemas in the plain forms that every major client accepts: no references, combinators,
//! union types or invented formats, all of which derived schemas have.

use hallmark_evidence::{MAX_SAFE_INTEGER, Time};
use jsonschema::Validator;
use serde_json::{Map, Value, json};

/// An object with these members and no others. A name that ends in `?` is optional.
pub fn object<const N: usize>(members: [(&str, Value); N]) -> Value {
    with(open_object(members), "additionalProperties", false)
}

/// The same with room for other members, as for an answer to which a later version may add.
pub fn open_object<const N: usize>(members: [(&str, Value); N]) -> Value {
    let required: Vec<&str> =
        members.iter().map(|(name, _)| *name).filter(|name| !name.ends_with('?')).collect();
    let properties: Map<String, Value> = members
        .into_iter()
        .map(|(name, schema)| (name.trim_end_matches('?').to_owned(), schema))
        .collect();
    json!({"type": "object", "properties": properties, "required": required})
}

/// A signed record or the like, which is passed on as it came and judged by the engine.
pub fn record() -> Value {
    json!({"type": "object"})
}

pub fn string() -> Value {
    json!({"type": "string"})
}

/// A secret by which a caller is admitted, and which is not screened for being one.
pub fn credential() -> Value {
    json!({"type": "string", "maxLength": 4_096, "writeOnly": true})
}

pub fn boolean() -> Value {
    json!({"type": "boolean"})
}

pub fn count() -> Value {
    json!({"type": "integer", "minimum": 0, "maximum": MAX_SAFE_INTEGER})
}

pub fn time() -> Value {
    json!({"type": "string", "format": "date-time"})
}

pub fn one_of(words: &[&str]) -> Value {
    json!({"type": "string", "enum": words})
}

pub fn list(items: Value) -> Value {
    json!({"type": "array", "items": items})
}

pub fn with(mut schema: Value, keyword: &str, value: impl Into<Value>) -> Value {
    schema.as_object_mut().map(|keywords| keywords.insert(keyword.to_owned(), value.into()));
    schema
}

/// A member of an [`object`], with its description.
pub fn field<'a>(name: &'a str, schema: Value, description: &str) -> (&'a str, Value) {
    (name, described(schema, description))
}

pub fn described(schema: Value, description: &str) -> Value {
    with(schema, "description", description)
}

/// Clients hold refusals to a tool's output schema too, so it covers both.
pub(super) fn envelope(data: &Value, codes: &[&str]) -> Value {
    open_object([
        ("ok", boolean()),
        ("data?", data.clone()),
        ("refusal?", open_object([("code", one_of(codes)), ("detail", string())])),
        ("receipt_id?", string()),
    ])
}

/// `None` is a defect in one of our own schemas.
pub fn compile(schema: &Value) -> Option<Validator> {
    jsonschema::draft202012::options()
        .with_format("date-time", |text| text.parse::<Time>().is_ok())
        .should_validate_formats(true)
        .build(schema)
        .ok()
}
