//! A journal's write-ahead log and its index, damaged after a kill.

use std::fs;
use std::path::Path;
use std::sync::LazyLock;

use hallmark_evidence::Clock;
use hallmark_evidence::journal::Export;
use hallmark_span::{Code, Ledger, Refusal, Span};

use crate::samples;

const FILES: [&str; 4] = ["span.sqlite-wal", "span.sqlite-shm", "span.sqlite", "ledger.pem"];

/// The files of a ledger that is still open, and how many records it has acknowledged.
static KILLED: LazyLock<([Vec<u8>; 4], usize)> = LazyLock::new(|| {
    let home = tempfile::tempdir().unwrap();
    samples::lay_out(home.path());
    let directory = home.path().join("span");
    let mut span = open(&directory).unwrap();
    for _ in 0..3 {
        span.refuse("spawn_close", Refusal::new(Code::NodeNotFound, "it leaves a receipt"), None);
    }
    (FILES.map(|name| fs::read(directory.join(name)).unwrap()), records(&mut span).unwrap())
});

fn open(directory: &Path) -> Option<Span> {
    Span::open(directory, &[], Clock::System).ok()
}

/// How many its export has, if that verifies.
fn records(span: &mut Span) -> Option<usize> {
    let mut export = Vec::new();
    span.export(&mut export).ok()?;
    Export::open(export.as_slice()).ok()?.verify::<Ledger>(None).ok()?;
    Some(export.split(|byte| *byte == b'\n').count())
}

/// Each four bytes are one edit: its kind, its place in two, and the bits to flip.
pub fn journal(input: &[u8]) -> bool {
    let (sound, acknowledged) = &*KILLED;
    let mut files = sound.clone();
    for &[kind, high, low, bits] in input.as_chunks().0 {
        let file = &mut files[usize::from(kind & 1)];
        let place = usize::from(u16::from_be_bytes([high, low])) % (file.len() + 1);
        match file.get_mut(place) {
            None => file.push(bits),
            Some(_) if kind & 2 != 0 => file.truncate(place),
            Some(byte) => *byte ^= bits,
        }
    }
    let directory = tempfile::tempdir().unwrap();
    for (name, bytes) in FILES.iter().zip(&files) {
        fs::write(directory.path().join(name), bytes).unwrap();
    }
    let found = open(directory.path()).and_then(|mut span| records(&mut span));
    match (files[0].starts_with(&sound[0]), files[1] == sound[1]) {
        (true, true) => assert_eq!(found, Some(*acknowledged)),
        // With both damaged, only a checkpoint can show a loss.
        (false, false) => {}
        _ => assert!(found.is_none_or(|found| found == *acknowledged), "records are lost"),
    }
    found.is_some()
}
