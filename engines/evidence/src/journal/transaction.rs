use std::io::Write;
use std::marker::PhantomData;
use std::ops::ControlFlow;

use rusqlite::{Connection, OptionalExtension, Row};
use serde::Deserialize;
use serde_json::Value;

use super::link::{Linked, bad_record, verify_at};
use super::{Book, Checkpoint, Product};
use crate::document::decode_text;
use crate::{Digest, Error, PrivateKey, PublicKey, Record, Signed, Time, parse_document};

/// One view of a journal. Nothing that it wrote lasts unless it is [committed](Self::commit).
pub struct Transaction<'a, P> {
    sql: rusqlite::Transaction<'a>,
    key: &'a PrivateKey,
    now: Time,
    clock: &'static str,
    product: PhantomData<fn() -> P>,
}

fn bytes<'a>(row: &'a Row) -> rusqlite::Result<&'a [u8]> {
    Ok(row.get_ref("record")?.as_bytes()?)
}

impl<'a, P: Product> Transaction<'a, P> {
    pub(super) fn new(
        sql: rusqlite::Transaction<'a>,
        key: &'a PrivateKey,
        now: Time,
        clock: &'static str,
    ) -> Self {
        Self { sql, key, now, clock, product: PhantomData }
    }

    /// When it began.
    pub fn now(&self) -> Time {
        self.now
    }

    /// The connection, for the product's index tables.
    pub fn sql(&self) -> &Connection {
        &self.sql
    }

    /// The ledger's public key.
    pub fn signer(&self) -> PublicKey {
        self.key.public()
    }

    /// Signs `content` with the ledger's key.
    pub fn sign(&self, content: impl Record) -> Result<Value, Error> {
        Signed::json(content, self.key)
    }

    /// Makes all that was written durable.
    pub fn commit(self) -> Result<(), Error> {
        Ok(self.sql.commit()?)
    }

    /// The `seq` of `book`'s last record.
    pub fn length(&self, book: Book) -> Result<u64, Error> {
        let mut query =
            self.sql.prepare_cached(&format!("SELECT coalesce(max(seq), 0) FROM {book}"))?;
        Ok(query.query_row([], |row| row.get(0))?)
    }

    /// The hash that record `seq` claims to have.
    pub(super) fn stated_hash(&self, book: Book, seq: u64) -> Result<Option<Digest>, Error> {
        #[derive(Deserialize)]
        struct Stated {
            record_hash: Digest,
        }
        let stated = |text: Vec<u8>| serde_json::from_str::<Stated>(&decode_text(&text).ok()?).ok();
        Ok(match seq {
            0 => Some(Digest::ZERO),
            _ => self.text(book, seq)?.and_then(stated).map(|stated| stated.record_hash),
        })
    }

    /// Chains and signs `entry` as the ledger's next record.
    pub fn append(&self, entry: P::Entry) -> Result<(), Error> {
        self.push(Book::Ledger, entry).map(drop)
    }

    /// The same, and returns the text that was stored.
    pub fn append_as_text(&self, entry: P::Entry) -> Result<String, Error> {
        self.push(Book::Ledger, entry)
    }

    /// Chains and signs the next receipt.
    pub fn append_receipt(&self, receipt: P::Receipt) -> Result<(), Error> {
        self.push(Book::Receipts, receipt).map(drop)
    }

    fn push(&self, book: Book, content: impl Record) -> Result<String, Error> {
        let last = self.length(book)?;
        let prev_hash = self
            .stated_hash(book, last)?
            .ok_or_else(|| Error::Store(format!("{book} record {last} is corrupt")))?;
        let record = self.sign(Linked { seq: last + 1, prev_hash, content })?;
        let mut insert = self.sql.prepare_cached(&format!("INSERT INTO {book} VALUES (?, ?)"))?;
        let text =
            serde_json::to_string(&record).map_err(|cause| Error::Json(cause.to_string()))?;
        insert.execute((last + 1, &text))?;
        Ok(text)
    }

    /// A record as it is stored, unverified.
    pub fn text(&self, book: Book, seq: u64) -> Result<Option<Vec<u8>>, Error> {
        let mut query =
            self.sql.prepare_cached(&format!("SELECT record FROM {book} WHERE seq = ?"))?;
        Ok(query.query_row([seq], |row| bytes(row).map(<[u8]>::to_vec)).optional()?)
    }

    /// Checks the hash and signature of what is stored as ledger record `seq`.
    pub fn verify_entry(&self, seq: u64, text: &[u8]) -> Result<P::Entry, Error> {
        parse_document(text)
            .and_then(|record| verify_at(&record, seq, self.signer()))
            .map(|record| record.into_inner().content)
            .map_err(|cause| bad_record(Book::Ledger, seq, cause))
    }

    /// Hands `visit` each stored record after `after`, unverified, or all of them.
    pub fn each(
        &self,
        book: Book,
        after: Option<u64>,
        mut visit: impl FnMut(u64, &[u8]) -> Result<ControlFlow<()>, Error>,
    ) -> Result<(), Error> {
        let first = after
            .map_or(i64::MIN, |after| i64::try_from(after).unwrap_or(i64::MAX).saturating_add(1));
        let mut query = self.sql.prepare_cached(&format!(
            "SELECT seq, record FROM {book} WHERE seq >= ? ORDER BY seq"
        ))?;
        let mut rows = query.query([first])?;
        while let Some(row) = rows.next()? {
            if visit(row.get::<_, i64>(0)?.max(0).unsigned_abs(), bytes(row)?)?.is_break() {
                break;
            }
        }
        Ok(())
    }

    /// A signed [`Checkpoint`] of the chains as they are stored, whether or not they verify.
    pub fn checkpoint(&self) -> Result<Value, Error> {
        let (seq, receipts_seq) = (self.length(Book::Ledger)?, self.length(Book::Receipts)?);
        self.sign(Checkpoint {
            product: P::NAME.to_owned(),
            clock: self.clock.to_owned(),
            seq,
            head_hash: self.stated_hash(Book::Ledger, seq)?.unwrap_or(Digest::ZERO),
            receipts_seq,
            receipts_head_hash: self
                .stated_hash(Book::Receipts, receipts_seq)?
                .unwrap_or(Digest::ZERO),
        })
    }

    /// Streams JSON Lines: a checkpoint, the ledger, the receipts.
    pub fn export(&self, mut out: impl Write) -> Result<(), Error> {
        let failed =
            |cause: std::io::Error| Error::Output { kind: cause.kind(), cause: cause.to_string() };
        let mut line =
            |text: &[u8]| out.write_all(text).and_then(|()| out.write_all(b"\n")).map_err(failed);
        line(self.checkpoint()?.to_string().as_bytes())?;
        for book in [Book::Ledger, Book::Receipts] {
            self.each(book, None, |_, text| line(text).map(ControlFlow::Continue))?;
        }
        out.flush().map_err(failed)
    }
}
