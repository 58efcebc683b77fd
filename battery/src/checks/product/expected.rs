//! What a call must come to, and the comparison of an answer with that.

use super::rules::{WRONG_ANSWER, WRONG_REFUSAL, WRONGLY_ACCEPTED, WRONGLY_REFUSED};
use super::{ScenarioResult, fail_about, text_at, without};
use crate::checks::prelude::*;

/// A success whose `data` has these members, or a refusal that has the members of any one of
/// these. There are several where the contract does not say which of two rules is judged first.
pub type Expected = Result<Value, Vec<Value>>;

/// Whether a step may be taken, or else the refusals that it may get.
pub type Allowed = Result<(), Vec<Value>>;

/// A result's `data`, or its `refusal`.
pub type Answer = Result<Value, Value>;

pub fn refusal(code: &str) -> Vec<Value> {
    vec![json!({"code": code})]
}

/// Where `got` lacks something of `expected`. An object may have more members than are due.
pub fn difference(expected: &Value, got: &Value, path: &str) -> Option<String> {
    match (expected, got) {
        (Value::Object(members), Value::Object(_)) => members.iter().find_map(|(name, member)| {
            difference(member, got.get(name).unwrap_or(&Value::Null), &format!("{path}.{name}"))
        }),
        (Value::Array(due), Value::Array(items)) if due.iter().any(Value::is_object) => {
            if due.len() != items.len() || !due.iter().all(Value::is_object) {
                let (given, due) = (items.len(), due.len());
                return Some(format!("{path} has {given} items, but should have {due}"));
            }
            due.iter()
                .zip(items)
                .enumerate()
                .find_map(|(index, (due, item))| difference(due, item, &format!("{path}[{index}]")))
        }
        _ => (expected != got).then(|| format!("{path} is {got}, but should be {expected}")),
    }
}

pub fn judge(tool: &str, expected: &Expected, answer: &Answer) -> ScenarioResult {
    let code = |refusal: &Value| text_at(refusal, "/code").to_owned();
    let codes = |alternatives: &[Value]| {
        let mut codes: Vec<String> = alternatives.iter().map(code).collect();
        codes.dedup();
        codes.join(" or ")
    };
    let (rule, problem) = match (expected, answer) {
        (Ok(expected), Ok(data)) => (&WRONG_ANSWER, difference(expected, data, "data")),
        (Ok(_), Err(refusal)) => {
            let problem = format!("it is refused with {}, but should succeed", code(refusal));
            (&WRONGLY_REFUSED, Some(problem))
        }
        (Err(alternatives), Ok(_)) => (
            &WRONGLY_ACCEPTED,
            Some(format!("it succeeds, but should be refused with {}", codes(alternatives))),
        ),
        (Err(alternatives), Err(refusal)) => {
            // The comparison is due in the receipt, where it is looked for.
            let given = code(refusal);
            let differences = alternatives
                .iter()
                .filter(|expected| code(expected) == given)
                .map(|expected| difference(&without(expected, "/comparison"), refusal, "refusal"));
            let wrong_code = format!(
                "it is refused with {given}, but should be refused with {}",
                codes(alternatives)
            );
            (&WRONG_REFUSAL, differences.min().unwrap_or(Some(wrong_code)))
        }
    };
    problem.map_or(Ok(()), |problem| fail_about(tool, rule, format!("{tool}: {problem}")))
}
