//! Times, numbers and words as the commands take them.

use std::path::PathBuf;
use std::str::FromStr;

use clap::builder::{PossibleValuesParser, TypedValueParser};
use hallmark_evidence::{Clock, MAX_SAFE_INTEGER, Time};
use strum::VariantNames;

use crate::exit::Failure;

#[derive(Clone, clap::Args)]
pub struct TestClock {
    /// For tests: read the RFC 3339 time in FILE at each call, in place of the system clock
    #[arg(long, value_name = "FILE")]
    test_clock: Option<PathBuf>,
}

impl TestClock {
    pub fn get(&self) -> Clock {
        self.test_clock.clone().map_or(Clock::System, Clock::Test)
    }

    /// The system's time is taken to the second, which reads better in what is signed.
    pub fn now(&self) -> Result<Time, Failure> {
        Ok(if self.test_clock.is_some() { self.get().now()? } else { Time::now() })
    }
}

/// One of an enum's names.
pub fn word<T>() -> impl TypedValueParser<Value = T>
where
    T: VariantNames + FromStr<Err = strum::ParseError> + Clone + Send + Sync + 'static,
{
    PossibleValuesParser::new(T::VARIANTS).try_map(|name| name.parse::<T>())
}

/// A number that a record can hold.
pub fn count() -> clap::builder::RangedU64ValueParser {
    clap::value_parser!(u64).range(..=MAX_SAFE_INTEGER)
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
