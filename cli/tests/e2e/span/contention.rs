//! Several processes on one ledger, and processes that are killed at work.

use std::collections::BTreeSet;
use std::time::Duration;

use rand::{RngExt, SeedableRng};
use rand_chacha::ChaCha8Rng;
use serde_json::{Value, json};

use super::client::{Ledger, child};
use crate::bench::{Bench, words};
use crate::client::Client;

fn all_nodes(client: &mut Client, top: &str) -> BTreeSet<String> {
    let (mut nodes, mut arguments) = (BTreeSet::new(), json!({"node_id": top}));
    loop {
        let page = client.data("subtree", arguments.clone());
        nodes.extend(
            page["nodes"]
                .as_array()
                .unwrap()
                .iter()
                .map(|node| node["node_id"].as_str().unwrap().to_owned()),
        );
        let Some(cursor) = page.get("next_cursor") else { return nodes };
        arguments["cursor"] = cursor.clone();
    }
}

#[test]
fn eight_processes_racing_for_the_last_fifty_slots_record_exactly_fifty() {
    let ledger = Ledger::new(2, 58);
    let mut clients: Vec<Client> = (0..8).map(|_| ledger.connect()).collect();
    let parents: Vec<String> =
        clients.iter_mut().map(|client| client.spawn(&ledger.root, &child(1, 58))).collect();
    let records = |(client, parent): (&mut Client, &String)| -> Vec<Value> {
        let spawn = json!({"parent_id": parent, "child": child(0, 0)});
        let check = |_| json!({"parent_id": parent, "child": child(0, 0), "check_id": client.data("spawn_check", spawn.clone())["check_id"]});
        (0..25).map(check).collect()
    };
    let records: Vec<Vec<Value>> = clients.iter_mut().zip(&parents).map(records).collect();
    for turn in 0..25 {
        clients
            .iter_mut()
            .zip(&records)
            .for_each(|(client, records)| client.send("spawn_record", &records[turn]));
    }
    let answers: Vec<Value> =
        clients.iter_mut().flat_map(|client| (0..25).map(|_| client.receive().unwrap())).collect();
    let (made, refused): (Vec<&Value>, Vec<&Value>) =
        answers.iter().partition(|answer| answer["ok"] == true);
    assert_eq!((made.len(), refused.len()), (50, 150));
    assert!(refused.iter().all(|answer| answer["refusal"]["code"] == "SPAWN_BUDGET_EXHAUSTED"
        && answer["refusal"]["node_id"] == ledger.root));
    assert_eq!(all_nodes(&mut clients[0], &ledger.root).len(), 59);
    assert_eq!(clients[1].verdict(&ledger.root), "VERIFIED");
    assert_eq!(ledger.export().lines().count(), 1 + (1 + 8 + 200 + 50) + 150);
}

#[test]
fn eight_processes_that_start_at_once_on_no_ledger_make_one() {
    for _ in 0..5 {
        let bench = Bench::new();
        let owner = bench.run(&words("key new owner.pem")).stdout;
        let mut clients: Vec<Client> = (0..8)
            .map(|_| {
                Client::start(bench.command(&[
                    "serve",
                    "span",
                    "--data-dir",
                    "a/b",
                    "--owner",
                    &owner,
                ]))
            })
            .collect();
        let signers: BTreeSet<String> = clients
            .iter_mut()
            .map(|client| client.data("chain_view", json!({}))["checkpoint"]["signer"].to_string())
            .collect();
        assert_eq!(signers.len(), 1);
    }
}

#[test]
fn two_hundred_kills_at_random_moments_lose_no_acknowledged_spawn() {
    const BURST: usize = 12;
    let (ledger, mut random) = (Ledger::new(1, 99_999), ChaCha8Rng::seed_from_u64(1));
    let spawn = json!({"parent_id": ledger.root, "child": child(0, 0)});
    let (mut acknowledged, mut cut_short) = (BTreeSet::new(), 0);
    for round in 0..200 {
        let mut client = ledger.connect();
        (0..BURST).for_each(|_| client.send("spawn_record", &spawn));
        // One in four comes during the start, when the last kill is being recovered from.
        let (heard, delay) =
            if round % 4 == 0 { (0, 15_000) } else { (random.random_range(1..5), 3_000) };
        let mut answers: Vec<Value> = (0..heard).map(|_| client.receive().unwrap()).collect();
        std::thread::sleep(Duration::from_micros(random.random_range(0..delay)));
        client.server.kill().unwrap();
        answers.extend(std::iter::from_fn(|| client.receive()));
        cut_short += usize::from(answers.len() < BURST);
        acknowledged.extend(
            answers.iter().map(|answer| answer["data"]["node_id"].as_str().unwrap().to_owned()),
        );
    }
    let mut client = ledger.connect();
    let present = all_nodes(&mut client, &ledger.root);
    println!(
        "{cut_short} kills cut a burst short; {} spawns acknowledged, {} present",
        acknowledged.len(),
        present.len() - 1
    );
    assert!(cut_short > 0 && acknowledged.len() >= 150 && acknowledged.is_subset(&present));
    assert_eq!(client.verdict(&ledger.root), "VERIFIED");
    std::fs::write(ledger.bench.path("export"), ledger.export()).unwrap();
    ledger.run("verify export").exits(0);
}

#[test]
fn a_kill_while_the_ledger_is_being_made_leaves_one_that_opens() {
    let (bench, mut random) = (Bench::new(), ChaCha8Rng::seed_from_u64(2));
    let owner = bench.run(&words("key new owner.pem")).stdout;
    for round in 0..40 {
        let start = || {
            Client::start(bench.command(&[
                "serve",
                "span",
                "--data-dir",
                &round.to_string(),
                "--owner",
                &owner,
            ]))
        };
        let doomed = start();
        std::thread::sleep(Duration::from_micros(random.random_range(0..15_000)));
        drop(doomed);
        assert_eq!(start().data("chain_view", json!({}))["ledger_chain_valid"], true);
    }
}
