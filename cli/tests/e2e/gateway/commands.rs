//! The policy file, the root that it stands for, and the owner's commands.

use std::fs;
use std::os::unix::fs::symlink;

use serde_json::json;

use super::{RECORDER, Setup, delegate};
use crate::bench::words;
use crate::client::Client;

const POLICY: &str = "[root]\ntools = [\"*\"]\npaths = [\".\"]\nspend = 3\n[tool.\"*\"]\npaths = [\"/path\", \"/paths/*\", \"/source\", \"/destination\"]\n";

#[test]
fn a_restart_refills_nothing_and_only_renewing_signs_another_root() {
    let setup = Setup::new(&POLICY.replace("spend", "expires = \"1h\"\nspend"), RECORDER);
    let calls = [(); 4].map(|()| setup.connect().call("erase", json!({}))["ok"].take());
    assert_eq!(calls, [true, true, true, false]);
    let old = setup.root_token();

    setup.bench.write("span.toml", POLICY.replace('3', "5"));
    setup.run("").exits(2).says("--renew");
    setup.run("--renew").exits(0).says("the new root is node-");
    let server = setup.serve();
    assert_eq!(server.call(&old, "erase", json!({}))["refusal"]["code"], "AGENT_REVOKED");
    let child = delegate(
        &server,
        &setup.root_token(),
        json!({"name": "reader", "tools": ["erase"], "spend": 2}),
    );
    assert_eq!(server.call(&child, "erase", json!({}))["ok"], true);
    let tree = setup.bench.line("span tree --data-dir data").exits(0);
    tree.says(r#"revoked "root"  spent 3/3"#)
        .says(r#"open "root"  spent 1/5  agents 1/16384"#)
        .says(r#"open "reader"  spent 1/2"#)
        .says(r#"tools ["erase"]"#);

    let root = setup.nodes()[1]["node_id"].take();
    setup
        .bench
        .line(&format!(
            "span approve revoke {} --key data/owner.pem --data-dir data --apply",
            root.as_str().unwrap()
        ))
        .exits(0);
    assert_eq!(server.call(&child, "erase", json!({}))["refusal"]["code"], "AGENT_REVOKED");
    setup.run("").exits(2).says("the root is revoked");
    setup.bench.write("export", setup.bench.line("span export --data-dir data").stdout);
    setup.bench.line("verify export --signer data/ledger.pem").exits(0);
}

#[test]
fn an_owners_own_key_signs_the_root_and_an_expired_root_stops_the_start() {
    let setup = Setup::new("[root]\ntools = []\nexpires = \"8h\"", RECORDER);
    let owner = setup.bench.line("key new own.pem").stdout;
    setup.bench.write("clock", "2030-01-01T00:00:00Z");
    setup.run("--key own.pem --test-clock clock").exits(0);
    assert!(!setup.bench.path("data/owner.pem").exists());
    setup.run("--test-clock clock").exits(2).says(owner.trim());
    setup
        .run("--key own.pem --test-clock clock --node node-9-0")
        .exits(2)
        .says("no agent node-9-0");
    setup.bench.write("clock", "2030-01-01T08:00:00Z");
    setup.run("--key own.pem --test-clock clock").exits(2).says("expired at 2030-01-01T08:00:00Z");
}

#[test]
fn a_policy_that_cannot_mean_what_it_says_is_refused_with_the_cause() {
    for (policy, cause) in [
        ("[root]\ntools = []\nspent = 1".into(), "line 3: unknown field `spent`"),
        (
            "[root]\ntools = []\npaths = [\"/srv\"]".into(),
            "no [tool] table says which arguments are paths",
        ),
        ("[root]\ntools = []\nexpires = \"soon\"".into(), "a span such as 30m"),
        ("[root]\ntools = []\nspend = 9007199254740992".into(), "spend may be"),
        (format!("{POLICY}cost = -1"), "line 7: expected a whole number"),
        (format!("{POLICY}hosts = [\"url\"]"), r#"write "/url""#),
        (POLICY.replace("\".\"", "\"~/a\""), "home directory"),
        (
            POLICY.replace("paths", "hosts").replace("\".\"", "\"https://a.org\""),
            "no scheme or path",
        ),
        (format!("#{}", " ".repeat(1 << 20)), "larger than the limit of 1048576"),
    ] {
        let policy: String = policy;
        Setup::new(&policy, RECORDER).run("").exits(2).says(cause);
    }
    Setup::new(POLICY, RECORDER).run("--policy other.toml").exits(2).says("--init drafts one");
    Setup::new(POLICY, &["no-such-program"])
        .run("")
        .exits(2)
        .says("`no-such-program` cannot be run");
    Setup::new(POLICY, &["true"]).run("").exits(2).says("has ended before it answered");
    let saved = format!("\u{FEFF}{}", POLICY.replace('\n', "\r\n").replace("\"/source\", ", ""));
    Setup::new(&saved, RECORDER).run("").exits(0).says("/source of move_file looks like a path");
}

#[test]
fn a_drafted_policy_holds_each_path_and_host_and_replaces_no_file() {
    let setup = Setup::new("mine", RECORDER);
    setup.run("--init").exits(2).says("exists already");
    fs::remove_file(setup.bench.path("span.toml")).unwrap();
    let init = [&words("span gateway --init --")[..], RECORDER].concat();
    setup.bench.run(&init).exits(0);
    let policy = setup.text("span.toml");
    assert!(
        policy.contains("[tool.\"move_file\"]\npaths = [\"/destination\", \"/source\"]"),
        "{policy}"
    );
    let mut client = setup.connect();
    assert_eq!(
        client.refusal("read_files", json!({"paths": ["/etc/passwd"]}))["code"],
        "PATH_NOT_ALLOWED"
    );
    assert_eq!(
        client.refusal("fetch", json!({"url": "https://example.com"}))["code"],
        "HOST_NOT_ALLOWED"
    );
    client.data("erase", json!({}));
}

#[test]
fn the_gateways_own_files_are_out_of_reach_though_they_lie_within_the_paths() {
    let setup = Setup::new(POLICY, RECORDER);
    let (server, path) = (setup.serve(), |name| setup.bench.path(name));
    let (root, child) = (setup.root_token(), delegate(&server, &setup.root_token(), json!({})));
    let read = |token: &str, name| {
        server.call(token, "read_file", json!({"path": path(name)}))["ok"].take()
    };
    assert_eq!(
        ["data/root.token", "span.toml", ""].map(|name| read(&root, name)),
        [false, false, true]
    );
    assert_eq!(["", "a"].map(|name| read(&child, name)), [false, true]);
    let many = |count| server.call(&root, "read_files", json!({"paths": vec![path("a"); count]}));
    assert_eq!(
        [&many(1_001)["refusal"]["code"], &many(1_000)["ok"]],
        [&json!("LIMIT_EXCEEDED"), &json!(true)]
    );
}

#[test]
fn a_path_is_delegated_by_a_relative_name_also_through_a_link_or_on_another_machine() {
    let setup = Setup::new(&POLICY.replace("\".\"", "\"link\""), RECORDER);
    fs::create_dir_all(setup.bench.path("real/docs")).unwrap();
    symlink("real", setup.bench.path("link")).unwrap();
    let server = setup.serve();
    let child = delegate(&server, &setup.root_token(), json!({"paths": ["docs"]}));
    let read = |token: &str, name| {
        server.call(token, "read_file", json!({"path": setup.bench.path(name)}))["ok"].take()
    };
    assert_eq!(
        [read(&setup.root_token(), "link"), read(&child, "link/a"), read(&child, "link/docs/a")],
        [true, false, true]
    );

    let remote = Setup::new(
        &format!("local_files = false\n{}", POLICY.replace("\".\"", "\"src\"")),
        RECORDER,
    );
    let mut client = remote.connect();
    let paths = ["src/a", "./src", "/src/a", "src/../a", "../src", "~/../src", "%2Fa/../src"];
    assert_eq!(
        paths.map(|path| client.call("read_file", json!({"path": path}))["ok"].take()),
        [true, true, false, false, false, false, false]
    );
}

#[test]
fn the_gateways_own_files_are_out_of_reach_under_a_policy_that_names_no_path_too() {
    let setup = Setup::new("[root]\ntools = [\"*\"]", RECORDER);
    let (mut client, key) = (setup.connect(), setup.bench.path("data/owner.pem"));
    let paths = [key.to_str().unwrap(), "absent/../data/root.token", "other", "/etc/hosts"];
    assert_eq!(
        paths.map(|path| client.call("read_file", json!({"path": path}))["ok"].take()),
        [false, false, true, true]
    );
}

#[test]
fn no_other_spelling_of_a_name_gets_past_a_link_and_the_policys_directory_stays_where_it_is() {
    let setup = Setup::new("", RECORDER);
    let path = |name: &str| setup.bench.path("project").join(name);
    fs::create_dir_all(path("conf")).unwrap();
    fs::write(path("conf/span.toml"), POLICY.replace("\".\"", "\"..\"")).unwrap();
    ["caf\u{e9}", "\u{212A}ey"].iter().for_each(|name| symlink("/etc", path(name)).unwrap());
    let mut client = Client::start(setup.command("--policy project/conf/span.toml"));
    let names = ["cafe\u{301}/hosts", "Key/hosts", "conf", "conf/other", "new-cafe\u{301}", ""];
    assert_eq!(
        names.map(|name| client.call("read_file", json!({"path": path(name)}))["ok"].take()),
        [false, false, false, true, true, true]
    );
}

#[test]
fn a_cost_that_its_pointer_does_not_find_is_not_taken_for_one() {
    let setup =
        Setup::new("[root]\ntools = [\"*\"]\n[tool.pay]\ncost = \"/cents\"\n[tool.reed]", RECORDER);
    assert_eq!(setup.connect().refusal("pay", json!({"amount": 5_000}))["code"], "INPUT_REQUIRED");
    setup.run("").exits(0).says(r#"[tool."reed"] matches none"#);
}
