//! Reads JSON without ambiguity.

use std::fmt;
use std::io::BufReader;

use encoding_rs_io::DecodeReaderBytesBuilder;
use serde::de::{self, Deserialize, Deserializer, MapAccess, SeqAccess, Visitor};
use serde_json::{Map, Value};

use crate::{Error, decode_text};

/// Parses JSON in UTF-8 or UTF-16, with any spacing and byte order mark.
///
/// A duplicate key is refused, because readers disagree on which one counts.
pub fn parse_document(bytes: &[u8]) -> Result<Value, Error> {
    parse_utf8(decode_text(bytes)?.as_bytes())
}

pub(crate) fn parse_utf8(bytes: &[u8]) -> Result<Value, Error> {
    Ok(serde_json::from_slice::<UniqueKeys>(bytes).map_err(Error::json)?.0)
}

/// The members of an object that is damaged or cut off, as far as its text can be read. Reading
/// stops at the one named `wanted`, and the values of all others are given as null.
pub fn leading_members(start: &[u8], wanted: Option<&str>) -> Map<String, Value> {
    struct Members<'a>(&'a mut Map<String, Value>, Option<&'a str>);
    impl<'de> Visitor<'de> for Members<'_> {
        type Value = ();

        fn expecting(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
            out.write_str("an object")
        }

        fn visit_map<A: MapAccess<'de>>(self, mut input: A) -> Result<(), A::Error> {
            while let Some(name) = input.next_key::<String>()? {
                if self.1 == Some(&name) {
                    self.0.insert(name, input.next_value()?);
                    break;
                }
                self.0.insert(name, Value::Null);
                input.next_value::<de::IgnoredAny>()?;
            }
            Ok(())
        }
    }
    let text = DecodeReaderBytesBuilder::new().utf8_passthru(true).strip_bom(true).build(start);
    let mut members = Map::new();
    let mut input = serde_json::Deserializer::from_reader(BufReader::new(text));
    // It fails, at the damage or at the members that were left unread.
    input.deserialize_map(Members(&mut members, wanted)).ok();
    members
}

struct UniqueKeys(Value);

impl<'de> Deserialize<'de> for UniqueKeys {
    fn deserialize<D: Deserializer<'de>>(input: D) -> Result<Self, D::Error> {
        input.deserialize_any(UniqueKeysVisitor).map(Self)
    }
}

struct UniqueKeysVisitor;

impl<'de> Visitor<'de> for UniqueKeysVisitor {
    type Value = Value;

    fn expecting(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.write_str("a JSON value")
    }

    fn visit_unit<E>(self) -> Result<Value, E> {
        Ok(Value::Null)
    }

    fn visit_bool<E>(self, value: bool) -> Result<Value, E> {
        Ok(value.into())
    }

    fn visit_i64<E>(self, value: i64) -> Result<Value, E> {
        Ok(value.into())
    }

    fn visit_u64<E>(self, value: u64) -> Result<Value, E> {
        Ok(value.into())
    }

    fn visit_f64<E>(self, value: f64) -> Result<Value, E> {
        Ok(value.into())
    }

    fn visit_str<E>(self, value: &str) -> Result<Value, E> {
        Ok(value.into())
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut input: A) -> Result<Value, A::Error> {
        let mut items = Vec::new();
        while let Some(UniqueKeys(item)) = input.next_element()? {
            items.push(item);
        }
        Ok(Value::Array(items))
    }

    fn visit_map<A: MapAccess<'de>>(self, mut input: A) -> Result<Value, A::Error> {
        let mut members = Map::new();
        while let Some(key) = input.next_key::<String>()? {
            if members.contains_key(&key) {
                return Err(de::Error::custom(format_args!("duplicate key {key:?}")));
            }
            members.insert(key, input.next_value::<UniqueKeys>()?.0);
        }
        Ok(Value::Object(members))
    }
}
