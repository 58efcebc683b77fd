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

/// The start of a line, which is kept when its reading fails for the moment.
#[derive(Default)]
pub struct Partial {
    head: Vec<u8>,
    tail: VecDeque<u8>,
    length: usize,
}

/// `None` at the end of the input.
pub fn read(input: &mut impl BufRead) -> io::Result<Option<Line>> {
    Partial::default().finish(input)
}

impl Partial {
    /// As [`read`].
    pub fn finish(&mut self, input: &mut impl BufRead) -> io::Result<Option<Line>> {
        loop {
            let Self { head, tail, length } = self;
            let block = match input.fill_buf() {
                Err(error) if error.kind() == ErrorKind::Interrupted => continue,
                Ok([]) if *length == 0 => return Ok(None),
                block => block?,
            };
            let end = memchr::memchr(b'\n', block);
            let (part, _) = block.split_at(end.unwrap_or(block.len()));
            head.extend_from_slice(part.split_at(part.len().min(LINE_LIMIT - head.len())).0);
            tail.extend(part.split_at(part.len().saturating_sub(TAIL)).1);
            tail.drain(..tail.len().saturating_sub(TAIL));
            *length = length.saturating_add(part.len());
            let (taken, is_complete) =
                (part.len() + usize::from(end.is_some()), end.is_some() || block.is_empty());
            input.consume(taken);
            if is_complete {
                let Self { head, tail, length } = std::mem::take(self);
                return Ok(Some(match length {
                    ..=LINE_LIMIT => Line::Whole(head),
                    _ => Line::Overlong(head, tail.into()),
                }));
            }
        }
    }
}
