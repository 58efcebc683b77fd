//! A card as SARIF 2.1.0.

use std::collections::{BTreeMap, BTreeSet};

use hallmark_core::Catalog;
use hallmark_core::text::printable;
use hallmark_evidence::Digest;
use hallmark_scorecard::{Check, CheckVerdict, Finding};
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use serde_json::{Value, json};

use crate::finding::{details_text, message};
use crate::formats::Report;
use crate::heading;

const ESCAPED_IN_A_PATH: &AsciiSet =
    &NON_ALPHANUMERIC.remove(b'/').remove(b'.').remove(b'-').remove(b'_');

/// Viewers show only results, so what has no finding and must not look clean has one under these.
const UNTESTABLE: (&str, &str) =
    ("untestable", "A check applies, and could not be run. It has not passed.");
const FAILED: (&str, &str) = ("check-failed", "A check has failed, and its card gives no finding.");
const SEAL: (&str, &str) =
    ("seal-not-intact", "Nothing shows that the card is as its signer wrote it.");

/// In a message, brackets make a link and braces a placeholder.
fn text(plain: &str) -> Value {
    let escaped = plain.replace('\\', r"\\").replace('[', r"\[").replace(']', r"\]");
    json!({"text": escaped.replace('{', "{{").replace('}', "}}")})
}

fn rule(catalog: &Catalog, name: &str) -> Value {
    let own = [UNTESTABLE, FAILED, SEAL].into_iter().find(|(own, _)| *own == name);
    match catalog.rule(name) {
        Some(rule) => json!({
            "id": name,
            "shortDescription": text(&name.replace('-', " ")),
            "fullDescription": text(rule.what),
            "help": text(&format!("{} Basis: {}", rule.fix, rule.basis())),
            "defaultConfiguration": {"level": heading::weight(rule.severity).1},
        }),
        None => json!({
            "id": name,
            "shortDescription": text(&name.replace('-', " ")),
            "fullDescription": text(own.map_or(name, |(_, what)| what)),
            "help": text("`hallmark report CARD` shows each check, and what it saw."),
        }),
    }
}

/// A place in a source file.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct SourceLine {
    /// From the root of its repository.
    pub file: String,
    /// From 1.
    pub line: usize,
    /// The line's length, in UTF-16 units.
    pub length: usize,
}

fn location(SourceLine { file, line, length }: &SourceLine) -> Value {
    let uri = utf8_percent_encode(file.trim_start_matches("./"), ESCAPED_IN_A_PATH).to_string();
    let region =
        json!({"startLine": line, "startColumn": 1, "endLine": line, "endColumn": length + 1});
    json!({"artifactLocation": {"uri": uri}, "region": region})
}

/// The tools that `finding` may be about, the likeliest first.
fn tools_of(check: &str, finding: Option<&Finding>) -> Vec<String> {
    let called = |request: &String| {
        let request: Value = request.parse().ok()?;
        let name = request
            .pointer("/params/name")
            .filter(|_| request.get("method") == Some(&json!("tools/call")));
        Some(name?.as_str()?.to_owned())
    };
    let own =
        check.split_once(':').filter(|(family, _)| *family != "V").map(|(_, tool)| tool.to_owned());
    let places = finding.into_iter().flat_map(|finding| finding.places.clone());
    let last_called = finding.and_then(|finding| finding.requests.iter().rev().find_map(called));
    own.into_iter().chain(places).chain(last_called).collect()
}

impl Report<'_> {
    /// With each result on the first line of `file`. A check that passed or is `na` has no result.
    pub fn sarif(&self, file: &str) -> String {
        self.sarif_at(file, &BTreeMap::new())
    }

    /// The same, but that a result is on the line that `definitions` has for its tool, if any.
    pub fn sarif_at(&self, file: &str, definitions: &BTreeMap<String, SourceLine>) -> String {
        let (face, usual) = (self.face, SourceLine { file: file.into(), line: 1, length: 0 });
        let mut results = Vec::new();
        let mut add =
            |rule: &str, level, check: &str, finding: Option<&Finding>, said: &str, is_known| {
                let defined =
                    tools_of(check, finding).into_iter().find_map(|tool| definitions.get(&tool));
                let place = location(defined.unwrap_or(&usual));
                let subject = finding.map_or("", |finding| &finding.subject);
                let cause = json!([face.tool, check, rule, subject]).to_string();
                let cause = Digest::of_bytes(cause.as_bytes());
                let names = json!([{"name": printable(check)}]);
                let mut result = json!({
                    "ruleId": printable(rule),
                    "level": level,
                    "message": text(said.trim_end()),
                    "locations": [{"physicalLocation": place, "logicalLocations": names}],
                    "partialFingerprints": {"hallmarkCause/v1": cause},
                });
                if let (Some(members), Some(_)) = (result.as_object_mut(), &self.changes) {
                    let state = if is_known { "unchanged" } else { "new" };
                    members.insert("baselineState".into(), state.into());
                }
                results.push(result);
            };
        if self.seal.is_err() {
            add(SEAL.0, "error", "seal", None, &self.seal_state().1, false);
        }
        for found @ (check, finding) in self.findings() {
            let details = details_text(self.catalog, finding);
            let said = format!("{}: {}\n\n{details}", printable(&check.id), message(finding));
            let (_, level) = heading::weight(finding.severity);
            let is_known = self.is_known(found) == Some(true);
            add(&finding.rule, level, &check.id, Some(finding), &said, is_known);
        }
        let mut notifications = Vec::new();
        for check @ Check { id, name, evidence, .. } in &face.checks {
            let (_, word) = heading::word(check.verdict);
            let said = printable(&format!("{id} {name} is {word}: {evidence}"));
            let is_known = self.is_as_before(check);
            match check.verdict {
                CheckVerdict::Untestable => add(UNTESTABLE.0, "error", id, None, &said, is_known),
                CheckVerdict::Fail if check.error_rules().is_empty() => {
                    add(FAILED.0, "error", id, None, &said, is_known)
                }
                CheckVerdict::Na => {
                    notifications.push(json!({"level": "note", "message": text(&said)}))
                }
                CheckVerdict::Fail | CheckVerdict::Pass => {}
            }
        }
        let names: BTreeSet<&str> =
            results.iter().filter_map(|result| result.get("ruleId")?.as_str()).collect();
        let rules: Value = names.into_iter().map(|name| rule(self.catalog, name)).collect();
        let verdicts: Value =
            face.checks.iter().map(|check| (printable(&check.id), json!(check.verdict))).collect();
        let version = printable(&face.bench_version);
        let run = json!({
            "tool": {"driver": {"name": "Hallmark", "version": version, "rules": rules}},
            "invocations": [{"executionSuccessful": true, "toolExecutionNotifications": notifications}],
            "columnKind": "utf16CodeUnits",
            "results": results,
            "properties": {
                "verdict": self.verdict().1,
                "subject": printable(&heading::subject(face)),
                "plan": printable(&heading::plan(face)),
                "seal": self.seal_state().1,
                "checks": verdicts,
            },
        });
        let schema = "https://json.schemastore.org/sarif-2.1.0.json";
        format!("{:#}\n", json!({"$schema": schema, "version": "2.1.0", "runs": [run]}))
    }
}
