use hallmark_client::agreement::{Breach, BreachKind};

use crate::checks::prelude::*;

pub const SPEC: CheckSpec = CheckSpec {
    id: "U26",
    name: "only what was agreed",
    revision: 1,
    holds: "Over the whole run, the server sends only what it declared and the client asked for. That means progress with the request's own token, log messages at or above the level that the client set, changes that the client subscribed to, and requests for input that the client supports.",
    rules: &[
        &WRONG_PROGRESS,
        &BAD_INPUT_REQUEST,
        &UNDECLARED_NOTIFICATION,
        &UNWANTED_LOG,
        &RESERVED_ERROR_CODE,
    ],
    tags: &[Tag::SinceEdition2, Tag::Seeded],
    method: Method::Watch { observe, conclude },
};

const WRONG_PROGRESS: Rule = Rule {
    name: "wrong-progress",
    clause: "basic/utilities/progress, Behavior Requirements",
    what: "Progress is sent under a token that no request had, or does not increase. Some clients end the connection for that. Progress that comes after the answer is a warning.",
    fix: "Send progress only if the request has a `progressToken`, with that token untouched, and before the answer.",
    recurrence: Recurrence::ByChance,
    ..Rule::MUST
};
const LATE_PROGRESS: Rule = WRONG_PROGRESS.as_warning();
const BAD_INPUT_REQUEST: Rule = Rule {
    name: "bad-input-request",
    clause: "client/elicitation, Capabilities and Requested Schema; basic/patterns/mrtr",
    what: "The server asks for a kind of input that the client has not declared, or sends a form with nested fields, so clients refuse the request.",
    fix: "Check the client's capabilities before you ask. Give each field of a form one primitive type, such as string, number or boolean.",
    ..Rule::MUST
};
const UNDECLARED_NOTIFICATION: Rule = Rule {
    name: "undeclared-notification",
    clause: "basic/lifecycle, Operation; server/utilities/logging, Capabilities",
    what: "The server sends a log message or a change notification that it has not declared, or that nobody has subscribed to. Clients drop it.",
    fix: "Declare `logging`, `listChanged` or `subscribe`. From 2026-07-28, send a change only on a subscription that has asked for it.",
    ..Rule::MUST.as_warning()
};
const UNWANTED_LOG: Rule = Rule {
    name: "unwanted-log",
    clause: "server/utilities/logging, Log Levels",
    what: "A log message is below the level that the client has set, or, from 2026-07-28, belongs to a request that has no `logLevel`.",
    fix: "Store the level that the client sets, and drop each message below it. From 2026-07-28, send logs only for a request that has a `logLevel`.",
    recurrence: Recurrence::ByChance,
    ..Rule::SHOULD
};
const RESERVED_ERROR_CODE: Rule = Rule {
    name: "reserved-error-code",
    clause: "basic, Error Codes",
    what: "From 2026-07-28, an error has -32002, or a code from -32023 to -32099, which the specification keeps for itself.",
    fix: "Answer -32602 for an unknown resource, and take codes of your own from outside -32768 to -32000.",
    ..Rule::MUST.as_warning()
};

fn observe(observation: &Observation, _: &Secrets) -> Option<Fault> {
    let Observation::Breach(Breach { kind, subject, what }) = observation else { return None };
    let rule = match kind {
        BreachKind::Progress => &WRONG_PROGRESS,
        BreachKind::LateProgress => &LATE_PROGRESS,
        BreachKind::Undeclared => &UNDECLARED_NOTIFICATION,
        BreachKind::UnwantedLog => &UNWANTED_LOG,
        BreachKind::ReservedCode => &RESERVED_ERROR_CODE,
        BreachKind::InputRequest => &BAD_INPUT_REQUEST,
    };
    Some(Fault::new(rule, what).about(*subject))
}

fn conclude(driver: &mut Driver, traffic: &Traffic) -> Concluded {
    let watch = &traffic.watch;
    driver.confirm_observed(watch, |_| true)?;
    ran(format!(
        "checked {} against what the server declared and the client asked for",
        count(watch.lines, "message")
    ))
}
