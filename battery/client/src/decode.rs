//! Turns one line of a server's stdout into JSON, as far as that can be done.

use std::borrow::Cow;

use hallmark_core::regex;
use regex::Captures;
use serde::de::IgnoredAny;
use serde_json::Value;

/// Parsed JSON takes many times its text. This bounds the memory of one message, by estimate.
const MAX_FOOTPRINT: usize = 32 << 20;

#[derive(Debug, PartialEq)]
pub enum Decoded {
    Json(Value),
    /// JSON with half a surrogate pair, which was replaced.
    Mended(Value),
    /// A response that other text precedes on its line.
    Salvaged(Value),
    /// JSON that is past a limit of ours, which the text names.
    Unreadable(&'static str),
    Noise,
}

pub fn decode(line: &str) -> Decoded {
    let looks_like_json = line.trim_start().starts_with(['{', '[']);
    if !looks_like_json || serde_json::from_str::<IgnoredAny>(line).is_err() {
        return salvage(line).map_or(Decoded::Noise, Decoded::Salvaged);
    }
    if footprint(line) > MAX_FOOTPRINT {
        return Decoded::Unreadable("holds more values than Hallmark reads in one message");
    }
    let parsed = serde_json::from_str(line)
        .map(Decoded::Json)
        .or_else(|_| serde_json::from_str(&mend(line)).map(Decoded::Mended));
    parsed.unwrap_or_else(|cause| match cause.to_string() {
        cause if cause.contains("recursion") => {
            Decoded::Unreadable("is nested deeper than the limit of 127 levels")
        }
        _ => Decoded::Unreadable("holds a number beyond the range of a double"),
    })
}

/// A banner without a line feed runs into the first answer.
fn salvage(line: &str) -> Option<Value> {
    let starts =
        memchr::memchr_iter(b'{', line.as_bytes()).take(4).filter_map(|start| line.get(start..));
    let message: Value = starts
        .filter(|rest| footprint(rest) <= MAX_FOOTPRINT)
        .find_map(|rest| serde_json::from_str(rest).ok())?;
    (message.get("jsonrpc").is_some() && message.get("method").is_none()).then_some(message)
}

/// The ids in a line that looks like a response and cannot be parsed.
pub fn ids_in(line: &str) -> Vec<Value> {
    let id_pattern = regex!(r#""id" ?: ?("?[0-9]{1,19}"?)"#);
    if !line.starts_with('{') || !line.contains("\"jsonrpc\"") {
        return Vec::new();
    }
    let ids = id_pattern.captures_iter(line).filter_map(|id| id.get(1)?.as_str().parse().ok());
    ids.take(64).collect()
}

fn footprint(json: &str) -> usize {
    if json.len() < MAX_FOOTPRINT / 640 {
        return 0;
    }
    let (mut total, mut quoted, mut escaped) = (0, false, false);
    for byte in json.bytes() {
        match byte {
            b'"' if !escaped => quoted = !quoted,
            b'{' if !quoted => total += 640,
            b',' | b'[' if !quoted => total += 96,
            _ => {}
        }
        escaped = !escaped && byte == b'\\';
    }
    total
}

fn mend(json: &str) -> Cow<'_, str> {
    let escape_pattern =
        regex!(r"(?i-u)\\\\|\\ud[89ab][0-9a-f]{2}\\ud[c-f][0-9a-f]{2}|(\\ud[89a-f][0-9a-f]{2})");
    escape_pattern.replace_all(json, |found: &Captures| {
        if found.get(1).is_some() { r"\ufffd" } else { found.get_match().as_str() }.to_owned()
    })
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn only_half_a_surrogate_pair_is_replaced() {
        assert_eq!(
            decode(r#"["\ud83d\ude00 \\ud83d \ud83d"]"#),
            Decoded::Mended(json!(["😀 \\ud83d \u{fffd}"]))
        );
    }

    #[test]
    fn a_response_is_salvaged_from_behind_a_banner_and_an_echoed_request_is_not() {
        let response = json!({"jsonrpc": "2.0", "id": 1, "result": {}});
        assert_eq!(decode(&format!("[info] up {{ok}}{response}")), Decoded::Salvaged(response));
        assert_eq!(decode(r#"got {"jsonrpc":"2.0","id":1,"method":"ping"}"#), Decoded::Noise);
    }

    #[test]
    fn json_past_a_limit_is_unreadable_not_noise() {
        let nested = |depth| "[".repeat(depth) + &"]".repeat(depth);
        assert!(matches!(decode(&nested(127)), Decoded::Json(_)));
        for line in [
            nested(128),
            nested(100_000),
            "[1e999]".into(),
            format!("[{}{{}}]", "{},".repeat(100_000)),
        ] {
            assert!(matches!(decode(&line), Decoded::Unreadable(_)));
        }
        assert!(matches!(decode(&json!(["{,".repeat(100_000)]).to_string()), Decoded::Json(_)));
    }

    #[test]
    fn a_message_is_read_up_to_its_size_when_parsed() {
        let is_read = |item: &str, count| {
            matches!(decode(&format!("[{}]", vec![item; count].join(","))), Decoded::Json(_))
        };
        let (values, objects) = ((32 << 20) / 96, (32 << 20) / (640 + 96));
        assert!(is_read("0", values) && is_read("{}", objects));
        assert!(!is_read("0", values + 1) && !is_read("{}", objects + 1));
    }

    #[test]
    fn an_answer_that_is_not_json_still_gives_its_id() {
        let line = r#"{"jsonrpc": "2.0", "id": 7, "result": {"x": NaN}}"#;
        assert_eq!((decode(line), ids_in(line)), (Decoded::Noise, vec![json!(7)]));
    }
}
