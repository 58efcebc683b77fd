//! A verifier's two secrets, each in a file that only its owner can read.

use std::io::{ErrorKind, Write};
use std::path::Path;

use hallmark_evidence::journal::random;
use hallmark_evidence::{Digest, Error, read_file};
use subtle::ConstantTimeEq;
use zeroize::Zeroizing;

const FILE_LIMIT: u64 = 4_096;

/// The text in `path`. If there is no such file, it is made with `first`, or else a random secret.
pub(crate) fn load_or_create(path: &Path, first: Option<&str>) -> Result<Zeroizing<String>, Error> {
    let unusable = |cause: String| Error::Unusable { path: path.to_owned(), cause };
    if !path.exists() {
        let secret = Zeroizing::new(
            first.map_or(Digest::of_bytes(&random::<32>()?).to_string(), str::to_owned),
        );
        let directory =
            path.parent().filter(|parent| !parent.as_os_str().is_empty()).unwrap_or(Path::new("."));
        let written = tempfile::NamedTempFile::new_in(directory).and_then(|mut file| {
            writeln!(file, "{}", *secret).and_then(|()| file.as_file().sync_all())?;
            file.persist_noclobber(path).map_err(|refused| refused.error)
        });
        // Another process may have got there first.
        if let Some(cause) = written.err().filter(|cause| cause.kind() != ErrorKind::AlreadyExists)
        {
            return Err(unusable(cause.to_string()));
        }
    }
    let bytes = Zeroizing::new(read_file(path, FILE_LIMIT)?);
    let text = str::from_utf8(&bytes)
        .map(|text| text.trim_start_matches('\u{FEFF}').trim())
        .ok()
        .filter(|text| !text.is_empty());
    text.map(|text| Zeroizing::new(text.to_owned()))
        .ok_or_else(|| unusable("it is empty, or not UTF-8".into()))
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
        self.0.as_bytes().ct_eq(Digest::of_bytes(presented.trim().as_bytes()).as_bytes()).into()
    }
}
