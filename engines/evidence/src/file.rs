//! Reads files as people save them, and writes them whole.

use std::borrow::Cow;
use std::fs::File;
use std::io::{self, Read, Write};
use std::path::Path;

use encoding_rs::{Encoding, UTF_8};
use tempfile::NamedTempFile;

use crate::Error;

/// Reads a file of at most `limit` bytes. A pipe or a device is cut off at the limit too.
pub fn read_file(path: &Path, limit: u64) -> Result<Vec<u8>, Error> {
    let failed = |cause| Error::io(path, &cause);
    let too_large = || Error::TooLarge { path: path.to_owned(), limit };
    let file = File::open(path).map_err(failed)?;
    let length = file.metadata().map_err(failed)?.len();
    if length > limit {
        return Err(too_large());
    }
    // One allocation, so that zeroizing the result leaves no copy of a key behind.
    let mut bytes = Vec::with_capacity(length as usize + 1);
    file.take(limit.saturating_add(1)).read_to_end(&mut bytes).map_err(failed)?;
    if bytes.len() as u64 > limit {
        return Err(too_large());
    }
    Ok(bytes)
}

/// The text of a file in UTF-8 or UTF-16, without its byte order mark.
pub fn decode_text(bytes: &[u8]) -> Result<Cow<'_, str>, Error> {
    let (encoding, mark) = Encoding::for_bom(bytes).unwrap_or((UTF_8, 0));
    let text = bytes.get(mark..).unwrap_or_default();
    encoding.decode_without_bom_handling_and_without_replacement(text).ok_or(Error::NotText)
}

/// `bytes` on disk beside `path`, with mode 0600. Persisting that to `path` makes it appear whole.
pub fn stage(path: &Path, bytes: &[u8]) -> io::Result<NamedTempFile> {
    let directory = path.parent().filter(|parent| *parent != "").unwrap_or(Path::new("."));
    // Or else the error would name the temporary file.
    directory.metadata()?;
    let mut file = NamedTempFile::new_in(directory)?;
    file.write_all(bytes)?;
    file.as_file().sync_all().map(|()| file)
}
