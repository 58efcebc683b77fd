//! A record that is both chained and signed, and the reading of a chain of them.

use std::sync::LazyLock;
use std::thread::{Builder, available_parallelism, scope};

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

/// Records that are checked together: enough to keep the cores busy, in little memory.
pub struct Batch<I> {
    items: Vec<I>,
    bytes: usize,
}

impl<I> Default for Batch<I> {
    fn default() -> Self {
        Self { items: Vec::new(), bytes: 0 }
    }
}

impl<I> Batch<I> {
    /// Adds `item`, and says whether to work the batch off.
    pub fn is_full_with(&mut self, item: I, bytes: usize) -> bool {
        self.items.push(item);
        self.bytes += bytes;
        self.items.len() >= 256 || self.bytes >= 1 << 19
    }
}

/// A share whose thread cannot be started is done on this one.
fn on_all_cores<I: Sync, T: Send>(items: &[I], work: impl Fn(&I) -> T + Sync) -> Vec<T> {
    /// Less would not pay for a thread.
    const LEAST_SHARE: usize = 8;
    static CORES: LazyLock<usize> =
        LazyLock::new(|| available_parallelism().map_or(1, usize::from));
    let mut shares = items.chunks(items.len().div_ceil(*CORES).max(LEAST_SHARE));
    let all = |share: &[I]| share.iter().map(&work).collect::<Vec<T>>();
    scope(|scope| {
        let own = shares.next().unwrap_or_default();
        let others: Vec<_> = shares
            .map(|share| (share, Builder::new().spawn_scoped(scope, || all(share))))
            .collect();
        let mut done = all(own);
        for (share, thread) in others {
            done.extend(
                thread.ok().and_then(|thread| thread.join().ok()).unwrap_or_else(|| all(share)),
            );
        }
        done
    })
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

    /// Passes over records that are known to be good. `hash` gives the `record_hash` of one.
    pub fn skip(
        &mut self,
        length: u64,
        hash: impl Fn(u64) -> Result<Digest, Error>,
    ) -> Result<(), Error> {
        for (seq, due) in self.marks.iter().filter(|(seq, _)| (1..=length).contains(seq)) {
            if hash(*seq)? != *due {
                return Err(bad_record(self.book, *seq, Error::Rewritten));
            }
        }
        (self.length, self.head) = (length, hash(length)?);
        Ok(())
    }

    /// Empties `batch`. Its hashes and signatures are checked on all cores, and then its links in
    /// order, so the first bad record is the one that is named.
    pub fn follow<I: Sync, T: Record + Send>(
        &mut self,
        batch: &mut Batch<I>,
        read: impl Fn(&I) -> Result<Value, Error> + Sync,
        mut visit: impl FnMut(u64, I, T) -> Result<(), Error>,
    ) -> Result<(), Error> {
        let Batch { items, .. } = std::mem::take(batch);
        let numbered: Vec<(u64, &I)> = (self.length + 1..).zip(&items).collect();
        let checked =
            on_all_cores(&numbered, |(seq, item)| verify_at::<T>(&read(item)?, *seq, self.signer));
        for (item, record) in items.into_iter().zip(checked) {
            let content = self.next(record)?;
            visit(self.length, item, content)?;
        }
        Ok(())
    }

    fn next<T>(&mut self, record: Result<Verified<Linked<T>>, Error>) -> Result<T, Error> {
        let seq = self.length + 1;
        let bad = |cause| bad_record(self.book, seq, cause);
        let record = record.map_err(bad)?;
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
