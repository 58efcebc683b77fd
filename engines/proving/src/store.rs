//! The journal, and the tables that index it.

use std::io::Write;
use std::sync::Mutex;

use hallmark_evidence::journal::{ChainKind, Journal, JournalSchema, Transaction};
use hallmark_evidence::{Digest, Error, PublicKey, Time, locked, parse_document, random_id};
use rusqlite::{Params, Row};
use serde_json::Value;

use crate::grants::Usage;
use crate::records::{Change, Entry, Event, Receipt, SessionStep};
use crate::{Bench, Media, Refusal};

/// Proving's journal, for verifying an export of it.
pub struct Ledger;

impl JournalSchema for Ledger {
    const NAME: &'static str = "proving";
    const INDEX: &'static str = "
        CREATE TABLE sessions (session_id TEXT PRIMARY KEY, board_id TEXT NOT NULL, mandate_id TEXT NOT NULL,
            lease_expires_at TEXT NOT NULL, changing INTEGER NOT NULL DEFAULT 0, pack_id TEXT) STRICT;
        CREATE INDEX unsealed ON sessions (board_id) WHERE pack_id IS NULL;
        CREATE TABLE steps (session_id TEXT, step INTEGER, is_receipt INTEGER NOT NULL, seq INTEGER NOT NULL,
            PRIMARY KEY (session_id, step)) STRICT, WITHOUT ROWID;
        CREATE TABLE boards (board_id TEXT PRIMARY KEY, holder TEXT NOT NULL, unknown INTEGER NOT NULL) STRICT;
        CREATE TABLE usage (mandate_id TEXT PRIMARY KEY, sessions INTEGER NOT NULL, loads INTEGER NOT NULL,
            power_cycles INTEGER NOT NULL, read_bytes INTEGER NOT NULL, write_bytes INTEGER NOT NULL) STRICT;
        CREATE TABLE captures (seq INTEGER PRIMARY KEY, board_id TEXT NOT NULL, media TEXT NOT NULL,
            sha256 TEXT NOT NULL) STRICT;";
    type Entry = Entry;
    type Receipt = Receipt;
}

/// A session as the journal has it.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct SessionSummary {
    /// Its id.
    pub session_id: String,
    /// Its board.
    pub board_id: String,
    /// Its mandate.
    pub mandate_id: String,
    /// When its lease ends.
    pub lease_expires_at: Time,
    /// Whether it has an intent without an outcome.
    pub(crate) is_changing: bool,
    /// Its pack, once it is sealed.
    pub pack_id: Option<String>,
}

pub struct Store(Mutex<Journal<Ledger>>);

/// One transaction.
pub struct StoreTransaction<'a>(pub Transaction<'a, Ledger>);

impl Store {
    pub fn open(bench: &Bench) -> Result<Self, Refusal> {
        Ok(Self(Mutex::new(Journal::open(&bench.directory, bench.clock.clone())?)))
    }

    pub fn signer(&self) -> PublicKey {
        locked(&self.0).signer()
    }

    pub fn read<T>(
        &self,
        look: impl FnOnce(&StoreTransaction) -> Result<T, Refusal>,
    ) -> Result<T, Refusal> {
        look(&StoreTransaction(locked(&self.0).read()?))
    }

    /// All that `work` writes lasts, or none of it.
    pub fn write<T>(
        &self,
        work: impl FnOnce(&StoreTransaction) -> Result<T, Refusal>,
    ) -> Result<T, Refusal> {
        let mut journal = locked(&self.0);
        let tx = StoreTransaction(journal.write()?);
        let value = work(&tx)?;
        tx.0.commit()?;
        Ok(value)
    }

    pub fn export(&self, out: impl Write) -> Result<(), Error> {
        locked(&self.0).read()?.export(out)
    }
}

fn parsed<T: std::str::FromStr>(row: &Row, column: usize) -> rusqlite::Result<T> {
    let wrong = || rusqlite::Error::InvalidColumnIndex(column);
    row.get::<_, String>(column)?.parse().map_err(|_| wrong())
}

impl StoreTransaction<'_> {
    fn run(&self, sql: &str, params: impl Params) -> Result<(), Error> {
        self.0.sql().prepare_cached(sql)?.execute(params)?;
        Ok(())
    }

    fn rows<T>(
        &self,
        sql: &str,
        params: impl Params,
        read: impl FnMut(&Row) -> rusqlite::Result<T>,
    ) -> Result<Vec<T>, Refusal> {
        Ok(self.0.sql().prepare_cached(sql)?.query_map(params, read)?.collect::<Result<_, _>>()?)
    }

    fn next_place(&self, session: Option<&str>) -> Result<SessionStep, Refusal> {
        let Some(id) = session else { return Ok(SessionStep::default()) };
        let sql = "SELECT coalesce(max(step), 0) + 1 FROM steps WHERE session_id = ?";
        let step = self.rows(sql, [id], |row| row.get(0))?.pop();
        Ok(SessionStep { session_id: Some(id.to_owned()), step })
    }

    pub fn note(&self, session: Option<&str>, event: Event) -> Result<(), Refusal> {
        let entry = Entry { at: self.0.now(), place: self.next_place(session)?, event };
        self.index(self.0.length(ChainKind::Ledger)? + 1, &entry)?;
        Ok(self.0.append(entry).map(drop)?)
    }

    pub fn receipt(
        &self,
        session: Option<&str>,
        (agent, tool): (PublicKey, &str),
        refusal: Option<&Refusal>,
    ) -> Result<String, Refusal> {
        let (receipt_id, place) = (random_id("receipt")?, self.next_place(session)?);
        self.index_step(ChainKind::Receipts, self.0.length(ChainKind::Receipts)? + 1, &place)?;
        self.0.append_receipt(Receipt {
            receipt_id: receipt_id.clone(),
            at: self.0.now(),
            place,
            agent,
            tool: tool.to_owned(),
            refusal: refusal.cloned(),
        })?;
        Ok(receipt_id)
    }

    fn index_step(&self, chain: ChainKind, seq: u64, place: &SessionStep) -> Result<(), Error> {
        let SessionStep { session_id: Some(id), step } = place else { return Ok(()) };
        self.run(
            "INSERT INTO steps VALUES (?, ?, ?, ?)",
            (id, step, chain == ChainKind::Receipts, seq),
        )
    }

    fn index(&self, seq: u64, Entry { place, event, .. }: &Entry) -> Result<(), Error> {
        const UNKNOWN: &str = "UPDATE boards SET unknown = ?2 WHERE holder = ?1";
        const CHANGING: &str = "UPDATE sessions SET changing = ?2 WHERE session_id = ?1";
        self.index_step(ChainKind::Ledger, seq, place)?;
        let id = &place.session_id;
        match event {
            Event::Opened(opening) => {
                let board = &opening.board.board_id;
                self.run(
                    "INSERT INTO sessions (session_id, board_id, mandate_id, lease_expires_at) VALUES (?, ?, ?, ?)",
                    (id, board, &opening.mandate_id, opening.lease_expires_at.to_string()),
                )?;
                // Whoever takes over from a session that is not sealed cannot know what it did last.
                self.run(
                    "INSERT INTO boards VALUES (?1, ?2, 0) ON CONFLICT DO UPDATE SET holder = ?2, unknown = unknown
                        OR (SELECT pack_id IS NULL FROM sessions WHERE session_id = boards.holder)",
                    (board, id),
                )?;
            }
            Event::Attested { .. } => self.run(UNKNOWN, (id, false))?,
            Event::Gap(gap) if gap.kind.loses_the_board() => self.run(UNKNOWN, (id, true))?,
            Event::LeaseEnded { .. } => self.run(UNKNOWN, (id, true))?,
            Event::ClosedLate { session } => self.run(UNKNOWN, (session, false))?,
            Event::Intent(_) => self.run(CHANGING, (id, true))?,
            Event::Outcome { .. } => self.run(CHANGING, (id, false))?,
            Event::Sealed { pack_id, .. } => {
                self.run("UPDATE sessions SET pack_id = ?2 WHERE session_id = ?1", (id, pack_id))?;
            }
            _ => {}
        }
        if let Event::Intent(Change::Persist { capture, .. }) = event {
            self.run(
                "INSERT INTO captures SELECT ?, board_id, ?, ? FROM sessions WHERE session_id = ?",
                (seq, capture.media.to_string(), capture.sha256.to_string(), id),
            )?;
        }
        let cost @ Usage { sessions, loads, power_cycles, read_bytes, write_bytes } = event.cost();
        if cost == Usage::default() {
            return Ok(());
        }
        self.run(
            "INSERT INTO usage SELECT mandate_id, ?2, ?3, ?4, ?5, ?6 FROM sessions WHERE session_id = ?1
                ON CONFLICT DO UPDATE SET sessions = sessions + ?2, loads = loads + ?3,
                power_cycles = power_cycles + ?4, read_bytes = read_bytes + ?5, write_bytes = write_bytes + ?6",
            (id, sessions, loads, power_cycles, read_bytes, write_bytes),
        )
    }

    /// Rebuilds the tables from the records, which must verify. Returns the ledger's length.
    pub fn reindex(&self) -> Result<u64, Refusal> {
        for table in ["sessions", "steps", "boards", "usage", "captures"] {
            self.run(&format!("DELETE FROM {table}"), [])?;
        }
        self.0.verify_ledger(Default::default(), None, |seq, _, entry| self.index(seq, &entry))?;
        self.0.verify_receipts(Default::default(), None, |seq, _, it| {
            self.index_step(ChainKind::Receipts, seq, &it.place)
        })?;
        Ok(self.0.length(ChainKind::Ledger)?)
    }

    pub fn usage(&self, mandate_id: &str) -> Result<Usage, Refusal> {
        let read = |row: &Row| {
            let (sessions, loads, power_cycles, read_bytes, write_bytes) = row.try_into()?;
            Ok(Usage { sessions, loads, power_cycles, read_bytes, write_bytes })
        };
        let sql = "SELECT sessions, loads, power_cycles, read_bytes, write_bytes FROM usage WHERE mandate_id = ?";
        Ok(self.rows(sql, [mandate_id], read)?.pop().unwrap_or_default())
    }

    fn sessions_where(
        &self,
        condition: &str,
        params: impl Params,
    ) -> Result<Vec<SessionSummary>, Refusal> {
        let sql = format!("SELECT * FROM sessions WHERE {condition} ORDER BY rowid");
        self.rows(&sql, params, |row| {
            Ok(SessionSummary {
                session_id: row.get(0)?,
                board_id: row.get(1)?,
                mandate_id: row.get(2)?,
                lease_expires_at: parsed(row, 3)?,
                is_changing: row.get(4)?,
                pack_id: row.get(5)?,
            })
        })
    }

    pub fn sessions(&self) -> Result<Vec<SessionSummary>, Refusal> {
        self.sessions_where("true", [])
    }

    /// The last `count` of a mandate's sessions.
    pub fn sessions_under(
        &self,
        mandate_id: &str,
        count: u64,
    ) -> Result<Vec<SessionSummary>, Refusal> {
        let condition = "rowid IN (SELECT rowid FROM sessions WHERE mandate_id = ? ORDER BY rowid DESC LIMIT ?)";
        self.sessions_where(condition, (mandate_id, count))
    }

    pub fn unsealed(&self) -> Result<Vec<SessionSummary>, Refusal> {
        self.sessions_where("pack_id IS NULL", [])
    }

    /// `None` if it is unknown or sealed.
    pub fn open_session(&self, id: &str) -> Result<Option<SessionSummary>, Refusal> {
        Ok(self.sessions_where("session_id = ? AND pack_id IS NULL", [id])?.pop())
    }

    /// The last session to have leased the board, unless it is sealed.
    pub fn holder(&self, board_id: &str) -> Result<Option<SessionSummary>, Refusal> {
        let condition =
            "pack_id IS NULL AND session_id = (SELECT holder FROM boards WHERE board_id = ?)";
        Ok(self.sessions_where(condition, [board_id])?.pop())
    }

    pub fn is_unknown(&self, board_id: &str) -> Result<bool, Refusal> {
        let sql = "SELECT unknown FROM boards WHERE board_id = ?";
        Ok(self.rows(sql, [board_id], |row| row.get(0))?.pop().unwrap_or(false))
    }

    /// What persistent writes to the board replaced, the latest first.
    pub fn captures(&self, board_id: &str) -> Result<Vec<(Media, Digest)>, Refusal> {
        let sql = "SELECT media, sha256 FROM captures WHERE board_id = ? ORDER BY seq DESC";
        self.rows(sql, [board_id], |row| Ok((parsed(row, 0)?, parsed(row, 1)?)))
    }

    /// A session's records as they are stored, unverified.
    pub fn records(&self, session: &str) -> Result<Vec<Value>, Refusal> {
        let sql = "SELECT is_receipt, seq FROM steps WHERE session_id = ? ORDER BY step";
        let places: Vec<(bool, u64)> = self.rows(sql, [session], |row| row.try_into())?;
        let read = |(is_receipt, seq)| {
            let chain = if is_receipt { ChainKind::Receipts } else { ChainKind::Ledger };
            Ok(parse_document(&self.0.text(chain, seq)?.unwrap_or_default())?)
        };
        places.into_iter().map(read).collect()
    }
}
