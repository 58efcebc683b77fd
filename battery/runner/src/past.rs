//! Calls that have failed before, which a run tries first.
//!
//! They come from a file of the tester's, and go on the card. A verifier takes them from there, so
//! no hook depends on that file.

use std::fs;
use std::io::{self, Write};
use std::path::{Path, PathBuf};

use hallmark_core::{Error, Tag};
use hallmark_evidence::journal::verify_kind;
use hallmark_evidence::{Digest, parse_document, read_file};
use hallmark_host::user_data::PRIVATE;
use hallmark_scorecard::{Check, Finding, PastFailure, Severity};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use crate::{Call, CheckSpec, Run, Suite};

const KIND: &str = "hallmark.failures/1";

/// The newest are kept, up to so many and so much text.
const MAX_FAILURES: usize = 32;
const MAX_BYTES: usize = 1 << 20;

#[derive(Serialize, Deserialize)]
struct File {
    #[serde(rename = "type")]
    kind: String,
    server: String,
    failures: Vec<PastFailure>,
}

/// The findings of `checks` that consist of tool calls. Each goes to the check that can play it.
pub fn of_checks<'a>(
    suite: &Suite,
    checks: impl IntoIterator<Item = &'a Check>,
    warnings_too: bool,
) -> Vec<PastFailure> {
    let mut failures = Vec::new();
    for check in checks {
        let exerciser = || suite.checks.iter().copied().find(|spec| spec.has(Tag::ExercisesTool));
        let own = suite.find(&check.id);
        let replayer = own.and_then(|own| if own.watches() { exerciser() } else { Some(own) });
        let replays = |spec: &&CheckSpec| {
            spec.has(Tag::ReplaysValidCalls) || spec.has(Tag::ReplaysInvalidCalls)
        };
        let Some(replayer) = replayer.filter(replays) else { continue };
        let is_kept = |finding: &&Finding| warnings_too || finding.severity == Severity::Error;
        for finding in check.findings.iter().filter(is_kept) {
            if let Some(calls) = tool_calls(finding).filter(|calls| !calls.is_empty()) {
                let (check, rule) = (replayer.id.to_owned(), finding.rule.clone());
                failures.push(PastFailure { check, rule, calls });
            }
        }
    }
    bounded(failures)
}

/// `None` if a line was cut short or had the user's data, since the rest is no use without it.
fn tool_calls(finding: &Finding) -> Option<Vec<String>> {
    let mut calls = Vec::new();
    for line in &finding.requests {
        let request: Value = line.parse().ok().filter(|_| !line.contains(PRIVATE))?;
        if request.get("method").is_some_and(|method| method == "tools/call") {
            let params = request.get("params")?;
            let call = json!({"name": params.get("name")?, "arguments": params.get("arguments")?});
            calls.push(call.to_string());
        }
    }
    Some(calls)
}

/// The first of `failures` that fit the limits, each once.
pub fn bounded(failures: impl IntoIterator<Item = PastFailure>) -> Vec<PastFailure> {
    let (mut kept, mut bytes) = (Vec::<PastFailure>::new(), 0);
    for failure in failures {
        let size: usize = failure.calls.iter().map(String::len).sum();
        let is_known =
            |known: &PastFailure| known.check == failure.check && known.calls == failure.calls;
        if kept.len() < MAX_FAILURES && bytes + size <= MAX_BYTES && !kept.iter().any(is_known) {
            bytes += size;
            kept.push(failure);
        }
    }
    kept
}

fn path(directory: &Path, server: &str) -> PathBuf {
    directory.join(format!("{:.16}.json", Digest::of_bytes(server.as_bytes()).to_string()))
}

pub fn load(directory: &Path, server: &str) -> Result<Vec<PastFailure>, Error> {
    let path = path(directory, server);
    if !path.exists() {
        return Ok(Vec::new());
    }
    let read = || -> Result<File, Box<dyn std::error::Error>> {
        let document = parse_document(&read_file(&path, 8 * MAX_BYTES as u64)?)?;
        verify_kind(KIND, &document)?;
        Ok(serde_json::from_value(document)?)
    };
    read().map(|file| bounded(file.failures)).map_err(|cause| {
        Error::Configuration(format!(
            "the past failures in {} cannot be read: {cause}; remove the file, or give --no-past-failures",
            path.display()
        ))
    })
}

pub fn save(directory: &Path, server: &str, failures: Vec<PastFailure>) -> io::Result<()> {
    let file = File { kind: KIND.into(), server: server.to_owned(), failures };
    fs::create_dir_all(directory)?;
    let mut staged = tempfile::NamedTempFile::new_in(directory)?;
    writeln!(staged, "{:#}", json!(file))?;
    Ok(staged.persist(path(directory, server)).map(drop)?)
}

impl Run<'_> {
    /// The calls of each past failure of the family `check`, under a rule that `counts`, and
    /// that ends in a call of `tool`.
    pub fn past_calls(
        &self,
        check: &CheckSpec,
        tool: Option<&str>,
        counts: impl Fn(&str) -> bool,
    ) -> Vec<Vec<Call>> {
        let failures =
            self.past.iter().filter(|failure| failure.check == check.id && counts(&failure.rule));
        let is_its = |calls: &Vec<Call>| {
            calls.last().is_some_and(|last| tool.is_none_or(|tool| last.tool == tool))
        };
        failures.filter_map(|failure| self.admitted(failure, Some(check))).filter(is_its).collect()
    }

    /// A failure may be a stranger's, so it is left out unless this run might have made each call.
    pub fn admitted(&self, failure: &PastFailure, check: Option<&CheckSpec>) -> Option<Vec<Call>> {
        let call = |(number, text): (usize, &String)| {
            let params = parse_document(text.as_bytes()).ok()?;
            let tool = self.tool(params.get("name")?.as_str()?)?;
            let arguments = params.get("arguments")?;
            let inputs = self.inputs(tool).ok()?;
            let is_as_due = match check.is_some_and(|check| check.has(Tag::ReplaysInvalidCalls)) {
                true => number + 1 < failure.calls.len() || !inputs.breaches(arguments).is_empty(),
                false => inputs.is_valid(arguments),
            };
            let is_allowed =
                tool.is_free_to_call(self.survey.primary) && inputs.is_safe_to_send(arguments);
            (is_as_due && is_allowed).then(|| Call::new(&tool.name, arguments.clone()))
        };
        failure.calls.iter().enumerate().map(call).collect()
    }
}
