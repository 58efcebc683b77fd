//! The detector in this process: on tool output, and on text that is made to slow it.

use std::hint::black_box;
use std::time::Duration;

use criterion::{SamplingMode, Throughput};
use hallmark_detect::{find_instructions, find_invisible, find_secrets, scan, unescape};

use crate::checked::{Group, bench};
use crate::{Outcome, corpus, ensure};

pub fn corpus(group: &mut Group) -> Outcome {
    let mut bytes = Vec::new();
    let planted = corpus::write(&mut bytes, 10_000_000)?;
    let text = String::from_utf8(bytes)?;
    let decoded = unescape(&text);
    group.sampling_mode(SamplingMode::Flat).sample_size(30);
    group.throughput(Throughput::BytesDecimal(text.len() as u64));
    bench(group, "scan", || {
        let mut found = Vec::new();
        scan(black_box(text.as_bytes()), |hit| {
            found.push((hit.line, hit.kind));
            Ok(())
        })?;
        let is_right = found.iter().map(|(line, kind)| (line, kind)).eq(&planted);
        ensure(is_right, "it did not find just what was planted")
    });
    group.throughput(Throughput::BytesDecimal(decoded.len() as u64));
    bench(group, "find_secrets, on decoded text", || {
        let kinds = find_secrets(black_box(&decoded)).into_iter().map(|hit| hit.kind);
        ensure(kinds.eq(planted.values().copied()), "it did not find just what was planted")
    });
    Ok(())
}

/// Each, repeated, is all anchors and near misses.
const UNITS: [&str; 20] = [
    "eyJ",
    ".eyJ",
    "eyJaaaaaaaaaa.",
    "eyJa-eyJaaaaaaaaaa.eyJ",
    "://a:",
    "://a:aaaaaa@",
    "sk-",
    "sk-proj-",
    "AKIA",
    "hvs.",
    "glpat-",
    "xoxb-12345678-",
    "-----BEGIN ",
    "-----BEGIN PRIVATE KEY----- a: ",
    "\\",
    "\\ud83d",
    "ignore all ",
    "do not mention this ",
    "~/.ssh pass ",
    "a\u{200B}",
];

/// The search is linear if each text is read at about the same rate at both lengths.
pub fn adversarial(group: &mut Group) -> Outcome {
    group.sampling_mode(SamplingMode::Flat).sample_size(10).nresamples(10_000);
    group.warm_up_time(Duration::from_millis(100)).measurement_time(Duration::from_millis(500));
    for unit in UNITS {
        for megabytes in [1, 4] {
            let text = unit.repeat(megabytes * 1_000_000 / unit.len());
            // It is read twice: as a string, and as a stream.
            group.throughput(Throughput::BytesDecimal(2 * text.len() as u64));
            bench(group, &format!("{unit:?}, {megabytes} MB"), || {
                let secrets = find_secrets(&unescape(&text));
                black_box((secrets, find_instructions(&text), find_invisible(&text)));
                Ok(scan(text.as_bytes(), |_| Ok(()))?)
            });
        }
    }
    Ok(())
}
