//! The HTTP headers that repeat parts of a request in revision 2026-07-28, for both directions.

use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::Value;

/// Each header's name, and its text unless it must be absent. `schema` is the tool's, in a call.
pub fn of(request: &Value, schema: Option<&Value>) -> Vec<(String, Option<String>)> {
    let text = |value: Option<&Value>| match value? {
        Value::String(text) => Some(text.clone()),
        plain @ (Value::Number(_) | Value::Bool(_)) => Some(plain.to_string()),
        _ => None,
    };
    let mut headers = vec![("mcp-method".to_owned(), text(request.get("method")))];
    let name = match request.get("method").and_then(Value::as_str) {
        Some("tools/call" | "prompts/get") => request.pointer("/params/name"),
        Some("resources/read") => request.pointer("/params/uri"),
        _ => None,
    };
    headers.extend(name.map(|name| ("mcp-name".to_owned(), text(Some(name)))));
    let mut open =
        Vec::from_iter(schema.map(|schema| (schema, request.pointer("/params/arguments"))));
    while let Some((schema, value)) = open.pop() {
        let properties = schema.get("properties").and_then(Value::as_object).into_iter().flatten();
        open.extend(
            properties.map(|(name, inner)| (inner, value.and_then(|value| value.get(name)))),
        );
        let name = schema.get("x-mcp-header").and_then(Value::as_str);
        headers.extend(name.map(|name| (format!("mcp-param-{name}"), text(value))));
    }
    headers
}

/// Text that a header cannot carry as it is goes in base64.
pub fn encoded(text: &str) -> String {
    let is_visible = text.chars().all(|letter| letter == ' ' || letter.is_ascii_graphic());
    if is_visible && text.trim() == text && !text.starts_with("=?") {
        text.to_owned()
    } else {
        format!("=?base64?{}?=", BASE64_STANDARD.encode(text))
    }
}

pub fn decoded(header: &str) -> Option<String> {
    match header.strip_prefix("=?base64?").and_then(|rest| rest.strip_suffix("?=")) {
        Some(inner) => String::from_utf8(BASE64_STANDARD.decode(inner).ok()?).ok(),
        None => Some(header.to_owned()),
    }
}
