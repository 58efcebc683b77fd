//! `hallmark scan` beside other scanners, each on one core.

use std::collections::BTreeSet;
use std::fs::File;
use std::io::BufWriter;

use serde_json::Value;

use crate::programs::{HAS_PEERS, command, directory, hallmark, output, peak_memory, peer};
use crate::stopwatch::{contender, race};
use crate::{Outcome, corpus, ensure};

const MEGABYTES: usize = 100;

const RIPGREP: &str = r"taskset -c 0 % -j1 --json -e (AKIA|ASIA)[A-Z2-7]{16} -e gh[oprsu]_[A-Za-z0-9]{36} -e glpat-[A-Za-z0-9_-]{20}
    -e AIza[A-Za-z0-9_-]{35} -e xox[abeprs]-[0-9]{8,14}-[A-Za-z0-9-]{16,} -e [rs]k_(live|test)_[A-Za-z0-9]{24,} -e npm_[A-Za-z0-9]{36}
    -e sk-(ant|proj)-[A-Za-z0-9_-]{40,} -e BEGIN\x20[A-Z\x20]*PRIVATE\x20KEY -e eyJ[A-Za-z0-9_-]{10,}\.eyJ[A-Za-z0-9_-]{10,}\. large.jsonl";
const KINGFISHER: &str =
    "taskset -c 0 % scan large.jsonl --no-validate --no-update-check --jobs 1 --format jsonl";
const HALLMARK: &str = "taskset -c 0 % scan --json large.jsonl";

pub fn compare() -> Outcome {
    let (directory, program) = (directory()?, hallmark()?);
    let write = |name, megabytes: usize| {
        corpus::write(
            BufWriter::new(File::create(directory.path().join(name))?),
            megabytes * 1_000_000,
        )
    };
    let planted = write("large.jsonl", MEGABYTES)?;
    write("small.jsonl", MEGABYTES / 10)?;
    let mut scanners = vec![("hallmark scan", HALLMARK, program.clone(), "/line")];
    if HAS_PEERS {
        scanners.push(("ripgrep, ten patterns", RIPGREP, peer("rg"), "/data/line_number"));
        scanners.push(("kingfisher", KINGFISHER, peer("kingfisher"), "/finding/line"));
    }
    let run = |line, program: &str| {
        output(&mut command(directory.path(), line, &[program]), &[0, 1, 200])
    };
    let times = race(
        5,
        scanners
            .iter()
            .map(|(name, line, program, _)| contender(*name, || run(line, program).map(drop)))
            .collect(),
    )?;
    for ((name, line, program, pointer), seconds) in scanners.iter().zip(times) {
        let reports: Vec<Value> =
            run(line, program)?.lines().filter_map(|line| line.parse().ok()).collect();
        let lines: BTreeSet<u64> =
            reports.iter().filter_map(|report| report.pointer(pointer)?.as_u64()).collect();
        let found = lines.iter().filter(|line| planted.contains_key(line)).count();
        println!(
            "  {name}: {:.0} MB/s; found {found} of {}; other lines reported: {}",
            MEGABYTES as f64 / seconds,
            planted.len(),
            lines.len() - found
        );
        if *line == HALLMARK {
            let kinds = reports.iter().map(|report| report.get("kind").and_then(Value::as_str));
            ensure(
                lines.iter().eq(planted.keys()) && kinds.eq(planted.values().copied().map(Some)),
                "it did not find just what was planted",
            )?;
        }
    }
    for file in ["small.jsonl", "large.jsonl"] {
        println!(
            "  peak memory on {file}: {:.1} MB",
            peak_memory(&mut command(directory.path(), "% scan %", &[&program, file]))?
        );
    }
    Ok(())
}
