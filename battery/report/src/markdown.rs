//! A card for a job's summary. Every word of the card stands in code, where Markdown means nothing.

use hallmark_core::text::{clip, count, printable};
use hallmark_scorecard::{Check, Face};

use crate::abilities::deceptions;
use crate::changes::summary;
use crate::finding::{details_text, message};
use crate::formats::Report;
use crate::page::Tone;
use crate::{clients, heading};

/// GitHub drops a summary of more than 1 MiB, so no section may be longer than this.
const MAX_SECTION: usize = 150 << 10;

/// Of a text in code, and of each line of a block.
const MAX_QUOTED: usize = 1_000;

fn fence(text: &str, least: usize) -> String {
    let longest = text.split(|character| character != '`').map(str::len).max().unwrap_or(0);
    "`".repeat(least.max(longest + 1))
}

fn code(text: &str) -> String {
    let text = printable(&clip(text, MAX_QUOTED));
    let fence = fence(&text, 1);
    format!("{fence} {text} {fence}")
}

fn block(text: &str) -> String {
    let lines = Vec::from_iter(text.lines().map(|line| clip(line, MAX_QUOTED))).join("\n");
    let fence = fence(&lines, 3);
    format!("{fence}text\n{}\n{fence}\n", lines.trim_end())
}

fn sign(tone: Tone) -> &'static str {
    match tone {
        Tone::Good => "✅",
        Tone::Bad => "❌",
        Tone::Doubtful => "⚠️",
        Tone::Quiet | Tone::Plain => "➖",
    }
}

fn section(title: &str, items: impl IntoIterator<Item = String>) -> String {
    let (mut text, mut left_out) = (String::new(), 0);
    for item in items {
        match left_out == 0 && text.len() + item.len() <= MAX_SECTION {
            true => text += &item,
            false => left_out += 1,
        }
    }
    if left_out > 0 {
        text += &format!("\n{left_out} more are on the card.\n");
    }
    if text.is_empty() { text } else { format!("\n{title}\n\n{text}") }
}

fn item(face: &Face, check: &Check) -> String {
    let (tone, word) = heading::mark(face, check);
    let title = code(&format!("{} {}", check.id, check.name));
    format!(
        "- {} **{}** {title} {}\n",
        sign(tone),
        word.replace(|it: char| !it.is_alphanumeric(), " "),
        code(&check.evidence)
    )
}

impl Report<'_> {
    /// GitHub-flavoured Markdown, in less than 1 MiB.
    pub fn markdown(&self) -> String {
        let (face, (tone, verdict)) = (self.face, self.verdict());
        let mut page = format!(
            "## {} {} {}\n\n{}. {}\n\n{}\n",
            sign(tone),
            code(&verdict),
            code(&heading::subject(face)),
            heading::counts(face),
            code(&heading::plan(face)),
            code(&self.seal_state().1),
        );
        let deceptions = deceptions(face).into_iter();
        page += &section(
            "### Beware",
            deceptions.map(|own| format!("- {} {}\n", code(&own.what), code(&own.passage))),
        );
        for (title, sentences) in self.overview() {
            page += &format!(
                "\n**{title}**\n\n{}",
                block(&Vec::from_iter(sentences.iter().map(|line| printable(line))).join("\n"))
            );
        }
        if let Some(changes) = &self.changes {
            let lines = summary::lines(changes).into_iter().map(|line| {
                format!("- {} **{}** {}\n", sign(line.tone), line.label, code(&line.text))
            });
            let tally = summary::tally(changes) + ".\n\n";
            page += &section("### Against the baseline", [tally].into_iter().chain(lines));
        }
        let findings = self.findings().into_iter().map(|found @ (check, finding)| {
            let (tone, weight) = self.weight(found);
            format!(
                "{} **{weight}** {} in {}: {}\n\n<details><summary>Request, answer and fix</summary>\n\n{}\n</details>\n\n",
                sign(tone),
                code(&finding.rule),
                code(&check.id),
                code(&message(finding)),
                block(&details_text(self.catalog, finding)),
            )
        });
        page += &section("### Findings", findings);
        page += &section(
            "### Could not be tested",
            heading::untestable(face).into_iter().map(|check| item(face, check)),
        );
        let clients = clients::by_client(face, 12).into_iter();
        page += &section(
            "### Clients",
            clients.map(|(client, told)| format!("- {client}: {}\n", code(&told))),
        );
        page +=
            &section("### Notes", heading::notes(face).map(|note| format!("- {}\n", code(note))));
        let all = format!("<details><summary>All {}</summary>", count(face.checks.len(), "check"));
        page + &section(&all, face.checks.iter().map(|check| item(face, check))) + "\n</details>\n"
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_section_counts_what_does_not_fit() {
        let of = |more: usize| {
            section("Title", ["a".repeat(100 << 10), "b".repeat((50 << 10) - 1 + more), "c".into()])
        };
        assert!(of(0).ends_with("bc") && of(2).ends_with("a\n2 more are on the card.\n"));
    }

    #[test]
    fn a_quoted_text_or_line_is_cut_after_1000_bytes() {
        let kept = "a".repeat(1_000);
        for (bytes, rest) in [(1_000, ""), (1_001, "… (1 more bytes)")] {
            let text = "a".repeat(bytes);
            assert_eq!(code(&text), format!("` {kept}{rest} `"));
            assert_eq!(
                block(&format!("{text}\nnext\n")),
                format!("```text\n{kept}{rest}\nnext\n```\n")
            );
        }
    }
}
