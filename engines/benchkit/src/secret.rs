//! A verifier's two secrets, each in a file that only its owner can read.

use std::io::ErrorKind;
use std::path::Path;

use hallmark_evidence::{Digest, Error, decode_text, fault, random, read_file, stage};
use subtle::ConstantTimeEq;
use zeroize::Zeroizing;

const FILE_LIMIT: u64 = 4_096;

/// The text in `path`. If there is no such file, it is made with `first`, or else a random secret.
pub(crate) fn load_or_create(path: &Path, first: Option<&str>) -> Result<Zeroizing<String>, Error> {
    if !path.exists() {
        let random = Zeroizing::new(Digest::of_bytes(&random::<32>()?).to_string());
        let line = Zeroizing::new(format!("{}\n", first.unwrap_or(&random)));
        let written =
            stage(path, line.as_bytes()).and_then(|file| Ok(file.persist_noclobber(path)?));
        // Another process may have got there first.
        if let Some(cause) = written.err().filter(|cause| cause.kind() != ErrorKind::AlreadyExists)
        {
            return Err(Error::unusable(path, cause));
        }
    }
    let bytes = Zeroizing::new(read_file(path, FILE_LIMIT)?);
    let text = Zeroizing::new(decode_text(&bytes).unwrap_or_default().trim().to_owned());
    if text.is_empty() { Err(Error::unusable(path, "it is empty, or not UTF-8")) } else { Ok(text) }
}

/// What a caller must present to use a verifier's server. Only its digest is kept in memory.
pub struct Token(Digest);

impl Token {
    /// Reads `path`, which is first made with `first` or a random token if it does not exist.
    pub fn load_or_create(path: &Path, first: Option<&str>) -> Result<Self, Error> {
        load_or_create(path, first).map(|token| Self(Digest::of_bytes(token.as_bytes())))
    }

    /// Compares in constant time.
    pub fn admits(&self, presented: &str) -> bool {
        fault!(AdmitsAnEmptyToken if presented.is_empty() => return true);
        self.0.as_bytes().ct_eq(Digest::of_bytes(presented.trim().as_bytes()).as_bytes()).into()
    }
}
