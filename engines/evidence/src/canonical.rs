//! RFC 8785. A crate spells the fractions, which is the hard part. The rest is written here,
//! since that crate buffers and sorts every object anew, at ten times the cost.

use serde_json::{Map, Value};

use crate::Error;

/// The largest integer that every JSON reader holds exactly: 2^53 − 1.
pub const MAX_SAFE_INTEGER: u64 = (1 << 53) - 1;

/// The RFC 8785 form of `value`.
///
/// An integer beyond [`MAX_SAFE_INTEGER`] is refused: the RFC would round it, and two different
/// documents would then share a digest.
pub fn canonical(value: &Value) -> Result<Vec<u8>, Error> {
    let mut writer = Writer { out: Vec::with_capacity(256), takes_fractions: true };
    writer.value(value).map(|()| writer.out)
}

/// The form of a record, which holds no fraction, without its members of these `names`.
pub(crate) fn of_record(record: &Value, names: &[&str]) -> Result<Vec<u8>, Error> {
    let mut writer = Writer { out: Vec::with_capacity(4_096), takes_fractions: false };
    match record {
        Value::Object(members) => writer.object(members, names),
        other => writer.value(other),
    }
    .map(|()| writer.out)
}

struct Writer {
    out: Vec<u8>,
    takes_fractions: bool,
}

impl Writer {
    fn value(&mut self, value: &Value) -> Result<(), Error> {
        match value {
            Value::Object(members) => self.object(members, &[]),
            Value::Array(items) => self.list(*b"[]", items.iter(), Self::value),
            Value::Number(number) => match number.as_i128() {
                Some(whole) if whole.unsigned_abs() > u128::from(MAX_SAFE_INTEGER) => {
                    Err(Error::UnsafeInteger(number.to_string()))
                }
                Some(_) => serde_json::to_writer(&mut self.out, number).map_err(Error::json),
                None if self.takes_fractions => {
                    serde_json_canonicalizer::to_writer(number, &mut self.out).map_err(Error::json)
                }
                None => Err(Error::NotAnInteger(number.to_string())),
            },
            // serde_json escapes just what the RFC does, and in the same way.
            plain => serde_json::to_writer(&mut self.out, plain).map_err(Error::json),
        }
    }

    fn object(&mut self, members: &Map<String, Value>, without: &[&str]) -> Result<(), Error> {
        let kept = members.iter().filter(|(name, _)| !without.contains(&name.as_str()));
        let member = |writer: &mut Self, (name, value): (&String, &Value)| {
            serde_json::to_writer(&mut writer.out, name).map_err(Error::json)?;
            writer.out.push(b':');
            writer.value(value)
        };
        if members.keys().is_sorted() && members.keys().all(|name| name.is_ascii()) {
            return self.list(*b"{}", kept, member);
        }
        let mut sorted: Vec<_> = kept.collect();
        sorted.sort_by(|(one, _), (other, _)| one.encode_utf16().cmp(other.encode_utf16()));
        self.list(*b"{}", sorted.into_iter(), member)
    }

    fn list<T>(
        &mut self,
        [open, close]: [u8; 2],
        items: impl Iterator<Item = T>,
        write: impl Fn(&mut Self, T) -> Result<(), Error>,
    ) -> Result<(), Error> {
        self.out.push(open);
        for (index, item) in items.enumerate() {
            if index > 0 {
                self.out.push(b',');
            }
            write(self, item)?;
        }
        self.out.push(close);
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use proptest::collection::{btree_map, vec};
    use proptest::prelude::*;
    use proptest::test_runner::TestRunner;

    use super::*;

    #[test]
    fn it_agrees_with_the_crate_that_does_it_all() {
        let text = || r#"[ab"\\/\x00-\x1f\x7fé\u{2028}\u{E000}\u{FB33}😀]{0,4}"#;
        let safe = MAX_SAFE_INTEGER as i64;
        let leaves = prop_oneof![
            any::<Option<bool>>().prop_map(Value::from),
            (-safe..=safe).prop_map(Value::from),
            any::<f64>().prop_map(Value::from),
            text().prop_map(Value::from),
        ];
        let values = leaves.prop_recursive(4, 40, 6, move |inner| {
            prop_oneof![
                vec(inner.clone(), 0..6).prop_map(Value::from),
                btree_map(text(), inner, 0..6).prop_map(Value::from_iter)
            ]
        });
        let agrees = |value: Value| {
            prop_assert_eq!(
                canonical(&value).unwrap(),
                serde_json_canonicalizer::to_vec(&value).unwrap()
            );
            Ok(())
        };
        TestRunner::deterministic().run(&values, agrees).unwrap();
    }
}
