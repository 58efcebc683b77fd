use std::io::{self, Read};

use serde::Serialize;
use sha2::{Digest as _, Sha256};

use crate::hex_text::hex_newtype;
use crate::{Error, canonical};

/// A SHA-256 digest, written as 64 lower-case hex digits.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Digest([u8; 32]);

hex_newtype!(Digest);

impl Digest {
    /// The `prev_hash` of a chain's first record.
    pub const ZERO: Self = Self([0; 32]);

    /// The digest of `value`'s canonical JSON form.
    pub fn of(value: &impl Serialize) -> Result<Self, Error> {
        Ok(Self::of_bytes(&canonical(&serde_json::to_value(value).map_err(Error::json)?)?))
    }

    /// The digest of raw bytes.
    pub fn of_bytes(bytes: &[u8]) -> Self {
        Self(Sha256::digest(bytes).into())
    }

    /// The digest of all that `reader` yields, in constant memory.
    pub fn of_reader(mut reader: impl Read) -> io::Result<Self> {
        let mut hasher = Sha256::new();
        let mut block = Vec::new();
        while reader.by_ref().take(1 << 16).read_to_end(&mut block)? > 0 {
            hasher.update(&block);
            block.clear();
        }
        Ok(Self(hasher.finalize().into()))
    }

    /// The 32 raw bytes.
    pub fn as_bytes(&self) -> &[u8; 32] {
        &self.0
    }
}
