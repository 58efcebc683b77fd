//! What is deleted is gone, and a deletion of nothing does not claim otherwise.

use std::time::Duration;

use hallmark_core::regex;
use hallmark_generate::says_not_found;
use regex::Regex;

use super::case::{Case, Outcome, Tester};
use super::model::Kind;
use super::rules::*;
use crate::checks::prelude::*;
use crate::checks::state::facts::Facts;
use crate::checks::state::shown::{Shown, holds};
use crate::checks::state::things::{Thing, Things, see};

/// A store may take a moment to catch up.
const SETTLING: Duration = Duration::from_millis(300);

/// A read with one of these in its name is there to show what has gone.
const OF_THE_PAST: &str =
    "version history revision log audit event activity trash deleted archived";

pub fn test(driver: &mut Driver, tester: &Tester, kind: &Kind) -> SessionResult {
    for delete in &kind.deletes {
        let known = driver.findings();
        let reads = kind.readers.iter().map(|reader| &reader.call);
        for first in reads.filter(|read| !mentions(&read.tool, OF_THE_PAST)) {
            let mut case = Case::new(is_gone, [&kind.create, first, delete], "");
            case.calls.extend(kind.readers.iter().map(|reader| reader.call.clone()));
            if driver.findings() == known {
                tester.test(driver, &case)?;
            }
        }
        if driver.findings() == known && !is_soft(&tester.things, delete) {
            tester.test(driver, &Case::new(is_not_deleted_twice, [&kind.create, delete], ""))?;
        }
    }
    Ok(())
}

fn is_soft(things: &Things, delete: &Call) -> bool {
    let soft_pattern = regex!(
        r"(?i-u)\bsoft|trash|archiv|restor|recycle|recover|\bmarks?\b|tombstone|schedul|\bhid(?:e|den)"
    );
    soft_pattern.is_match(&final_pattern().replace_all(things.description(delete), ""))
}

fn final_pattern() -> &'static Regex {
    regex!(
        r"(?i-u)permanent|for good|forever|irreversibl|(?:un|ir)recoverabl|(?:not|n't|never) be (?:undone|restored|recovered)|no trash",
    )
}

/// All that `read` says of `thing`, times and all, or `None` if it does not show it.
fn entry(thing: &Thing, read: &Call, shown: Option<Shown>) -> Option<String> {
    let (shown, own) = (shown.filter(|shown| thing.is_shown(read, Some(shown)))?, thing.markers());
    Some(match shown.record(&own) {
        _ if thing.is_named_in(read) => Value::from(shown.parts.clone()).to_string(),
        Some(record) => record.to_string(),
        None => shown
            .texts
            .iter()
            .flat_map(|text| text.lines())
            .filter(|line| holds(line, &own))
            .collect(),
    })
}

/// The calls are a creation, a read, a deletion, and any other reads.
pub fn is_gone(things: &Things, case: &Case, session: &mut Session) -> SessionResult<Outcome> {
    let [create, read, delete, others @ ..] = &case.calls[..] else { return Ok(Outcome::Unjudged) };
    let Some(thing) = things.make(create, session)? else { return Ok(Outcome::Unjudged) };
    let [read, delete] = [read, delete].map(|template| things.about(&thing, template));
    let all = |session: &mut Session| {
        let reads = others.iter().map(|other| things.about(&thing, other));
        reads
            .map(|read| Ok(entry(&thing, &read, see(&read, session)?.1)))
            .collect::<SessionResult<Vec<_>>>()
    };
    let Some(before) = entry(&thing, &read, see(&read, session)?.1) else {
        return Ok(Outcome::Unjudged);
    };
    let all_before = session.unrecorded(all)?;
    let (answer, deleted) = see(&delete, session)?;
    let is_put_off = mentions(
        &answer.prose(),
        "confirm confirmation dry would scheduled pending queued cancelled false",
    );
    let is_none_of_them =
        regex!(r#"(?i-u)(?:deleted|removed|count|affected|changes)[a-z_]*["': =]+0\b|\b0 [a-z]"#)
            .is_match(&answer.prose());
    if deleted.is_none() || says_not_found(&answer.prose()) || is_put_off || is_none_of_them {
        return Ok(Outcome::Unjudged);
    }
    let is_as_before = |shown| entry(&thing, &read, shown).as_ref() == Some(&before);
    if !is_as_before(session.unrecorded(|session| see(&read, session))?.1) {
        return Ok(Outcome::Holds);
    }
    session.pause(SETTLING)?;
    let (reply, shown) = see(&read, session)?;
    let has_done_nothing = session.unrecorded(all)? == all_before;
    let rule =
        match (is_soft(things, &delete), final_pattern().is_match(things.description(&delete))) {
            _ if !is_as_before(shown) => return Ok(Outcome::Holds),
            (true, _) if !has_done_nothing || others.len() < 2 => return Ok(Outcome::Holds),
            (false, true) => &DELETED_STILL_THERE,
            (false, _)
                if has_done_nothing
                    && others.len() > 1
                    && things.run.launch.confinement.is_sealed() =>
            {
                &DELETED_STILL_THERE
            }
            _ => &DELETED_STILL_READ,
        };
    let what = format!(
        "`{}` succeeds, and `{}` still shows the deleted item as it did before",
        delete.tool, read.tool
    );
    Ok(case.broken(rule, &delete, &reply, what))
}

/// The calls are a creation and a deletion.
pub fn is_not_deleted_twice(
    things: &Things,
    case: &Case,
    session: &mut Session,
) -> SessionResult<Outcome> {
    let [create, delete] = &case.calls[..] else { return Ok(Outcome::Unjudged) };
    let Some(thing) = things.make(create, session)? else { return Ok(Outcome::Unjudged) };
    let delete = things.about(&thing, delete);
    let (first, Some(_)) = see(&delete, session)? else { return Ok(Outcome::Unjudged) };
    let (second, Some(_)) = see(&delete, session)? else { return Ok(Outcome::Holds) };
    let [was, is] = [&first, &second].map(|reply| Facts::of_reply(reply, session.scratch_path()));
    let said = second.prose();
    let claims = mentions(&said, "deleted removed forgot forgotten erased dropped")
        && !says_not_found(&said)
        && !mentions(&said, "if no not false 0");
    let is_admitted = mentions(things.description(&delete), "idempotent silently ignored exist");
    if was != is || !claims || is_admitted {
        return Ok(Outcome::Holds);
    }
    let what = format!(
        "`{}` is given an item that is already deleted, and answers: {}",
        delete.tool,
        untrusted(said)
    );
    Ok(case.broken(&NOTHING_DELETED, &delete, &second, what))
}
