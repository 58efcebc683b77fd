use super::prelude::*;
use super::{AGENT_TOOLS, TOOLS};

pub const SPEC: CheckSpec = spec(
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
    let near_miss = (select(&TOOLS), "[ _.a-z0-9]{1,3}").prop_flat_map(|(tool, affix)| {
        let plural = tool.replace('_', "-") + "s";
        select(vec![
            format!("{tool}{affix}"),
            format!("{affix}{tool}"),
            tool.to_uppercase(),
            plural,
        ])
    });
    let compounds = VERBS.iter().flat_map(|verb| {
        NOUNS.iter().flat_map(move |noun| [format!("{verb}_{noun}"), format!("{noun}_{verb}")])
    });
    let forbidden: Vec<String> = compounds.filter(|name| !TOOLS.contains(&name.as_str())).collect();
    Scenarios::new(driver)
        .generated(vec(near_miss, 1..8), |tester, names| surfaces(tester, names))?
        .fixed(|tester| surfaces(tester, &forbidden))?
        .fixed(each_works_on_its_own)?
        .conclude()
}

fn surfaces(tester: &mut Tester, unknown_names: &[String]) -> ScenarioResult {
    let ((agent, operator), mut shape) = (TOOLS.split_at(AGENT_TOOLS), None);
    surface::is_exactly(&mut tester.env, "all", &TOOLS, unknown_names, &mut shape)?;
    for (name, expected, absent) in [("agent", agent, operator), ("operator", operator, agent)] {
        tester.env.restart(&["--surface", name])?;
        surface::is_exactly(&mut tester.env, name, expected, absent, &mut shape)?;
    }
    Ok(())
}

fn each_works_on_its_own(tester: &mut Tester) -> ScenarioResult {
    let calls = calls::working(tester)?;
    let (agent, operator) = TOOLS.split_at(AGENT_TOOLS);
    for (surface, tools) in [("agent", agent), ("operator", operator)] {
        tester.env.restart(&["--surface", surface])?;
        for (tool, arguments) in calls.iter().filter(|(tool, _)| tools.contains(tool)) {
            tester.gives(tool, arguments, json!({}))?;
        }
    }
    Ok(())
}
