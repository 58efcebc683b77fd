//! A card as SARIF 2.1.0.

use std::collections::BTreeSet;

use hallmark_core::Catalog;
use hallmark_core::text::printable;
use hallmark_evidence::Digest;
use hallmark_scorecard::CheckVerdict;
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use serde_json::{Value, json};

use crate::formats::{Report, details_text, message};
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
            "help": text(&format!("{} Basis: {}", rule.fix, rule.clause)),
            "defaultConfiguration": {"level": heading::weight(rule.severity).1},
        }),
        None => json!({"id": name, "shortDescription": text(own.map_or(name, |(_, what)| what))}),
    }
}

impl Report<'_> {
    /// Code scanning wants a file for each result, and a server's findings have none: all are put
    /// on the first line of `file`. A check that passed or is `na` has no result.
    pub fn sarif(&self, file: &str) -> String {
        let (face, uri) = (
            self.face,
            utf8_percent_encode(file.trim_start_matches("./"), ESCAPED_IN_A_PATH).to_string(),
        );
        let result = |rule: &str,
                      level: &str,
                      [check, subject]: [&str; 2],
                      said: &str,
                      is_known: Option<bool>| {
            let place = json!({"artifactLocation": {"uri": uri}, "region": {"startLine": 1}});
            let cause =
                Digest::of_bytes(json!([face.tool, check, rule, subject]).to_string().as_bytes());
            let members = [
                ("ruleId", json!(printable(rule))),
                ("level", json!(level)),
                ("message", text(said.trim_end())),
                (
                    "locations",
                    json!([{"physicalLocation": place, "logicalLocations": [{"name": printable(check)}]}]),
                ),
                (
                    "partialFingerprints",
                    json!({"hallmarkCause/v1": cause, "primaryLocationLineHash": format!("{:.16}:1", cause.to_string())}),
                ),
            ];
            let state = is_known.map(|is_known| {
                ("baselineState", json!(if is_known { "unchanged" } else { "new" }))
            });
            members.into_iter().chain(state).collect::<Value>()
        };
        let is_new = self.changes.as_ref().map(|_| false);
        let mut results = Vec::from_iter(
            self.seal
                .is_err()
                .then(|| result(SEAL.0, "error", ["seal", ""], &self.seal_state().1, is_new)),
        );
        for found @ (check, finding) in self.findings() {
            let said = format!(
                "{}: {}\n\n{}",
                printable(&check.id),
                message(finding),
                details_text(self.catalog, finding)
            );
            results.push(result(
                &finding.rule,
                heading::weight(finding.severity).1,
                [&check.id, &finding.subject],
                &said,
                self.is_known(found),
            ));
        }
        let mut notifications = Vec::new();
        for check in &face.checks {
            let said = printable(&format!(
                "{} {} is {}: {}",
                check.id,
                check.name,
                heading::word(check.verdict).1,
                check.evidence
            ));
            let is_known = self.changes.as_ref().map(|changes| changes.is_as_before(check));
            match check.verdict {
                CheckVerdict::Untestable => {
                    results.push(result(UNTESTABLE.0, "error", [&check.id, ""], &said, is_known))
                }
                CheckVerdict::Fail if check.error_rules().is_empty() => {
                    results.push(result(FAILED.0, "error", [&check.id, ""], &said, is_known))
                }
                CheckVerdict::Na => {
                    notifications.push(json!({"level": "note", "message": text(&said)}))
                }
                CheckVerdict::Fail | CheckVerdict::Pass => {}
            }
        }
        let rules: BTreeSet<&str> =
            results.iter().filter_map(|result| result.get("ruleId")?.as_str()).collect();
        let verdicts: Value =
            face.checks.iter().map(|check| (printable(&check.id), json!(check.verdict))).collect();
        let run = json!({
            "tool": {"driver": {"name": "Hallmark", "version": printable(&face.bench_version), "rules": Vec::from_iter(rules.into_iter().map(|name| rule(self.catalog, name)))}},
            "invocations": [{"executionSuccessful": true, "toolExecutionNotifications": notifications}],
            "results": results,
            "properties": {
                "verdict": self.verdict().1,
                "subject": printable(&heading::subject(face)),
                "plan": printable(&heading::plan(face)),
                "seal": self.seal_state().1,
                "checks": verdicts,
            },
        });
        format!(
            "{:#}\n",
            json!({"$schema": "https://json.schemastore.org/sarif-2.1.0.json", "version": "2.1.0", "runs": [run]})
        )
    }
}
