//! Opens a data directory: its SQLite file, its key, and what binds the two.

use std::fs::{DirBuilder, File};
use std::io::{self, Write};
use std::os::unix::fs::{DirBuilderExt, MetadataExt, OpenOptionsExt};
use std::path::{Path, PathBuf};

use rusqlite::config::DbConfig;
use rusqlite::{Connection, OpenFlags};

use super::reserve;
use super::turns::{self, Turns};
use super::wal::has_lost_commits;
use crate::{Clock, Error, PrivateKey, fault};

/// `HLMK`, which tells our files from other SQLite files.
const APPLICATION_ID: u32 = 0x484C_4D4B;
const FORMAT_VERSION: u32 = 1;
pub const PAGE: u64 = 4_096;

const SCHEMA: &str = "
    CREATE TABLE meta (product TEXT NOT NULL, clock TEXT NOT NULL, signer TEXT NOT NULL) STRICT;
    CREATE TABLE ledger (seq INTEGER PRIMARY KEY, record TEXT NOT NULL) STRICT;
    CREATE TABLE receipts (seq INTEGER PRIMARY KEY, record TEXT NOT NULL) STRICT;";

pub struct Directory {
    pub connection: Connection,
    pub key: PrivateKey,
    pub turns: Turns,
    pub file: PathBuf,
    identity: (u64, u64),
}

/// The file of the key that signs the records.
pub const KEY: &str = "ledger.pem";

pub fn file(directory: &Path, product: &str) -> PathBuf {
    fault!(NamesItsFileOtherwise => return directory.join("state.db"));
    directory.join(format!("{product}.sqlite"))
}

fn identity(file: &Path) -> io::Result<(u64, u64)> {
    file.metadata().map(|metadata| (metadata.dev(), metadata.ino()))
}

fn is_disk_full(directory: &Path) -> bool {
    let written =
        tempfile::tempfile_in(directory).and_then(|mut file| file.write_all(&[0; 64 << 10]));
    written.is_err_and(|cause| {
        matches!(cause.kind(), io::ErrorKind::StorageFull | io::ErrorKind::QuotaExceeded)
    })
}

/// What SQLite would pass over. It takes a file of one byte for a new one and deletes its log, and
/// it fills a last page that is cut short with zeros.
fn loss(file: &Path) -> Option<&'static str> {
    // A log holds all of a page that was being written when the disk filled up.
    let has_a_log = file.with_extension("sqlite-wal").metadata().is_ok_and(|log| log.len() > 0);
    match file.metadata().map(|metadata| metadata.len()) {
        Err(cause) if cause.kind() == io::ErrorKind::NotFound => Some("missing"),
        Ok(0) => Some("empty"),
        Ok(1..PAGE) => Some("cut short"),
        Ok(length) if !has_a_log && length % PAGE != 0 => Some("cut short, or not a database"),
        _ => None,
    }
}

/// Makes the journal that is next opened in the empty directory `path` sign with a key that is
/// kept elsewhere. It is for a journal that is thrown away, since one key must have one ledger.
pub fn lend_key(path: &Path, product: &str, key_file: &Path) -> Result<(), Error> {
    turn_to_wal(&Connection::open(file(path, product))?)?;
    std::path::absolute(key_file)
        .and_then(|key_file| std::os::unix::fs::symlink(key_file, path.join(KEY)))
        .map_err(|cause| Error::unusable(path, cause))
}

impl Directory {
    pub fn open(path: &Path, product: &str, index: &str, clock: &Clock) -> Result<Self, Error> {
        // SQLite reads a name that starts with `file:` as a URI.
        let path = &std::path::absolute(path).map_err(|cause| Error::unusable(path, cause))?;
        if path.exists() && !path.is_dir() {
            return Err(Error::unusable(path, "it is not a directory"));
        }
        // SQLite does not wait for a lock while it turns to WAL, so starts take turns.
        let turn = DirBuilder::new()
            .recursive(true)
            .mode(0o700)
            .create(path)
            .and_then(|()| File::open(path))
            .and_then(|directory| directory.lock().map(|()| directory))
            .map_err(|cause| Error::unusable(path, cause))?;
        let (file, key_file) = (file(path, product), path.join(KEY));
        if let Some(loss) = key_file.exists().then(|| loss(&file)).flatten() {
            // A new ledger under the old key would let every root be registered with fresh budgets.
            let advice = "restore it, or use a new directory";
            return Err(Error::unusable(
                &file,
                format!("it is {loss}, though {KEY} is there; {advice}"),
            ));
        }
        if has_lost_commits(&file) {
            return Err(Error::unusable(
                &file,
                "its -wal file is missing, cut short or damaged, and has lost commits that its -shm file counts; restore the directory, or remove the -shm file to go on without them",
            ));
        }
        if !file.exists() {
            // SQLite would make it readable by all, and gives its other files this one's mode.
            let created = File::options().write(true).create_new(true).mode(0o600).open(&file);
            created.map_err(|cause| Error::unusable(&file, cause))?;
        }
        let connect = || connect(&file, &key_file, product, index, clock);
        // With no server running, SQLite needs room for its other two files before it can revoke.
        let connected = connect().or_else(|error| {
            if is_disk_full(path) && reserve::release(&file) { connect() } else { Err(error) }
        });
        let (connection, key) = connected.map_err(|error| match error {
            Error::Store(cause) => Error::unusable(&file, cause),
            Error::Io { path, cause } => Error::unusable(&path, cause),
            Error::NotAKey { path, expected } => {
                Error::unusable(&path, format!("it is not {expected}"))
            }
            other => other,
        })?;
        clock.admit(key.public())?;
        // Only a new directory's entries need it, and some file systems cannot sync a directory.
        turn.sync_all().ok();
        let identity = identity(&file).map_err(|cause| Error::unusable(&file, cause))?;
        Ok(Self { connection, key, turns: Turns::at(identity), file, identity })
    }

    /// SQLite would go on writing to a file that has been deleted, and the writes would be lost.
    pub fn check_in_place(&self) -> Result<(), Error> {
        match identity(&self.file) {
            Ok(identity) if identity == self.identity => Ok(()),
            _ => Err(Error::Store("its file was removed or replaced while it was open".into())),
        }
    }
}

/// Has each statement prepared once. By default SQLite plans some anew for each value that is bound.
pub fn keep_statements(connection: &Connection) -> rusqlite::Result<()> {
    connection.set_prepared_statement_cache_capacity(48);
    connection.set_db_config(DbConfig::SQLITE_DBCONFIG_ENABLE_QPSG, true).map(drop)
}

/// Where SQLite cannot keep a write-ahead log, it stays in another mode and reports no error.
fn turn_to_wal(connection: &Connection) -> Result<(), Error> {
    let mode: String = connection.query_row("PRAGMA journal_mode = WAL", [], |row| row.get(0))?;
    match mode.as_str() {
        "wal" => Ok(()),
        _ => Err(Error::Store(format!(
            "SQLite cannot keep a write-ahead log on this file system, and would use the mode `{mode}`; put the directory on a local disk"
        ))),
    }
}

fn connect(
    file: &Path,
    key_file: &Path,
    product: &str,
    index: &str,
    clock: &Clock,
) -> Result<(Connection, PrivateKey), Error> {
    let refuse = |cause: String| Err(Error::Store(cause));
    let flags = OpenFlags::SQLITE_OPEN_READ_WRITE
        | OpenFlags::SQLITE_OPEN_CREATE
        | OpenFlags::SQLITE_OPEN_NO_MUTEX;
    let mut connection = Connection::open_with_flags(file, flags)?;
    connection.busy_handler(Some(turns::wait_for_another_process))?;
    keep_statements(&connection)?;
    let pragma = |name| connection.pragma_query_value(None, name, |row| row.get::<_, i64>(0));
    let is_new = pragma("schema_version")? == 0;
    let (application, version) = (pragma("application_id")?, pragma("user_version")?);
    if !is_new && (application != i64::from(APPLICATION_ID) || version < 1) {
        return refuse("it is no Hallmark journal".into());
    }
    if version > i64::from(FORMAT_VERSION) {
        return refuse(format!(
            "its format version {version} is newer than {FORMAT_VERSION}, which this version reads; upgrade Hallmark"
        ));
    }
    turn_to_wal(&connection)?;
    // `fullfsync` is what makes a commit last on macOS.
    connection.execute_batch("PRAGMA synchronous = FULL; PRAGMA fullfsync = ON;")?;
    // The file has its header before the key is made, so a kill between the two is told from a loss.
    let key = if is_new && !key_file.exists() {
        PrivateKey::create(key_file)
    } else {
        PrivateKey::load(key_file)
    }?;
    let ours = (product.to_owned(), clock.kind().to_owned(), key.public().to_string());
    if is_new {
        let making = connection.transaction()?;
        making.execute_batch(&format!(
            "{SCHEMA} {index} PRAGMA application_id = {APPLICATION_ID}; PRAGMA user_version = {FORMAT_VERSION};"
        ))?;
        making.execute("INSERT INTO meta VALUES (?, ?, ?)", ours.clone())?;
        making.commit()?;
    }
    let (its_product, its_clock, its_signer): (String, String, String) =
        connection
            .query_row("SELECT product, clock, signer FROM meta", [], |row| row.try_into())?;
    if its_product != ours.0 {
        refuse(format!("it is a journal of {its_product}"))
    } else if its_clock != ours.1 {
        refuse(format!("it was made on a {its_clock} clock, and is refused on a {} clock", ours.1))
    } else if its_signer != ours.2 {
        refuse(format!("its records are signed by {its_signer}, and ledger.pem holds another key"))
    } else {
        Ok((connection, key))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_file_system_without_shared_memory_is_refused_with_the_reason() {
        let directory = tempfile::tempdir().unwrap();
        // SQLite's driver for network file systems that have no locks of their own.
        let file = directory.path().join("journal.sqlite");
        let connection =
            Connection::open_with_flags_and_vfs(file, OpenFlags::default(), "unix-dotfile")
                .unwrap();
        assert!(turn_to_wal(&connection).unwrap_err().to_string().contains("write-ahead log"));
    }
}
