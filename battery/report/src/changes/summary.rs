//! What has changed between two cards, as lines that every format shows.

use hallmark_core::text::{clip, count, list};
use hallmark_scorecard::{Face, Severity};

use crate::changes::{Found, Impact, findings};
use crate::page::{Page, Tone};
use crate::{Changes, heading};

pub struct Line {
    pub tone: Tone,
    pub label: &'static str,
    pub text: String,
}

impl Changes<'_> {
    /// What `hallmark diff` prints, with colours for a terminal if `colour`.
    pub fn summary(&self, colour: bool) -> String {
        let mut page = Page::new(colour);
        for (label, face) in [("old ", self.old), ("new ", self.new)] {
            let side = format!("{} {}, {}", face.verdict, heading::subject(face), face.bench_date);
            page.line(Tone::Quiet, label, &side);
        }
        page.gap();
        for Line { tone, label, text } in lines(self) {
            page.line(tone, &format!("{label:<12}"), &text);
        }
        page.gap();
        page.plain(&tally(self));
        page.text
    }
}

/// One sentence, all in our own words.
pub fn tally(changes: &Changes) -> String {
    let (known, new): (Vec<Found>, Vec<Found>) =
        findings(changes.new).partition(|found| changes.is_known(*found));
    let with = |severity| new.iter().filter(|(_, finding)| finding.severity == severity).count();
    let breaking = changes.tools.iter().filter(|change| change.impact == Impact::Breaking).count();
    let hosts = Some(changes.new_hosts().len()).filter(|hosts| *hosts > 0);
    let hosts = hosts.map(|hosts| format!("; {}", count(hosts, "new host"))).unwrap_or_default();
    format!(
        "{}, {}, {} known, {} fixed; {} newly untested; {}, {breaking} breaking{hosts}",
        count(with(Severity::Error), "new error"),
        count(with(Severity::Warning), "new warning"),
        known.len(),
        changes.gone().0.len(),
        count(changes.new_gaps().count(), "check"),
        count(changes.tools.len(), "tool change"),
    )
}

pub fn lines(changes: &Changes) -> Vec<Line> {
    let Changes { old, new, .. } = changes;
    let mut lines = Vec::new();
    let mut add = |tone, label, text| lines.push(Line { tone, label, text });
    let told = |(check, finding): Found| {
        format!("{} in {}: {}", finding.rule, check.id, clip(&finding.message, 300))
    };
    if old.tool != new.tool {
        let note = "the cards name different servers, so no finding counts as known";
        add(Tone::Doubtful, "note", note.to_owned());
    }
    for (severity, label) in [(Severity::Error, "new error"), (Severity::Warning, "new warning")] {
        let is_new = |found: &Found| found.1.severity == severity && !changes.is_known(*found);
        for found @ (_, finding) in findings(new).filter(is_new) {
            let mut text = told(found);
            if finding.places.len() > 1 {
                text += &format!(" (seen with {})", list(&finding.places, 6));
            }
            add(heading::weight(severity).0, label, text);
        }
    }
    for (host, told) in changes.new_hosts() {
        add(Tone::Bad, "new host", format!("{host}: {told}"));
    }
    for check in changes.new_gaps() {
        add(Tone::Doubtful, "untested", format!("{}: {}", check.id, clip(&check.evidence, 300)));
    }
    let (fixed, untried) = changes.gone();
    let seed = |face: &Face| face.open.as_ref().map(|open| open.seed);
    let is_by_chance = !fixed.is_empty() && seed(old) != seed(new);
    fixed.into_iter().for_each(|found| add(Tone::Good, "fixed", told(found)));
    untried.into_iter().for_each(|found| add(Tone::Quiet, "not retried", told(found)));
    if let dropped @ [_, ..] = changes.dropped().as_slice() {
        add(Tone::Doubtful, "not run now", list(dropped, 12));
    }
    for set in heading::relaxed(new) {
        if !heading::relaxed(old).any(|known| known.rule == set.rule) {
            add(Tone::Doubtful, "relaxed now", format!("{}: {}", set.rule, set.reason));
        }
    }
    for change in &changes.tools {
        let (tone, label) = match change.impact {
            Impact::Breaking => (Tone::Bad, "breaking"),
            Impact::Unknown => (Tone::Doubtful, "may break"),
            Impact::Harmless => (Tone::Quiet, "changed"),
        };
        add(tone, label, format!("{}: {}", change.tool, change.what));
    }
    if is_by_chance {
        let note = "the seeds differ, so a finding may be gone by chance; `hallmark replay` tries its own calls";
        add(Tone::Quiet, "note", note.to_owned());
    }
    lines
}
