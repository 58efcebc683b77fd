//! Set-ups, annotations and lost writes on third-party servers, in the sandbox.

use std::fs;

use serde_json::Value;

use crate::bench::{Bench, Ran, words};
use crate::benchkit::parties::Spotcheck;
use crate::packages::{EXCEL, FILESYSTEM, GIT, MEMORY};

const IN_MEMORY: &str = "--sandbox --env MEMORY_FILE_PATH={scratch}/m.jsonl";

fn certify(bench: &Bench, options: &str, server: &[&str]) -> Ran {
    let line = format!("certify --out card.json {options}");
    let ran = bench.run(&[&words(&line)[..], &["--"], server].concat());
    println!("{line}\n{}{}", ran.stdout, ran.stderr);
    ran
}

fn is_two_writes_and_a_read(ran: &Ran) {
    let finding = &ran.check("U17")["findings"][0];
    let tool =
        |line: &Value| line.as_str().unwrap().parse::<Value>().unwrap()["params"]["name"].take();
    let tools: Vec<Value> = finding["requests"].as_array().unwrap().iter().map(tool).collect();
    assert_eq!(ran.ids_with("fail"), ["U17"]);
    assert_eq!(finding["rule"], "lost-write");
    assert_eq!(tools, ["create_entities", "create_entities", "read_graph"]);
}

#[track_caller]
fn reaches(ran: &Ran, percent: u64) {
    let count = |name: &str| ran.card["coverage"][name].as_u64().unwrap();
    assert!(100 * count("tools_exercised") >= percent * count("tools_total"), "{}", ran.stdout);
}

/// `HALLMARK_TEST_SEEDS=10` is the full measurement.
#[test]
#[ignore = "needs bubblewrap, npm and the npm registry"]
fn the_memory_servers_lost_write_is_found_and_verified() {
    let server = [MEMORY.program()];
    let ran = certify(&Bench::new(), &format!("--seed 1 --cases 20 {IN_MEMORY}"), &server).exits(1);
    is_two_writes_and_a_read(&ran);
    reaches(&ran, 100);
    Spotcheck::of(&ran.card.to_string(), IN_MEMORY, &server).is("VERIFIED_SAMPLE");
    let seeds = std::env::var("HALLMARK_TEST_SEEDS").map_or(0, |seeds| seeds.parse().unwrap());
    for seed in 1..=seeds {
        let options = format!("--seed {seed} --only U17 {IN_MEMORY}");
        is_two_writes_and_a_read(&certify(&Bench::new(), &options, &server).exits(1));
    }
}

#[test]
#[ignore = "needs bubblewrap, npm and the npm registry"]
fn every_tool_of_the_filesystem_server_is_certified() {
    let server = [FILESYSTEM.program(), "{scratch}"];
    let ran = certify(&Bench::new(), "--seed 1 --cases 20 --sandbox", &server).exits(0);
    reaches(&ran, 100);
    assert!(["U16", "U17"].iter().all(|id| ran.check(id)["verdict"] == "pass"));
}

#[test]
#[ignore = "needs bubblewrap, git, uv and PyPI"]
fn the_git_servers_tools_are_reached_in_a_small_repository() {
    let bench = Bench::new();
    fs::create_dir(bench.path("repository")).unwrap();
    bench.write("repository/README.md", "# A project\n");
    for line in ["init", "add .", "-c user.name=n -c user.email=n@example.invalid commit -m first"]
    {
        bench.outside_program(&words(&format!("git -C repository {line}"))).exits(0);
    }
    let options =
        "--seed 1 --cases 0 --only U13 --protocol 2026-07-28 --sandbox --fixture repository";
    reaches(&certify(&bench, options, &[GIT.program(), "--repository", "{scratch}"]), 90);
}

#[test]
#[ignore = "needs bubblewrap, uv and PyPI"]
fn a_spreadsheets_tools_get_a_workbook_and_a_sheet_first() {
    let only = "U13:write_range,U13:delete_sheet";
    let options = format!("--seed 1 --cases 0 --only {only} --protocol 2026-07-28 --sandbox");
    let server = [EXCEL.program(), "stdio", "--allow-dir", "{scratch}"];
    assert_eq!(certify(&Bench::new(), &options, &server).card["coverage"]["tools_exercised"], 2);
}
