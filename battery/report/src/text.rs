//! The summary of a run, and the full text report of a card.

use hallmark_core::text::{clip, count, list};
use hallmark_core::{Catalog, Tag};
use hallmark_evidence::{PublicKey, Verified};
use hallmark_scorecard::{CardError, Check, CheckVerdict, Face, Seal};

use crate::finding::FindingText;
use crate::page::{Page, Tone};
use crate::{Report, heading};

/// The summary explains this many untestable checks; the report has them all.
const UNTESTABLE_SHOWN: usize = 4;

/// Every check of a card with its evidence and findings, under the state of its seal.
pub fn text(report: &Report, colour: bool) -> String {
    let (face, mut page) = (report.face, Page::new(colour));
    page.line(seal_tone(&report.seal), &seal_state(&report.seal, None), "");
    page.gap();
    heading(&mut page, face, report.verdict());
    page.gap();
    for check in &face.checks {
        let (tone, word) = heading::word(check.verdict);
        page.line(
            tone,
            &format!("{word:<10}"),
            &format!(
                " {} {}{}",
                check.id,
                check.name,
                if check.hook.is_none() { " [HOOKLESS]" } else { "" }
            ),
        );
        page.detail("", &check.evidence);
    }
    for check in &face.checks {
        for finding in &check.findings {
            page.gap();
            FindingText {
                finding,
                check: &check.id,
                also_in: Vec::new(),
                replay: finding.replay.clone(),
            }
            .write(report.catalog, &mut page, false);
        }
    }
    page.gap();
    face.notes.iter().for_each(|note| page.line(Tone::Quiet, "note ", note));
    page.text
}

pub(super) fn seal_tone(seal: &Result<Verified<Seal>, CardError>) -> Tone {
    match seal {
        Ok(_) => Tone::Plain,
        Err(CardError::Unsealed) => Tone::Doubtful,
        Err(_) => Tone::Bad,
    }
}

/// One line on what verification came to. `trusted` is the key that the reader expects.
pub fn seal_state(seal: &Result<Verified<Seal>, CardError>, trusted: Option<&PublicKey>) -> String {
    match (seal, trusted) {
        (Ok(seal), Some(key)) if seal.signer() == *key => {
            format!("VERIFIED: the seal is intact, and was made by the trusted key {key}")
        }
        (Ok(seal), Some(key)) => format!(
            "WRONG_SIGNER: the seal is intact, but was made by {}, not by {key}",
            seal.signer()
        ),
        (Ok(seal), None) => format!(
            "SEAL_INTACT: signed by {}; that signer is not pinned, so anyone could have made this card",
            seal.signer()
        ),
        (Err(unsealed @ CardError::Unsealed), _) => format!("UNSEALED: {unsealed}"),
        (Err(newer @ CardError::NewerFormat(_)), _) => format!("UNVERIFIABLE: {newer}"),
        (Err(cause), _) => format!("SEAL_INVALID: {cause}"),
    }
}

/// What the summary of a run says beyond its card.
pub struct NextSteps<'a> {
    /// Why not every tool was tested in full, in a sentence for each cause.
    pub reasons: &'a [String],
    /// The command that would finish the run, if there is one.
    pub to_finish: Option<String>,
    /// With that command, calls could change something outside the sandbox.
    pub has_real_effects: bool,
    /// Gives the command that runs one check again.
    pub replay: &'a dyn Fn(&str) -> String,
}

/// What a person needs after a run: the verdict, each cause once, and what to do next.
pub fn summary(catalog: &Catalog, face: &Face, next: &NextSteps, colour: bool) -> String {
    let mut page = Page::new(colour);
    page.line(heading::tone(face), &face.verdict, &format!(" {}", heading::subject(face)));
    what_is_left(&mut page, face, next);
    page.line(Tone::Plain, "", &heading::counts(face));
    page.line(Tone::Quiet, &heading::plan(face), "");
    let mut shown: Vec<FindingText> = Vec::new();
    for (check, finding) in face
        .checks
        .iter()
        .flat_map(|check| check.findings.iter().map(move |finding| (check.id.as_str(), finding)))
    {
        // One mistake made in several tools reads best as one.
        let family = |id: &str| id.split_once(':').map(|(family, _)| family.to_owned());
        let same = |known: &&mut FindingText| {
            family(check).is_some()
                && known.check != check
                && family(known.check) == family(check)
                && (&known.finding.rule, known.finding.severity)
                    == (&finding.rule, finding.severity)
        };
        match shown.iter_mut().find(same) {
            Some(known) if known.also_in.contains(&check) => {}
            Some(known) => known.also_in.push(check),
            None => shown.push(FindingText {
                finding,
                check,
                also_in: Vec::new(),
                replay: Some((next.replay)(check)),
            }),
        }
    }
    shown.sort_by_key(|shown| shown.finding.severity);
    for finding in &shown {
        page.gap();
        finding.write(catalog, &mut page, true);
    }
    page.gap();
    untestable(catalog, &mut page, face);
    page.gap();
    // The first note repeats the heading, and the last names the format.
    face.notes
        .iter()
        .skip(1)
        .rev()
        .skip(1)
        .rev()
        .for_each(|note| page.line(Tone::Quiet, "note ", note));
    if let Some(first) = shown.first() {
        page.line(
            Tone::Quiet,
            "next ",
            &format!(
                "`hallmark explain {}` says what a rule means and how to mend it",
                first.finding.rule
            ),
        );
    }
    page.text.trim_end().to_owned() + "\n"
}

/// Why the run is not whole, and the command that would finish it.
fn what_is_left(page: &mut Page, face: &Face, next: &NextSteps) {
    let is_untestable = |check: &&Check| check.verdict == CheckVerdict::Untestable;
    let untestable: Vec<&Check> = face.checks.iter().filter(is_untestable).collect();
    let is_narrowed = face.open.iter().any(|open| !open.options.only.is_empty());
    if is_narrowed {
        page.line(Tone::Plain, "", "Only some checks were run, because of --only.");
    } else if let (Some(first), []) = (untestable.first(), next.reasons) {
        let more = count(untestable.len(), "check");
        page.line(
            Tone::Plain,
            "",
            &format!("{more} could not be run. {}: {}", first.id, clip(&first.evidence, 300)),
        );
    } else {
        next.reasons.iter().for_each(|reason| page.line(Tone::Plain, "", reason));
    }
    if let Some(command) = &next.to_finish {
        let caution =
            if next.has_real_effects { ", if these tools may have real effects" } else { "" };
        page.line(Tone::Plain, &format!("To finish{caution}:"), &format!(" {command}"));
    }
}

fn heading(page: &mut Page, face: &Face, (tone, verdict): (Tone, String)) {
    page.line(tone, &verdict, &format!(" {}", heading::subject(face)));
    page.line(Tone::Plain, "", &heading::counts(face));
    page.line(Tone::Quiet, &heading::plan(face), "");
}

fn untestable(catalog: &Catalog, page: &mut Page, face: &Face) {
    let all: Vec<&Check> =
        face.checks.iter().filter(|check| check.verdict == CheckVerdict::Untestable).collect();
    // The first lines have said what the check of coverage says.
    let is_said = |check: &Check| catalog.has(&check.id, Tag::ReportsCoverage) && all.len() > 1;
    // One that only points at another, which has not passed, adds nothing to it.
    let points_at = |check: &Check, other: &Check| {
        other.verdict != CheckVerdict::Pass
            && check.evidence.contains(&format!("(see {})", other.id))
    };
    let (derived, explained): (Vec<&Check>, Vec<&Check>) = all.iter().partition(|check| {
        is_said(check) || face.checks.iter().any(|other| points_at(check, other))
    });
    for check in explained.iter().take(UNTESTABLE_SHOWN) {
        page.line(
            Tone::Doubtful,
            "untestable",
            &format!(" {}: {}", check.id, clip(&check.evidence, 500)),
        );
    }
    let rest: Vec<&str> = explained
        .iter()
        .skip(UNTESTABLE_SHOWN)
        .chain(&derived)
        .map(|check| check.id.as_str())
        .collect();
    if !rest.is_empty() {
        page.line(Tone::Doubtful, "untestable", &format!(" {}", list(&rest, 8)));
    }
}
