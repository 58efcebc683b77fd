//! The rows of docs/dev/limits.md that no test of their own subject stands just past.

mod benchkit;
mod harness;
mod products;
mod proving;
mod span;

use std::fs::File;
use std::path::Path;

/// A file that takes no room.
fn sparse(path: &Path, length: u64) {
    File::create(path).unwrap().set_len(length).unwrap();
}

/// `text` with spaces after it, to `length` bytes.
fn padded(text: &str, length: usize) -> String {
    format!("{text}{}", " ".repeat(length - text.len()))
}
