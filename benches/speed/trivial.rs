//! A server that costs next to nothing, so that a client's own cost shows.

use std::fs::OpenOptions;
use std::io::{BufRead, Write, stdin, stdout};
use std::time::Duration;

use serde_json::{Value, json};

use crate::Outcome;

/// It is followed by the number of tools, the milliseconds that a call takes, and a file, to which
/// it adds a byte for each call.
pub const COMMAND: &str = "trivial-server";

fn tool(name: &str, is_read_only: bool) -> Value {
    let schema = |name: &str| json!({"type": "object", "properties": {name: {"type": "integer", "minimum": 0, "maximum": 1_000_000}}, "required": [name]});
    json!({
        "name": name,
        "description": "Doubles a whole number.",
        "inputSchema": schema("number"),
        "outputSchema": json!({"type": "object", "properties": {"double": {"type": "integer"}}, "required": ["double"]}),
        "annotations": {"readOnlyHint": is_read_only, "openWorldHint": false},
    })
}

fn call(params: &Value, tools: usize) -> Option<Value> {
    params
        .get("name")?
        .as_str()?
        .strip_prefix("get_double_")?
        .parse()
        .ok()
        .filter(|number: &usize| *number < tools)?;
    let number = params.pointer("/arguments/number").and_then(Value::as_f64);
    Some(match number.filter(|number| number.fract() == 0.0 && (0.0..=1e6).contains(number)) {
        Some(number) => {
            let data = json!({"double": 2 * number as u64});
            json!({"content": [{"type": "text", "text": data.to_string()}], "structuredContent": data})
        }
        None => {
            json!({"content": [{"type": "text", "text": "number must be from 0 to 1000000"}], "isError": true})
        }
    })
}

pub fn serve(arguments: &[String]) -> Outcome {
    let [tools, delay, tally] = arguments else { return Err("it takes three arguments".into()) };
    let (tools, delay): (usize, _) = (tools.parse()?, Duration::from_millis(delay.parse()?));
    let mut tally = OpenOptions::new().create(true).append(true).open(tally)?;
    // Every other one may write, as far as a client can tell.
    let all = (0..tools).map(|number| tool(&format!("get_double_{number}"), number % 2 == 0));
    let list = json!({"tools": Vec::from_iter(all)}).to_string();
    let error =
        |code: i32, message: &str| ("error", json!({"code": code, "message": message}).to_string());
    for line in stdin().lock().split(b'\n') {
        let request: Value = serde_json::from_slice(&line?).unwrap_or_default();
        let Some(id) = request.get("id").filter(|id| id.is_string() || id.is_number()) else {
            continue;
        };
        let params = request.get("params").unwrap_or(&Value::Null);
        let (member, body) = match request.get("method").and_then(Value::as_str) {
            Some("initialize") => (
                "result",
                json!({"protocolVersion": "2025-11-25", "capabilities": {"tools": {}}, "serverInfo": {"name": "trivial", "version": "1"}}).to_string(),
            ),
            Some("ping") => ("result", "{}".into()),
            Some("tools/list") if params.get("cursor").is_some() => {
                error(-32602, "there is one page")
            }
            Some("tools/list") => ("result", list.clone()),
            Some("tools/call") => {
                std::thread::sleep(delay);
                tally.write_all(b".")?;
                call(params, tools).map_or_else(
                    || error(-32602, "there is no such tool"),
                    |result| ("result", result.to_string()),
                )
            }
            Some(_) => error(-32601, "there is no such method"),
            None => continue,
        };
        stdout().write_all(
            format!("{{\"jsonrpc\":\"2.0\",\"id\":{id},\"{member}\":{body}}}\n").as_bytes(),
        )?;
    }
    Ok(())
}
