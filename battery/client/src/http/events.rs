//! Reads server-sent events, in bounded memory.

use std::time::Duration;

use hallmark_core::lines::{Lines, Received};

/// Of an event's type or id.
const MAX_FIELD: usize = 4096;

#[derive(Debug, PartialEq, Eq)]
pub struct Event {
    pub kind: String,
    /// Its lines, with a carriage return between them.
    pub data: Received,
}

#[derive(Default)]
pub struct Events {
    lines: Lines,
    after_carriage_return: bool,
    has_begun: bool,
    kind: String,
    data: Lines,
    /// A line that was too long to be held.
    overlong: Option<Received>,
    pub last_id: Option<Vec<u8>>,
    pub retry: Option<Duration>,
}

impl Events {
    pub fn push(&mut self, bytes: &[u8]) {
        let mut plain = Vec::with_capacity(bytes.len());
        for &byte in bytes {
            match (byte, std::mem::replace(&mut self.after_carriage_return, byte == b'\r')) {
                (b'\n', true) => {}
                (b'\r', _) => plain.push(b'\n'),
                _ => plain.push(byte),
            }
        }
        self.lines.push(&plain);
    }

    /// An event without data only primes the stream, and is passed over.
    pub fn pop(&mut self) -> Option<Event> {
        loop {
            match self.lines.pop()? {
                Received::Line(line) if line.is_empty() => {
                    let (kind, data) = (std::mem::take(&mut self.kind), self.data.rest());
                    if let Some(data) = self.overlong.take().or(data) {
                        return Some(Event { kind, data });
                    }
                }
                Received::Line(line) => self.field(&line),
                Received::Overlong { ends, length } => {
                    let ends = ends.strip_prefix(b"data:").map(|ends| ends.trim_ascii().to_vec());
                    self.overlong = ends.map(|ends| Received::Overlong { ends, length });
                }
                _ => {}
            }
        }
    }

    /// A stream that is resumed starts on a new line.
    pub fn resumed(self) -> Self {
        Self { last_id: self.last_id, retry: self.retry, ..Self::default() }
    }

    fn field(&mut self, line: &[u8]) {
        let is_first = !std::mem::replace(&mut self.has_begun, true);
        let line = line.strip_prefix(b"\xEF\xBB\xBF").filter(|_| is_first).unwrap_or(line);
        let (name, rest) = line.split_at(memchr::memchr(b':', line).unwrap_or(line.len()));
        let value = rest.strip_prefix(b": ").or(rest.get(1..)).unwrap_or_default();
        match name {
            b"data" => {
                if self.data.unfinished() > 0 {
                    self.data.push(b"\r");
                }
                self.data.push(value);
            }
            _ if value.len() > MAX_FIELD => {}
            b"event" => self.kind = String::from_utf8_lossy(value).into_owned(),
            b"id" => self.last_id = Some(value.to_vec()).filter(|id| !id.is_empty()),
            b"retry" => {
                let milliseconds = String::from_utf8_lossy(value).parse().ok();
                self.retry = milliseconds.map(Duration::from_millis).or(self.retry);
            }
            _ => {}
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use hallmark_core::lines::MAX_LINE;

    #[test]
    fn events_are_the_same_however_lines_end_and_the_stream_is_cut() {
        let stream = "\u{feff}id: 1\ndata:\nretry: 20\n\n: idle\n\ndata: {\ndata:  }\n\nevent:endpoint\ndata:/a\n\ndata: cut";
        for (end, size) in
            ["\n", "\r\n", "\r"].into_iter().flat_map(|end| (1..9).map(move |size| (end, size)))
        {
            let (mut events, mut read) = (Events::default(), Vec::new());
            for chunk in stream.replace('\n', end).as_bytes().chunks(size) {
                events.push(chunk);
                read.extend(std::iter::from_fn(|| events.pop()));
            }
            let event = |kind: &str, data: &str| Event {
                kind: kind.into(),
                data: Received::Line(data.into()),
            };
            assert_eq!(read, [event("", "{\r }"), event("endpoint", "/a")]);
            assert_eq!(
                (events.last_id, events.retry),
                (Some(b"1".into()), Some(Duration::from_millis(20)))
            );
        }
    }

    #[test]
    fn a_type_or_an_id_past_its_limit_is_passed_over() {
        let kept = |length: usize| {
            let mut events = Events::default();
            events.push(format!("id: {0}\nevent: {0}\ndata: a\n\n", "a".repeat(length)).as_bytes());
            [events.pop().unwrap().kind.len(), events.last_id.unwrap_or_default().len()]
        };
        assert_eq!([kept(4_096), kept(4_097)], [[4_096; 2], [0; 2]]);
    }

    #[test]
    fn an_event_past_the_limit_is_not_held_whole() {
        let half = "x".repeat(MAX_LINE / 2 + 1);
        for stream in
            [format!("data: {{{half}{half}\n\n"), format!("data: {{{half}\ndata: {half}\n\n")]
        {
            let mut events = Events::default();
            events.push(stream.as_bytes());
            assert!(
                matches!(events.pop().unwrap().data, Received::Overlong { ends, .. } if ends[0] == b'{' && ends.len() < 10_000)
            );
        }
    }
}
