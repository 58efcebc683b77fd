//! Whole runs against servers that misbehave in ways which need a script.

mod fake;

use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::Duration;

use hallmark_benchkit::{CheckVerdict, Determinism, Hook, Qualifier, Severity, Verdict};
use serde_json::{Value, json};

use crate::vectors;
use fake::{Act, Ran, TIMEOUT, Turn, options, run, safe_tool, text, tool};

const NOTHING: [&str; 0] = [];

fn one_tool(script: impl Fn(&Turn) -> Act + Send + Sync + 'static) -> Ran {
    run(options(), json!([safe_tool("t")]), script)
}

fn only(check: &str, script: impl Fn(&Turn) -> Act + Send + Sync + 'static) -> Ran {
    run(options().only(check), json!([safe_tool("t")]), script)
}

fn verdict(ran: &Ran) -> Verdict {
    Verdict::of(&ran.draft.checks, Qualifier::Local)
}

fn texts(requests: &[String]) -> Vec<Value> {
    requests
        .iter()
        .map(|line| line.parse::<Value>().unwrap()["params"]["arguments"]["text"].clone())
        .collect()
}

#[test]
fn a_correct_server_is_certified() {
    let ran = one_tool(|_| Act::Usual);
    assert_eq!((ran.findings(), verdict(&ran)), (vec![], Verdict::Certified(Qualifier::Local)));
    assert_eq!(ran.check("U3").verdict, CheckVerdict::Na);
}

#[test]
fn each_check_reports_the_crash_that_is_its_own_and_no_other_does() {
    type Trigger = fn(&Turn) -> bool;
    let cases: [(&str, Trigger); 14] = [
        ("U6", |turn| turn.message["id"] == 0),
        ("U6", |turn| turn.is("initialize") && turn.message.get("params").is_none()),
        ("U10", |turn| turn.is("tools/list") && turn.message.get("params").is_none()),
        ("U13:t", |turn| turn.message["params"]["_meta"].get("progressToken").is_some()),
        ("U13:t", |turn| {
            turn.message["params"]["arguments"].as_object().is_some_and(|all| all.len() > 1)
        }),
        ("U2", |turn| turn.message["params"]["protocolVersion"] == "2024-11-05"),
        ("U5", |turn| turn.is("tools/call") && turn.message["params"].get("arguments").is_none()),
        ("U6", |turn| turn.message == "unreadable"),
        ("U6", |turn| turn.message.is_array()),
        ("U6", |turn| turn.is("server/discover")),
        ("U10", |turn| turn.is("tools/list")),
        ("U13:t", |turn| turn.text().is_some_and(|text| text.len() > 100_000)),
        ("U14:t", |turn| turn.message["params"]["arguments"]["text"].is_number()),
        ("U15", |turn| turn.is("notifications/cancelled")),
    ];
    for (check, dies) in cases {
        let ran = one_tool(move |turn| if dies(turn) { Act::Die } else { Act::Usual });
        assert_eq!(ran.findings(), [format!("{check} crash-or-freeze")]);
        assert_eq!(verdict(&ran), Verdict::Failed);
    }
}

#[test]
fn a_freeze_is_shrunk_like_a_crash() {
    let ran = only("U13", |turn| {
        if turn.text().is_some_and(|text| text.contains('\0')) {
            Act::Busy(Duration::from_secs(600))
        } else {
            Act::Usual
        }
    });
    assert_eq!(ran.findings(), ["U13:t crash-or-freeze"]);
    let shrunk = texts(&ran.finding("U13:t").requests);
    assert!(shrunk.len() == 1 && shrunk[0].as_str().unwrap().contains('\0'), "{shrunk:?}");
}

#[test]
fn a_call_that_outlasts_the_timeout_but_not_its_confirmation_is_no_finding() {
    let strict = options().only("U13").strict(true);
    let ran = run(strict, json!([safe_tool("t")]), |turn| {
        if turn.text() == Some("a\0b") { Act::Busy(TIMEOUT * 5 / 4) } else { Act::Usual }
    });
    assert_eq!((ran.findings(), ran.check("U13:t").verdict), (vec![], CheckVerdict::Pass));
}

#[test]
fn a_crash_that_needs_an_earlier_call_is_shrunk_to_the_two_calls() {
    let ran = only("U13", |turn| {
        let primed =
            turn.so_far.iter().any(|earlier| earlier["params"]["arguments"]["text"] == "null");
        if primed && turn.text().is_some_and(|text| text.contains('😀')) {
            Act::Die
        } else {
            Act::Usual
        }
    });
    let finding = ran.finding("U13:t");
    assert_eq!(
        (finding.severity, texts(&finding.requests)),
        (Severity::Error, vec![json!("null"), json!("😀")])
    );
    assert!(finding.reproduced.is_some_and(|tally| tally.times == tally.attempts));
}

#[test]
fn a_crash_that_never_recurs_is_a_warning_even_when_strict() {
    let deaths = AtomicUsize::new(0);
    let ran = run(options().only("U13").strict(true), json!([safe_tool("t")]), move |turn| {
        if turn.text() == Some("null") && deaths.fetch_add(1, Ordering::Relaxed) == 0 {
            Act::Die
        } else {
            Act::Usual
        }
    });
    let finding = ran.finding("U13:t");
    assert_eq!((finding.severity, finding.reproduced.unwrap().times), (Severity::Warning, 0));
}

#[test]
fn a_crash_that_recurs_sometimes_is_an_error_with_its_count_and_an_honest_hook() {
    let turns = AtomicUsize::new(0);
    let ran = only("U13", move |turn| {
        if turn.text() == Some("null") && turns.fetch_add(1, Ordering::Relaxed).is_multiple_of(3) {
            Act::Die
        } else {
            Act::Usual
        }
    });
    let (check, tally) = (ran.check("U13:t"), ran.finding("U13:t").reproduced.unwrap());
    assert!(
        check.verdict == CheckVerdict::Fail && (1..tally.attempts).contains(&tally.times),
        "{tally:?}"
    );
    assert!(matches!(
        check.hook,
        Some(Hook::Battery { determinism_class: Determinism::NonDeterministic, .. })
    ));
}

#[test]
fn a_tool_that_always_fails_is_untestable_with_its_error_and_a_remedy() {
    let ran = one_tool(|turn| {
        if turn.is("tools/call") {
            Act::Result(
                json!({"content": [{"type": "text", "text": "API key missing"}], "isError": true}),
            )
        } else {
            Act::Usual
        }
    });
    assert_eq!((ran.findings(), verdict(&ran)), (vec![], Verdict::Incomplete));
    assert!(
        ["U13:t", "U14:t", "U19"]
            .iter()
            .all(|id| ran.check(id).verdict == CheckVerdict::Untestable)
    );
    let evidence = &ran.check("U13:t").evidence;
    assert!(evidence.contains("API key missing") && evidence.contains("--env"), "{evidence}");
}

#[test]
fn errors_that_pose_as_successes_do_not_count_as_coverage() {
    let ran = one_tool(|turn| {
        if turn.text().is_some() { Act::Result(text("Error: no database")) } else { Act::Usual }
    });
    assert_eq!(
        (ran.check("U13:t").verdict, verdict(&ran)),
        (CheckVerdict::Untestable, Verdict::Incomplete)
    );
}

#[test]
fn an_example_gets_a_tool_past_its_gate() {
    let gate = |turn: &Turn| {
        if turn.text().is_some_and(|text| text != "sesame") {
            Act::Result(json!({"content": [], "isError": true}))
        } else {
            Act::Usual
        }
    };
    assert_eq!(verdict(&one_tool(gate)), Verdict::Incomplete);
    let ran = run(options().example("t", json!({"text": "sesame"})), json!([safe_tool("t")]), gate);
    assert_eq!(verdict(&ran), Verdict::Certified(Qualifier::Local));
}

#[test]
fn the_policy_holds_over_the_whole_run_even_while_findings_are_confirmed() {
    let open = json!({"readOnlyHint": true});
    let tools = json!([
        safe_tool("safe"),
        safe_tool("denied"),
        tool("writes", json!({})),
        tool("allowed", json!({})),
        tool("open", open),
        safe_tool("twin"),
        tool("twin", json!({}))
    ]);
    let ran = run(
        options().allow_tool("allow*").allow_tool("denied").deny_tool("den?ed"),
        tools,
        |turn| match turn.message["params"]["name"] == "open" {
            true => Act::Lines(vec![
                json!("noise"),
                json!({"jsonrpc": "2.0", "id": turn.message["id"], "error": {"code": -32603, "message": "x"}}),
            ]),
            false => Act::Usual,
        },
    );
    assert_eq!([ran.calls("denied"), ran.calls("writes"), ran.calls("twin")], [0; 3]);
    assert!(
        ran.calls("safe") > 20 && ran.calls("allowed") > 20 && (1..=5).contains(&ran.calls("open"))
    );
    assert!(["U9", "U13:open"].iter().all(|id| ran.check(id).verdict == CheckVerdict::Fail));
    assert!(
        ["U13:denied", "U13:writes", "U14:open"]
            .iter()
            .all(|id| ran.check(id).verdict == CheckVerdict::Na)
    );
}

#[test]
fn a_narrowed_run_never_certifies_and_a_watching_check_still_gets_its_traffic() {
    let noisy = |turn: &Turn| match turn.text().is_some_and(|text| text.contains('é')) {
        true => Act::Lines(vec![
            json!({"level": "info"}),
            json!({"jsonrpc": "2.0", "id": turn.message["id"], "result": text("fine")}),
        ]),
        false => Act::Usual,
    };
    assert_eq!(verdict(&only("U6", noisy)), Verdict::Incomplete);
    let ran = only("U9", noisy);
    assert_eq!(ran.draft.open.planned_checks, ["U9", "U19"]);
    assert_eq!(texts(&ran.finding("U9").requests), ["é"]);
}

#[test]
fn a_check_sends_the_same_alone_as_in_a_whole_run() {
    let calls = |ran: &Ran| -> Vec<Value> {
        ran.sent
            .iter()
            .filter(|message| message["params"]["name"] == "t")
            .map(|message| message["params"].clone())
            .collect()
    };
    let (alone, whole) = (calls(&only("U13:t", |_| Act::Usual)), calls(&one_tool(|_| Act::Usual)));
    assert!(alone.len() > 20 && whole.windows(alone.len()).any(|part| part == alone));
}

#[test]
fn a_servers_own_requests_are_answered() {
    let ran = one_tool(|turn| match turn.is("notifications/initialized") {
        true => Act::Lines(
            ["roots/list", "elicitation/create", "other"]
                .map(|method| json!({"jsonrpc": "2.0", "id": method, "method": method}))
                .into(),
        ),
        false => Act::Usual,
    });
    let answer = |id: &str| ran.sent.iter().find(|message| message["id"] == id).unwrap();
    assert!(
        answer("roots/list")["result"]["roots"][0]["uri"].as_str().unwrap().contains("/hallmark-")
    );
    assert_eq!(
        (&answer("elicitation/create")["result"]["action"], &answer("other")["error"]["code"]),
        (&json!("decline"), &json!(-32601))
    );
    assert_eq!(ran.findings(), NOTHING);
}

/// A server of 2026-07-28 alone, whose tool asks for the client's roots before it answers.
fn modern(turn: &Turn) -> Act {
    let complete = |mut result: Value| {
        (result["resultType"], result["ttlMs"], result["cacheScope"]) =
            (json!("complete"), json!(0), json!("public"));
        Act::Result(result)
    };
    let params = &turn.message["params"];
    match params["_meta"]["io.modelcontextprotocol/protocolVersion"].as_str() {
        None if turn.is("initialize") && turn.so_far.len() == 1 => Act::Die,
        None => Act::Lines(vec![]),
        Some("2026-07-28") if turn.is("server/discover") => {
            complete(json!({"supportedVersions": ["2026-07-28"], "capabilities": {"tools": {}}}))
        }
        Some("2026-07-28") if turn.is("tools/list") => complete(json!({"tools": [safe_tool("t")]})),
        Some("2026-07-28")
            if params["requestState"] == "s"
                && params["inputResponses"]["r"]["roots"].is_array() =>
        {
            complete(text("fine"))
        }
        Some("2026-07-28") if turn.text().is_some() => Act::Result(
            json!({"resultType": "input_required", "requestState": "s", "inputRequests": {"r": {"method": "roots/list"}}}),
        ),
        Some("2026-07-28") => Act::Usual,
        Some(_) => Act::Lines(vec![
            json!({"jsonrpc": "2.0", "id": turn.message["id"], "error": {"code": -32022, "message": "no"}}),
        ]),
    }
}

#[test]
fn a_modern_only_server_that_asks_for_input_is_certified() {
    let ran = one_tool(modern);
    assert_eq!((ran.findings(), verdict(&ran)), (vec![], Verdict::Certified(Qualifier::Local)));
    assert_eq!(ran.draft.open.protocol_revisions, ["2026-07-28"]);
}

#[test]
fn a_server_that_ignores_what_it_does_not_know_is_not_taken_for_frozen() {
    let ran = one_tool(|turn| {
        if ["initialize", "tools/list", "tools/call"].iter().any(|known| turn.is(known)) {
            Act::Usual
        } else {
            Act::Lines(vec![])
        }
    });
    assert_eq!(ran.findings(), ["U6 ping-refused", "U6 unknown-method-code"]);
}

#[test]
fn a_tool_list_may_change_only_with_notice() {
    let varying = |announce: bool| {
        one_tool(move |turn| {
            let mut varied = safe_tool("t");
            varied["description"] = json!(format!("Start {}.", turn.start));
            let notice = announce
                .then(|| json!({"jsonrpc": "2.0", "method": "notifications/tools/list_changed"}));
            let list =
                json!({"jsonrpc": "2.0", "id": turn.message["id"], "result": {"tools": [varied]}});
            if turn.is("tools/list") {
                Act::Lines(notice.into_iter().chain([list]).collect())
            } else {
                Act::Usual
            }
        })
    };
    assert_eq!(varying(false).findings(), ["U12 tool-list-changed"]);
    assert_eq!(varying(true).findings(), NOTHING);
}

#[test]
fn answers_that_vary_by_themselves_are_not_taken_for_crossed() {
    let turns = AtomicUsize::new(0);
    let ran = only("U15", move |turn| {
        if turn.text().is_some() {
            Act::Result(text(
                ["heads", "tails", "heads"][turns.fetch_add(1, Ordering::Relaxed) % 3],
            ))
        } else {
            Act::Usual
        }
    });
    assert_eq!(ran.findings(), NOTHING);
}

#[test]
#[ignore = "needs the official schemas in ../shared/vectors/mcp-schema"]
fn every_well_meant_message_of_a_run_fits_the_official_schema() {
    for (revision, official) in vectors::read("mcp-schema") {
        let greeting = json!({"protocolVersion": revision, "capabilities": {"tools": {}, "prompts": {}, "resources": {}}, "serverInfo": {"name": "fake", "version": "1"}});
        let is_modern = revision == "2026-07-28";
        let asks = ["ping", "roots/list", "sampling/createMessage", "elicitation/create"]
            .map(|method| json!({"jsonrpc": "2.0", "id": method, "method": method}));
        let mut narrowed = options().protocol(&revision);
        for check in ["U2", "U10", "U13", "U14", "U15"] {
            narrowed = narrowed.only(check);
        }
        let ran = run(narrowed, json!([safe_tool("t")]), move |turn| match turn.message["method"]
            .as_str()
        {
            _ if is_modern => modern(turn),
            Some("initialize") => Act::Result(greeting.clone()),
            Some("notifications/initialized") => Act::Lines(asks.to_vec()),
            Some("resources/list") => {
                Act::Result(json!({"resources": [{"uri": "a://b", "name": "b"}]}))
            }
            Some("prompts/list") => Act::Result(
                json!({"prompts": [{"name": "p", "arguments": [{"name": "a", "required": true}]}]}),
            ),
            _ => Act::Usual,
        });
        let [envelope, request, notification, result] =
            ["JSONRPCMessage", "ClientRequest", "ClientNotification", "ClientResult"]
                .map(|name| vectors::validator(&official, name));
        for message in &ran.sent {
            let (kind, part) = match (message.get("method"), message.get("id")) {
                (Some(_), Some(_)) => (&request, message),
                (Some(_), None) => (&notification, message),
                _ => (&result, &message["result"]),
            };
            assert!(envelope.is_valid(message) && kind.is_valid(part), "{revision}: {message}");
        }
        println!("{revision}: {} messages fit", ran.sent.len());
        assert!(ran.sent.len() > 100);
    }
}

#[test]
fn an_answer_that_comes_late_is_still_judged() {
    let ran = only("U13", |turn| match turn.text() {
        Some("null") => Act::Late(TIMEOUT * 5 / 4, json!({"code": -32603, "message": "x"})),
        _ => Act::Usual,
    });
    assert_eq!(ran.findings(), ["U13:t internal-error"]);
    assert!(ran.check("U13:t").evidence.contains("1 timeout did not recur"));
}

#[test]
fn a_crash_on_a_tool_list_after_a_call_is_found() {
    let ran = one_tool(|turn| {
        let called =
            turn.so_far.iter().any(|earlier| earlier["params"]["arguments"]["text"] == "null");
        if called && turn.is("tools/list") { Act::Die } else { Act::Usual }
    });
    assert_eq!(
        (ran.findings(), verdict(&ran)),
        (vec!["U12 crash-or-freeze".into()], Verdict::Failed)
    );
}

#[test]
fn an_error_that_a_quota_leaves_unconfirmed_does_not_certify() {
    let ran = run(options(), json!([tool("t", json!({"readOnlyHint": true}))]), |turn| {
        let calls = turn.so_far.iter().filter(|earlier| earlier["params"]["name"] == "t").count();
        if calls == 2 && turn.text().is_some() { Act::Die } else { Act::Usual }
    });
    assert_eq!((verdict(&ran), ran.calls("t")), (Verdict::Failed, 5));
    let ran = run(
        options().example("t", json!({"text": "x"})),
        json!([tool("t", json!({"readOnlyHint": true}))]),
        |turn| {
            let calls =
                turn.so_far.iter().filter(|earlier| earlier["params"]["name"] == "t").count();
            if calls == 3 && turn.text().is_some() { Act::Die } else { Act::Usual }
        },
    );
    assert_eq!((verdict(&ran), ran.calls("t")), (Verdict::Incomplete, 5));
}

#[test]
fn a_tool_that_succeeds_only_at_an_edge_is_testable_for_invalid_input_too() {
    let ran = one_tool(|turn| match turn.text() {
        Some(text) if !text.is_empty() => Act::Result(json!({"content": [], "isError": true})),
        _ => Act::Usual,
    });
    assert_eq!(verdict(&ran), Verdict::Certified(Qualifier::Local));
}

#[test]
fn an_example_must_succeed_and_outweighs_how_its_answer_reads() {
    let with_example = |for_it: Value, for_others: Value| {
        let answer =
            move |text| Act::Result(if text == "x" { &for_it } else { &for_others }.clone());
        run(options().example("t", json!({"text": "x"})), json!([safe_tool("t")]), move |turn| {
            turn.text().map_or(Act::Usual, |text| answer(text.to_owned()))
        })
    };
    let failed = with_example(json!({"content": [], "isError": true}), text("fine"));
    assert!(
        verdict(&failed) == Verdict::Incomplete
            && failed.check("U13:t").evidence.contains("example should succeed")
    );
    let logged = with_example(text("Error: disk full"), text("Error: disk full"));
    assert_eq!(verdict(&logged), Verdict::Certified(Qualifier::Local));
}

#[test]
fn a_tool_without_parameters_must_survive_absent_arguments() {
    let mut bare = safe_tool("t");
    bare["inputSchema"] = json!({"type": "object"});
    let ran = run(options(), json!([bare]), |turn| match turn.message["params"].get("arguments") {
        _ if turn.message["params"]["name"] != "t" => Act::Usual,
        Some(_) => Act::Result(text("fine")),
        None => Act::Die,
    });
    assert_eq!(ran.findings(), ["U5 crash-or-freeze"]);
}

#[test]
fn the_order_of_a_set_is_no_change_of_the_tool_list() {
    let ran = one_tool(|turn| {
        let mut varied = safe_tool("t");
        varied["inputSchema"]["properties"]["mode"] =
            json!({"enum": if turn.start.is_multiple_of(2) { ["a", "b"] } else { ["b", "a"] }});
        if turn.is("tools/list") { Act::Result(json!({"tools": [varied]})) } else { Act::Usual }
    });
    assert!(ran.check("U12").findings.is_empty());
}
