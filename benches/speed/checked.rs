//! Criterion's benches, for work that fails if its result is wrong.

use criterion::BenchmarkGroup;
use criterion::measurement::WallTime;

use crate::Outcome;

pub type Group<'a> = BenchmarkGroup<'a, WallTime>;

pub fn bench(group: &mut Group, name: &str, mut work: impl FnMut() -> Outcome) {
    group.bench_function(name, |timer| timer.iter(|| or_stop(name, work())));
}

/// Criterion has no way to fail, and would go on to report the time of a wrong result.
pub fn or_stop(name: &str, outcome: Outcome) {
    if let Err(cause) = outcome {
        eprintln!("\nerror: {name}: {cause}");
        std::process::exit(1);
    }
}
