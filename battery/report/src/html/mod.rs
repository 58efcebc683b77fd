//! A card as one page that needs nothing else, and runs no script.

mod chart;
pub mod index;

use hallmark_core::text::printable;
use hallmark_scorecard::{Check, Face};
use maud::{DOCTYPE, Markup, PreEscaped, html};

use crate::abilities::{Deception, deceptions};
use crate::changes::{Found, summary};
use crate::finding::{details, message};
use crate::formats::Report;
use crate::page::Tone;
use crate::{clients, heading, hosts};

/// Should any of a card's text ever get past the escaping, it can still load and run nothing.
const POLICY: &str =
    "default-src 'none'; style-src 'unsafe-inline'; base-uri 'none'; form-action 'none'";

fn document(title: &str, body: &Markup) -> String {
    let page = html! {
        (DOCTYPE)
        html lang="en" {
            head {
                meta charset="utf-8";
                meta http-equiv="Content-Security-Policy" content=(POLICY);
                meta name="viewport" content="width=device-width, initial-scale=1";
                title { (title) }
                style { (PreEscaped(include_str!("style.css"))) }
            }
            body { (body) }
        }
    };
    page.into_string() + "\n"
}

fn beware(Deception { what, passage }: &Deception) -> Markup {
    html! { p .beware .bad { b { "Beware. " } (printable(what)) " " q { (printable(passage)) } } }
}

fn class(tone: Tone) -> &'static str {
    match tone {
        Tone::Good => "good",
        Tone::Bad => "bad",
        Tone::Doubtful => "doubtful",
        Tone::Quiet | Tone::Plain => "quiet",
    }
}

fn badge((tone, word): (Tone, impl AsRef<str>)) -> Markup {
    html! { span .badge .(class(tone)) { (word.as_ref()) } }
}

/// One of our own sentences, with its `code` set as such.
fn prose(text: &str) -> Markup {
    html! {
        @for (number, part) in text.split('`').enumerate() {
            @if number % 2 == 1 { code { (part) } } @else { (part) }
        }
    }
}

fn checks<'a>(face: &Face, checks: impl IntoIterator<Item = &'a Check>) -> Markup {
    html! {
        table .checks {
            thead { tr { th { "Verdict" } th { "Check" } th { "Evidence" } } }
            tbody {
                @for check in checks {
                    tr {
                        td { (badge(heading::mark(face, check))) }
                        td { b { (printable(&check.id)) } " " (printable(&check.name)) @if check.hook.is_none() { " [HOOKLESS]" } }
                        td { (printable(&check.evidence)) }
                    }
                }
            }
        }
    }
}

fn contacts(face: &Face) -> Markup {
    html! {
        @if hosts::by_caller(face).next().is_some() {
            section #hosts {
                h2 { "Hosts that it asks" }
                table {
                    thead { tr { th { "Tool" } th { "Host" } th { "Methods" } th { "Answered by" } } }
                    tbody {
                        @for (caller, contacts) in hosts::by_caller(face) {
                            @for contact in contacts {
                                tr {
                                    td { (printable(caller)) }
                                    td { (printable(&contact.host)) }
                                    td { (printable(&contact.methods.join(", "))) }
                                    td { @if contact.stand_in { "the stand-in" } @else { "the host" } }
                                }
                            }
                        }
                    }
                }
            }
        }
    }
}

impl Report<'_> {
    /// A whole HTML document.
    pub fn html(&self) -> String {
        let face = self.face;
        let (tone, verdict) = self.verdict();
        let (seal_tone, seal) = self.seal_state();
        let untestable = heading::untestable(face);
        let (findings, clients) = (self.findings(), clients::by_client(face, usize::MAX));
        let body = html! {
            header .(class(tone)) {
                h1 { (verdict) }
                p .subject { (printable(&heading::subject(face))) }
                p { (heading::counts(face)) }
                p .faint { (printable(&heading::plan(face))) ", Hallmark " (printable(&face.bench_version)) }
                p #seal .(class(seal_tone)) { (seal) }
                @if let Ok(seal) = &self.seal {
                    p .faint { "This page is not sealed itself. " code { "hallmark verify" } " checks the card, whose hash is " code { (seal.record_hash()) } "." }
                }
            }
            @for deception in &deceptions(face) { (beware(deception)) }
            div #overview {
                @for (title, sentences) in self.overview() {
                    section { h2 { (title) } @for sentence in &sentences { p { (printable(sentence)) } } }
                }
            }
            @if let Some(changes) = &self.changes {
                section #changes {
                    h2 { "Against the baseline" }
                    p { (summary::tally(changes)) "." }
                    table { @for line in summary::lines(changes) { tr { td { (badge((line.tone, line.label))) } td { (printable(&line.text)) } } } }
                }
            }
            section #findings {
                h2 { "Findings" }
                @if findings.is_empty() { p { "None in the checks that ran." } }
                @for found in findings { (self.finding(found)) }
            }
            @if !untestable.is_empty() { section #untestable { h2 { "Could not be tested" } (checks(face, untestable)) } }
            @if !clients.is_empty() {
                section #clients { h2 { "Clients" } table { @for (client, told) in &clients { tr { td { (client) } td { (printable(told)) } } } } }
            }
            (contacts(face))
            (chart::of(self.catalog, face))
            section #notes { h2 { "Notes" } ul { @for note in heading::notes(face) { li { (printable(note)) } } } }
            section #checks { h2 { "All checks" } (checks(face, face.checks.iter())) }
        };
        document(&format!("{verdict}: {}", printable(&face.tool)), &body)
    }

    fn finding(&self, found @ (check, finding): Found) -> Markup {
        html! {
            details {
                summary { (badge(self.weight(found))) " " b { (printable(&finding.rule)) } " in " (printable(&check.id)) ": " (message(finding)) }
                dl {
                    @for (label, lines) in details(self.catalog, finding) {
                        dt { (label) }
                        dd {
                            @match label {
                                "request" | "upstream" | "answer" | "stderr" | "replay" => pre { (lines.join("\n")) },
                                "fix" => (prose(&lines.concat())),
                                _ => (lines.concat()),
                            }
                        }
                    }
                }
            }
        }
    }
}
