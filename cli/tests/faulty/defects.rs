//! Every rule of the U checks fires on its planted defect, and on nothing else.

use std::collections::BTreeSet;

use hallmark_battery::report::explain;
use hallmark_servers::fixture::Defect;
use libtest_mimic::Trial;
use serde_json::json;

use crate::bench::{Bench, HALLMARK, Ran, repository, words};
use crate::sharing::starts;

/// A finding has been shrunk to so many at most. Those of paging need rows, and walks through them.
const MAX_REQUESTS: usize = 16;

/// One for each defect, named for its checks and its rule, so that `cargo test U9::` tries U9's.
pub fn trials() -> Vec<Trial> {
    let trial = |name: String, test: Box<dyn FnOnce() + Send>| {
        Trial::test(format!("defects::{name}"), || Ok(()).map(|()| test()))
    };
    let mut trials = vec![
        trial(
            "nothing_fires_in_any_revision".into(),
            Box::new(nothing_fires_on_the_correct_fixture_in_any_revision),
        ),
        trial(
            "nothing_fires_on_the_correct_notebook".into(),
            Box::new(nothing_fires_on_the_correct_notebook),
        ),
        trial(
            "findings_are_small".into(),
            Box::new(findings_carry_the_smallest_request_and_the_servers_last_words),
        ),
        trial("strict_makes_a_warning_an_error".into(), Box::new(strict_makes_a_warning_an_error)),
    ];
    for line in explain(None).unwrap().lines() {
        let columns: Vec<String> =
            line.replace(',', "").split_whitespace().map(str::to_owned).collect();
        let (rule, severity) = (columns[0].clone(), columns[1].clone());
        let needs_linux = ["listens-beyond-loopback", "outbound-connection"].contains(&&*rule)
            || rule.parse().is_ok_and(Defect::needs_an_api);
        // It takes a sign-in to a server that is running, which `http::oauth` has.
        let needs_oauth = rule == "foreign-token-accepted";
        if Defect::NAMES.contains(&&*rule)
            && !needs_oauth
            && (cfg!(target_os = "linux") || !needs_linux)
        {
            let name = format!("{}::{rule}", columns[2..].join("::"));
            trials
                .push(trial(name, Box::new(move || fires_alone(&rule, &severity, &columns[2..]))));
        }
    }
    trials
}

fn planted(defect: &str) -> Ran {
    run(&Bench::new(), "certify --out card.json --seed 1", defect, true)
}

/// `verb` against the fixture, in the surroundings that `defect` needs, and with it if `is_planted`.
fn run(bench: &Bench, verb: &str, defect: &str, is_planted: bool) -> Ran {
    bench.write(
        "hallmark.toml",
        if defect == "expectation-unmet" {
            "check = { name = 'sum', tool = 'add', arguments = { a = 2, b = 2 }, data.sum = 4 }"
        } else {
            ""
        },
    );
    let (mut line, mut server) = (verb.to_owned(), vec![HALLMARK, "serve", "fixture"]);
    server.extend(["--defect", defect].into_iter().filter(|_| is_planted));
    let needs_http = defect.parse().is_ok_and(Defect::needs_http);
    if verb.starts_with("certify") {
        line += if needs_http { " --cases 0" } else { " --cases 5" };
    }
    if needs_http {
        line += " --url http://127.0.0.1:{port}/mcp --bearer HALLMARK_FIXTURE_TOKEN --env HALLMARK_FIXTURE_TOKEN --deny-tool add --deny-tool echo --deny-tool get_item";
        line += if defect == "credential-ignored" {
            " --header X-Api-Key=HALLMARK_FIXTURE_TOKEN"
        } else {
            ""
        };
        server.extend(["--http", "{port}"]);
    } else {
        // Only these wait for a timeout to run out.
        let waits = defect.ends_with("unanswered") || defect == "no-exit-on-eof";
        line += if waits { " --timeout 1" } else { "" };
        line += " --jobs 2 --allow-tool add_mark";
    }
    if defect.parse().is_ok_and(Defect::needs_the_notebook) {
        line += " --env HALLMARK_FIXTURE_NOTEBOOK=1";
    }
    if defect.parse().is_ok_and(Defect::needs_an_api) {
        line += " --env HALLMARK_FIXTURE_API=https://desk.invalid/v1 --env HALLMARK_FIXTURE_TOKEN";
        std::fs::copy(repository("fixtures/help-desk.yaml"), bench.path("api.yaml")).unwrap();
        line += match defect {
            "upstream-request-not-allowed" => " --upstream api.yaml",
            // The other tool gives up after three seconds, and so this one is waited for.
            "upstream-no-timeout" => " --timeout 3",
            _ => "",
        };
    }
    let mut command = bench.command(&[words(&line), vec!["--"], server].concat());
    bench.collect(command.env("HALLMARK_FIXTURE_TOKEN", "t0ken-of-the-Tests").output().unwrap())
}

/// `HALLMARK_TEST_SEEDS=10` is the full measurement, with a spot-check of the last card. Without it, only the rule's own checks are run.
fn fires_alone(rule: &str, severity: &str, checks: &[String]) {
    let (bench, seeds) = (Bench::new(), std::env::var("HALLMARK_TEST_SEEDS"));
    let own = checks.iter().filter(|check| seeds.is_err() && check.starts_with('U'));
    let narrowing = String::from_iter(own.map(|check| format!(" --only {check}")));
    for seed in 1..=seeds.as_ref().map_or(1, |seeds| seeds.parse().unwrap()) {
        let verb = format!("certify --out card.json --no-past-failures --seed {seed}{narrowing}");
        let ran = run(&bench, &verb, rule, true);
        let findings = ran.findings();
        let found: BTreeSet<_> = findings
            .iter()
            .map(|finding| {
                (finding["rule"].as_str().unwrap(), finding["severity"].as_str().unwrap())
            })
            .collect();
        assert_eq!(found, BTreeSet::from([(rule, severity)]), "{}", ran.stdout);
        assert!(
            findings
                .iter()
                .all(|finding| finding["requests"][0].is_string() && finding["clause"].is_string())
        );
        assert!(
            findings
                .iter()
                .all(|finding| finding["requests"].as_array().unwrap().len() <= MAX_REQUESTS),
            "{}",
            ran.stdout
        );
        let code = match severity {
            "error" => 1,
            _ if rule == "message-over-limit" || !narrowing.is_empty() => 3,
            _ => 0,
        };
        ran.exits(code).says(rule);
    }
    replays(&bench, rule);
    if seeds.is_ok() {
        let ran = run(&bench, "spotcheck card.json --out receipt.json --sample all", rule, true);
        assert!([0, 3].contains(&ran.code), "{}{}", ran.stdout, ran.stderr);
    }
}

/// Each finding recurs in a replay, and is gone without the defect, at two starts at most.
fn replays(bench: &Bench, rule: &str) {
    // These lie in tools and credentials that the correct fixture does not have.
    let cannot_be_fixed =
        "read-only-writes not-idempotent undeclared-trace lost-write credential-ignored";
    let tries = if words(cannot_be_fixed).contains(&rule) { 1 } else { 2 };
    for (is_planted, word) in [(true, "still "), (false, "fixed")].into_iter().take(tries) {
        let ran = run(bench, "replay card.json -vv", rule, is_planted);
        let results = ran.stdout.lines().filter(|line| line.starts_with(word)).count();
        assert!(results == ran.findings().len(), "{}", ran.stdout);
        assert!(
            starts(&ran) <= 2 * ran.findings().len(),
            "{} starts: {}",
            starts(&ran),
            ran.stdout
        );
    }
}

fn nothing_fires_on_the_correct_fixture_in_any_revision() {
    let bench = Bench::new();
    for revision in ["2024-11-05", "2025-03-26", "2025-06-18", "2025-11-25", "2026-07-28"] {
        let ran = bench.run(&[
            "certify",
            "fixture",
            "--out",
            "card.json",
            "--seed",
            "7",
            "--cases",
            "20",
            "--protocol",
            revision,
        ]);
        let ran = ran.exits(0).says("CERTIFIED(local) hallmark-fixture").says("5 of 5 tools");
        assert!(ran.findings().is_empty() && ran.card["open"]["options"]["strict"] == true);
        assert_eq!(ran.card["open"]["protocol_revisions"], json!([revision]));
    }
}

fn nothing_fires_on_the_correct_notebook() {
    let options = words("--strict --cases 5 --env HALLMARK_FIXTURE_NOTEBOOK=1");
    let ran = Bench::new().certify(&options, &[HALLMARK, "serve", "fixture"]).exits(0);
    let model = "what add_note makes is read by get_note, listed by list_notes, found by search_notes, changed by update_note, deleted by delete_note";
    assert!(ran.check("U22")["evidence"].as_str().unwrap().contains(model), "{}", ran.check("U22"));
    assert!(
        ["U22", "U23", "U24", "U25", "U26"].iter().all(|id| ran.check(id)["verdict"] == "pass")
    );
}

fn findings_carry_the_smallest_request_and_the_servers_last_words() {
    let crash =
        planted("crash-or-freeze").says("exited with status 70").says("fatal: embedded NUL");
    assert_eq!(
        (crash.smallest("U13:echo"), crash.ids_with("fail")),
        (json!({"text": "\0"}), vec!["U13:echo"])
    );
    assert_eq!(planted("secret-leak").smallest("U4"), json!({"item_id": "a"}));
    assert_eq!(planted("garbled-text").smallest("U13:echo"), json!({"text": "é"}));
    assert_eq!(
        planted("crossed-answers").check("U15")["findings"][0]["requests"]
            .as_array()
            .unwrap()
            .len(),
        2
    );
}

fn strict_makes_a_warning_an_error() {
    let ran = Bench::new()
        .run(&[
            "certify",
            "fixture",
            "--defect",
            "union-type",
            "--out",
            "card.json",
            "--cases",
            "0",
        ])
        .exits(1);
    assert_eq!(ran.ids_with("fail"), ["U11"]);
}
