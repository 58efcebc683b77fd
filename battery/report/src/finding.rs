//! One finding, in brief or in full.

use hallmark_core::Catalog;
use hallmark_core::text::{clip, list};
use hallmark_scorecard::{Finding, Severity};

use crate::page::Page;

/// In brief, text is cut at this width and this many lines.
const WIDTH: usize = 220;
const LINES: usize = 4;

/// A run of one character longer than this is written with its count.
const RUN: usize = 24;

pub struct FindingText<'a> {
    pub finding: &'a Finding,
    pub check: &'a str,
    /// Other checks that found the same rule broken.
    pub also_in: Vec<&'a str>,
    pub replay: Option<String>,
}

impl FindingText<'_> {
    pub fn write(&self, catalog: &Catalog, page: &mut Page, brief: bool) {
        let finding = self.finding;
        let is_error = finding.severity == Severity::Error;
        let (tone, label) = super::heading::weight(finding.severity);
        let fit =
            |text: &str| if brief { clip(&without_runs(text), WIDTH) } else { without_runs(text) };
        let limit = if brief { LINES } else { usize::MAX };
        page.line(
            tone,
            label,
            &format!(" {} in {}: {}", finding.rule, self.check, fit(&finding.message)),
        );
        if !self.also_in.is_empty() {
            page.detail("also in", &list(&self.also_in, 6));
        }
        let skipped = finding.requests.len().saturating_sub(limit);
        if skipped > 0 {
            page.detail("request", &format!("({skipped} earlier ones are on the card)"));
        }
        for request in finding.requests.iter().skip(skipped) {
            page.detail("request", &fit(&if brief { gist(request) } else { request.clone() }));
        }
        if let Some(tally) = finding.reproduced.filter(|tally| tally.times < tally.attempts) {
            let unconfirmed = match (tally.times, is_error) {
                (0, true) => ", but an exit that was seen counts",
                (0, false) => ", so it is not confirmed",
                _ => "",
            };
            page.detail(
                "seen",
                &format!(
                    "again on {} of {} fresh servers{unconfirmed}",
                    tally.times, tally.attempts
                ),
            );
        }
        finding.note.iter().for_each(|note| page.detail("note", note));
        if brief && !is_error {
            return;
        }
        finding.answer.iter().for_each(|answer| page.detail("answer", &fit(answer)));
        let stderr: Vec<&str> = finding
            .stderr
            .iter()
            .flat_map(|stderr| stderr.lines())
            .filter(|line| !line.trim().is_empty())
            .collect();
        stderr.iter().skip(stderr.len().saturating_sub(limit)).for_each(|line| {
            page.detail("stderr", &clip(line, if brief { WIDTH } else { usize::MAX }))
        });
        if let Some((clause, revision)) = finding.clause.as_ref().zip(finding.revision.as_ref()) {
            page.detail("basis", &format!("{clause} (MCP {revision})"));
        }
        catalog.rule(&finding.rule).iter().for_each(|rule| page.detail("fix", rule.fix));
        self.replay.iter().for_each(|command| page.detail("replay", command));
    }
}

/// A plain request as its method and parameters, without what every request carries.
fn gist(line: &str) -> String {
    let plain = |mut message: serde_json::Value| {
        let members = message
            .as_object_mut()
            .filter(|members| members.get("jsonrpc").is_some_and(|version| version == "2.0"))?;
        members.get("id").filter(|id| id.is_u64())?;
        let mut params = members.remove("params")?;
        let kept = params.as_object_mut()?;
        kept.retain(|name, _| !["_meta", "capabilities", "clientInfo"].contains(&name.as_str()));
        Some(format!("{} {params}", members.get("method")?.as_str()?))
    };
    line.parse().ok().and_then(plain).unwrap_or_else(|| {
        if line.is_empty() { "(an empty line)".to_owned() } else { line.to_owned() }
    })
}

pub fn without_runs(text: &str) -> String {
    let characters: Vec<char> = text.chars().collect();
    let spell = |run: &[char]| match run {
        [character, ..] if run.len() > RUN => format!("‹{character} × {}›", run.len()),
        _ => run.iter().collect(),
    };
    characters.chunk_by(|left, right| left == right).map(spell).collect()
}
