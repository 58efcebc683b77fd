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

/// The value of `flag`: an RFC 3339 time after `now`, or a span from then.
pub fn future(flag: &str, when: &str, now: Time) -> Result<Time, Failure> {
    now.until(when).map_err(|why| Failure::usage(format!("{flag}: {why}")))
}
