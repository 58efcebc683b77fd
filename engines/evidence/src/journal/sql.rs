//! SQLite's transaction. Rusqlite's own has `BEGIN` and `COMMIT` parsed anew each time.

use std::ops::Deref;

use rusqlite::{Connection, Result};

/// It is rolled back if it is dropped before its commit.
pub struct SqlTransaction<'a>(&'a mut Connection);

impl<'a> SqlTransaction<'a> {
    pub fn read(connection: &'a mut Connection) -> Result<Self> {
        run(connection, "BEGIN DEFERRED").map(|()| Self(connection))
    }

    pub fn write(connection: &'a mut Connection) -> Result<Self> {
        run(connection, "BEGIN IMMEDIATE").map(|()| Self(connection))
    }

    pub fn commit(self) -> Result<()> {
        run(&self, "COMMIT")
    }
}

fn run(connection: &Connection, statement: &str) -> Result<()> {
    connection.prepare_cached(statement)?.raw_execute().map(drop)
}

impl Deref for SqlTransaction<'_> {
    type Target = Connection;

    fn deref(&self) -> &Connection {
        self.0
    }
}

impl Drop for SqlTransaction<'_> {
    fn drop(&mut self) {
        if !self.is_autocommit() {
            run(self, "ROLLBACK").ok();
        }
    }
}
