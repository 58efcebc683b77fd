//! The step of the workflow that authors copy, run as a runner would run it.

use std::fs;
use std::path::Path;
use std::process::Command;

use crate::bench::{Bench, HALLMARK, repository};

#[test]
fn the_workflows_step_fails_only_on_what_is_new_and_leaves_its_reports() {
    let (bench, workflow) =
        (Bench::new(), fs::read_to_string(repository("docs/workflow.yml")).unwrap());
    let step =
        workflow.split_once("run: >-\n").unwrap().1.lines().take_while(|line| !line.is_empty());
    let step = step.map(str::trim).collect::<Vec<_>>().join(" ");
    let run = |defect: &str, line: &str| {
        let server = format!("command = 'hallmark serve fixture --defect {defect}'");
        bench.write(
            "hallmark.toml",
            format!("[server]\n{server}\n[run]\ncases = 1\nbaseline = 'hallmark-baseline.json'"),
        );
        let path = format!(
            "{}:{}",
            Path::new(HALLMARK).parent().unwrap().display(),
            std::env::var("PATH").unwrap()
        );
        let mut shell = Command::new("sh");
        shell.args(["-ec", line]).current_dir(bench.path("")).env("PATH", path);
        shell
            .env("HALLMARK_HOME", bench.outside("home"))
            .env("GITHUB_STEP_SUMMARY", bench.outside("summary"));
        bench.collect(shell.output().unwrap())
    };
    let summary = || fs::read_to_string(bench.outside("summary")).unwrap();
    run("stack-trace", "hallmark certify --out hallmark-baseline.json").exits(1);
    run("stack-trace", &step).exits(0);
    assert!(summary().contains("**known error**") && !summary().contains("**new error**"));
    run("key-material", &step).exits(1);
    assert!(summary().contains("**new error**"));
    let published = workflow.split_whitespace().filter(|word| word.starts_with("hallmark-results"));
    assert!(published.map(|path| bench.path(path).exists()).eq([true; 3]));
}
