use hallmark_client::Anomaly;
use hallmark_client::listing::KINDS;

use crate::checks::prelude::*;

pub const SPEC: CheckSpec = CheckSpec {
    id: "U9",
    name: "wire discipline",
    revision: 2,
    holds: "Stdout, or each HTTP answer, carries only JSON-RPC in UTF-8. Each request gets one answer with its own id, a notification gets none, and results are well formed. Hallmark checks all that it receives in the run. On stdio that includes the answer to an opening request of a protocol revision that the server does not support. The check is `untestable` if a message was too large or too deeply nested to read.",
    rules: &[
        &STDOUT_NOISE,
        &NOT_UTF8,
        &MALFORMED_MESSAGE,
        &MALFORMED_RESULT,
        &WRONG_ID,
        &SECOND_ANSWER,
        &NOTIFICATION_ANSWERED,
        &LONE_SURROGATE,
        &MESSAGE_OVER_LIMIT,
    ],
    tags: &[Tag::Seeded],
    method: Method::Watch { observe, conclude },
};

const STDOUT_NOISE: Rule = Rule {
    name: "stdout-noise",
    clause: "basic/transports, stdio",
    what: "Stdout, or the answer to an HTTP request, carries something that is not one JSON-RPC message: a banner, a log line, an empty line, or JSON with `NaN` in it.",
    fix: "Log to stderr: use `console.error` for `console.log`, or `print(..., file=sys.stderr)`. Write each message in one piece, as strict JSON with no `NaN` or `Infinity`.",
    ..Rule::MUST
};
const NOT_UTF8: Rule = Rule {
    name: "not-utf8",
    clause: "basic/transports",
    what: "A message is not valid UTF-8.",
    fix: "Set stdout's encoding to UTF-8, and send binary data as base64.",
    ..Rule::MUST
};
const MALFORMED_MESSAGE: Rule = Rule {
    name: "malformed-message",
    clause: "basic, Messages",
    what: "A message's envelope breaks JSON-RPC 2.0, a progress or log notification breaks the protocol's schema, or the server sends a request in a revision that has none.",
    fix: "Send `jsonrpc` and exactly one of `method`, `result` and `error`; an error needs an integer `code` and a `message`. In a notification, correct the field that the finding names. From 2026-07-28, send the client no requests.",
    ..Rule::MUST
};
const MALFORMED_RESULT: Rule = Rule {
    name: "malformed-result",
    clause: "schema, the …Result types",
    what: "The result of a call, a read, a prompt or a ping breaks the protocol's schema, or its binary content is not base64.",
    fix: "Send the field that the finding names, with the type that the protocol requires, and encode binary content as base64. Leave out an optional field rather than send `null`.",
    ..Rule::MUST
};
const WRONG_ID: Rule = Rule {
    name: "wrong-id",
    clause: "basic, Responses",
    what: "An answer has an id that no request had, or the id has changed its type, as from `1` to `\"1\"`.",
    fix: "Return the request's id untouched.",
    ..Rule::MUST
};
const SECOND_ANSWER: Rule = Rule {
    name: "second-answer",
    clause: "basic, Responses",
    what: "One request is answered twice.",
    fix: "Return after sending an answer, on the error path too.",
    ..Rule::ERROR
};
const NOTIFICATION_ANSWERED: Rule = Rule {
    name: "notification-answered",
    clause: "basic, Notifications",
    what: "A notification gets an answer.",
    fix: "Send nothing for a message that has no `id`, even if its method is unknown.",
    ..Rule::MUST
};
const LONE_SURROGATE: Rule = Rule {
    name: "lone-surrogate",
    clause: "RFC 8259, section 8.2",
    what: "A string holds half a UTF-16 surrogate pair, and many JSON parsers refuse the whole message for it.",
    fix: "Cut and reverse text by code points, not by UTF-16 units. In JavaScript, slice `Array.from(text)` rather than the string.",
    ..Rule::WARNING
};
const MESSAGE_OVER_LIMIT: Rule = Rule {
    name: "message-over-limit",
    clause: "RFC 8259, section 9",
    what: "A message is too long, is nested too deeply or has too large a number for Hallmark to read. Many clients have such limits too.",
    fix: "Bound the result: put a `maximum` in the input schema, paginate, or return a resource link.",
    ..Rule::WARNING
};

fn observe(observation: &Observation, _: &Secrets) -> Option<Fault> {
    let Observation::Anomaly(anomaly) = observation else { return None };
    Some(match anomaly {
        Anomaly::Noise => {
            Fault::new(&STDOUT_NOISE, "the server writes a line that is no JSON-RPC message")
        }
        Anomaly::BrokenJson(cause) => {
            let hint = "`NaN`, `Infinity` and interleaved writes do that";
            Fault::new(&STDOUT_NOISE, format!("a message is not JSON ({cause}); {hint}"))
        }
        Anomaly::NotUtf8 => Fault::new(&NOT_UTF8, "a message holds bytes that are not UTF-8"),
        Anomaly::LoneSurrogate => {
            Fault::new(&LONE_SURROGATE, "a string holds half a surrogate pair")
        }
        Anomaly::OverLimit(why) => Fault::new(&MESSAGE_OVER_LIMIT, format!("a message {why}")),
        Anomaly::MalformedMessage(problem) => {
            Fault::new(&MALFORMED_MESSAGE, format!("in a message, {problem}"))
        }
        // U2 judges these.
        Anomaly::MalformedResult { method, .. } if gives_definitions(method) => return None,
        Anomaly::MalformedResult { method, problem } => {
            Fault::new(&MALFORMED_RESULT, format!("in the result of {method}, {problem}"))
                .about(format!("{method} {}", place_of(problem)).trim_end())
        }
        Anomaly::WrongId(how) => Fault::new(&WRONG_ID, how),
        Anomaly::SecondAnswer => Fault::new(&SECOND_ANSWER, "a request is answered a second time"),
        Anomaly::AnswerToNotification => {
            Fault::new(&NOTIFICATION_ANSWERED, "a notification is answered")
        }
    })
}

/// The member that a problem is about, without its place in any list.
fn place_of(problem: &str) -> String {
    problem
        .split('`')
        .nth(1)
        .unwrap_or_default()
        .replace(|letter: char| letter.is_ascii_digit(), "")
}

/// Whether `method` is an opening or a list, in whose result the server describes itself.
pub fn gives_definitions(method: &str) -> bool {
    ["initialize", "server/discover"].contains(&method)
        || KINDS.iter().any(|kind| kind.method == method)
}

fn conclude(driver: &mut Driver, traffic: &Traffic) -> Concluded {
    let watch = &traffic.watch;
    driver.confirm_observed(watch, |_| true)?;
    let evidence = format!(
        "checked {} of output over {}, with {}",
        count(watch.lines, "line"),
        count(watch.starts as usize, "start"),
        count(watch.answers, "answer")
    );
    match watch.unread {
        0 => ran(evidence),
        unread => untestable(format!(
            "could not check {} past Hallmark's limits on length, nesting or numbers; {evidence}",
            count(unread, "message")
        )),
    }
}
