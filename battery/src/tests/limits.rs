//! Both sides of each limit on what a server may send, and on what a card keeps of it.

use hallmark_client::watch::{History, ObservedFault, SentStep, Watch};
use hallmark_client::{Request, Revision, Session, SessionError};
use hallmark_core::Fault;
use hallmark_core::rules::CRASH_OR_FREEZE;
use hallmark_runner::Call;
use hallmark_scorecard::PastFailure;

use super::fake::{in_session, with_driver};
use super::*;
use crate::checks::state::facts::Facts;
use crate::checks::state::reads::Read;

/// U10's verdict on a server whose tool list has `page(number)` for each of its `pages`.
fn listed(
    pages: usize,
    page: impl Fn(usize) -> Vec<Value> + Send + Sync + 'static,
) -> CheckVerdict {
    let certifier = options().only("U10").timeout(Duration::from_secs(60));
    let ran = run(certifier, json!([]), move |turn| {
        let cursor = turn.message["params"]["cursor"].as_str().map_or(Ok(0), str::parse);
        match cursor.ok().filter(|_| turn.is("tools/list")) {
            Some(number) if number + 1 == pages => Act::Result(json!({"tools": page(number)})),
            Some(number) => {
                Act::Result(json!({"tools": page(number), "nextCursor": (number + 1).to_string()}))
            }
            None => Act::Usual,
        }
    });
    ran.check("U10").verdict
}

fn described(number: usize, bytes: usize) -> Value {
    json!({"name": format!("t{number}"), "description": "a".repeat(bytes), "inputSchema": {"type": "object"}})
}

#[test]
fn a_list() {
    let many = |count| listed(1, move |_| (0..count).map(|number| described(number, 1)).collect());
    let large = |bytes| listed(4, move |number| vec![described(number, bytes)]);
    let long = |pages| listed(pages, |number| vec![described(number, 1)]);
    assert_eq!([long(1_000), many(10_000), large((2 << 20) - 200)], [CheckVerdict::Pass; 3]);
    assert_eq!([long(1_001), many(10_001), large(2 << 20)], [CheckVerdict::Untestable; 3]);
}

#[test]
fn the_schemas_that_apply_to_one_value() {
    let compiles = |count: usize| {
        hallmark_core::schema::compile(&json!({"allOf": vec![json!({}); count - 1]}), false).is_ok()
    };
    assert_eq!([compiles(10_000), compiles(10_001)], [true, false]);
}

#[test]
fn the_definitions_on_a_card() {
    let are_kept = |bytes: usize| {
        let tool = described(0, bytes - described(0, 0).to_string().len());
        let certifier = options().only("U11").timeout(Duration::from_secs(60));
        run(certifier, json!([tool]), |_| Act::Usual).draft.tools.is_some()
    };
    assert_eq!([are_kept(4 << 20), are_kept((4 << 20) + 1)], [true, false]);
}

#[test]
fn a_findings_answer() {
    let ran = only("U13", |turn| match turn.text() {
        Some(_) => Act::Result(text(&format!("Error: {}", "a".repeat(4 << 10)))),
        None => Act::Usual,
    });
    let answer = ran.finding("U13:t").answer.as_ref().unwrap();
    assert!(
        answer.contains("more bytes") && ((4 << 10)..(4 << 10) + 40).contains(&answer.len()),
        "{}",
        answer.len()
    );
}

#[test]
fn past_failures() {
    let kept = |count: usize, bytes: usize| {
        let failure = |number| PastFailure {
            check: format!("U{number}"),
            rule: String::new(),
            calls: vec!["a".repeat(bytes)],
        };
        hallmark_runner::past::bounded((0..count).map(failure)).len()
    };
    assert_eq!([kept(33, 1), kept(1, 1 << 20), kept(1, (1 << 20) + 1)], [32, 1, 0]);
}

fn call() -> Request {
    Request::call("t", &json!({"text": ""}))
}

#[test]
fn references_in_a_row() {
    let compiles = |count: usize| {
        let link = |number: usize| {
            if number < count {
                json!({"$ref": format!("#/$defs/{}", number + 1)})
            } else {
                json!({})
            }
        };
        let mut schema = link(0);
        schema["$defs"] = (1..=count).map(|number| (number.to_string(), link(number))).collect();
        let compile = move || hallmark_core::schema::compile(&schema, false).is_ok();
        std::thread::Builder::new()
            .stack_size(hallmark_runner::threads::STACK)
            .spawn(compile)
            .unwrap()
            .join()
            .unwrap()
    };
    assert_eq!([compiles(500), compiles(501)], [true, false]);
}

#[test]
fn lines_that_answer_nothing() {
    let floods = |count| {
        let (lost, _) = in_session(
            move || Act::DieSaying(vec![json!("noise"); count], String::new()),
            |session| session.ask(call()),
        );
        matches!(lost.unwrap_err(), SessionError::ServerLost { how, .. } if how.contains("floods stdout"))
    };
    assert_eq!([floods(9_999), floods(10_000)], [false, true]);
}

#[test]
fn input_that_is_left_unread() {
    let is_answered = |unread| {
        in_session(move || Act::Ping(unread), |session| session.ask(call()))
            .1
            .iter()
            .any(|sent| sent["id"] == "own")
    };
    assert_eq!([is_answered(2 << 20), is_answered((2 << 20) + 1)], [true, false]);
}

#[test]
fn rounds_of_asking_for_input() {
    let (reply, sent) = in_session(
        || Act::Result(json!({"resultType": "input_required"})),
        |session| session.ask(call()),
    );
    assert!(reply.unwrap().wants_input());
    assert_eq!(sent.iter().filter(|sent| sent["method"] == "tools/call").count(), 4);
}

#[test]
fn a_findings_requests_message_and_stderr() {
    let completed = |lines: usize, bytes: usize, more: usize| {
        let fault = Fault {
            requests: vec!["a".repeat(bytes); lines],
            ..Fault::new(&CRASH_OR_FREEZE, "m".repeat(600 + more))
        };
        let dies = move || Act::DieSaying(Vec::new(), "e".repeat(1_500 + more));
        in_session(dies, |session| {
            session.ask(call()).map_err(|_| session.with_evidence(fault, &[])).unwrap_err()
        })
        .0
    };
    let (within, past) = (completed(40, 6_553, 0), completed(41, 6_554, 1));
    assert_eq!((within.requests, within.message), (vec!["a".repeat(6_553); 40], "m".repeat(600)));
    assert_eq!(past.requests, vec!["a".repeat(6_553) + "… (1 more bytes)"; 40]);
    assert_eq!(
        past.message,
        "m".repeat(600) + "… (1 more bytes) (after 1 more requests, which are not shown)"
    );
    assert_eq!([within.stderr.len(), past.stderr.len()], [1_500; 2]);
}

#[test]
fn a_findings_subject_and_places_and_a_checks_evidence() {
    let named = |length: usize| {
        let name = "t".repeat(length);
        let ran = run(options(), json!([safe_tool(&name), safe_tool(&name)]), |_| Act::Usual);
        let findings = ran.draft.checks.iter().flat_map(|check| &check.findings);
        let names = findings.flat_map(|finding| finding.places.iter().chain([&finding.subject]));
        Vec::from_iter(
            names.filter_map(|name| name.strip_prefix(&"t".repeat(256))).map(str::to_owned),
        )
    };
    for (names, rest) in [(named(256), ""), (named(257), "… (1 more bytes)")] {
        assert!(!names.is_empty() && names.iter().all(|found| found == rest), "{names:?}");
    }
    let schema =
        json!({"type": "object", "$ref": format!("https://host.invalid/{}", "a".repeat(2_000))});
    let tool = json!({"name": "t", "inputSchema": schema, "annotations": {"readOnlyHint": true, "openWorldHint": false}});
    let ran = run(options().only("U13"), json!([tool]), |_| Act::Usual);
    assert_eq!(ran.check("U13:t").evidence.find('…'), Some(2_000));
}

#[test]
fn causes_that_are_watched_for() {
    let observed = |number: usize| ObservedFault {
        earlier: Vec::new(),
        fault: Fault::new(&CRASH_OR_FREEZE, "").about(number.to_string()),
        revision: Revision::Nov2025,
        script: Vec::new(),
        starts: 1,
    };
    let mut watch = Watch::default();
    watch.merge(Watch { observed_faults: (0..65).map(observed).collect(), ..Watch::default() });
    assert_eq!(watch.observed_faults.len(), 64);
}

#[test]
fn requests_that_are_played_again() {
    let kept = |count, bytes| {
        let mut history = History::default();
        (0..count)
            .for_each(|_| history.push(SentStep { step: call().into(), text: "a".repeat(bytes) }));
        history.since(0).len()
    };
    assert_eq!([kept(2_001, 1), kept(4, 1 << 20), kept(4, (1 << 20) + 1)], [2_000, 4, 3]);
}

#[test]
fn crashes_in_one_check() {
    let ran = only("U13", |turn| if turn.is("tools/call") { Act::Die } else { Act::Usual });
    assert_eq!(ran.check("U13:t").calls.as_ref().unwrap().made, 4);
}

#[test]
fn one_freeze_ends_a_check_as_four_crashes_do() {
    let losses = |is_a_freeze: bool| {
        with_driver(|driver| {
            (1..10).find(|_| {
                let lost =
                    || SessionError::ServerLost { how: "is lost".into(), timed: is_a_freeze };
                driver.test(|_| Err::<(), _>(lost())).unwrap();
                driver.should_stop()
            })
        })
    };
    assert_eq!([true, false].map(losses), [Some(1), Some(4)]);
}

/// What `interaction` gives on a server that answers its one call with an id, in a line of `bytes`.
fn answered_in<T>(bytes: usize, interaction: impl FnOnce(&mut Session) -> T) -> T {
    let answer = |padding: usize| {
        let result = json!({"content": [], "structuredContent": {"id": 7}, "_meta": {"a": " ".repeat(padding)}});
        move || Act::Result(result.clone())
    };
    let (least, _) = in_session(answer(0), |session| session.ask(call()).unwrap().text.len());
    in_session(answer(bytes - least), interaction).0
}

#[test]
fn an_answer_that_gives_values() {
    let given = |bytes| {
        answered_in(bytes, |session| {
            let call = Call::new("t", json!({"text": ""}));
            let reply = call.play(session).unwrap();
            [session.candidates("t", &reply).len(), call.ids().len()]
        })
    };
    assert_eq!([256 << 10, (256 << 10) + 1].map(given), [[1, 1], [0, 0]]);
}

#[test]
fn an_answer_that_shows_state() {
    let read = Read { source: "t".into(), request: call() };
    let shows =
        |bytes| answered_in(bytes, |session| read.see(session).unwrap()) != Facts::default();
    assert_eq!([1 << 20, (1 << 20) + 1].map(shows), [true, false]);
}

#[test]
fn prompts_that_are_asked_for_without_their_arguments() {
    let asked = |count: usize| {
        let prompt = |number| json!({"name": format!("p{number}"), "arguments": [{"name": "a", "required": true}]});
        let certifier = options().only("U5").timeout(Duration::from_secs(60));
        let ran = run(certifier, json!([]), move |turn| match turn.message["method"].as_str() {
            Some("initialize") => Act::Result(
                json!({"protocolVersion": "2025-11-25", "capabilities": {"prompts": {}}, "serverInfo": {"name": "s", "version": "1"}}),
            ),
            Some("prompts/list") => {
                Act::Result(json!({"prompts": Vec::from_iter((0..count).map(prompt))}))
            }
            _ => Act::Usual,
        });
        let is_asked_for = |number: &usize| {
            ran.sent.iter().any(|sent| sent["params"]["name"] == format!("p{number}"))
        };
        (0..count).filter(is_asked_for).count()
    };
    assert_eq!([20, 21].map(asked), [20, 20]);
}

#[test]
fn items_that_are_fetched() {
    let ran = only("U10", |turn| match turn.message["method"].as_str() {
        Some("initialize") => Act::Result(
            json!({"protocolVersion": "2025-11-25", "capabilities": {"tools": {}, "resources": {}}, "serverInfo": {"name": "s", "version": "1"}}),
        ),
        Some("resources/list") => Act::Result(
            json!({"resources": Vec::from_iter((0..21).map(|number| json!({"name": "r", "uri": format!("r:{number}")})))}),
        ),
        Some("resources/read") => Act::Result(json!({"contents": []})),
        _ => Act::Usual,
    });
    assert!(ran.check("U10").evidence.contains("20 of 20 requests"), "{:?}", ran.check("U10"));
}

#[test]
fn calls_that_are_pipelined() {
    let pipelined = |tools: usize, bytes: usize| {
        let tools = (0..tools).map(|number| safe_tool(&format!("t{number}"))).collect();
        let answer = move |turn: &Turn| {
            turn.text().map_or(Act::Usual, |_| Act::Result(text(&"a".repeat(bytes))))
        };
        let ran = run(options().only("U15").timeout(Duration::from_secs(5)), tools, answer);
        ran.check("U15").evidence.split(' ').next().unwrap().parse::<usize>().unwrap()
    };
    // Each tool is called with its two likely inputs.
    assert_eq!([5, 6, 7].map(|tools| pipelined(tools, 1)), [10, 12, 12]);
    assert_eq!([(64 << 10) - 100, 64 << 10].map(|bytes| pipelined(1, bytes)), [2, 0]);
}

#[test]
fn entries_of_scratch_that_are_looked_at() {
    let directory = tempfile::tempdir().unwrap();
    (0..20_001)
        .for_each(|number| std::fs::write(directory.path().join(number.to_string()), "").unwrap());
    assert_eq!(hallmark_host::scratch::visible(directory.path()).len(), 20_000);
}
