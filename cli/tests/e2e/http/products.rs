//! `hallmark serve --http` and `hallmark token`.

use rustix::process::{Pid, Signal, kill_process};
use serde_json::{Value, json};

use super::served::{Served, with_token};
use crate::bench::{Bench, names_in};
use crate::proving::site::{FIXTURE, Site, eventually};
use crate::span::client::{Ledger, child};

pub const PING: &str = r#"{"jsonrpc":"2.0","id":1,"method":"ping"}"#;

pub fn token(bench: &Bench, grant: &str) -> String {
    bench.line(&format!("token new {grant}")).exits(0).stdout.trim().to_owned()
}

fn revoke_all(bench: &Bench, directory: &str) {
    for line in bench.line(&format!("token list --data-dir {directory}")).exits(0).stdout.lines() {
        bench
            .line(&format!(
                "token revoke {} --data-dir {directory}",
                line.split(' ').next().unwrap()
            ))
            .exits(0);
    }
}

fn tools(server: &Served, token: &str) -> usize {
    server.ask(token, "tools/list", json!({})).json["result"]["tools"].as_array().unwrap().len()
}

/// Gives `test` each of the four servers in turn, with a token for it.
pub fn each_product(test: impl Fn(&Served, &str)) {
    let (ledger, site, bench) = (Ledger::new(2, 9), Site::new(), Bench::new());
    bench.write("servers.json", json!({"servers": {}}));
    for (bench, serve, grant) in [
        (&ledger.bench, ledger.serve().as_str(), "span --data-dir data --surface all"),
        (&bench, "serve benchkit", "benchkit"),
        (
            &bench,
            "serve benchkit --surface verifier --config servers.json",
            "benchkit --surface verifier",
        ),
        (&site, "serve proving --data-dir bench", "proving --data-dir bench"),
    ] {
        test(&Served::product(bench, serve), &token(bench, grant));
    }
}

#[test]
fn each_product_passes_the_checks_of_http_strictly() {
    each_product(|server, token| {
        let line = format!(
            "certify --strict --out card.json --only U1,U2,U5,U6,U10,U18,U27 --bearer TOKEN --url {}",
            server.url()
        );
        let ran = with_token(&Bench::new(), token, &line).says("2026-07-28 and 2025-11-25");
        assert!(
            ran.ids_with("pass") == ["U1", "U2", "U5", "U6", "U10", "U18", "U27"]
                && ran.findings().is_empty(),
            "{}",
            ran.stdout
        );
    });
}

#[test]
fn a_span_token_has_its_surface_and_its_node_until_it_is_revoked() {
    let ledger = Ledger::new(3, 9);
    let (bench, server) = (&ledger.bench, Served::product(&ledger.bench, &ledger.serve()));
    let worker = ledger.connect().spawn(&ledger.root, &child(2, 3));
    let agent = token(
        bench,
        &format!("span --data-dir data --surface agent --node {worker} --label worker"),
    );
    let operator = token(bench, "span --data-dir data --surface operator");
    assert_eq!([tools(&server, &agent), tools(&server, &operator)], [6, 5]);
    let spawn = |token, parent| {
        server.call(token, "spawn_record", json!({"parent_id": parent, "child": child(1, 1)}))
    };
    assert_eq!([&spawn(&agent, &worker)["ok"], &spawn(&agent, &ledger.root)["ok"]], [true, false]);
    assert_eq!(spawn(&operator, &worker)["error"]["code"], -32602);

    let kept = names_in(&bench.path("data/tokens"))
        .into_iter()
        .map(|name| format!("{name}{}", bench.json(&format!("data/tokens/{name}"))));
    let kept = kept.collect::<String>()
        + &ledger.run("token list --data-dir data").says(&format!("agent, node {worker}")).stdout;
    assert!(!kept.contains(agent.rsplit('_').next().unwrap()));
    bench.write("leak.txt", &agent);
    ledger.run("scan leak.txt").exits(1).says("hallmark-token");

    revoke_all(bench, "data");
    let refused = server.ask(&agent, "tools/list", json!({}));
    assert!(refused.status == 401 && refused.head.contains(r#"Bearer error="invalid_token""#));
    ledger.run("token revoke 0123456789ab --data-dir data").exits(2).says("no token has this id");
    ledger
        .run("token new span --data-dir data --surface agent --node node-9-none")
        .exits(2)
        .says("--node");
    ledger.run("token new span --data-dir typo --surface agent").exits(2).says("no Span ledger");
}

#[test]
fn a_token_ends_at_its_time_and_a_damaged_one_admits_nobody() {
    let bench = Bench::new();
    let (server, brief) = (
        Served::product(&bench, "serve benchkit --data-dir d"),
        token(&bench, "benchkit --data-dir d --expires 1h"),
    );
    let file = format!("d/tokens/{}", names_in(&bench.path("d/tokens"))[0]);
    let status_with = |member: &str, value: Value| {
        let (intact, mut edited) = (bench.json(&file), bench.json(&file));
        edited[member] = value;
        bench.write(&file, edited);
        let status = server.ask(&brief, "ping", json!({})).status;
        bench.write(&file, intact);
        status
    };
    assert_eq!(status_with("label", json!("mine")), 200);
    assert_eq!(status_with("expires_at", json!("2020-01-01T00:00:00Z")), 401);
    assert_eq!(status_with("expire_at", json!("2020-01-01T00:00:00Z")), 503);
    assert_eq!(status_with("type", json!("hallmark.token/2")), 503);
}

#[test]
fn a_benchkit_token_opens_one_surface_and_stands_for_the_verifiers_own() {
    let bench = Bench::new();
    bench.write("servers.json", json!({"servers": {}}));
    let vendor = Served::product(&bench, "serve benchkit");
    let verifier =
        Served::product(&bench, "serve benchkit --surface verifier --config servers.json");
    let tokens = ["benchkit", "benchkit --surface verifier"].map(|grant| token(&bench, grant));
    let statuses = [&vendor, &verifier]
        .map(|server| tokens.each_ref().map(|token| server.ask(token, "ping", json!({})).status));
    assert_eq!(statuses, [[200, 401], [401, 200]]);
    let asked =
        verifier.call(&tokens[1], "spotcheck_receipt_get", json!({"sample_manifest_id": "none"}));
    assert!(
        asked["ok"] == false && asked["refusal"]["code"] != "VERIFIER_TOKEN_REQUIRED",
        "{asked}"
    );
}

#[test]
fn a_proving_token_is_one_agent_whose_sessions_are_sealed_when_it_or_the_server_ends() {
    let site = Site::new();
    site.mandate("m", FIXTURE);
    let mut server = Served::product(&site, "serve proving --data-dir bench");
    let stranger = site.line("key new stranger.pem").stdout;
    let [agent, stranger] = [String::new(), format!(" --agent {}", stranger.trim())]
        .map(|who| token(&site, &format!("proving --data-dir bench{who}")));
    let open = |token: &str| {
        server.call(token, "session_open", json!({"mandate": "m", "board_id": FIXTURE}))
    };
    assert_eq!(open(&stranger)["ok"], false);
    let session = json!({"session_id": open(&agent)["data"]["session_id"]});
    assert_eq!(server.call(&agent, "session_status", session.clone())["ok"], true);
    assert_eq!(
        server.call(&stranger, "session_status", session)["refusal"]["code"],
        "SESSION_NOT_FOUND"
    );

    let packs = || {
        std::fs::read_dir(site.path("bench/packs"))
            .unwrap()
            .flatten()
            .filter(|file| file.path().extension().is_some())
            .count()
    };
    revoke_all(&site, "bench");
    eventually(|| packs() == 1);
    let next = token(&site, "proving --data-dir bench");
    eventually(|| open(&next)["ok"] == true);
    kill_process(Pid::from_child(&server.child), Signal::TERM).unwrap();
    assert!(server.child.wait().unwrap().success() && packs() == 2);
}

#[test]
fn the_guard_holds_over_http_and_hosts_and_origins_are_as_given() {
    let bench = Bench::new();
    let server = Served::product(
        &bench,
        "serve benchkit --allow-host lab.example --allow-origin https://app.example/",
    );
    let bearer = format!("Authorization: Bearer {}\r\n", token(&bench, "benchkit"));
    let (batch, long) = (
        format!("[{PING},{}]", PING.replace('1', "2")),
        " ".repeat((4 << 20) + 1 - PING.len()) + PING,
    );
    for (headers, body, due) in [
        ("Host: lab.example:80\r\nOrigin: https://app.example\r\n", PING, 200),
        ("Host: other.example\r\n", PING, 403),
        ("Origin: https://lab.example\r\n", PING, 403),
        ("Mcp-Session-Id: unknown\r\n", PING, 404),
        ("MCP-Protocol-Version: 2025-06-18\r\n", &batch, 400),
        ("", r#"{"jsonrpc":"2.0","id":1,"id":2,"method":"ping"}"#, 400),
        ("", long.strip_prefix(' ').unwrap(), 200),
        ("", &long, 413),
    ] {
        assert_eq!(
            server.post(&(bearer.clone() + headers), body).status,
            due,
            "{headers}{body:.80}"
        );
    }
    let answers = server.post(&bearer, &batch).json;
    assert_eq!(answers, json!([1, 2].map(|id| json!({"jsonrpc": "2.0", "id": id, "result": {}}))));

    bench.line("serve benchkit --http 0.0.0.0:0").exits(2).says("--allow-host");
    bench
        .line(&format!("serve benchkit --http {}", server.port))
        .exits(2)
        .says("cannot be listened on");
    bench
        .line("serve span --data-dir d --owner 00 --node n --http 0")
        .exits(2)
        .says("cannot be used with");
}

#[test]
fn benchkits_tokens_are_listed_and_revoked_where_they_were_made() {
    let bench = Bench::new();
    let run = |args: &[&str]| {
        bench.collect(bench.command(args).env("BENCHKIT_DATA_DIR", "kept").output().unwrap())
    };
    run(&["token", "new", "benchkit"]).exits(0);
    let listed = run(&["token", "list"]).exits(0).says("vendor").stdout;
    run(&["token", "revoke", listed.split(' ').next().unwrap()]).exits(0);
    assert!(names_in(&bench.path("kept/tokens")).is_empty());
}
