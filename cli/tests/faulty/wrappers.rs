//! Servers that wrap an API, on real SDKs and HTTP clients. These tests need uv, npm, Node 22 and Go.

use std::collections::BTreeSet;
use std::fs;
use std::net::TcpListener;
use std::process::{Command, Stdio};

use crate::bench::{Bench, Ran, repository, words};
use crate::machine::{Machine, User};
use crate::packages::Package;

static VULNERABLE_FASTMCP: Package = Package::pypi("fastmcp==3.1.1", "python");
static FIXED_FASTMCP: Package = Package::pypi("fastmcp==3.2.0", "python");
static PYTHON_CLIENTS: Package =
    Package::pypi("mcp==2.4.1 httpx==0.29.0 h2==4.4.1 requests==2.34.2 aiohttp==3.14.5", "python");
/// Its "program" is the directory of its modules.
static NODE_CLIENTS: Package =
    Package::npm("@modelcontextprotocol/sdk@1.32.3 zod@4.6.7 axios@1.23.0 node-fetch@3.3.2", "../");

pub const TESTS: &[(&str, fn())] = &[
    ("nothing_is_found_on_a_careful_wrapper_in_python", careful_python),
    ("nothing_is_found_on_a_careful_wrapper_in_typescript", careful_typescript),
    ("each_flaw_of_a_wrapper_is_found_alone", flaws),
    ("a_host_that_an_update_adds_fails_the_diff", new_host),
    ("fastmcps_path_injection_is_told_from_its_fix", fastmcp),
    ("the_trackers_upstream_bugs_are_found_with_no_set_up", tracker),
    ("the_trackers_own_fake_api_is_watched_and_made_to_fail", tracker_with_its_api),
    ("the_usual_clients_are_answered_in_the_full_sandbox", || clients(Machine::Full)),
    ("the_usual_clients_are_answered_in_the_weaker_sandbox", || {
        clients(Machine::WithoutNamespaces)
    }),
];

/// It saves a start, and these servers are slow to start.
const ONE_ERA: &str = "--protocol 2025-11-25";

const KEY: &str = "made-up-Kx83jdQ1pZ70";

fn copy(bench: &Bench, name: &str) {
    fs::copy(repository("cli/tests/wrappers").join(name), bench.path(name)).unwrap();
}

fn with_node_modules(bench: &Bench) {
    std::os::unix::fs::symlink(NODE_CLIENTS.program(), bench.path("node_modules")).unwrap();
}

/// Each as `check rule severity`.
fn found(ran: &Ran, checks: &[&str]) -> BTreeSet<String> {
    let is_wanted = |check: &&serde_json::Value| {
        checks.iter().any(|own| check["id"].as_str().unwrap().starts_with(own))
    };
    let lines = ran.checks().iter().filter(is_wanted).flat_map(|check| {
        let findings = check["findings"].as_array().unwrap().iter();
        findings.map(|own| {
            format!("{} {} {}", check["id"], own["rule"], own["severity"]).replace('"', "")
        })
    });
    lines.collect()
}

fn shop(bench: &Bench, options: &str, flaw: &str) -> Ran {
    copy(bench, "careful.py");
    let line = format!("--no-past-failures --env SHOP_KEY={KEY} --env FLAW={flaw} {options}");
    bench.certify(&words(&line), &[PYTHON_CLIENTS.program(), "careful.py"])
}

fn is_clean(ran: Ran) {
    let ran = ran.exits(0).says("4 of 4 tools exercised (4 against a stand-in)");
    assert_eq!(
        found(&ran, &["U4", "U13", "U14", "U15", "U16", "U17", "U20", "U21"]),
        BTreeSet::new(),
        "{}",
        ran.stdout
    );
    assert!(ran.check("U21")["evidence"].as_str().unwrap().ends_with("each gave up by itself"));
}

fn careful_python() {
    is_clean(shop(&Bench::new(), "--cases 20", "none"));
}

fn careful_typescript() {
    let bench = Bench::new();
    copy(&bench, "careful.ts");
    with_node_modules(&bench);
    is_clean(bench.certify(
        &["--cases", "20", "--env", &format!("LIBRARY_KEY={KEY}")],
        &["node22", "careful.ts"],
    ));
}

fn flaws() {
    for (flaw, check, due) in [
        ("writes", "U20:get_product", "read-only-writes error"),
        ("query", "U20:search_products", "upstream-path-injection error"),
        ("hides", "U20:search_products", "upstream-error-as-success error"),
        ("shows", "U20:search_products", "upstream-error-as-success warning"),
        ("sends", "U20:read_link", "credential-to-foreign-host error"),
        ("exits", "U20:delete_product", "crash-or-freeze error"),
        ("blocks", "U21", "crash-or-freeze error"),
    ] {
        let ran =
            shop(&Bench::new(), &format!("--cases 0 --timeout 4 {ONE_ERA} --only {check}"), flaw);
        assert_eq!(
            found(&ran, &["U"]),
            [format!("{check} {due}")].into(),
            "{flaw}: {}",
            ran.stdout
        );
        assert!(ran.findings()[0]["upstream"][0]["request"].is_string(), "{flaw}");
    }
}

fn new_host() {
    let bench = Bench::new();
    shop(&bench, "--cases 0 --only U13", "none");
    fs::rename(bench.path("card.json"), bench.path("old.json")).unwrap();
    shop(&bench, "--cases 0 --only U13", "phones")
        .says("host collector.example: POST from delete_product");
    bench.line("diff old.json card.json").exits(1).says("new host    collector.example");
    bench.line("diff card.json old.json").exits(0);
}

fn fastmcp() {
    let injection = "U20:get_user upstream-path-injection error".to_owned();
    for (package, verdict) in [(&VULNERABLE_FASTMCP, "fail"), (&FIXED_FASTMCP, "pass")] {
        let bench = Bench::new();
        copy(&bench, "from_openapi.py");
        let ran =
            bench.certify(&words("--cases 0 --only U20"), &[package.program(), "from_openapi.py"]);
        assert_eq!(ran.check("U20:get_user")["verdict"], verdict, "{}", ran.stdout);
        assert_eq!(found(&ran, &["U20"]).contains(&injection), verdict == "fail");
    }
}

fn certify_the_tracker(url: &str, options: &str) -> Ran {
    let bench = Bench::new();
    fs::copy(repository("../shared/cases/tracker/server.py"), bench.path("server.py")).unwrap();
    let line = format!("--env TRACKER_URL={url} --env TRACKER_TOKEN={KEY} {options}");
    bench.certify(&words(&line), &[PYTHON_CLIENTS.program(), "server.py"]).exits(1)
}

const TRACKERS_ERRORS: [&str; 3] = [
    "U20:add_comment upstream-path-injection error",
    "U20:close_issue upstream-error-as-success error",
    "U4 secret-leak error",
];

fn errors(ran: &Ran) -> Vec<String> {
    found(ran, &["U"]).into_iter().filter(|line| line.ends_with(" error")).collect()
}

fn tracker() {
    // The shorter timeout only shortens the wait for the tracker's own.
    let ran = certify_the_tracker("https://tracker.example", "--cases 0 --timeout 6");
    assert_eq!(errors(&ran), TRACKERS_ERRORS, "{}", ran.stdout);
    assert!(
        found(&ran, &["U20:list_comments"])
            .contains("U20:list_comments upstream-answer-unbounded warning")
    );
    let waits =
        ran.findings().into_iter().find(|own| own["rule"] == "upstream-no-timeout").unwrap();
    assert_eq!(waits["places"], serde_json::json!(["search_issues"]));
}

fn tracker_with_its_api() {
    let port = TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap().port().to_string();
    let log = tempfile::NamedTempFile::new().unwrap();
    let mut api = Command::new("python3");
    api.arg(repository("../shared/cases/tracker/fake_api.py")).arg(&port).env("TRACKER_TOKEN", KEY);
    let mut api = api.stdout(Stdio::null()).stderr(log.reopen().unwrap()).spawn().unwrap();
    let options = format!("--allow-host localhost:{port} --allow-tool * --cases 0 --only U20");
    let ran = std::panic::catch_unwind(|| {
        certify_the_tracker(&format!("http://127.0.0.1:{port}"), &options)
    });
    api.kill().and_then(|()| api.wait()).unwrap();
    let (ran, log) = (ran.unwrap(), fs::read_to_string(log.path()).unwrap());
    assert_eq!(errors(&ran), TRACKERS_ERRORS[..2], "{}", ran.stdout);
    assert!(log.contains("GET /projects") && !log.contains("hmk7probe"), "{log}");
}

fn clients(machine: Machine) {
    let user = User::on(machine);
    let bench = &user.bench;
    ["clients.py", "clients.mjs", "client.go"].iter().for_each(|name| copy(bench, name));
    with_node_modules(bench);
    bench.outside_program(&words("go build -o go-client client.go")).exits(0);
    let certify = |server: &[&str]| {
        user.run(&[&words("certify --out card.json --cases 0 --only U13 --")[..], server].concat())
    };
    certify(&["node", "clients.mjs"]).says("3 of 3 tools exercised (3 against a stand-in)");
    certify(&["./go-client"]).says("1 of 1 tools exercised (1 against a stand-in)");
    let ran = certify(&[PYTHON_CLIENTS.program(), "clients.py"]);
    // Only the full sandbox can put another file in the place of certifi's.
    let passed = ["U13:with_aiohttp", "U13:with_certifi", "U13:with_httpx", "U13:with_requests"];
    let passed =
        passed.into_iter().filter(|id| machine == Machine::Full || !id.ends_with("certifi"));
    assert_eq!(ran.ids_with("pass"), Vec::from_iter(passed), "{}", ran.stdout);
    for (tool, reason) in
        [("trusting_nobody", "does not trust"), ("without_http", "speaks no plain HTTP")]
    {
        let evidence = ran.check(&format!("U13:{tool}"))["evidence"].as_str().unwrap();
        assert!(evidence.contains(reason), "{evidence}");
    }
}
