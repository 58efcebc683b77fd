//! Answers from a HAR recording, as a browser or a proxy saves it.

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use serde_json::Value;
use url::Url;

use crate::answers::JSON;
use crate::{Answer, Asked};

pub struct Recording(Vec<Entry>);

struct Entry {
    method: String,
    url: Url,
    body: String,
    answer: Answer,
}

impl Entry {
    fn read(entry: &Value) -> Option<Self> {
        let text = |pointer: &str| entry.pointer(pointer).and_then(Value::as_str);
        let mut content = text("/response/content/text").unwrap_or_default().to_owned();
        if text("/response/content/encoding") == Some("base64") {
            content = String::from_utf8_lossy(&STANDARD.decode(&content).ok()?).into_owned();
        }
        let media = text("/response/content/mimeType").unwrap_or(JSON);
        let answer = match content.parse::<Value>().ok().filter(|_| media.contains("json")) {
            Some(json) => Answer::of(JSON, json),
            None => Answer::of(if media == JSON { "text/plain" } else { media }, content),
        };
        // A request that was blocked has the status 0, and one from the browser's cache has no body.
        let status = entry.pointer("/response/status")?.as_u64()?.try_into().ok();
        Some(Self {
            method: text("/request/method")?.to_uppercase(),
            url: text("/request/url")?.parse().ok()?,
            body: text("/request/postData/text").unwrap_or_default().to_owned(),
            answer: Answer {
                status: status
                    .filter(|own| (200..300).contains(own) || (400..600).contains(own))?,
                ..answer
            },
        })
    }

    /// `None` if it is of another kind of request. Ids may differ, but the words of a path may not.
    fn likeness(&self, asked: &Asked) -> Option<(usize, bool, usize)> {
        let segments = |path: &str| {
            Vec::from_iter(path.split('/').filter(|own| !own.is_empty()).map(str::to_owned))
        };
        let (own, other) = (segments(self.url.path()), segments(asked.path()));
        let pairs = || own.iter().zip(&other);
        let may_be_an_id =
            |text: &str| !text.chars().all(|part| part.is_ascii_lowercase() || "-_".contains(part));
        let same = pairs().filter(|(own, other)| own == other).count();
        let ends_alike = pairs().next_back().is_none_or(|(own, other)| {
            own == other
                || may_be_an_id(own)
                || may_be_an_id(other)
                || other == crate::answers::values::TEXT
        });
        let query = asked.query();
        let shared =
            self.url.query_pairs().into_owned().filter(|pair| query.contains(pair)).count();
        let details = shared
            + usize::from(self.body == asked.body)
            + usize::from(self.url.authority() == asked.host);
        let fits = self.method == asked.method
            && own.len() == other.len()
            && ends_alike
            && (same > 0 || own.len() < 2);
        // A recorded error holds only for its own path.
        (fits && (same == own.len() || self.answer.status < 300)).then_some((
            same,
            self.answer.status < 300,
            details,
        ))
    }
}

impl Recording {
    pub fn new(entries: &[Value]) -> Result<Self, String> {
        let entries: Vec<Entry> = entries.iter().filter_map(Entry::read).collect();
        match entries.is_empty() {
            true => Err("the recording has no request with an answer".into()),
            false => Ok(Self(entries)),
        }
    }

    pub fn answer(&self, asked: &Asked) -> Option<Answer> {
        let alike = self.0.iter().rev().filter_map(|entry| Some((entry.likeness(asked)?, entry)));
        alike.max_by_key(|(likeness, _)| *likeness).map(|(_, entry)| entry.answer.clone())
    }
}
