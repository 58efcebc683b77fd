//! Many agents, two gateway processes, and one ledger.

use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::thread::scope;

use rustix::process::{Pid, Signal, kill_process};
use serde_json::json;

use super::{RECORDER, Setup, delegate, request};
use crate::http::served::{Answer, Served};
use crate::proving::site::eventually;
use crate::span::client::Ledger;

/// Fifty agents call until they are refused or their gateway has gone, while `meanwhile` runs.
/// Returns how many calls succeeded.
fn race(setup: &Setup, meanwhile: impl FnOnce(&[Served; 2], &AtomicUsize)) -> usize {
    // Both are started at once, on a ledger that may be new.
    let servers =
        scope(|scope| [(); 2].map(|()| scope.spawn(|| setup.serve())).map(|it| it.join().unwrap()));
    let (root, succeeded) = (setup.root_token(), AtomicUsize::new(0));
    let workers = Vec::from_iter((0..10).map(|_| delegate(&servers[0], &root, json!({}))));
    let helpers =
        Vec::from_iter((0..40).map(|index| delegate(&servers[1], &workers[index % 10], json!({}))));
    scope(|scope| {
        for (token, server) in workers.iter().chain(&helpers).zip(servers.iter().cycle()) {
            let (header, succeeded) = (format!("Authorization: Bearer {token}\r\n"), &succeeded);
            scope.spawn(move || {
                let call = || {
                    Answer::read(
                        server.begin(&header, &request(1, "erase", json!({})).to_string())?,
                    )
                };
                while call()
                    .is_some_and(|answer| answer.json["result"]["structuredContent"]["ok"] == true)
                {
                    succeeded.fetch_add(1, Relaxed);
                }
            });
        }
        meanwhile(&servers, &succeeded);
    });
    succeeded.into_inner()
}

fn spent_and_arrived(setup: &Setup) -> [usize; 2] {
    [setup.nodes()[0]["spent"].as_u64().unwrap() as usize, setup.text("calls").lines().count()]
}

#[test]
fn fifty_agents_spend_exactly_the_roots_budget() {
    let setup = Setup::new("[root]\ntools = [\"*\"]\nspend = 333", RECORDER);
    assert_eq!((race(&setup, |_, _| {}), spent_and_arrived(&setup)), (333, [333, 333]));
}

#[test]
fn no_forwarded_call_is_uncharged_after_a_kill() {
    let setup = Setup::new("[root]\ntools = [\"*\"]", RECORDER);
    // Each start goes on from the last one's kill.
    let mut before = [0, 0];
    for calls in [1, 70, 150] {
        let succeeded = race(&setup, |servers, succeeded| {
            eventually(|| succeeded.load(Relaxed) >= calls);
            servers.iter().for_each(|server| {
                kill_process(Pid::from_child(&server.child), Signal::KILL).unwrap()
            });
        });
        let now = spent_and_arrived(&setup);
        let [spent, arrived] = [now[0] - before[0], now[1] - before[1]];
        before = now;
        assert!(succeeded <= arrived && arrived <= spent, "{succeeded} {arrived} {spent}");
    }
    let root = setup.nodes()[0]["node_id"].as_str().unwrap().to_owned();
    let ledger = Ledger { bench: setup.bench, owner: "data/owner.pem".into(), root };
    assert_eq!(ledger.connect().verdict(&ledger.root), "VERIFIED");
}
