//! Messages whose inner parts stay as they were written. A gateway must not reorder a schema's
//! properties or round a number.

use std::collections::BTreeMap;

use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::value::{RawValue, to_raw_value};
use serde_json::{Value, json};

pub const MODERN: &str = "2026-07-28";
/// The revisions with a handshake, the newest first.
pub const HANDSHAKE: [&str; 4] = ["2025-11-25", "2025-06-18", "2025-03-26", "2024-11-05"];

pub const VERSION_KEY: &str = "io.modelcontextprotocol/protocolVersion";
pub const CAPABILITIES_KEY: &str = "io.modelcontextprotocol/clientCapabilities";

pub const METHOD_NOT_FOUND: i32 = -32601;
pub const INTERNAL_ERROR: i32 = -32603;

/// A JSON object.
#[derive(Clone, Debug, Default, Serialize, serde::Deserialize)]
pub struct Object(BTreeMap<String, Box<RawValue>>);

/// A request's `result`, or its `error`.
pub type Reply = Result<Object, Object>;

/// A message that the gateway sends, to an agent or to the server.
#[derive(Default, Serialize)]
pub struct Outgoing {
    #[serde(skip_serializing_if = "Option::is_none")]
    pub id: Option<Value>,
    jsonrpc: &'static str,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub method: Option<&'static str>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub params: Option<Object>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub result: Option<Object>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub error: Option<Object>,
}

impl Outgoing {
    pub fn with_id(self, id: u64) -> Self {
        Self { id: Some(id.into()), ..self }
    }
}

impl Object {
    pub fn of(value: &impl Serialize) -> Self {
        serde_json::to_string(value)
            .and_then(|text| serde_json::from_str(&text))
            .unwrap_or_default()
    }

    /// `None` also if it is of another type.
    pub fn get<T: DeserializeOwned>(&self, name: &str) -> Option<T> {
        serde_json::from_str(self.raw(name)?.get()).ok()
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn raw(&self, name: &str) -> Option<&RawValue> {
        self.0.get(name).map(AsRef::as_ref)
    }

    pub fn with(mut self, name: &str, value: &(impl Serialize + ?Sized)) -> Self {
        self.0.extend(to_raw_value(value).map(|raw| (name.to_owned(), raw)));
        self
    }

    pub fn without(mut self, names: &[&str]) -> Self {
        self.0.retain(|name, _| !names.contains(&name.as_str()));
        self
    }
}

/// On one line. A line end in JSON can only be spacing.
pub fn line(message: &impl Serialize) -> Vec<u8> {
    let mut line = serde_json::to_vec(message).unwrap_or_default();
    line.iter_mut()
        .for_each(|byte| *byte = if matches!(*byte, b'\r' | b'\n') { b' ' } else { *byte });
    line.push(b'\n');
    line
}

pub fn error(code: i32, message: &str) -> Object {
    Object::of(&json!({"code": code, "message": message}))
}

pub fn notification(method: &'static str, params: Object) -> Outgoing {
    Outgoing { jsonrpc: "2.0", method: Some(method), params: Some(params), ..Outgoing::default() }
}

pub fn response(id: Value, reply: Reply) -> Outgoing {
    let (result, error) =
        reply.map_or_else(|error| (None, Some(error)), |result| (Some(result), None));
    Outgoing { jsonrpc: "2.0", id: Some(id), result, error, ..Outgoing::default() }
}

pub fn implementation() -> Value {
    json!({"name": "hallmark-span-gateway", "version": env!("CARGO_PKG_VERSION")})
}
