//! A card on its way into one of the formats that other programs show.

use hallmark_core::Catalog;
use hallmark_core::text::printable;
use hallmark_evidence::Verified;
use hallmark_scorecard::{CardError, Check, Face, Finding, Scorecard, Seal};

use crate::changes::{Found, findings};
use crate::finding::without_runs;
use crate::page::Tone;
use crate::{Changes, heading, seal_state};

/// A card, with the state of its seal, and perhaps held against a baseline.
#[must_use]
pub struct Report<'a> {
    pub(super) catalog: &'a Catalog,
    pub(super) face: &'a Face,
    pub(super) seal: Result<Verified<Seal>, CardError>,
    pub(super) changes: Option<Changes<'a>>,
}

impl<'a> Report<'a> {
    /// With a `baseline`, each finding is marked as new or known.
    pub fn new(catalog: &'a Catalog, card: &'a Scorecard, baseline: Option<&'a Scorecard>) -> Self {
        let changes = baseline.map(|baseline| Changes::between(catalog, baseline, card));
        Self { catalog, face: card.face(), seal: card.verify(), changes }
    }

    /// For a terminal, with colours if `colour`.
    pub fn text(&self, colour: bool) -> String {
        let changes = self.changes.as_ref().map(|changes| format!("\n{}", changes.summary(colour)));
        super::text::text(self, colour) + &changes.unwrap_or_default()
    }

    pub(super) fn seal_state(&self) -> (Tone, String) {
        (super::text::seal_tone(&self.seal), printable(&seal_state(&self.seal, None)))
    }

    /// A verdict that no seal bears out is not shown as a good one.
    pub(super) fn verdict(&self) -> (Tone, String) {
        match self.seal_state() {
            (Tone::Plain, _) => (heading::tone(self.face), printable(&self.face.verdict)),
            (tone, _) => {
                (tone, format!("UNVERIFIED, and claims {}", printable(&self.face.verdict)))
            }
        }
    }

    /// `None` without a baseline.
    pub(super) fn is_known(&self, found: Found) -> Option<bool> {
        self.changes.as_ref().map(|changes| changes.is_known(found))
    }

    pub(super) fn is_as_before(&self, check: &Check) -> bool {
        self.changes.as_ref().is_some_and(|changes| changes.is_as_before(check))
    }

    /// Errors first, and among equals the new ones.
    pub(super) fn findings(&self) -> Vec<Found<'a>> {
        let mut all: Vec<Found> = findings(self.face).collect();
        all.sort_by_cached_key(|found| (found.1.severity, self.is_known(*found)));
        all
    }

    /// Such as "new error".
    pub(super) fn weight(&self, found: Found) -> (Tone, String) {
        let (tone, word) = heading::weight(found.1.severity);
        let state =
            self.is_known(found).map_or("", |is_known| if is_known { "known " } else { "new " });
        (tone, format!("{state}{word}"))
    }
}

/// All that a finding has beside its message, each part as printable lines under a label.
pub fn details(catalog: &Catalog, finding: &Finding) -> Vec<(&'static str, Vec<String>)> {
    let seen = finding.reproduced.filter(|tally| tally.times < tally.attempts);
    let basis = finding.clause.as_ref().zip(finding.revision.as_ref());
    let fix = catalog.rule(&finding.rule).map(|rule| rule.fix.to_owned());
    let parts: [(&str, Vec<String>); 9] = [
        ("request", finding.requests.clone()),
        ("answer", finding.answer.iter().cloned().collect()),
        (
            "stderr",
            finding.stderr.iter().flat_map(|stderr| stderr.lines()).map(str::to_owned).collect(),
        ),
        (
            "seen with",
            Vec::from_iter((finding.places.len() > 1).then(|| finding.places.join(", "))),
        ),
        (
            "seen",
            Vec::from_iter(
                seen.map(|tally| format!("again in {} of {} tries", tally.times, tally.attempts)),
            ),
        ),
        ("note", finding.note.iter().cloned().collect()),
        (
            "basis",
            Vec::from_iter(basis.map(|(clause, revision)| format!("{clause} (MCP {revision})"))),
        ),
        ("fix", Vec::from_iter(fix)),
        ("replay", finding.replay.iter().cloned().collect()),
    ];
    let shown = |(label, lines): (_, Vec<String>)| {
        (label, lines.iter().map(|line| printable(&without_runs(line))).collect())
    };
    parts.into_iter().filter(|(_, lines)| !lines.is_empty()).map(shown).collect()
}

/// The same as one text.
pub fn details_text(catalog: &Catalog, finding: &Finding) -> String {
    let labelled = |(label, lines): (&'static str, Vec<String>)| {
        lines.into_iter().map(move |line| format!("{label:<10}{line}\n"))
    };
    details(catalog, finding).into_iter().flat_map(labelled).collect()
}

pub fn message(finding: &Finding) -> String {
    printable(&without_runs(&finding.message))
}
