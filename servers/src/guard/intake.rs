//! Sorts what a client wrote into requests for rmcp, errors to answer, and things to pass over.

use hallmark_evidence::{leading_members, parse_document};
use rmcp::model::ClientJsonRpcMessage;
use serde_json::{Value, json};

use super::lines::{LINE_LIMIT, Line};

const PARSE_ERROR: i32 = -32700;
pub const INVALID_REQUEST: i32 = -32600;
const INVALID_PARAMS: i32 = -32602;

/// A batch's answers are held until the last is ready.
const BATCH_LIMIT: usize = 64;

pub enum Item {
    Request(Box<ClientJsonRpcMessage>),
    /// The answer to something that rmcp is not to see.
    Error(Value),
}

pub struct Intake {
    pub items: Vec<Item>,
    /// Their answers go out as one array.
    pub is_batch: bool,
}

pub fn error(id: Option<&Value>, code: i32, message: &str) -> Value {
    let id = id.filter(|id| id.is_string() || id.is_number());
    json!({"jsonrpc": "2.0", "id": id, "error": {"code": code, "message": message}})
}

pub fn sort(line: Line, takes_batches: bool) -> Intake {
    let refuse = |id: Option<Value>, code, message: &str| {
        vec![Item::Error(error(id.as_ref(), code, message))]
    };
    let mut is_batch = false;
    let items = match line {
        Line::Overlong(head, tail) => {
            let message =
                format!("LIMIT_EXCEEDED: a message may be {LINE_LIMIT} bytes long at most");
            refuse(id_of_broken(&head, &tail), INVALID_REQUEST, &message)
        }
        Line::Whole(text) if text.trim_ascii().is_empty() => Vec::new(),
        Line::Whole(text) => match parse_document(&text) {
            // The cause is not quoted, since it may quote a key that has not been screened.
            Err(_) => refuse(
                id_of_broken(&text, &text),
                PARSE_ERROR,
                "a message must be JSON in UTF-8, with no duplicate key or lone surrogate, and at most 127 levels deep",
            ),
            Ok(Value::Array(batch)) if !(1..=BATCH_LIMIT).contains(&batch.len()) => {
                let message =
                    format!("LIMIT_EXCEEDED: a batch must hold 1 to {BATCH_LIMIT} messages");
                refuse(None, INVALID_REQUEST, &message)
            }
            Ok(Value::Array(batch)) => {
                is_batch = takes_batches;
                batch.into_iter().filter_map(|message| item(message, takes_batches)).collect()
            }
            Ok(message) => item(message, true).into_iter().collect(),
        },
    };
    Intake { items, is_batch }
}

/// Our servers ask nothing and see each call to its end, so a response or a notification has
/// nothing to bear on.
fn item(message: Value, is_allowed: bool) -> Option<Item> {
    let (id, method) = (message.get("id").cloned(), message.get("method"));
    let is_response = method.is_none() && message.get("result").or(message.get("error")).is_some();
    if is_response || (id.is_none() && method.is_some_and(Value::is_string)) {
        return None;
    }
    let (code, problem) = if !is_allowed {
        (INVALID_REQUEST, "only revision 2025-03-26 has batches; send each request by itself")
    } else if message.get("jsonrpc").is_none_or(|version| version != "2.0")
        || !method.is_some_and(Value::is_string)
        || !id.as_ref().is_some_and(|id| id.is_string() || id.is_i64())
    {
        let needs =
            r#"a request needs "jsonrpc": "2.0", a method, and a string or an integer as its id"#;
        (INVALID_REQUEST, needs)
    } else if message.get("params").is_some_and(|params| !params.is_object() && !params.is_null()) {
        (INVALID_PARAMS, "params must be an object")
    } else if let Ok(request @ ClientJsonRpcMessage::Request(_)) = serde_json::from_value(message) {
        return Some(Item::Request(Box::new(request)));
    } else {
        (INVALID_PARAMS, "its params do not fit its method")
    };
    Some(Item::Error(error(id.as_ref(), code, problem)))
}

/// The id of a broken request, if it comes before the break or is among the last members. Without
/// it the caller would hang.
fn id_of_broken(head: &[u8], tail: &[u8]) -> Option<Value> {
    leading_members(head, Some("id")).remove("id").or_else(|| {
        let (_, last_members) = tail.split_at(memchr::memmem::rfind(tail, br#""id""#)?);
        serde_json::from_slice::<Value>(&[b"{", last_members].concat()).ok()?.get("id").cloned()
    })
}
