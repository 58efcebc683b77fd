//! What the checks that call tools share: whether they may, and how to get a call to succeed.

use proptest::strategy::{Strategy, ValueTree};
use serde_json::Value;

use super::{Conclusion, VALID_INPUT, answers};
use crate::generate::{self, Harvest, Inputs, Setting};
use crate::host::scratch;
use crate::runner::{Access, Driver, Run, Tool};
use crate::schema;
use crate::wire::listing::RESOURCES;
use crate::wire::{Halt, Reply, Request};

/// How many other tools are asked for values, and how often each.
const SCOUTS: usize = 12;
const SCOUT_CALLS: usize = 3;

/// How many calls may go unanswered before the search for a success ends.
const MAX_DROPPED: usize = 8;

/// A longer input is no base for other inputs.
const SMALL: usize = 2_048;

/// A longer answer is content, not a source of ids.
const MAX_HARVESTED_TEXT: usize = 256 * 1024;

pub fn inputs(run: &Run, tool: &Tool) -> Result<Inputs, String> {
    Inputs::new(
        tool.input_schema(),
        Setting {
            tool: tool.name.clone(),
            read_only: tool.is_read_only(),
            scratch: run.scratch.clone(),
        },
    )
}

/// The inputs of a tool that is to be tested, or the conclusion that it is not.
pub fn admit(run: &Run, tool: &Tool) -> Result<Inputs, Conclusion> {
    match tool.access {
        Access::Denied => Err(Conclusion::NotApplicable("left out by --deny-tool".into())),
        Access::NotReadOnly => Err(Conclusion::NotApplicable(
            "left out by the tool policy: it does not declare readOnlyHint".into(),
        )),
        _ if tool.needs_a_task() => {
            Err(Conclusion::Untestable("it runs only as a task, and Hallmark starts none".into()))
        }
        _ => inputs(run, tool).map_err(Conclusion::Untestable),
    }
}

/// The user's examples, then the generator's plainest inputs. They do not depend on the seed.
pub fn likely(run: &Run, tool: &Tool, inputs: &Inputs) -> Vec<Value> {
    let examples = run.examples.iter().filter(|(name, _)| *name == tool.name);
    examples
        .map(|(_, arguments)| arguments.clone())
        .chain(inputs.plain(generate::runner(0).rng()))
        .collect()
}

pub fn is_example(run: &Run, tool: &Tool, arguments: &Value) -> bool {
    run.examples.iter().any(|(name, example)| *name == tool.name && example == arguments)
}

/// Whether a tool did what it is for. The user's word on an example outweighs how its answer reads.
pub fn succeeded(run: &Run, tool: &Tool, arguments: &Value, reply: &Reply) -> bool {
    reply.accepted().is_some()
        && (is_example(run, tool, arguments) || !answers::is_disguised_error(reply, arguments))
}

pub fn harvest(into: &mut Harvest, reply: &Reply, scratch_path: &str) {
    let Some(result) = reply.accepted().filter(|_| reply.text.len() <= MAX_HARVESTED_TEXT) else {
        return;
    };
    let blocks = result.get("content").and_then(Value::as_array).into_iter().flatten();
    let parsed = blocks.filter_map(|block| {
        block.get("text").map_or(Some(block.clone()), |text| text.as_str()?.parse().ok())
    });
    for value in result.get("structuredContent").cloned().into_iter().chain(parsed) {
        into.gather("", &scratch::contract(&value, scratch_path));
    }
}

/// Values that the server's resources and its other read-only tools give away.
pub fn scout(driver: &mut Driver, tool: &Tool) -> Result<Harvest, Halt> {
    let (run, revision) = (driver.run, driver.revision());
    let mut learnt = Harvest::default();
    run.survey
        .era(revision)
        .into_iter()
        .flat_map(|era| era.items(RESOURCES))
        .for_each(|resource| learnt.gather("", resource));
    let mut scouts: Vec<&Tool> = run
        .tools
        .iter()
        .filter(|other| {
            other.name != tool.name && other.is_read_only() && other.is_free_to_call(revision)
        })
        .collect();
    // Those that need least come first, and what they return feeds the rest.
    scouts.sort_by_key(|scout| schema::required(scout.input_schema()).count());
    for scout in scouts.into_iter().take(SCOUTS) {
        let Ok(mut inputs) = inputs(run, scout) else { continue };
        inputs.learnt = learnt.clone();
        let cases = likely(run, scout, &inputs).into_iter().take(SCOUT_CALLS);
        try_cases(driver, scout, cases, 1, &mut learnt)?;
    }
    Ok(learnt)
}

/// Up to `wanted` inputs with which `tool` succeeds. Whatever goes wrong on the way is U13's.
pub fn successes(
    driver: &mut Driver,
    tool: &Tool,
    inputs: &mut Inputs,
    wanted: usize,
) -> Result<Vec<Value>, Halt> {
    let found =
        try_cases(driver, tool, likely(driver.run, tool, inputs), wanted, &mut Harvest::default())?;
    if !found.is_empty() {
        return Ok(found);
    }
    inputs.learnt = scout(driver, tool)?;
    // What U13 would try next, since that may be the only way in which the tool succeeds.
    let likely = likely(driver.run, tool, inputs);
    let edges = likely
        .iter()
        .take(1)
        .flat_map(|base| inputs.boundary(base))
        .take_while(|case| case.to_string().len() < SMALL);
    let mut runner = generate::runner(driver.run.seed_of(&format!("{VALID_INPUT}:{}", tool.label)));
    let random = (0..driver.run.options.cases)
        .map_while(|_| Some(inputs.valid(&[]).new_tree(&mut runner).ok()?.current().arguments));
    let again = likely.iter().filter(|_| !inputs.learnt.is_empty()).cloned();
    try_cases(driver, tool, again.chain(edges).chain(random), wanted, &mut Harvest::default())
}

fn try_cases(
    driver: &mut Driver,
    tool: &Tool,
    cases: impl IntoIterator<Item = Value>,
    wanted: usize,
    learnt: &mut Harvest,
) -> Result<Vec<Value>, Halt> {
    let (mut found, mut dropped) = (Vec::new(), 0);
    for arguments in cases {
        let answered = driver.consult(|session| {
            Ok((
                session.ask(Request::call(&tool.name, &arguments))?,
                session.scratch_path().to_owned(),
            ))
        })?;
        let Some((reply, scratch_path)) = answered else { break };
        if reply.is_silence() {
            // Its defaults may just be slow, as for a tool that waits.
            driver.expect_dropped_calls();
            dropped += 1;
        }
        if succeeded(driver.run, tool, &arguments, &reply) {
            harvest(learnt, &reply, &scratch_path);
            found.push(arguments);
        }
        if found.len() >= wanted || dropped >= MAX_DROPPED {
            break;
        }
    }
    Ok(found)
}
