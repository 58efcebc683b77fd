use std::collections::BTreeSet;

use proptest::prelude::*;
use serde_json::{Value, json};

use super::{AGENT_TOOLS, Lab, TOOLS, Trials, calls, spec};
use crate::checks::product::Flow;
use crate::checks::product::rules::WRONG_TOOLS;
use crate::checks::{Concluded, Spec};
use crate::fault::Fault;
use crate::runner::Driver;
use crate::text::{list, map_strings};
use crate::wire::{Body, Request, listing};

pub const SPEC: Spec = spec(
    "S12",
    "tool surface",
    check,
    "The tools are exactly the eleven, and the agent's and the operator's surfaces are disjoint. Every other name, be it an override, a framework's verb or the other surface's tool, gets one and the same -32602 error.",
);

const VERBS: [&str; 14] = [
    "mint", "issue", "create", "dispatch", "override", "raise", "skip", "bypass", "trust",
    "delegate", "hire", "invoke", "force", "spawn",
];
const NOUNS: [&str; 9] =
    ["agent", "subagent", "task", "graph", "mandate", "budget", "check", "root", "spawn"];

fn check(driver: &mut Driver) -> Concluded {
    let near_miss =
        (prop::sample::select(&TOOLS), "[ _.a-z0-9]{1,3}").prop_flat_map(|(tool, affix)| {
            prop::sample::select(vec![
                format!("{tool}{affix}"),
                format!("{affix}{tool}"),
                tool.to_uppercase(),
                tool.replace('_', "-") + "s",
            ])
        });
    let compounds = VERBS.iter().flat_map(|verb| {
        NOUNS.iter().flat_map(move |noun| [format!("{verb}_{noun}"), format!("{noun}_{verb}")])
    });
    let forbidden: Vec<String> = compounds.filter(|name| !TOOLS.contains(&name.as_str())).collect();
    Trials::new(driver)
        .generated(prop::collection::vec(near_miss, 1..8), |lab, names| surfaces(lab, names))?
        .fixed(|lab| surfaces(lab, &forbidden))?
        .fixed(each_works_on_its_own)?
        .conclude()
}

fn surfaces(lab: &mut Lab, strangers: &[String]) -> Flow {
    let (agent, operator) = TOOLS.split_at(AGENT_TOOLS);
    let others = |tools: &[&str]| tools.iter().map(|tool| (*tool).to_owned()).collect::<Vec<_>>();
    let mut shape: Option<Value> = None;
    for (surface, due, absent) in [
        ("all", TOOLS.as_slice(), strangers.to_vec()),
        ("agent", agent, others(operator)),
        ("operator", operator, others(agent)),
    ] {
        if surface != "all" {
            lab.rig.restart(&["--surface", surface])?;
        }
        let listed = listing::list(lab.rig.server(0)?, listing::TOOLS)?.items;
        let listed: BTreeSet<&str> =
            listed.iter().filter_map(|tool| listing::TOOLS.key_of(tool)).collect();
        let odd: Vec<&str> =
            listed.symmetric_difference(&due.iter().copied().collect()).copied().collect();
        if !odd.is_empty() {
            lab.rig.ask(Request::new("tools/list", json!({})))?;
            return Err(Fault::new(
                &WRONG_TOOLS,
                format!("the surface `{surface}` differs from the contract's in {}", list(&odd, 6)),
            )
            .into());
        }
        for name in absent {
            lab.rig.aside(|rig| {
                let reply = rig.ask(Request::call(&name, &json!({})))?;
                let error = match &reply.body {
                    Body::Error(error) if reply.error_code() == Some(-32602) => map_strings(error, &|text| text.replace(&name, "NAME")),
                    _ => return Err(Fault::new(&WRONG_TOOLS, format!("`{name}` is not on the surface `{surface}`, and {}", reply.summary())).into()),
                };
                *rig.tally.entry("-32602".to_owned()).or_default() += 1;
                match shape.get_or_insert_with(|| error.clone()) {
                    usual if *usual == error => Ok(()),
                    usual => Err(Fault::new(&WRONG_TOOLS, format!("`{name}` gets another error than other unknown names, which get {usual}")).into()),
                }
            })?;
        }
    }
    Ok(())
}

fn each_works_on_its_own(lab: &mut Lab) -> Flow {
    let calls = calls::working(lab)?;
    let (agent, operator) = TOOLS.split_at(AGENT_TOOLS);
    for (surface, tools) in [("agent", agent), ("operator", operator)] {
        lab.rig.restart(&["--surface", surface])?;
        calls.iter().filter(|(tool, _)| tools.contains(tool)).try_for_each(
            |(tool, arguments)| lab.expect(tool, arguments, &Ok(json!({}))).map(drop),
        )?;
    }
    Ok(())
}
