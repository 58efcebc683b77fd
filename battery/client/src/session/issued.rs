//! Credentials that a tool is there to hand out. Its output schema says so with `"format": "password"`.

use std::collections::BTreeMap;
use std::sync::{Mutex, PoisonError};

use hallmark_core::json::{items_at, members_at};
use serde_json::Value;

/// For each such tool, the names that lead to each such member of its structured content.
#[derive(Default)]
pub struct Issuers(Mutex<BTreeMap<String, Vec<Vec<String>>>>);

fn password_members(schema: &Value) -> Vec<Vec<String>> {
    let (mut open, mut found) = (vec![(Vec::new(), schema)], Vec::new());
    while let Some((names, schema)) = open.pop() {
        open.extend(
            members_at(schema, "properties")
                .map(|(name, inner)| ([&names[..], std::slice::from_ref(name)].concat(), inner)),
        );
        found.extend(schema.get("format").filter(|format| *format == "password").map(|_| names));
    }
    found
}

impl Issuers {
    /// `page` is a result of `tools/list`.
    pub fn learn(&self, page: &Value) {
        let issuers = items_at(page, "tools").iter().filter_map(|tool| {
            let members =
                Some(password_members(tool.get("outputSchema")?)).filter(|all| !all.is_empty())?;
            Some((tool.get("name")?.as_str()?.to_owned(), members))
        });
        self.0.lock().unwrap_or_else(PoisonError::into_inner).extend(issuers);
    }

    /// The credentials in `answer`, which is from `tool`.
    pub fn issued_in<'a>(&self, answer: &'a Value, tool: &str) -> Vec<&'a str> {
        let issuers = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        let members = issuers.get(tool).into_iter().flatten();
        let value = |names: &Vec<String>| {
            names
                .iter()
                .try_fold(answer.pointer("/result/structuredContent")?, Value::get)?
                .as_str()
        };
        members.filter_map(value).collect()
    }
}
