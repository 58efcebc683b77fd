//! The names, ids and paths in an answer or an input, each with what it is called there.

use serde_json::Value;

use crate::regex;
use crate::text::{head, words};

/// Ids, names and paths are short; anything longer is content.
const MAX_LENGTH: usize = 200;

/// So much is read of one answer, of one list in it, and of one text.
const MAX_CANDIDATES: usize = 120;
const MAX_ITEMS: usize = 12;
const MAX_TEXT: usize = 8 * 1024;

/// A value that a later call might take.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Candidate {
    /// The words of its member's name or its label. A bare line of text has none.
    pub name: Vec<String>,
    /// The words of the members around it, and of the tool's name.
    pub context: Vec<String>,
    pub value: Value,
}

impl Candidate {
    /// One that stands in no answer, and so has no context.
    pub fn named(name: &str, value: Value) -> Self {
        Self { name: words(name), context: Vec::new(), value }
    }

    /// Whether no two servers would be expected to make up the same one.
    pub fn is_opaque(&self) -> bool {
        self.value.as_u64().is_some_and(|number| number >= 10_000)
            || self.value.as_str().is_some_and(|text| {
                let is_mixed = text.contains(|part: char| part.is_ascii_digit());
                text.len() >= 6 && !text.contains(' ') && (is_mixed || self.is_id())
            })
    }

    pub fn is_id(&self) -> bool {
        self.name.last().is_some_and(|last| {
            ["id", "uid", "uuid", "guid", "handle", "token", "number"].contains(&last.as_str())
        })
    }
}

/// A result's data: its structured content, or else its blocks, with JSON in a text parsed.
pub fn payload(result: &Value) -> Vec<Value> {
    if let Some(structured) = result.get("structuredContent") {
        return vec![structured.clone()];
    }
    let blocks = result.get("content").or(result.get("contents")).and_then(Value::as_array);
    let data = |block: &Value| match block.get("text").and_then(Value::as_str) {
        Some(text) => embedded(text).unwrap_or_else(|| text.into()),
        None => block.clone(),
    };
    blocks.into_iter().flatten().map(data).collect()
}

/// The object or array that `text` spells, if it does.
pub fn embedded(text: &str) -> Option<Value> {
    text.trim_start().starts_with(['{', '[']).then(|| text.parse().ok())?
}

pub fn in_result(tool: &str, result: &Value) -> Vec<Candidate> {
    let mut reader = Reader { candidates: Vec::new(), reads_prose: true };
    payload(result).iter().for_each(|part| reader.value("", &words(tool), part));
    reader.candidates
}

pub fn in_arguments(tool: &str, arguments: &Value) -> Vec<Candidate> {
    let mut reader = Reader { candidates: Vec::new(), reads_prose: false };
    reader.value("", &words(tool), arguments);
    reader.candidates
}

struct Reader {
    candidates: Vec<Candidate>,
    reads_prose: bool,
}

impl Reader {
    fn add(&mut self, name: &str, context: &[String], value: Value) {
        let is_short = |text: &str| (1..=MAX_LENGTH).contains(&text.len()) && !text.contains('\n');
        if self.candidates.len() < MAX_CANDIDATES && value.as_str().is_none_or(is_short) {
            self.candidates.push(Candidate { name: words(name), context: context.to_vec(), value });
        }
    }

    fn value(&mut self, name: &str, context: &[String], value: &Value) {
        match value {
            _ if self.candidates.len() >= MAX_CANDIDATES => {}
            Value::Object(members) => {
                let inner = [context, &words(name)].concat();
                for (key, member) in members {
                    // The keys of a map are data, and those of a record are not.
                    if key.contains(|part: char| !part.is_ascii_alphabetic() && part != '_')
                        || key.starts_with(char::is_uppercase)
                    {
                        self.add(name, context, key.as_str().into());
                    }
                    self.value(key, &inner, member);
                }
            }
            Value::Array(items) => {
                items.iter().take(MAX_ITEMS).for_each(|item| self.value(name, context, item))
            }
            Value::String(text) if self.reads_prose => {
                // Some SDKs wrap any text in a member of one of these names.
                let is_wrapped = ["", "result", "content", "text", "message"].contains(&name);
                match embedded(text) {
                    Some(json) => self.value(name, context, &json),
                    None if is_wrapped || text.contains('\n') => self.prose(context, text),
                    None => self.add(name, context, value.clone()),
                }
            }
            Value::String(_) => self.add(name, context, value.clone()),
            _ if value.is_i64() => self.add(name, context, value.clone()),
            _ => {}
        }
    }

    fn prose(&mut self, context: &[String], text: &str) {
        let forms = [
            // `Commit: 'f00'`, `id=7`, `**Task ID**: t-1`
            regex!(
                r#"(?<name>(?:[A-Za-z_]+ )?[A-Za-z_]+)['"*]* ?[:=]\** *['"`]?(?<value>[^\s'"`,;()\]}*](?:[^\n'"`,;()\]}*]*[^\s'"`,;()\]}*.])?)"#
            ),
            // `branch 'main'`
            regex!(r#"(?<name>[A-Za-z_]+) ['"`](?<value>[^\n'"`]+)['"`]"#),
            // `with ID 7`
            regex!(r"(?<name>(?i-u:id|handle|token|key|hash|number)):? (?<value>[A-Za-z0-9_-]+)"),
            // `#7`, and any word with digits in it that is long enough to be an id
            regex!(r"(?:#|[\s\[(]|^)(?<value>[A-Za-z0-9_-]*[0-9][A-Za-z0-9_-]*)"),
        ];
        let text = head(text, MAX_TEXT);
        for found in forms.iter().flat_map(|form| form.captures_iter(text).take(MAX_ITEMS * 2)) {
            let [name, value] =
                ["name", "value"].map(|group| found.name(group).map_or("", |part| part.as_str()));
            let is_numbered = found.get_match().as_str().starts_with(['#', '[']);
            if !name.is_empty() || value.len() >= 6 || is_numbered {
                self.add(if name.is_empty() { "id" } else { name }, context, value.into());
            }
        }
        for line in text.lines().take(MAX_ITEMS) {
            let item = line.trim_start_matches([' ', '\t', '*', '-', '•']).trim_end();
            if item.split(' ').count() <= 3 && !item.ends_with(':') {
                self.add("", context, item.into());
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn offered(result: Value) -> Vec<String> {
        let told =
            |candidate: Candidate| format!("{}={}", candidate.name.join("_"), candidate.value);
        in_result("t", &result).into_iter().map(told).collect()
    }

    #[test]
    fn values_are_found_in_json_and_in_prose() {
        for (text, due) in [
            (r#"{"items":[{"itemId":7}]}"#, "item_id=7"),
            (r#"{"files":{"a.txt":3}}"#, r#"file="a.txt""#),
            ("Commit: 'f00d'\nAuthor: x", r#"commit="f00d""#),
            ("Created branch 'next' from it", r#"branch="next""#),
            ("Saved with ID 12.", r#"id="12""#),
            ("Opened #4", r#"id="4""#),
            ("**Task ID**: t-1", r#"task_id="t-1""#),
            ("[{'name': 'stock'}]", r#"name="stock""#),
            ("Stored as 9c55-0d6e.", r#"id="9c55-0d6e""#),
            ("* main\n  next", r#"="main""#),
        ] {
            for result in [
                json!({"content": [{"type": "text", "text": text}]}),
                json!({"content": [], "structuredContent": {"result": text}}),
            ] {
                assert!(offered(result.clone()).contains(&due.to_owned()), "{:?}", offered(result));
            }
        }
    }

    #[test]
    fn what_is_taken_from_an_answer() {
        let taken = |data: Value| offered(json!({"structuredContent": {"name": data}})).len();
        let numbers = |count: usize| Vec::from_iter(0..count);
        let in_short_lists = |count| taken(json!(Vec::from_iter(numbers(count).chunks(11))));
        assert_eq!([120, 121].map(in_short_lists), [120, 120]);
        assert_eq!([200, 201].map(|bytes| taken(json!("a".repeat(bytes)))), [1, 0]);
        assert_eq!([12, 13].map(|items| taken(json!(numbers(items)))), [12, 12]);
        let is_read_to_its_end = |bytes: usize| {
            let text = " ".repeat(bytes - 2) + "#7";
            offered(json!({"content": [{"type": "text", "text": text}]}))
                .contains(&r#"id="7""#.to_owned())
        };
        assert_eq!([8 << 10, (8 << 10) + 1].map(is_read_to_its_end), [true, false]);
    }
}
