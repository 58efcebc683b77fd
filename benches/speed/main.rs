//! Each figure of docs/dev/performance.md, beside what it is compared with. Arguments choose sections.

mod agents;
mod checked;
mod corpus;
mod detector;
mod gateway;
mod http;
mod ledger;
mod order;
mod programs;
mod relay;
mod runner;
mod scanners;
mod stopwatch;
#[cfg(feature = "peers")]
mod tokens;
mod trivial;

use std::time::Duration;

use criterion::Criterion;

use checked::Group;

type Outcome<T = ()> = Result<T, Box<dyn std::error::Error>>;

enum Section {
    /// Criterion measures it, as a group of the section's name.
    Sampled(fn(&mut Group) -> Outcome),
    /// It runs whole programs.
    Timed(fn() -> Outcome),
}

const SECTIONS: [(&str, Section); 14] = [
    ("attenuation", Section::Sampled(order::attenuation)),
    ("decision", Section::Sampled(gateway::decision)),
    ("chain", Section::Sampled(order::chain)),
    ("spawn", Section::Sampled(ledger::spawn)),
    ("audit", Section::Sampled(ledger::audit)),
    ("detector", Section::Sampled(detector::corpus)),
    ("adversarial", Section::Sampled(detector::adversarial)),
    ("scanners", Section::Timed(scanners::compare)),
    ("gateway", Section::Timed(gateway::overhead)),
    ("agents", Section::Timed(agents::throughput)),
    ("loads", Section::Timed(agents::loads)),
    ("calls", Section::Timed(runner::calls)),
    ("growth", Section::Timed(runner::growth)),
    ("whole-run", Section::Timed(runner::whole_run)),
];

fn ensure(holds: bool, otherwise: &str) -> Outcome {
    if holds { Ok(()) } else { Err(otherwise.into()) }
}

fn main() -> Outcome {
    let mut arguments: Vec<String> = std::env::args().skip(1).collect();
    match arguments.split_first().map(|(first, rest)| (&**first, rest)) {
        Some((trivial::COMMAND, rest)) => return trivial::serve(rest),
        Some((relay::COMMAND, _)) => return relay::serve(),
        _ => {}
    }
    // Cargo passes it to `cargo bench` alone, and not to `cargo test --benches`.
    if arguments.pop_if(|last| last == "--bench").is_none() {
        return Ok(());
    }
    // Sections come first, and then criterion's options. `detector/scan` is one bench of a section.
    let words = arguments.iter().take_while(|word| !word.starts_with('-'));
    let chosen: Vec<&str> = words.filter_map(|word| word.split('/').next()).collect();
    let names = SECTIONS.map(|(name, _)| name);
    if let Some(unknown) = chosen.iter().find(|name| !names.contains(name)) {
        let names = names.join(", ");
        return Err(format!("there is no section {unknown}; the sections are {names}").into());
    }
    let mut criterion = Criterion::default()
        .warm_up_time(Duration::from_secs(1))
        .measurement_time(Duration::from_secs(3));
    // Criterion takes one filter at most.
    if chosen.len() <= 1 {
        criterion = criterion.configure_from_args();
    } else {
        ensure(chosen == arguments, "criterion's options and filters go with one section")?;
    }
    for (name, section) in SECTIONS {
        if chosen.is_empty() || chosen.contains(&name) {
            println!("\n{name}");
            match section {
                Section::Sampled(section) => section(&mut criterion.benchmark_group(name))?,
                Section::Timed(section) => section()?,
            }
        }
    }
    criterion.final_summary();
    Ok(())
}
