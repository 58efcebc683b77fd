use std::io::Write;
use std::marker::PhantomData;
use std::ops::ControlFlow;

use rusqlite::{Connection, OptionalExtension, Row};
use serde::Deserialize;
use serde_json::Value;

use super::link::{Linked, bad_record, verify_at};
use super::sql::SqlTransaction;
use super::turns::Turn;
use super::{ChainKind, Checkpoint, JournalSchema};
use crate::{
    Digest, Error, PrivateKey, PublicKey, Record, Time, decode_text, fault, parse_document, sign,
};

/// One view of a journal. Nothing that it wrote lasts unless it is [committed](Self::commit).
pub struct Transaction<'a, P> {
    pub(super) sql: SqlTransaction<'a>,
    /// After `sql`, so that it is held until that has been committed or rolled back.
    pub(super) _turn: Option<Turn<'a>>,
    pub(super) key: &'a PrivateKey,
    pub(super) now: Time,
    pub(super) clock: &'static str,
    pub(super) schema: PhantomData<fn() -> P>,
}

/// A stored record's `seq` and text.
pub(super) fn stored<'a>(row: &'a Row) -> rusqlite::Result<(u64, &'a [u8])> {
    Ok((row.get::<_, i64>(0)?.max(0).unsigned_abs(), row.get_ref(1)?.as_bytes()?))
}

fn stated_hash(record: &[u8]) -> Option<Digest> {
    #[derive(Deserialize)]
    struct Stated {
        record_hash: Digest,
    }
    Some(serde_json::from_str::<Stated>(&decode_text(record).ok()?).ok()?.record_hash)
}

impl<P: JournalSchema> Transaction<'_, P> {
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
        sign(&content, self.key)
    }

    /// Makes all that was written durable.
    pub fn commit(self) -> Result<(), Error> {
        Ok(self.sql.commit()?)
    }

    /// The `seq` of `chain`'s last record.
    pub fn length(&self, chain: ChainKind) -> Result<u64, Error> {
        let mut query =
            self.sql.prepare_cached(&format!("SELECT coalesce(max(seq), 0) FROM {chain}"))?;
        Ok(query.query_row([], |row| row.get(0))?)
    }

    /// The hash that record `seq` claims to have.
    pub(super) fn stated_hash(&self, chain: ChainKind, seq: u64) -> Result<Option<Digest>, Error> {
        Ok(match seq {
            0 => Some(Digest::ZERO),
            _ => self.text(chain, seq)?.and_then(|text| stated_hash(&text)),
        })
    }

    /// Chains and signs `entry` as the ledger's next record, and returns the text that was stored.
    pub fn append(&self, entry: P::Entry) -> Result<String, Error> {
        self.push(ChainKind::Ledger, entry)
    }

    /// Chains and signs the next receipt.
    pub fn append_receipt(&self, receipt: P::Receipt) -> Result<(), Error> {
        self.push(ChainKind::Receipts, receipt).map(drop)
    }

    fn push(&self, chain: ChainKind, content: impl Record) -> Result<String, Error> {
        let sql = format!("SELECT seq, record FROM {chain} ORDER BY seq DESC LIMIT 1");
        let head = |row: &Row| stored(row).map(|(seq, text)| (seq, stated_hash(text)));
        let head = self.sql.prepare_cached(&sql)?.query_row([], head).optional()?;
        let (last, prev_hash) = head.unwrap_or((0, Some(Digest::ZERO)));
        let prev_hash =
            prev_hash.ok_or_else(|| Error::Store(format!("{chain} record {last} is corrupt")))?;
        fault!(DoesNotChainReceipts if chain == ChainKind::Receipts =>
            let prev_hash = Digest::ZERO);
        let record = self.sign(Linked { seq: last + 1, prev_hash, content })?;
        let mut insert = self.sql.prepare_cached(&format!("INSERT INTO {chain} VALUES (?, ?)"))?;
        let text = serde_json::to_string(&record).map_err(Error::json)?;
        insert.execute((last + 1, &text))?;
        Ok(text)
    }

    /// A record as it is stored, unverified.
    pub fn text(&self, chain: ChainKind, seq: u64) -> Result<Option<Vec<u8>>, Error> {
        let sql = format!("SELECT seq, record FROM {chain} WHERE seq = ?");
        let text = |row: &Row| Ok(stored(row)?.1.to_vec());
        Ok(self.sql.prepare_cached(&sql)?.query_row([seq], text).optional()?)
    }

    /// Checks the hash and signature of what is stored as ledger record `seq`.
    pub fn verify_entry(&self, seq: u64, text: &[u8]) -> Result<P::Entry, Error> {
        parse_document(text)
            .and_then(|record| verify_at(&record, seq, self.signer()))
            .map(|record| record.into_inner().content)
            .map_err(|cause| bad_record(ChainKind::Ledger, seq, cause))
    }

    /// Hands `visit` each stored record after `after`, unverified, or all of them.
    pub fn each(
        &self,
        chain: ChainKind,
        after: Option<u64>,
        mut visit: impl FnMut(u64, &[u8]) -> Result<ControlFlow<()>, Error>,
    ) -> Result<(), Error> {
        let first = after
            .map_or(i64::MIN, |after| i64::try_from(after).unwrap_or(i64::MAX).saturating_add(1));
        let sql = format!("SELECT seq, record FROM {chain} WHERE seq >= ? ORDER BY seq");
        let mut query = self.sql.prepare_cached(&sql)?;
        let mut rows = query.query([first])?;
        while let Some(row) = rows.next()? {
            let (seq, text) = stored(row)?;
            if visit(seq, text)?.is_break() {
                break;
            }
        }
        Ok(())
    }

    /// A signed [`Checkpoint`] of the chains as they are stored, whether or not they verify.
    pub fn checkpoint(&self) -> Result<Value, Error> {
        let (seq, receipts_seq) =
            (self.length(ChainKind::Ledger)?, self.length(ChainKind::Receipts)?);
        let head =
            |chain, seq| self.stated_hash(chain, seq).map(|hash| hash.unwrap_or(Digest::ZERO));
        self.sign(Checkpoint {
            product: P::NAME.to_owned(),
            clock: self.clock.to_owned(),
            seq,
            head_hash: head(ChainKind::Ledger, seq)?,
            receipts_seq,
            receipts_head_hash: head(ChainKind::Receipts, receipts_seq)?,
        })
    }

    /// Streams JSON Lines: a checkpoint, the ledger, the receipts.
    pub fn export(&self, mut out: impl Write) -> Result<(), Error> {
        let failed = |cause: std::io::Error| Error::Output(cause.to_string());
        let mut line =
            |text: &[u8]| out.write_all(text).and_then(|()| out.write_all(b"\n")).map_err(failed);
        line(self.checkpoint()?.to_string().as_bytes())?;
        for chain in [ChainKind::Ledger, ChainKind::Receipts] {
            self.each(chain, None, |_, text| line(text).map(ControlFlow::Continue))?;
        }
        out.flush().map_err(failed)
    }
}
