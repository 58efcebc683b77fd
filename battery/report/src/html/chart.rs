//! Success and latency for each tool. It is a table with bars in it, so it reads without them too.

use std::time::Duration;

use hallmark_core::text::printable;
use hallmark_core::{Catalog, Tag};
use hallmark_scorecard::{Calls, Check, Face};
use maud::{Markup, html};

use super::badge;
use crate::heading;

/// A logarithmic scale of microseconds, between two powers of ten.
struct Scale(u32, u32);

impl Scale {
    fn over(calls: impl Iterator<Item = Calls> + Clone) -> Self {
        let times = calls
            .flat_map(|calls| [calls.median_us, calls.longest_us])
            .filter_map(u64::checked_ilog10);
        Self(times.clone().min().unwrap_or(3), times.max().unwrap_or(3) + 1)
    }

    /// In percent.
    fn place(&self, microseconds: u64) -> f64 {
        let share =
            ((microseconds as f64).log10() - f64::from(self.0)) / f64::from(self.1 - self.0);
        100.0 * share.clamp(0.0, 1.0)
    }
}

fn time(microseconds: u64) -> String {
    match Duration::from_micros(microseconds) {
        time if microseconds < 1_000 => format!("{time:.0?}"),
        time => format!("{time:.1?}"),
    }
}

pub fn of(catalog: &Catalog, face: &Face) -> Markup {
    let tools: Vec<(&str, &Check)> = face
        .checks
        .iter()
        .filter(|check| catalog.has(&check.id, Tag::ExercisesTool))
        .filter_map(|check| Some((check.id.split_once(':')?.1, check)))
        .collect();
    let scale = Scale::over(tools.iter().filter_map(|(_, check)| check.calls));
    html! {
        @if !tools.is_empty() {
            section #tools {
                h2 { "Tools" }
                p .faint { "Calls with input that fits the tool's schema. Many are odd on purpose, so a refusal is no defect. The dot is the median time, and its line ends at the longest." }
                table .chart {
                    thead {
                        tr {
                            th colspan="2" { "Tool" }
                            th colspan="2" { "Succeeded" }
                            th { "Latency" }
                            th { div .axis { @for power in scale.0..=scale.1 { span { (format!("{:?}", Duration::from_micros(10_u64.saturating_pow(power)))) } } } }
                        }
                    }
                    tbody { @for (name, check) in &tools { (row(name, check, &scale)) } }
                }
            }
        }
    }
}

fn row(name: &str, check: &Check, scale: &Scale) -> Markup {
    html! {
        tr {
            td { (badge(heading::word(check.verdict))) }
            td { (printable(name)) }
            @if let Some(calls) = check.calls.filter(|calls| calls.made > 0) {
                @let share = 100.0 * calls.succeeded.min(calls.made) as f64 / calls.made as f64;
                @let (median, longest) = (scale.place(calls.median_us), scale.place(calls.longest_us));
                td .figure { (calls.succeeded) " of " (calls.made) }
                td .bars { div .track { div .share style=(format!("width:{share:.1}%")) {} } }
                @if calls.longest_us == 0 {
                    td .faint colspan="2" { "no answer" }
                } @else {
                    td .figure { (time(calls.median_us)) span .faint { " to " (time(calls.longest_us)) } }
                    td .bars {
                        div .scale style=(format!("background-size:{:.3}% 100%", 100.0 / f64::from(scale.1 - scale.0))) {
                            div .range style=(format!("left:{median:.1}%;width:{:.1}%", (longest - median).max(0.0))) {}
                        }
                    }
                }
            } @else {
                td .faint colspan="4" { "not called: " (printable(&check.evidence)) }
            }
        }
    }
}
