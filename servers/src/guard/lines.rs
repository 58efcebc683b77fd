//! Reads lines of bounded length.

use std::collections::VecDeque;
use std::io::{self, BufRead, ErrorKind};

/// Twice the longest chain that a product exports.
pub const LINE_LIMIT: usize = 4 << 20;

/// Enough to hold an `id` that comes last, as some SDKs write it.
const TAIL: usize = 512;

pub enum Line {
    Whole(Vec<u8>),
    /// Its two ends.
    Overlong(Vec<u8>, Vec<u8>),
}

/// `None` at the end of the input.
pub fn read(input: &mut impl BufRead) -> io::Result<Option<Line>> {
    let (mut head, mut tail, mut length) = (Vec::new(), VecDeque::<u8>::new(), 0_usize);
    loop {
        let block = match input.fill_buf() {
            Err(error) if error.kind() == ErrorKind::Interrupted => continue,
            Ok([]) if length == 0 => return Ok(None),
            block => block?,
        };
        let end = memchr::memchr(b'\n', block);
        let (part, _) = block.split_at(end.unwrap_or(block.len()));
        head.extend_from_slice(part.split_at(part.len().min(LINE_LIMIT - head.len())).0);
        tail.extend(part.split_at(part.len().saturating_sub(TAIL)).1);
        tail.drain(..tail.len().saturating_sub(TAIL));
        length = length.saturating_add(part.len());
        let (taken, is_complete) =
            (part.len() + usize::from(end.is_some()), end.is_some() || block.is_empty());
        input.consume(taken);
        if is_complete && length > LINE_LIMIT {
            return Ok(Some(Line::Overlong(head, tail.into())));
        } else if is_complete {
            return Ok(Some(Line::Whole(head)));
        }
    }
}
