use serde_json::{Number, Value};

use crate::Error;

/// The largest integer that every JSON reader holds exactly: 2^53 − 1.
pub const MAX_SAFE_INTEGER: u64 = (1 << 53) - 1;

/// The RFC 8785 form of `value`.
///
/// An integer beyond [`MAX_SAFE_INTEGER`] is refused: the RFC would round it, and two different
/// documents would then share a digest.
pub fn canonical(value: &Value) -> Result<Vec<u8>, Error> {
    if let Some(number) = find_number(value, &is_unsafe_integer) {
        return Err(Error::UnsafeInteger(number.to_string()));
    }
    serde_json_canonicalizer::to_vec(value).map_err(|cause| Error::Json(cause.to_string()))
}

fn is_unsafe_integer(number: &Number) -> bool {
    number.as_i128().is_some_and(|integer| integer.unsigned_abs() > u128::from(MAX_SAFE_INTEGER))
}

pub(crate) fn find_number<'a>(
    value: &'a Value,
    test: &impl Fn(&Number) -> bool,
) -> Option<&'a Number> {
    match value {
        Value::Number(number) => test(number).then_some(number),
        Value::Array(items) => items.iter().find_map(|item| find_number(item, test)),
        Value::Object(members) => members.values().find_map(|member| find_number(member, test)),
        _ => None,
    }
}
