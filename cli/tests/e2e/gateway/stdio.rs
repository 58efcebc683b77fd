//! How the gateway reads its stdin, and how much it takes on at once.

use std::fs::File;
use std::io::{BufRead, BufReader, Write};
use std::os::fd::OwnedFd;
use std::os::unix::net::UnixStream;
use std::thread::sleep;
use std::time::Duration;

use rustix::fs::{OFlags, fcntl_getfl};
use serde_json::{Value, json};

use super::messages::{ANY_TOOL, opened, scripted};
use super::{Setup, request};
use crate::proving::site::eventually;

fn ping(id: u32) -> Value {
    json!({"jsonrpc": "2.0", "id": id, "method": "ping"})
}

#[test]
fn a_file_of_requests_is_answered_to_its_last_line() {
    let setup = scripted(ANY_TOOL, "handshake");
    let lines = Vec::from_iter((0..3_000).map(|id| ping(id).to_string()));
    setup.bench.write("requests", lines.join("\r\n"));
    let output =
        setup.command("").stdin(File::open(setup.bench.path("requests")).unwrap()).output();
    let answers = setup.bench.collect(output.unwrap()).exits(0).stdout;
    let ids = answers.lines().map(|line| line.parse::<Value>().unwrap()["id"].as_u64().unwrap());
    assert_eq!(Vec::from_iter(ids), Vec::from_iter(0..3_000));
}

/// Node gives its children sockets.
#[test]
fn half_a_line_on_a_socket_holds_up_no_answer_and_the_socket_stays_blocking() {
    let (setup, (mut ours, theirs)) =
        (scripted(ANY_TOOL, "handshake"), UnixStream::pair().unwrap());
    let end = || OwnedFd::from(theirs.try_clone().unwrap());
    let mut gateway = setup.command("").stdin(end()).stdout(end()).spawn().unwrap();
    ours.set_read_timeout(Some(Duration::from_secs(60))).unwrap();
    let mut ids = BufReader::new(ours.try_clone().unwrap())
        .lines()
        .map(|line| line.unwrap().parse::<Value>().unwrap()["id"].take());
    let opening = json!({"jsonrpc": "2.0", "id": 1, "method": "initialize", "params": {"protocolVersion": "2025-11-25"}});
    let last = ping(3).to_string();
    let (start, rest) = last.split_at(9);
    write!(ours, "{opening}\n{}\n{start}", request(2, "big", json!({}))).unwrap();
    assert_eq!(Vec::from_iter(ids.by_ref().take(2)), [1, 2]);
    writeln!(ours, "{rest}").unwrap();
    assert_eq!(ids.next().unwrap(), 3);
    assert!(!fcntl_getfl(&theirs).unwrap().contains(OFlags::NONBLOCK));
    ours.shutdown(std::net::Shutdown::Write).unwrap();
    assert!(gateway.wait().unwrap().success());
}

#[test]
fn the_257th_request_waits_and_calls_without_an_answer_do_not_keep_the_gateway_alive() {
    let setup = scripted(ANY_TOOL, "handshake");
    let mut client = opened(&setup, "2025-11-25");
    let forwarded = || setup.text("seen").matches("tools/call").count();
    (1..=255).for_each(|id| client.write(&request(id, "slow", json!({}))));
    client.write(&ping(1_000));
    assert_eq!(client.receive().unwrap()["id"], 1_000);
    client.write(&request(256, "slow", json!({})));
    eventually(|| forwarded() == 256);
    client.write(&request(257, "slow", json!({})));
    sleep(Duration::from_millis(300));
    assert_eq!(forwarded(), 256);

    let setup = scripted(ANY_TOOL, "handshake");
    let mut client = opened(&setup, "2025-11-25");
    client.write(&request(1, "slow", json!({})));
    client.hang_up();
    assert_eq!(client.receive().unwrap()["error"]["code"], -32603);
    assert_eq!(client.receive(), None);
}

#[test]
fn a_list_of_1000_pages_is_read_and_a_longer_one_is_refused() {
    // The opening has the id 1.
    let script = r#"
while read -r line; do
  id=${line#'{"id":'}; id=${id%%,*}
  case $line in
    *'"initialize"'*) result='{"protocolVersion":"2025-11-25","capabilities":{"tools":{}}}' ;;
    *tools/list*) [ "$id" -le "$0" ] && result='{"tools":[],"nextCursor":"a"}' || result='{"tools":[]}' ;;
    *) continue ;;
  esac
  printf '{"jsonrpc":"2.0","id":%s,"result":%s}\n' "$id" "$result"
done"#;
    let run = |pages: &str| Setup::new(ANY_TOOL, &["sh", "-c", script, pages]).run("");
    run("1000").exits(0);
    run("1001").exits(2).says("more than 1000 pages");
}
