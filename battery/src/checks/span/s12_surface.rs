use hallmark_runner::{Concluded, Driver, Spec};
use proptest::prelude::*;
use serde_json::json;

use super::{AGENT_TOOLS, Lab, TOOLS, Trials, calls, spec};
use crate::checks::product::{Flow, surface};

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
    let ((agent, operator), mut shape) = (TOOLS.split_at(AGENT_TOOLS), None);
    surface::is_exactly(&mut lab.rig, "all", &TOOLS, strangers, &mut shape)?;
    for (name, due, absent) in [("agent", agent, operator), ("operator", operator, agent)] {
        lab.rig.restart(&["--surface", name])?;
        surface::is_exactly(&mut lab.rig, name, due, absent, &mut shape)?;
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
