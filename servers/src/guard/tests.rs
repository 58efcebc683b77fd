use std::io::{Cursor, Read};

use serde_json::{Value, json};

use super::schema::{count, list, object, record, string, time, with};
use super::*;

/// Echoes the members that it can read, and panics when asked to. A `wait` is set aside until the
/// next `echo` if its `n` is 1, and panics there if it is 2.
#[derive(Default)]
struct Echo(Vec<std::sync::mpsc::Sender<()>>);

impl ToolServer for Echo {
    const INSTRUCTIONS: &'static str = "";
    const CODES: &'static [&'static str] = &["ANY"];

    fn name(&self) -> &'static str {
        "echo"
    }

    fn tools(&self) -> Vec<Tool> {
        let names = with(list(with(string(), "maxLength", 60)), "maxItems", 2);
        let input = object([
            ("n", count()),
            ("inner?", object([("names", names), ("at?", time())])),
            ("signed?", record()),
        ]);
        ["echo", "panic", "wait"]
            .map(|name| Tool {
                name,
                description: "",
                effect: Effect::Reads,
                input: input.clone(),
                data: record(),
            })
            .into()
    }

    fn call(&mut self, tool: &'static str, arguments: Unscreened) -> Called {
        assert_ne!(tool, "panic");
        if tool == "wait" {
            let ((release, released), n) =
                (std::sync::mpsc::channel(), arguments.members["n"].clone());
            self.0.extend((n == 1).then_some(release));
            return Called::Later(Box::new(move || {
                assert!(released.recv().is_err() && n != 2);
                Outcome { result: Ok(n), receipt_id: Some("r".into()) }
            }));
        }
        self.0.clear();
        let read = |arguments: Arguments| {
            Ok(json!([
                arguments.get::<u64>("n")?,
                arguments.get::<Value>("inner")?,
                arguments.raw("signed")
            ]))
        };
        let result = arguments.screen().and_then(read).map_err(|Rejection { flaw, path, problem }| json!({"flaw": format!("{flaw:?} {path}"), "problem": problem}));
        let receipt_id = result.is_err().then(|| "r".into());
        Called::Now(Outcome { result, receipt_id })
    }
}

/// All that the server writes for `input`.
fn raw(input: Vec<u8>) -> Vec<Value> {
    let (mut reader, writer) = std::io::pipe().unwrap();
    let server = std::thread::spawn(|| serve(Echo::default(), Cursor::new(input), writer).unwrap());
    let mut output = String::new();
    reader.read_to_string(&mut output).unwrap();
    server.join().unwrap();
    output.lines().map(|line| line.parse().unwrap()).collect()
}

fn initialize(revision: &str) -> String {
    let params = json!({"protocolVersion": revision, "capabilities": {}, "clientInfo": {"name": "t", "version": "1"}});
    json!({"jsonrpc": "2.0", "id": 0, "method": "initialize", "params": params}).to_string()
}

/// The answers to `lines`, after a handshake. The server must still answer a ping after them.
fn answers(revision: &str, lines: &[&[u8]]) -> Vec<Value> {
    let ping = br#"{"jsonrpc":"2.0","id":"last","method":"ping"}"#;
    let mut all = raw([&[initialize(revision).as_bytes()], lines, &[ping]].concat().join(&b'\n'));
    assert_eq!(all.remove(0)["result"]["protocolVersion"], revision);
    assert_eq!(all.pop().unwrap(), json!({"jsonrpc": "2.0", "id": "last", "result": {}}));
    all
}

fn errors(lines: &[&[u8]]) -> Value {
    answers("2025-11-25", lines)
        .iter()
        .map(|answer| json!([answer["id"], answer["error"]["code"]]))
        .collect()
}

fn request(tool: &str, arguments: &Value) -> String {
    json!({"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": {"name": tool, "arguments": arguments}}).to_string()
}

fn call(arguments: Value) -> Value {
    let result =
        answers("2025-11-25", &[request("echo", &arguments).as_bytes()])[0]["result"].take();
    let envelope = &result["structuredContent"];
    assert_eq!(result["content"][0]["text"].as_str().unwrap().parse::<Value>().unwrap(), *envelope);
    assert_eq!(result["isError"], envelope["ok"] == false);
    envelope.clone()
}

fn flaw(arguments: Value) -> Value {
    call(arguments)["refusal"]["flaw"].take()
}

#[test]
fn every_malformed_request_is_answered_with_its_id_if_it_has_one() {
    let deep = format!(r#"{{"params":{}{},"id":9}}"#, "[".repeat(100_000), "]".repeat(100_000));
    let cases: [(&[u8], Value); 14] = [
        (b"not json", json!([null, -32700])),
        (br#"{"jsonrpc":"2.0","id":1,"method":"#, json!([1, -32700])),
        (b"{\"jsonrpc\":\"2.0\",\"method\":\"p\xFF\",\"id\":\"two\"}", json!(["two", -32700])),
        (
            br#"{"jsonrpc":"2.0","method":"ping","params":{"a":"\ud800"},"id":3}"#,
            json!([3, -32700]),
        ),
        (br#"{"jsonrpc":"2.0","id":4,"method":"ping","params":{"a":1,"a":2}}"#, json!([4, -32700])),
        (deep.as_bytes(), json!([9, -32700])),
        (b"7", json!([null, -32600])),
        (b"[]", json!([null, -32600])),
        (br#"{"jsonrpc":"1.0","id":5,"method":"ping"}"#, json!([5, -32600])),
        (br#"{"jsonrpc":"2.0","id":1.5,"method":"ping"}"#, json!([1.5, -32600])),
        (br#"{"jsonrpc":"2.0","id":6,"method":"ping","params":7}"#, json!([6, -32602])),
        (
            br#"{"jsonrpc":"2.0","id":7,"method":"tools/call","params":{"name":[]}}"#,
            json!([7, -32602]),
        ),
        (
            br#"{"jsonrpc":"2.0","id":8,"method":"tools/list","params":{"cursor":"x"}}"#,
            json!([8, -32602]),
        ),
        (br#"{"jsonrpc":"2.0","id":10,"method":"nothing"}"#, json!([10, -32601])),
    ];
    let (lines, due): (Vec<&[u8]>, Vec<Value>) = cases.into_iter().unzip();
    assert_eq!(errors(&lines), json!(due));
}

#[test]
fn blank_lines_notifications_and_responses_get_no_answer_even_before_the_opening() {
    let strays =
        "\r\n{\"jsonrpc\":\"2.0\",\"id\":1,\"result\":{}}\n{\"jsonrpc\":\"2.0\",\"method\":\"x\"}";
    assert_eq!(errors(&[strays.as_bytes()]), json!([]));
    let all = raw(format!("{strays}\n\u{FEFF}{}\r\n", initialize("2025-06-18")).into());
    assert!(all.len() == 1 && all[0]["result"]["serverInfo"]["name"] == "echo");
}

#[test]
fn a_line_at_the_limit_is_read_and_one_past_it_refused_with_its_id_from_either_end() {
    let padded = |start: &str, end: &str, length: usize| {
        format!("{start}{}{end}", "a".repeat(length - start.len() - end.len()))
    };
    let first = |length| {
        padded(r#"{"id":1,"jsonrpc":"2.0","method":"ping","params":{"a":""#, r#""}}"#, length)
    };
    let last = padded(
        r#"{"method":"ping","params":{"id":0,"a":""#,
        r#""},"jsonrpc":"2.0","id":2}"#,
        12 << 20,
    );
    assert_eq!(
        errors(&[first(4 << 20).as_bytes(), first((4 << 20) + 1).as_bytes(), last.as_bytes()]),
        json!([[1, null], [1, -32600], [2, -32600]])
    );
}

#[test]
fn a_line_is_read_to_127_levels() {
    let nested = |levels: usize| {
        format!(
            r#"{{"jsonrpc":"2.0","id":1,"method":"ping","params":{{"a":{}{}}}}}"#,
            "[".repeat(levels - 2),
            "]".repeat(levels - 2)
        )
    };
    assert_eq!(
        errors(&[nested(127).as_bytes(), nested(128).as_bytes()]),
        json!([[1, null], [1, -32700]])
    );
}

#[test]
fn a_message_is_read_to_150000_values_and_20000_objects() {
    // The message itself has six values, of which two are objects.
    let of = |item: &str, count| {
        format!(
            r#"{{"jsonrpc":"2.0","id":1,"method":"ping","params":{{"a":[{}]}}}}"#,
            vec![item; count].join(",")
        )
    };
    let lines = [of("0", 149_994), of("0", 149_995), of("{}", 19_998), of("{}", 19_999)];
    assert_eq!(
        errors(&lines.each_ref().map(String::as_bytes)),
        json!([[1, null], [1, -32600], [1, null], [1, -32600]])
    );
}

#[test]
fn a_storm_of_garbage_is_answered_only_so_often() {
    assert_eq!(answers("2025-11-25", &[b"garbage".as_slice(); 1_000]).len(), 100);
}

#[test]
fn a_batch_is_served_in_the_one_revision_that_has_them() {
    let batch: &[u8] =
        br#"[{"jsonrpc":"2.0","id":1,"method":"ping"},{"jsonrpc":"2.0","method":"x"},{"id":2}]"#;
    let [served] = <[Value; 1]>::try_from(answers("2025-03-26", &[batch])).unwrap();
    assert!(
        served[0]["result"] == json!({})
            && served[1]["error"]["code"] == -32600
            && served[2].is_null()
    );
    assert_eq!(errors(&[batch]), json!([[1, -32600], [2, -32600]]));
}

#[test]
fn a_panic_is_answered_and_the_server_goes_on() {
    let lines = ["panic", "echo", "absent"].map(|tool| request(tool, &json!({"n": 1})));
    assert_eq!(
        errors(&lines.each_ref().map(String::as_bytes)),
        json!([[1, -32603], [1, null], [1, -32602]])
    );
}

#[test]
fn integers_are_coerced_but_never_in_a_signed_record() {
    for n in [json!(5), json!("5"), json!(5.0)] {
        assert_eq!(
            call(json!({"n": n, "signed": {"n": "5"}})),
            json!({"ok": true, "data": [5, null, {"n": "5"}]})
        );
    }
    for n in [
        json!(true),
        json!(5.5),
        json!("5.5"),
        json!(" 5"),
        json!("-1"),
        json!(1e300),
        json!(1_u64 << 53),
        json!(null),
    ] {
        assert_eq!(flaw(json!({"n": n})), "Invalid $.n", "{n}");
    }
}

#[test]
fn a_rejection_names_the_member_and_size_comes_first() {
    let token = format!("ghp_{}", "aB3dE6gH9".repeat(4));
    for (arguments, due) in [
        (json!({}), "Required $.n"),
        (json!({"n": 1, "m": 1}), "Invalid $.m"),
        (json!({"n": 1, "inner": {}}), "Required $.inner.names"),
        (json!({"n": 1, "inner": {"names": ["a", 7]}}), "Invalid $.inner.names[1]"),
        (
            json!({"n": 1, "inner": {"names": [], "at": "2026-01-01T00:00:00"}}),
            "Invalid $.inner.at",
        ),
        (json!({"inner": {"names": [token, token, token]}}), "Limit $.inner.names"),
        (json!({"inner": {"names": ["é".repeat(61)]}}), "Limit $.inner.names[0]"),
        (json!({"inner": {"names": ["é".repeat(60), token]}}), "KeyMaterial $.inner.names[1]"),
        (json!({"signed": {"a": {&token: 1}}}), "KeyMaterial $.signed.a"),
        (
            json!({"signed": {"signature": json!({"quoted": format!("x\n{token}")}).to_string()}}),
            "KeyMaterial $.signed.signature",
        ),
    ] {
        let answer = call(arguments);
        assert_eq!((&answer["refusal"]["flaw"], &answer["receipt_id"]), (&json!(due), &json!("r")));
        assert!(!answer.to_string().contains(&token));
    }
}

#[test]
fn a_name_in_a_path_is_cut_after_64_characters() {
    for characters in [64, 65] {
        let name = "é".repeat(characters);
        assert_eq!(flaw(json!({"n": 1, name: 1})), format!("Invalid $.{}", "é".repeat(64)));
    }
}

/// The answers to calls that are sent at once, each an id, a tool and its `n`.
fn pipelined(
    revision: &str,
    calls: &[(usize, &str, u64)],
    frame: fn(Vec<Value>) -> Vec<Value>,
) -> Vec<Value> {
    let call = |(id, tool, n): &(usize, &str, u64)| json!({"jsonrpc": "2.0", "id": id, "method": "tools/call", "params": {"name": tool, "arguments": {"n": n}}});
    let lines = frame(calls.iter().map(call).collect()).into_iter().map(|line| line.to_string());
    let lines: Vec<String> = [initialize(revision)].into_iter().chain(lines).collect();
    raw(lines.join("\n").into()).split_off(1)
}

#[test]
fn a_call_that_is_set_aside_lets_the_next_in_and_is_answered_though_the_input_has_ended() {
    let mut answers =
        pipelined("2025-11-25", &[(1, "wait", 1), (2, "wait", 2), (3, "echo", 0)], |lines| lines);
    answers.sort_by_key(|answer| answer["id"].as_u64());
    assert_eq!(
        answers[0]["result"]["structuredContent"],
        json!({"ok": true, "data": 1, "receipt_id": "r"})
    );
    assert_eq!((&answers[1]["error"]["code"], &answers[2]["id"]), (&json!(-32603), &json!(3)));
}

#[test]
fn calls_that_are_set_aside_are_all_answered_past_the_limit_under_one_id_and_in_a_batch() {
    let many: Vec<_> = (0..200).map(|index| (1 + index % 150 / 2, "wait", 0)).collect();
    assert_eq!(pipelined("2025-11-25", &many, |lines| lines).len(), many.len());
    let frame = |lines: Vec<Value>| vec![lines[0].clone(), lines[1..].into()];
    let answers = pipelined("2025-03-26", &[(1, "wait", 0), (2, "wait", 0), (3, "echo", 0)], frame);
    assert_eq!([&answers[0]["id"], &answers[1][0]["id"], &answers[1][1]["id"]], [1, 2, 3]);
}
