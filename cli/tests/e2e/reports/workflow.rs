//! The steps of the GitHub Action, run as a runner would run them.

use std::fs;
use std::path::Path;
use std::process::Command;

use serde_json::Value;

use crate::bench::{Bench, HALLMARK, Ran, repository};

/// `$GITHUB_…` are files beside the working directory.
fn step(bench: &Bench, name: &str, arguments: &str) -> Ran {
    let hallmark = Path::new(HALLMARK).parent().unwrap();
    let path = format!("{}:{}", hallmark.display(), std::env::var("PATH").unwrap());
    let mut step = Command::new(repository("packaging/action").join(name));
    step.current_dir(bench.path("")).env("PATH", path).env("HALLMARK_ARGS", arguments);
    step.env("HALLMARK_HOME", bench.outside("home")).env("RUNNER_TEMP", bench.outside("tmp"));
    for name in ["GITHUB_STEP_SUMMARY", "GITHUB_OUTPUT"] {
        fs::write(bench.outside(name), "").unwrap();
        step.env(name, bench.outside(name));
    }
    bench.collect(step.output().unwrap())
}

#[test]
fn the_action_fails_only_on_what_is_new_and_leaves_its_reports() {
    let bench = Bench::new();
    let serve = |defect: &str| {
        let server = format!("command = '{HALLMARK} serve fixture --defect {defect}'");
        bench.write("hallmark.toml", format!("[server]\n{server}\n[run]\nbaseline = 'known.json'"));
    };
    let said = |name: &str| fs::read_to_string(bench.outside(name)).unwrap();
    serve("stack-trace");
    bench.line("certify --cases 1 --out known.json").exits(1);
    step(&bench, "certify", "--cases 1 --env 'NOTE=$(touch ran) a'").exits(0);
    assert!(said("GITHUB_STEP_SUMMARY").contains("**known error**") && !bench.path("ran").exists());
    serve("key-material");
    step(&bench, "certify", "--cases\n1").exits(1);
    assert!(said("GITHUB_STEP_SUMMARY").contains("**new error**"));
    let results = said("GITHUB_OUTPUT");
    let results = Path::new(results.trim().strip_prefix("results=").unwrap());
    assert_eq!(crate::bench::names_in(results), ["card.json", "report.html", "report.sarif"]);
    step(&bench, "certify", "--no-such-flag").exits(2);
    assert_eq!(said("GITHUB_OUTPUT"), "");
}

#[test]
fn sarif_points_at_the_tools_line_from_the_repositorys_root() {
    let bench = Bench::new();
    for directory in [".git", "work/src", "work/tests", "work/node_modules"] {
        fs::create_dir(bench.outside(directory)).unwrap();
    }
    let definition = "server.registerTool(\"echo\", {}, echo);";
    bench.write("src/server.ts", format!("import x from 'y';\r\n\r\n{definition}\r\n"));
    ["tests/a.ts", "node_modules/a.js"].iter().for_each(|other| bench.write(other, definition));
    let line = "certify fixture --defect crash-or-freeze --only U13:echo --cases 0 --out card.json";
    bench.line(&format!("{line} --report sarif=a.sarif")).exits(1);
    let run = &bench.json("a.sarif")["runs"][0];
    let place = |result: &Value| {
        let place = &result["locations"][0]["physicalLocation"];
        let numbers = ["startLine", "startColumn", "endLine", "endColumn"]
            .map(|name| place["region"][name].as_u64().unwrap());
        (place["artifactLocation"]["uri"].as_str().unwrap().to_owned(), numbers)
    };
    let places = Vec::from_iter(run["results"].as_array().unwrap().iter().map(place));
    assert_eq!(
        places,
        [("work/src/server.ts".into(), [3, 1, 3, 39]), ("work/card.json".into(), [1; 4])]
    );
    for rule in run["tool"]["driver"]["rules"].as_array().unwrap() {
        assert!(
            ["shortDescription", "fullDescription", "help"]
                .iter()
                .all(|name| rule[name]["text"].is_string())
        );
    }
    assert!(!run.to_string().contains("primaryLocationLineHash"));
}
