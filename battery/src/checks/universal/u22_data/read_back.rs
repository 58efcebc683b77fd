//! What is written is read back by every reader, or is refused.

use hallmark_core::json::map_strings;
use hallmark_core::regex;
use hallmark_generate::{Kind as Type, Parameter, marker};

use super::case::{Case, Outcome, Tester};
use super::model::{Kind, Reader, Way, query_of};
use super::rules::{WRITE_CHANGED, WRITE_NOT_READ_BACK};
use super::texts::{self, is_a_name, parts};
use crate::checks::prelude::*;
use crate::checks::state::shown::{holds, spells};
use crate::checks::state::things::{OF_LATER_WRITES, Things, own_markers, see};

const MAX_FIELDS: usize = 4;
const LINES: usize = 50;

/// One more than a double can hold.
const LARGE: i64 = (1 << 53) + 1;

pub fn test(driver: &mut Driver, tester: &Tester, kind: &Kind) -> SessionResult {
    let things = &tester.things;
    let mut texts = texts::short(things);
    let (mixed, mut is_long_due) = (texts.concat(), true);
    for (field, own) in kind.texts(things).into_iter().take(MAX_FIELDS) {
        let readers =
            Vec::from_iter(kind.readers.iter().filter(|reader| reader.shows.contains(&own)));
        if let (Some(reader), []) = (kind.reader(), &readers[..]) {
            tester.test(driver, &Case::new(law, [&kind.create, &reader.call], &field.pointer))?;
        }
        for reader in readers {
            let case = |text: &str| text_case(things, kind, reader, &field, own, text);
            let is_sound = |outcome: Outcome| matches!(outcome, Outcome::Holds);
            if !case(&mixed)
                .map(|all| tester.try_out(driver, &all))
                .transpose()?
                .is_some_and(is_sound)
            {
                let known = driver.findings();
                for (text, case) in texts.iter().filter_map(|text| Some((text, case(text)?))) {
                    tester.test(driver, &case)?;
                    if driver.findings() > known {
                        // Its other fields would mostly show the same mistake, with this text or its like.
                        let is_ascii = text.is_ascii();
                        let text = text.clone();
                        texts.retain(|other| *other != text && (is_ascii || other.is_ascii()));
                        break;
                    }
                }
            }
            let long = case(&texts::long()).filter(|_| reader.way == Way::Get);
            for long in long.iter().flat_map(|long| with_each_option(things, long)) {
                let known = driver.findings();
                // Text that is garbled when it is short has been reported.
                if is_long_due && texts.iter().any(|text| !text.is_ascii()) {
                    tester.test(driver, &long)?;
                }
                is_long_due &= driver.findings() == known;
            }
        }
    }
    things
        .parameters(&kind.create)
        .iter()
        .try_for_each(|field| scalars(driver, tester, kind, field))
}

/// `case`, and the same with each number of lines that its read can be given. They may read another way.
fn with_each_option(things: &Things, case: &Case) -> Vec<Case> {
    let [create, read] = &case.calls[..] else { return Vec::new() };
    let counts_lines = |own: &Parameter| own.kind == Type::Integer || own.kind == Type::Number;
    let options = things.parameters(read).into_iter().filter(counts_lines);
    let options = options.filter(|own| !own.is_given && mentions(&own.description, "line"));
    let reads = options.filter_map(|own| things.variant(read, own.with(LINES)));
    let others = reads.map(|read| Case::new(law, [create, &read], &case.pointer));
    [case.clone()].into_iter().chain(others).collect()
}

/// `text` goes between the field's marker and another.
fn text_case(
    things: &Things,
    kind: &Kind,
    reader: &Reader,
    field: &Parameter,
    own: u32,
    text: &str,
) -> Option<Case> {
    let gap = if is_a_name(field) { "" } else { " " };
    let last = marker(own - own % 20 + OF_LATER_WRITES % 20);
    let (old, new) = (marker(own), format!("{}{gap}{text}{gap}{last}", marker(own)));
    let changed = |call: &Call| map_strings(&call.arguments, &|text| text.replace(&old, &new));
    let read = match reader.way {
        Way::Search => reader.call.clone(),
        _ => things.variant(&reader.call, changed(&reader.call))?,
    };
    let create = things.variant(&kind.create, changed(&kind.create))?;
    Some(Case::new(law, [&create, &read], &field.pointer))
}

/// Once one value is seen to come back under the field's name, so must the others.
fn scalars(driver: &mut Driver, tester: &Tester, kind: &Kind, field: &Parameter) -> SessionResult {
    let (control, others) = match (&field.kind, field.values.first()) {
        (Type::Integer, Some(given)) if field.is_given => {
            (given.clone(), vec![json!(0), json!(LARGE), json!(1_i64 << 31)])
        }
        (Type::Number, Some(given)) if field.is_given => {
            (given.clone(), vec![json!(0), json!(2.5)])
        }
        (Type::Choice(values), _) if values.len() == 2 && values.iter().all(Value::is_boolean) => {
            let default = field.default.as_ref().and_then(Value::as_bool).unwrap_or(false);
            (json!(default), vec![json!(!default)])
        }
        _ => return Ok(()),
    };
    for reader in kind.readers.iter().filter(|reader| reader.way != Way::Search) {
        let case = |value: &Value| {
            let create = tester.things.variant(&kind.create, field.with(value.clone()))?;
            Some(Case::new(law, [&create, &reader.call], &field.pointer))
        };
        let mut values: Vec<&Value> = [&control].into_iter().chain(&others).collect();
        // Either truth value may be the one that works.
        for _ in 0..if control.is_boolean() { 2 } else { 1 } {
            let Some(first) = values.first().and_then(|first| case(first)) else { break };
            if matches!(tester.try_out(driver, &first)?, Outcome::Holds) {
                values
                    .iter()
                    .skip(1)
                    .filter_map(|value| case(value))
                    .try_for_each(|case| tester.test(driver, &case).map(drop))?;
                break;
            }
            values.reverse();
        }
    }
    Ok(())
}

/// The calls are a creation and a read.
pub fn law(things: &Things, case: &Case, session: &mut Session) -> SessionResult<Outcome> {
    let [create, template] = &case.calls[..] else { return Ok(Outcome::Unjudged) };
    let Some(thing) = things.make(create, session)? else { return Ok(Outcome::Unjudged) };
    let read = things.about(&thing, template);
    let (reply, shown) = see(&read, session)?;
    let (Some(written), Some(field)) =
        (thing.call.arguments.pointer(&case.pointer), things.parameter(create, &case.pointer))
    else {
        return Ok(Outcome::Unjudged);
    };
    let is_a_search = query_of(things, &read).is_some_and(|query| query.is_given);
    let is_of_one_thing = thing.is_named_in(&read) && !is_a_search;
    let said = format!("{} {}", things.description(create), field.description);
    let difference = match (written, &shown) {
        (Value::String(text), Some(shown)) if thing.is_shown(&read, Some(shown)) => {
            texts::difference(text, shown, &thing, &field, is_of_one_thing)
        }
        (Value::String(text), _) => {
            let is_its_key = holds(&read.arguments.to_string(), &own_markers(written));
            let is_hidden = !is_a_search
                && !reply.is_made_up()
                && session.unrecorded(|session| is_plain_read(things, case, session))?;
            let Some((_, between, _)) = parts(text).filter(|_| is_hidden) else {
                return Ok(Outcome::Unjudged);
            };
            Some((
                !is_its_key,
                format!("{between:?} in `{}`, and does not show the item", field.name),
            ))
        }
        (_, shown) => {
            let found = shown
                .as_ref()
                .and_then(|shown| shown.scalar(&thing.markers(), &field.name, is_of_one_thing));
            let Some(found) = found else { return Ok(Outcome::Unjudged) };
            let what = format!("{written} as `{}`, and shows {}", field.name, untrusted(&found));
            (!spells(&found, written)).then(|| (is_harmful(written, &found, &field), what))
        }
    };
    let Some((is_harmful, what)) = difference else { return Ok(Outcome::Holds) };
    let promise_pattern =
        regex!(r"(?i-u)verbatim|exactly as|as[ -]is\b|as written|unchanged|unmodified");
    let normalises_pattern =
        regex!(r"(?i-u)normali[sz]|saniti[sz]|slug|strip|escap|clamp|truncat|round");
    let rule = match (promise_pattern.is_match(&said), normalises_pattern.is_match(&said)) {
        (_, true) if !is_harmful => return Ok(Outcome::Holds),
        (is_promised, false) if is_promised || is_harmful => &WRITE_NOT_READ_BACK,
        _ => &WRITE_CHANGED,
    };
    Ok(case.broken(
        rule,
        create,
        &reply,
        format!("`{}` is asked for what `{}` has stored with {what}", read.tool, create.tool),
    ))
}

fn is_harmful(written: &Value, found: &str, field: &Parameter) -> bool {
    const EXACT: &str =
        "id ref reference number serial amount cent balance snowflake nano int64 64";
    match written.as_i64() {
        Some(0) => !is_among("1 null none", found),
        Some(_) => mentions(&format!("{} {}", field.name, field.description), EXACT),
        None => written.is_boolean() && !is_among("null none", found),
    }
}

/// Whether the same read shows the same thing without the text between its markers.
fn is_plain_read(things: &Things, case: &Case, session: &mut Session) -> SessionResult<bool> {
    let [create, read] = &case.calls[..] else { return Ok(false) };
    let written =
        create.arguments.pointer(&case.pointer).and_then(Value::as_str).unwrap_or_default();
    let Some((_, between, _)) = parts(written).filter(|(_, between, _)| !between.is_empty()) else {
        return Ok(false);
    };
    let plain =
        |text: &str| if text == written { text.replacen(between, "a", 1) } else { text.to_owned() };
    let [create, read] =
        [create, read].map(|call| Call::new(&call.tool, map_strings(&call.arguments, &plain)));
    let Some(thing) = things.make(&create, session)? else { return Ok(false) };
    let read = things.about(&thing, &read);
    Ok(thing.is_shown(&read, see(&read, session)?.1.as_ref()))
}
