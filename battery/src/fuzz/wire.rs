//! What a server writes reads the same however it arrives.

use hallmark_client::decode::{Decoded, decode, ids_in};
use hallmark_client::http::events::{Event, Events};
use hallmark_core::lines::{Lines, Received};
use serde_json::Value;

fn lines(bytes: &[u8], size: usize) -> Vec<Received> {
    let mut lines = Lines::default();
    bytes.chunks(size).for_each(|chunk| lines.push(chunk));
    std::iter::from_fn(|| lines.pop().or_else(|| lines.rest())).collect()
}

fn events(bytes: &[u8], size: usize) -> (Vec<Event>, Option<Vec<u8>>) {
    let (mut events, mut read) = (Events::default(), Vec::new());
    for chunk in bytes.chunks(size) {
        events.push(chunk);
        read.extend(std::iter::from_fn(|| events.pop()));
    }
    (read, events.last_id)
}

/// Whether it held a message.
pub fn frame(bytes: &[u8]) -> bool {
    let size = 1 + bytes.first().map_or(0, |byte| usize::from(byte % 16));
    let plain: Vec<&[u8]> = bytes
        .split_inclusive(|byte| *byte == b'\n')
        .map(|line| line.strip_suffix(b"\n").unwrap_or(line))
        .collect();
    assert_eq!(
        lines(bytes, size),
        Vec::from_iter(plain.iter().map(|line| Received::Line(line.to_vec())))
    );

    let whole = events(bytes, usize::MAX);
    assert_eq!(events(bytes, size), whole);
    if !bytes.contains(&b'\r') {
        let from_windows = Vec::from_iter(bytes.split(|byte| *byte == b'\n')).join(&b"\r\n"[..]);
        assert_eq!(events(&from_windows, size), whole);
    }

    let mut has_message = !whole.0.is_empty();
    for line in plain.into_iter().map(String::from_utf8_lossy) {
        let message = line.parse::<Value>().ok().filter(|json| json.is_object() || json.is_array());
        has_message |= message.is_some();
        match decode(&line) {
            Decoded::Json(read) => assert_eq!(Some(read), message),
            _ => assert_eq!(None, message),
        }
        assert!(ids_in(&line).iter().all(|id| id.is_string() || id.is_u64()));
    }
    has_message
}
