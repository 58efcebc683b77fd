//! Times contenders in turns, so that a busy moment of the machine falls on all of them alike.

use std::hint::black_box;
use std::time::{Duration, Instant};

use crate::Outcome;

/// Quick work is repeated until a turn takes this long.
const TURN: Duration = Duration::from_millis(40);

pub struct Contender<'a> {
    name: String,
    repeat: Box<dyn FnMut(u32) -> Outcome + 'a>,
}

/// `work` must fail if its result is wrong.
pub fn contender<'a>(
    name: impl Into<String>,
    mut work: impl FnMut() -> Outcome + 'a,
) -> Contender<'a> {
    Contender {
        name: name.into(),
        repeat: Box::new(move |times| (0..times).try_for_each(|_| black_box(work()))),
    }
}

pub fn ensure(holds: bool, otherwise: &str) -> Outcome {
    if holds { Ok(()) } else { Err(otherwise.into()) }
}

/// Prints each one's least time of `turns`, and that as a multiple of the first's. Returns the times in seconds.
pub fn race(turns: usize, contenders: Vec<Contender>) -> Outcome<Vec<f64>> {
    let mut runs: Vec<_> = contenders.into_iter().map(|each| (each, 1, f64::INFINITY)).collect();
    for _ in 0..turns {
        for (each, times, least) in &mut runs {
            let took = loop {
                let began = Instant::now();
                (each.repeat)(*times).map_err(|cause| format!("{}: {cause}", each.name))?;
                match began.elapsed() {
                    short if short < TURN => *times *= 2,
                    took => break took,
                }
            };
            *least = least.min(took.as_secs_f64() / f64::from(*times));
        }
    }
    let first = runs.first().map_or(1.0, |(.., least)| *least);
    for (each, _, least) in &runs {
        let time = format!("{:.2?}", Duration::from_secs_f64(*least));
        println!("  {:<62}{time:>10}{:>10.2} x", each.name, least / first);
    }
    Ok(runs.into_iter().map(|(.., least)| least).collect())
}
