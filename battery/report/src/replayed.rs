//! What a replay came to.

use hallmark_core::Catalog;
use hallmark_core::text::{clip, count};
use hallmark_scorecard::{Finding, Severity};

use crate::finding::{FindingText, flakiness, is_the_sdks};
use crate::page::{Page, Tone};

/// What has become of a card's findings.
#[derive(Clone, Debug)]
pub struct Replayed {
    #[doc(hidden)]
    pub catalog: &'static Catalog,
    #[doc(hidden)]
    pub items: Vec<Item>,
}

#[derive(Clone, Debug)]
pub struct Item {
    pub check: String,
    /// As the card has it.
    pub finding: Finding,
    pub result: ReplayResult,
}

#[derive(Clone, Debug)]
pub enum ReplayResult {
    Fixed,
    Recurs(Box<Finding>),
    /// Its check fails under these rules, and may have stopped before it got that far.
    Replaced(String),
    /// For this reason.
    Unknown(String),
}

impl Replayed {
    /// Whether an error has recurred, or a check that had a finding now fails otherwise.
    pub fn is_still_failing(&self) -> bool {
        self.items.iter().any(|item| match &item.result {
            ReplayResult::Recurs(again) => {
                [&item.finding, again].iter().any(|one| one.severity == Severity::Error)
            }
            other => matches!(other, ReplayResult::Replaced(_)),
        })
    }

    /// Whether every finding could be tried as it was made.
    pub fn is_complete(&self) -> bool {
        !self.items.iter().any(|item| matches!(item.result, ReplayResult::Unknown(_)))
    }

    /// What `hallmark replay` prints, with colours for a terminal if `colour`.
    pub fn summary(&self, colour: bool) -> String {
        let (mut page, items) = (Page::new(colour), &self.items);
        if items.is_empty() {
            return "there is no finding to replay\n".into();
        }
        let fixed = items.iter().filter(|item| matches!(item.result, ReplayResult::Fixed)).count();
        let (tone, verdict) = match (self.is_still_failing(), self.is_complete()) {
            (true, _) => (Tone::Bad, "STILL_FAILING"),
            (false, false) => (Tone::Doubtful, "INCOMPLETE"),
            (false, true) if fixed < items.len() => (Tone::Good, "WARNINGS_REMAIN"),
            (false, true) => (Tone::Good, "FIXED"),
        };
        page.line(tone, verdict, &format!(": {fixed} of {} fixed", count(items.len(), "finding")));
        page.gap();
        for Item { check, finding, result } in items {
            let (tone, word, rest) = match result {
                ReplayResult::Fixed if flakiness(finding).is_some() => {
                    (Tone::Good, "fixed", ", though it did not always show before either".into())
                }
                ReplayResult::Fixed => (Tone::Good, "fixed", String::new()),
                ReplayResult::Recurs(again) if again.severity == Severity::Warning => {
                    (Tone::Doubtful, "still warned of", String::new())
                }
                ReplayResult::Recurs(_) => (Tone::Bad, "still failing", String::new()),
                ReplayResult::Replaced(rules) => {
                    (Tone::Bad, "fails otherwise", format!(": now {rules}"))
                }
                ReplayResult::Unknown(why) => {
                    (Tone::Doubtful, "unknown", format!(": {}", clip(why, 500)))
                }
            };
            page.line(tone, &format!("{word:<15}"), &format!(" {} in {check}{rest}", finding.rule));
        }
        for Item { check, result, .. } in items {
            if let ReplayResult::Recurs(finding) = result
                && !is_the_sdks(finding)
            {
                FindingText::new(check, finding, None).write(self.catalog, &mut page, true);
            }
        }
        page.gap();
        page.plain(match verdict {
            "STILL_FAILING" => "Next: fix what still fails, and run this command again.",
            "INCOMPLETE" => {
                "Next: if your fix changed an option, run `hallmark certify`. Else give the options of the card's own run."
            }
            _ => "Next: run `hallmark certify`, since a replay tries only these findings.",
        });
        page.text
    }
}
