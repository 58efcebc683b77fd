//! `-v` and `--trace`.

use std::fs;
use std::os::unix::fs::PermissionsExt;

use crate::bench::{Bench, HALLMARK, words};

const FIXTURE: [&str; 3] = [HALLMARK, "serve", "fixture"];

#[test]
fn verbose_says_on_stderr_what_runs_and_leaves_stdout_alone() {
    let bench = Bench::new();
    let [quiet, verbose, more] = ["", "-v", "-vv"]
        .map(|flag| bench.certify(&words(format!("--only U6 {flag}").trim()), &FIXTURE).exits(3));
    assert!(!quiet.stderr.contains("U6"), "{}", quiet.stderr);
    assert!(
        verbose.stderr.contains("U6}: has drawn 0 random cases, and ends with 0 findings"),
        "{}",
        verbose.stderr
    );
    assert!(!verbose.stderr.contains("opening session") && !verbose.stderr.contains("jsonrpc"));
    assert!(more.stderr.contains("opening session 1") && !more.stderr.contains("jsonrpc"));
    assert_eq!(quiet.stdout, verbose.stdout);
}

#[test]
fn a_trace_has_both_directions_under_their_check_and_nothing_that_commands_a_terminal() {
    let bench = Bench::new();
    bench.certify(&words("--only U13:echo --cases 5 --trace trace.log"), &FIXTURE).exits(3);
    let trace = fs::read_to_string(bench.path("trace.log")).unwrap();
    for (arrow, member) in [(" > ", r#""method":"tools/call""#), (" < ", r#""content""#)] {
        let is_it = |line: &str| [arrow, member, "U13:echo"].iter().all(|part| line.contains(part));
        assert!(trace.lines().any(is_it), "{arrow}");
    }
    assert!(
        !trace.contains(|part: char| part != '\n' && (part.is_control() || part == '\u{202e}'))
    );
    assert_eq!(bench.path("trace.log").metadata().unwrap().permissions().mode() & 0o077, 0);
}

#[test]
fn a_trace_over_http_has_no_credential() {
    let (bench, token) = (Bench::new(), "t0ken-Xq81hd72Kxm3");
    let options = "--only U1 --trace trace.log --url http://127.0.0.1:{port}/mcp --bearer HALLMARK_FIXTURE_TOKEN --env HALLMARK_FIXTURE_TOKEN";
    let mut command =
        bench.certify_command(&words(options), &[&FIXTURE[..], &["--http", "{port}"]].concat());
    bench.collect(command.env("HALLMARK_FIXTURE_TOKEN", token).output().unwrap()).exits(3);
    let trace = fs::read_to_string(bench.path("trace.log")).unwrap();
    assert!(trace.contains("without authorization") && trace.contains("< HTTP 401"), "{trace}");
    assert!(!trace.contains(token));
}

#[test]
fn a_trace_replaces_only_an_earlier_one() {
    let bench = Bench::new();
    let run = |options: &str| bench.certify(&words(&format!("--only U11 {options}")), &FIXTURE);
    bench.write("notes.txt", "mine");
    run("--trace notes.txt").exits(2).says("is no trace, and would be lost");
    assert_eq!(fs::read_to_string(bench.path("notes.txt")).unwrap(), "mine");
    run("--trace trace.log --report text=trace.log").exits(2).says("would be lost");
    for _ in 0..2 {
        run("--trace trace.log").exits(3);
    }
    let trace = fs::read_to_string(bench.path("trace.log")).unwrap();
    assert_eq!(trace.matches("checks are planned").count(), 1);
}
