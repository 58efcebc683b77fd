//! What a replay came to.

use super::finding::Shown;
use super::page::{Page, Tone};
use crate::replayed::{Fate, Item, Replayed};
use crate::text::{clip, count};

pub fn replayed(replayed: &Replayed, colour: bool) -> String {
    let (mut page, items) = (Page::new(colour), &replayed.items);
    if items.is_empty() {
        return "there is no finding to replay\n".into();
    }
    let fixed = items.iter().filter(|item| matches!(item.fate, Fate::Fixed)).count();
    let (tone, verdict) = match (replayed.is_still_failing(), replayed.is_complete()) {
        (true, _) => (Tone::Bad, "STILL_FAILING"),
        (false, false) => (Tone::Doubtful, "INCOMPLETE"),
        (false, true) if fixed < items.len() => (Tone::Good, "WARNINGS_REMAIN"),
        (false, true) => (Tone::Good, "FIXED"),
    };
    page.line(tone, verdict, &format!(": {fixed} of {} fixed", count(items.len(), "finding")));
    page.gap();
    for Item { check, finding, fate } in items {
        let (tone, word, rest) = match fate {
            Fate::Fixed => (
                Tone::Good,
                "fixed",
                match finding.reproduced {
                    Some(tally) if tally.times < tally.attempts => {
                        ", though it did not always show before either".into()
                    }
                    _ => String::new(),
                },
            ),
            Fate::Recurs(_) => (Tone::Bad, "still failing", String::new()),
            Fate::Replaced(rules) => (Tone::Bad, "fails otherwise", format!(": now {rules}")),
            Fate::Unknown(why) => (Tone::Doubtful, "unknown", format!(": {}", clip(why, 500))),
        };
        page.line(tone, &format!("{word:<15}"), &format!(" {} in {check}{rest}", finding.rule));
    }
    for Item { check, fate, .. } in items {
        if let Fate::Recurs(finding) = fate {
            page.gap();
            Shown { finding, check, also_in: Vec::new(), replay: None }.write(&mut page, true);
        }
    }
    page.text
}
