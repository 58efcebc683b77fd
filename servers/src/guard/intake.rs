//! Sorts what a client wrote into requests, notifications and errors to answer.

use hallmark_evidence::{decode_text, leading_members, parse_document};
use rmcp::model::ClientJsonRpcMessage;
use serde_json::value::RawValue;
use serde_json::{Value, json};

use super::lines::{LINE_LIMIT, Line};
use super::size::{OBJECT_LIMIT, Size, VALUE_LIMIT};

const PARSE_ERROR: i32 = -32700;
pub const INVALID_REQUEST: i32 = -32600;
pub const INVALID_PARAMS: i32 = -32602;

/// A batch's answers are held until the last is ready.
const BATCH_LIMIT: usize = 64;

pub struct Message {
    pub value: Value,
    /// As it was written, with the order of its members and all digits of its numbers.
    pub text: String,
}

pub enum Item {
    Request(Message),
    Notification(Value),
    /// The answer to something that goes no further.
    Error(Value),
}

pub struct Intake {
    pub items: Vec<Item>,
    /// Their answers go out as one array.
    pub is_batch: bool,
}

/// Two programs that each answer garbage with an error would never stop. This counts the errors
/// without an id since the last request.
#[derive(Default)]
pub struct AnonymousErrors(usize);

impl AnonymousErrors {
    pub fn may_send(&mut self, error: &Value) -> bool {
        let is_anonymous = error.get("id").is_none_or(Value::is_null);
        self.0 += usize::from(is_anonymous);
        !is_anonymous || self.0 <= 100
    }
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
        Line::Whole(text) if !Size::of(&text).is_within_limits() => {
            let message = format!(
                "LIMIT_EXCEEDED: a message may hold {VALUE_LIMIT} values at most, of which {OBJECT_LIMIT} may be objects"
            );
            refuse(id_of_broken(&text, &text), INVALID_REQUEST, &message)
        }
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
                let text = decode_text(&text).unwrap_or_default();
                let texts: Vec<&RawValue> = serde_json::from_str(&text).unwrap_or_default();
                let messages = batch
                    .into_iter()
                    .zip(texts)
                    .map(|(value, text)| Message { value, text: text.get().into() });
                messages.filter_map(|message| item(message, takes_batches)).collect()
            }
            Ok(value) => {
                let text = decode_text(&text).unwrap_or_default().into_owned();
                item(Message { value, text }, true).into_iter().collect()
            }
        },
    };
    Intake { items, is_batch }
}

/// Our servers ask nothing, so a response has nothing to bear on.
fn item(message: Message, is_allowed: bool) -> Option<Item> {
    let value = &message.value;
    let (id, method) = (value.get("id"), value.get("method"));
    if method.is_none() && value.get("result").or(value.get("error")).is_some() {
        return None;
    } else if id.is_none() && method.is_some_and(Value::is_string) {
        return Some(Item::Notification(message.value));
    }
    let (code, problem) = if !is_allowed {
        (INVALID_REQUEST, "only revision 2025-03-26 has batches; send each request by itself")
    } else if value.get("jsonrpc").is_none_or(|version| version != "2.0")
        || !method.is_some_and(Value::is_string)
        || !id.is_some_and(|id| id.is_string() || id.is_i64())
    {
        let needs =
            r#"a request needs "jsonrpc": "2.0", a method, and a string or an integer as its id"#;
        (INVALID_REQUEST, needs)
    } else if value.get("params").is_some_and(|params| !params.is_object() && !params.is_null()) {
        (INVALID_PARAMS, "params must be an object")
    } else {
        return Some(Item::Request(message));
    };
    Some(Item::Error(error(id, code, problem)))
}

/// The request as rmcp takes it, or else the answer to it.
pub fn typed(request: Value) -> Result<ClientJsonRpcMessage, Value> {
    let id = request.get("id").cloned();
    match serde_json::from_value(request) {
        Ok(request @ ClientJsonRpcMessage::Request(_)) => Ok(request),
        _ => Err(error(id.as_ref(), INVALID_PARAMS, "its params do not fit its method")),
    }
}

/// The id of a broken request, if it is among the first members or the last. Without
/// it the caller would hang.
pub fn id_of_broken(head: &[u8], tail: &[u8]) -> Option<Value> {
    // What is parsed here has not been measured.
    let (head, _) = head.split_at(head.len().min(16 << 10));
    let (_, tail) = tail.split_at(tail.len().saturating_sub(16 << 10));
    leading_members(head, Some("id")).remove("id").or_else(|| {
        let (_, last_members) = tail.split_at(memchr::memmem::rfind(tail, br#""id""#)?);
        serde_json::from_slice::<Value>(&[b"{", last_members].concat()).ok()?.get("id").cloned()
    })
}
