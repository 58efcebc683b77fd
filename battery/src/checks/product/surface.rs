//! Holds a server to its surface: these tools, and one answer for every other name.

use std::collections::BTreeSet;

use hallmark_client::{Body, listing};
use hallmark_core::json::map_strings;

use super::env::ScenarioEnv;
use super::rules::WRONG_TOOLS;
use super::{ScenarioResult, fail};
use crate::checks::prelude::*;

/// `shape` is the error that unknown names have got so far, on any surface.
pub fn is_exactly(
    env: &mut ScenarioEnv,
    surface: &str,
    expected: &[&str],
    absent: &[impl AsRef<str>],
    shape: &mut Option<Value>,
) -> ScenarioResult {
    let wrong = |how: String| fail(&WRONG_TOOLS, how);
    let listed = listing::list(env.server(env.current)?, listing::TOOLS)?.items;
    let listed: BTreeSet<&str> =
        listed.iter().filter_map(|tool| listing::TOOLS.key_of(tool)).collect();
    let odd: Vec<&str> =
        listed.symmetric_difference(&expected.iter().copied().collect()).copied().collect();
    if !odd.is_empty() {
        env.ask(Request::new("tools/list", json!({})))?;
        let odd = list(&odd, 6);
        return wrong(format!("the surface `{surface}` differs from the contract's in {odd}"));
    }
    absent.iter().map(AsRef::as_ref).try_for_each(|name| {
        env.unrecorded(|env| {
            let reply = env.ask(Request::call(name, &json!({})))?;
            let (Body::Error(error), Some(-32602)) = (&reply.body, reply.error_code()) else {
                let how = reply.summary();
                return wrong(format!("`{name}` is not on the surface `{surface}`, and {how}"));
            };
            let error = map_strings(error, &|text| text.replace(name, "NAME"));
            *env.answer_counts.entry("-32602".to_owned()).or_default() += 1;
            match shape.get_or_insert_with(|| error.clone()) {
                usual if *usual == error => Ok(()),
                usual => wrong(format!(
                    "`{name}` gets another error than other unknown names, which get {usual}"
                )),
            }
        })
    })
}
