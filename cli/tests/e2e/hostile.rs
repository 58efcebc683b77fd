//! Servers that would hang, exhaust or outlive a careless client.

use std::fs;
use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};
use std::process::{Child, Stdio};
use std::thread::sleep;
use std::time::Duration;

use rustix::process::{Pid, Signal, kill_process};

use crate::bench::{Bench, Ran, names_in};

const MEMORY_LIMIT_KB: u64 = 200_000;

/// Starts a child and a daemon that ignore SIGTERM. Each has `$MARK` in its command line.
const PRELUDE: &str = r#"trap '' TERM; sleep 600.$MARK &
command -v setsid >/dev/null && (setsid sleep 600.$MARK &)
"#;

/// A server with one tool, which runs `$1` for each call of it.
const SERVER: &str = r#"
while IFS= read -r line; do
  id=${line#*\"id\":}; id=${id%%,*}
  answer() { printf '{"jsonrpc":"2.0","id":%s,%s}\n' "$id" "$1"; }
  case $line in
    *'"method":"initialize"'*) answer '"result":{"protocolVersion":"2025-11-25","capabilities":{"tools":{}},"serverInfo":{"name":"sh","version":"1"}}';;
    *'"method":"tools/list"'*) answer '"result":{"tools":[{"name":"t","description":"d","inputSchema":{"type":"object"},"annotations":{"readOnlyHint":true}}]}';;
    *'"name":"t"'*) eval "$1";;
    *'"method":"ping"'*) answer '"result":{}';;
    '{"jsonrpc":"2.0","id":'*'"method"'*) answer '"error":{"code":-32601,"message":"no"}';;
  esac
done"#;

const SUCCEED: &str = r#"answer '"result":{"content":[]}'"#;
const NEST: &str =
    r#"head -c 100000 /dev/zero | tr '\0' '['; head -c 100000 /dev/zero | tr '\0' ']'"#;

/// A number that no other test has.
fn mark(bench: &Bench) -> String {
    format!("{:020}", BuildHasherDefault::<DefaultHasher>::default().hash_one(bench.path("")))
}

fn is_running(text: &str) -> bool {
    let lines = fs::read_dir("/proc").into_iter().flatten().flatten();
    let mut lines = lines.flat_map(|process| fs::read(process.path().join("cmdline")));
    lines.any(|line| String::from_utf8_lossy(&line).contains(text))
}

fn start(bench: &Bench, options: &[&str], script: &str, argument: &str) -> Child {
    let action = shlex::try_quote(argument).unwrap();
    let script = format!("MARK={}; set -- {action}; {PRELUDE}{script}", mark(bench));
    // In a file, since the words of a command line are redacted wherever the server repeats them.
    fs::write(bench.outside("server.sh"), script).unwrap();
    let mut command = bench.certify_command(options, &["sh", "../server.sh"]);
    command.stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap()
}

/// Waits for the run, and checks its peak memory and that it left no process or directory.
fn finish(bench: &Bench, mut child: Child) -> Ran {
    let status = |pid: &str, field: &str| {
        Some(
            fs::read_to_string(format!("/proc/{pid}/status"))
                .ok()?
                .split_once(field)?
                .1
                .split_whitespace()
                .next()?
                .to_owned(),
        )
    };
    let mut peak = 0;
    while child.try_wait().unwrap().is_none() {
        peak = status(&child.id().to_string(), "VmHWM:").map_or(peak, |kb| kb.parse().unwrap());
        sleep(Duration::from_millis(10));
    }
    println!("peak memory {peak} kB");
    assert!(peak < MEMORY_LIMIT_KB);
    assert!(!is_running(&format!("600.{}", mark(bench))), "a process was left running");
    assert_eq!(names_in(&bench.outside("tmp")), [""; 0]);
    bench.collect(child.wait_with_output().unwrap())
}

fn at_start(script: &str) -> Ran {
    let bench = Bench::new();
    let ran =
        finish(&bench, start(&bench, &["--timeout", "1", "--start-timeout", "3"], script, ""));
    assert_eq!(names_in(&bench.path("")), [""; 0]);
    ran.exits(2).says("the server would not start")
}

fn in_a_call(action: &str) -> Ran {
    let bench = Bench::new();
    finish(
        &bench,
        start(&bench, &["--timeout", "1", "--jobs", "8", "--cases", "0"], SERVER, action),
    )
}

#[test]
fn one_that_does_not_exist() {
    Bench::new()
        .certify(&[], &["./no-such-server"])
        .exits(2)
        .says("no program `./no-such-server` was found");
    Bench::new().certify(&[], &["node server.js"]).exits(2).says("as separate words");
}

#[test]
fn one_that_exits_at_once() {
    at_start("echo 'cannot find module' >&2; exit 7")
        .says("exited with status 7")
        .says("| cannot find module");
}

#[test]
fn one_that_never_answers() {
    at_start("wait").says("no answer within 3s");
}

#[test]
fn one_that_floods_stdout() {
    at_start("yes").says("floods stdout");
    at_start(r#"yes '{"jsonrpc":"2.0","id":"x","method":"ping"}'"#).says("it gave no answer");
    in_a_call("yes").exits(1).says("crash-or-freeze in U13:t").says("floods stdout");
}

#[test]
fn one_that_floods_stderr() {
    at_start("yes >&2").says("no answer within 3s");
    in_a_call(&format!("head -c 50000000 /dev/zero >&2; {SUCCEED}")).exits(0);
}

#[test]
fn one_that_writes_an_endless_line() {
    at_start("cat /dev/zero").says("endless line");
    in_a_call("cat /dev/zero").exits(1).says("crash-or-freeze in U13:t").says("endless line");
}

#[test]
fn one_that_nests_json_100_000_deep() {
    let answer = format!(
        r#"printf '{{"jsonrpc":"2.0","id":%s,"result":{{"content":[],"a":' "${{id:-1}}"; {NEST}; echo '}}}}'"#
    );
    at_start(&format!("{answer}; wait")).says("nested deeper than");
    in_a_call(&answer).exits(3).says("nested deeper than");
    in_a_call(&format!("{NEST}; echo; {SUCCEED}")).exits(1).says("stdout-noise");
}

#[test]
fn one_whose_answer_would_fill_memory_when_parsed() {
    let objects = r#"printf '{"jsonrpc":"2.0","id":%s,"result":{"content":[' "$id"; yes '{"a":0},' | head -n 900000 | tr -d '\n'; echo '{}]}}'"#;
    let bench = Bench::new();
    let running = start(
        &bench,
        &["--timeout", "1", "--cases", "0", "--only", "U9", "--jobs", "2"],
        SERVER,
        objects,
    );
    finish(&bench, running).exits(3).says("more values than");
}

#[test]
fn one_that_ignores_the_end_of_stdin_and_sigterm() {
    let bench = Bench::new();
    finish(
        &bench,
        start(&bench, &["--timeout", "1", "--jobs", "8"], &format!("{SERVER}; wait"), SUCCEED),
    )
    .exits(0)
    .says("no-exit-on-eof");
}

#[test]
fn one_whose_only_tool_always_fails() {
    in_a_call(
        r#"answer '"result":{"content":[{"type":"text","text":"out of order"}],"isError":true}'"#,
    )
    .exits(3)
    .says("INCOMPLETE sh 1, 0 of 1 tools")
    .says("out of order");
}

#[test]
#[cfg(target_os = "linux")]
fn an_interrupted_run_leaves_the_old_card_and_nothing_else() {
    for signal in [Signal::INT, Signal::TERM] {
        let bench = Bench::new();
        fs::write(bench.path("card.json"), "\"the old card\"").unwrap();
        let child = start(&bench, &[], SERVER, "sleep 601.$MARK");
        while !is_running(&format!("601.{}", mark(&bench))) {
            sleep(Duration::from_millis(10));
        }
        kill_process(Pid::from_child(&child), signal).unwrap();
        let ran = finish(&bench, child).exits(130).says("no card was written");
        assert_eq!(
            (ran.card.as_str(), names_in(&bench.path(""))),
            (Some("the old card"), vec!["card.json".into()])
        );
    }
}

#[test]
#[cfg(target_os = "linux")]
fn one_whose_child_leaves_its_group_and_its_environment() {
    let script = format!("env -i setsid sleep 600.$MARK >/dev/null 2>&1 & {SERVER}");
    for options in [&["--only", "U11"][..], &["--only", "U11", "--no-sandbox"]] {
        let bench = Bench::new();
        finish(&bench, start(&bench, options, &script, SUCCEED)).exits(3);
    }
}
