//! Each check of a product or of state can fail: a faulty implementation is put behind the wire, and the right
//! check fails with a shrunk case while unrelated ones pass.
#![cfg(test)]

#[path = "../e2e/bench.rs"]
#[expect(dead_code, reason = "the other test binary uses the rest")]
mod bench;
mod careless;
mod defects;
mod expected;
mod hostile;
mod launchers;
mod laws;
mod machine;
mod notebook;
#[path = "../e2e/packages.rs"]
#[expect(dead_code, reason = "the other test binary uses the rest")]
mod packages;
mod privacy;
mod products;
mod sandbox;
mod sequences;
mod sharing;
mod store;
mod verdicts;
mod wiki;
mod wrappers;

use std::collections::BTreeSet;
use std::process::ExitCode;

use bench::{Bench, Ran};
use expected::Expected;
use hallmark_evidence::faults::Fault;
use hallmark_servers::fixture::Defect;
use libtest_mimic::{Arguments, Trial};
use machine::Machine;

const SERVE: &str = "serve-faulty";

fn main() -> ExitCode {
    if let [_, serve, fault, _, what, flags @ ..] = std::env::args().collect::<Vec<_>>().as_slice()
        && serve == SERVE
    {
        products::serve(what, fault, flags);
        return ExitCode::SUCCESS;
    }
    if let [_, serve, manner, directory] = std::env::args().collect::<Vec<_>>().as_slice()
        && serve == sequences::SERVE
    {
        notebook::Notebook::serve(manner, directory);
        return ExitCode::SUCCESS;
    }
    match std::env::args().collect::<Vec<_>>().as_slice() {
        [_, serve, manner, rest @ ..] if serve == careless::SERVE => {
            careless::serve(manner, rest);
            return ExitCode::SUCCESS;
        }
        [_, serve, manner, echoes] if serve == store::SERVE => {
            store::serve(manner, echoes);
            return ExitCode::SUCCESS;
        }
        [_, serve, manner] if serve == wiki::SERVE => {
            wiki::serve(manner);
            return ExitCode::SUCCESS;
        }
        [_, verb, lacking, command @ ..] if verb == machine::RESTRICT => {
            machine::restrict(lacking, command)
        }
        _ => {}
    }
    let trial = |name: &str, test: Box<dyn FnOnce() + Send>| {
        Trial::test(name, move || Ok(()).map(|()| test()))
    };
    let mut trials: Vec<Trial> = expected::all()
        .map(|(fault, due)| {
            let (name, needs_an_emulator) =
                (format!("{}::{fault}", due.check), due.emulators.is_some());
            trial(&name, Box::new(move || is_caught(fault, &due)))
                .with_ignored_flag(needs_an_emulator)
        })
        .collect();
    trials.push(trial(
        "every_rule_and_every_product_check_has_a_planted_fault",
        Box::new(nothing_is_left_out),
    ));
    trials.push(trial(
        "another_store_makes_only_the_checks_that_read_ours_na",
        Box::new(another_store),
    ));
    for (name, test) in sequences::TESTS {
        trials.push(trial(&format!("sequences::{name}"), Box::new(test)));
    }
    for (module, tests) in [
        ("laws", laws::TESTS),
        ("privacy", privacy::TESTS),
        ("verdicts", verdicts::TESTS),
        ("sandbox", sandbox::ONCE),
        ("sharing", sharing::TESTS),
    ] {
        trials.extend(
            tests.iter().map(|(name, test)| trial(&format!("{module}::{name}"), Box::new(*test))),
        );
    }
    for (name, test) in sandbox::ON_EACH_MACHINE {
        trials.push(trial(
            &format!("sandbox::weaker::{name}"),
            Box::new(|| test(Machine::WithoutNamespaces)),
        ));
        // These need user namespaces.
        trials.push(
            trial(&format!("sandbox::full::{name}"), Box::new(|| test(Machine::Full)))
                .with_ignored_flag(true),
        );
    }
    for (name, test) in launchers::ON_EACH_MACHINE {
        for (kind, machine) in [("weaker", Machine::WithoutNamespaces), ("full", Machine::Full)] {
            let name = format!("launchers::{kind}::{name}");
            trials.push(trial(&name, Box::new(move || test(machine))).with_ignored_flag(true));
        }
    }
    for (name, test) in wrappers::TESTS {
        trials.push(trial(&format!("wrappers::{name}"), Box::new(test)).with_ignored_flag(true));
    }
    trials.extend(defects::trials());
    libtest_mimic::run(&Arguments::from_args(), trials).exit_code()
}

fn certify(product: &str, fault: Fault, options: &[&str]) -> Ran {
    let (this, fault) = (std::env::current_exe().unwrap(), fault.to_string());
    Bench::new().certify(
        &[&[product], options].concat(),
        &[this.to_str().unwrap(), SERVE, &fault, "serve", product],
    )
}

fn is_caught(fault: Fault, due: &Expected) {
    // It would add a third to the time, and Renode cannot run in it. QEMU's faults keep it.
    let sandbox = (due.emulators != Some("qemu")).then_some("--no-sandbox");
    let certify = |product, fault, options: &[&str]| {
        certify(product, fault, &[options, sandbox.as_slice()].concat())
    };
    let boards = match due.emulators {
        // Without generated cases, which add nothing here and are slow. A leftover is waited for.
        Some(emulators) => {
            vec!["--emulator", emulators, "--cases", "0", "--timeout", "4"]
        }
        // The default number of cases, but for U4 and B19, which run a whole battery in each.
        None => vec!["--cases", if ["U4", "B19"].contains(&due.check) { "0" } else { "100" }],
    };
    let on_fixture: &[&str] = if due.product == "proving" && due.emulators.is_none() {
        &["--emulator", "none"]
    } else {
        &[]
    };
    let ran = certify(due.product, fault, &[&["--only", due.check], on_fixture, &boards].concat())
        .exits(1);
    let [finding] = ran.findings()[..] else { panic!("{}", ran.stdout) };
    // Two servers race for one board, and the one that is overtaken gives the wrong refusal.
    let was_overtaken =
        fault == Fault::LeasesOnlyWithinAProcess && finding["rule"] == "wrong-refusal";
    let requests = finding["requests"]
        .as_array()
        .unwrap()
        .iter()
        .filter(|line| !line.as_str().unwrap().starts_with('#'))
        .count();
    println!("{fault}: {requests} requests");
    assert!(
        (was_overtaken || finding["rule"] == due.rule) && (1..=due.requests).contains(&requests),
        "{requests} requests in {}",
        ran.stdout
    );

    let options = [&["--only", due.unrelated, "--cases", "1"], on_fixture].concat();
    let ran = certify(due.product, fault, &options).exits(3);
    assert_eq!(ran.ids_with("pass").join(","), due.unrelated, "{}", ran.stdout);
}

fn nothing_is_left_out() {
    let bench = Bench::new();
    let rules = bench.run(&["explain"]).exits(0).stdout;
    assert_eq!(
        rules.lines().map(|line| line.split(' ').next().unwrap()).collect::<BTreeSet<_>>(),
        expected::all().map(|(_, due)| due.rule).chain(Defect::NAMES.iter().copied()).collect()
    );
    let page = bench.run(&["explain", "--markdown"]).stdout;
    let checks: Vec<&str> = page
        .lines()
        .filter(|line| ["| S", "| B", "| T"].iter().any(|start| line.starts_with(start)))
        .map(|line| line.split(' ').nth(1).unwrap())
        .collect();
    assert!(
        checks.len() >= 27 + 19 + 25
            && checks.iter().all(|check| expected::all().any(|(_, due)| due.check == *check)),
        "{checks:?}"
    );
}

fn another_store() {
    let ran = certify(
        "span",
        Fault::NamesItsFileOtherwise,
        &["--cases", "0", "--only", "S2,S10,S14,S17,S21,U7"],
    )
    .exits(3);
    assert_eq!(
        (ran.ids_with("pass"), ran.ids_with("na")),
        (vec!["S2", "S10", "S17", "S21"], vec!["S14", "U7"])
    );
}
