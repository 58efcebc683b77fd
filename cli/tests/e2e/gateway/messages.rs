//! What passes through the gateway, in both directions and on both transports.

use std::io::{BufRead, BufReader, Read};
use std::thread::sleep;
use std::time::Duration;

use serde_json::{Value, json};

use super::{Setup, delegate, request};
use crate::bench::{HALLMARK, words};
use crate::client::Client;
use crate::http::served::{Served, TOKEN, with_token};
use crate::proving::site::eventually;

pub const ANY_TOOL: &str = "[root]\ntools = [\"*\"]\n";

/// It notes each line in `seen`. Its `slow` reports progress and never answers. With the argument
/// `modern`, it has no handshake.
const SCRIPT: &str = r#"
while read -r line; do
  printf '%s\n' "$line" >> seen
  id=${line#'{"id":'}; id=${id%%,*}
  answer() { printf '{"jsonrpc":"2.0","id":%s,"result":%s}\n' "$id" "$1"; }
  case $0$line in
    modern*'"initialize"'*) echo '{"jsonrpc":"2.0","id":'"$id"',"error":{"code":-32601,"message":"no"}}' ;;
    *'"initialize"'*|*server/discover*) echo banner; answer '{"protocolVersion":"2025-11-25","capabilities":{"tools":{},"resources":{},"prompts":{}}}' ;;
    *tools/list*) answer '{"tools":[{"name":"slow","inputSchema":{"type":"object","properties":{"z":{},"a":{}}}},{"name":"big"},{"name":"exit"},{"name":"long"},{"name":"stuck"}]}' ;;
    *'"slow"'*) echo '{"jsonrpc":"2.0","method":"notifications/progress","params":{"progress":1,"progressToken":'"$id"'}}' ;;
    *'"big"'*) answer '{"content":[{"type":"resource_link","uri":"a://b","name":"b"}],"structuredContent":{"n":123456789012345678901234567890}}' ;;
    *'"long"'*) printf '{"result":{"a":"'; head -c 33554432 /dev/zero | tr '\0' a; echo '"},"id":'"$id"'}' ;;
    *'"exit"'*) exit ;;
    *tools/call*'"stuck"'*) while read -r line; do printf '%s\n' "$line" >> seen; done ;;
    *resources/list*) answer '{"resources":[{"uri":"notes://open/a"},{"uri":"notes://secret"},{"uri":"file:///etc/passwd"}]}' ;;
    *resources/read*|*prompts/get*) answer '{}' ;;
  esac
done"#;

pub fn scripted(policy: &str, era: &str) -> Setup {
    Setup::new(policy, &["sh", "-c", SCRIPT, era])
}

pub fn opened(setup: &Setup, revision: &str) -> Client {
    let mut client = setup.connect();
    client.write(&json!({"jsonrpc": "2.0", "id": 0, "method": "initialize", "params": {"protocolVersion": revision}}));
    assert_eq!(client.receive().unwrap()["result"]["protocolVersion"], revision);
    client
}

fn slow_call() -> Value {
    let mut call = request(7, "slow", json!({}));
    call["params"]["_meta"] = json!({"progressToken": "mine", "cwd": "/"});
    call
}

fn cancellation() -> Value {
    json!({"jsonrpc": "2.0", "method": "notifications/cancelled", "params": {"requestId": 7}})
}

#[test]
fn progress_and_cancellation_pass_through_on_stdio_and_nothing_is_rewritten() {
    for era in ["handshake", "modern"] {
        let setup = scripted(ANY_TOOL, era);
        let mut client = opened(&setup, "2025-03-26");
        client.write(&slow_call());
        assert_eq!(
            client.receive().unwrap()["params"],
            json!({"progress": 1, "progressToken": "mine"})
        );
        client.write(&cancellation());
        eventually(|| setup.text("seen").contains("notifications/cancelled"));

        let arguments = r#"{"z":1e2,"a":123456789012345678901234567890}"#;
        client.write(&request(8, "big", json!("?")).to_string().replace("\"?\"", arguments));
        let (answer, seen) = (client.line(), setup.text("seen"));
        assert!(
            answer.contains(r#"{"n":123456789012345678901234567890}"#)
                && answer.contains(r#""type":"text""#),
            "{answer}"
        );
        assert!(seen.contains(arguments) && !seen.contains("cwd"), "{seen}");
        assert_eq!(seen.lines().last().unwrap().contains("2026-07-28"), era == "modern");
        client.write(&json!({"jsonrpc": "2.0", "id": 9, "method": "tools/list"}));
        assert!(client.line().contains(r#"{"z":{},"a":{}}"#));
    }
}

#[test]
fn over_http_an_agent_gets_its_own_progress_and_cancels_only_its_own_call() {
    let setup = scripted(ANY_TOOL, "handshake");
    let server = setup.serve();
    let [one, other] = [(); 2].map(|()| {
        format!("Authorization: Bearer {}\r\n", delegate(&server, &setup.root_token(), json!({})))
    });
    let progressing =
        |bearer: &str| {
            let mut lines = BufReader::new(server.begin(bearer, &slow_call().to_string()).unwrap())
                .lines()
                .map_while(Result::ok);
            assert!(lines.any(
                |line| line.starts_with("data: ") && line.contains(r#""progressToken":"mine""#)
            ));
            lines
        };
    let cancelled = || {
        Vec::from_iter(
            setup
                .text("seen")
                .lines()
                .filter_map(|line| line.parse::<Value>().ok()?["params"]["requestId"].as_u64()),
        )
    };
    let (mut first, second) = (progressing(&one), progressing(&other));
    assert_eq!(server.post(&one, &cancellation().to_string()).status, 202);
    assert!(!first.any(|line| line.starts_with("data")));
    eventually(|| !cancelled().is_empty());
    // The opening and the tool list have had the ids 1 and 2.
    assert_eq!(cancelled(), [3]);
    drop(second);
    eventually(|| cancelled() == [3, 4]);
}

#[test]
fn a_server_that_exits_is_started_again_and_an_answer_past_32_mib_fails_alone() {
    let setup = scripted(ANY_TOOL, "handshake");
    let mut client = setup.connect();
    for (tool, why, starts) in [("long", "more than 33554432 bytes", 1), ("exit", "has ended", 2)] {
        let error = client.call(tool, json!({}))["error"].take();
        assert!(
            error["code"] == -32603 && error["message"].as_str().unwrap().contains(why),
            "{error}"
        );
        assert!(client.call("big", json!({}))["n"].is_number());
        assert_eq!(setup.text("seen").matches("\"initialize\"").count(), starts);
    }
}

#[test]
fn resources_and_prompts_are_closed_unless_the_policy_opens_them() {
    let closed = scripted(ANY_TOOL, "handshake");
    let server = closed.serve();
    for method in ["resources/list", "resources/read", "prompts/list", "prompts/get"] {
        let answer =
            server.ask(&closed.root_token(), method, json!({"uri": "notes://secret", "name": "a"}));
        assert_eq!(answer.json["error"]["code"], -32601);
    }

    let open = scripted(
        &format!("{ANY_TOOL}resources = [\"notes://open/*\", \"file:*\"]\nprompts = [\"a\"]"),
        "handshake",
    );
    let (server, root) = (open.serve(), open.root_token());
    let child = delegate(&server, &root, json!({"resources": [], "prompts": []}));
    let listed =
        |token| server.ask(token, "resources/list", json!({})).json["result"]["resources"].take();
    assert_eq!([listed(&root), listed(&child)], [json!([{"uri": "notes://open/a"}]), json!([])]);
    let is_served =
        |token, method, params| server.ask(token, method, params).json["result"].is_object();
    let uris =
        ["notes://open/a", "notes://secret", "notes://open/%2e%2e/secret", "file:///etc/passwd"];
    assert_eq!(
        uris.map(|uri| is_served(&root, "resources/read", json!({"uri": uri}))),
        [true, false, false, false]
    );
    assert_eq!(
        [(&root, "a"), (&root, "b"), (&child, "a")].map(|(token, name)| is_served(
            token,
            "prompts/get",
            json!({"name": name})
        )),
        [true, false, false]
    );
    let export = open.bench.line("span export --data-dir data").stdout;
    assert!(
        open.nodes()[0]["spent"] == 2 && !export.contains("open/a") && !export.contains("passwd"),
        "{export}"
    );
}

#[test]
fn certify_finds_nothing_in_the_gateway_on_stdio() {
    let setup = Setup::new(&format!("{ANY_TOOL}resources = [\"*\"]\nprompts = [\"*\"]"), &[]);
    let gateway = format!(
        "{HALLMARK} span gateway --policy span.toml --data-dir {{scratch}}/data -- {HALLMARK} serve fixture"
    );
    let ran = setup
        .bench
        .certify(&words("--cases 10 --strict --allow-tool *"), &words(&gateway))
        .exits(0);
    assert!(ran.findings().is_empty(), "{}", ran.stdout);
    ran.says("8 of 8 tools");
}

#[test]
fn nor_over_http_in_front_of_a_server_at_a_url() {
    let setup = Setup::new(ANY_TOOL, &[]);
    let fixture = Served::fixture(&setup.bench, "");
    setup.run(&format!("--url {}", fixture.url())).exits(2).says("401");
    let mut command = setup.command(&format!("--http 0 --url {} --bearer KEY", fixture.url()));
    let server = Served::start(command.env("KEY", TOKEN));
    let line = format!(
        "certify --out card.json --seed 1 --cases 3 --url {} --bearer TOKEN --strict --allow-tool *",
        server.url()
    );
    let ran = with_token(&setup.bench, &setup.root_token(), &line).exits(0);
    assert!(ran.findings().is_empty(), "{}", ran.stdout);
    ran.says("8 of 8 tools");
}

#[test]
fn a_batch_keeps_its_digits_and_a_server_that_is_stuck_holds_up_no_refusal_or_closing() {
    let setup = scripted(ANY_TOOL, "handshake");
    let (server, root) = (setup.serve(), setup.root_token());
    let bearer = format!("Authorization: Bearer {root}\r\n");
    let mut batch = String::new();
    server
        .begin(&bearer, &json!([request(1, "big", json!({}))]).to_string())
        .unwrap()
        .read_to_string(&mut batch)
        .unwrap();
    assert!(batch.contains("123456789012345678901234567890"), "{batch}");

    let child = server.call(&root, "delegate", json!({"tools": ["my_limits"]}))["data"].take();
    let _stuck = server.begin(&bearer, &request(2, "stuck", json!({})).to_string());
    let mut lists = Vec::new();
    eventually(|| {
        sleep(Duration::from_millis(200));
        lists.push(server.begin(&bearer, r#"{"jsonrpc":"2.0","id":3,"method":"tools/list"}"#));
        setup
            .text("seen")
            .split_once("stuck")
            .is_some_and(|(_, later)| later.contains("tools/list"))
    });
    let token = child["token"].as_str().unwrap();
    assert_eq!(server.call(token, "big", json!({}))["refusal"]["code"], "TOOL_NOT_ALLOWED");
    assert_eq!(server.call(&root, "close_agent", json!({"node_id": child["node_id"]}))["ok"], true);
    assert_eq!(server.ask(token, "tools/list", json!({})).json["result"]["tools"], json!([]));
}
