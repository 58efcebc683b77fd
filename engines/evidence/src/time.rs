use std::fmt;
use std::str::FromStr;

use jiff::{SignedDuration, Timestamp};
use serde::{Deserialize, Serialize};

use crate::Error;

/// 0000-01-01T00:00:00Z. RFC 3339 cannot write an earlier time in UTC.
const FIRST: Timestamp = Timestamp::constant(-62_167_219_200, 0);

/// An instant, from the year 0 to 9999-12-30T22:00:00Z. It is written in UTC with `Z`, and read
/// with any explicit offset.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(try_from = "String", into = "String")]
pub struct Time(Timestamp);

/// The length of a span such as `30m`.
pub fn seconds_in(span: &str) -> Option<u64> {
    [('s', 1), ('m', 60), ('h', 3_600), ('d', 86_400)].into_iter().find_map(|(unit, seconds)| {
        Some(span.strip_suffix(unit)?.parse::<u64>().ok()?.saturating_mul(seconds))
    })
}

impl Time {
    /// The system clock, to the second.
    pub fn now() -> Self {
        let now = Timestamp::now();
        Self(Timestamp::from_second(now.as_second()).unwrap_or(now))
    }

    pub(crate) fn now_in_milliseconds() -> Self {
        let now = Timestamp::now();
        Self(Timestamp::from_millisecond(now.as_millisecond()).unwrap_or(now))
    }

    /// So many seconds later, or the last time that there is.
    #[must_use]
    pub fn plus_seconds(self, seconds: u64) -> Self {
        let later = SignedDuration::from_secs(i64::try_from(seconds).unwrap_or(i64::MAX));
        Self(self.0.checked_add(later).unwrap_or(Timestamp::MAX))
    }

    /// The later time that `when` names, in RFC 3339 or as a span from this one.
    pub fn until(self, when: &str) -> Result<Self, String> {
        match seconds_in(when)
            .map_or_else(|| when.parse(), |seconds| Ok(self.plus_seconds(seconds)))
        {
            Ok(time) if time > self => Ok(time),
            Ok(time) => Err(format!("{time} has come already")),
            Err(cause) => Err(format!("{cause}; nor is it a span such as 30m, 8h or 7d")),
        }
    }

    /// The UTC date, as `2026-01-31`.
    pub fn date(self) -> String {
        self.0.strftime("%Y-%m-%d").to_string()
    }
}

impl FromStr for Time {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self, Error> {
        // jiff also reads ISO 8601's other forms, which another verifier might not.
        let shaped = |part: Option<&str>, shape: &str| {
            part.is_some_and(|part| {
                part.bytes().zip(shape.bytes()).all(|(byte, due)| match due {
                    b'0' => byte.is_ascii_digit(),
                    b'+' => matches!(byte, b'+' | b'-'),
                    _ => byte.eq_ignore_ascii_case(&due),
                })
            })
        };
        let offset = text.ends_with(['Z', 'z'])
            || shaped(text.get(text.len().saturating_sub(6)..), "+00:00");
        text.parse()
            .ok()
            .filter(|time| {
                *time >= FIRST
                    && offset
                    && !text.contains(',')
                    && shaped(text.get(..19), "0000-00-00T00:00:00")
            })
            .map(Self)
            .ok_or_else(|| Error::Time(text.chars().take(64).collect()))
    }
}

impl fmt::Display for Time {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(out)
    }
}

impl TryFrom<String> for Time {
    type Error = Error;

    fn try_from(text: String) -> Result<Self, Error> {
        text.parse()
    }
}

impl From<Time> for String {
    fn from(time: Time) -> Self {
        time.to_string()
    }
}
