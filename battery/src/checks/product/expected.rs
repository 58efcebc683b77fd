//! What a call must come to, and the comparison of an answer with that.

use super::rules::{WRONG_ANSWER, WRONG_REFUSAL, WRONGLY_ACCEPTED, WRONGLY_REFUSED};
use super::{ScenarioResult, edited};
use crate::checks::prelude::*;
use crate::checks::product::text_at;

/// A success whose `data` has these members, or a refusal that has the members of any one of
/// these. There are several where the contract does not say which of two rules is judged first.
pub type Expected = Result<Value, Vec<Value>>;

/// A result's `data`, or its `refusal`.
pub type Answer = Result<Value, Value>;

pub fn refusal(code: &str) -> Vec<Value> {
    vec![json!({"code": code})]
}

/// Where `got` lacks something of `expected`. An object may have more members than are due.
pub fn difference(expected: &Value, got: &Value, path: &str) -> Option<String> {
    match (expected, got) {
        (Value::Object(members), Value::Object(_)) => {
            members.iter().find_map(|(name, expected)| {
                difference(
                    expected,
                    got.get(name).unwrap_or(&Value::Null),
                    &format!("{path}.{name}"),
                )
            })
        }
        (Value::Array(alternatives), Value::Array(gots))
            if alternatives.len() == gots.len() && alternatives.iter().all(Value::is_object) =>
        {
            alternatives.iter().zip(gots).enumerate().find_map(|(index, (expected, got))| {
                difference(expected, got, &format!("{path}[{index}]"))
            })
        }
        (Value::Array(alternatives), Value::Array(gots))
            if alternatives.iter().any(Value::is_object) =>
        {
            Some(format!("{path} has {} items, where {} are due", gots.len(), alternatives.len()))
        }
        _ => (expected != got).then(|| format!("{path} is {got}, where {expected} is due")),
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
        (Ok(_), Err(refusal)) => (
            &WRONGLY_REFUSED,
            Some(format!("it is refused with {}, where it must succeed", code(refusal))),
        ),
        (Err(alternatives), Ok(_)) => {
            (&WRONGLY_ACCEPTED, Some(format!("it succeeds, where {} is due", codes(alternatives))))
        }
        (Err(alternatives), Err(refusal)) => {
            // The comparison is due in the receipt, where it is looked for.
            let of_its_code =
                alternatives.iter().filter(|expected| code(expected) == code(refusal));
            let differences = of_its_code.map(|expected| {
                difference(&edited(expected, "/comparison", None), refusal, "refusal")
            });
            let wrong_code = || {
                Some(format!(
                    "it is refused with {}, where {} is due",
                    code(refusal),
                    codes(alternatives)
                ))
            };
            (&WRONG_REFUSAL, differences.min().unwrap_or_else(wrong_code))
        }
    };
    problem.map_or(Ok(()), |problem| {
        Err(Fault::new(rule, format!("{tool}: {problem}")).about(tool).into())
    })
}
