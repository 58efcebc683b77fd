//! Which faults become findings, and how small they get.

use super::*;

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
fn a_slow_crash_is_shrunk_as_patiently_as_it_was_found() {
    let ran = only("U13", |turn| match turn.text() {
        Some("a\0b") => Act::Busy(TIMEOUT * 5 / 4),
        Some(text) if text.contains('😀') => Act::DieLate(TIMEOUT * 5 / 4),
        _ => Act::Usual,
    });
    assert_eq!(texts(&ran.finding("U13:t").requests), [json!("😀")]);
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
fn what_never_recurs_is_a_warning_even_when_strict_unless_it_is_an_exit() {
    for (act, due) in
        [((|_| Act::Die) as fn(&Turn) -> Act, Severity::Error), (internal_error, Severity::Warning)]
    {
        let times = AtomicUsize::new(0);
        let ran = run(options().only("U13").strict(true), json!([safe_tool("t")]), move |turn| {
            let is_due = turn.text() == Some("null") && times.fetch_add(1, Ordering::Relaxed) == 0;
            if is_due { act(turn) } else { Act::Usual }
        });
        let finding = ran.finding("U13:t");
        assert_eq!((finding.severity, finding.reproduced.unwrap().times), (due, 0));
    }
}

fn internal_error(turn: &Turn) -> Act {
    let error = json!({"code": -32603, "message": "x"});
    Act::Lines(vec![json!({"jsonrpc": "2.0", "id": turn.message["id"], "error": error})])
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
            if calls == 3 && turn.text().is_some() { internal_error(turn) } else { Act::Usual }
        },
    );
    assert_eq!((ran.check("U13:t").verdict, ran.calls("t")), (CheckVerdict::Untestable, 5));
}
