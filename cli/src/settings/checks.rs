//! The calls in `hallmark.toml`: its examples, and its declared checks.

use hallmark_benchkit::{VendorCall, VendorCheck};
use hallmark_evidence::parse_document;
use serde_json::{Value, json};

use super::document::{Node, Read};

const CALL: [&str; 8] =
    ["tool", "arguments", "fails", "contains", "matches", "data", "max_bytes", "save"];

fn text(table: &Node, name: &str) -> Read<String> {
    let missing = || table.error(format!("this `{}` needs a `{name}`", table.name));
    let node = table.get(name).ok_or_else(missing)?;
    let text: String = node.parse()?;
    if text.trim().is_empty() { Err(node.fails("is empty")) } else { Ok(text) }
}

/// TOML has no `null`, so a string may spell the JSON out.
fn json(node: &Node) -> Read<Value> {
    match node.value.as_str().filter(|text| text.trim_start().starts_with(['{', '['])) {
        Some(text) => {
            parse_document(text.as_bytes()).map_err(|cause| node.fails(format!("is {cause}")))
        }
        None => Ok(node.value.clone()),
    }
}

fn arguments(table: &Node) -> Read<Value> {
    let Some(node) = table.get("arguments") else { return Ok(json!({})) };
    let mistyped = || node.fails("must be a table, or the text of a JSON object");
    Some(json(&node)?).filter(Value::is_object).ok_or_else(mistyped)
}

pub fn only(table: &Node, known: &[&str]) -> Read<()> {
    let stray = table.members()?.into_iter().find(|node| !known.contains(&node.name.as_str()));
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
            calls.items().iter().map(|one| call(one, &CALL)).collect::<Read<_>>()?
        }
        None => vec![call(table, &[&["name", "call"], CALL.as_slice()].concat())?],
    };
    Ok(VendorCheck { name: text(table, "name")?, calls })
}

fn call(table: &Node, known: &[&str]) -> Read<VendorCall> {
    only(table, known)?;
    Ok(VendorCall {
        tool: text(table, "tool")?,
        arguments: arguments(table)?.to_string(),
        fails: table.at("fails").parse::<Option<bool>>()?.unwrap_or(false),
        contains: table.at("contains").words()?,
        matches: table.get("matches").map(pattern).transpose()?,
        data: table.get("data").map(|node| json(&node).map(|it| it.to_string())).transpose()?,
        max_bytes: table.at("max_bytes").parse()?,
        save: table.at("save").members()?.into_iter().map(saved).collect::<Read<_>>()?,
    })
}

fn pattern(node: Node) -> Read<String> {
    let Err(cause) = regex::Regex::new(node.parse()?) else { return node.parse() };
    let cause = cause.to_string();
    Err(node.fails(format!("is no regular expression: {}", cause.lines().last().unwrap_or(""))))
}

fn saved(node: Node) -> Read<(String, String)> {
    match node.parse::<String>()? {
        pointer if pointer.is_empty() || pointer.starts_with('/') => Ok((node.name, pointer)),
        _ => Err(node.fails("must be a JSON pointer, such as /id")),
    }
}
