//! In front of the official filesystem server, with the official clients and an agent framework.

use std::fs;
use std::os::unix::fs::symlink;
use std::process::Command;

use serde_json::json;

use super::{RECORDER, Setup, delegate};
use crate::bench::{Bench, HALLMARK, repository, words};
use crate::guides::{blocks, page};
use crate::http::served::Served;
use crate::packages::{FILESYSTEM, PYTHON_SDK};
use crate::proving::site::eventually;
use crate::span::sdks::TYPESCRIPT_SDK;

const POLICY: &str = r#"
[root]
tools = ["read_*", "write_file", "list_directory"]
paths = ["project"]
spend = 100
expires = "8h"

[tool."*"]
paths = ["/path", "/paths/*", "/source", "/destination"]
"#;

/// A script ends by printing the revision that it spoke.
fn confines(script: &str, prepare: &[&str], runner: &str, revision: &str) {
    let setup = Setup::new(POLICY, &[FILESYSTEM.program(), "project"]);
    let path = |name: &str| setup.bench.path("project").join(name);
    for name in ["docs", "docs-private"] {
        fs::create_dir_all(path(name))
            .and_then(|()| fs::write(path(name).join("a.txt"), name))
            .unwrap();
    }
    symlink("../docs-private", path("docs/link")).unwrap();
    fs::copy(repository("cli/tests/clients").join(script), setup.bench.path(script)).unwrap();
    setup.bench.outside_program(prepare).exits(0);
    let server = setup.serve();
    let ran = setup.bench.outside_program(&[&words(runner)[..], &[script, &server.url()]].concat());
    assert_eq!(ran.exits(0).stdout.trim(), revision);
    assert_eq!(setup.nodes()[0]["spent"], 3);
}

#[test]
#[ignore = "needs npm, uv and their registries"]
fn a_child_of_the_python_clients_cannot_read_beside_its_directory() {
    confines(
        "gateway.py",
        &["true"],
        &format!("uv run --no-project --with {PYTHON_SDK}"),
        "2026-07-28",
    );
}

#[test]
#[ignore = "needs npm and the npm registry"]
fn nor_can_one_of_the_typescript_clients() {
    confines(
        "gateway.mjs",
        &["npm", "install", "--prefix", ".", "--ignore-scripts", TYPESCRIPT_SDK],
        "node",
        "2025-11-25",
    );
}

#[test]
#[ignore = "needs npm, uv and their registries"]
fn the_guides_three_commands_end_in_a_pydantic_ai_agents_refused_write() {
    let (bench, page) = (Bench::new(), page("docs/span.md"));
    let page = page.split_once("## Without the gateway").unwrap().0;
    let shell = |block: &str| {
        let script =
            block.replace("npx -y @modelcontextprotocol/server-filesystem", FILESYSTEM.program());
        let script = script
            .replace("hallmark ", &format!("exec {HALLMARK} "))
            .replace("[mcp]", "[mcp]==2.85.0");
        let mut command = Command::new("sh");
        command.args(["-ec", &script]).current_dir(bench.path(""));
        command
    };
    let output = |block: &str| bench.collect(shell(block).output().unwrap()).exits(0).stdout;
    let [init, serve, agent, tree] = blocks(page, "sh")[..] else { panic!("{page}") };
    output(init);
    let server = Served::start(&mut shell(&serve.replace("8000", "0")));
    let printed = output(&agent.replace("8000", &server.port.to_string())) + &output(tree);
    assert!(agent.lines().count() < 20);
    for part in blocks(page, "text").concat().split(['…', '\n']) {
        assert!(printed.contains(part), "no {part:?} in:\n{printed}");
    }
}

#[test]
#[ignore = "needs bubblewrap"]
fn on_a_full_disk_nothing_is_forwarded_and_agents_can_still_be_closed_and_revoked() {
    let setup = Setup::new("[root]\ntools = [\"*\"]", RECORDER);
    fs::create_dir(setup.bench.path("data")).unwrap();
    // The disk outlasts the gateway, so that the owner can revoke with none running.
    let script = r#"
        "$0" span gateway --data-dir data --http 0 -- "$@" & gateway=$!
        until [ -s data/root.token ]; do sleep 0.05; done; cp data/root.token token
        until [ -e fill ]; do sleep 0.05; done; cat /dev/zero > data/filler; touch filled
        until [ -e stop ]; do sleep 0.05; done; kill $gateway; wait
        rm data/filler; "$0" span gateway --data-dir data --renew -- "$@"; cat /dev/zero > data/filler
        root=$("$0" span tree --data-dir data --open | grep -o 'node-[-0-9a-f]*' | head -n 1)
        "$0" span approve revoke "$root" --key data/owner.pem --data-dir data --apply > revoked"#;
    let mut command = Command::new("bwrap");
    command
        .args(words("--die-with-parent --dev-bind / / --size 4194304 --tmpfs"))
        .arg(setup.bench.path("data"));
    let mut server = Served::start(
        command
            .args(["sh", "-c", script, HALLMARK])
            .args(RECORDER)
            .current_dir(setup.bench.path("")),
    );
    eventually(|| !setup.text("token").is_empty());
    let root = setup.text("token");
    let child = server.call(&root, "delegate", json!({}))["data"].take();
    let token = child["token"].as_str().unwrap();
    delegate(&server, token, json!({}));
    setup.bench.write("fill", "");
    eventually(|| setup.bench.path("filled").exists());
    assert_eq!(server.call(token, "erase", json!({}))["refusal"]["code"], "STORE_UNAVAILABLE");
    assert_eq!(
        server.call(&root, "close_agent", json!({"node_id": child["node_id"]}))["data"]["closed"],
        2
    );
    assert_eq!(setup.text("calls"), "");
    setup.bench.write("stop", "");
    assert!(
        server.child.wait().unwrap().success()
            && setup.text("revoked").starts_with("nodes revoked: ")
    );
}
