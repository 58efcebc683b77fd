//! A journal's file, read and edited behind the server's back with SQLite alone.

use std::fs;
use std::path::{Path, PathBuf};

use ed25519_dalek::SigningKey;
use ed25519_dalek::pkcs8::DecodePrivateKey;
use rusqlite::types::Value as Cell;
use rusqlite::{Connection, OpenFlags, Params};

use super::env::{DATA, ScenarioEnv};
use super::rules::{JOURNAL_BROKEN, JOURNAL_INCOMPLETE, SECRET_EXPOSED};
use super::signing::{self, Key};
use super::{ScenarioError, ScenarioResult, fail, fail_on};
use crate::checks::prelude::*;

/// What the documented schema starts with: `HLMK`, version 1.
const IDENTITY: (i64, i64) = (0x484C_4D4B, 1);

const KEY_FILE: &str = "ledger.pem";

/// A connection lasts no longer than one use: reading the file's bytes while one is open would
/// drop its locks.
pub struct Store(PathBuf);

impl From<rusqlite::Error> for ScenarioError {
    fn from(cause: rusqlite::Error) -> Self {
        Self::CannotSetUp(format!("its journal could not be worked on: {cause}"))
    }
}

impl Store {
    /// `None` unless the file is a journal in the documented schema.
    pub fn find(file: PathBuf) -> Option<Self> {
        let store = Self(file);
        let connection = store.connect(OpenFlags::SQLITE_OPEN_READ_ONLY).ok()?;
        let pragma = |name| connection.pragma_query_value(None, name, |row| row.get(0)).ok();
        ((pragma("application_id")?, pragma("user_version")?) == IDENTITY).then_some(store)
    }

    fn connect(&self, flags: OpenFlags) -> rusqlite::Result<Connection> {
        Connection::open_with_flags(&self.0, flags)
    }

    pub fn rows(&self, sql: &str, params: impl Params) -> ScenarioResult<Vec<Vec<Cell>>> {
        Ok(rows(&self.connect(OpenFlags::SQLITE_OPEN_READ_ONLY)?, sql, params)?)
    }

    /// Runs a statement that must change one row.
    pub fn edit(&self, sql: &str, params: impl Params) -> ScenarioResult {
        let count = self.connect(OpenFlags::SQLITE_OPEN_READ_WRITE)?.execute(sql, params)?;
        let problem = || format!("`{sql}` finds {count} rows, but should find 1");
        fail_on(&JOURNAL_INCOMPLETE, (count != 1).then(problem))
    }

    /// Runs statements that change its schema.
    pub fn alter(&self, sql: &str) -> ScenarioResult {
        Ok(self.connect(OpenFlags::SQLITE_OPEN_READ_WRITE)?.execute_batch(sql)?)
    }

    /// All that is in it, but for the receipts.
    pub fn state(&self) -> ScenarioResult<Vec<Vec<Cell>>> {
        let connection = self.connect(OpenFlags::SQLITE_OPEN_READ_ONLY)?;
        let tables = "SELECT name FROM sqlite_schema \
            WHERE type = 'table' AND name != 'receipts' ORDER BY name";
        let mut state = rows(&connection, tables, [])?;
        for table in state.clone().concat() {
            if let Cell::Text(table) = table {
                let everything = format!("SELECT * FROM \"{}\"", table.replace('"', "\"\""));
                state.extend(rows(&connection, &everything, [])?);
            }
        }
        Ok(state)
    }

    /// The records of `ledger` or `receipts` after the first `skipped`.
    pub fn records(&self, table: &str, skipped: usize) -> ScenarioResult<Vec<Value>> {
        let sql = format!("SELECT record FROM {table} ORDER BY seq LIMIT -1 OFFSET ?");
        let cells = self.rows(&sql, [skipped])?.concat();
        let parse = |cell| match cell {
            Cell::Text(text) => text.parse().unwrap_or_default(),
            _ => Value::Null,
        };
        Ok(cells.into_iter().map(parse).collect())
    }

    /// The ledger and the receipts, once each has been recomputed under the key that the file names.
    pub fn chains(&self) -> ScenarioResult<[Vec<Value>; 2]> {
        let signer = match self.rows("SELECT signer FROM meta", [])?.concat().pop() {
            Some(Cell::Text(signer)) => signer,
            _ => String::new(),
        };
        let chains = [self.records("ledger", 0)?, self.records("receipts", 0)?];
        let flaw = chains.iter().find_map(|chain| signing::break_in(chain, Some(&signer)));
        fail_on(&JOURNAL_BROKEN, flaw)?;
        Ok(chains)
    }

    pub fn receipt_count(&self) -> ScenarioResult<usize> {
        Ok(self.rows("SELECT seq FROM receipts", [])?.len())
    }

    /// The ledger and the receipts, once each has been recomputed and found to end at `checkpoint`.
    pub fn verified(&self, checkpoint: &Value) -> ScenarioResult<[Vec<Value>; 2]> {
        let [ledger, receipts] = [self.records("ledger", 0)?, self.records("receipts", 0)?];
        for (name, chain, prefix) in [("ledger", &ledger, ""), ("receipts", &receipts, "receipts_")]
        {
            if let Some(how) = signing::break_before(checkpoint, prefix, chain) {
                return fail(&JOURNAL_BROKEN, format!("in the table {name}, {how}"));
            }
        }
        Ok([ledger, receipts])
    }
}

fn rows(
    connection: &Connection,
    sql: &str,
    params: impl Params,
) -> rusqlite::Result<Vec<Vec<Cell>>> {
    let mut query = connection.prepare(sql)?;
    let columns = query.column_count();
    query.query_map(params, |row| (0..columns).map(|column| row.get(column)).collect())?.collect()
}

/// The key of the journal in `directory`, and the text of its file.
pub fn journal_key(env: &ScenarioEnv, directory: &str) -> ScenarioResult<(SigningKey, String)> {
    let pem = fs::read_to_string(env.path(DATA).join(directory).join(KEY_FILE))?;
    let key = SigningKey::from_pkcs8_pem(&pem).map_err(|_| {
        ScenarioError::CannotSetUp(format!("{KEY_FILE} holds no key that can be read"))
    })?;
    Ok((key, pem))
}

/// The owner's key, the key of the journal in each of `directories`, and `secrets` must be in no
/// answer so far, and in no file but their own.
pub fn keys_are_private(
    env: &mut ScenarioEnv,
    directories: &[&str],
    mut secrets: Vec<Vec<u8>>,
) -> ScenarioResult {
    let mut keys = vec![(SigningKey::from_bytes(&Key::Owner.secret()), Key::Owner.pem())];
    for directory in directories {
        keys.push(journal_key(env, directory)?);
    }
    for (key, pem) in keys {
        let bytes = key.to_bytes();
        let as_text = [hex::encode(bytes), hex::encode_upper(bytes), json!(bytes).to_string()];
        secrets.push(bytes.to_vec());
        secrets.extend(as_text.map(Vec::from));
        secrets.extend(pem.lines().filter(|line| line.len() > 40).map(Vec::from));
    }
    let answers = env.answers.concat();
    let in_answer =
        secrets.iter().any(|secret| memchr::memmem::find(answers.as_bytes(), secret).is_some());
    let file = file_holding(&env.path(DATA), &secrets, &[KEY_FILE, "seed"])?;
    let Some(place) = file.or(in_answer.then(|| "an answer".to_owned())) else { return Ok(()) };
    // The card must not show it too.
    env.answers.clear();
    fail(&SECRET_EXPOSED, format!("a private key or secret is in {place}"))
}

/// The name of a file beneath `directory` that holds one of `needles`, and is not `exempt`.
pub fn file_holding(
    directory: &Path,
    needles: &[Vec<u8>],
    exempt: &[&str],
) -> ScenarioResult<Option<String>> {
    for found in ignore::WalkBuilder::new(directory).standard_filters(false).build().flatten() {
        if found.file_type().is_some_and(|kind| kind.is_file())
            && !exempt.iter().any(|name| found.file_name() == *name)
        {
            let bytes = fs::read(found.path())?;
            if needles.iter().any(|needle| memchr::memmem::find(&bytes, needle).is_some()) {
                return Ok(Some(found.file_name().to_string_lossy().into_owned()));
            }
        }
    }
    Ok(None)
}
