use hallmark_client::step::{Framing, Id};

use crate::checks::prelude::*;

pub const SPEC: CheckSpec = CheckSpec {
    id: "U6",
    name: "process health",
    revision: 1,
    holds: "The server answers `ping` or `server/discover`, refuses an unknown method, and reads a message that is split over two writes or shares one with others. It survives either opening request (`initialize` or `server/discover`), malformed lines, bad UTF-8, a byte order mark, batches and odd JSON-RPC envelopes, though it need not answer what is malformed. On stdio it exits when stdin closes. If the server exited during another check, and no check could reproduce that, it is reported here.",
    rules: &[
        &CRASH_OR_FREEZE,
        &REQUEST_UNANSWERED,
        &PING_REFUSED,
        &UNKNOWN_METHOD_CODE,
        &NO_EXIT_ON_EOF,
    ],
    tags: &[Tag::ReportsOtherExits, Tag::SpoilsServer],
    method: Method::Server(check),
};

const PING_REFUSED: Rule = Rule {
    name: "ping-refused",
    clause: "basic/utilities/ping",
    what: "`ping` gets no result, so a client that checks on the server takes it for dead.",
    fix: "Answer `ping` with an empty result.",
    ..Rule::MUST.as_warning()
};
const UNKNOWN_METHOD_CODE: Rule = Rule {
    name: "unknown-method-code",
    clause: "basic, Error Codes",
    what: "The server does not refuse an unknown method with -32601 (method not found), which is how clients learn what a server lacks.",
    fix: "Answer every request whose method is unknown with -32601.",
    ..Rule::WARNING
};
const NO_EXIT_ON_EOF: Rule = Rule {
    name: "no-exit-on-eof",
    clause: "basic/transports, Shutdown",
    what: "The server keeps running when stdin closes, so it outlives a client that crashes.",
    fix: "Exit when stdin ends. Stop the timers and threads that keep the process alive, or in Node call `process.exit` on stdin's `end` event.",
    recurrence: Recurrence::WhenSlow,
    ..Rule::SHOULD
};

const MALFORMED: [(&str, &[u8]); 15] = [
    ("a line that is not JSON", b"not json"),
    ("an empty line", b""),
    ("truncated JSON", br#"{"jsonrpc":"2.0","id":{id},"method":"#),
    ("bad UTF-8", b"{\"jsonrpc\":\"2.0\",\"id\":{id},\"method\":\"p\xFF\xFEng\"}"),
    ("null", b"null"),
    ("a number", b"7"),
    ("an empty array", b"[]"),
    ("an empty object", b"{}"),
    ("a request with no method", br#"{"jsonrpc":"2.0","id":{id}}"#),
    ("a method that is a number", br#"{"jsonrpc":"2.0","id":{id},"method":7}"#),
    ("another JSON-RPC version", br#"{"jsonrpc":"1.0","id":{id},"method":"ping"}"#),
    ("a null id", br#"{"jsonrpc":"2.0","id":null,"method":"ping"}"#),
    ("an id that is an object", br#"{"jsonrpc":"2.0","id":{},"method":"ping"}"#),
    ("initialize with no params", br#"{"jsonrpc":"2.0","id":{id},"method":"initialize"}"#),
    ("a response to nothing", br#"{"jsonrpc":"2.0","id":{id},"result":{}}"#),
];

fn check(driver: &mut Driver) -> Concluded {
    let run = driver.run;
    let (mut survived, mut fatal) = (0, Vec::new());
    if let Some(revision) = run.survey.died_on {
        let limit = run.survey.probe_timeout;
        let probe = |session: &mut Session| {
            session.send_opening(revision.name(), limit).map(|_| session.usable = false)
        };
        let what = match revision.is_modern() {
            true => "server/discover as the first request",
            false => "initialize as the first request",
        };
        fatal.extend(driver.test_start(revision, probe)?.is_none().then_some(what));
    }
    for era in &run.survey.eras {
        driver.use_revision(era.revision)?;
        let revision = era.revision;
        fatal.extend(driver.test(|session| ping(session, revision))?.is_none().then_some("ping"));
        fatal.extend(driver.test(unknown_method)?.is_none().then_some("an unknown method"));
        for (what, step) in steps(run.launch.barrier(revision)) {
            if driver.should_stop() {
                break;
            }
            match driver.test(|session| survives(session, what, &step))? {
                Some(()) => survived += 1,
                None => fatal.push(what),
            }
        }
    }
    let exit = match run.options.http.url {
        Some(_) => "",
        None if !driver.looks_for(&NO_EXIT_ON_EOF) => "",
        None if driver.test(exits)? == Some(true) => "; exited when stdin closed",
        None => "; did not exit when stdin closed",
    };
    let lost = if fatal.is_empty() {
        String::new()
    } else {
        format!("; crashed or froze on {}", list(&fatal, 6))
    };
    ran(format!("survived {} of odd and malformed input{lost}{exit}", count(survived, "case")))
}

/// The valid ones come first: after a malformed line, U9 can no longer tell what an answer is for.
fn steps(harmless: &'static str) -> Vec<(&'static str, Step)> {
    let request = |params| Request::new(harmless, params);
    let several = |request: Request, count| Step::of(vec![Message::Request(request); count]);
    let plain = || request(json!({}));
    let optional = |framing| Step::from(plain().optional()).framed(framing);
    let separators = request(json!({"note": "\u{85}\u{2028}"}));
    let split = Step::from(request(json!({"note": "é😀"}))).framed(Framing::Split);
    let method = "notifications/hallmark_unknown";
    let notification = Message::Notification { method, params: Some(json!({})) };
    let mut steps = vec![
        ("a request with no params", Request::bare(harmless).into()),
        ("a request that holds Unicode line separators", separators.into()),
        ("a request with a string id", Request { id: Id::Text, ..plain() }.into()),
        ("a request with the id 0", Request { id: Id::Zero, ..plain() }.into()),
        ("an unknown notification", Step::of([notification])),
        ("a request split over two writes", split),
        ("five requests in one write", several(plain(), 5)),
        ("a request that ends in CRLF", optional(Framing::Crlf)),
        ("params that are no object", request(json!(7)).optional().into()),
        ("a byte order mark", optional(Framing::Marked)),
        ("a batch", several(plain().optional(), 2).framed(Framing::Batch)),
    ];
    steps.extend(
        MALFORMED.map(|(what, line)| (what, Step::of([Message::Malformed(line.to_vec())]))),
    );
    steps
}

fn survives(session: &mut Session, what: &'static str, step: &Step) -> SessionResult {
    session.current.doing = Some(what);
    let replies = session.play(step)?;
    let is_due =
        |message: &Message| matches!(message, Message::Request(request) if request.needs_answer);
    if step.messages.iter().any(is_due) && replies.iter().any(Reply::is_silence) {
        let message = format!("an answer is missing after {what}");
        session.report(Fault::new(&REQUEST_UNANSWERED, message).timed());
    }
    Ok(())
}

fn ping(session: &mut Session, revision: Revision) -> SessionResult {
    if revision.is_modern() {
        return session.barrier();
    }
    let reply = session.ask(Request::new("ping", json!({})))?;
    if reply.result().is_none() {
        session.report(reply.fault(&PING_REFUSED, format!("ping {}", reply.summary())));
    }
    Ok(())
}

fn unknown_method(session: &mut Session) -> SessionResult {
    let reply = session.ask(Request::new("hallmark/no_such_method", json!({})))?;
    if reply.error_code() != Some(-32601) {
        let how =
            if reply.result().is_some() { "got a result".to_owned() } else { reply.summary() };
        session.report(reply.fault(&UNKNOWN_METHOD_CODE, format!("an unknown method {how}")));
    }
    Ok(())
}

fn exits(session: &mut Session) -> SessionResult<bool> {
    // Clients wait a few seconds, not a call's whole timeout, before they send a signal.
    let patience = session.patience() / 4;
    let exited = session.close(patience)?;
    if !exited {
        let message = format!("the server still ran {patience:?} after stdin closed");
        session.report(Fault::new(&NO_EXIT_ON_EOF, message).timed());
    }
    Ok(exited)
}
