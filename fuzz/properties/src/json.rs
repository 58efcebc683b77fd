//! Places in a JSON value, and values that are apt to be mishandled.

use serde_json::Value;

/// Each is JSON.
pub const ODD: [&str; 28] = [
    "null",
    "true",
    "false",
    "0",
    "1",
    "-1",
    "0.5",
    "255",
    "65536",
    "4294967296",
    "9007199254740991",
    "9007199254740992",
    "9223372036854775807",
    "18446744073709551615",
    "-9223372036854775808",
    "1e308",
    "[]",
    "[[]]",
    "{}",
    r#"{"":{}}"#,
    r#""""#,
    r#""../x""#,
    r#""0xffffffffffffffff""#,
    r#""9999-12-30T22:00:00Z""#,
    r#""-009999-01-02T01:59:59Z""#,
    r#""é€😀\u0000\u202e""#,
    r#""\u001b[2J\n::error::""#,
    r#""]]></pre><script>|`""#,
];

/// The pointer of `value` itself, and of everything in it.
pub fn pointers(value: &Value) -> Vec<String> {
    fn add(value: &Value, pointer: String, all: &mut Vec<String>) {
        for (name, member) in value.as_object().into_iter().flatten() {
            add(member, format!("{pointer}/{}", name.replace('~', "~0").replace('/', "~1")), all);
        }
        for (index, item) in value.as_array().into_iter().flatten().enumerate() {
            add(item, format!("{pointer}/{index}"), all);
        }
        all.push(pointer);
    }
    let mut all = Vec::new();
    add(value, String::new(), &mut all);
    all
}

/// Takes out what is at `pointer`, unless that is the whole.
pub fn remove(value: &mut Value, pointer: &str) {
    let Some((parent, name)) = pointer.rsplit_once('/') else { return };
    match value.pointer_mut(parent) {
        Some(Value::Object(members)) => {
            drop(members.remove(&name.replace("~1", "/").replace("~0", "~")))
        }
        Some(Value::Array(items)) => drop(items.remove(name.parse().unwrap())),
        _ => {}
    }
}

/// Visits each value after all that is in it.
pub(crate) fn each(value: &mut Value, visit: &mut impl FnMut(&mut Value)) {
    match value {
        Value::Object(members) => members.values_mut().for_each(|member| each(member, visit)),
        Value::Array(items) => items.iter_mut().for_each(|item| each(item, visit)),
        _ => {}
    }
    visit(value);
}

/// The values of a text that is nothing else, one after the other.
pub fn all(text: &[u8]) -> Option<Vec<Value>> {
    serde_json::Deserializer::from_slice(text).into_iter().collect::<Result<_, _>>().ok()
}

/// One on each line.
pub fn lines(values: &[Value]) -> String {
    values.iter().map(|value| format!("{value}\n")).collect()
}
