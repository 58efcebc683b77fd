//! U16, U17, past failures and `replay`, against notebooks that are right and that are wrong.

use serde_json::{Value, json};

use crate::bench::{Bench, Ran};

pub const SERVE: &str = "serve-notebook";

pub const TESTS: &[(&str, fn())] = &[
    ("a_lock_raises_nothing", || raises_nothing("locks")),
    ("a_last_writer_who_wins_raises_nothing", || raises_nothing("last-writer-wins")),
    ("timestamps_raise_nothing", || raises_nothing("timestamps")),
    ("a_counter_and_a_log_raise_nothing", a_counter_and_a_log_raise_nothing),
    ("every_tool_is_reached_through_ids_that_differ_at_each_start", every_tool_is_reached),
    ("a_lost_write_is_two_writes_and_a_read", a_lost_write),
    ("a_lost_increment_is_found_without_any_text", a_lost_increment),
    ("writes_that_get_each_others_answer_are_found", crossed_writes),
    ("a_crash_is_shrunk_to_create_delete_read", a_crash_in_a_sequence),
    ("a_read_that_crashes_among_the_pairs_is_reported", a_crash_among_the_pairs),
    ("a_slow_first_read_hides_no_lost_write", a_slow_first_read),
    ("reads_that_all_write_do_not_hide_each_other", reads_that_all_write),
    ("an_audit_trail_is_only_a_warning", an_audit_trail),
    ("a_read_only_tool_that_writes_is_found_by_a_file_or_a_read", a_read_that_writes),
    ("an_idempotent_tool_that_is_not_is_found", not_idempotent),
    ("replay_tells_fixed_from_still_failing_and_from_unknown", replay),
    ("a_past_failure_goes_first_and_onto_the_card", past_failures),
    ("a_past_crash_that_is_now_a_coercion_raises_nothing", a_past_crash_that_is_now_a_coercion),
];

pub fn notebook(manner: &str) -> Vec<String> {
    let this = std::env::current_exe().unwrap().into_os_string().into_string().unwrap();
    [&this, SERVE, manner, "{scratch}"].map(str::to_owned).into()
}

pub fn run(bench: &Bench, line: &str, server: &[String]) -> Ran {
    let words: Vec<&str> =
        line.split(' ').chain(["--"]).chain(server.iter().map(String::as_str)).collect();
    bench.run(&words)
}

fn certify(bench: &Bench, options: &str, manner: &str) -> Ran {
    let line = format!("certify --out card.json --allow-tool * --protocol 2025-11-25 {options}");
    run(bench, &line, &notebook(manner))
}

/// The one finding's rule, and then the tools that it calls.
fn story(ran: &Ran) -> Vec<String> {
    let [finding] = ran.findings()[..] else { panic!("{}", ran.stdout) };
    let tool =
        |line: &Value| line.as_str().unwrap().parse::<Value>().unwrap()["params"]["name"].take();
    let told = finding["requests"].as_array().unwrap().iter().map(tool);
    [finding["rule"].clone()]
        .into_iter()
        .chain(told)
        .map(|word| word.as_str().unwrap().to_owned())
        .collect()
}

fn found(check: &str, manner: &str) -> Ran {
    certify(&Bench::new(), &format!("--seed 1 --cases 8 --only {check}"), manner).exits(1)
}

fn passes(options: &str, manner: &str) {
    let ran = certify(&Bench::new(), &format!("--only U16,U17 {options}"), manner).exits(3);
    assert!(
        ran.findings().is_empty() && ran.ids_with("pass") == ["U16", "U17"],
        "{options}: {}",
        ran.card
    );
}

/// `HALLMARK_TEST_SEEDS=50` is the full measurement, at the default number of cases.
fn raises_nothing(manner: &str) {
    let (seeds, cases) =
        std::env::var("HALLMARK_TEST_SEEDS").map_or((2, 20), |seeds| (seeds.parse().unwrap(), 100));
    (1..=seeds).for_each(|seed: u32| passes(&format!("--seed {seed} --cases {cases}"), manner));
}

fn a_counter_and_a_log_raise_nothing() {
    ["counts", "logs-each-call"]
        .into_iter()
        .for_each(|manner| passes("--seed 1 --cases 8", manner));
}

fn every_tool_is_reached() {
    let bench = Bench::new();
    let ran = certify(&bench, "--seed 1 --cases 20", "locks").exits(0).says("5 of 5 tools");
    // What it has removed is made again, so that later cases get as far.
    let evidence = ran.check("U13:delete_note")["evidence"].as_str().unwrap();
    assert!(evidence.split(' ').next().unwrap().parse::<u32>().unwrap() > 2, "{evidence}");
    run(&bench, "spotcheck card.json --allow-tool *", &notebook("locks"))
        .exits(0)
        .says("VERIFIED_SAMPLE");
}

fn a_lost_write() {
    let ran = found("U17", "creates-without-a-lock");
    assert_eq!(story(&ran), ["lost-write", "create_note", "create_note", "list_notes"]);
}

fn a_lost_increment() {
    let ran = found("U17", "counts-without-a-lock");
    assert_eq!(story(&ran), ["lost-write", "increment_count", "increment_count", "list_notes"]);
}

fn crossed_writes() {
    assert_eq!(
        story(&found("U17", "shares-a-variable")),
        ["crossed-answers", "create_note", "create_note"]
    );
}

fn a_crash_in_a_sequence() {
    let ran = found("U17", "crashes-on-a-deleted-note").says("exited with status 70");
    assert_eq!(story(&ran), ["crash-or-freeze", "create_note", "delete_note", "get_note"]);
}

fn a_crash_among_the_pairs() {
    let story = story(&found("U17", "crashes-on-many-notes").says("exited with status 71"));
    assert_eq!(story, [&["crash-or-freeze"][..], &["create_note"; 3], &["list_notes"]].concat());
}

fn a_slow_first_read() {
    let options = "--seed 1 --cases 0 --timeout 3 --deny-tool get_note --only U17";
    let ran = certify(&Bench::new(), options, "imports-late-without-a-lock").exits(1);
    assert_eq!(story(&ran)[0], "lost-write");
}

fn reads_that_all_write() {
    let ran = found("U16", "each-read-saves").says("`notes.txt`");
    let rules: Vec<&Value> = ran.findings().iter().map(|finding| &finding["rule"]).collect();
    assert_eq!(rules, ["read-only-writes"; 2]);
}

fn an_audit_trail() {
    let options = "--seed 1 --cases 0 --deny-tool *_note --only U16";
    let ran = certify(&Bench::new(), options, "audits-each-call").exits(3);
    assert_eq!(story(&ran)[0], "undeclared-trace");
}

fn a_read_that_writes() {
    let ran = found("U16", "reading-exports").says("`export.txt`");
    assert_eq!(story(&ran), ["read-only-writes", "create_note", "get_note"]);
    let ran = found("U16", "reading-archives").says("what `list_notes` returns");
    assert_eq!(
        story(&ran),
        ["read-only-writes", "create_note", "list_notes", "get_note", "list_notes"]
    );
}

fn not_idempotent() {
    let story = story(&found("U16", "tags-twice"));
    let writes: Vec<&String> =
        story.iter().filter(|word| !word.starts_with("get") && !word.starts_with("view")).collect();
    assert!(
        writes == ["not-idempotent", "create_note", "tag_note", "tag_note"] && story.len() == 6,
        "{story:?}"
    );
}

fn replay() {
    for (manner, rule) in
        [("crashes-on-a-deleted-note", "crash-or-freeze"), ("creates-without-a-lock", "lost-write")]
    {
        let bench = Bench::new();
        certify(&bench, "--seed 1 --cases 0 --only U17", manner).exits(1);
        let replay = |options: &str, manner| {
            run(&bench, &format!("replay card.json{options}"), &notebook(manner))
        };
        replay(" U17 --allow-tool *", manner)
            .exits(1)
            .says(&format!("still failing   {rule} in U17"));
        replay(" --allow-tool *", "locks").exits(0).says("FIXED: 1 of 1 finding fixed");
        // The card's policy is not the replayer's, and what was not tried is not fixed.
        replay(" --no-sandbox", manner).exits(3).says("--allow-tool");
        replay(" --allow-tool * --env A=b", "locks").exits(3).says("other --env");
        replay(" --allow-tool *", "cannot-create")
            .exits(3)
            .says("no call of `create_note` succeeds");
        replay(" U18", manner).exits(2).says("no check `U18`");
        replay(" U19", manner).exits(0).says("no finding");
    }
}

fn past_failures() {
    let (bench, manner) = (Bench::new(), "crashes-on-a-deleted-note");
    let first = certify(&bench, "--seed 1 --cases 0 --only U17", manner).exits(1);
    assert!(first.card["open"]["options"].get("past_failures").is_none());
    // The crash ends the check, so no sequence of its own is played: the old ids were followed.
    let second = certify(&bench, "--seed 2 --cases 0 --only U17", manner)
        .exits(1)
        .says("1 failure of earlier runs");
    assert_eq!(story(&second), story(&first));
    assert!(second.check("U17")["evidence"].as_str().unwrap().contains("played 0 sequences"));
    let kept = &second.card["open"]["options"]["past_failures"];
    assert_eq!((&kept[0]["check"], kept[0]["calls"].as_array().unwrap().len()), (&json!("U17"), 3));

    let stranger = Bench::new();
    stranger.write("card.json", &second.card);
    run(&stranger, "spotcheck card.json --allow-tool *", &notebook(manner))
        .exits(0)
        .says("VERIFIED_SAMPLE");

    let directory = bench.outside("home/failures");
    let file = directory.join(&crate::bench::names_in(&directory)[0]);
    let text = std::fs::read_to_string(&file).unwrap();
    std::fs::write(&file, format!("\u{feff}{}", text.replace('\n', "\r\n"))).unwrap();
    certify(&bench, "--only U2", "locks").exits(3).says("of earlier runs");
    std::fs::write(&file, "{").unwrap();
    certify(&bench, "--only U2", "locks").exits(2).says(file.to_str().unwrap());
    certify(&bench, "--only U2 --no-past-failures", "locks").exits(3);
    assert_eq!(std::fs::read_to_string(&file).unwrap(), "{");
}

fn a_past_crash_that_is_now_a_coercion() {
    let (bench, options) = (Bench::new(), "--seed 1 --cases 0 --strict --only U14:create_note");
    certify(&bench, options, "crashes-on-a-number").exits(1);
    let ran = certify(&bench, options, "spells-out-a-number").exits(3).says("of earlier runs");
    assert!(
        ran.findings().is_empty() && ran.ids_with("pass") == ["U14:create_note"],
        "{}",
        ran.card
    );
}
