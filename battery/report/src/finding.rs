//! One finding, in brief or in full.

use hallmark_core::Catalog;
use hallmark_core::text::{clip, list, printable};
use hallmark_scorecard::{Finding, Reproduction, Severity};

use crate::heading;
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

impl<'a> FindingText<'a> {
    pub fn new(check: &'a str, finding: &'a Finding, replay: Option<String>) -> Self {
        Self { finding, check, also_in: Vec::new(), replay }
    }

    pub fn write(&self, catalog: &Catalog, page: &mut Page, brief: bool) {
        let Self { finding, check, also_in, replay } = self;
        let is_error = finding.severity == Severity::Error;
        let (tone, label) = heading::weight(finding.severity);
        let (width, limit) = if brief { (WIDTH, LINES) } else { (usize::MAX, usize::MAX) };
        let fit = |text: &str| clip(&without_runs(text), width);
        page.gap();
        page.line(tone, label, &format!(" {} in {check}: {}", finding.rule, fit(&finding.message)));
        if !also_in.is_empty() {
            page.detail("also in", &list(also_in, 6));
        }
        let skipped = finding.requests.len().saturating_sub(limit);
        if skipped > 0 {
            page.detail("request", &format!("({skipped} earlier ones are on the card)"));
        }
        for request in finding.requests.iter().skip(skipped) {
            page.detail("request", &fit(&if brief { gist(request) } else { request.clone() }));
        }
        exchanges(finding).for_each(|line| page.detail("upstream", &fit(&line)));
        if let Some(Reproduction { times, attempts }) = flakiness(finding) {
            let caveat = match (times, is_error) {
                (0, true) => ", but an exit that was seen counts",
                (0, false) => ", so it is not confirmed",
                _ => "",
            };
            page.detail("seen", &format!("again on {times} of {attempts} fresh servers{caveat}"));
        }
        finding.note.iter().for_each(|note| page.detail("note", note));
        if brief && !is_error {
            return;
        }
        finding.answer.iter().for_each(|answer| page.detail("answer", &fit(answer)));
        let stderr = Vec::from_iter(stderr_lines(finding).filter(|line| !line.trim().is_empty()));
        for line in stderr.iter().skip(stderr.len().saturating_sub(limit)) {
            page.detail("stderr", &clip(line, width));
        }
        basis(finding).iter().for_each(|basis| page.detail("basis", basis));
        catalog.rule(&finding.rule).iter().for_each(|rule| page.detail("fix", rule.fix));
        replay.iter().for_each(|command| page.detail("replay", command));
    }
}

/// Whether it is a warning that the server's SDK causes, and so not its author's to fix.
pub fn is_the_sdks(finding: &Finding) -> bool {
    finding.note.is_some() && finding.severity == Severity::Warning
}

/// How often it recurred, unless that was every time.
pub fn flakiness(finding: &Finding) -> Option<Reproduction> {
    finding.reproduced.filter(|tally| tally.times < tally.attempts)
}

/// Each request that the server sent, and then its answer.
fn exchanges(finding: &Finding) -> impl Iterator<Item = String> {
    finding.upstream.iter().flat_map(|own| [own.request.clone(), format!("  got {}", own.answer)])
}

fn stderr_lines(finding: &Finding) -> impl Iterator<Item = &str> {
    finding.stderr.iter().flat_map(|stderr| stderr.lines())
}

fn basis(finding: &Finding) -> Option<String> {
    Some(format!("{} (MCP {})", finding.clause.as_ref()?, finding.revision.as_ref()?))
}

pub fn message(finding: &Finding) -> String {
    printable(&without_runs(&finding.message))
}

/// All that a finding has beside its message, each part as printable lines under a label.
pub fn details(catalog: &Catalog, finding: &Finding) -> Vec<(&'static str, Vec<String>)> {
    fn shown(lines: impl IntoIterator<Item = impl AsRef<str>>) -> Vec<String> {
        lines.into_iter().map(|line| printable(&without_runs(line.as_ref()))).collect()
    }
    let seen = |Reproduction { times, attempts }| format!("again in {times} of {attempts} tries");
    let parts = [
        ("request", shown(&finding.requests)),
        ("upstream", shown(exchanges(finding))),
        ("answer", shown(&finding.answer)),
        ("stderr", shown(stderr_lines(finding))),
        ("seen with", shown((finding.places.len() > 1).then(|| finding.places.join(", ")))),
        ("seen", shown(flakiness(finding).map(seen))),
        ("note", shown(&finding.note)),
        ("basis", shown(basis(finding))),
        ("fix", shown(catalog.rule(&finding.rule).map(|rule| rule.fix))),
        ("replay", shown(&finding.replay)),
    ];
    parts.into_iter().filter(|(_, lines)| !lines.is_empty()).collect()
}

/// The same as one text.
pub fn details_text(catalog: &Catalog, finding: &Finding) -> String {
    let labelled = |(label, lines): (&'static str, Vec<String>)| {
        lines.into_iter().map(move |line| format!("{label:<10}{line}\n"))
    };
    details(catalog, finding).into_iter().flat_map(labelled).collect()
}

/// A plain request as its method and parameters, without what every request carries.
fn gist(line: &str) -> String {
    let plain = |mut message: serde_json::Value| {
        let members = message.as_object_mut()?;
        if members.get("jsonrpc")? != "2.0" || !members.get("id")?.is_u64() {
            return None;
        }
        let mut params = members.remove("params")?;
        let kept = params.as_object_mut()?;
        kept.retain(|name, _| !["_meta", "capabilities", "clientInfo"].contains(&name.as_str()));
        Some(format!("{} {params}", members.get("method")?.as_str()?))
    };
    let line = if line.is_empty() { "(an empty line)" } else { line };
    line.parse().ok().and_then(plain).unwrap_or_else(|| line.to_owned())
}

fn without_runs(text: &str) -> String {
    let characters: Vec<char> = text.chars().collect();
    let spell = |run: &[char]| match run {
        [character, ..] if run.len() > RUN => format!("‹{character} × {}›", run.len()),
        _ => run.iter().collect(),
    };
    characters.chunk_by(|left, right| left == right).map(spell).collect()
}
