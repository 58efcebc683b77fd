//! What Hallmark says of itself as a client, and how it answers a server's own requests.
//!
//! Its one root is the scratch directory, it declines every elicitation, and its model says "ok".

use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use serde_json::{Value, json};

use crate::Revision;

fn info() -> Value {
    json!({"name": "hallmark", "version": env!("CARGO_PKG_VERSION")})
}

fn capabilities(version: &str) -> Value {
    match version < Revision::Jun2025.name() {
        true => json!({"roots": {}, "sampling": {}}),
        false => json!({"roots": {}, "sampling": {}, "elicitation": {}}),
    }
}

pub fn initialize(version: &str) -> Value {
    json!({"protocolVersion": version, "capabilities": capabilities(version), "clientInfo": info()})
}

/// The `_meta` of a request in a modern revision.
pub fn meta(version: &str) -> Value {
    json!({
        "io.modelcontextprotocol/protocolVersion": version,
        "io.modelcontextprotocol/clientCapabilities": capabilities(version),
        "io.modelcontextprotocol/clientInfo": info(),
    })
}

/// The result for a server's request, if the declared capabilities have one.
pub fn result_for(method: &str, scratch_path: &str) -> Option<Value> {
    Some(match method {
        "ping" => json!({}),
        "roots/list" => json!({"roots": [{"uri": file_uri(scratch_path), "name": "scratch"}]}),
        "sampling/createMessage" => {
            json!({"role": "assistant", "content": {"type": "text", "text": "ok"}, "model": "hallmark"})
        }
        "elicitation/create" => json!({"action": "decline"}),
        _ => return None,
    })
}

pub fn response_to(id: &Value, method: &str, scratch_path: &str) -> Value {
    match result_for(method, scratch_path) {
        Some(result) => json!({"jsonrpc": "2.0", "id": id, "result": result}),
        None => {
            json!({"jsonrpc": "2.0", "id": id, "error": {"code": -32601, "message": "Method not found"}})
        }
    }
}

fn file_uri(path: &str) -> String {
    const ESCAPED: &AsciiSet =
        &NON_ALPHANUMERIC.remove(b'/').remove(b'-').remove(b'.').remove(b'_');
    format!("file://{}", utf8_percent_encode(path, ESCAPED))
}
