//! Verifies a stored chain, on every core, and knows again what it has verified.

use std::marker::PhantomData;
use std::ops::ControlFlow;

use sha2::{Digest as _, Sha256};

use super::link::{Batch, Follower, bad_record};
use super::{Book, Checkpoint, Product, Transaction};
use crate::{Digest, Error, Record, parse_document};

/// The start of a chain, all of whose hashes, links and signatures were found good. While the stored
/// bytes have the same digest they still are, so a later audit need only hash them.
#[derive(Clone, Default)]
pub struct Audited {
    length: u64,
    bytes: Sha256,
}

impl Audited {
    fn is_empty(&self) -> bool {
        self.length == 0
    }

    fn take(&mut self, seq: u64, text: &[u8]) {
        self.length += 1;
        self.bytes.update([seq, text.len() as u64].map(u64::to_le_bytes).as_flattened());
        self.bytes.update(text);
    }
}

/// What is known of a chain as one transaction sees it. By default, nothing.
#[derive(Default)]
pub struct Confirmed<'t>(Audited, PhantomData<&'t ()>);

impl Confirmed<'_> {
    /// Whether nothing is known, so that an audit starts at the first record.
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }
}

impl<P: Product> Transaction<'_, P> {
    /// Reads and hashes the records that are `known`. If any byte has changed, nothing is known.
    pub fn confirm(&self, book: Book, known: Audited) -> Result<Confirmed<'_>, Error> {
        let mut stored = Audited::default();
        if !known.is_empty() {
            self.each(book, None, |seq, text| {
                stored.take(seq, text);
                Ok(if stored.length < known.length {
                    ControlFlow::Continue(())
                } else {
                    ControlFlow::Break(())
                })
            })?;
        }
        let is_same = stored.bytes.finalize() == known.bytes.clone().finalize();
        Ok(Confirmed(if is_same { known } else { Audited::default() }, PhantomData))
    }

    /// Verifies the ledger past what is `known`, and that it extends `earlier`. `visit` gets each
    /// such record that is good, with its text.
    pub fn verify_ledger(
        &self,
        known: Confirmed,
        earlier: Option<&Checkpoint>,
        visit: impl FnMut(u64, Vec<u8>, P::Entry) -> Result<(), Error>,
    ) -> Result<Audited, Error> {
        self.verify(Book::Ledger, known.0, earlier, visit)
    }

    /// The same for the receipts.
    pub fn verify_receipts(
        &self,
        known: Confirmed,
        earlier: Option<&Checkpoint>,
    ) -> Result<Audited, Error> {
        self.verify(Book::Receipts, known.0, earlier, |_, _, _: P::Receipt| Ok(()))
    }

    fn verify<T: Record + Send>(
        &self,
        book: Book,
        mut known: Audited,
        earlier: Option<&Checkpoint>,
        mut visit: impl FnMut(u64, Vec<u8>, T) -> Result<(), Error>,
    ) -> Result<Audited, Error> {
        let mut chain = Follower::new(book, self.signer(), earlier);
        chain.skip(known.length, |seq| Ok(self.stated_hash(book, seq)?.unwrap_or(Digest::ZERO)))?;
        let (after, mut batch) = ((!known.is_empty()).then_some(known.length), Batch::default());
        let mut work_off = |batch: &mut Batch<(u64, Vec<u8>)>| {
            chain.follow(
                batch,
                |(_, text)| parse_document(text),
                |due, (seq, text), content| {
                    if seq != due {
                        return Err(bad_record(
                            book,
                            due,
                            Error::OutOfSequence { expected: due, found: seq },
                        ));
                    }
                    known.take(seq, &text);
                    visit(seq, text, content)
                },
            )
        };
        self.each(book, after, |seq, text| {
            if batch.is_full_with((seq, text.to_vec()), text.len()) {
                work_off(&mut batch)?;
            }
            Ok(ControlFlow::Continue(()))
        })?;
        work_off(&mut batch)?;
        chain.finish().map(|()| known)
    }
}
