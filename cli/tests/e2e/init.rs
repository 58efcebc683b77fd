//! `hallmark init`.

use std::fs;

use serde_json::json;

use crate::bench::{Bench, HALLMARK};

const WORKFLOW: &str = ".github/workflows/hallmark.yml";

/// Each file's name and text.
type Files<'a> = &'a [(&'a str, &'a str)];

/// Each project's files, the command that starts it, and a step of its workflow.
const PROJECTS: [(Files, &str, &str); 9] = [
    (&[("package.json", r#"{"bin": "bin/charts"}"#)], "node bin/charts", "npm install"),
    (&[("package.json", r#"{"bin": "a.mts"}"#)], "npx tsx a.mts", "npm install"),
    (
        &[
            (
                "package.json",
                r#"{"bin": {"cli": "a.js", "x-mcp": "dist/index.js"}, "scripts": {"build": "tsc"}}"#,
            ),
            ("package-lock.json", ""),
        ],
        "node dist/index.js",
        "- run: npm ci\n      - run: npm run build",
    ),
    (
        &[
            ("package.json", "\u{feff}{\"scripts\": {\"start\": \"tsx src/a.ts\"}}\r\n"),
            ("pnpm-lock.yaml", ""),
        ],
        "npx tsx src/a.ts",
        "pnpm install",
    ),
    (
        &[("pyproject.toml", "[project]\nname = 'a'\nscripts = { notes = 'a:main' }")],
        "uv run notes",
        "uv sync",
    ),
    (
        &[("pyproject.toml", "[tool.ruff]"), ("server.py", "")],
        ".venv/bin/python server.py",
        "uv venv",
    ),
    (&[("Cargo.toml", "[package]\nname = 'notes'")], "target/debug/notes", "cargo build"),
    (&[("server.json", SERVER_JSON)], "npx notes@1.0.0 '{scratch}'", "setup-node"),
    (
        &[("package.json", r#"{"bin": "a.js"}"#), ("server.json", SERVER_JSON)],
        "node a.js '{scratch}'",
        "npm install",
    ),
];

const SERVER_JSON: &str = r#"{"packages": [{"registryType": "npm", "identifier": "notes", "version": "1.0.0",
    "packageArguments": [{"type": "positional", "valueHint": "directory", "format": "filepath", "isRequired": true}],
    "environmentVariables": [{"name": "NOTES_KEY", "isRequired": true, "isSecret": true}]}]}"#;

fn project(files: Files) -> Bench {
    let bench = Bench::new();
    files.iter().for_each(|(name, text)| bench.write(name, text));
    bench
}

#[test]
fn each_manifest_gives_a_command_and_a_workflow() {
    for (files, command, step) in PROJECTS {
        let bench = project(files);
        bench
            .line("init --action acme/hallmark@v1")
            .exits(0)
            .says(&format!("The server is: {command}\n"));
        let [settings, workflow] =
            ["hallmark.toml", WORKFLOW].map(|name| fs::read_to_string(bench.path(name)).unwrap());
        assert!(
            [step, "uses: acme/hallmark@v1", "actions: read"]
                .iter()
                .all(|text| workflow.contains(text)),
            "{workflow}"
        );
        assert_eq!(
            settings.contains("\"NOTES_KEY\" = "),
            files.iter().any(|(name, _)| *name == "server.json")
        );
    }
}

#[test]
#[ignore = "needs actionlint"]
fn each_workflow_passes_actionlint() {
    for (files, ..) in PROJECTS {
        let bench = project(files);
        bench.line("init").exits(0).says("replace OWNER/hallmark@main");
        bench.outside_program(&["actionlint", WORKFLOW]).exits(0);
    }
}

#[test]
fn what_it_writes_certifies_the_server_and_is_never_replaced() {
    let bench = Bench::new();
    fs::create_dir(bench.outside(".git")).unwrap();
    bench.run(&["init", "--", HALLMARK, "serve", "fixture"]).exits(0);
    let workflow = fs::read_to_string(bench.outside(WORKFLOW)).unwrap();
    assert!(workflow.contains("working-directory: \"work\""), "{workflow}");
    bench.line("init -- another").exits(0).says("hallmark.toml is there already");
    bench.line("certify --cases 1 --out card.json").exits(0).says("\nNext: ");
}

#[test]
fn a_project_that_does_not_say_how_it_starts_is_asked_for_its_command() {
    let bench = Bench::new();
    bench.line("init").exits(2).says("hallmark init -- python server.py");
    bench.write("package.json", json!({"name": "a"}));
    bench.line("init").exits(2).says("package.json: it does not say how the server starts");
    bench.write("package.json", "{\n,");
    bench.line("init").exits(2).says("package.json:2");
    assert_eq!(crate::bench::names_in(&bench.path("")), ["package.json"]);
}

#[test]
fn the_variables_that_a_server_needs_go_from_its_first_run_into_the_settings() {
    let bench = Bench::new();
    let script = "test -n \"$A\" && test -n \"$HALLMARK_CACHE\" && exec \"$0\" serve fixture";
    bench.certify_script(&[], script).exits(2).says("--env NAME=VALUE");
    let env = ["--env", "A=first", "--env", "HALLMARK_CACHE", "--env", "A={scratch}/a=b"];
    bench
        .certify_script(&[&env[..], &["--cases", "1"]].concat(), script)
        .exits(0)
        .says("command and --env");
    bench
        .run(&[&["init"], &env[..], &["--", "sh", "-c", script, HALLMARK]].concat())
        .exits(0)
        .says("Set HALLMARK_CACHE");
    bench.line("certify --cases 1 --out card.json").exits(0);
}
