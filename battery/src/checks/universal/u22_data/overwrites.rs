//! A tool that says it refuses a name that is taken does not overwrite the thing that has it.

use hallmark_core::regex;
use hallmark_generate::{Kind as Type, Parameter, renumbered};

use super::case::{Case, Outcome, Tester};
use super::model::{Kind, Way};
use super::rules::EXISTING_OVERWRITTEN;
use super::tools;
use crate::checks::effect::ToolEffect;
use crate::checks::prelude::*;
use crate::checks::state::things::{Thing, Things, own_markers, see};

const DESTINATIONS: &str = "destination dest dst target to new";

fn promises_a_refusal(said: &str) -> bool {
    let promise_pattern = regex!(
        r"(?i-u)\b(?:fail|error|refus|reject)[a-z]* (?:if|when) (?u-i:[^.]){0,40}exists|\bexists, (?u-i:[^.]){0,30}\b(?:fail|error|refus|reject)|(?:never|not|n't) overwrite",
    );
    promise_pattern.is_match(said)
}

pub fn test(driver: &mut Driver, tester: &Tester, kind: &Kind) -> SessionResult {
    let things = &tester.things;
    let is_by_name = |own: &&super::model::Reader| {
        own.way == Way::Get && !own_markers(&own.call.arguments).is_empty()
    };
    let Some(read) = kind.readers.iter().find(is_by_name).map(|own| &own.call) else {
        return Ok(());
    };
    let movers = tools(driver, &[ToolEffect::Writer, ToolEffect::Destroyer])
        .into_iter()
        .map(|own| &own.call);
    let movers = movers.filter(|call| mentions(&call.tool, "move rename copy mv cp"));
    for write in
        movers.chain([&kind.create]).filter(|call| promises_a_refusal(things.description(call)))
    {
        tester.test(driver, &Case::new(law, [&kind.create, read, write], ""))?;
    }
    Ok(())
}

/// The value by which `read` asks for `thing`.
fn name_of(things: &Things, thing: &Thing, read: &Call) -> Option<Value> {
    let read = things.about(thing, read);
    strings(&read.arguments)
        .into_iter()
        .find(|text| markers(text).next().is_some())
        .map(Value::from)
}

/// `write` with `other` as what it writes, under the name of `taken`.
fn onto(things: &Things, write: &Call, read: &Call, other: &Thing, taken: &Thing) -> Option<Call> {
    let (from, to) = (name_of(things, other, read)?, name_of(things, taken, read)?);
    if write.tool == other.call.tool {
        let (old, new) = (own_markers(&from), *own_markers(&to).first()?);
        let arguments =
            renumbered(&other.call.arguments, |own| if old.contains(&own) { new } else { own });
        return things.variant(write, arguments);
    }
    let is_a_name = |own: &Parameter| own.is_given && matches!(own.kind, Type::Text | Type::Path);
    let find = |call: &Call, is_destination: bool| {
        things
            .parameters(call)
            .into_iter()
            .filter(is_a_name)
            .find(|own| mentions(&own.name, DESTINATIONS) == is_destination)
    };
    let write = things.variant(write, find(write, false)?.with(from))?;
    things.variant(&write, find(&write, true)?.with(to))
}

/// The calls are a creation, a read by name, and a creation, a move or a copy.
pub fn law(things: &Things, case: &Case, session: &mut Session) -> SessionResult<Outcome> {
    let [create, template, write] = &case.calls[..] else { return Ok(Outcome::Unjudged) };
    let Some((other, taken)) = things.make(create, session)?.zip(things.make(create, session)?)
    else {
        return Ok(Outcome::Unjudged);
    };
    let read = things.about(&taken, template);
    let is_there = taken.is_shown(&read, see(&read, session)?.1.as_ref());
    let Some(write) = onto(things, write, template, &other, &taken).filter(|_| is_there) else {
        return Ok(Outcome::Unjudged);
    };
    let (answer, _) = see(&write, session)?;
    let (_, shown) = see(&read, session)?;
    if taken.is_shown(&read, shown.as_ref()) || !other.is_shown(&read, shown.as_ref()) {
        return Ok(Outcome::Holds);
    }
    let what = format!(
        "`{}` says that it refuses a name that is taken, but replaces the item that has it",
        write.tool
    );
    Ok(case.broken(&EXISTING_OVERWRITTEN, &write, &answer, what))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_promise_to_refuse_counts() {
        for said in [
            "If the target exists, the call will fail.",
            "Errors if it already exists.",
            "Never overwrites.",
        ] {
            assert!(promises_a_refusal(said), "{said}");
        }
        for said in ["Overwrites it if it exists. May fail.", "Fails if the folder does not exist."]
        {
            assert!(!promises_a_refusal(said), "{said}");
        }
    }
}
