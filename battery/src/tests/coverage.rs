//! Which tools are called, and what counts as having exercised one.

use super::*;

#[test]
fn a_correct_server_is_certified() {
    let ran = one_tool(|_| Act::Usual);
    assert_eq!((ran.findings(), verdict(&ran)), (vec![], Verdict::Certified(Qualifier::Local)));
    assert_eq!(ran.check("U3").verdict, CheckVerdict::Na);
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
    // Both begin with the exploration.
    let own = &alone[alone.iter().zip(&whole).take_while(|(one, other)| one == other).count()..];
    assert!(own.len() > 20 && whole.windows(own.len()).any(|part| part == own));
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
fn a_tool_that_drops_its_plainest_call_is_still_testable_for_invalid_input() {
    let ran =
        only(
            "U14",
            |turn| if turn.text() == Some("hello") { Act::Lines(vec![]) } else { Act::Usual },
        );
    assert_eq!(ran.check("U14:t").verdict, CheckVerdict::Pass);
}
