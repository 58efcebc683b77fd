//! Strings that match an ECMA-262 `pattern`.
//!
//! proptest's own regex strategy refuses anchors and cannot be steered to a length, and schemas
//! use both.

use proptest::test_runner::TestRng;
use rand::RngExt;
use rand::seq::IndexedRandom;
use regex::Regex;
use regex_syntax::hir::{Class, ClassUnicode, Hir, HirKind};

/// Where a class allows one of these it is used: they mean nothing to a shell or in a path.
const SAFE: &str = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_";

/// Nested repetitions multiply, so one sample is cut off at this length and this many steps.
const MAX_WORK: usize = 1 << 19;

pub struct Pattern {
    tree: Hir,
    regex: Regex,
}

impl Pattern {
    /// Look-arounds are dropped; the schema's validator still holds the result to them.
    pub fn new(pattern: &str) -> Option<Self> {
        let plain = without_look_arounds(pattern);
        let translated = jsonschema_regex::to_rust_regex(&plain).ok()?;
        let tree = regex_syntax::parse(&translated).ok()?;
        Some(Self { tree, regex: Regex::new(&translated).ok()? })
    }

    pub fn matches(&self, text: &str) -> bool {
        self.regex.is_match(text)
    }

    /// A match in which the first repetitions take up to `stretch` extra turns between them.
    pub fn sample(&self, rng: &mut TestRng, stretch: usize) -> String {
        let mut sampler = Sampler { rng, stretch, work: 0, text: String::new() };
        sampler.write(&self.tree);
        sampler.text
    }
}

struct Sampler<'a> {
    rng: &'a mut TestRng,
    stretch: usize,
    work: usize,
    text: String,
}

impl Sampler<'_> {
    fn write(&mut self, tree: &Hir) {
        self.work += 1;
        match tree.kind() {
            HirKind::Empty | HirKind::Look(_) => {}
            HirKind::Literal(literal) => {
                self.work += literal.0.len();
                self.text.push_str(&String::from_utf8_lossy(&literal.0));
            }
            HirKind::Class(Class::Unicode(class)) => self.write_one_of(class),
            HirKind::Class(Class::Bytes(class)) => {
                class.to_unicode_class().iter().for_each(|class| self.write_one_of(class))
            }
            HirKind::Capture(group) => self.write(&group.sub),
            HirKind::Concat(parts) => parts.iter().for_each(|part| self.write(part)),
            HirKind::Alternation(parts) => {
                parts.choose(self.rng).into_iter().for_each(|part| self.write(part))
            }
            HirKind::Repetition(repetition) => {
                let room = repetition.max.map_or(usize::MAX, |max| (max - repetition.min) as usize);
                let wanted =
                    if self.stretch > 0 { self.stretch } else { self.rng.random_range(0..=4) };
                let extra = wanted.min(room);
                self.stretch = self.stretch.saturating_sub(extra);
                for _ in 0..repetition.min as usize + extra {
                    if self.work > MAX_WORK {
                        break;
                    }
                    self.write(&repetition.sub);
                }
            }
        }
    }

    fn write_one_of(&mut self, class: &ClassUnicode) {
        let holds = |character: &char| {
            class.iter().any(|range| (range.start()..=range.end()).contains(character))
        };
        let start = self.rng.random_range(0..SAFE.len());
        let safe = SAFE.chars().cycle().skip(start).take(SAFE.len()).find(holds);
        // A small class lists its punctuation on purpose, and a look-ahead may demand it.
        let listed = class.ranges().choose(self.rng);
        let listed =
            listed.filter(|_| class.is_ascii() && self.rng.random_ratio(1, 4) || safe.is_none());
        let drawn = listed.map(|range| self.rng.random_range(range.start()..=range.end()));
        self.text.extend(drawn.or(safe));
    }
}

fn without_look_arounds(pattern: &str) -> String {
    let mut kept = String::new();
    let (mut skipping, mut in_class, mut escaped) = (0_u32, false, false);
    for (offset, character) in pattern.char_indices() {
        let plain = !escaped && !in_class;
        let opens = |start| pattern.get(offset..).is_some_and(|rest| rest.starts_with(start));
        let looks_around = ["(?=", "(?!", "(?<=", "(?<!"].into_iter().any(opens);
        if plain && character == '(' && (skipping > 0 || looks_around) {
            skipping += 1;
        }
        if skipping == 0 {
            kept.push(character);
        } else if plain && character == ')' {
            skipping -= 1;
        }
        if !escaped && matches!(character, '[' | ']') {
            in_class = character == '[';
        }
        escaped = !escaped && character == '\\';
    }
    kept
}
