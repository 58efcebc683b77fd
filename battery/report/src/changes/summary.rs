//! What has changed between two cards, as lines that every format shows.

use hallmark_core::text::{clip, count, list};
use hallmark_scorecard::{Face, Override, Severity};

use crate::changes::{Found, Impact, findings};
use crate::page::{Page, Tone};
use crate::{Changes, heading};

pub struct Line {
    pub tone: Tone,
    pub label: &'static str,
    pub text: String,
}

pub fn changes(changes: &Changes, colour: bool) -> String {
    let (mut page, side) = (Page::new(colour), |face: &Face| {
        format!("{} {}, {}", face.verdict, heading::subject(face), face.bench_date)
    });
    page.line(Tone::Quiet, "old ", &side(changes.old));
    page.line(Tone::Quiet, "new ", &side(changes.new));
    page.gap();
    for Line { tone, label, text } in lines(changes) {
        page.line(tone, &format!("{label:<12}"), &text);
    }
    page.gap();
    page.line(Tone::Plain, "", &tally(changes));
    page.text
}

/// One sentence, all in our own words.
pub fn tally(changes: &Changes) -> String {
    let (known, new): (Vec<Found>, Vec<Found>) =
        findings(changes.new).partition(|found| changes.is_known(*found));
    let with = |severity| new.iter().filter(|(_, finding)| finding.severity == severity).count();
    let breaking = changes.tools.iter().filter(|change| change.impact == Impact::Breaking).count();
    format!(
        "{}, {}, {} known, {} fixed; {} newly untested; {}, {breaking} breaking",
        count(with(Severity::Error), "new error"),
        count(with(Severity::Warning), "new warning"),
        known.len(),
        changes.gone().0.len(),
        count(changes.new_gaps().count(), "check"),
        count(changes.tools.len(), "tool change"),
    )
}

pub fn lines(changes: &Changes) -> Vec<Line> {
    let (old, new, mut lines) = (changes.old, changes.new, Vec::new());
    let mut add = |tone, label, text| lines.push(Line { tone, label, text });
    let told = |(check, finding): Found| {
        format!("{} in {}: {}", finding.rule, check.id, clip(&finding.message, 300))
    };
    if old.tool != new.tool {
        add(
            Tone::Doubtful,
            "note",
            "the cards name different servers, so no finding counts as known".to_owned(),
        );
    }
    for (severity, tone, label) in [
        (Severity::Error, Tone::Bad, "new error"),
        (Severity::Warning, Tone::Doubtful, "new warning"),
    ] {
        for found in
            findings(new).filter(|found| found.1.severity == severity && !changes.is_known(*found))
        {
            let places = Some(list(&found.1.places, 6)).filter(|_| found.1.places.len() > 1);
            add(
                tone,
                label,
                told(found)
                    + &places.map(|places| format!(" (seen with {places})")).unwrap_or_default(),
            );
        }
    }
    for check in changes.new_gaps() {
        add(Tone::Doubtful, "untested", format!("{}: {}", check.id, clip(&check.evidence, 300)));
    }
    let (fixed, untried) = changes.gone();
    let is_by_chance = !fixed.is_empty()
        && [old, new]
            .map(|face| face.open.as_ref().map(|open| open.seed))
            .windows(2)
            .any(|seeds| seeds.first() != seeds.last());
    fixed.into_iter().for_each(|found| add(Tone::Good, "fixed", told(found)));
    untried.into_iter().for_each(|found| add(Tone::Quiet, "not retried", told(found)));
    if let dropped @ [_, ..] = changes.dropped().as_slice() {
        add(Tone::Doubtful, "not run now", list(dropped, 12));
    }
    let relaxed = |face: &Face| -> Vec<Override> {
        face.open.iter().flat_map(|open| open.options.relaxed()).cloned().collect()
    };
    for set in
        relaxed(new).iter().filter(|set| !relaxed(old).iter().any(|known| known.rule == set.rule))
    {
        add(Tone::Doubtful, "relaxed now", format!("{}: {}", set.rule, set.reason));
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
        add(Tone::Quiet, "note", "the seeds differ, so a finding may be gone by chance; `hallmark replay` tries its own calls".to_owned());
    }
    lines
}
