//! Times and numbers as the owner's commands take them.

use std::path::PathBuf;

use hallmark_evidence::{Clock, MAX_SAFE_INTEGER, Time};

use crate::exit::Failure;

pub fn clock(file: Option<&PathBuf>) -> Clock {
    file.cloned().map_or(Clock::System, Clock::Test)
}

/// A number that a record can hold.
pub fn count() -> clap::builder::RangedU64ValueParser {
    clap::value_parser!(u64).range(..=MAX_SAFE_INTEGER)
}

/// The system's time is taken to the second, which reads better in what is signed.
pub fn now(test_clock: Option<&PathBuf>) -> Result<Time, Failure> {
    Ok(if test_clock.is_some() { clock(test_clock).now()? } else { Time::now() })
}

/// Such as `30m`.
pub fn seconds(span: &str) -> Option<u64> {
    [('s', 1), ('m', 60), ('h', 3_600), ('d', 86_400)].into_iter().find_map(|(unit, seconds)| {
        Some(span.strip_suffix(unit)?.parse::<u64>().ok()?.saturating_mul(seconds))
    })
}

/// The value of `flag`: an RFC 3339 time after `now`, or a span from then.
pub fn future(flag: &str, when: &str, now: Time) -> Result<Time, Failure> {
    match seconds(when).map_or_else(|| when.parse(), |seconds| Ok(now.plus_seconds(seconds))) {
        Ok(time) if time > now => Ok(time),
        Ok(time) => Err(Failure::usage(format!("{flag}: {time} has come already"))),
        Err(cause) => {
            Err(Failure::usage(format!("{flag}: {cause}; nor is it a span such as 30m, 8h or 7d")))
        }
    }
}
