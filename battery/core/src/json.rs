//! Small helpers for JSON values.

use std::collections::BTreeSet;
use std::hash::{DefaultHasher, Hash, Hasher};

use serde_json::{Map, Value};

/// The items of the member `name`. There are none unless it is an array.
pub fn items_at<'v>(value: &'v Value, name: &str) -> &'v [Value] {
    value.get(name).and_then(Value::as_array).map_or(&[], Vec::as_slice)
}

/// The members of the member `name`. There are none unless it is an object.
pub fn members_at<'v>(
    value: &'v Value,
    name: &str,
) -> impl Iterator<Item = (&'v String, &'v Value)> + use<'v> {
    value.get(name).and_then(Value::as_object).into_iter().flatten()
}

/// The names of the members that either of two values has.
pub fn member_names(both: [&Value; 2]) -> BTreeSet<&String> {
    both.into_iter().filter_map(Value::as_object).flat_map(Map::keys).collect()
}

/// Tells values apart within one run, without keeping them.
pub fn fingerprint(value: &Value) -> u64 {
    let mut hasher = DefaultHasher::new();
    value.hash(&mut hasher);
    hasher.finish()
}

/// Every string in `value`, member names included.
pub fn strings(value: &Value) -> Vec<&str> {
    let (mut open, mut found) = (vec![value], Vec::new());
    while let Some(value) = open.pop() {
        match value {
            Value::String(text) => found.push(text.as_str()),
            Value::Array(items) => open.extend(items.iter().rev()),
            Value::Object(members) => {
                found.extend(members.keys().map(String::as_str));
                open.extend(members.values().rev());
            }
            _ => {}
        }
    }
    found
}

/// Every string and number in `value`, with its pointer and the name of its nearest member.
pub fn leaves(value: &Value) -> Vec<(String, &str, &Value)> {
    let (mut open, mut found) = (vec![(String::new(), "", value)], Vec::new());
    while let Some((pointer, name, value)) = open.pop() {
        match value {
            Value::Array(items) => {
                for (index, item) in items.iter().enumerate().rev() {
                    open.push((format!("{pointer}/{index}"), name, item));
                }
            }
            Value::Object(members) => {
                for (name, member) in members.iter().rev() {
                    open.push((child_pointer(&pointer, name), name.as_str(), member));
                }
            }
            Value::String(_) | Value::Number(_) => found.push((pointer, name, value)),
            Value::Bool(_) | Value::Null => {}
        }
    }
    found
}

pub fn child_pointer(parent: &str, name: &str) -> String {
    format!("{parent}/{}", name.replace('~', "~0").replace('/', "~1"))
}

/// `value` with `change` applied to each of its string values.
pub fn map_strings(value: &Value, change: &impl Fn(&str) -> String) -> Value {
    match value {
        Value::String(text) => change(text).into(),
        Value::Array(items) => items.iter().map(|item| map_strings(item, change)).collect(),
        Value::Object(members) => {
            members.iter().map(|(name, member)| (name, map_strings(member, change))).collect()
        }
        other => other.clone(),
    }
}

/// Whether they say the same, as 7 and "7" do.
pub fn is_same(left: &Value, right: &Value) -> bool {
    let spells = |text: &Value, number: &Value| {
        number.is_number() && text.as_str() == Some(&number.to_string())
    };
    left == right || spells(left, right) || spells(right, left)
}

/// `value` in the type of `model`, where a number can be had for a text or the reverse.
pub fn with_type_of(value: &Value, model: &Value) -> Value {
    match (value, model) {
        (Value::Number(number), Value::String(_)) => number.to_string().into(),
        (Value::String(text), Value::Number(_)) => {
            text.parse::<i64>().map_or_else(|_| value.clone(), Value::from)
        }
        _ => value.clone(),
    }
}
