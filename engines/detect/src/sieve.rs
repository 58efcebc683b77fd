//! Finds the places where any of a hundred literals may start, in either case.
//!
//! Vector searches for literals take a few dozen at most, and an automaton costs a dependent load
//! for each byte. Looking up a hash of the four bytes at every other place has neither limit.

/// The table fits a first-level cache, with about one slot in eighty in use.
const BITS: u32 = 15;

/// So many bytes are looked up before any result is looked at: there is no predicting one.
const WINDOW: usize = 128;

/// The bits of four bytes that are hashed. None is that of a letter's case. The outer two bytes
/// give few, since a short literal leaves one of them open, and takes a slot for each of its values.
const HASHED: [u8; 4] = [0x1F, 0xDF, 0xDF, 0x03];

/// 1 for the hash of each four bytes that a literal can have at an even place.
pub struct Sieve([u8; 1 << BITS]);

fn slot(four: [u8; 4]) -> usize {
    let hashed = u32::from_le_bytes(four) & u32::from_le_bytes(HASHED);
    (hashed.wrapping_mul(0x9E37_79B1) >> (32 - BITS)) as usize
}

impl Sieve {
    pub fn new() -> Self {
        Self([0; _])
    }

    /// `literal` has three bytes or more.
    pub fn add(&mut self, literal: &[u8]) {
        let mut mark = |four| self.0.get_mut(slot(four)).into_iter().for_each(|slot| *slot = 1);
        let [first_bits, .., last_bits] = HASHED;
        // Where it starts at an even place, and where at an odd one.
        for part in [literal, literal.get(1..).unwrap_or_default()] {
            match (part, literal) {
                (&[a, b, c, d, ..], _) => mark([a, b, c, d]),
                (&[a, b, c], _) => (0..=last_bits).for_each(|any| mark([a, b, c, any])),
                (_, &[a, b, c]) => (0..=first_bits).for_each(|any| mark([any, a, b, c])),
                _ => {}
            }
        }
    }

    /// Each literal in `text` starts at a place that `visit` is given, or at one beside it.
    pub fn each_suspect(&self, text: &[u8], mut visit: impl FnMut(usize)) {
        let mut last = [0; WINDOW + 2];
        for start in (0..text.len()).step_by(WINDOW) {
            let rest = text.get(start..).unwrap_or_default();
            let mut suspects = self.suspects(rest.first_chunk().unwrap_or_else(|| {
                last = [0; _];
                last.iter_mut().zip(rest).for_each(|(padded, byte)| *padded = *byte);
                &last
            }));
            while suspects != 0 {
                visit(start + 2 * suspects.trailing_zeros() as usize);
                suspects &= suspects - 1;
            }
        }
    }

    /// A bit for each even place.
    fn suspects(&self, window: &[u8; WINDOW + 2]) -> u64 {
        let is_marked = |place: usize| {
            let four = window.get(place..).and_then(<[u8]>::first_chunk);
            four.and_then(|four| self.0.get(slot(*four))).map_or(0, |mark| u64::from(*mark))
        };
        // In eights, which the compiler unrolls.
        (0..WINDOW / 16).rev().fold(0, |bits, eight| {
            (0..8).rev().fold(bits, |bits, pair| 2 * bits + is_marked(16 * eight + 2 * pair))
        })
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::TestRunner;

    use super::*;

    #[test]
    fn a_literal_is_suspected_at_every_place_in_either_case_whatever_is_beside_it() {
        let cases = ("[!-~]{3,7}", prop::collection::vec(any::<u8>(), 2 * WINDOW + 4), 0..3_usize);
        let is_suspected = |(literal, noise, after): (String, Vec<u8>, usize)| {
            let mut sieve = Sieve::new();
            sieve.add(literal.as_bytes());
            for place in 0..noise.len() - after {
                let spelt = [literal.to_lowercase(), literal.to_uppercase()];
                let text =
                    [&noise[..place], spelt[place / 2 % 2].as_bytes(), &noise[place..][..after]];
                let mut is_beside = false;
                sieve.each_suspect(&text.concat(), |it| is_beside |= it.abs_diff(place) <= 1);
                prop_assert!(is_beside, "{}", place);
            }
            Ok(())
        };
        TestRunner::deterministic().run(&cases, is_suspected).unwrap();
    }
}
