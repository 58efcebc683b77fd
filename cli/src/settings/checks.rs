//! The calls in `hallmark.toml`: its examples, and its declared checks.

use hallmark_benchkit::{VendorCall, VendorCheck};
use serde_json::{Value, json};

use super::document::{Node, Read};

const CALL: [&str; 7] = ["tool", "arguments", "fails", "contains", "matches", "data", "save"];

fn text(table: &Node, name: &str) -> Read<String> {
    let node = table
        .get(name)
        .ok_or_else(|| table.error(format!("this `{}` needs a `{name}`", table.name)))?;
    let text = Some(node.text()?.to_owned()).filter(|text| !text.trim().is_empty());
    text.ok_or_else(|| node.error(format!("`{name}` is empty")))
}

fn arguments(table: &Node) -> Read<Value> {
    let Some(node) = table.get("arguments") else { return Ok(json!({})) };
    Some(node.json()?)
        .filter(Value::is_object)
        .ok_or_else(|| node.error("`arguments` must be a table, or the text of a JSON object"))
}

fn only(table: &Node, known: &[&str]) -> Read<()> {
    let stray = table.members()?.iter().find(|node| !known.contains(&node.name.as_str()));
    stray.map_or(Ok(()), |node| Err(node.unknown(known)))
}

pub fn example(table: &Node) -> Read<(String, Value)> {
    only(table, &["tool", "arguments"])?;
    Ok((text(table, "tool")?, arguments(table)?))
}

/// A check of one call may hold that call's keys itself.
pub fn check(table: &Node) -> Read<VendorCheck> {
    let calls = match table.get("call") {
        Some(calls) => {
            only(table, &["name", "call"])?;
            calls
                .items()
                .iter()
                .map(|one| only(one, &CALL).and_then(|()| call(one)))
                .collect::<Read<_>>()?
        }
        None => only(table, &[&["name", "call"], CALL.as_slice()].concat())
            .and_then(|()| Ok(vec![call(table)?]))?,
    };
    Ok(VendorCheck { name: text(table, "name")?, calls })
}

fn call(table: &Node) -> Read<VendorCall> {
    let mut call = VendorCall::default();
    (call.tool, call.arguments) = (text(table, "tool")?, arguments(table)?.to_string());
    for node in table.members()? {
        match node.name.as_str() {
            "fails" => call.fails = node.truth()?,
            "contains" => call.contains = node.words()?,
            "matches" => {
                let pattern = node.text()?;
                regex::Regex::new(pattern).map_err(|cause| {
                    node.error(format!(
                        "`matches` is no regular expression: {}",
                        cause.to_string().lines().next_back().unwrap_or_default()
                    ))
                })?;
                call.matches = Some(pattern.to_owned());
            }
            "data" => call.data = Some(node.json()?.to_string()),
            "save" => {
                for saved in node.members()? {
                    let pointer = Some(saved.text()?)
                        .filter(|pointer| pointer.is_empty() || pointer.starts_with('/'));
                    let pointer = pointer.ok_or_else(|| {
                        saved.error(format!("`{}` must be a JSON pointer, such as /id", saved.name))
                    })?;
                    call.save.insert(saved.name.clone(), pointer.to_owned());
                }
            }
            _ => {}
        }
    }
    Ok(call)
}
