use hallmark_client::step::Message;
use hallmark_client::tracker::{Item, RequestTracker};
use hallmark_client::{Anomaly, Request, Revision, Step, forms};
use hallmark_generate::{Inputs, Setting, seeded_runner};
use proptest::strategy::{Strategy, ValueTree};
use serde_json::{Value, json};

use crate::tests::vectors;

/// What `lines` amount to after `steps` were sent: the ids answered, and the anomalies.
fn read(steps: &[Step], lines: &[&str]) -> (Vec<u64>, Vec<Anomaly>) {
    let mut tracker = RequestTracker::new(Revision::Nov2025);
    steps.iter().for_each(|step| drop(tracker.enter(step, "")));
    let (mut answered, mut anomalies) = (Vec::new(), Vec::new());
    for reading in lines.iter().map(|line| tracker.read(line)) {
        answered.extend(
            reading.items.iter().filter_map(|item| {
                if let Item::Answer { id, .. } = item { Some(*id) } else { None }
            }),
        );
        anomalies.extend(reading.anomalies);
    }
    (answered, anomalies)
}

const FIRST: &str = r#"{"jsonrpc":"2.0","id":1,"result":{}}"#;
const NO_ID: &str = r#"{"jsonrpc":"2.0","id":null,"error":{"code":-32700,"message":"x"}}"#;

fn ping() -> Step {
    Request::bare("ping").into()
}

#[test]
fn answers_may_come_in_any_order_among_notifications() {
    let lines = [
        r#"{"jsonrpc":"2.0","id":2,"result":{}}"#,
        r#"{"jsonrpc":"2.0","method":"notifications/message","params":{"level":"info","data":1}}"#,
        FIRST,
    ];
    assert_eq!(read(&[ping(), ping()], &lines), (vec![2, 1], vec![]));
}

#[test]
fn an_error_without_an_id_is_in_order_unless_it_can_only_be_for_a_notification() {
    let notification =
        Step::of([Message::Notification { method: "notifications/x", params: None }]);
    assert_eq!(read(&[Step::of([Message::Malformed(b"x".into())])], &[NO_ID]).1, []);
    assert_eq!(read(&[ping()], &[NO_ID]).1, []);
    assert_eq!(read(&[notification], &[NO_ID]).1, [Anomaly::AnswerToNotification]);
}

#[test]
fn an_answer_that_is_also_logged_on_stdout_is_noise_and_no_second_answer() {
    assert_eq!(
        read(&[ping()], &[&format!("sending {FIRST}"), FIRST]),
        (vec![1], vec![Anomaly::Noise])
    );
}

#[test]
fn broken_json_bad_base64_and_bad_notifications_are_each_named() {
    let call: Step = Request::call("t", &json!({})).into();
    let anomalies = |line: &str| read(std::slice::from_ref(&call), &[line]).1;
    let image = |data: &str| {
        json!({"jsonrpc": "2.0", "id": 1, "result": {"content": [{"type": "image", "mimeType": "a/b", "data": data}]}}).to_string()
    };
    assert_eq!(anomalies(&image("aGk=")), []);
    assert!(matches!(
        anomalies(&image("data:a/b;base64,aGk="))[..],
        [Anomaly::MalformedResult { .. }]
    ));
    assert!(matches!(
        anomalies(r#"{"jsonrpc":"2.0","id":1,"result":{"a":NaN}}"#)[..],
        [Anomaly::BrokenJson(_)]
    ));
    assert!(matches!(
        anomalies(r#"{"jsonrpc":"2.0","method":"notifications/progress","params":{"progress":1}}"#)
            [..],
        [Anomaly::MalformedMessage(_)]
    ));
}

#[test]
fn an_answer_to_no_request_has_a_wrong_id() {
    assert!(matches!(read(&[], &[FIRST]).1[..], [Anomaly::WrongId(_)]));
}

/// Where Hallmark knowingly accepts what the official schema refuses, and why.
const DIVERGENCES: [(Place, &str); 2] = [
    (
        |pointer, value| pointer.contains("Schema/properties/") && value.is_boolean(),
        "`true` is a legal JSON Schema, so U11 only warns of it",
    ),
    (
        |pointer, value| {
            pointer.starts_with("/capabilities/") && (value.is_null() || value.is_f64())
        },
        "the schema of 2026-07-28 has no null and no fractions inside free-form settings, though they are JSON",
    ),
];

type Place = fn(&str, &Value) -> bool;

/// `value` with one part removed, or replaced by a value of another type, and where.
fn damaged(value: &Value, pointer: &str, whole: &Value, all: &mut Vec<(String, Value)>) {
    for other in [Value::Null, json!(true), json!(-1), json!(0.5), json!("x"), json!([]), json!({})]
    {
        let mut copy = whole.clone();
        *copy.pointer_mut(pointer).unwrap() = other;
        all.push((pointer.to_owned(), copy));
    }
    for (name, member) in value.as_object().into_iter().flatten() {
        let mut copy = whole.clone();
        copy.pointer_mut(pointer).unwrap().as_object_mut().unwrap().remove(name);
        all.push((pointer.to_owned(), copy));
        damaged(
            member,
            &format!("{pointer}/{}", name.replace('~', "~0").replace('/', "~1")),
            whole,
            all,
        );
    }
    if let Some(first) = value.get(0) {
        damaged(first, &format!("{pointer}/0"), whole, all);
    }
}

#[test]
#[ignore = "needs the official schemas in ../shared/vectors/mcp-schema"]
fn our_judgement_of_results_agrees_with_the_official_schemas() {
    let results = [
        ("initialize", "InitializeResult"),
        ("server/discover", "DiscoverResult"),
        ("ping", "EmptyResult"),
        ("tools/list", "ListToolsResult"),
        ("tools/call", "CallToolResult"),
        ("resources/list", "ListResourcesResult"),
        ("resources/templates/list", "ListResourceTemplatesResult"),
        ("resources/read", "ReadResourceResult"),
        ("prompts/list", "ListPromptsResult"),
        ("prompts/get", "GetPromptResult"),
    ];
    let (mut valid, mut invalid, mut diverged) = (0, 0, 0);
    for (name, official) in vectors::read("mcp-schema") {
        let revision = Revision::named(&name).unwrap();
        for (method, definition) in results
            .into_iter()
            .filter(|(_, definition)| official.to_string().contains(&format!("\"{definition}\":")))
        {
            let judge = vectors::validator(&official, definition);
            let inputs =
                Inputs::new(&vectors::definition(&official, definition), Setting::default())
                    .unwrap();
            let mut runner = seeded_runner(1);
            let mut samples = inputs.plain(runner.rng());
            samples.extend(
                (0..10)
                    .map(|_| inputs.valid(&[]).new_tree(&mut runner).unwrap().current().arguments),
            );
            for mut sample in samples {
                // The schema says only "a string"; the text of the specification names the values.
                sample["resultType"] = json!("complete");
                let mut cases = vec![(String::new(), sample.clone())];
                damaged(&sample, "", &sample, &mut cases);
                for (pointer, case) in
                    cases.into_iter().filter(|(_, case)| case["resultType"] != "x")
                {
                    let (ours, theirs) =
                        (forms::result_problem(method, &case, revision), judge.is_valid(&case));
                    let known = ours.is_none()
                        && DIVERGENCES
                            .iter()
                            .any(|(place, _)| place(&pointer, case.pointer(&pointer).unwrap()));
                    assert!(
                        ours.is_none() == theirs || known,
                        "{revision} {method} at {pointer}: {ours:?} for {case}"
                    );
                    *if ours.is_none() != theirs {
                        &mut diverged
                    } else if theirs {
                        &mut valid
                    } else {
                        &mut invalid
                    } += 1;
                }
            }
        }
    }
    println!("agreed on {valid} valid and {invalid} invalid results; {diverged} known divergences");
    assert!(valid > 10_000 && invalid > 10_000);
}

#[test]
#[ignore = "needs the official schemas in ../shared/vectors/mcp-schema"]
fn our_judgement_of_envelopes_agrees_with_the_official_schemas() {
    for (name, official) in vectors::read("mcp-schema") {
        let (revision, judge) =
            (Revision::named(&name).unwrap(), vectors::validator(&official, "JSONRPCMessage"));
        for sample in [
            json!({"jsonrpc": "2.0", "id": 1, "result": {"resultType": "complete"}}),
            json!({"jsonrpc": "2.0", "id": 1, "error": {"code": 1, "message": "m", "data": 1}}),
            json!({"jsonrpc": "2.0", "method": "m", "params": {}}),
        ] {
            let mut cases = vec![(String::new(), sample.clone())];
            damaged(&sample, "", &sample, &mut cases);
            // Ids are judged by the ledger against what was sent, and results by the test above.
            let in_scope = |case: &Value| {
                case.is_object()
                    && case["id"] == sample["id"]
                    && (!case["result"].is_object() || case["result"] == sample["result"])
            };
            for (_, case) in cases.iter().filter(|(_, case)| in_scope(case)) {
                assert_eq!(
                    forms::envelope_problem(case, revision).is_none(),
                    judge.is_valid(case),
                    "{revision}: {case}"
                );
            }
        }
    }
}
