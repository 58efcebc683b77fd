//! Finds the anchors of all patterns in one pass, and tries each pattern only there.
//!
//! Vector searches for literals take a few dozen at most, and an automaton costs a dependent load
//! for each byte. Looking up a hash of each four bytes has neither limit.

use std::ops::Range;
use std::sync::LazyLock;

use crate::pattern::{Pattern, Start};
use crate::{instructions, secrets};

/// The table fits a first-level cache, with about one slot in sixty in use.
const BITS: u32 = 15;

/// So many places are looked up before any result is looked at.
const STRIDE: usize = 16;

struct Anchor {
    gram: u32,
    literal: &'static str,
    start: Start,
    /// In [`patterns`].
    number: usize,
    pattern: &'static Pattern,
}

struct Sieve {
    /// For each hash, 0 or which of `buckets`, counted from 1.
    slots: [u8; 1 << BITS],
    buckets: Vec<Vec<Anchor>>,
}

pub type Found = (&'static Pattern, Range<usize>);

fn patterns() -> impl Iterator<Item = &'static Pattern> {
    secrets::KINDS.iter().chain(&instructions::KINDS)
}

/// Without regard to case. That some signs become alike too costs only a comparison.
fn gram(bytes: [u8; 4]) -> u32 {
    u32::from_le_bytes(bytes) | 0x2020_2020
}

fn slot(gram: u32) -> usize {
    (gram.wrapping_mul(0x9E37_79B1) >> (32 - BITS)) as usize
}

static SIEVE: LazyLock<Box<Sieve>> =
    LazyLock::new(|| {
        let mut sieve =
            Box::new(Sieve { slots: [0; _], buckets: (0..u8::MAX).map(|_| Vec::new()).collect() });
        for (number, pattern) in patterns().enumerate() {
            for (literals, start) in pattern.anchors {
                for literal in literals.split_whitespace() {
                    let grams: Vec<u32> = match *literal.as_bytes() {
                        [a, b, c, d, ..] => vec![gram([a, b, c, d])],
                        [a, b, c] => (b' '..=0x7F)
                            .filter(|next| next & 0x20 != 0)
                            .map(|next| gram([a, b, c, next]))
                            .collect(),
                        _ => Vec::new(),
                    };
                    for gram in grams {
                        let bucket = slot(gram) % usize::from(u8::MAX);
                        sieve
                            .slots
                            .get_mut(slot(gram))
                            .into_iter()
                            .for_each(|slot| *slot = bucket as u8 + 1);
                        sieve.buckets.get_mut(bucket).into_iter().for_each(|all| {
                            all.push(Anchor { gram, literal, start, number, pattern })
                        });
                    }
                }
            }
        }
        sieve
    });

impl Sieve {
    fn bucket(&self, four: [u8; 4]) -> u8 {
        self.slots.get(slot(gram(four))).copied().unwrap_or(0)
    }

    fn each_anchor<'s>(&'s self, text: &[u8], mut visit: impl FnMut(usize, &'s Anchor)) {
        let mut look_closer = |place: usize| {
            let rest = text.get(place..).unwrap_or_default();
            let Some(&four) = rest.first_chunk() else { return };
            let bucket = usize::from(self.bucket(four))
                .checked_sub(1)
                .and_then(|number| self.buckets.get(number));
            for anchor in bucket.into_iter().flatten().filter(|anchor| anchor.gram == gram(four)) {
                if rest
                    .get(..anchor.literal.len())
                    .is_some_and(|start| start.eq_ignore_ascii_case(anchor.literal.as_bytes()))
                {
                    visit(place, anchor);
                }
            }
        };
        let mut place = 0;
        while let Some(window) = text.get(place..).and_then(<[u8]>::first_chunk::<{ STRIDE + 3 }>) {
            let mut buckets = [0; STRIDE];
            buckets
                .iter_mut()
                .zip(window.array_windows())
                .for_each(|(bucket, four)| *bucket = self.bucket(*four));
            let mut hits = u128::from_le_bytes(buckets);
            while hits != 0 {
                let offset = hits.trailing_zeros() / 8;
                hits &= !(0xFF << (offset * 8));
                look_closer(place + offset as usize);
            }
            place += STRIDE;
        }
        (place..text.len()).for_each(look_closer);
    }
}

/// What each `wanted` pattern finds, pattern by pattern.
pub fn search(text: &str, wanted: impl Fn(&Pattern) -> bool) -> Vec<Found> {
    let mut tries = Vec::new();
    SIEVE.each_anchor(text.as_bytes(), |place, anchor| {
        if wanted(anchor.pattern) {
            let starts = anchor.start.candidates(text, place).into_iter().flatten();
            tries.extend(starts.map(|start| (anchor.number, start, anchor.pattern)));
        }
    });
    // The long s and the Kelvin sign are an s and a k in another case, and in no anchor.
    let has_odd_letters = !text.is_ascii()
        && ["\u{17F}", "\u{212A}"]
            .iter()
            .any(|odd| memchr::memmem::find(text.as_bytes(), odd.as_bytes()).is_some());
    tries.retain(|(.., pattern)| !(has_odd_letters && pattern.is_wording));
    tries.sort_unstable_by_key(|(number, start, _)| (*number, *start));
    tries.dedup_by_key(|(number, start, _)| (*number, *start));
    let (mut found, mut taken) = (Vec::new(), (0, 0));
    for (number, start, pattern) in tries {
        if let Some((span, end)) =
            ((number, start) >= taken).then(|| pattern.at(text, start)).flatten()
        {
            found.push((pattern, span));
            taken = (number, end);
        }
    }
    if has_odd_letters {
        found.extend(search_plainly(text, |pattern| pattern.is_wording && wanted(pattern)));
    }
    found
}

/// The same with one whole search for each pattern.
fn search_plainly(text: &str, wanted: impl Fn(&Pattern) -> bool) -> Vec<Found> {
    let each =
        |pattern: &'static Pattern| pattern.everywhere(text).map(move |span| (pattern, span));
    patterns().filter(|pattern| wanted(pattern)).flat_map(each).collect()
}

#[cfg(test)]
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
    fn the_sieve_agrees_with_the_plain_search_on_matches_that_touch_and_break_off() {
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
