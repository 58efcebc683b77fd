//! One write does not make duplicates that two would refuse.

use hallmark_generate::{Kind as Type, marker};

use super::case::{Case, Outcome, Tester};
use super::model::Kind;
use super::rules::DUPLICATE_IN_ONE_WRITE;
use crate::checks::prelude::*;
use crate::checks::state::things::{Thing, Things, own_markers, see};

pub fn test(driver: &mut Driver, tester: &Tester, kind: &Kind) -> SessionResult {
    let Some(reader) = kind.reader() else { return Ok(()) };
    let all = own_markers(&kind.create.arguments);
    for list in tester.things.parameters(&kind.create) {
        // If something outside the list is new too, a second write is not about the same thing.
        let is_all_that_is_new = list.values.iter().any(|items| own_markers(items) == all);
        if list.kind == Type::List && list.is_given && is_all_that_is_new {
            return tester
                .test(driver, &Case::new(law, [&kind.create, &reader.call], &list.pointer))
                .map(drop);
        }
    }
    Ok(())
}

/// The calls are a write of a list, and a read.
pub fn law(things: &Things, case: &Case, session: &mut Session) -> SessionResult<Outcome> {
    let [write, read] = &case.calls[..] else { return Ok(Outcome::Unjudged) };
    let mut doubled = write.arguments.clone();
    if let Some(Value::Array(items)) = doubled.pointer_mut(&case.pointer) {
        items.extend(items.clone());
    }
    let (Some(doubled), Some(single)) =
        (things.variant(write, doubled), things.make(write, session)?)
    else {
        return Ok(Outcome::Unjudged);
    };
    let times = |made: &Thing, session: &mut Session| -> SessionResult<(Reply, usize)> {
        let read = things.about(made, read);
        let (reply, shown) = see(&read, session)?;
        let asked = own_markers(&read.arguments);
        let own = made.markers().into_iter().find(|own| !asked.contains(own)).map(marker);
        let texts = shown.iter().flat_map(|shown| &shown.texts);
        Ok((reply, own.map_or(0, |own| texts.map(|text| text.matches(&own).count()).sum())))
    };
    let (_, once) = session.unrecorded(|session| times(&single, session))?;
    see(&single.call, session)?;
    let (_, after_two) = times(&single, session)?;
    let Some(double) = things.make(&doubled, session)?.filter(|_| once > 0 && after_two == once)
    else {
        return Ok(if once > 0 { Outcome::Holds } else { Outcome::Unjudged });
    };
    let (reply, after_one) = times(&double, session)?;
    // A write that replaces the list says nothing of duplicates.
    if after_one != 2 * once || session.unrecorded(|session| times(&single, session))?.1 != once {
        return Ok(Outcome::Holds);
    }
    let what = format!(
        "`{}` stores an item once if two calls send it, but twice if `{}` has it twice",
        write.tool,
        case.name()
    );
    Ok(case.broken(&DUPLICATE_IN_ONE_WRITE, write, &reply, what))
}
