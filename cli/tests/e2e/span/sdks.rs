//! The official SDK clients each govern a tree of sub-agents, one in each protocol era.

use std::fs;

use crate::bench::{Bench, HALLMARK, repository, words};
use crate::packages::PYTHON_SDK;

pub const TYPESCRIPT_SDK: &str = "@modelcontextprotocol/sdk@1.32.3";

/// A script ends by printing the revision that it spoke and how many tools it called.
fn governs(bench: &Bench, script: &str, runner: &str, revision: &str) {
    fs::copy(repository("cli/tests/clients").join(script), bench.path(script)).unwrap();
    let runner = words(runner);
    assert_eq!(
        bench.outside_program(&[&runner[..], &[script, HALLMARK]].concat()).exits(0).stdout,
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
    bench
        .outside_program(&["npm", "install", "--prefix", ".", "--ignore-scripts", TYPESCRIPT_SDK])
        .exits(0);
    governs(&bench, "span.mjs", "node", "2025-11-25");
}
