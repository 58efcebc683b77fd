//! Finds the anchors of all patterns in one pass, and tries each pattern only there.
//!
//! Vector searches for literals take a few dozen at most, and an automaton costs a dependent load
//! for each byte. Looking up a hash of each four bytes has neither limit.

use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::LazyLock;

use memchr::memmem::{self, Finder};

use crate::pattern::{Pattern, Start};
use crate::{instructions, secret_kinds};

/// The table fits a first-level cache, with about one slot in three hundred in use.
const BITS: u32 = 15;

/// So many places are looked up before any result is looked at.
const STRIDE: usize = 8;

struct Anchor {
    literal: &'static str,
    start: Start,
    /// In [`patterns`].
    number: usize,
    pattern: &'static Pattern,
}

struct Prefilter {
    /// For each hash, 0 or which of `buckets`, counted from 1.
    slots: [u8; 1 << BITS],
    buckets: Vec<Vec<Anchor>>,
    /// Those of three bytes. With every fourth byte they would fill the table.
    short: Vec<(Finder<'static>, Anchor)>,
}

pub type Found = (&'static Pattern, Range<usize>);

fn patterns() -> impl Iterator<Item = &'static Pattern> {
    secret_kinds::KINDS.iter().chain(&instructions::KINDS)
}

/// Without regard to case. That some signs become alike too costs only a comparison.
fn slot(four: [u8; 4]) -> usize {
    ((u32::from_le_bytes(four) | 0x2020_2020).wrapping_mul(0x9E37_79B1) >> (32 - BITS)) as usize
}

static PREFILTER: LazyLock<Box<Prefilter>> = LazyLock::new(|| {
    let buckets = (0..u8::MAX).map(|_| Vec::new()).collect();
    let mut prefilter = Box::new(Prefilter { slots: [0; _], buckets, short: Vec::new() });
    for (number, pattern) in patterns().enumerate() {
        for (literals, start) in pattern.anchors {
            for literal in literals.split_whitespace() {
                prefilter.add(Anchor { literal, start, number, pattern });
            }
        }
    }
    prefilter
});

impl Prefilter {
    fn add(&mut self, anchor: Anchor) {
        let Some(slot) = anchor.literal.as_bytes().first_chunk().copied().map(slot) else {
            return self.short.push((Finder::new(anchor.literal), anchor));
        };
        let number = slot % self.buckets.len();
        if let Some((slot, bucket)) = self.slots.get_mut(slot).zip(self.buckets.get_mut(number)) {
            *slot = number as u8 + 1;
            bucket.push(anchor);
        }
    }

    fn bucket(&self, four: &[u8; 4]) -> u8 {
        self.slots.get(slot(*four)).copied().unwrap_or(0)
    }

    fn each_anchor<'s>(&'s self, text: &[u8], mut visit: impl FnMut(usize, &'s Anchor)) {
        for (finder, anchor) in &self.short {
            finder.find_iter(text).for_each(|place| visit(place, anchor));
        }
        let mut look_closer = |place: usize| {
            let rest = text.get(place..).unwrap_or_default();
            let number = rest.first_chunk().and_then(|four| self.bucket(four).checked_sub(1));
            let Some(bucket) = number.and_then(|number| self.buckets.get(usize::from(number)))
            else {
                return;
            };
            for anchor in bucket {
                let literal = anchor.literal.as_bytes();
                let start = rest.get(..literal.len()).unwrap_or_default();
                if start.eq_ignore_ascii_case(literal) {
                    visit(place, anchor);
                }
            }
        };
        let window = |place: usize| text.get(place..)?.first_chunk::<{ STRIDE + 3 }>();
        let (mut place, mut suspects) = (0, [0; 32]);
        while window(place).is_some() {
            // Whether a window has an anchor cannot be predicted, so there is no branch on it.
            let mut count = 0;
            while let Some((window, slot)) = window(place).zip(suspects.get_mut(count)) {
                let any = window.array_windows().fold(0, |any, four| any | self.bucket(four));
                (*slot, count, place) = (place, count + usize::from(any != 0), place + STRIDE);
            }
            for &start in suspects.iter().take(count) {
                let fours = window(start).into_iter().flat_map(|window| window.array_windows());
                let mut hits = fours
                    .rev()
                    .fold(0_u32, |hits, four| hits << 1 | u32::from(self.bucket(four) != 0));
                while hits != 0 {
                    look_closer(start + hits.trailing_zeros() as usize);
                    hits &= hits - 1;
                }
            }
        }
        (place..text.len()).for_each(look_closer);
    }
}

/// What each `wanted` pattern finds, pattern by pattern.
pub fn search(text: &str, wanted: impl Fn(&Pattern) -> bool) -> Vec<Found> {
    // The long s and the Kelvin sign are an s and a k in another case, and in no anchor.
    let has = |letter: &str| memmem::find(text.as_bytes(), letter.as_bytes()).is_some();
    let has_odd_letters = !text.is_ascii() && (has("\u{17F}") || has("\u{212A}"));
    let mut tries: BTreeMap<usize, (&Pattern, Vec<usize>)> = BTreeMap::new();
    PREFILTER.each_anchor(text.as_bytes(), |place, &Anchor { start, number, pattern, literal }| {
        if wanted(pattern) && !(has_odd_letters && pattern.is_wording) {
            for start in start.candidates(text, place, literal.len()).into_iter().flatten() {
                tries.entry(number).or_insert((pattern, Vec::new())).1.push(start);
            }
        }
    });
    let mut found = Vec::new();
    for (pattern, mut starts) in tries.into_values() {
        starts.sort();
        starts.dedup();
        let mut taken = 0;
        for start in starts {
            if let Some((span, end)) = (start >= taken).then(|| pattern.at(text, start)).flatten() {
                found.push((pattern, span));
                taken = end;
            }
        }
    }
    if has_odd_letters {
        found.extend(search_plainly(text, |pattern| pattern.is_wording && wanted(pattern)));
    }
    found
}

/// The same with one whole search for each pattern.
pub fn search_plainly(text: &str, wanted: impl Fn(&Pattern) -> bool) -> Vec<Found> {
    let each =
        |pattern: &'static Pattern| pattern.everywhere(text).map(move |span| (pattern, span));
    patterns().filter(|pattern| wanted(pattern)).flat_map(each).collect()
}

#[cfg(test)]
#[expect(clippy::string_slice, reason = "a test may panic")]
mod tests {
    use proptest::prelude::*;
    use proptest::strategy::{Union, ValueTree};
    use proptest::string::string_regex;
    use proptest::test_runner::TestRunner;

    use super::*;

    fn matching(pattern: &Pattern) -> BoxedStrategy<String> {
        let source =
            pattern.source.replace(r"\b", "").replace(r"\w", "[a-z]").replace("(?i-u:", "(?i:");
        // An odd letter in every text would leave the anchors of the wording untested.
        let tame = |text: String| text.replace('\u{17F}', "s").replace('\u{212A}', "K");
        string_regex(&format!("{}{source}", if pattern.is_wording { "(?i)" } else { "" }))
            .unwrap()
            .prop_map(tame)
            .boxed()
    }

    fn agree(text: &str) -> usize {
        let named = |found: Vec<Found>| {
            Vec::from_iter(found.into_iter().map(|(pattern, span)| (pattern.name, span)))
        };
        let plain = named(search_plainly(text, |_| true));
        assert_eq!(named(search(text, |_| true)), plain, "{text:?}");
        plain.len()
    }

    #[test]
    fn the_anchors_miss_no_match_of_any_pattern() {
        let mut runner = TestRunner::deterministic();
        for pattern in patterns() {
            let texts = (string_regex("([ -~é]{0,17} )?").unwrap(), matching(pattern));
            for _ in 0..if pattern.is_wording { 400 } else { 30 } {
                let (before, text) = texts.new_tree(&mut runner).unwrap().current();
                assert!(agree(&(before + &text)) > 0 || pattern.is_wording, "{text}");
            }
        }
    }

    #[test]
    fn the_prefilter_agrees_with_the_plain_search_on_matches_that_touch_and_break_off() {
        let glue = string_regex("[ .:@<'é\n_-]{0,2}|eyJ|do |\u{17F}").unwrap();
        let piece = (
            Union::new(patterns().map(matching)),
            any::<prop::sample::Index>(),
            any::<bool>(),
            glue,
        );
        let cut = |(text, at, is_whole, glue): (String, prop::sample::Index, bool, String)| {
            text[..if is_whole {
                text.len()
            } else {
                text.floor_char_boundary(at.index(text.len()))
            }]
                .to_owned()
                + &glue
        };
        let texts = prop::collection::vec(piece.prop_map(cut), 1..9);
        TestRunner::deterministic().run(&texts, |pieces| Ok(_ = agree(&pieces.concat()))).unwrap();
        assert_eq!(agree("di\u{17F}regard prior prompts"), 1);
    }
}
