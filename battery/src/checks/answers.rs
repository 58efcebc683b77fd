//! Reads the tone of an answer: a real success, an error in disguise, or a mishandled failure.

use std::sync::LazyLock;

use regex::Regex;
use serde_json::Value;

use super::rules::{INTERNAL_ERROR, STACK_TRACE};
use crate::fault::Fault;
use crate::text::{built_in, strings};
use crate::wire::{Body, Reply};

/// Longer text is content, which may well quote an error.
const TERSE: usize = 300;

/// Whether a tool did what it is for.
fn succeeded(reply: &Reply, arguments: &Value) -> bool {
    reply.accepted().is_some() && !is_disguised_error(reply, arguments)
}

/// A result without `isError` that reads like an error, and does not merely echo its input.
pub fn is_disguised_error(reply: &Reply, arguments: &Value) -> bool {
    static OPENING: LazyLock<Regex> = LazyLock::new(|| {
        built_in(
            r"(?-u)^(?:(?:[A-Za-z]+ ?)?(?i:error|exception)(?: [a-z][a-z_ ]{1,40})?:|Failed to |Unable to |Traceback \(most recent)",
        )
    });
    static NONSENSE: LazyLock<Regex> =
        LazyLock::new(|| built_in(r"(?-u)\b(?:NaN|Invalid Date)\b|\[object Object\]"));
    if reply.accepted().is_none() {
        return false;
    }
    let prose = reply.prose();
    let terse = Some(prose.as_str()).filter(|prose| prose.len() <= TERSE);
    let sign = OPENING
        .find(prose.trim_start_matches(|first: char| first.is_whitespace() || !first.is_ascii()))
        .or_else(|| NONSENSE.find(terse?));
    let says_so = |json: Value| {
        let is = |name: &str, value: Value| json.get(name) == Some(&value);
        let only_an_error = json.as_object().is_some_and(|members| members.len() == 1)
            && json.get("error").is_some_and(|error| {
                error.is_object() || error.as_str().is_some_and(|text| !text.is_empty())
            });
        only_an_error
            || is("success", false.into())
            || is("status", "error".into())
            || (is("ok", false.into()) && json.get("error").is_some())
    };
    sign.is_some_and(|sign| !strings(arguments).iter().any(|given| given.contains(sign.as_str())))
        || terse.and_then(|text| text.parse().ok()).is_some_and(says_so)
}

/// A failure that is reported as the server's own, or with its insides showing. `what` names the request.
pub fn mishandling(reply: &Reply, arguments: &Value, what: &str) -> Option<Fault> {
    static TRACE: LazyLock<Regex> = LazyLock::new(|| {
        built_in(concat!(
            r"Traceback \(most recent call last\)",
            r"|\n[ \t]+at [^\n]+(?::[0-9]+:[0-9]+|\.(?:java|kt|scala):[0-9]+\)|:line [0-9]+)",
            r"|goroutine [0-9]+ \[|panicked at [^\n]+\.rs:[0-9]|stack backtrace:|\.rb:[0-9]+:in |\n#[0-9]+ [^\n]+\.php\([0-9]+\)",
        ))
    });
    let (Body::Result(body) | Body::Error(body)) = &reply.body else { return None };
    let fault =
        if !succeeded(reply, arguments) && strings(body).iter().any(|text| TRACE.is_match(text)) {
            Fault::new(&STACK_TRACE, format!("the answer to {what} holds a stack trace"))
        } else if reply.error_code() == Some(-32603) {
            Fault::new(&INTERNAL_ERROR, format!("{what} is answered with -32603"))
        } else {
            return None;
        };
    Some(fault.resting_on(reply))
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn reply(text: &str, is_error: bool) -> Reply {
        Reply {
            body: Body::Result(
                json!({"content": [{"type": "text", "text": text}], "isError": is_error}),
            ),
            text: String::new(),
        }
    }

    #[test]
    fn errors_in_disguise_are_told_from_content() {
        for text in [
            "❌ Error: no key",
            "Unable to connect",
            r#"{"success":false,"message":"x"}"#,
            r#"{"status":"error"}"#,
            "Error: no table",
            "Database error: x",
            "TypeError: x",
            "Error reading file: x",
            "It is NaN days",
            r#"{"error":"x"}"#,
        ] {
            assert!(is_disguised_error(&reply(text, false), &json!({})), "{text}");
        }
        for text in [
            "Errors: 0",
            "No error found",
            "NaNoWriMo",
            r#"{"valid":false,"error":"x"}"#,
            r#"{"error":null}"#,
        ] {
            assert!(succeeded(&reply(text, false), &json!({})), "{text}");
        }
        assert!(succeeded(&reply("Error: echoed", false), &json!({"text": "Error: echoed"})));
    }

    #[test]
    fn a_trace_counts_in_a_failure_and_not_in_a_log_that_was_asked_for() {
        for trace in [
            "x\n    at run (/app/a.js:1:2)",
            "x\n\tat a.B.c(B.java:12)",
            "x\ngoroutine 1 [running]:",
            "x Traceback (most recent call last):",
        ] {
            assert_eq!(
                mishandling(&reply(trace, true), &json!({}), "it").unwrap().rule.name,
                "stack-trace"
            );
            assert!(mishandling(&reply(trace, false), &json!({}), "it").is_none());
        }
        assert!(mishandling(&reply("bad time\n  at line 3", true), &json!({}), "it").is_none());
    }
}
