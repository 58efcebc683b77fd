//! Checks share a few servers and a time budget, and lose no finding by that.

use std::io::{BufRead, BufReader};
use std::process::Stdio;

use hallmark_servers::fixture::Defect;
use rustix::process::{Pid, Signal, kill_process};
use serde_json::{Value, json};

use crate::bench::{Bench, HALLMARK, Ran};
use crate::sequences::{notebook, run};

pub const TESTS: &[(&str, fn())] = &[
    ("a_clean_server_costs_at_most_8_starts", few_starts),
    ("a_record_of_all_calls_costs_no_start", a_record_of_all_calls),
    ("a_run_repeats_whatever_the_jobs", repeats),
    ("leftovers_fail_no_other_check", leftovers),
    ("an_exit_that_leftovers_bring_on_is_shown_with_them", an_exit_by_leftovers),
    ("what_only_a_new_server_shows_is_found", first_calls),
    ("a_slow_tool_gets_fewer_cases_and_its_hook_repeats_them", a_slow_tool),
    ("what_the_budget_leaves_untried_is_incomplete", untried),
    ("cases_without_a_budget_are_run_in_full", budget_defaults),
    ("a_server_that_stalls_everywhere_gives_one_finding", stalls),
    ("findings_are_printed_at_once_and_again_on_ctrl_c", interrupted),
    ("a_replay_of_a_sequence_takes_at_most_2_starts", replays_of_sequences),
];

fn store(manner: &str, echoes: usize) -> Vec<String> {
    let this = std::env::current_exe().unwrap().into_os_string().into_string().unwrap();
    vec![this, crate::store::SERVE.into(), manner.into(), echoes.to_string()]
}

fn certify(bench: &Bench, options: &str, server: &[String]) -> Ran {
    run(
        bench,
        &format!("certify --out card.json --seed 1 --no-past-failures -vv {options}"),
        server,
    )
}

pub fn starts(ran: &Ran) -> usize {
    ran.stderr.matches("opening session").count()
}

fn errors(ran: &Ran) -> Vec<String> {
    let of_check = |check: &Value| {
        let errors =
            check["findings"].as_array().unwrap().iter().filter(|one| one["severity"] == "error");
        Vec::from_iter(
            errors.map(|one| format!("{} {}", check["id"], one["rule"]).replace('"', "")),
        )
    };
    ran.checks().iter().flat_map(of_check).collect()
}

fn few_starts() {
    let fixture = [HALLMARK, "serve", "fixture"].map(str::to_owned).to_vec();
    let servers = [store("plain", 0), store("plain", 60), notebook("locks"), fixture];
    for (server, sandbox) in
        servers.iter().flat_map(|server| [(server, ""), (server, " --no-sandbox")])
    {
        let ran =
            certify(&Bench::new(), &format!("--cases 4 --jobs 2 --allow-tool *{sandbox}"), server)
                .exits(0);
        assert!(
            (3..=8).contains(&starts(&ran)) && ran.findings().is_empty(),
            "{}{}",
            ran.stdout,
            ran.stderr
        );
    }
}

fn a_record_of_all_calls() {
    let bench = Bench::new();
    let home = bench.outside("user");
    std::fs::create_dir(&home).unwrap();
    let server = store("counts-its-calls", 10);
    let mut command = bench.certify_command(
        &["--cases", "0", "--jobs", "2", "-vv"],
        &Vec::from_iter(server.iter().map(String::as_str)),
    );
    let ran = bench.collect(command.env("HOME", home).output().unwrap()).exits(0);
    assert!(starts(&ran) <= 8 && ran.findings().is_empty(), "{}{}", ran.stdout, ran.stderr);
}

fn repeats() {
    let seen = |jobs: u32, defect: &str| {
        let server = [HALLMARK, "serve", "fixture", "--defect", defect].map(str::to_owned);
        let ran = certify(&Bench::new(), &format!("--cases 10 --jobs {jobs}"), &server);
        assert!(defect.parse::<Defect>().is_ok() && !ran.findings().is_empty());
        Vec::from_iter(
            ran.checks().iter().map(|check| json!([check["verdict"], check["findings"]])),
        )
    };
    for defect in ["invalid-accepted", "error-as-success"] {
        assert_eq!(seen(1, defect), seen(3, defect));
    }
}

/// `apply_style` with an empty text, which is among its boundaries, spoils `get_note` for good.
fn leftovers() {
    for manner in ["is-spoilt", "is-locked"] {
        let (bench, server) = (Bench::new(), store(manner, 0));
        let ran = certify(&bench, "--cases 4 --jobs 1", &server).exits(0).says("5 of 5 tools");
        assert!(starts(&ran) > 7, "it has met no leftovers: {}", ran.stderr);
        run(&bench, "spotcheck card.json --sample all", &server).exits(0);
    }
}

fn an_exit_by_leftovers() {
    let bench = Bench::new();
    let ran = certify(&bench, "--cases 0 --jobs 1", &store("dies-when-spoilt", 0)).exits(1);
    run(&bench, "replay card.json U6", &store("dies-when-spoilt", 0))
        .exits(1)
        .says("still failing");
    run(&bench, "replay card.json U6", &store("plain", 0)).exits(0).says("FIXED");
    assert_eq!(errors(&ran), ["U6 crash-or-freeze"]);
    let requests = ran.check("U6")["findings"][0]["requests"].as_array().unwrap();
    assert!(
        requests.len() == 2 && requests[0].as_str().unwrap().contains("apply_style"),
        "{requests:?}"
    );
}

fn first_calls() {
    for (manner, due) in [
        ("getting-marks", "U16 read-only-writes"),
        ("listing-marks", "U16 read-only-writes"),
        ("fails-when-empty", "U13:list_notes internal-error"),
    ] {
        let ran = certify(&Bench::new(), "--cases 0", &store(manner, 0));
        assert_eq!(errors(&ran), [due], "{manner}: {}", ran.stdout);
    }
}

fn a_slow_tool() {
    let (bench, server) = (Bench::new(), store("has-a-slow-tool", 2));
    let ran = certify(&bench, "--cases 1000 --budget 15 --only U13:echo_0,U13:echo_1", &server);
    let ran = ran
        .exits(3)
        .says("1 check with fewer random cases")
        .says("the time budget left 1 check fewer than 1000 random cases");
    let (slow, quick) = (ran.check("U13:echo_0"), ran.check("U13:echo_1"));
    let drawn = slow["hook"]["cases"].as_u64().unwrap();
    assert!(
        slow["verdict"] == "pass" && (1..1_000).contains(&drawn) && quick["hook"]["cases"] == 1_000
    );
    assert_eq!(ran.card["open"]["options"]["cut_short"], json!({"U13:echo_0": {"cases": drawn}}));

    let spot = run(&bench, "spotcheck card.json --sample all -v", &server).exits(0);
    assert!(spot.stderr.contains(&format!("U13:echo_0}}: has drawn {drawn} ")), "{}", spot.stderr);
}

fn untried() {
    let (bench, server) = (Bench::new(), store("is-slow", 40));
    let ran = certify(&bench, "--budget 2", &server)
        .exits(3)
        .says("the time budget ran out")
        .says("--budget 0");
    assert!(ran.ids_with("untestable").contains(&"U13:echo_39") && ran.findings().is_empty());
    let stopped = &ran.card["open"]["options"]["cut_short"];
    assert!(ran.ids_with("pass").iter().all(|id| stopped[id].get("stopped_after").is_none()));
    bench.line("verify card.json").exits(0);
}

fn budget_defaults() {
    let bench = Bench::new();
    let budget = |options: &str| {
        let ran = certify(&bench, format!("--only U11 {options}").trim_end(), &store("plain", 0))
            .exits(3);
        ran.card["open"]["options"]["budget_ms"].as_u64()
    };
    let given = ["", "--cases 100", "--budget 0", "--cases 5 --budget 7.5"];
    assert_eq!(given.map(budget), [Some(120_000), None, None, Some(7_500)]);
    bench.write("hallmark.toml", "run.budget = 30");
    assert_eq!(["", "--budget 0"].map(budget), [Some(30_000), None]);
    for wrong in ["-1", "soon", "100000"] {
        certify(&bench, &format!("--budget={wrong}"), &store("plain", 0)).exits(2);
    }
}

fn stalls() {
    for (manner, due) in [("freezes-on-any-call", "U13:create_note"), ("freezes-at-once", "U6")] {
        let ran = certify(&Bench::new(), "--timeout 1", &store(manner, 20)).exits(1);
        assert_eq!(errors(&ran), [format!("{due} crash-or-freeze")]);
        assert!(starts(&ran) < 16 && ran.findings().len() == 1, "{}", ran.stderr);
    }
}

fn interrupted() {
    let bench = Bench::new();
    let server = [HALLMARK, "serve", "fixture", "--defect", "unknown-accepted"];
    let mut command = bench.certify_command(&["--cases", "1000000"], &server);
    let mut child = command.stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
    let mut lines = BufReader::new(child.stderr.take().unwrap()).lines().map(Result::unwrap);
    assert!(lines.any(|line| line.starts_with("found error unknown-accepted in U5: ")));
    assert!(lines.any(|line| line.contains(" checks done; now U1")));
    kill_process(Pid::from_child(&child), Signal::INT).unwrap();
    let ran = bench.collect(child.wait_with_output().unwrap()).exits(130);
    assert!(
        ran.says("INTERRUPTED with 1 finding so far").says("hallmark_no_such_tool").card.is_null()
    );
}

fn replays_of_sequences() {
    for (manner, check) in [
        ("creates-without-a-lock", "U17"),
        ("crashes-on-a-deleted-note", "U17"),
        ("reading-archives", "U16"),
        ("tags-twice", "U16"),
    ] {
        let bench = Bench::new();
        certify(&bench, &format!("--cases 0 --only {check}"), &notebook(manner)).exits(1);
        let replay = |manner| run(&bench, "replay card.json -vv", &notebook(manner));
        let fixed = (manner != "tags-twice").then(|| replay("locks").exits(0));
        for ran in [replay(manner).exits(1).says("still failing")].into_iter().chain(fixed) {
            assert!((1..=2).contains(&starts(&ran)), "{manner}: {}", ran.stderr);
        }
    }
}
