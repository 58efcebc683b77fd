//! Each figure of docs/performance.md, beside what it is compared with. Arguments choose sections.

mod corpus;
mod detector;
mod ledger;
mod measure;
mod order;
mod programs;
mod runner;
#[cfg(feature = "peers")]
mod tokens;
mod trivial;

type Outcome<T = ()> = Result<T, Box<dyn std::error::Error>>;
type Section = (&'static str, fn() -> Outcome);

const SECTIONS: [Section; 9] = [
    ("attenuation", order::attenuation),
    ("chain", order::chain),
    ("spawn", ledger::spawn),
    ("audit", ledger::audit),
    ("detector", detector::corpus),
    ("adversarial", detector::adversarial),
    ("calls", runner::calls),
    ("growth", runner::growth),
    ("whole-run", runner::whole_run),
];

fn main() -> Outcome {
    let mut chosen: Vec<String> = std::env::args().skip(1).collect();
    if let Some((trivial::COMMAND, rest)) =
        chosen.split_first().map(|(first, rest)| (&**first, rest))
    {
        return trivial::serve(rest);
    }
    // Cargo passes it to `cargo bench` alone, and not to `cargo test --benches`.
    if chosen.pop_if(|last| last == "--bench").is_none() {
        return Ok(());
    }
    let names = SECTIONS.map(|(name, _)| name);
    if let Some(unknown) = chosen.iter().find(|name| !names.contains(&name.as_str())) {
        return Err(format!(
            "there is no section {unknown}; the sections are {}",
            names.join(", ")
        )
        .into());
    }
    for (name, section) in SECTIONS {
        if chosen.is_empty() || chosen.iter().any(|chosen| chosen == name) {
            println!("\n{name}");
            section()?;
        }
    }
    Ok(())
}
