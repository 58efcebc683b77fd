use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::ChainKind;
use crate::{Digest, Error, PublicKey, Record, Verified, verify_signed};

/// Where a journal's chains ended at one moment. A chain cannot show that its tail was cut off;
/// a checkpoint that is kept elsewhere can.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Checkpoint {
    /// Whose journal it is, such as `span`.
    pub product: String,
    /// `system` or `test`.
    pub clock: String,
    /// The ledger's length.
    pub seq: u64,
    /// The `record_hash` of its last record.
    pub head_hash: Digest,
    /// The number of receipts.
    pub receipts_seq: u64,
    /// The `record_hash` of the last one.
    pub(crate) receipts_head_hash: Digest,
}

impl Record for Checkpoint {
    const KIND: &'static str = "hallmark.checkpoint/1";
}

impl Checkpoint {
    /// Checks that `record` is an intact checkpoint, and by `signer` if one is given.
    pub fn verify(record: &Value, signer: Option<PublicKey>) -> Result<Verified<Self>, Error> {
        let checked = verify_signed::<Self>(record).and_then(|checkpoint| match signer {
            Some(expected) if expected != checkpoint.signer() => {
                Err(Error::ForeignSigner { expected, found: checkpoint.signer() })
            }
            _ => Ok(checkpoint),
        });
        checked.map_err(|cause| Error::BadCheckpoint(Box::new(cause)))
    }

    /// The chain's length, and the hash of its last record.
    pub(super) fn end_of(&self, chain: ChainKind) -> (u64, Digest) {
        match chain {
            ChainKind::Ledger => (self.seq, self.head_hash),
            ChainKind::Receipts => (self.receipts_seq, self.receipts_head_hash),
        }
    }
}
