//! The index of what each node of a gateway's tree has used, together with its descendants.

use hallmark_evidence::{Error, Time};

use crate::index::{Index, parsed};
use crate::rules::is_in_window;

pub const TABLE: &str = "accounts";

/// A ledger gets it with its first gateway, so that one which was stored without it needs no change.
const SCHEMA: &str = "
    CREATE TABLE IF NOT EXISTS accounts (
        seq INTEGER PRIMARY KEY,
        spent INTEGER NOT NULL DEFAULT 0,
        window_start TEXT NOT NULL,
        spawned_in_window INTEGER NOT NULL DEFAULT 0
    ) STRICT";

/// The spawns beneath a node in its present rate window.
pub struct Window {
    pub start: Time,
    pub spawned: u64,
}

fn missing(seq: u64) -> Error {
    Error::Store(format!("the index has no account for record {seq}; run `hallmark span reindex`"))
}

impl Index<'_> {
    pub fn has_accounts(self) -> Result<bool, Error> {
        Ok(self.0.table_exists(None, TABLE)?)
    }

    pub fn open_account(self, seq: u64, now: Time) -> Result<(), Error> {
        self.run(SCHEMA, [])?;
        self.run("INSERT INTO accounts (seq, window_start) VALUES (?, ?)", (seq, now.to_string()))
    }

    pub fn spent(self, seq: u64) -> Result<u64, Error> {
        let spent =
            self.one("SELECT spent FROM accounts WHERE seq = ?", [seq], |row| row.get(0))?;
        spent.ok_or_else(|| missing(seq))
    }

    pub fn add_spent(self, mut seqs: impl Iterator<Item = u64>, cost: u64) -> Result<(), Error> {
        let mut add =
            self.0.prepare_cached("UPDATE accounts SET spent = spent + ? WHERE seq = ?")?;
        Ok(seqs.try_for_each(|seq| add.execute((cost, seq)).map(drop))?)
    }

    /// A window that has run its `length` in seconds gives way to one that starts `now`.
    pub fn window(self, seq: u64, length: u64, now: Time) -> Result<Window, Error> {
        let stored = self.one("SELECT * FROM accounts WHERE seq = ?", [seq], |row| {
            let start = parsed(row, "window_start", str::parse)?;
            Ok(Window { start, spawned: row.get("spawned_in_window")? })
        })?;
        let stored = stored.ok_or_else(|| missing(seq))?;
        Ok(if is_in_window(stored.start, length, now) {
            stored
        } else {
            Window { start: now, spawned: 0 }
        })
    }

    pub fn count_spawn(self, seq: u64, length: u64, now: Time) -> Result<(), Error> {
        let Window { start, spawned } = self.window(seq, length, now)?;
        let sql = "UPDATE accounts SET window_start = ?, spawned_in_window = ? WHERE seq = ?";
        self.run(sql, (start.to_string(), spawned + 1, seq))
    }
}
