//! `hallmark span tree`. It streams, so a tree of any size is drawn in bounded memory.

use std::collections::BTreeSet;
use std::io::Write;

use hallmark_core::text::printable;
use hallmark_evidence::MAX_SAFE_INTEGER;
use hallmark_span::{Budgets, Id, Kind, Listed, Mandate, Span, Status};
use serde_json::json;
use strum::VariantArray;

use crate::exit::Failure;

pub fn draw(
    span: &mut Span,
    top: Option<Id>,
    only_open: bool,
    out: &mut dyn Write,
) -> Result<(), Failure> {
    let mut line = |text: &str| writeln!(out, "{}", printable(text)).map_err(Failure::usage);
    let tops = tops(span, top)?;
    line(&format!("ledger {}", span.ledger_key()))?;
    if tops.is_empty() {
        line("no root is registered; see `hallmark span root --help`")?;
    }
    visit(span, tops, only_open, |node, budgets, level| {
        describe(node, budgets, level).iter().try_for_each(|text| line(text))
    })
}

/// The nodes are as the tool `subtree` gives them, each before its descendants.
pub fn print_json(
    span: &mut Span,
    top: Option<Id>,
    only_open: bool,
    out: &mut dyn Write,
) -> Result<(), Failure> {
    let (tops, mut separator) = (tops(span, top)?, "");
    write!(out, r#"{{"ledger":"{}","nodes":["#, span.ledger_key()).map_err(Failure::usage)?;
    visit(span, tops, only_open, |node, _, _| {
        write!(out, "{}\n{}", std::mem::replace(&mut separator, ","), json!(node))
            .map_err(Failure::usage)
    })?;
    writeln!(out, "\n]}}").map_err(Failure::usage)
}

fn tops(span: &mut Span, top: Option<Id>) -> Result<Vec<Id>, Failure> {
    Ok(match top {
        Some(top) => span.subtree(&top, None).map(|_| vec![top]),
        None => span.roots(),
    }?)
}

/// `show` gets each node with the least budgets on its path, and its level beneath its top.
fn visit(
    span: &mut Span,
    tops: Vec<Id>,
    only_open: bool,
    mut show: impl FnMut(&Listed, Budgets, usize) -> Result<(), Failure>,
) -> Result<(), Failure> {
    for top in tops {
        let mut page = span.subtree(&top, None)?;
        // The nodes above the one in hand, each with the least budgets on its path.
        let mut above: Vec<(Id, Budgets)> = Vec::new();
        loop {
            for node in page.nodes {
                while above.pop_if(|(id, _)| Some(&*id) != node.parent_id.as_ref()).is_some() {}
                let budgets = above
                    .last()
                    .map_or(page.budgets_path_minimum, |(_, least)| least.meet(node.budgets));
                let is_over = matches!(node.status, Status::Closed | Status::Revoked)
                    && node.open_descendants == 0;
                if !(only_open && is_over) {
                    show(&node, budgets, above.len())?;
                }
                above.push((node.node_id, budgets));
            }
            let Some(cursor) = page.next_cursor else { break };
            page = span.subtree(&top, Some(&cursor))?;
        }
    }
    Ok(())
}

fn describe(node: &Listed, budgets: Budgets, level: usize) -> [String; 2] {
    let Mandate { caps, cap, allow, exp, depth, tier } = &node.mandate;
    let set = |names: &BTreeSet<String>| json!(names).to_string();
    let (branch, indent) =
        (if level == 0 { "" } else { "└─ " }, "   ".repeat(level.saturating_sub(1)));
    if let Some(spent) = node.spent {
        let of = if *cap == MAX_SAFE_INTEGER { String::new() } else { format!("/{cap}") };
        let named =
            Kind::VARIANTS.iter().map(|kind| (kind, Vec::from_iter(kind.names(&node.mandate))));
        let held = named
            .filter(|(_, names)| !names.is_empty())
            .map(|(kind, names)| format!("{kind}s {}  ", json!(names)));
        let (Listed { node_id, status, agent, open_descendants, .. }, most) =
            (node, budgets.max_subtree);
        return [
            format!(
                "{indent}{branch}{node_id} {status} {}  spent {spent}{of}  agents {open_descendants}/{most}",
                json!(agent)
            ),
            format!("{}{}until {exp}", "   ".repeat(level + 1), held.collect::<String>()),
        ];
    }
    [
        format!(
            "{indent}{branch}{} {} {}  children {}/{}  subtree {}/{}  rate {}/{}{}",
            node.node_id,
            node.status,
            json!(node.agent),
            node.open_children,
            budgets.max_children,
            node.open_descendants,
            budgets.max_subtree,
            node.spawns_in_window,
            budgets.spawn_rate,
            node.flags.iter().map(|flag| format!("  {flag}")).collect::<String>(),
        ),
        format!(
            "{}caps {}  cap {cap}  allow {}  depth {depth}  tier {tier}  until {exp}",
            "   ".repeat(level + 1),
            set(caps),
            set(allow)
        ),
    ]
}
