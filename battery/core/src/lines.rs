//! What arrives from a server, and the splitting of a stream into lines in bounded memory.

use std::collections::VecDeque;

use serde_json::Value;

/// The longest line that is read whole. Clients begin to refuse messages well below it.
pub const MAX_LINE: usize = 8 << 20;

/// How much is kept of each end of a longer one: enough to find its id.
const END: usize = 4096;

#[derive(Debug, PartialEq, Eq)]
pub enum Received {
    /// One line, without its line feed.
    Line(Vec<u8>),
    /// A line past the size limit: its two ends, and its length.
    Overlong { ends: Vec<u8>, length: usize },
    /// Nothing more will come. The text completes "the server …".
    Closed(String),
    /// An HTTP response that is no JSON-RPC answer.
    Rejected(Rejection),
    /// The server is up, and cannot be tested as it was given. The text completes "the server …".
    CannotTest(String),
    /// The time is up.
    Nothing,
}

#[derive(Debug, PartialEq, Eq)]
pub struct Rejection {
    /// The request that it ends, if any.
    pub id: Option<Value>,
    /// Its status lays the fault to the server.
    pub is_internal: bool,
    /// The JSON-RPC error in its body.
    pub error: Option<Value>,
    /// Its status and its body.
    pub text: String,
}

#[derive(Default)]
pub struct Lines {
    ready: VecDeque<Received>,
    partial: Vec<u8>,
    /// Bytes cut from the middle of `partial`.
    dropped: usize,
}

impl Lines {
    pub fn push(&mut self, mut bytes: &[u8]) {
        while let Some((line, rest)) = memchr::memchr(b'\n', bytes).map(|end| bytes.split_at(end)) {
            self.extend(line);
            let line = self.finish();
            self.ready.push_back(line);
            bytes = rest.get(1..).unwrap_or_default();
        }
        self.extend(bytes);
    }

    pub fn pop(&mut self) -> Option<Received> {
        self.ready.pop_front()
    }

    /// At the end of the stream: a last line that has no line feed.
    pub fn rest(&mut self) -> Option<Received> {
        (self.unfinished() > 0).then(|| self.finish())
    }

    pub fn unfinished(&self) -> usize {
        self.partial.len() + self.dropped
    }

    /// Adds to the line in hand, whatever `bytes` hold.
    pub fn extend(&mut self, bytes: &[u8]) {
        self.partial.extend_from_slice(bytes);
        if self.unfinished() > MAX_LINE {
            self.dropped += self.partial.drain(END..self.partial.len() - END).len();
        }
    }

    fn finish(&mut self) -> Received {
        let length = self.unfinished();
        let bytes = std::mem::take(&mut self.partial);
        match std::mem::take(&mut self.dropped) {
            0 => Received::Line(bytes),
            _ => Received::Overlong { ends: bytes, length },
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn lines_are_the_same_however_the_stream_is_cut() {
        for size in 1..9 {
            let mut lines = Lines::default();
            b"ab\n\ncd\r\ne".chunks(size).for_each(|chunk| lines.push(chunk));
            let all: Vec<_> = std::iter::from_fn(|| lines.pop().or_else(|| lines.rest())).collect();
            assert_eq!(
                all,
                [&b"ab"[..], b"", b"cd\r", b"e"].map(|line| Received::Line(line.into()))
            );
        }
    }

    #[test]
    fn a_line_past_the_limit_keeps_only_its_ends() {
        let mut lines = Lines::default();
        lines.push(
            &[&vec![b'x'; 8 << 20][..], b"\n<", &vec![b'x'; (8 << 20) - 1], b">\nnext\n"].concat(),
        );
        assert!(matches!(lines.pop(), Some(Received::Line(line)) if line.len() == 8 << 20));
        let ends = [&b"<"[..], &[b'x'; 2 * END - 2], b">"].concat();
        assert_eq!(lines.pop(), Some(Received::Overlong { ends, length: (8 << 20) + 1 }));
        assert_eq!(lines.pop(), Some(Received::Line(b"next".into())));
    }
}
