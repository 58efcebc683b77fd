//! A product's state: two append-only chains of signed records in one SQLite file.
//!
//! The chains are the truth, and a product's other tables are an index of them. Several processes
//! may share a directory. This module is for Hallmark's engines; a reader of their exports needs
//! only [`Export`].

mod audit;
mod checkpoint;
mod directory;
mod export;
mod link;
mod reserve;
mod sql;
mod transaction;
mod turns;
mod wal;

use std::marker::PhantomData;
use std::path::Path;

pub use crate::record::{ChainKind, verify_kind};
use crate::{Clock, Error, PublicKey, Record, Time};
pub use audit::{Audited, Confirmed};
pub use checkpoint::Checkpoint;
use directory::Directory;
pub use directory::keep_statements;
pub use directory::lend_key;
pub use export::Export;
use sql::SqlTransaction;
pub use transaction::Transaction;

/// What one product keeps in its journal.
pub trait JournalSchema {
    /// Such as `span`. The file is `NAME.sqlite`.
    const NAME: &'static str;
    /// The SQL that creates its index tables.
    const INDEX: &'static str;
    /// Whether its revocations are records, which need disk space to be held back for them.
    const KEEPS_A_RESERVE: bool = false;
    /// A record of its ledger.
    type Entry: Record + Send;
    /// One of its receipts.
    type Receipt: Record + Send;
}

/// An open data directory.
pub struct Journal<P> {
    directory: Directory,
    clock: Clock,
    schema: PhantomData<fn() -> P>,
}

/// Two from one [`Journal`] are equal only if no other connection committed between them, to any
/// table. The journal's own commits do not change it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Revision(i64);

#[derive(Clone, Copy, PartialEq)]
enum Purpose {
    Read,
    Write,
    WriteInTheReserve,
}

impl<P: JournalSchema> Journal<P> {
    /// Opens the journal in `path`, and makes the directory, the journal and its key if need be.
    pub fn open(path: &Path, clock: Clock) -> Result<Self, Error> {
        clock.now()?;
        let directory = Directory::open(path, P::NAME, P::INDEX, &clock)?;
        Ok(Self { directory, clock, schema: PhantomData })
    }

    /// Whether `path` holds a journal of this product, or the key of one that was lost.
    pub fn exists(path: &Path) -> bool {
        directory::file(path, P::NAME).exists() || path.join(directory::KEY).exists()
    }

    /// The key that signs its records.
    pub fn signer(&self) -> PublicKey {
        self.directory.key.public()
    }

    /// Where the store stands, and the time, for a fraction of the cost of a snapshot.
    pub fn revision(&self) -> Result<(Revision, Time), Error> {
        self.directory.check_in_place()?;
        let mut query = self.directory.connection.prepare_cached("PRAGMA data_version")?;
        Ok((Revision(query.query_row([], |row| row.get(0))?), self.clock.now()?))
    }

    /// A snapshot, which holds up no writer.
    pub fn read(&mut self) -> Result<Transaction<'_, P>, Error> {
        self.begin(Purpose::Read)
    }

    /// The sole right to write, once other processes have finished.
    pub fn write(&mut self) -> Result<Transaction<'_, P>, Error> {
        self.begin(Purpose::Write)
    }

    /// The same for a revocation that did not fit, with the disk space that was held back for it.
    /// Other writes then fail until there is room to hold it back again.
    pub fn write_in_the_reserve(&mut self) -> Result<Transaction<'_, P>, Error> {
        self.begin(Purpose::WriteInTheReserve)
    }

    fn begin(&mut self, purpose: Purpose) -> Result<Transaction<'_, P>, Error> {
        self.directory.check_in_place()?;
        let Directory { connection, key, turns, file, .. } = &mut self.directory;
        let (turn, sql) = match purpose {
            Purpose::Read => (None, SqlTransaction::read(connection)?),
            _ => (Some(turns.take()?), SqlTransaction::write(connection)?),
        };
        // A write to a file that is read-only will fail, and must leave the directory as it was.
        let has_a_reserve = P::KEEPS_A_RESERVE && !sql.is_readonly(rusqlite::MAIN_DB)?;
        if has_a_reserve && purpose == Purpose::WriteInTheReserve {
            reserve::release(file);
        } else if has_a_reserve && purpose == Purpose::Write {
            let pages: u64 =
                sql.prepare_cached("PRAGMA page_count")?.query_row([], |row| row.get(0))?;
            reserve::keep(file, pages * directory::PAGE).map_err(|cause| {
                Error::Store(format!("no room can be held back for a revocation: {cause}"))
            })?;
        }
        // After the wait for the lock, so that records are in the order of their times.
        let now = self.clock.now()?;
        Ok(Transaction {
            sql,
            _turn: turn,
            key,
            now,
            clock: self.clock.kind(),
            schema: PhantomData,
        })
    }
}
