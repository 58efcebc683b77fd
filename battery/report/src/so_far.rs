//! Findings of a run that has not ended.

use hallmark_core::Catalog;
use hallmark_core::text::{clip, count};
use hallmark_scorecard::Finding;

use crate::finding::{self, FindingText};
use crate::heading;
use crate::page::{Page, Tone};

const WIDTH: usize = 160;

pub struct FoundSoFar {
    pub check: String,
    pub finding: Finding,
    pub is_confirmed: bool,
}

/// Without a line feed.
pub fn in_a_line(check: &str, finding: &Finding, colour: bool) -> String {
    let (mut page, (tone, label)) = (Page::new(colour), heading::weight(finding.severity));
    let message = clip(&finding::message(finding), WIDTH);
    page.line(tone, &format!("found {label}"), &format!(" {} in {check}: {message}", finding.rule));
    page.text.trim_end().to_owned()
}

/// What is printed in place of the summary when a run is interrupted.
pub fn interrupted(catalog: &Catalog, found: &[FoundSoFar], colour: bool) -> String {
    let (mut page, mut found) = (Page::new(colour), Vec::from_iter(found));
    page.line(
        Tone::Doubtful,
        "INTERRUPTED",
        &format!(" with {} so far", count(found.len(), "finding")),
    );
    found.sort_by_key(|found| (found.finding.severity, found.is_confirmed));
    for FoundSoFar { check, finding, is_confirmed } in found {
        let finding =
            Finding { reproduced: finding.reproduced.filter(|_| *is_confirmed), ..finding.clone() };
        FindingText::new(check, &finding, None).write(catalog, &mut page, true);
        if !is_confirmed {
            page.detail("seen", "but not yet confirmed on a fresh server");
        }
    }
    page.text
}
