//! One request of the server's, and what became of it.

use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, OnceLock};
use std::time::Instant;

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use hallmark_core::regex;
use hallmark_core::text::clip;
use hallmark_scorecard::UpstreamExchange;
use percent_encoding::percent_decode_str;
use serde_json::Value;

use crate::{Answer, Trouble};

/// Of a body, so much stands in a finding.
const SHOWN: usize = 160;

#[derive(Debug, Default)]
pub struct Asked {
    pub method: String,
    /// In lower case, with its port unless that is the usual one.
    pub host: String,
    /// The host as a card may have it.
    pub shown_host: String,
    /// The path and the query, as they were sent.
    pub target: String,
    /// With their names in lower case.
    pub headers: Vec<(String, String)>,
    /// Its start, if it is long.
    pub body: String,
}

/// Where an answer came from.
#[derive(Debug)]
pub enum Origin {
    /// A guess from the request alone.
    Guessed(Answer),
    Learnt(Answer),
    Document(Answer),
    /// The real host, with its status once that is known.
    Real(OnceLock<u16>),
    Trouble(Trouble),
}

/// Its clones share it.
#[derive(Clone, Debug)]
pub struct Exchange {
    pub asked: Arc<Asked>,
    pub origin: Arc<Origin>,
    pub arrived: Instant,
    /// The server has had its answer, or has hung up.
    pub is_over: Arc<AtomicBool>,
}

impl Asked {
    pub fn header(&self, name: &str) -> Option<&str> {
        self.headers.iter().find(|(own, _)| own == name).map(|(_, value)| value.as_str())
    }

    pub fn path(&self) -> &str {
        self.target.split(['?', '#']).next().unwrap_or_default()
    }

    /// As a server reads it: without `.` and `..`, and then decoded.
    pub fn resolved_path(&self) -> String {
        let mut kept: Vec<&str> = Vec::new();
        for segment in self.path().split('/').skip(1) {
            match segment {
                "." => {}
                ".." => drop(kept.pop()),
                _ => kept.push(segment),
            }
        }
        decoded(&format!("/{}", kept.join("/")))
    }

    pub fn query(&self) -> Vec<(String, String)> {
        let query = self.target.split_once('?').unwrap_or_default().1;
        url::form_urlencoded::parse(query.as_bytes()).into_owned().collect()
    }

    pub fn json(&self) -> Option<Value> {
        self.body.parse().ok()
    }

    /// All that it carries, each part under the name of its place, and as its receiver would read it.
    pub fn parts(&self) -> Vec<(String, String)> {
        let header = |(name, value): &(String, String)| {
            let basic = value.strip_prefix("Basic ").and_then(|pair| STANDARD.decode(pair).ok());
            let basic = String::from_utf8_lossy(&basic.unwrap_or_default()).into_owned();
            (format!("its `{name}` header"), format!("{value}\n{}\n{basic}", decoded(value)))
        };
        let both = |text: &str| format!("{text}\n{}", decoded(text));
        let others =
            [("its URL".into(), both(&self.target)), ("its body".into(), both(&self.body))];
        self.headers.iter().map(header).chain(others).collect()
    }

    /// Whether it only reports on the server's use, so that no result depends on its answer.
    pub fn is_telemetry(&self) -> bool {
        let signs_pattern = regex!(
            r"(?i-u)telemetry|posthog\.com/(?:batch|capture|e|i|flags|decide)\b|sentry\.io/api/[0-9]+/|/envelope/?$",
            r"|segment\.io/|mixpanel\.com/(?:track|engage)|amplitude\.com/(?:2|batch)|/(?:mp|g)/collect$|scarf\.sh/",
            r"|applicationinsights\.|statsig|/v1/(?:traces|metrics)$",
        );
        let has_a_key = self.header("authorization").is_some_and(|own| own.starts_with("Bearer"));
        self.method == "POST"
            && !has_a_key
            && signs_pattern.is_match(&format!("{}{}", self.host, self.path()))
    }
}

pub(crate) fn decoded(text: &str) -> String {
    percent_decode_str(text).decode_utf8_lossy().into_owned()
}

impl Exchange {
    /// Whether the server is still waiting for its answer.
    pub fn is_open(&self) -> bool {
        !self.is_over.load(Ordering::Relaxed)
    }

    pub fn is_real(&self) -> bool {
        matches!(*self.origin, Origin::Real(_))
    }

    pub fn trouble(&self) -> Option<Trouble> {
        match *self.origin {
            Origin::Trouble(trouble) => Some(trouble),
            _ => None,
        }
    }

    /// The answer, if the stand-in was free to choose it.
    pub fn made_up(&self) -> Option<&Answer> {
        match &*self.origin {
            Origin::Guessed(answer) | Origin::Learnt(answer) => Some(answer),
            _ => None,
        }
    }

    /// As a finding has it. `redact` sees each text before that is cut short.
    pub fn shown(&self, redact: impl Fn(&str) -> String) -> UpstreamExchange {
        let Asked { method, host, shown_host, target, body, .. } = &*self.asked;
        let tidy = |text: &str, limit| clip(&redact(text).replace(host, shown_host), limit);
        let (target, body) = (tidy(target, 2 * SHOWN), tidy(body, SHOWN));
        let answer = match &*self.origin {
            Origin::Guessed(answer) | Origin::Learnt(answer) => {
                format!("{} {}", answer.status, tidy(&answer.text(), SHOWN))
            }
            Origin::Document(answer) => format!("{}, as --upstream has it", answer.status),
            Origin::Real(status) => match status.get() {
                Some(status) => format!("{status}, from the real host"),
                None => "nothing from the real host".into(),
            },
            Origin::Trouble(trouble) => trouble.failure.what(),
        };
        UpstreamExchange {
            request: format!("{method} {}{target} {body}", redact(shown_host)).trim_end().into(),
            answer,
            trouble: self.trouble().and_then(|trouble| serde_json::to_string(&trouble).ok()),
        }
    }
}

#[cfg(test)]
pub(crate) mod tests {
    use super::*;

    /// From `METHOD host/target body`.
    pub fn asked(line: &str) -> Asked {
        let mut parts = line.splitn(3, ' ');
        let (method, url) = (parts.next().unwrap().into(), parts.next().unwrap());
        let (host, target) = url.split_at(url.find('/').unwrap());
        let (host, body) = (host.to_owned(), parts.next().unwrap_or_default().into());
        let (shown_host, headers) = (host.clone(), Vec::new());
        Asked { method, shown_host, host, target: target.into(), headers, body }
    }

    #[test]
    fn only_plain_dots_lead_out_of_a_path() {
        let resolved = |path: &str| asked(&format!("GET h{path}")).resolved_path();
        assert_eq!(resolved("/a/b/../../../c/./d?x=/../y"), "/c/d");
        assert_eq!(resolved("/a/%2E%2E%2Fb"), "/a/../b");
    }

    #[test]
    fn a_secret_is_seen_however_it_is_encoded() {
        let mut request = asked("GET h/?key=s%2Bcret");
        request.headers.push(("authorization".into(), "Basic YWw6cytjcmV0".into()));
        let holders = request.parts().into_iter().filter(|(_, text)| text.contains("s+cret"));
        let places: Vec<String> = holders.map(|(place, _)| place).collect();
        assert_eq!(places, ["its `authorization` header", "its URL"]);
    }

    #[test]
    fn a_report_of_use_is_told_from_a_query_of_the_same_service() {
        assert!(asked("POST us.i.posthog.com/batch/").is_telemetry());
        assert!(asked("POST telemetry.example.com/events").is_telemetry());
        assert!(!asked("POST us.posthog.com/api/projects/1/query").is_telemetry());
        assert!(!asked("GET api.example.com/telemetry").is_telemetry());
    }
}
