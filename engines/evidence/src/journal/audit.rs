//! Verifies a stored chain, and knows again what it has verified.

use std::ops::ControlFlow;

use sha2::{Digest as _, Sha256};

use super::link::{bad_record, verify_chain};
use super::transaction::stored;
use super::{ChainKind, Checkpoint, JournalSchema, Transaction};
use crate::{Digest, Error, Record, parse_document};

/// The start of a chain, all of whose hashes, links and signatures were found good. While the stored
/// bytes have the same digest they still are, so a later audit need only hash them.
#[derive(Clone, Default)]
pub struct Audited {
    length: u64,
    bytes: Sha256,
}

impl Audited {
    fn add(&mut self, seq: u64, text: &[u8]) {
        self.length += 1;
        self.bytes.update([seq, text.len() as u64].map(u64::to_le_bytes).as_flattened());
        self.bytes.update(text);
    }
}

/// What is known of a chain as this transaction sees it. By default, nothing.
#[derive(Default)]
pub struct Confirmed(Audited);

impl Confirmed {
    /// Whether nothing is known, so that an audit starts at the first record.
    pub fn is_empty(&self) -> bool {
        self.0.length == 0
    }
}

impl<P: JournalSchema> Transaction<'_, P> {
    /// Reads and hashes the records that are `known`. If any byte has changed, nothing is known.
    pub fn confirm(&self, chain: ChainKind, known: Audited) -> Result<Confirmed, Error> {
        let mut now = Audited::default();
        self.each(chain, None, |seq, text| {
            if now.length == known.length {
                return Ok(ControlFlow::Break(()));
            }
            now.add(seq, text);
            Ok(ControlFlow::Continue(()))
        })?;
        let is_same = now.bytes.finalize() == known.bytes.clone().finalize();
        Ok(Confirmed(if is_same { known } else { Audited::default() }))
    }

    /// Verifies the ledger past what is `known`, and that it extends `earlier`. `visit` gets each
    /// such record that is good, with its text.
    pub fn verify_ledger(
        &self,
        known: Confirmed,
        earlier: Option<&Checkpoint>,
        visit: impl FnMut(u64, Vec<u8>, P::Entry) -> Result<(), Error>,
    ) -> Result<Audited, Error> {
        self.verify(ChainKind::Ledger, known, earlier, visit)
    }

    /// The same for the receipts.
    pub fn verify_receipts(
        &self,
        known: Confirmed,
        earlier: Option<&Checkpoint>,
        visit: impl FnMut(u64, Vec<u8>, P::Receipt) -> Result<(), Error>,
    ) -> Result<Audited, Error> {
        self.verify(ChainKind::Receipts, known, earlier, visit)
    }

    fn verify<T: Record + Send>(
        &self,
        chain: ChainKind,
        Confirmed(mut known): Confirmed,
        earlier: Option<&Checkpoint>,
        mut visit: impl FnMut(u64, Vec<u8>, T) -> Result<(), Error>,
    ) -> Result<Audited, Error> {
        let hash_at = |seq| Ok::<_, Error>(self.stated_hash(chain, seq)?.unwrap_or(Digest::ZERO));
        if let Some((seq, due)) = earlier.map(|checkpoint| checkpoint.end_of(chain))
            && (1..=known.length).contains(&seq)
            && hash_at(seq)? != due
        {
            return Err(bad_record(chain, seq, Error::Rewritten));
        }
        let start = (known.length, hash_at(known.length)?);
        let sql = format!("SELECT seq, record FROM {chain} ORDER BY seq LIMIT -1 OFFSET ?");
        let mut query = self.sql().prepare(&sql)?;
        let records = query.query_and_then([known.length], |row| {
            Ok(stored(row).map(|(seq, text)| (seq, text.to_vec()))?)
        })?;
        let visit = |seq, text: Vec<u8>, content| {
            known.add(seq, &text);
            visit(seq, text, content)
        };
        verify_chain(
            chain,
            self.signer(),
            start,
            earlier.as_slice(),
            records,
            parse_document,
            visit,
        )?;
        Ok(known)
    }
}
