//! JSON pointers into a call's arguments, in which `*` stands for each item or member.

use std::fmt;

use serde::Deserialize;
use serde_json::Value;

/// How many schemas are looked at for one pointer, since references may form a circle.
const SCHEMA_VISITS: usize = 2_000;

#[derive(Clone, Debug, PartialEq, Eq, Deserialize)]
#[serde(try_from = "String")]
pub struct Pointer {
    text: String,
    steps: Vec<String>,
}

/// What a pointer finds in a call.
#[derive(Default)]
pub struct Found<'a> {
    pub values: Vec<&'a Value>,
    /// On some way down, the next member is not there, or a list is empty.
    pub is_missing: bool,
    /// On some way down, there is a value that has no members.
    pub is_mistyped: bool,
}

impl TryFrom<String> for Pointer {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        let Some(rest) = text.strip_prefix('/') else {
            return Err(format!("{text:?} is no JSON pointer; write {:?}", format!("/{text}")));
        };
        let steps =
            rest.split('/').map(|step| step.replace("~1", "/").replace("~0", "~")).collect();
        Ok(Self { text, steps })
    }
}

impl fmt::Display for Pointer {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.write_str(&self.text)
    }
}

/// A server may take `Path` for `path`, as Go's JSON does, or `filePath` for `file_path`.
fn may_be_taken_for(one: &str, other: &str) -> bool {
    fn letters(name: &str) -> impl Iterator<Item = char> {
        name.chars()
            .filter(|letter| !"_-".contains(*letter))
            .flat_map(char::to_uppercase)
            .flat_map(char::to_lowercase)
    }
    one == other || letters(one).eq(letters(other))
}

impl Pointer {
    pub fn find<'a>(&self, arguments: &'a Value) -> Found<'a> {
        let mut found = Found { values: vec![arguments], ..Found::default() };
        for step in &self.steps {
            for value in std::mem::take(&mut found.values) {
                let (before, is_any) = (found.values.len(), step == "*");
                match value {
                    Value::Array(items) if is_any => found.values.extend(items),
                    Value::Array(items) if let Ok(index) = step.parse::<usize>() => {
                        found.values.extend(items.get(index))
                    }
                    Value::Object(members) => {
                        let named = members
                            .iter()
                            .filter(|(name, _)| is_any || may_be_taken_for(name, step));
                        found.values.extend(named.map(|(_, member)| member));
                        found.is_missing |= !is_any && !members.contains_key(step);
                    }
                    _ => found.is_mistyped = true,
                }
                found.is_missing |= found.values.len() == before;
            }
        }
        found
    }

    /// Whether a tool with this input schema may have the argument.
    pub fn is_in(&self, schema: &Value) -> bool {
        let mut open = vec![(schema, self.steps.as_slice())];
        for _ in 0..SCHEMA_VISITS {
            let Some((part, steps)) = open.pop() else { return false };
            let Some((step, rest)) = steps.split_first() else { return true };
            let members = part.get("properties").and_then(Value::as_object).into_iter().flatten();
            let named = members
                .filter(|(name, _)| step == "*" || may_be_taken_for(name, step))
                .map(|(_, inner)| inner);
            let is_an_index = step == "*" || step.parse::<usize>().is_ok();
            let items = ["items", "prefixItems"]
                .into_iter()
                .filter_map(|key| part.get(key))
                .filter(|_| is_an_index);
            let others =
                part.get("additionalProperties").filter(|inner| step == "*" && inner.is_object());
            open.extend(alternatives(part, schema).map(|other| (other, steps)));
            open.extend(named.chain(items).chain(others).map(|inner| (inner, rest)));
        }
        true
    }
}

/// The other schemas that describe the same value as `part`, which is within `whole`.
pub fn alternatives<'a>(part: &'a Value, whole: &'a Value) -> impl Iterator<Item = &'a Value> {
    let lists = ["anyOf", "oneOf", "allOf"].into_iter().filter_map(|key| part.get(key)?.as_array());
    let branches = ["then", "else"].into_iter().filter_map(|key| part.get(key));
    let target = part.get("$ref").and_then(|it| whole.pointer(it.as_str()?.strip_prefix('#')?));
    // The items of a tuple.
    part.as_array().into_iter().chain(lists).flatten().chain(branches).chain(target)
}
