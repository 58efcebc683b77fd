//! `--baseline` and `hallmark diff`.

use crate::bench::{Bench, HALLMARK, Ran, words};

/// The fixture, with `edits` made to its answers.
fn certify(bench: &Bench, options: &str, defect: &str, edits: &[(&str, &str)]) -> Ran {
    let edits: String = edits.iter().map(|(was, is)| format!("s/{was}/{is}/g;")).collect();
    let script = format!(
        r#""$0" serve fixture --defect {defect} | while IFS= read -r line; do printf '%s\n' "$line" | sed '{edits}'; done"#
    );
    let script = if edits.is_empty() {
        format!(r#"exec "$0" serve fixture --defect {defect}"#)
    } else {
        script
    };
    let line = format!("certify --cases 0 --protocol 2025-11-25 {options}");
    // In a file, since a secret in the command would be the user's.
    bench.write("server.sh", script.replace("$0", "$1"));
    bench.run(&[&words(&line)[..], &["--", "sh", "server.sh", HALLMARK]].concat())
}

#[test]
fn known_findings_leave_the_exit_code_and_never_the_verdict() {
    let bench = Bench::new();
    certify(&bench, "--baseline known.json --out card.json", "stack-trace", &[])
        .exits(2)
        .says("known.json");
    certify(&bench, "--baseline known.json --out known.json", "stack-trace", &[]).exits(1);
    let again = |defect| certify(&bench, "--baseline known.json --out card.json", defect, &[]);
    let ran = again("stack-trace").exits(0).says("0 new errors, 0 new warnings, 1 known, 0 fixed");
    assert_eq!(
        (&ran.card["verdict"], &ran.card["open"]["seed"]),
        (&"FAILED".into(), &bench.json("known.json")["open"]["seed"])
    );
    again("internal-error")
        .exits(1)
        .says("new error   internal-error in U13:get_item")
        .says("fixed       stack-trace");
    again("union-type").exits(0).says("new warning union-type");
    again("message-over-limit").exits(3).says("untested    U9");
    certify(
        &bench,
        "--baseline known.json --out card.json --deny-tool get_item",
        "stack-trace",
        &[],
    )
    .exits(3)
    .says("not retried stack-trace")
    .says("untested    U13:get_item: left out by --deny-tool");

    bench.write(
        "known.json",
        bench.json("known.json").to_string().replace("stack-trace", "internal-error"),
    );
    again("internal-error").exits(2).says("intact seal");
    bench.write("known.json", "{\n\"tool\": 7}");
    again("internal-error")
        .exits(2)
        .says("known.json: not a scorecard: tool: invalid type")
        .says("by line 2");
}

#[test]
fn a_finding_that_spreads_worsens_or_is_another_servers_is_new() {
    // A run that is narrowed cannot pass, whatever is known.
    let (bench, only) = (Bench::new(), "--only U2,U4 --seed 1");
    let run = |options: &str, defect, edits: &[(&str, &str)]| {
        certify(
            &bench,
            format!("{only} --out card.json --baseline known.json {options}").trim_end(),
            defect,
            edits,
        )
    };
    certify(&bench, &format!("{only} --out known.json"), "undescribed-tool", &[]).exits(3);
    run("", "undescribed-tool", &[]).exits(3).says("0 new errors");
    run("--strict", "undescribed-tool", &[]).exits(1).says("new error   undescribed-tool");
    run("", "undescribed-tool", &[("Adds two numbers.", "")])
        .exits(3)
        .says("0 new errors")
        .says("new warning undescribed-tool")
        .says("(seen with add, tidy)");

    certify(&bench, &format!("{only} --out known.json"), "key-material", &[]).exits(1);
    run("", "key-material", &[]).exits(3).says("0 new errors");
    let token = format!("ghp_{}", "aB3dE6gH9".repeat(4));
    run("", "key-material", &[("Lantern", &token)])
        .exits(1)
        .says("(seen with get_item, list_items)");
    run("", "key-material", &[("hallmark-fixture", "another")]).exits(1).says("different servers");
}

#[test]
fn a_diff_marks_the_changes_that_break_callers() {
    let bench = Bench::new();
    let card = |name: &str, edits: &[(&str, &str)]| {
        certify(&bench, &format!("--only U2 --out {name}"), "lost-write", edits).exits(3)
    };
    card("old.json", &[]);
    card(
        "mild.json",
        &[("Adds two", "Sums two"), (r#""required":\["a","b"\]"#, r#""required":["a"]"#)],
    );
    card(
        "new.json",
        &[
            ("list_items", "list_all"),
            (r#""item_id":{"type":"string"}"#, r#""item_id":{"type":"string","maxLength":8}"#),
        ],
    );
    bench.line("diff old.json old.json").exits(0).says("0 tool changes");
    let mild = bench.line("diff old.json mild.json").exits(0).says("2 tool changes, 0 breaking");
    mild.says(
        r#"changed     add: description was "Adds two numbers.", and is "Sums two numbers.""#,
    );
    bench
        .line("diff mild.json old.json")
        .exits(1)
        .says(r#"breaking    add: input: required was ["a"], and is ["a","b"]"#);
    let ran = bench
        .line("diff old.json new.json")
        .exits(1)
        .says("breaking    list_items: it is gone")
        .says("changed     list_all: it is new");
    ran.says("breaking    get_item: input.item_id: maxLength was absent, and is 8");
}
