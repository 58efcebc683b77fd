//! What Hallmark says of itself as a client, and how it answers a server's own requests.
//!
//! Its one root is the scratch directory, it declines every elicitation, and its model says "ok".

use serde_json::{Value, json};

use crate::Revision;

fn info() -> Value {
    json!({"name": "hallmark", "version": env!("CARGO_PKG_VERSION")})
}

fn capabilities(version: &str) -> Value {
    if version < Revision::Jun2025.name() {
        json!({"roots": {}, "sampling": {}})
    } else {
        json!({"roots": {}, "sampling": {}, "elicitation": {}})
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
    let spell = |byte: u8| match byte {
        b'/' | b'-' | b'.' | b'_' | b'0'..=b'9' | b'A'..=b'Z' | b'a'..=b'z' => {
            char::from(byte).to_string()
        }
        _ => format!("%{byte:02X}"),
    };
    format!("file://{}", path.bytes().map(spell).collect::<String>())
}
