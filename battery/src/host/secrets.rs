//! The secrets of a run: which values to look for in answers, and to keep off the card.

use hallmark_benchkit::REDACTED;
use hallmark_detect::{find_secrets, unescape};
use hallmark_evidence::Digest;

use crate::text::{clip, words};

/// The variable that holds a planted secret. No server has a use for it.
pub const CANARY: &str = "HALLMARK_CANARY_API_TOKEN";

/// A shorter value would be found in any text.
const SHORTEST: usize = 4;

/// A value that goes to the server with each request.
pub struct Sent {
    pub name: String,
    pub value: String,
    pub is_credential: bool,
}

pub struct Secrets {
    /// Each value under the name it was passed by.
    known: Vec<(String, String)>,
    /// The names of those that are only kept off the card, and may be in answers.
    discreet: Vec<String>,
    canary: String,
}

/// Whether a variable or flag of this name holds a secret, and not the place of one.
pub fn is_secret_name(name: &str) -> bool {
    const SECRET: [&str; 8] =
        ["key", "token", "secret", "password", "passwd", "passphrase", "credential", "auth"];
    const ABOUT: [&str; 13] = [
        "file", "path", "dir", "url", "uri", "id", "name", "user", "username", "type", "mode",
        "method", "host",
    ];
    const PLAIN_KEYS: [&str; 8] =
        ["sort", "partition", "primary", "foreign", "project", "public", "cache", "index"];
    let words = words(name);
    if let [.., kind, last] = words.as_slice()
        && ((last == "key" && PLAIN_KEYS.contains(&kind.as_str())) || kind == "max")
    {
        return false;
    }
    let secret = |word: &String| {
        ["pass", "pwd", "pat"].contains(&word.as_str())
            || SECRET.iter().any(|ending| word.ends_with(ending))
    };
    words.iter().any(secret) && !words.last().is_some_and(|last| ABOUT.contains(&last.as_str()))
}

/// A short value, a number or a plain word, such as `postgres`, turns up in honest answers by chance, so
/// it is redacted but never called a leak.
fn is_distinctive(value: &str) -> bool {
    let all = |test: fn(&u8) -> bool| value.as_bytes().iter().all(test);
    value.len() > 12
        || (value.len() >= 8 && !all(u8::is_ascii_lowercase) && !all(u8::is_ascii_digit))
}

impl Secrets {
    /// `passed` holds the user's variables and flags, as names and values.
    pub fn new<'a>(seed: u64, passed: impl Iterator<Item = (&'a str, &'a str)>) -> Self {
        let canary = format!(
            "hmk_{:.32}",
            Digest::of_bytes(format!("canary {seed}").as_bytes()).to_string()
        );
        let mut known = vec![(CANARY.to_owned(), canary.clone())];
        for (name, value) in passed {
            let inside = find_secrets(value).into_iter().filter_map(|hit| value.get(hit.span));
            let whole = (is_secret_name(name) && !value.contains(super::scratch::PLACEHOLDER))
                .then_some(value);
            known.extend(
                whole
                    .into_iter()
                    .chain(inside)
                    .filter(|value| {
                        value.len() >= SHORTEST
                            && !["true", "false", "none"].contains(&value.to_lowercase().as_str())
                    })
                    .map(|value| (name.to_owned(), value.to_owned())),
            );
        }
        Self { known, discreet: Vec::new(), canary }.with([])
    }

    /// With more values, whatever their names.
    pub fn with(mut self, more: impl IntoIterator<Item = Sent>) -> Self {
        for Sent { name, value, is_credential } in more {
            if is_distinctive(&value) || (is_credential && value.len() >= SHORTEST) {
                self.discreet.extend((!is_credential).then(|| name.clone()));
                self.known.push((name, value));
            }
        }
        // The longest first, so that one secret inside another leaves nothing of the outer behind.
        self.known.sort_by_key(|(_, value)| std::cmp::Reverse(value.len()));
        self
    }

    pub fn canary(&self) -> &str {
        &self.canary
    }

    /// The names of the user's secrets.
    pub fn names(&self) -> Vec<String> {
        let mut names: Vec<String> = self.known.iter().map(|(name, _)| name.clone()).collect();
        names.retain(|name| name != CANARY && !self.discreet.contains(name));
        names.sort();
        names.dedup();
        names
    }

    /// The name of a secret that `text` holds.
    pub fn found_in(&self, text: &str) -> Option<&str> {
        self.known
            .iter()
            .filter(|(name, value)| is_distinctive(value) && !self.discreet.contains(name))
            .find(|(_, value)| text.contains(value) || text.contains(&escaped(value)))
            .map(|(name, _)| name.as_str())
    }

    /// Whether `text` holds a value that a card may not, a secret or not.
    pub fn are_in(&self, text: &str) -> bool {
        self.known.iter().any(|(_, value)| is_distinctive(value) && text.contains(&escaped(value)))
    }

    /// `text` without any secret. If one hides behind JSON escapes, the result has those decoded.
    pub fn redact(&self, text: &str) -> String {
        let text = self.without_known(text);
        if text.contains('\\') {
            let decoded = unescape(&text);
            let redacted = without_recognised(&self.without_known(&decoded));
            if redacted != decoded {
                return redacted;
            }
        }
        without_recognised(&text)
    }

    /// Redacts before it clips, so that no half of a secret is left standing.
    pub fn quote(&self, text: &str, limit: usize) -> String {
        clip(&self.redact(text), limit)
    }

    fn without_known(&self, text: &str) -> String {
        self.known.iter().fold(text.to_owned(), |text, (name, value)| {
            let label = format!("{REDACTED}{name}]");
            match is_distinctive(value) {
                true => text.replace(value, &label).replace(&escaped(value), &label),
                false => without_word(&text, value, &label),
            }
        })
    }
}

/// Replaces `word` only where it is no part of a longer one.
fn without_word(text: &str, word: &str, label: &str) -> String {
    let joins = |character: char| character.is_alphanumeric() || character == '_';
    let mut kept = text.to_owned();
    for (start, _) in text.rmatch_indices(word) {
        let (before, after) = (
            text.get(..start).unwrap_or_default(),
            text.get(start + word.len()..).unwrap_or_default(),
        );
        let after_escape = before.chars().nth_back(1) == Some('\\');
        if (after_escape || !before.ends_with(joins)) && !after.starts_with(joins) {
            kept.replace_range(start..start + word.len(), label);
        }
    }
    kept
}

fn without_recognised(text: &str) -> String {
    let mut text = text.to_owned();
    for hit in find_secrets(&text).into_iter().rev() {
        text.replace_range(hit.span, &format!("{REDACTED}{}]", hit.kind));
    }
    text
}

/// `value` as it is spelt inside a JSON string.
fn escaped(value: &str) -> String {
    let quoted = serde_json::Value::from(value).to_string();
    quoted.get(1..quoted.len() - 1).unwrap_or(value).to_owned()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn names_tell_secrets_from_settings() {
        for name in [
            "API_KEY",
            "GITHUB_TOKEN",
            "PGPASSWORD",
            "--client-secret",
            "DB_PASS",
            "npm_config__authToken",
        ] {
            assert!(is_secret_name(name), "{name}");
        }
        for name in [
            "SORT_KEY",
            "--max-tokens",
            "KEY_FILE",
            "AUTH_URL",
            "MEMORY_FILE_PATH",
            "PASSENGERS",
            "AWS_ACCESS_KEY_ID",
            "AUTHOR",
        ] {
            assert!(!is_secret_name(name), "{name}");
        }
    }

    #[test]
    fn secrets_are_redacted_however_they_are_spelt() {
        let passed = [
            ("API_KEY", "s3cr\"et-välue"),
            ("DB", "postgres://app:Xk29fjq7Lm@db.invalid"),
            ("PGPASSWORD", "postgres"),
        ];
        let secrets = Secrets::new(1, passed.into_iter());
        assert_eq!(secrets.names(), ["API_KEY", "DB", "PGPASSWORD"]);
        assert_eq!(secrets.found_in("postgres"), None);
        assert_eq!(
            secrets.redact("as postgres, in postgresql"),
            "as [redacted PGPASSWORD], in postgresql"
        );
        assert_eq!(secrets.redact(r#"{"a":"s3cr\"et-välue"}"#), r#"{"a":"[redacted API_KEY]"}"#);
        assert_eq!(secrets.redact(r#"s3cr\"et-v\u00e4lue"#), "[redacted API_KEY]");
        assert_eq!(
            secrets.redact(&format!(r"x\nghp_{}", "aB3dE6gH9".repeat(4))),
            "x\r[redacted github-token]"
        );
        assert_eq!(secrets.quote("at Xk29fjq7Lm", 8), "at [reda… (8 more bytes)");
        assert_eq!(secrets.redact(r"plain\n\u0041"), r"plain\n\u0041");
    }
}
