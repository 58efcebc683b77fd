//! What a call must come to, and the comparison of an answer with that.

use hallmark_core::Fault;
use serde_json::{Value, json};

use super::rules::{WRONG_ANSWER, WRONG_REFUSAL, WRONGLY_ACCEPTED, WRONGLY_REFUSED};
use super::{at, edited};

/// A success whose `data` has these members, or a refusal that has the members of any one of
/// these. There are several where the contract does not say which of two rules is judged first.
pub type Due = Result<Value, Vec<Value>>;

/// A result's `data`, or its `refusal`.
pub type Answer = Result<Value, Value>;

pub fn refusal(code: &str) -> Vec<Value> {
    vec![json!({"code": code})]
}

/// Where `got` lacks something of `due`. An object may have more members than are due.
pub fn difference(due: &Value, got: &Value, path: &str) -> Option<String> {
    match (due, got) {
        (Value::Object(members), Value::Object(_)) => members.iter().find_map(|(name, due)| {
            difference(due, got.get(name).unwrap_or(&Value::Null), &format!("{path}.{name}"))
        }),
        (Value::Array(dues), Value::Array(gots))
            if dues.len() == gots.len() && dues.iter().all(Value::is_object) =>
        {
            dues.iter()
                .zip(gots)
                .enumerate()
                .find_map(|(index, (due, got))| difference(due, got, &format!("{path}[{index}]")))
        }
        (Value::Array(dues), Value::Array(gots)) if dues.iter().any(Value::is_object) => {
            Some(format!("{path} has {} items, where {} are due", gots.len(), dues.len()))
        }
        _ => (due != got).then(|| format!("{path} is {got}, where {due} is due")),
    }
}

pub fn judge(tool: &str, due: &Due, answer: &Answer) -> Result<(), Box<Fault>> {
    let code = |refusal: &Value| at(refusal, "/code").as_str().unwrap_or_default().to_owned();
    let codes = |dues: &[Value]| {
        let mut codes: Vec<String> = dues.iter().map(code).collect();
        codes.dedup();
        codes.join(" or ")
    };
    let (rule, problem) = match (due, answer) {
        (Ok(due), Ok(data)) => (&WRONG_ANSWER, difference(due, data, "data")),
        (Ok(_), Err(refusal)) => (
            &WRONGLY_REFUSED,
            Some(format!("it is refused with {}, where it must succeed", code(refusal))),
        ),
        (Err(dues), Ok(_)) => {
            (&WRONGLY_ACCEPTED, Some(format!("it succeeds, where {} is due", codes(dues))))
        }
        (Err(dues), Err(refusal)) => {
            // The comparison is due in the receipt, where it is looked for.
            let of_its_code = dues.iter().filter(|due| code(due) == code(refusal));
            let differences = of_its_code
                .map(|due| difference(&edited(due, "/comparison", None), refusal, "refusal"));
            let wrong_code = || {
                Some(format!("it is refused with {}, where {} is due", code(refusal), codes(dues)))
            };
            (&WRONG_REFUSAL, differences.min().unwrap_or_else(wrong_code))
        }
    };
    problem.map_or(Ok(()), |problem| {
        Err(Box::new(Fault::new(rule, format!("{tool}: {problem}")).about(tool)))
    })
}
