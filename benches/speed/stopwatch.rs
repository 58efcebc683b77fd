//! Times whole programs, which take too long for criterion's ten samples.

use std::time::Instant;

use crate::Outcome;

pub type Contender<'a> = (String, Box<dyn FnMut() -> Outcome + 'a>);

/// `work` must fail if its result is wrong.
pub fn contender<'a>(name: impl Into<String>, work: impl FnMut() -> Outcome + 'a) -> Contender<'a> {
    (name.into(), Box::new(work))
}

/// Runs each once a turn, so that a busy moment falls on all alike. Prints each one's least time,
/// and that as a multiple of the first's. Returns the times in seconds.
pub fn race(turns: usize, mut contenders: Vec<Contender>) -> Outcome<Vec<f64>> {
    let mut times = vec![f64::INFINITY; contenders.len()];
    for _ in 0..turns {
        for ((name, work), least) in contenders.iter_mut().zip(&mut times) {
            let began = Instant::now();
            work().map_err(|cause| format!("{name}: {cause}"))?;
            *least = least.min(began.elapsed().as_secs_f64());
        }
    }
    let first = times.first().copied().unwrap_or(1.0);
    for ((name, _), least) in contenders.iter().zip(&times) {
        println!("  {name:<62}{least:>8.3} s{:>10.2} x", least / first);
    }
    Ok(times)
}
