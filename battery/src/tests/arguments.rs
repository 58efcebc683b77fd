//! Checks choose the arguments that show what a default would hide.

use super::*;

fn with_members(name: &str, is_read_only: bool, properties: Value, required: &[&str]) -> Value {
    let mut tool = tool(name, json!({"readOnlyHint": is_read_only, "openWorldHint": false}));
    tool["inputSchema"] = json!({"type": "object", "properties": properties, "required": required});
    tool
}

fn named(name: &str) -> Value {
    with_members(name, false, json!({"name": {"type": "string"}}), &["name"])
}

/// The names that this start has been told to create.
fn items(turn: &Turn) -> Vec<Value> {
    let calls = turn.so_far.iter().map(|sent| &sent["params"]);
    calls
        .filter(|call| call["name"] == "create_item")
        .map(|call| call["arguments"]["name"].clone())
        .collect()
}

fn data(value: Value) -> Act {
    Act::Result(text(&value.to_string()))
}

#[test]
fn a_thing_is_looked_for_past_a_lists_default_limit() {
    let limit = json!({"limit": {"type": "integer", "minimum": 1, "maximum": 500}});
    let tools = json!([
        named("create_item"),
        named("delete_item"),
        with_members("list_items", true, limit, &[])
    ]);
    let ran = run(options().allow_tool("*").only("U22"), tools, |turn| {
        let (params, older) =
            (&turn.message["params"], (0..20).map(|number| json!(format!("old {number}"))));
        let limit = params["arguments"]["limit"].as_u64().unwrap_or(20) as usize;
        let rows = older.chain(items(turn)).map(|name| json!({"name": name}));
        match params["name"].as_str() {
            Some("list_items") => data(
                json!({"total": 20 + items(turn).len(), "items": Vec::from_iter(rows.take(limit))}),
            ),
            Some(_) => data(json!({"name": params["arguments"]["name"]})),
            None => Act::Usual,
        }
    });
    assert!(ran.findings().contains(&"U22 deleted-still-there".into()), "{:?}", ran.check("U22"));
}

#[test]
fn a_call_that_is_told_to_wait_is_cancelled_while_it_runs() {
    let wait =
        with_members("wait", true, json!({"duration_ms": {"type": "integer"}}), &["duration_ms"]);
    let ran = run(options().only("U15"), json!([wait]), |turn| {
        match turn.message["params"]["arguments"]["duration_ms"].as_i64() {
            Some(1_000) => Act::Lines(Vec::new()),
            Some(_) => Act::Result(text("done")),
            None => Act::Usual,
        }
    });
    assert!(ran.check("U15").evidence.ends_with(" 1 of a running call"), "{:?}", ran.check("U15"));
}
