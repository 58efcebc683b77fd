//! The manual: each guide's `sh` blocks run as written, and print what the `text` blocks show.
//! A `console` block is an illustration, and is not run.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use regex::Regex;

use crate::bench::{Bench, HALLMARK, repository};

pub fn blocks<'a>(page: &'a str, language: &str) -> Vec<&'a str> {
    page.split("```").filter_map(|part| part.strip_prefix(language)?.strip_prefix('\n')).collect()
}

pub fn page(name: &str) -> String {
    fs::read_to_string(repository(name)).unwrap()
}

/// Runs the `sh` blocks in one shell. The `text` block after one shows parts of what it prints,
/// with `…` for what is left out. Each must succeed, unless that text opens with `FAILED`.
pub fn follow(bench: &Bench, page: &str) {
    let mut steps: Vec<(&str, &str)> = Vec::new();
    for block in page.split("```").skip(1).step_by(2) {
        match block.split_once('\n').unwrap() {
            ("sh", commands) => steps.push((commands, "")),
            ("text", shown) => steps.last_mut().unwrap().1 = shown,
            _ => {}
        }
    }
    assert!(!steps.is_empty());
    let log = |index: usize| bench.outside(&format!("step-{index}"));
    let script = steps.iter().enumerate().map(|(index, (commands, shown))| {
        let ending = if shown.starts_with("FAILED") { "&& exit 1 || [ $? = 1 ]" } else { "" };
        format!("{{\n{commands}}} > '{}' 2>&1 {ending}\n", log(index).display())
    });
    let programs = Path::new(HALLMARK).parent().unwrap().display();
    let status = Command::new("sh")
        .args(["-ec", &script.collect::<Vec<_>>().concat()])
        .envs(bench.command(&[]).get_envs().map(|(name, value)| (name, value.unwrap())))
        .env("PATH", format!("{programs}:{}", std::env::var("PATH").unwrap()))
        .current_dir(bench.path(""))
        .status()
        .unwrap();
    for (index, (commands, shown)) in steps.iter().enumerate() {
        let printed = fs::read_to_string(log(index)).unwrap();
        assert!(status.success() || log(index + 1).exists(), "{commands}fails with:\n{printed}");
        for part in shown.split(['…', '\n']) {
            assert!(printed.contains(part), "{commands}prints no {part:?}, but:\n{printed}");
        }
    }
}

#[test]
fn a_card_is_checked_as_the_guide_says() {
    follow(&Bench::new(), &page("docs/check-a-card.md"));
}

#[test]
#[ignore = "needs npm and its registry"]
fn the_tutorial_goes_from_two_bugs_to_a_workflow() {
    let pinned = "npm install @modelcontextprotocol/sdk@1.32.3 zod@4.6.7";
    let page = page("docs/test-your-server.md")
        .replace("npm install @modelcontextprotocol/sdk zod", pinned);
    follow(&Bench::new(), &page);
}

#[test]
#[ignore = "needs npm and its registry"]
fn a_wrapper_and_a_published_server_are_tested_as_the_guides_say() {
    // Fewer random cases, to keep this quick.
    let quick = |name| page(name).replace("hallmark certify", "hallmark certify --cases 2");
    let bench = Bench::new();
    follow(&bench, quick("docs/apis-and-databases.md").split_once("## A database").unwrap().0);
    follow(&bench, &quick("docs/vet-servers.md").replace("-filesystem", "-filesystem@2026.8.31"));
    assert!(bench.path("report.html").exists());
}

#[test]
#[ignore = "needs QEMU for Arm and RISC-V, and Debian's u-boot-qemu"]
fn firmware_is_run_and_a_bench_is_set_up_as_the_guide_says() {
    let bench = Bench::new();
    let firmware = repository("fixtures/firmware/.");
    bench.outside_program(&["cp", "-r", firmware.to_str().unwrap(), "."]).exits(0);
    follow(&bench, &page("docs/proving.md"));
}

fn pages_in(directory: &Path) -> Vec<PathBuf> {
    let entries = fs::read_dir(directory).unwrap().map(|entry| entry.unwrap().path());
    entries.flat_map(|path| if path.is_dir() { pages_in(&path) } else { vec![path] }).collect()
}

/// The anchors that GitHub gives a page's headings.
fn anchors(page: &str) -> Vec<String> {
    let headings = page.lines().filter(|line| line.starts_with('#'));
    headings
        .map(|line| line.trim_start_matches('#').trim().to_lowercase().replace(' ', "-"))
        .map(|name| name.replace(|c: char| !c.is_alphanumeric() && !"-_".contains(c), ""))
        .collect()
}

#[test]
fn every_link_leads_to_a_file_and_a_heading() {
    let link = Regex::new(r"\]\(([\w./-]*)(?:#([^)]+))?\)").unwrap();
    let mut pages = pages_in(&repository("docs"));
    pages.extend(["README.md", "CHANGELOG.md"].map(repository));
    let mut broken = Vec::new();
    for path in &pages {
        for found in link.captures_iter(&fs::read_to_string(path).unwrap()) {
            let target =
                if found[1].is_empty() { path.clone() } else { path.with_file_name(&found[1]) };
            let has = |anchor: regex::Match<'_>| {
                anchors(&fs::read_to_string(&target).unwrap()).contains(&anchor.as_str().into())
            };
            if !target.exists() || !found.get(2).is_none_or(has) {
                broken.push(format!("{}: {}", path.display(), &found[0]));
            }
        }
    }
    assert!(broken.is_empty(), "{broken:#?}");
}
