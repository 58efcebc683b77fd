//! Values that results returned, kept by the name they came under, to be used in later calls.

use std::collections::BTreeMap;

use serde_json::Value;

use crate::text::words;

const MAX_NAMES: usize = 200;
const MAX_VALUES: usize = 6;

/// Ids, names and paths are short; anything longer is content.
const MAX_LENGTH: usize = 200;

#[derive(Clone, Debug, Default)]
pub struct Harvest(BTreeMap<Vec<String>, Vec<Value>>);

impl Harvest {
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// Keeps the strings and integers in `value`, which stands under `name`.
    pub fn gather(&mut self, name: &str, value: &Value) {
        match value {
            Value::Object(members) => {
                members.iter().for_each(|(name, member)| self.gather(name, member))
            }
            Value::Array(items) => {
                items.iter().take(MAX_VALUES).for_each(|item| self.gather(name, item))
            }
            _ if value.is_i64()
                || value.as_str().is_some_and(|text| (1..=MAX_LENGTH).contains(&text.len())) =>
            {
                let name = words(name);
                if name.is_empty() || (self.0.len() >= MAX_NAMES && !self.0.contains_key(&name)) {
                    return;
                }
                let values = self.0.entry(name).or_default();
                if values.len() < MAX_VALUES && !values.contains(value) {
                    values.push(value.clone());
                }
            }
            _ => {}
        }
    }

    /// Values for a parameter: those of its own name, then those of a related one. `item_id` is
    /// related to `id`, and to `items`.
    pub fn matching(&self, parameter: &str) -> impl Iterator<Item = &Value> + Clone {
        let wanted = words(parameter);
        let related = self.0.iter().filter(|(name, _)| {
            **name != wanted && (name.last() == wanted.last() || wanted.starts_with(name))
        });
        let lists: Vec<&Vec<Value>> =
            self.0.get(&wanted).into_iter().chain(related.map(|(_, values)| values)).collect();
        lists.into_iter().flatten()
    }
}
