//! An agent and the server may speak different revisions of MCP. This is what differs between them.

use serde_json::{Value, json};

use super::message::{
    CAPABILITIES_KEY, HANDSHAKE, INTERNAL_ERROR, MODERN, Object, Reply, VERSION_KEY, error,
    implementation,
};
use crate::guard::intake::INVALID_PARAMS;

pub const UNSUPPORTED_VERSION: i32 = -32022;
const RESOURCE_NOT_FOUND: i32 = -32002;

pub fn supported() -> Vec<&'static str> {
    [MODERN].into_iter().chain(HANDSHAKE).collect()
}

pub fn unsupported(requested: &str) -> Object {
    let requested: String = requested.chars().take(64).collect();
    error(UNSUPPORTED_VERSION, "this protocol version is not supported")
        .with("data", &json!({"supported": supported(), "requested": requested}))
}

/// A member of `request`'s `_meta`.
pub fn meta<'a>(request: &'a Value, name: &str) -> Option<&'a Value> {
    request.get("params")?.get("_meta")?.get(name)
}

/// The revision that `request` names for itself, as each does in the modern era.
pub fn named_in(request: &Value) -> Option<&Value> {
    meta(request, VERSION_KEY)
}

/// The revision of `request`, on a connection that has `agreed` on one or not.
pub fn of(request: &Value, agreed: Option<&'static str>) -> Result<&'static str, Object> {
    let malformed = || {
        let needs =
            format!("send initialize first, or {VERSION_KEY} and {CAPABILITIES_KEY} in _meta");
        error(INVALID_PARAMS, &needs)
    };
    let method = request.get("method").and_then(Value::as_str);
    let named = match (method, named_in(request)) {
        (Some("initialize"), _) => {
            let asked = request.pointer("/params/protocolVersion").and_then(Value::as_str);
            let asked =
                asked.ok_or_else(|| error(INVALID_PARAMS, "initialize needs a protocolVersion"))?;
            return Ok(HANDSHAKE.into_iter().find(|known| *known == asked).unwrap_or(HANDSHAKE[0]));
        }
        (Some("ping"), None) => return Ok(agreed.unwrap_or(HANDSHAKE[0])),
        (Some("server/discover"), None) => return Err(malformed()),
        (_, None) => return agreed.ok_or_else(malformed),
        (_, Some(named)) => named.as_str().ok_or_else(malformed)?,
    };
    let revision =
        supported().into_iter().find(|known| *known == named).ok_or_else(|| unsupported(named))?;
    meta(request, CAPABILITIES_KEY)
        .filter(|it| it.is_object())
        .map(|_| revision)
        .ok_or_else(malformed)
}

/// `reply` to `method`, as `revision` has it.
pub fn adapt(reply: Reply, method: &str, revision: &str) -> Reply {
    let result = reply.map_err(|error| match error.get("code") {
        Some(RESOURCE_NOT_FOUND) if revision == MODERN => error.with("code", &INVALID_PARAMS),
        _ => error,
    })?;
    if result.get::<String>("resultType").is_some_and(|kind| kind != "complete") {
        return Err(error(
            INTERNAL_ERROR,
            "the server asks for input or starts a task, which the gateway does not pass on",
        ));
    }
    let result = result.without(&["resultType", "ttlMs", "cacheScope"]);
    if revision != MODERN {
        return Ok(with_known_content(result, revision));
    }
    let meta = result
        .get::<Object>("_meta")
        .unwrap_or_default()
        .with("io.modelcontextprotocol/serverInfo", &implementation());
    let result = result.with("resultType", "complete").with("_meta", &meta);
    // What an agent may see can change at any moment, and is not for other agents.
    let has_cache_hints = !["tools/call", "prompts/get"].contains(&method);
    Ok(if has_cache_hints {
        result.with("ttlMs", &0).with("cacheScope", "private")
    } else {
        result
    })
}

/// A block of a kind that an early revision lacks becomes text.
fn with_known_content(result: Object, revision: &str) -> Object {
    if revision >= "2025-06-18" {
        return result;
    }
    let known = |block: Object| match block.get::<String>("type").as_deref() {
        Some("resource_link") => {
            Object::of(&json!({"type": "text", "text": json!(block).to_string()}))
        }
        Some("audio") if revision < "2025-03-26" => {
            Object::of(&json!({"type": "text", "text": "Audio, which this client cannot take."}))
        }
        _ => block,
    };
    let in_message = |message: Object| match message.get("content") {
        Some(block) => message.with("content", &known(block)),
        None => message,
    };
    match (result.get::<Vec<Object>>("content"), result.get::<Vec<Object>>("messages")) {
        (Some(blocks), _) => result.with("content", &Vec::from_iter(blocks.into_iter().map(known))),
        (_, Some(messages)) => {
            result.with("messages", &Vec::from_iter(messages.into_iter().map(in_message)))
        }
        _ => result,
    }
}
