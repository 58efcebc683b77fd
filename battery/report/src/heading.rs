//! The words with which every rendering of a card begins.

use hallmark_core::text::{count, list};
use hallmark_scorecard::{CheckVerdict, Face, LABEL, Severity};

use crate::page::Tone;

pub fn tone(face: &Face) -> Tone {
    match face.verdict.as_str() {
        "INCOMPLETE" => Tone::Doubtful,
        verdict if verdict.starts_with("CERTIFIED") => Tone::Good,
        _ => Tone::Bad,
    }
}

pub fn word(verdict: CheckVerdict) -> (Tone, &'static str) {
    match verdict {
        CheckVerdict::Pass => (Tone::Good, "pass"),
        CheckVerdict::Fail => (Tone::Bad, "fail"),
        CheckVerdict::Na => (Tone::Quiet, "na"),
        CheckVerdict::Untestable => (Tone::Doubtful, "untestable"),
    }
}

pub fn weight(severity: Severity) -> (Tone, &'static str) {
    match severity {
        Severity::Error => (Tone::Bad, "error"),
        Severity::Warning => (Tone::Doubtful, "warning"),
    }
}

/// What must stand beside a card's verdict: its server, how much was tested, and what was let off.
pub fn subject(face: &Face) -> String {
    let tools = face.coverage.map(|tools| {
        let denied = (tools.tools_denied > 0).then(|| format!(", {} denied", tools.tools_denied));
        let (exercised, total) = (tools.tools_exercised, tools.tools_total);
        format!(", {exercised} of {total} tools exercised{}", denied.unwrap_or_default())
    });
    let rules: Vec<&str> = face
        .open
        .iter()
        .flat_map(|open| open.options.relaxed())
        .map(|set| set.rule.as_str())
        .collect();
    let relaxed = (!rules.is_empty())
        .then(|| format!(", with {} relaxed ({})", count(rules.len(), "rule"), list(&rules, 4)));
    format!(
        "{} {}{}{}",
        face.tool,
        face.version,
        tools.unwrap_or_default(),
        relaxed.unwrap_or_default()
    )
}

pub fn counts(face: &Face) -> String {
    let with = |verdict| face.checks.iter().filter(|check| check.verdict == verdict).count();
    let verdicts = [
        (CheckVerdict::Pass, "passed"),
        (CheckVerdict::Fail, "failed"),
        (CheckVerdict::Untestable, "untestable"),
        (CheckVerdict::Na, "not applicable"),
    ];
    let counts = verdicts.into_iter().filter(|(verdict, _)| with(*verdict) > 0);
    let counts: Vec<String> =
        counts.map(|(verdict, word)| format!("{} {word}", with(verdict))).collect();
    format!("{}: {}", count(face.checks.len(), "check"), counts.join(", "))
}

/// Who ran it, when and how.
pub fn plan(face: &Face) -> String {
    let plan = face.open.as_ref().map(|open| {
        if open.is_declared() {
            return ", of checks that the vendor chose, and none of Hallmark's".to_owned();
        }
        let confinement = open.options.confinement.as_deref();
        let manner = [
            (open.environment.transport == "http", ", over HTTP"),
            (open.options.strict, ", strict"),
            (open.options.sandbox && confinement != Some("landlock"), ", in the sandbox"),
            (confinement == Some("landlock"), ", in the weaker sandbox"),
            (open.options.allowed_hosts, ", with real hosts"),
            (!open.options.sandbox && confinement.is_some(), ", with no sandbox"),
        ];
        let manner: String =
            manner.into_iter().filter(|(holds, _)| *holds).map(|(_, words)| words).collect();
        format!(", MCP {}, seed {}{manner}", open.protocol_revisions.join(" and "), open.seed)
    });
    format!("{LABEL}, {}{}", face.bench_date, plan.unwrap_or_default())
}
