//! A regular expression, with the literals by which the prefilter knows where to try it.

use std::ops::Range;
use std::sync::OnceLock;

use regex_automata::meta::Regex;
use regex_automata::{Anchored, Input};

/// Where a match may start, given where its anchor does.
#[derive(Clone, Copy)]
pub enum Start {
    Here,
    /// At the character before.
    Before,
    /// Here, if white space and one of these words follow.
    Then(&'static [&'static str]),
    /// At one of the two words before, if the nearer ends in one of these.
    Words(&'static [&'static str]),
    /// At the sign before, past any white space.
    Sign,
    /// At the first `eyJ` of the base64 before.
    Segment,
    /// Here, if an `@` comes before the URL's user and password could have ended.
    Userinfo,
}

pub struct Pattern {
    pub name: &'static str,
    /// What is found is the first group if there is one, else the whole match.
    pub source: &'static str,
    /// Lists of literals, each of three bytes or more, with spaces between. Every match has one of
    /// them, in either case. A try that fails must not read past more than a few
    /// further anchors, or else the search would not be linear.
    pub anchors: [(&'static str, Start); 3],
    pub certain: bool,
    /// Its `source` is of English words, in any case.
    pub is_wording: bool,
    /// Most texts need none of the patterns, and most processes are short.
    compiled: OnceLock<Regex>,
}

pub const NONE: (&str, Start) = ("", Start::Here);

impl Pattern {
    pub const fn new(
        name: &'static str,
        anchors: [(&'static str, Start); 3],
        source: &'static str,
        certain: bool,
        is_wording: bool,
    ) -> Self {
        Self { name, source, anchors, certain, is_wording, compiled: OnceLock::new() }
    }

    #[expect(
        clippy::expect_used,
        reason = "the patterns are constants, and the tests compile each one"
    )]
    fn regex(&self) -> &Regex {
        self.compiled.get_or_init(|| {
            // ASCII classes keep the search on the fastest engine whatever the text holds.
            let wording = || {
                format!("(?i){}", self.source.replace(r"\b", r"(?-u:\b)").replace(r"\w", "[a-z]"))
            };
            Regex::new(&if self.is_wording { wording() } else { self.source.into() })
                .expect("a built-in pattern is valid")
        })
    }

    /// What it finds at `start`, and where that match ends.
    pub fn at(&self, text: &str, start: usize) -> Option<(Range<usize>, usize)> {
        let input = Input::new(text).range(start..).anchored(Anchored::Yes);
        let end = self.regex().search_half(&input)?.offset();
        let mut groups = self.regex().create_captures();
        if self.regex().captures_len() > 1 {
            self.regex().search_captures(&input.range(start..end), &mut groups);
        }
        Some((groups.get_group(1).map_or(start..end, |group| group.range()), end))
    }

    /// All that it finds, with no help from its anchors.
    pub fn everywhere<'a>(&'a self, text: &'a str) -> impl Iterator<Item = Range<usize>> + 'a {
        self.regex()
            .captures_iter(text)
            .filter_map(|groups| Some(groups.get_group(1).or(groups.get_group(0))?.range()))
    }
}

fn is_like(text: Option<&[u8]>, word: &str) -> bool {
    text.is_some_and(|text| text.eq_ignore_ascii_case(word.as_bytes()))
}

impl Start {
    pub fn candidates(self, text: &str, anchor: usize, length: usize) -> [Option<usize>; 2] {
        let (before, rest) = text.split_at_checked(anchor).unwrap_or_default();
        let last_character = |text: &str| text.char_indices().next_back();
        let is_letter = |character: char| character.is_ascii_alphabetic();
        let first = match self {
            Self::Here => Some(anchor),
            Self::Before => last_character(before).map(|(start, _)| start),
            Self::Sign => last_character(before.trim_end())
                .filter(|(_, sign)| *sign == '<')
                .map(|(start, _)| start),
            Self::Then(words) => {
                let next = rest.get(length..).unwrap_or_default().trim_start().as_bytes();
                words.iter().any(|word| is_like(next.get(..word.len()), word)).then_some(anchor)
            }
            Self::Words(words) => {
                let last = before.trim_end().as_bytes();
                let ends_in =
                    |word: &&str| is_like(last.get(last.len().saturating_sub(word.len())..), word);
                if last.len() == before.len() || !words.iter().any(ends_in) {
                    return [None; 2];
                }
                let one = before.trim_end().trim_end_matches(is_letter);
                let two = one.trim_end().trim_end_matches('\'').trim_end_matches(is_letter);
                return [Some(two.len()), Some(one.len())];
            }
            Self::Segment => {
                let is_base64 = |part: char| part.is_ascii_alphanumeric() || "_-".contains(part);
                let run = before.trim_end_matches(is_base64).len();
                before.get(run..).and_then(|segment| segment.find("eyJ")).map(|start| run + start)
            }
            Self::Userinfo => {
                let end = rest.bytes().skip(3).take(200).find(|byte| b"@/\" ".contains(byte));
                (end == Some(b'@')).then_some(anchor)
            }
        };
        [first, None]
    }
}
