//! Reads and edits JSON by its pointers.

use serde_json::Value;

/// The value at a JSON pointer, or null.
pub fn at<'a>(value: &'a Value, pointer: &str) -> &'a Value {
    value.pointer(pointer).unwrap_or(&Value::Null)
}

pub fn text_at<'a>(value: &'a Value, pointer: &str) -> &'a str {
    at(value, pointer).as_str().unwrap_or_default()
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
        (_, new) => {
            if let Some(item) = value.pointer_mut(pointer) {
                *item = new.unwrap_or_default();
            }
        }
    }
    value
}

/// `value` with `new` at `pointer`.
pub fn set_at(value: &Value, pointer: &str, new: impl Into<Value>) -> Value {
    edited(value, pointer, Some(new.into()))
}

pub fn without(value: &Value, pointer: &str) -> Value {
    edited(value, pointer, None)
}

/// `record` with each value at its pointer.
pub fn with(record: &Value, edits: &[(&str, Value)]) -> Value {
    edits
        .iter()
        .fold(record.clone(), |record, (pointer, new)| set_at(&record, pointer, new.clone()))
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
    let mut all = Vec::new();
    for (step, member) in inner {
        all.push(step.clone());
        all.extend(pointers(member).iter().map(|rest| format!("{step}{rest}")));
    }
    all
}
