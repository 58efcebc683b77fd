//! The summary of a run, and the full text report of a card.

use hallmark_core::rules::{CRASH_OR_FREEZE, INTERNAL_ERROR};
use hallmark_core::text::{clip, count, list};
use hallmark_core::{Catalog, Tag};
use hallmark_scorecard::{Check, CheckVerdict, Face, Finding, Severity};

use crate::abilities::{Deception, deceptions};
use crate::changes::findings;
use crate::finding::{FindingText, is_the_sdks};
use crate::page::{Page, Tone};
use crate::{Report, clients, heading, hosts};

/// The summary explains this many untestable checks; the report has them all.
const UNTESTABLE_SHOWN: usize = 4;

const DECEPTIONS_SHOWN: usize = 5;

impl Report<'_> {
    /// Every check with its evidence and findings, under the state of the seal. It is for a
    /// terminal, with colours if `colour`.
    pub fn text(&self, colour: bool) -> String {
        let face = self.face;
        let mut page = Page::new(colour);
        page.line(self.seal_state().0, &heading::seal_state(&self.seal, None), "");
        page.gap();
        let (tone, verdict) = self.verdict();
        page.line(tone, &verdict, &format!(" {}", heading::subject(face)));
        page.plain(&heading::counts(face));
        page.line(Tone::Quiet, &heading::plan(face), "");
        page.gap();
        beware(&mut page, face);
        for (title, sentences) in self.overview() {
            page.gap();
            page.plain(title);
            sentences.iter().for_each(|sentence| page.plain(&format!("  {sentence}")));
        }
        page.gap();
        for check in &face.checks {
            let (tone, word) = heading::mark(face, check);
            let mark = if check.hook.is_none() { " [HOOKLESS]" } else { "" };
            page.line(tone, &format!("{word:<10}"), &format!(" {} {}{mark}", check.id, check.name));
            page.detail("", &check.evidence);
            for contact in &check.contacts {
                page.detail("asks", &format!("{}: {}", contact.host, contact.methods.join(", ")));
            }
        }
        for (check, finding) in self.findings() {
            let text = FindingText::new(&check.id, finding, finding.replay.clone());
            text.write(self.catalog, &mut page, false);
        }
        page.gap();
        clients::by_client(face, usize::MAX).iter().for_each(|(client, told)| {
            page.line(Tone::Quiet, "client ", &format!("{client}: {told}"))
        });
        heading::notes(face).for_each(|note| page.line(Tone::Quiet, "note ", note));
        let changes = self.changes.as_ref().map(|changes| format!("\n{}", changes.summary(colour)));
        page.text + &changes.unwrap_or_default()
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
    beware(&mut page, face);
    what_is_left(&mut page, face, next);
    page.plain(&heading::counts(face));
    page.line(Tone::Quiet, &heading::plan(face), "");
    let mut shown: Vec<FindingText> = Vec::new();
    for (check, finding) in findings(face).filter(|(_, finding)| !is_the_sdks(finding)) {
        let check = check.id.as_str();
        // One mistake made in several tools reads best as one. Two crashes are two mistakes.
        let family = |id: &str| id.split_once(':').map(|(family, _)| family.to_owned());
        let same = |known: &&mut FindingText| {
            family(check).is_some()
                && known.check != check
                && family(known.check) == family(check)
                && known.finding.rule == finding.rule
                && known.finding.severity == finding.severity
                && (finding.severity == Severity::Warning || cause(known.finding) == cause(finding))
        };
        match shown.iter_mut().find(same) {
            Some(known) if known.also_in.contains(&check) => {}
            Some(known) => known.also_in.push(check),
            None => shown.push(FindingText::new(check, finding, Some((next.replay)(check)))),
        }
    }
    shown.sort_by_key(|shown| shown.finding.severity);
    shown.iter().for_each(|finding| finding.write(catalog, &mut page, true));
    page.gap();
    let mut named = Vec::new();
    for (check, finding) in findings(face).filter(|(_, finding)| is_the_sdks(finding)) {
        if !named.contains(&&finding.rule) {
            let told = format!(
                " {} in {}, from the SDK: {}. {}",
                finding.rule,
                check.id,
                clip(&finding.message, 160),
                finding.note.as_deref().unwrap_or_default()
            );
            page.line(Tone::Quiet, "warning", &told);
            named.push(&finding.rule);
        }
    }
    page.gap();
    untestable(catalog, &mut page, face);
    page.gap();
    for (host, told) in hosts::by_host(face) {
        page.line(Tone::Quiet, "host ", &format!("{host}: {told}"));
    }
    for (client, told) in clients::by_client(face, 3) {
        page.line(Tone::Quiet, "client ", &format!("{client}: {told}"));
    }
    // The first note repeats the heading, and the last names the format.
    if let [_, notes @ .., _] = face.notes.as_slice() {
        notes.iter().for_each(|note| page.line(Tone::Quiet, "note ", note));
    }
    page.text.trim_end().to_owned() + "\n"
}

fn beware(page: &mut Page, face: &Face) {
    for Deception { what, passage } in deceptions(face).iter().take(DECEPTIONS_SHOWN) {
        page.line(Tone::Bad, "Beware.", &format!(" {what} It reads: {passage}"));
    }
}

/// What two errors must share to be shown as one: the words of their message outside quotes, and
/// the server's last words on a crash.
fn cause(finding: &Finding) -> (Vec<&str>, Option<&str>) {
    let last_words = finding.stderr.as_deref().filter(|_| finding.rule == CRASH_OR_FREEZE.name);
    let said = finding
        .answer
        .as_deref()
        .filter(|_| finding.rule == INTERNAL_ERROR.name)
        .and_then(|own| own.split_once("error").map(|(_, rest)| rest));
    (
        finding.message.split('`').step_by(2).collect(),
        last_words.and_then(|own| own.lines().next_back()).or(said),
    )
}

/// Why the run is not whole, and the command that would finish it.
fn what_is_left(page: &mut Page, face: &Face, next: &NextSteps) {
    let untestable = heading::untestable(face);
    if face.open.iter().any(|open| !open.options.only.is_empty()) {
        page.plain("Only some checks were run, because of --only.");
    } else if let (Some(Check { id, evidence, .. }), []) = (untestable.first(), next.reasons) {
        let checks = count(untestable.len(), "check");
        page.plain(&format!("{checks} could not be run. {id}: {}", clip(evidence, 300)));
    } else {
        next.reasons.iter().for_each(|reason| page.plain(reason));
    }
    if let Some(command) = &next.to_finish {
        let caution =
            if next.has_real_effects { ", if these tools may have real effects" } else { "" };
        page.line(Tone::Plain, &format!("To finish{caution}:"), &format!(" {command}"));
    }
}

fn untestable(catalog: &Catalog, page: &mut Page, face: &Face) {
    let all = heading::untestable(face);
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
    let named = |check: &&Check| format!("{} ({})", check.name, check.id);
    let mut say = |what: &str| page.line(Tone::Doubtful, "Not tested:", &format!(" {what}"));
    for check in explained.iter().take(UNTESTABLE_SHOWN) {
        say(&format!("{}: {}", named(check), clip(&check.evidence, 500)));
    }
    let rest = Vec::from_iter(explained.iter().skip(UNTESTABLE_SHOWN).map(named));
    if !rest.is_empty() {
        say(&format!("{}. The full report says why.", list(&rest, 8)));
    }
    for cause in &face.checks {
        let stopped = Vec::from_iter(derived.iter().filter(|it| points_at(it, cause)).map(named));
        if !stopped.is_empty() {
            say(&format!("{}. First fix what went wrong in {}.", list(&stopped, 8), named(&cause)));
        }
    }
}
