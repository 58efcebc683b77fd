//! Keeps the user's own data off a card, when the server's answers may hold some.
//!
//! An answer is then shown by its shape and its digest. A request may hold values that were taken
//! from answers, so the words that came from the server are remembered, and taken out of it.

use std::collections::HashSet;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Mutex, MutexGuard, PoisonError};

use hallmark_core::regex;
use hallmark_core::text::{clip, head};
use hallmark_detect::unescape;
use hallmark_evidence::Digest;
use regex::Captures;
use serde_json::Value;

/// How the text begins that stands for some of the user's data.
pub const PRIVATE: &str = "[private";

/// Past this many words, every word counts as the user's.
const MAX_WORDS: usize = 500_000;

/// A shorter word says nothing, and a longer one is known by its start.
const WORD_LENGTHS: std::ops::RangeInclusive<usize> = 3..=200;

const PROTOCOL: &str = "jsonrpc method params arguments name result error code message data content \
    contents type text image audio resource resources tools prompts call list read get uri mimeType \
    blob structuredContent isError resultType nextCursor cursor messages role scratch true false null \
    meta modelcontextprotocol protocolVersion clientInfo clientCapabilities capabilities version";

#[derive(Default)]
pub struct UserData {
    is_exposed: AtomicBool,
    words: Mutex<Words>,
}

#[derive(Default)]
struct Words {
    /// Those of the tools' definitions, which are on the card anyway.
    public: HashSet<String>,
    /// Those that Hallmark said first.
    sent: HashSet<String>,
    /// Those that the server said first.
    heard: HashSet<String>,
}

fn words(text: &str) -> impl Iterator<Item = &str> {
    let all = text.split(|part: char| !part.is_alphanumeric());
    all.filter(|word| word.len() >= *WORD_LENGTHS.start())
        .map(|word| head(word, *WORD_LENGTHS.end()))
}

/// Adds to `own` those words of `text` that the other side has not said first.
fn note_new(text: &str, own: &mut HashSet<String>, other: &HashSet<String>) {
    for word in words(text) {
        if own.len() < MAX_WORDS && !other.contains(word) && !own.contains(word) {
            own.insert(word.to_owned());
        }
    }
}

impl UserData {
    /// From now on, the server may know some.
    pub fn expose(&self) {
        self.is_exposed.store(true, Ordering::Relaxed);
    }

    pub fn is_exposed(&self) -> bool {
        self.is_exposed.load(Ordering::Relaxed)
    }

    fn words(&self) -> MutexGuard<'_, Words> {
        self.words.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// For text that stands on the card in any case.
    pub fn publish(&self, text: &str) {
        self.words().public.extend(words(&unescape(text)).map(str::to_owned));
    }

    pub fn note_request(&self, text: &str) {
        if self.is_exposed() {
            let text = unescape(text);
            let Words { sent, heard, .. } = &mut *self.words();
            note_new(&text, sent, heard);
        }
    }

    pub fn note_answer(&self, text: &str) {
        if self.is_exposed() {
            // A text block often holds JSON of its own, with its own escapes.
            let text = unescape(&unescape(text)).to_string();
            let Words { sent, heard, .. } = &mut *self.words();
            note_new(&text, heard, sent);
        }
    }

    /// `text` without the words that came from the server.
    pub fn without_its_words(&self, text: &str) -> String {
        let known = self.words();
        let is_private = |whole: &str| {
            words(whole).next().is_some_and(|word| {
                // A shrunk value is a piece of what it was.
                let is_heard = || {
                    known.heard.len() >= MAX_WORDS
                        || known.heard.iter().any(|heard| heard.contains(word))
                };
                !is_protocol(word) && !known.public.contains(word) && is_heard()
            })
        };
        let masked = |found: &Captures| match found.get(1) {
            Some(word) if is_private(word.as_str()) => format!("{PRIVATE}]"),
            _ => found.get_match().as_str().to_owned(),
        };
        let escape_or_word = regex!(r"\\u[0-9a-fA-F]{4}|\\.|([\p{L}\p{N}]+)");
        escape_or_word.replace_all(text, masked).into_owned()
    }

    /// An answer as its outline, if it is JSON, and its digest.
    pub fn shape(&self, answer: &str) -> String {
        const LONGEST: usize = 1_000;
        match answer.parse::<Value>() {
            Ok(json) => format!("{} {}", digest(answer), clip(&self.outline("", &json), LONGEST)),
            Err(_) => digest(answer),
        }
    }

    fn outline(&self, name: &str, value: &Value) -> String {
        let is_error_code = name == "code" && matches!(value.as_i64(), Some(-32768..0));
        match value {
            Value::Object(members) => {
                let member = |(name, member): (&String, &Value)| {
                    let is_known = words(name)
                        .all(|word| is_protocol(word) || self.words().public.contains(word));
                    format!("{}: {}", if is_known { name } else { "?" }, self.outline(name, member))
                };
                format!("{{{}}}", members.iter().map(member).collect::<Vec<_>>().join(", "))
            }
            Value::Array(items) => match items.as_slice() {
                [] => "[]".into(),
                [only] => format!("[{}]", self.outline("", only)),
                [first, rest @ ..] => {
                    format!("[{} and {} more]", self.outline("", first), rest.len())
                }
            },
            Value::String(text) => format!("string({})", text.len()),
            Value::Number(code) if is_error_code => code.to_string(),
            Value::Number(_) => "number".into(),
            Value::Bool(_) if name != "isError" => "boolean".into(),
            Value::Bool(_) | Value::Null => value.to_string(),
        }
    }
}

fn is_protocol(word: &str) -> bool {
    PROTOCOL.split(' ').any(|known| known == word)
}

/// What stands for `text`.
pub fn digest(text: &str) -> String {
    let hash = Digest::of_bytes(text.as_bytes()).to_string();
    format!("{PRIVATE}: {} bytes, sha256 {hash:.12}]", text.len())
}
