use std::path::PathBuf;

use crate::{Error, PublicKey, Time, decode_text, read_file};

const CLOCK_FILE_LIMIT: u64 = 1024;

/// Where a journal gets the time from.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Clock {
    /// The system's, to the millisecond. It is trusted.
    System,
    /// The RFC 3339 time in this file, which is read at each call.
    Test(PathBuf),
}

impl Clock {
    /// The time now.
    pub fn now(&self) -> Result<Time, Error> {
        let Self::Test(path) = self else { return Ok(Time::now_in_milliseconds()) };
        decode_text(&read_file(path, CLOCK_FILE_LIMIT)?)
            .and_then(|text| text.trim().parse())
            // The text is not quoted: the wrong file may be a key.
            .map_err(|_| Error::unusable(path, "it holds no RFC 3339 time with an offset"))
    }

    /// Refuses a key that can verify nothing, and a fixture key on the system clock.
    pub fn admit(&self, key: PublicKey) -> Result<(), Error> {
        key.usable()?;
        if *self == Self::System && key.is_fixture() { Err(Error::FixtureKey(key)) } else { Ok(()) }
    }

    pub(crate) fn kind(&self) -> &'static str {
        match self {
            Self::System => "system",
            Self::Test(_) => "test",
        }
    }
}
