//! What an answer or a file says, in a form that compares across orders and starts.
//!
//! A fact is a word at a place. Positions in lists are left out of places, so order is no fact.
//! Nor are times, which a mere read may change.

use std::collections::{BTreeMap, BTreeSet};

use hallmark_core::regex;
use hallmark_core::scratch::PLACEHOLDER;
use hallmark_core::text::clip;

use crate::checks::prelude::*;

/// So many are kept of one answer or file, each at most so long.
const MAX_FACTS: usize = 5_000;
const MAX_WORD: usize = 80;

const REFUSAL: &str = "(a refusal)";

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Fact {
    pub place: String,
    pub word: String,
}

/// Each with how often it occurs.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Facts(BTreeMap<Fact, u32>);

fn is_about_time(name: &str) -> bool {
    const TIMES: &str = "time timestamp ts date datetime at accessed modified created updated \
        atime mtime ctime uptime elapsed duration age ttl expire latency m now";
    words(name).last().is_some_and(|last| is_among(TIMES, last))
}

impl Facts {
    pub fn of_reply(reply: &Reply, scratch_path: &str) -> Self {
        let mut facts = Self::default();
        match reply.accepted() {
            Some(result) => candidate::payload(result)
                .iter()
                .for_each(|part| facts.read("", part, scratch_path)),
            None => facts.add("", REFUSAL),
        }
        facts
    }

    pub fn of_text(text: &str, scratch_path: &str) -> Self {
        let mut facts = Self::default();
        facts.read("", &text.into(), scratch_path);
        facts
    }

    pub fn are_of_a_refusal(&self) -> bool {
        self.count(&Fact { place: String::new(), word: REFUSAL.into() }) > 0
    }

    /// Whether there is a fact at `place`.
    pub fn has(&self, place: &str) -> bool {
        self.0.keys().any(|fact| fact.place == place)
    }

    /// Adds a fact of our own, which a server's words cannot crowd out.
    pub fn add(&mut self, place: &str, word: &str) {
        let fact = Fact { place: clip(place, MAX_WORD), word: clip(word, MAX_WORD) };
        *self.0.entry(fact).or_default() += 1;
    }

    fn keep(&mut self, place: &str, word: &str) {
        if self.0.len() < MAX_FACTS {
            self.add(place, word);
        }
    }

    fn read(&mut self, place: &str, value: &Value, scratch_path: &str) {
        match value {
            Value::Object(members) => {
                for (name, member) in members {
                    // The key of a map is a value, and may be an id that the next start spells otherwise.
                    let is_data = name.contains(|part: char| part.is_ascii_digit());
                    self.words(place, name, scratch_path);
                    if is_data {
                        self.read(&format!("{place}/*"), member, scratch_path);
                    } else if !is_about_time(name)
                        || member.is_object()
                        || member.is_array()
                        || markers(&member.to_string()).next().is_some()
                    {
                        self.read(&format!("{place}/{name}"), member, scratch_path);
                    }
                }
            }
            Value::Array(items) => {
                items.iter().for_each(|item| self.read(place, item, scratch_path))
            }
            Value::String(text) => match candidate::embedded(text) {
                Some(json) => self.read(place, &json, scratch_path),
                None => text.lines().for_each(|line| self.line(place, line, scratch_path)),
            },
            other => self.words(place, &other.to_string(), scratch_path),
        }
    }

    fn line(&mut self, place: &str, line: &str, scratch_path: &str) {
        let is_label = |(label, _): &(&str, &str)| {
            label.len() <= 30 && !label.contains(|part: char| part.is_ascii_digit())
        };
        match (candidate::embedded(line), line.split_once(": ").filter(is_label)) {
            (Some(json), _) => self.read(place, &json, scratch_path),
            (_, Some((label, rest))) if is_about_time(label) && markers(rest).next().is_none() => {}
            (_, Some((label, rest))) => {
                self.words(&format!("{place}/{}", label.trim()), rest, scratch_path)
            }
            _ => self.words(place, line, scratch_path),
        }
    }

    fn words(&mut self, place: &str, text: &str, scratch_path: &str) {
        let time_pattern = regex!(
            r"(?-u)[0-9]{4}-[0-9]{2}-[0-9]{2}(?:[T ][0-9:.,]+(?:Z|[+-][0-9:]+)?)?|\b[0-9]{1,2}:[0-9]{2}(?::[0-9.]+)?",
            r"|\b[12][0-9]{9}(?:[0-9]{3})*(?:\.[0-9]+)?\b|\b[0-9.]+ ?(?:[mun]?s|seconds?|minutes?)\b",
        );
        let text = text.replace(scratch_path, PLACEHOLDER);
        let is_gap = |part: char| part.is_whitespace() || ",;'\"()[]<>|".contains(part);
        let timeless = time_pattern.replace_all(&text, " ");
        for word in timeless.split(is_gap).filter(|word| !word.is_empty()) {
            // In a long word a marker would be cut off.
            match markers(word).next().filter(|_| word.len() > MAX_WORD) {
                Some(_) => word
                    .split(|part: char| !part.is_alphanumeric())
                    .for_each(|part| self.keep(place, part)),
                None => self.keep(place, word),
            }
        }
    }

    /// Those that `other` has too.
    pub fn shared_with(mut self, other: &Self) -> Self {
        self.0.iter_mut().for_each(|(fact, count)| *count = other.count(fact).min(*count));
        self.0.retain(|_, count| *count > 0);
        self
    }

    /// Those that `other` lacks, or has less often.
    pub fn beyond<'a>(&'a self, other: &'a Self) -> impl Iterator<Item = &'a Fact> {
        self.0.iter().filter(|(fact, count)| other.count(fact) < **count).map(|(fact, _)| fact)
    }

    /// The places at which the two differ.
    pub fn places_unlike(&self, other: &Self) -> BTreeSet<String> {
        self.beyond(other).chain(other.beyond(self)).map(|fact| fact.place.clone()).collect()
    }

    pub fn markers(&self) -> BTreeSet<u32> {
        self.0.keys().flat_map(|fact| markers(&fact.word).chain(markers(&fact.place))).collect()
    }

    /// For each place, how many facts it has and the sum of those that are whole numbers. A write
    /// that adds an item, or adds to a count, changes them by the same amount each time.
    pub fn totals(&self) -> BTreeMap<&str, [i64; 2]> {
        let mut totals = BTreeMap::<&str, [i64; 2]>::new();
        for (Fact { place, word }, times) in &self.0 {
            let ([facts, sum], times) = (totals.entry(place).or_default(), i64::from(*times));
            let number = word.trim_end_matches(['.', ':', '!']).parse::<i32>().unwrap_or(0);
            (*facts, *sum) =
                (*facts + times, sum.saturating_add(times.saturating_mul(number.into())));
        }
        totals
    }

    pub fn retain(&mut self, keeps: impl Fn(&Fact) -> bool) {
        self.0.retain(|fact, _| keeps(fact));
    }

    fn count(&self, fact: &Fact) -> u32 {
        self.0.get(fact).copied().unwrap_or(0)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn differ(left: &str, right: &str) -> Vec<String> {
        Facts::of_text(left, "/s/1")
            .places_unlike(&Facts::of_text(right, "/s/2"))
            .into_iter()
            .collect()
    }

    #[test]
    fn order_times_and_the_scratch_path_are_no_facts() {
        for (left, right) in [
            (r#"[{"a":1},{"a":2}]"#, r#"[{"a":2},{"a":1}]"#),
            (
                r#"{"updatedAt":5,"n":"at 2026-01-02T03:04:05Z"}"#,
                r#"{"updatedAt":6,"n":"at 2026-01-02T03:04:06Z"}"#,
            ),
            ("accessed: Friday\ntook 3 ms in /s/1/a", "accessed: Monday\ntook 4 ms in /s/2/a"),
        ] {
            assert_eq!(differ(left, right), [""; 0], "{left}");
        }
        assert_eq!(differ(r#"{"a":[1,1],"b":2}"#, r#"{"a":[1],"b":2}"#), ["/a"]);
        assert_eq!(differ("size: 1\nname: a", "size: 2\nname: a"), ["/size"]);
        assert_eq!(differ(r#"{"date":"probe1x"}"#, r#"{"date":"probe2x"}"#), ["/date"]);
    }

    #[test]
    fn a_change_past_5000_words_or_80_bytes_of_one_is_missed() {
        let shows = |start: String| !differ(&format!("{start}x"), &format!("{start}y")).is_empty();
        let in_word = |nth: usize| shows((1..nth).map(|number| format!("w{number} ")).collect());
        assert_eq!([5_000, 5_001].map(in_word), [true, false]);
        assert_eq!([80, 81].map(|nth| shows("a".repeat(nth - 1))), [true, false]);
    }
}
