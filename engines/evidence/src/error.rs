use std::path::{Path, PathBuf};

use crate::record::ChainKind;
use crate::{Digest, PublicKey};

/// Why a document, key or record was refused.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
#[expect(missing_docs, reason = "each variant's message documents it")]
pub enum Error {
    #[error("{}: {cause}", path.display())]
    Io { path: PathBuf, cause: String },
    #[error("{} is larger than the limit of {limit} bytes", path.display())]
    TooLarge { path: PathBuf, limit: u64 },
    #[error("{} already exists, and a key is never overwritten", path.display())]
    KeyExists { path: PathBuf },
    #[error("{} is not {expected}", path.display())]
    NotAKey { path: PathBuf, expected: &'static str },
    #[error("the operating system gave no randomness: {0}")]
    NoRandomness(String),
    #[error("not text in UTF-8, or in UTF-16 with a byte order mark")]
    NotText,
    #[error("not valid JSON: {0}")]
    Json(String),
    #[error("the integer {0} is beyond ±(2^53−1), where canonical JSON would round it")]
    UnsafeInteger(String),
    #[error("a record holds only integers, not {0}")]
    NotAnInteger(String),
    #[error("expected {digits} lower-case hex digits")]
    Hex { digits: usize },
    #[error("not a usable Ed25519 public key")]
    WeakKey,
    #[error(
        "{0:?} is not an RFC 3339 time with an offset and before 9999-12-30, such as 2026-01-31T09:00:00Z"
    )]
    Time(String),
    #[error("expected a {expected} record, found {found:?}")]
    WrongKind { expected: &'static str, found: String },
    #[error("{found:?} is newer than {known}, which this version reads; upgrade Hallmark")]
    NewerVersion { known: &'static str, found: String },
    #[error("malformed {kind} record: {cause}")]
    Malformed { kind: &'static str, cause: String },
    #[error("its content hashes to {computed}, not to its record_hash {stated}")]
    HashMismatch { stated: Digest, computed: Digest },
    #[error("its seq is {found} where {expected} is due")]
    OutOfSequence { expected: u64, found: u64 },
    #[error("its prev_hash is {found}, but the record before it is {expected}")]
    BrokenLink { expected: Digest, found: Digest },
    #[error("its signature was not made by its signer {signer}")]
    BadSignature { signer: PublicKey },
    #[error("it is signed by {found}, and the ledger's key is {expected}")]
    ForeignSigner { expected: PublicKey, found: PublicKey },
    #[error("it is signed by {found}, and not by the trusted key {expected}")]
    UntrustedSigner { expected: PublicKey, found: PublicKey },
    #[error("{chain} record {seq}: {cause}")]
    BadRecord { chain: ChainKind, seq: u64, cause: Box<Error> },
    #[error("the {chain} chain ends at record {length}, and a checkpoint holds it to {due}")]
    CutBack { chain: ChainKind, length: u64, due: u64 },
    #[error("it is not the record that a checkpoint holds the chain to")]
    Rewritten,
    #[error("it comes after the last record that the export's checkpoint covers")]
    PastCheckpoint,
    #[error("the checkpoint: {0}")]
    BadCheckpoint(Box<Error>),
    #[error("it is longer than the limit of {0} bytes")]
    RecordTooLarge(u64),
    #[error("{} cannot be used: {cause}", path.display())]
    Unusable { path: PathBuf, cause: String },
    #[error("the journal cannot be read or written: {0}")]
    Store(String),
    #[error("the export cannot be written: {0}")]
    Output(String),
    #[error("{0} is a fixture key, which anyone can derive; it is accepted only on a test clock")]
    FixtureKey(PublicKey),
}

impl Error {
    /// A file or directory that cannot be used, and why.
    pub fn unusable(path: &Path, cause: impl ToString) -> Self {
        Self::Unusable { path: path.to_owned(), cause: cause.to_string() }
    }

    /// JSON that cannot be read or written.
    pub fn json(cause: impl ToString) -> Self {
        Self::Json(cause.to_string())
    }
    pub(crate) fn io(path: &Path, cause: &impl ToString) -> Self {
        Self::Io { path: path.to_owned(), cause: cause.to_string() }
    }
}

impl From<rusqlite::Error> for Error {
    fn from(cause: rusqlite::Error) -> Self {
        Self::Store(cause.to_string())
    }
}
