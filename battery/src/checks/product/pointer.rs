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
        (_, new) => value
            .pointer_mut(pointer)
            .into_iter()
            .for_each(|item| *item = new.clone().unwrap_or_default()),
    }
    value
}

/// `record` with each value at its pointer.
pub fn with(record: &Value, edits: &[(&str, Value)]) -> Value {
    edits
        .iter()
        .fold(record.clone(), |record, (pointer, new)| edited(&record, pointer, Some(new.clone())))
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
