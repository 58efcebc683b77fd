//! The life of a task in 2025-11-25: it is made, read, listed, finished and cancelled.

use hallmark_core::json::items_at;

use super::{Feature, ask};
use crate::checks::prelude::*;

pub const WRONG_TASK_STATE: Rule = Rule {
    name: "wrong-task-state",
    clause: "basic/utilities/tasks, Behavior Requirements",
    what: "A task cannot be read or listed, is still working after its result, can be cancelled when it has ended, or is not `cancelled` after its cancellation; or a task that does not exist is found.",
    fix: "Keep all tasks in one store, and refuse an id that is not in it. Set a task's final status when it ends or is cancelled, and never change it after that.",
    ..Rule::MUST
};

const ENDED: &str = "completed failed cancelled";

fn about(method: &str, id: &Value) -> Request {
    Request::new(method, json!({"taskId": id}))
}

fn status(reply: &Reply) -> &str {
    reply.result().and_then(|own| own.get("status")?.as_str()).unwrap_or_default()
}

fn require(holds: bool, subject: &str, what: &str, reply: &Reply, session: &mut Session) {
    if !holds && !reply.is_silence() && reply.error_code() != Some(-32601) {
        session.report(reply.fault(&WRONG_TASK_STATE, what).about(subject));
    }
}

pub fn test(feature: &mut Feature) -> SessionResult {
    let era = feature.era;
    if era.revision != Revision::Nov2025 || !era.declares_part("/tasks/requests/tools/call") {
        return Ok(());
    }
    for working in feature.calls(|tool, _| tool.task_support().is_some()).iter().take(2) {
        let start = Request::call(&working.call.tool, &working.call.arguments)
            .with("task", json!({"ttl": 60_000}));
        feature.test(|session| finished(era, &start, session))?;
        if era.declares_part("/tasks/cancel") {
            feature.test(|session| cancelled(&start, session))?;
        }
    }
    let interaction = |session: &mut Session| {
        let reply = session.ask(about("tasks/get", &"hallmark-no-such-task".into()))?;
        require(
            reply.is_refusal(),
            "unknown",
            "a task that does not exist is found",
            &reply,
            session,
        );
        Ok(())
    };
    feature.test(interaction).map(drop)
}

fn started(start: &Request, session: &mut Session) -> SessionResult<Option<Value>> {
    Ok(session
        .ask_once(start.clone())?
        .result()
        .and_then(|own| own.pointer("/task/taskId"))
        .cloned())
}

fn finished(era: &Era, start: &Request, session: &mut Session) -> SessionResult {
    let Some(id) = started(start, session)? else { return Ok(()) };
    let reply = ask(about("tasks/get", &id), session)?;
    require(
        reply.result().is_some(),
        "get",
        "a task that has just been made is not found",
        &reply,
        session,
    );
    if era.declares_part("/tasks/list") {
        let reply = ask(Request::new("tasks/list", json!({})), session)?;
        let has_it = |own: &Value| {
            own.get("nextCursor").is_some()
                || items_at(own, "tasks").iter().any(|task| task.get("taskId") == Some(&id))
        };
        require(
            reply.result().is_some_and(has_it),
            "list",
            "a task that can be read is not listed",
            &reply,
            session,
        );
    }
    if session.ask(about("tasks/result", &id))?.is_silence() {
        return Ok(());
    }
    // It may have been dropped once its result was taken.
    let reply = session.ask(about("tasks/get", &id))?;
    require(
        reply.is_refusal() || is_among(ENDED, status(&reply)),
        "result",
        "a task has given its result, and has not ended",
        &reply,
        session,
    );
    if era.declares_part("/tasks/cancel") {
        let reply = session.ask(about("tasks/cancel", &id))?;
        require(
            reply.is_refusal(),
            "ended",
            "a task that has ended can be cancelled",
            &reply,
            session,
        );
    }
    Ok(())
}

fn cancelled(start: &Request, session: &mut Session) -> SessionResult {
    let Some(id) = started(start, session)? else { return Ok(()) };
    // If it is refused, it has ended already.
    if ask(about("tasks/cancel", &id), session)?.result().is_some() {
        let reply = session.ask(about("tasks/get", &id))?;
        require(
            reply.is_refusal() || status(&reply) == "cancelled",
            "cancel",
            "a task is cancelled, and has another status",
            &reply,
            session,
        );
    }
    Ok(())
}
