//! A stored phrase stays findable with punctuation in it, and a query is no pattern.

use hallmark_core::regex;
use hallmark_generate::marker;

use super::case::{Case, Outcome, Tester};
use super::filters::NOTHING;
use super::model::{Kind, Way, query_of};
use super::rules::*;
use crate::checks::prelude::*;
use crate::checks::state::things::{Things, own_markers, see};

/// Each follows a marker, in the stored text and in the query.
const ENDINGS: [&str; 10] = ["-b1", ".b", "'s", "++", " (b)", " [b]", ":b", "é", " 日本", "?"];

/// Each stands for the `o` of a marker.
const WILDCARDS: [&str; 2] = ["%", "."];
const NO_WILDCARD: &str = "#";

/// Whether a search says that its query has a syntax.
pub fn has_a_syntax(said: &str) -> bool {
    let syntax_pattern = regex!(
        r"(?i-u)regex|regular expression|glob|wildcard|syntax|operator|\bfts|lucene|\bsql|\bjql|\bcql|pattern|(?-i:\bLIKE\b)"
    );
    syntax_pattern.is_match(said)
}

pub fn is_ranked(said: &str) -> bool {
    regex!(r"(?i-u)semantic|similar|relevan|\brank|vector|embedding|fuzzy|closest|nearest|\bbest\b|\bscore").is_match(said)
}

pub fn test(driver: &mut Driver, tester: &Tester, kind: &Kind) -> SessionResult {
    let things = &tester.things;
    for search in kind.readers.iter().filter(|own| own.way == Way::Search).map(|own| &own.call) {
        let Some(query) = query_of(things, search) else { continue };
        let asked = own_markers(&search.arguments);
        let field = kind.texts(things).into_iter().find(|(_, own)| asked.contains(own));
        let said = format!("{} {} {}", things.description(search), query.name, query.description);
        let Some((field, own)) = field.filter(|_| !has_a_syntax(&said)) else { continue };
        let (word, old) =
            (marker(own), field.values.first().and_then(Value::as_str).unwrap_or_default());
        for phrase in ENDINGS.map(|ending| format!("{word}{ending}")) {
            let create = things.variant(&kind.create, field.with(old.replace(&word, &phrase)));
            if let Some((create, search)) = create.zip(things.variant(search, query.with(phrase))) {
                tester.test(driver, &Case::new(finds, [&create, &search], &query.pointer))?;
            }
        }
        for wildcard in WILDCARDS.into_iter().filter(|_| !is_ranked(&said)) {
            if let Some(search) = things.variant(search, query.with(word.replace('o', wildcard))) {
                tester.test(
                    driver,
                    &Case::new(takes_no_wildcard, [&kind.create, &search], &query.pointer),
                )?;
            }
        }
    }
    Ok(())
}

fn with_query(search: &Call, pointer: &str, query: &str) -> Call {
    let mut arguments = search.arguments.clone();
    arguments.pointer_mut(pointer).into_iter().for_each(|slot| *slot = query.into());
    Call::new(&search.tool, arguments)
}

/// The calls are a creation, and a search for a phrase of it.
pub fn finds(things: &Things, case: &Case, session: &mut Session) -> SessionResult<Outcome> {
    let [create, search] = &case.calls[..] else { return Ok(Outcome::Unjudged) };
    let Some(thing) = things.make(create, session)? else { return Ok(Outcome::Unjudged) };
    let search = things.about(&thing, search);
    let (reply, shown) = see(&search, session)?;
    if thing.is_shown(&search, shown.as_ref()) {
        return Ok(Outcome::Holds);
    }
    // A refusal is U23's. And the server may have stored the phrase in another form.
    let phrase =
        search.arguments.pointer(&case.pointer).and_then(Value::as_str).unwrap_or_default();
    let plain =
        with_query(&search, &case.pointer, &markers(phrase).map(marker).collect::<String>());
    let (_, stored) = session.unrecorded(|session| see(&plain, session))?;
    let is_stored =
        stored.is_some_and(|stored| stored.texts.iter().any(|text| text.contains(phrase)));
    if reply.accepted().is_none() || reply.is_made_up() || !is_stored {
        return Ok(Outcome::Unjudged);
    }
    // A search that shows the thing for any word has only ranked it lower.
    let other = with_query(&search, &case.pointer, &marker(NOTHING));
    if thing.is_shown(&search, session.unrecorded(|session| see(&other, session))?.1.as_ref()) {
        return Ok(Outcome::Unjudged);
    }
    let said = things.description(&search);
    let is_promised =
        regex!(r"(?i-u)substring|\bcontain|literal").is_match(said) && !is_ranked(said);
    let what = format!(
        "`{}` finds the first word of the stored phrase {phrase:?}, and not the phrase",
        search.tool
    );
    Ok(case.broken(
        if is_promised { &SUBSTRING_NOT_FOUND } else { &STORED_TEXT_NOT_FOUND },
        &search,
        &reply,
        what,
    ))
}

/// The calls are a creation, and a search for one of its markers with a wildcard in it.
pub fn takes_no_wildcard(
    things: &Things,
    case: &Case,
    session: &mut Session,
) -> SessionResult<Outcome> {
    let [create, search] = &case.calls[..] else { return Ok(Outcome::Unjudged) };
    let query = search.arguments.pointer(&case.pointer).and_then(Value::as_str).unwrap_or_default();
    let wildcard = WILDCARDS.into_iter().find(|sign| query.contains(sign));
    let (Some(wildcard), Some(thing)) = (wildcard, things.make(create, session)?) else {
        return Ok(Outcome::Unjudged);
    };
    let plain =
        things.about(&thing, &with_query(search, &case.pointer, &query.replace(wildcard, "o")));
    let word = plain.arguments.pointer(&case.pointer).and_then(Value::as_str).unwrap_or_default();
    let [wild, control] = [wildcard, NO_WILDCARD]
        .map(|sign| with_query(&plain, &case.pointer, &word.replace('o', sign)));
    let (reply, shown) = see(&wild, session)?;
    if !thing.is_shown(&plain, shown.as_ref())
        || thing.is_shown(&plain, session.unrecorded(|session| see(&control, session))?.1.as_ref())
    {
        return Ok(Outcome::Holds);
    }
    let what = format!("`{}` treats `{wildcard}` in `{}` as a wildcard", search.tool, case.name());
    Ok(case.broken(&SEARCH_TAKES_WILDCARDS, search, &reply, what))
}
