use super::padded;
use crate::proving::site::{FIXTURE, Site};
use crate::span::client::root_command;
use crate::stored::sample::Sample;

#[test]
fn a_record_of_an_export() {
    let sample = Sample::new();
    let export = sample.text("span.jsonl");
    let (checkpoint, records) = export.split_once('\n').unwrap();
    let (first, rest) = records.split_once("}\n").unwrap();
    let with = |length: usize| {
        sample.write("span.jsonl", format!("{checkpoint}{}}}\n{rest}", padded(first, length - 1)));
        sample.line("verify span.jsonl")
    };
    with(4 << 20).exits(0);
    with((4 << 20) + 1).exits(1).says("EXPORT_INVALID");
}

#[test]
fn a_test_clock() {
    let sample = Sample::new();
    for (length, code) in [(1 << 10, 0), ((1 << 10) + 1, 2)] {
        sample.write("clock", padded("2026-01-01T00:00:00Z", length));
        sample.line("serve benchkit --data-dir new --test-clock clock").exits(code);
    }
}

#[test]
fn a_count_that_an_owner_signs() {
    let site = Site::new();
    site.line("key new owner.pem").exits(0);
    let root = format!("{} --data-dir data --cap", root_command(1, 9));
    let mandate = format!(
        "proving mandate --data-dir bench --id m --board {FIXTURE} --tiers T0 --for 1h --max-loads"
    );
    for command in [root, mandate] {
        site.line(&format!("{command} 9007199254740992")).exits(2).says("0..=9007199254740991");
        site.line(&format!("{command} 9007199254740991")).exits(0);
    }
}
