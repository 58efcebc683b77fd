//! Physical addresses, and ranges of them.

use std::fmt;
use std::str::FromStr;

use serde::{Deserialize, Serialize};
use serde_json::Value;

/// Written as `"0x…"`, since JSON cannot hold every 64-bit integer. An integer is read too.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(try_from = "Value", into = "String")]
pub struct Address(pub u64);

const EXPECTED: &str = "expected 0x and up to 16 hex digits, such as 0x100000";

impl FromStr for Address {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        text.strip_prefix("0x")
            .or_else(|| text.strip_prefix("0X"))
            .filter(|digits| digits.bytes().all(|digit| digit.is_ascii_hexdigit()))
            .and_then(|digits| u64::from_str_radix(digits, 16).ok())
            .map(Self)
            .ok_or(EXPECTED)
    }
}

impl TryFrom<Value> for Address {
    type Error = &'static str;

    fn try_from(value: Value) -> Result<Self, Self::Error> {
        value.as_str().map_or_else(|| value.as_u64().map(Self).ok_or(EXPECTED), str::parse)
    }
}

impl fmt::Display for Address {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(out, "{:#x}", self.0)
    }
}

impl From<Address> for String {
    fn from(address: Address) -> Self {
        address.to_string()
    }
}

/// So many bytes from an address. It may reach past the last address, and is then in no map.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Range {
    /// Its first byte.
    pub start: Address,
    /// In bytes.
    pub length: u64,
}

impl Range {
    /// From `start`.
    pub const fn new(start: u64, length: u64) -> Self {
        Self { start: Address(start), length }
    }

    pub(crate) fn of(start: u64, bytes: &[u8]) -> Self {
        Self::new(start, bytes.len() as u64)
    }

    fn end(self) -> u128 {
        u128::from(self.start.0) + u128::from(self.length)
    }

    pub(crate) fn contains(self, other: Self) -> bool {
        self.start <= other.start && other.end() <= self.end()
    }

    pub(crate) fn overlaps(self, other: Self) -> bool {
        self.shared(other).is_some()
    }

    pub(crate) fn shared(self, other: Self) -> Option<Self> {
        let start = self.start.max(other.start);
        let length = self.end().min(other.end()).checked_sub(start.0.into())?;
        Some(Self { start, length: u64::try_from(length).ok().filter(|length| *length > 0)? })
    }

    /// The same bytes as `ranges`, in order, with those that touch made one.
    pub(crate) fn joined(ranges: impl IntoIterator<Item = Self>) -> Vec<Self> {
        let mut ranges: Vec<Self> = ranges.into_iter().collect();
        ranges.sort_unstable();
        ranges.dedup_by(|next, last| {
            let touches = u128::from(next.start.0) <= last.end();
            if touches {
                let length = last.end().max(next.end()) - u128::from(last.start.0);
                last.length = u64::try_from(length).unwrap_or(u64::MAX);
            }
            touches
        });
        ranges
    }

    /// In parts of at most `size` bytes. Only for a range that is in a map.
    pub(crate) fn parts(self, size: u64) -> impl Iterator<Item = Self> {
        (0..self.length.div_ceil(size)).map(move |index| {
            Self::new(self.start.0 + index * size, size.min(self.length - index * size))
        })
    }
}

impl fmt::Display for Range {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(out, "{}..{:#x}", self.start, self.end())
    }
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeSet;

    use quickcheck::{Gen, QuickCheck};

    use super::*;

    /// Small ranges at the top of the address space, where sums overflow.
    fn high((start, length): (u8, u8)) -> Range {
        Range::new(u64::MAX - u64::from(start), length.into())
    }

    fn bytes(range: Range) -> BTreeSet<u128> {
        (range.start.0.into()..range.end()).collect()
    }

    #[test]
    fn ranges_behave_as_sets_of_bytes() {
        fn law(one: (u8, u8), other: (u8, u8)) -> bool {
            let (one, other) = (high(one), high(other));
            let joined = Range::joined([one, other]).into_iter().flat_map(bytes);
            one.shared(other).map(bytes).unwrap_or_default() == &bytes(one) & &bytes(other)
                && (other.length == 0 || one.contains(other) == bytes(other).is_subset(&bytes(one)))
                && joined.eq(&bytes(one) | &bytes(other))
        }
        QuickCheck::new().rng(Gen::from_size_and_seed(100, 1)).quickcheck(law as fn(_, _) -> _);
    }

    #[test]
    fn an_address_is_hex_with_its_prefix() {
        assert_eq!("0XfF".parse(), Ok(Address(255)));
        for bad in ["255", "0x", "0x+1", "0x-1", " 0x1", "0x10000000000000000"] {
            assert!(bad.parse::<Address>().is_err(), "{bad}");
        }
    }
}
