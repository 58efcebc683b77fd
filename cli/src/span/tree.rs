//! `hallmark span tree`. It streams, so a tree of any size is drawn in bounded memory.

use std::collections::BTreeSet;
use std::io::Write;

use hallmark_core::text::printable;
use hallmark_span::{Budgets, Id, Listed, Mandate, Span, Status};

use crate::exit::Failure;

pub fn draw(
    span: &mut Span,
    top: Option<Id>,
    only_open: bool,
    out: &mut dyn Write,
) -> Result<(), Failure> {
    let mut line = |text: &str| writeln!(out, "{}", printable(text)).map_err(Failure::usage);
    let tops = top.map_or_else(|| span.roots(), |top| Ok(vec![top]))?;
    line(&format!("ledger {}", span.ledger_key()))?;
    if tops.is_empty() {
        line("no root is registered; see `hallmark span root --help`")?;
    }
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
                    describe(&node, budgets, above.len()).iter().try_for_each(|text| line(text))?;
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
    let set = |names: &BTreeSet<String>| serde_json::json!(names).to_string();
    let (branch, indent) =
        (if level == 0 { "" } else { "└─ " }, "   ".repeat(level.saturating_sub(1)));
    [
        format!(
            "{indent}{branch}{} {} {}  children {}/{}  subtree {}/{}  rate {}/{}{}",
            node.node_id,
            node.status,
            serde_json::json!(node.agent),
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
