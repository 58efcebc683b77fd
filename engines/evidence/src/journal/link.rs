//! A record that is both chained and signed, and the reading of a chain of them.

use std::sync::LazyLock;
use std::thread::{Builder, available_parallelism, scope};

use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::{ChainKind, Checkpoint};
use crate::{Digest, Error, PublicKey, Record, Verified, fault, verify_signed};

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
    if record.signer() != signer && !fault!(TakesAnySignerForTheLedger) {
        return Err(Error::ForeignSigner { expected: signer, found: record.signer() });
    }
    if record.seq != seq {
        return Err(Error::OutOfSequence { expected: seq, found: record.seq });
    }
    Ok(record)
}

pub fn bad_record(chain: ChainKind, seq: u64, cause: Error) -> Error {
    Error::BadRecord { chain, seq, cause: Box::new(cause) }
}

/// A record's text with the `seq` that it is stored under, or why no more can be read.
pub type Stored = Result<(u64, Vec<u8>), Error>;

/// Records that are checked together: enough to keep the cores busy, in little memory.
fn next_batch(records: &mut impl Iterator<Item = Stored>) -> Vec<Stored> {
    let (mut batch, mut bytes) = (Vec::new(), 0);
    while batch.len() < 256 && bytes < 1 << 19 && batch.last().is_none_or(Result::is_ok) {
        let Some(record) = records.next() else { break };
        bytes += record.as_ref().map_or(0, |(_, text)| text.len());
        batch.push(record);
    }
    batch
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
        let spawn = |share| (share, Builder::new().spawn_scoped(scope, move || all(share)));
        let others: Vec<_> = shares.map(spawn).collect();
        let mut done = all(own);
        for (share, thread) in others {
            let result = thread.ok().and_then(|thread| thread.join().ok());
            done.extend(result.unwrap_or_else(|| all(share)));
        }
        done
    })
}

/// Verifies the `records` that follow a good start of a chain, which has this `length` and `head`,
/// and holds them to `checkpoints`. `visit` gets each good record.
///
/// Hashes and signatures are checked on all cores, and then links in order, so the first bad record
/// is the one that is named.
pub fn verify_chain<T: Record + Send>(
    chain: ChainKind,
    signer: PublicKey,
    (mut length, mut head): (u64, Digest),
    checkpoints: &[&Checkpoint],
    mut records: impl Iterator<Item = Stored>,
    parse: fn(&[u8]) -> Result<Value, Error>,
    mut visit: impl FnMut(u64, Vec<u8>, T) -> Result<(), Error>,
) -> Result<(), Error> {
    let ends: Vec<(u64, Digest)> = checkpoints.iter().map(|one| one.end_of(chain)).collect();
    for batch in
        std::iter::repeat_with(|| next_batch(&mut records)).take_while(|next| !next.is_empty())
    {
        let numbered: Vec<(u64, &Stored)> = (length + 1..).zip(&batch).collect();
        let checked = on_all_cores(&numbered, |(seq, stored)| {
            let (_, text) = stored.as_ref().map_err(Error::clone)?;
            verify_at::<T>(&parse(text)?, *seq, signer)
        });
        for (stored, record) in batch.into_iter().zip(checked) {
            let (seq, (stored_seq, text)) = (length + 1, stored?);
            let bad = |cause| bad_record(chain, seq, cause);
            let record = record.map_err(bad)?;
            if record.prev_hash != head && !fault!(TakesAnySignerForTheLedger) {
                return Err(bad(Error::BrokenLink { expected: head, found: record.prev_hash }));
            }
            (length, head) = (seq, record.record_hash());
            let is_rewritten = ends.iter().any(|(due, hash)| *due == seq && *hash != head);
            if is_rewritten && !fault!(ComparesOnlyACheckpointsLength) {
                return Err(bad(Error::Rewritten));
            }
            if stored_seq != seq {
                return Err(bad(Error::OutOfSequence { expected: seq, found: stored_seq }));
            }
            visit(seq, text, record.into_inner().content)?;
        }
    }
    let beyond = ends.into_iter().find(|(due, _)| *due > length);
    beyond.map_or(Ok(()), |(due, _)| Err(Error::CutBack { chain, length, due }))
}
