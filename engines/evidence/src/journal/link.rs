//! A record that is both chained and signed, and the reading of a chain of them.

use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::{Book, Checkpoint};
use crate::{Digest, Error, PublicKey, Record, Verified, verify_signed};

#[derive(Serialize, Deserialize)]
pub struct Linked<T> {
    pub seq: u64,
    pub prev_hash: Digest,
    #[serde(flatten)]
    pub content: T,
}

impl<T: Record> Record for Linked<T> {
    const KIND: &'static str = T::KIND;
}

/// Checks that `record` is intact, signed by `signer`, and the one numbered `seq`.
pub fn verify_at<T: Record>(
    record: &Value,
    seq: u64,
    signer: PublicKey,
) -> Result<Verified<Linked<T>>, Error> {
    let record = verify_signed::<Linked<T>>(record)?;
    if record.signer() != signer {
        return Err(Error::ForeignSigner { expected: signer, found: record.signer() });
    }
    if record.seq != seq {
        return Err(Error::OutOfSequence { expected: seq, found: record.seq });
    }
    Ok(record)
}

pub fn bad_record(book: Book, seq: u64, cause: Error) -> Error {
    Error::BadRecord { book, seq, cause: Box::new(cause) }
}

/// Follows one chain from its start, and holds it to checkpoints.
pub struct Follower {
    book: Book,
    signer: PublicKey,
    marks: Vec<(u64, Digest)>,
    pub length: u64,
    head: Digest,
}

impl Follower {
    pub fn new<'a>(
        book: Book,
        signer: PublicKey,
        checkpoints: impl IntoIterator<Item = &'a Checkpoint>,
    ) -> Self {
        let marks = checkpoints.into_iter().map(|checkpoint| checkpoint.mark(book)).collect();
        Self { book, signer, marks, length: 0, head: Digest::ZERO }
    }

    /// `record` is what was read, or why nothing could be.
    pub fn next<T: Record>(&mut self, record: Result<Value, Error>) -> Result<T, Error> {
        let seq = self.length + 1;
        let bad = |cause| bad_record(self.book, seq, cause);
        let record =
            record.and_then(|record| verify_at::<T>(&record, seq, self.signer)).map_err(bad)?;
        if record.prev_hash != self.head {
            return Err(bad(Error::BrokenLink { expected: self.head, found: record.prev_hash }));
        }
        if self.marks.iter().any(|(due, hash)| *due == seq && *hash != record.record_hash()) {
            return Err(bad(Error::Rewritten));
        }
        (self.length, self.head) = (seq, record.record_hash());
        Ok(record.into_inner().content)
    }

    pub fn finish(&self) -> Result<(), Error> {
        match self.marks.iter().find(|(due, _)| *due > self.length) {
            Some(&(due, _)) => Err(Error::CutBack { book: self.book, length: self.length, due }),
            None => Ok(()),
        }
    }
}
