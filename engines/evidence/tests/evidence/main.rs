//! The crate through its public interface.
#![cfg(test)]

mod documents;
mod keys;
mod records;

use quickcheck::{Arbitrary, Gen, QuickCheck, Testable};
use serde_json::Value;

/// Any JSON that a record may hold.
#[derive(Clone, Debug)]
struct Json(Value);

impl Arbitrary for Json {
    fn arbitrary(source: &mut Gen) -> Self {
        fn value(source: &mut Gen, depth: u8) -> Value {
            let count = usize::arbitrary(source) % 4;
            match u8::arbitrary(source) % if depth == 0 { 4 } else { 6 } {
                0 => Value::Null,
                1 => bool::arbitrary(source).into(),
                2 => (i64::arbitrary(source) % (1 << 53)).into(),
                3 => String::arbitrary(source).into(),
                4 => (0..count).map(|_| value(source, depth - 1)).collect(),
                _ => (0..count)
                    .map(|_| (String::arbitrary(source), value(source, depth - 1)))
                    .collect(),
            }
        }
        Self(value(source, 3))
    }
}

fn holds(law: impl Testable) {
    QuickCheck::new().rng(Gen::from_size_and_seed(12, 1)).tests(200).quickcheck(law);
}
