//! The official SDK clients each govern a tree of sub-agents, one in each protocol era.

use std::fs;
use std::process::Command;

use super::client::words;
use crate::bench::{Bench, HALLMARK, repository};

const PYTHON_SDK: &str = "mcp==2.4.1";
const TYPESCRIPT_SDK: &str = "@modelcontextprotocol/sdk@1.32.3";

fn succeeds(bench: &Bench, program: &str, args: &[&str]) -> String {
    let output = Command::new(program).args(args).current_dir(bench.path("")).output().unwrap();
    bench.collect(output).exits(0).stdout
}

/// A script ends by printing the revision that it spoke and how many tools it called.
fn governs(bench: &Bench, script: &str, runner: &str, revision: &str) {
    fs::copy(repository("cli/tests/clients").join(script), bench.path(script)).unwrap();
    let runner = words(runner);
    assert_eq!(
        succeeds(bench, runner[0], &[&runner[1..], &[script, HALLMARK]].concat()),
        format!("{revision} 11\n")
    );
    fs::write(bench.path("export"), bench.run(&words("span export --data-dir data")).stdout)
        .unwrap();
    bench
        .run(&words("verify export --signer data/ledger.pem"))
        .exits(0)
        .says("ledger records: 10, receipts: 5");
}

#[test]
#[ignore = "needs uv and PyPI"]
fn the_python_client_governs_a_tree_in_the_modern_era() {
    governs(
        &Bench::new(),
        "span.py",
        &format!("uv run --no-project --with {PYTHON_SDK}"),
        "2026-07-28",
    );
}

#[test]
#[ignore = "needs npm and the npm registry"]
fn the_typescript_client_governs_a_tree_in_the_handshake_era() {
    let bench = Bench::new();
    succeeds(&bench, "npm", &["install", "--prefix", ".", "--ignore-scripts", TYPESCRIPT_SDK]);
    governs(&bench, "span.mjs", "node", "2025-11-25");
}
