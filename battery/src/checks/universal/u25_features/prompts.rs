//! Each prompt, with generated arguments.

use hallmark_client::listing::PROMPTS;
use hallmark_core::json::items_at;
use hallmark_generate::Setting;
use proptest::strategy::{Strategy, ValueTree};
use serde_json::Map;

use super::{Feature, SAMPLE, ask};
use crate::checks::prelude::*;

pub const PROMPT_NOT_FILLED: Rule = Rule {
    name: "prompt-not-filled",
    clause: "server/prompts, Getting a Prompt",
    what: "A prompt has `undefined`, `[object Object]` or a placeholder such as `{topic}` where an argument belongs.",
    fix: "Fill each argument into the prompt's text, as a string, and give an optional one a default.",
    ..Rule::WARNING
};

/// One random case for so many of `--cases`.
const CASES_EACH: u32 = 20;
const MAX_EDGES: usize = 30;

/// The inputs of something that takes only strings: each with its name, description, and whether it is required.
pub fn inputs<'a>(
    run: &Run,
    name: &str,
    arguments: impl Iterator<Item = (&'a str, &'a str, bool)>,
) -> Option<Inputs> {
    let (mut properties, mut required) = (Map::new(), Vec::new());
    for (name, description, is_required) in arguments {
        properties.insert(name.into(), json!({"type": "string", "description": description}));
        required.extend((is_required && !required.contains(&name)).then_some(name));
    }
    let schema = json!({"type": "object", "properties": properties, "required": required, "additionalProperties": false});
    let setting = Setting { tool: name.into(), scratch: run.scratch.clone(), ..Setting::default() };
    let mut inputs = Inputs::new(&schema, setting).ok()?;
    inputs.learnt = run.reachability().pool.clone();
    Some(inputs)
}

/// The edges around `base` and a few random cases, but only where they can do no harm and spend no quota.
pub fn cases(driver: &Driver, inputs: &Inputs, base: &Value) -> Vec<Value> {
    let (run, mut runner) = (driver.run, seeded_runner(driver.seed));
    if !run.launch.confinement.is_sealed() {
        return Vec::new();
    }
    let random = (0..run.options.cases() / CASES_EACH)
        .filter_map(|_| inputs.valid(&[]).new_tree(&mut runner).ok());
    let random = Vec::from_iter(random.map(|tree| tree.current().arguments));
    inputs.boundary(base).take(MAX_EDGES).chain(random).collect()
}

pub fn test(feature: &mut Feature) -> SessionResult {
    for prompt in feature.era.items(PROMPTS).iter().take(SAMPLE) {
        let described = items_at(prompt, "arguments").iter().filter_map(|own| {
            let description = own.get("description").and_then(Value::as_str).unwrap_or_default();
            Some((
                own.get("name")?.as_str()?,
                description,
                own.get("required") == Some(&json!(true)),
            ))
        });
        let described = Vec::from_iter(described);
        let Some(name) = PROMPTS.key_of(prompt).filter(|_| !described.is_empty()) else { continue };
        let Some(inputs) = inputs(feature.driver.run, name, described.iter().copied()) else {
            continue;
        };
        let get = |arguments: &Value| {
            Request::new("prompts/get", json!({"name": name, "arguments": arguments}))
        };
        let (plain, mut works) = (inputs.plain(seeded_runner(0).rng()), None);
        for arguments in plain.iter().take(4) {
            let interaction = |session: &mut Session| {
                let reply = ask(get(arguments), session)?;
                let hole = hole(&reply, arguments, described.iter().map(|own| own.0));
                let fault = hole.map(|hole| {
                    reply.fault(
                        &PROMPT_NOT_FILLED,
                        format!("the prompt `{name}` has `{hole}` in it"),
                    )
                });
                session.current.faults.extend(fault.map(|fault| fault.about(name)));
                Ok(reply.accepted().is_some())
            };
            if feature.test(interaction)? == Some(true) {
                works = Some(arguments);
            }
        }
        for arguments in works
            .or(plain.first())
            .map(|base| cases(feature.driver, &inputs, base))
            .unwrap_or_default()
        {
            feature.test(|session| ask(get(&arguments), session))?;
        }
    }
    Ok(())
}

fn hole<'a>(
    reply: &Reply,
    arguments: &Value,
    names: impl Iterator<Item = &'a str>,
) -> Option<String> {
    let messages = items_at(reply.accepted().filter(|_| !reply.is_made_up())?, "messages");
    let text =
        String::from_iter(messages.iter().filter_map(|own| own.pointer("/content/text")?.as_str()));
    let is_ignored = |name: &str| {
        arguments.get(name).and_then(Value::as_str).is_none_or(|given| !text.contains(given))
    };
    let (given, left_out): (Vec<&str>, Vec<&str>) =
        names.partition(|name| arguments.get(name).is_some());
    let placeholders =
        given.into_iter().filter(|name| is_ignored(name)).map(|name| format!("{{{name}}}"));
    // A prompt about code may speak of `undefined`, but hardly after a colon, a quote or "in".
    let missing = [
        ": undefined",
        "\"undefined\"",
        " in undefined",
        " for undefined",
        " to undefined",
        " about undefined.",
    ];
    let missing = missing
        .into_iter()
        .filter(|_| !left_out.is_empty())
        .chain(["[object Object]"])
        .map(str::to_owned);
    placeholders
        .chain(missing)
        .find(|hole| text.contains(hole))
        .map(|hole| hole.trim_start_matches([':', ' ']).to_owned())
}
