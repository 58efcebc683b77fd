//! The owner's commands, and the page that introduces them.

use std::fs;
use std::process::Command;

use serde_json::{Value, json};

use super::client::{Ledger, child, root_command};
use crate::bench::{Bench, HALLMARK, words};
use crate::client::Client;
use crate::guides::{follow, page};

#[test]
fn the_page_runs_as_written_and_shows_what_it_prints() {
    let bench = Bench::new();
    follow(&bench, page("docs/span.md").split_once("## Without the gateway").unwrap().1);

    // The configuration that it prints for a client, as that client would start it.
    let configuration: Value =
        fs::read_to_string(bench.path("span-demo/mcp.json")).unwrap().parse().unwrap();
    let server = &configuration["mcpServers"]["span"];
    let mut command = Command::new(server["command"].as_str().unwrap());
    command
        .args(server["args"].as_array().unwrap().iter().map(|arg| arg.as_str().unwrap()))
        .current_dir("/");
    let root = server["args"].as_array().unwrap().last().unwrap();
    assert_eq!(
        Client::start(command).data("node_effective_mandate", json!({"node_id": root}))["mandate"]
            ["depth"],
        2
    );
}

#[test]
fn what_an_owner_signs_elsewhere_is_the_tools_arguments() {
    let ledger = Ledger::new(1, 9);
    let mut client = ledger.connect();
    let signed = |line: String| ledger.run(&line).exits(0).stdout.parse::<Value>().unwrap();
    let key = ledger.run("key show data/ledger.pem").stdout;
    let foreign = signed(format!("{} --ledger {}", root_command(1, 9), ledger.owner));
    assert_eq!(client.refusal("root_register", foreign)["code"], "ROOT_LEDGER_MISMATCH");
    let root = client.data(
        "root_register",
        signed(format!("{} --ledger {} --rate-window 60", root_command(1, 9), key.trim())),
    )["node_id"]
        .take();
    let root = root.as_str().unwrap();
    let budgets = signed(format!(
        "span approve budgets {root} --key owner.pem --max-children 0 --max-subtree 1 --spawn-rate 2"
    ));
    assert_eq!(
        client.data("budget_set", budgets)["budgets"],
        json!({"max_children": 0, "max_subtree": 1, "spawn_rate": 2})
    );
    assert_eq!(
        client.data("root_revoke", signed(format!("span approve revoke {root} --key owner.pem")))["revoked"],
        json!([root])
    );
}

#[test]
fn a_mistake_is_named_and_leaves_nothing_behind() {
    let ledger = Ledger::new(1, 9);
    let root = root_command(1, 9);
    for (line, code, cause) in [
        (root.clone(), 2, "--ledger"),
        (format!("{root} --ledger {} --register", ledger.owner), 2, "--register"),
        (format!("{} --data-dir new", root.replace("2999", "1999")), 2, "has come already"),
        (format!("{} --data-dir new", root.replace(":00Z", "")), 2, "30m, 8h or 7d"),
        (format!("{root} --data-dir new --rate-window 0"), 2, "rate_window_s"),
        (format!("{root} --data-dir new --cap 9007199254740992"), 2, "--cap"),
        (
            format!("{root} --data-dir new --allow ghp_{}", "aB3dE6gH9".repeat(4)),
            2,
            "KEY_MATERIAL_REFUSED",
        ),
        ("span approve revoke x --key owner.pem --data-dir data".into(), 0, "not yet in force"),
        ("span tree --data-dir new".into(), 2, "there is no Span ledger in new"),
        ("span export --data-dir new".into(), 2, "there is no Span ledger in new"),
        ("span tree --data-dir data --node x".into(), 1, "NODE_NOT_FOUND"),
        ("span approve revoke x --key owner.pem --apply".into(), 2, "--data-dir"),
        (
            format!(
                "span approve revoke {} --key data/ledger.pem --data-dir data --apply",
                ledger.root
            ),
            1,
            "CHAIN_UNVERIFIED",
        ),
    ] {
        ledger.run(&line).exits(code).says(cause);
    }
    assert!(!ledger.bench.path("new").exists());
    let twice = format!("{root} --data-dir data --register --mandate-id once");
    ledger.run(&twice).exits(0);
    ledger.run(&twice).exits(1).says("ROOT_ALREADY_REGISTERED");
}

#[test]
fn the_tree_shows_budgets_in_force_across_pages_and_names_as_text() {
    let ledger = Ledger::new(2, 999);
    let mut client = ledger.connect();
    let mut named = child(1, 300);
    named["agent"] = json!("a\u{1b}[2J\nb\u{202E}");
    let (first, second) =
        (client.spawn(&ledger.root, &named), client.spawn(&ledger.root, &child(1, 5)));
    let workers: Vec<String> = (0..210).map(|_| client.spawn(&first, &child(0, 0))).collect();
    client.data("spawn_close", json!({"node_id": workers[0]}));
    ledger.run(&format!("span approve budgets {} --key owner.pem --data-dir data --apply --max-children 3 --max-subtree 999 --spawn-rate 999", ledger.root)).exits(0);

    let tree = ledger.run("span tree --data-dir data").exits(0).stdout;
    let lines: Vec<&str> = tree.lines().skip(1).step_by(2).collect();
    assert!(lines.len() == 213 && !tree.contains(['\u{1b}', '\u{202E}']));
    assert!(lines[0].ends_with("children 2/3  subtree 211/999  rate 2/999"));
    assert!(
        lines[1].starts_with(&format!("└─ {first} open"))
            && lines[1].contains("children 209/3  subtree 209/300  rate 210/300")
    );
    assert!(lines[2].starts_with(&format!("   └─ {} closed", workers[0])));
    assert!(
        lines[211].starts_with(&format!("   └─ {} open", workers[209]))
            && lines[212].starts_with(&format!("└─ {second}"))
    );
    let open = ledger.run(&format!("span tree --data-dir data --open --node {first}")).stdout;
    assert!(open.lines().count() == 1 + 2 * 210 && open.contains("children 209/3"));

    let mut piped = Command::new("sh");
    piped
        .args(["-c", r#"("$0" "$@"; echo $? >&2) | head -n 1"#, HALLMARK])
        .args(words("span export --data-dir data"))
        .current_dir(ledger.bench.path(""));
    assert_eq!(ledger.bench.collect(piped.output().unwrap()).stderr, "0\n");
}

#[test]
fn reindexing_mends_the_index_and_not_a_broken_ledger() {
    let ledger = Ledger::new(1, 9);
    let mut client = ledger.connect();
    let node = client.spawn(&ledger.root, &child(0, 0));
    ledger
        .run(&format!("span approve revoke {node} --key owner.pem --data-dir data --apply"))
        .exits(0)
        .says("nodes revoked: 1");
    ledger.sql("UPDATE nodes SET status = 'open'; DELETE FROM approvals");
    assert_eq!(client.verdict(&node), "CHAIN_UNVERIFIED");
    ledger.run("span reindex --data-dir data").exits(0).says("ledger records: 3");
    assert_eq!(client.verdict(&node), "ROOT_REVOKED");
    ledger.sql("UPDATE ledger SET record = replace(record, 'worker', 'master') WHERE seq = 2");
    ledger.run("span reindex --data-dir data").exits(1).says("ledger record 2");
    assert_eq!(
        client.data("node_effective_mandate", json!({"node_id": ledger.root}))["status"],
        "open"
    );
}

#[test]
fn a_key_that_is_given_in_the_wrong_place_is_not_printed() {
    let ledger = Ledger::new(1, 9);
    let pem = fs::read_to_string(ledger.bench.path("owner.pem")).unwrap();
    let joined = format!("--key={pem}");
    for args in [
        ["certify", "fixture", &joined].as_slice(),
        &["span", "root", "--key", &pem],
        &words("span tree --data-dir data --test-clock owner.pem"),
    ] {
        assert!(!ledger.bench.run(args).exits(2).stderr.contains("MC4CAQ"));
    }
}

#[test]
fn a_child_that_is_born_expired_is_warned_of_and_a_lost_table_is_a_verdict() {
    let ledger = Ledger::new(1, 9);
    let (mut client, mut late) = (ledger.connect(), child(0, 0));
    late["mandate"]["exp"] = json!("2001-01-01T00:00:00Z");
    let recorded = client.data("spawn_record", json!({"parent_id": ledger.root, "child": late}));
    assert!(recorded["warning"].as_str().unwrap().contains("has come already"));
    ledger.sql("DROP TABLE approvals");
    assert_eq!(client.verdict(&ledger.root), "CHAIN_UNVERIFIED");
}

#[test]
fn a_lost_ledger_is_not_taken_for_one_that_was_never_made() {
    let ledger = Ledger::new(1, 9);
    std::fs::remove_file(ledger.bench.path("data/span.sqlite")).unwrap();
    ledger.run("span export --data-dir data").exits(2).says("it is missing").says("restore it");
}
