//! Holds a server to its surface: these tools, and one answer for every other name.

use std::collections::BTreeSet;

use hallmark_client::{Body, Request, listing};
use hallmark_core::Fault;
use hallmark_core::json::map_strings;
use hallmark_core::text::list;
use serde_json::{Value, json};

use super::Flow;
use super::rig::Rig;
use super::rules::WRONG_TOOLS;

/// `shape` is the error that unknown names have got so far, on any surface.
pub fn is_exactly(
    rig: &mut Rig,
    surface: &str,
    due: &[&str],
    absent: &[impl AsRef<str>],
    shape: &mut Option<Value>,
) -> Flow {
    let wrong = |how: String| Err(Fault::new(&WRONG_TOOLS, how).into());
    let listed = listing::list(rig.server(rig.current)?, listing::TOOLS)?.items;
    let listed: BTreeSet<&str> =
        listed.iter().filter_map(|tool| listing::TOOLS.key_of(tool)).collect();
    let odd: Vec<&str> =
        listed.symmetric_difference(&due.iter().copied().collect()).copied().collect();
    if !odd.is_empty() {
        rig.ask(Request::new("tools/list", json!({})))?;
        return wrong(format!(
            "the surface `{surface}` differs from the contract's in {}",
            list(&odd, 6)
        ));
    }
    absent.iter().map(AsRef::as_ref).try_for_each(|name| {
        rig.aside(|rig| {
            let reply = rig.ask(Request::call(name, &json!({})))?;
            let error = match &reply.body {
                Body::Error(error) if reply.error_code() == Some(-32602) => {
                    map_strings(error, &|text| text.replace(name, "NAME"))
                }
                _ => {
                    return wrong(format!(
                        "`{name}` is not on the surface `{surface}`, and {}",
                        reply.summary()
                    ));
                }
            };
            *rig.tally.entry("-32602".to_owned()).or_default() += 1;
            match shape.get_or_insert_with(|| error.clone()) {
                usual if *usual == error => Ok(()),
                usual => wrong(format!(
                    "`{name}` gets another error than other unknown names, which get {usual}"
                )),
            }
        })
    })
}
