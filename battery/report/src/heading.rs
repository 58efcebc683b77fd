//! The words with which every rendering of a card begins.

use hallmark_core::text::{count, head, list, printable};
use hallmark_evidence::{PublicKey, Verified};
use hallmark_scorecard::{
    CardError, Check, CheckVerdict, DEFAULT_CASES, FORMAT_NOTE, Face, Finding, Override, Seal,
    Severity,
};

use crate::abilities::{Abilities, deceptions};
use crate::page::Tone;
use crate::sweep::Status;

/// A server with deceptive text is never shown in green.
pub fn tone(face: &Face) -> Tone {
    match Status::of(face) {
        Status::Certified if deceptions(face).is_empty() => Tone::Good,
        Status::Certified | Status::Incomplete => Tone::Doubtful,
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

/// The check that has found an error in the tool of `check`, which has itself passed.
pub fn failed_elsewhere<'f>(face: &'f Face, check: &Check) -> Option<&'f str> {
    let (_, tool) = check
        .id
        .split_once(':')
        .filter(|_| check.verdict == CheckVerdict::Pass && check.calls.is_some())?;
    let concerns = |finding: &Finding| {
        finding.severity == Severity::Error && finding.places.iter().any(|own| own == tool)
    };
    let mut failed = face.checks.iter().filter(|other| other.verdict == CheckVerdict::Fail);
    let is_its_own = |other: &Check| other.id.split_once(':').is_some_and(|(_, own)| own == tool);
    failed
        .find(|other| is_its_own(other) || other.findings.iter().any(concerns))
        .map(|other| &*other.id)
}

/// How `check` is marked in a list. A tool with an error is not shown as passed.
pub fn mark(face: &Face, check: &Check) -> (Tone, String) {
    let (tone, word) = word(check.verdict);
    let elsewhere =
        failed_elsewhere(face, check).map(|other| hallmark_core::family(other).to_owned());
    elsewhere
        .map_or((tone, word.to_owned()), |other| (Tone::Bad, printable(&format!("see {other}"))))
}

pub fn weight(severity: Severity) -> (Tone, &'static str) {
    match severity {
        Severity::Error => (Tone::Bad, "error"),
        Severity::Warning => (Tone::Doubtful, "warning"),
    }
}

pub fn untestable(face: &Face) -> Vec<&Check> {
    face.checks.iter().filter(|check| check.verdict == CheckVerdict::Untestable).collect()
}

/// The rules that the run has turned from errors into warnings.
pub fn relaxed(face: &Face) -> impl Iterator<Item = &Override> {
    face.open.iter().flat_map(|open| open.options.relaxed())
}

/// One line on what verification came to. `trusted` is the key that the reader expects.
pub fn seal_state(seal: &Result<Verified<Seal>, CardError>, trusted: Option<&PublicKey>) -> String {
    match (seal.as_ref().map(|seal| seal.signer()), trusted) {
        (Ok(signer), Some(key)) if signer == *key => {
            format!("VERIFIED: the seal is intact, and was made by the trusted key {key}")
        }
        (Ok(signer), Some(key)) => {
            format!("WRONG_SIGNER: the seal is intact, but was made by {signer}, not by {key}")
        }
        (Ok(signer), None) => format!(
            "SEAL_INTACT: signed by {signer}; that signer is not pinned with --signer, so anyone could have made this card"
        ),
        (Err(unsealed @ CardError::Unsealed), _) => format!("UNSEALED: {unsealed}"),
        (Err(newer @ CardError::NewerFormat(_)), _) => format!("UNVERIFIABLE: {newer}"),
        (Err(cause), _) => format!("SEAL_INVALID: {cause}"),
    }
}

/// What must stand beside a card's verdict: its server, how much was tested, what was let off, and
/// what an approver must not miss.
pub fn subject(face: &Face) -> String {
    let parts = [vec![format!("{} {}", face.tool, face.version) + &tools(face)], gaps(face)];
    parts.concat().join(", ") + &dangers(face)
}

/// A card's verdict with all that weakens it, for a reader who does not see the card.
pub fn claim(face: &Face) -> String {
    let server = format!("{} {}{}", head(&face.tool, 80), head(&face.version, 40), tools(face));
    let parts = [vec![server], gaps(face), shortcuts(face)];
    format!("{} for {}{}", face.verdict, parts.concat().join(", "), dangers(face))
}

fn tools(face: &Face) -> String {
    let Some(tools) = face.coverage else { return String::new() };
    let exercised = format!(", {} of {} tools exercised", tools.tools_exercised, tools.tools_total);
    match crate::hosts::tools_with_a_stand_in(face) {
        0 => exercised,
        made_up => format!("{exercised} ({made_up} against a stand-in)"),
    }
}

/// What its verdict does not cover.
pub fn gaps(face: &Face) -> Vec<String> {
    let denied = face.coverage.map_or(0, |tools| tools.tools_denied);
    let portions = face.open.iter().flat_map(|open| open.options.cut_short.values());
    let shortened = portions.filter(|portion| portion.stopped_after.is_none()).count();
    let is_old = face.open.iter().any(|open| open.options.edition.is_none() && !open.is_declared());
    let rules: Vec<&str> = relaxed(face).map(|set| set.rule.as_str()).collect();
    those_that_hold([
        (denied > 0, format!("{denied} denied")),
        (shortened > 0, format!("{} with fewer random cases", count(shortened, "check"))),
        (is_old, "by the first edition of the checks".into()),
        (
            !rules.is_empty(),
            format!("with {} relaxed ({})", count(rules.len(), "rule"), list(&rules, 4)),
        ),
    ])
}

/// What its maker chose to leave out, and so needs no telling.
pub fn shortcuts(face: &Face) -> Vec<String> {
    let Some(open) = &face.open else { return Vec::new() };
    let (cases, is_declared) = (open.options.cases, open.is_declared());
    those_that_hold([
        (is_declared, "with checks of the vendor's own choice".into()),
        (
            !is_declared && cases < DEFAULT_CASES,
            format!(
                "with {} for each tool where {DEFAULT_CASES} are usual",
                count(cases as usize, "random case")
            ),
        ),
        (!open.options.only.is_empty(), "with only some of the checks".into()),
    ])
}

fn dangers(face: &Face) -> String {
    let dangers = those_that_hold([
        (!Abilities::of(face).run_commands.is_empty(), "can run commands".into()),
        (!deceptions(face).is_empty(), "TELLS THE MODEL TO DECEIVE THE USER".into()),
    ]);
    if dangers.is_empty() { String::new() } else { format!("; it {}", dangers.join(", and ")) }
}

fn those_that_hold(all: impl IntoIterator<Item = (bool, String)>) -> Vec<String> {
    all.into_iter().filter_map(|(holds, text)| holds.then_some(text)).collect()
}

pub fn counts(face: &Face) -> String {
    let with = |verdict| face.checks.iter().filter(|check| check.verdict == verdict).count();
    let verdicts = [
        (CheckVerdict::Pass, "passed"),
        (CheckVerdict::Fail, "failed"),
        (CheckVerdict::Untestable, "could not be run"),
        (CheckVerdict::Na, "did not apply"),
    ];
    let counts = verdicts.into_iter().filter(|(verdict, _)| with(*verdict) > 0);
    let counts: Vec<String> =
        counts.map(|(verdict, word)| format!("{} {word}", with(verdict))).collect();
    format!("{}: {}", count(face.checks.len(), "check"), counts.join(", "))
}

/// How each report's line on the run begins.
pub const TESTED_WITH: &str = "tested with Hallmark";

/// A card's notes, without the one that only names the format of its file.
pub fn notes(face: &Face) -> impl Iterator<Item = &String> {
    face.notes.iter().filter(|note| *note != FORMAT_NOTE)
}

/// When and how it was run.
pub fn plan(face: &Face) -> String {
    let dated = format!("{TESTED_WITH} {} on {}", face.bench_version, face.bench_date);
    let Some(open) = &face.open else { return dated };
    if open.is_declared() {
        return dated + ", of checks that the vendor chose, and none of Hallmark's";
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
        manner.iter().filter_map(|&(holds, words)| holds.then_some(words)).collect();
    format!("{dated}, MCP {}, seed {}{manner}", open.protocol_revisions.join(" and "), open.seed)
}
