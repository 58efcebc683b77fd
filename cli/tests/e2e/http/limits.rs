//! What a served product holds at once, and how long it waits.

use std::io::{Read, Write};
use std::net::TcpStream;
use std::process::Command;
use std::time::{Duration, Instant};

use hallmark_servers::http::{Grant, Tokens};
use rustix::process::{Pid, Signal, kill_process};
use serde_json::json;

use super::products::{PING, token};
use super::relay::Relay;
use super::served::{Served, certify};
use crate::bench::{Bench, HALLMARK, names_in};
use crate::proving::site::eventually;
use crate::span::client::{Ledger, child};

fn connected(server: &Served, text: &str) -> TcpStream {
    let mut stream = TcpStream::connect(("127.0.0.1", server.port)).unwrap();
    stream.write_all(text.as_bytes()).unwrap();
    stream
}

#[test]
fn requests_in_flight_connections_and_patience() {
    let bench = Bench::new();
    let server = Served::product(&bench, "serve benchkit");
    let bearer = format!("Authorization: Bearer {}\r\n", token(&bench, "benchkit"));
    let batch = |count| server.post(&bearer, &format!("[{}]", vec![PING; count].join(","))).status;
    assert_eq!([batch(64), batch(65)], [200, 400]);

    let (began, unfinished) = (
        Instant::now(),
        format!("POST /mcp HTTP/1.1\r\nHost: localhost\r\n{bearer}Content-Length: 2\r\n\r\n{{"),
    );
    let mut stalled: Vec<TcpStream> = (0..31).map(|_| connected(&server, &unfinished)).collect();
    assert_eq!(server.post(&bearer, PING).status, 200);
    stalled.push(connected(&server, &unfinished));
    eventually(|| server.post(&bearer, PING).status == 429);

    // The 513th takes the place of the oldest that has no token.
    let idle: Vec<TcpStream> = (32..512).map(|_| connected(&server, "")).collect();
    assert_eq!(server.post("", PING).status, 401);
    let said = |mut stream: &TcpStream| {
        let mut text = String::new();
        stream.read_to_string(&mut text).map(|_| text).unwrap()
    };
    idle[1].set_nonblocking(true).unwrap();
    assert!(said(&idle[0]).is_empty() && idle[1].peek(&mut [0]).is_err());
    assert!(said(&stalled[0]).starts_with("HTTP/1.1 408") && !said(&idle[2]).contains("200"));
    assert!(began.elapsed() >= Duration::from_secs(30));
}

#[test]
fn more_tokens_are_served_than_there_are_descriptors_for() {
    let ledger = Ledger::new(1, 9);
    let limited = format!("ulimit -n 400; exec {HALLMARK} {} --http 0", ledger.serve());
    let server =
        Served::start(Command::new("sh").args(["-c", &limited]).current_dir(ledger.bench.path("")));
    let (tokens, node) = (Tokens::of(&ledger.bench.path("data")), json!({"node_id": ledger.root}));
    let issue = |_| {
        tokens
            .issue(Grant::Span { surface: "agent".into(), node: None }, String::new(), None)
            .unwrap()
            .0
    };
    let all = Vec::from_iter((0..220).map(issue));
    for token in all.iter().chain(&all[..1]) {
        assert_eq!(server.call(token, "node_effective_mandate", node.clone())["ok"], true);
    }
}

#[test]
fn a_token_whose_refusals_have_written_4_mib_is_held_back_alone() {
    let ledger = Ledger::new(1, 9);
    let server = Served::product(&ledger.bench, &ledger.serve());
    let [greedy, honest] =
        [(); 2].map(|()| token(&ledger.bench, "span --data-dir data --surface agent"));
    // Each receipt holds these 30 KB.
    let mut wide = child(0, 1);
    wide["mandate"]["caps"] = (0..120).map(|number| format!("{number:250}")).collect();
    let call =
        json!({"name": "spawn_check", "arguments": {"parent_id": ledger.root, "child": wide}});
    let refused = (0..200)
        .take_while(|_| server.ask(&greedy, "tools/call", call.clone()).status == 200)
        .count();
    assert!((128..160).contains(&refused), "{refused}");
    assert_eq!(server.ask(&greedy, "ping", json!({})).status, 429);
    assert_eq!(
        server.call(&honest, "spawn_close", json!({"node_id": "none"}))["refusal"]["code"],
        "NODE_NOT_FOUND"
    );
}

#[test]
fn a_tokens_file_and_the_wait_at_a_stop() {
    let bench = Bench::new();
    let mut server = Served::product(&bench, "serve benchkit --data-dir data");
    let bearer = format!("Authorization: Bearer {}\r\n", token(&bench, "benchkit --data-dir data"));
    let file = format!("data/tokens/{}", names_in(&bench.path("data/tokens"))[0]);
    let text = bench.json(&file).to_string();
    for (length, status) in [((64 << 10) + 1, 503), (64 << 10, 200)] {
        bench.write(&file, " ".repeat(length - text.len()) + &text);
        assert_eq!(server.post(&bearer, PING).status, status);
    }

    // The server asks for the body once the call has its place.
    let mut stalled = connected(
        &server,
        &format!(
            "POST /mcp HTTP/1.1\r\nHost: localhost\r\n{bearer}Expect: 100-continue\r\nContent-Length: 2\r\n\r\n"
        ),
    );
    stalled.read_exact(&mut [0; 12]).unwrap();
    let (began, mut rest) = (Instant::now(), String::new());
    kill_process(Pid::from_child(&server.child), Signal::TERM).unwrap();
    assert!(server.child.wait().unwrap().success() && began.elapsed() >= Duration::from_secs(5));
    stalled.read_to_string(&mut rest).unwrap();
    assert_eq!(rest.trim(), "Continue");
}

#[test]
fn a_rate() {
    let bench = Bench::new();
    let server = Served::fixture(&bench, "");
    certify(&bench, &server.url(), "--bearer TOKEN --only U11 --rate 1000000").exits(3);
    for rate in ["0.009", "1000001"] {
        certify(&bench, &server.url(), &format!("--rate {rate}")).exits(2).says("0.01 to 1000000");
    }
}

#[test]
fn probes_that_get_no_response() {
    let bench = Bench::new();
    let server = Served::fixture(&bench, "");
    // U18 sends two probes with a foreign Origin, then one with a foreign Host, and then others.
    let goes_on = |header: &'static str| {
        let relay =
            Relay::new(server.port, move |request, _| request.contains(header).then(String::new));
        let ran = certify(&bench, &relay.url(), "--bearer TOKEN --only U18 --protocol 2026-07-28");
        assert_eq!(ran.exits(3).says("no HTTP response").check("U18")["verdict"], "untestable");
        let was_sent = |text| relay.seen().iter().any(|(_, request)| request.contains(text));
        [was_sent("host: hallmark.invalid"), was_sent("hallmark/no_such_method")]
    };
    assert_eq!(goes_on("host: hallmark.invalid"), [true, true]);
    assert_eq!(goes_on("origin: http://hallmark.invalid"), [false, false]);
}
