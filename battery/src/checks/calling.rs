//! What the checks that call tools share: whether they may, and how to get a call to succeed.

use hallmark_runner::play_all;
use proptest::strategy::{Strategy, ValueTree};

use super::answers;
use super::effect::ToolEffect;
use super::prelude::*;

/// The check whose random cases are tried here too.
pub const VALID_INPUT: &str = "U13";
/// How many calls may go unanswered, or meet the sandbox, before the search for a success ends.
const MAX_DROPPED: usize = 8;

/// A longer input is no base for other inputs.
const SMALL: usize = 2_048;

/// The inputs of a tool that is to be tested, or the conclusion that it is not.
pub fn admit(run: &Run, tool: &Tool) -> Result<Inputs, Conclusion> {
    match tool.access {
        Access::Denied => Err(Conclusion::NotApplicable("left out by --deny-tool".into())),
        Access::NotAllowed => Err(Conclusion::NotApplicable(
            "left out by the tool policy, since a call could have a real effect (see U19)".into(),
        )),
        _ if tool.needs_a_task() => {
            Err(Conclusion::Untestable("it runs only as a task, and Hallmark starts none".into()))
        }
        _ => {
            let mut inputs = run.inputs(tool).map_err(Conclusion::Untestable)?;
            inputs.learnt = run.reachability().pool.clone();
            Ok(inputs)
        }
    }
}

pub fn examples<'r>(run: &'r Run, tool: &'r Tool) -> impl Iterator<Item = &'r Value> {
    run.examples.iter().filter(|(name, _)| *name == tool.name).map(|(_, arguments)| arguments)
}

/// The user's examples, then the generator's plainest inputs. They do not depend on the seed.
pub fn likely(run: &Run, tool: &Tool, inputs: &Inputs) -> Vec<Value> {
    examples(run, tool).cloned().chain(inputs.plain(seeded_runner(0).rng())).collect()
}

pub fn is_example(run: &Run, tool: &Tool, arguments: &Value) -> bool {
    examples(run, tool).any(|example| example == arguments)
}

/// The tools that may be called in `revision` as often as a check likes.
pub fn free_tools<'r>(run: &'r Run, revision: Revision) -> impl Iterator<Item = &'r Tool> {
    run.tools.iter().filter(move |tool| tool.is_free_to_call(revision))
}

/// Whether a tool did what it is for. The user's word on an example outweighs how its answer reads.
pub fn succeeded(run: &Run, tool: &Tool, arguments: &Value, reply: &Reply) -> bool {
    reply.accepted().is_some()
        && reply.obstacle.is_none()
        && (is_example(run, tool, arguments) || !answers::is_error_text(reply, arguments))
}

/// Up to `wanted` inputs with which `tool` succeeds on the server in hand. Whatever goes wrong on
/// the way is U13's.
pub fn successes(
    driver: &mut Driver,
    tool: &Tool,
    inputs: &Inputs,
    wanted: usize,
) -> SessionResult<Vec<Value>> {
    let (run, mut likely) = (driver.run, likely(driver.run, tool, inputs));
    if let Some(working) = run.reachability().working(tool) {
        likely.retain(|other| *other != working.call.arguments);
        likely.insert(0, working.call.arguments.clone());
        return try_cases(driver, tool, likely, wanted);
    }
    // What U13 would try, since that may be the only way in which the tool succeeds.
    let edges = likely
        .iter()
        .take(1)
        .flat_map(|base| inputs.boundary(base))
        .take_while(|case| case.to_string().len() < SMALL);
    let mut runner = seeded_runner(run.seed_of(&format!("{VALID_INPUT}:{}", tool.label)));
    let random = (0..run.options.test.cases)
        .map_while(|_| Some(inputs.valid(&[]).new_tree(&mut runner).ok()?.current().arguments));
    try_cases(driver, tool, likely.iter().cloned().chain(edges).chain(random), wanted)
}

/// Sends `request` for its reply alone, which is `None` if the server was lost.
pub fn query(driver: &mut Driver, request: &Request) -> SessionResult<Option<Reply>> {
    driver.query(|session| session.ask(request.clone()))
}

/// After a success of `tool`, makes again whatever that has removed.
pub fn renew(driver: &mut Driver, tool: &Tool) -> SessionResult {
    let producers =
        driver.run.reachability().working(tool).map_or(&[][..], |working| &working.producers);
    if !producers.is_empty() && ToolEffect::of(tool) == ToolEffect::Destroyer {
        driver.query(|session| play_all(producers, session))?;
    }
    Ok(())
}

fn try_cases(
    driver: &mut Driver,
    tool: &Tool,
    cases: impl IntoIterator<Item = Value>,
    wanted: usize,
) -> SessionResult<Vec<Value>> {
    let (run, mut found, mut dropped) = (driver.run, Vec::new(), 0);
    for arguments in cases {
        let Some(reply) = query(driver, &Request::call(&tool.name, &arguments))? else { break };
        if reply.is_silence() {
            // Its defaults may just be slow, as for a tool that waits.
            driver.expect_dropped_calls();
            dropped += 1;
        }
        dropped += usize::from(reply.obstacle.is_some());
        if succeeded(run, tool, &arguments, &reply) {
            renew(driver, tool)?;
            found.push(arguments);
        }
        if found.len() >= wanted || dropped >= MAX_DROPPED {
            break;
        }
    }
    Ok(found)
}
