//! Servers that do what the specification allows and few others do, each beside one that goes too far.

use super::protocol::modern;
use super::*;

fn greeting(revision: &str, capabilities: Value) -> Act {
    let info = json!({"name": "fake", "version": "1"});
    Act::Result(
        json!({"protocolVersion": revision, "capabilities": capabilities, "serverInfo": info}),
    )
}

#[test]
fn a_listed_resource_may_be_refused_once_its_form_has_been_declined() {
    let refusing = |asks: bool| {
        only("U10", move |turn| {
            let read = turn.so_far.iter().rfind(|sent| sent["method"] == "resources/read");
            let refusal = read.map(|read| json!({"jsonrpc": "2.0", "id": read["id"], "error": {"code": -32602, "message": "no"}}));
            let form = json!({"message": "May I?", "requestedSchema": {"type": "object", "properties": {}}});
            match turn.message["method"].as_str() {
                Some("initialize") => greeting("2025-11-25", json!({"tools": {}, "resources": {}})),
                Some("resources/list") => {
                    Act::Result(json!({"resources": [{"uri": "a://b", "name": "b"}]}))
                }
                Some("resources/templates/list") => Act::Result(json!({"resourceTemplates": []})),
                Some("resources/read") if asks => Act::Lines(vec![
                    json!({"jsonrpc": "2.0", "id": "form", "method": "elicitation/create", "params": form}),
                ]),
                Some("resources/read") | None => Act::Lines(Vec::from_iter(refusal)),
                _ => Act::Usual,
            }
        })
    };
    assert_eq!(refusing(true).findings(), NOTHING);
    assert_eq!(refusing(false).findings(), ["U10 listed-not-served"]);
}

#[test]
fn a_read_that_repeats_a_renewed_id_shows_no_change() {
    let mut status = safe_tool("get_status");
    status["inputSchema"] =
        json!({"type": "object", "properties": {"id": {"type": "string"}}, "required": ["id"]});
    let ran = run(options().only("U16"), json!([safe_tool("find"), status]), |turn| {
        let params = &turn.message["params"];
        let new = format!("req-{:04}-{:08}", turn.start, turn.so_far.len());
        match (params["name"].as_str(), params["arguments"]["id"].as_str()) {
            (Some("find"), _) => Act::Result(text(&json!({"id": new}).to_string())),
            (Some("get_status"), Some(id)) => Act::Result(text(&json!({"id": id}).to_string())),
            _ => Act::Usual,
        }
    });
    assert_eq!((ran.findings(), ran.check("U16").verdict), (vec![], CheckVerdict::Pass));
}

#[test]
fn a_draft_07_tuple_needs_no_dialect_before_2025_11_25() {
    let mut tool = safe_tool("t");
    tool["inputSchema"]["properties"]["at"] =
        json!({"type": "array", "items": [{"type": "number"}, {"type": "number"}]});
    let of = |revision: &'static str| {
        run(options().only("U2").only("U13"), json!([tool]), move |turn| {
            match turn.is("initialize") {
                true => greeting(revision, json!({"tools": {}})),
                false => Act::Usual,
            }
        })
    };
    let old = of("2025-06-18");
    assert_eq!((old.findings(), old.check("U13:t").verdict), (vec![], CheckVerdict::Pass));
    assert_eq!(of("2025-11-25").check("U2").verdict, CheckVerdict::Fail);
}

#[test]
fn a_modern_tool_list_may_change_with_time_and_not_with_a_request() {
    let varying = |describe: fn(&Turn) -> String| {
        one_tool(move |turn| match modern(turn) {
            Act::Result(mut list) if turn.is("tools/list") => {
                list["tools"][0]["description"] = describe(turn).into();
                Act::Result(list)
            }
            other => other,
        })
    };
    let by_time = varying(|_| format!("It is {:?}.", std::time::SystemTime::now()));
    assert_eq!(verdict(&by_time), Verdict::Certified(Qualifier::Local), "{:?}", by_time.findings());
    let by_request = varying(|turn| {
        format!("Called: {}.", turn.so_far.iter().any(|sent| sent["method"] == "tools/call"))
    });
    assert_eq!(
        (by_request.findings(), verdict(&by_request)),
        (vec!["U12 tool-list-changed".into()], Verdict::Failed)
    );
}

#[test]
fn a_tool_may_hand_out_a_token_only_in_the_member_that_it_declares_a_password() {
    let issuing = |declared: &str, also: &'static str| {
        let mut tool = safe_tool("new_token");
        tool["outputSchema"] = json!({"type": "object", "properties": {declared: {"type": "string", "format": "password"}}});
        let ran = run(options().only("U4").only("U13"), json!([tool]), move |turn| {
            let data = json!({"token": format!("ghp_{}", "aB3dE6gH9".repeat(4)), "note": format!("ghp_{}", also.repeat(4))});
            let result =
                json!({"content": text(&data.to_string())["content"], "structuredContent": data});
            if turn.message["params"]["name"] == "new_token" {
                Act::Result(result)
            } else {
                Act::Usual
            }
        });
        ran.findings()
    };
    assert_eq!(issuing("token", ""), NOTHING);
    assert_eq!([issuing("note", ""), issuing("token", "zY7xW5vU2")], [["U4 key-material"]; 2]);
}

#[test]
fn a_required_member_may_be_described_in_another_branch() {
    let with = |keyword: &str, value: Value| {
        let mut tool = safe_tool("t");
        tool["inputSchema"][keyword] = value;
        run(options().only("U2"), json!([tool]), |_| Act::Usual).findings()
    };
    assert_eq!(with("anyOf", json!([{"required": ["text"]}])), NOTHING);
    assert_eq!(with("required", json!(["other"])), ["U2 required-not-declared"]);
}
