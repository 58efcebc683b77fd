use std::fmt;

use hallmark_evidence::{Error, random_id};
use serde::{Deserialize, Serialize};

/// Names a node, a check, another ledger record or a receipt.
///
/// It is `KIND-SEQ-RANDOM`. The `seq` finds the record without an index, and the 96 random bits
/// make the id unique across ledgers.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(transparent)]
pub struct Id(String);

impl Id {
    pub(crate) fn new(kind: &str, seq: u64) -> Result<Self, Error> {
        random_id(&format!("{kind}-{seq}")).map(Self)
    }

    /// The record that it names, if it names any.
    pub(crate) fn seq(&self) -> Option<u64> {
        let seq: i64 = self.0.split('-').nth(1)?.parse().ok()?;
        seq.try_into().ok()
    }

    /// Its text.
    pub fn as_str(&self) -> &str {
        &self.0
    }
}

impl From<&str> for Id {
    fn from(text: &str) -> Self {
        Self(text.to_owned())
    }
}

impl From<String> for Id {
    fn from(text: String) -> Self {
        Self(text)
    }
}

impl fmt::Display for Id {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.write_str(&self.0)
    }
}
