use std::time::Duration;

use hallmark_client::Body;
use hallmark_generate::{Kind, Parameter};
use hallmark_runner::replay::{self, CHANCES};

use crate::checks::calling;
use crate::checks::prelude::*;
use crate::checks::state::{self, reads::Read};

pub const SPEC: CheckSpec = CheckSpec {
    id: "U15",
    name: "concurrency",
    revision: 2,
    holds: "When Hallmark sends several requests at once, the server gives each its own answer. It also survives their cancellation, even that of a call that is still running. Hallmark compares answers only for read-only tools that always answer the same when called alone.",
    rules: &[&CROSSED_ANSWERS, &REQUEST_UNANSWERED, &CRASH_OR_FREEZE],
    tags: &[Tag::Seeded, Tag::CallsAnyTool],
    method: Method::Stateful(|driver| check(driver).map(Begun::Concluded)),
};

pub const CROSSED_ANSWERS: Rule = Rule {
    name: "crossed-answers",
    clause: "basic, Responses",
    what: "Of two requests in flight together, one gets the answer that belongs to the other.",
    fix: "Keep a request's id and arguments in its own scope, not in a shared variable or buffer.",
    recurrence: Recurrence::ByChance,
    ..Rule::ERROR
};

/// At most this many tools take part, with this many inputs each.
const TOOLS: usize = 6;
const INPUTS: usize = 3;

/// A call takes part only if its answer is this small, since all are held at once.
const MAX_ANSWER: usize = 64 * 1024;

/// How often a call must give one answer before another answer counts against the server.
const STEADY: usize = 12;

/// How long a call runs before it is cancelled, and how long the server is watched after that.
const HEAD_START: Duration = Duration::from_millis(100);
const AFTERMATH: Duration = Duration::from_millis(1_200);

/// A number with one of these words in its name says how long to wait.
const TIMES: &str = "duration delay second sleep wait m millisecond";

struct Call {
    request: Request,
    comparable: bool,
}

fn check(driver: &mut Driver) -> Concluded {
    let (run, revision) = (driver.run, driver.revision());
    let mut tools: Vec<&Tool> = calling::free_tools(run, revision).collect();
    // Beside writes, a read may rightly give any answer.
    if tools.iter().any(|tool| tool.is_read_only()) {
        tools.retain(|tool| tool.is_read_only());
    }
    let is_slow = |tool: &Tool| run.reachability().working(tool).is_some_and(|own| own.is_slow);
    tools.sort_by_key(|tool| is_slow(tool));
    driver.use_setup(&run.reachability().shared_setup)?;
    let mut calls = Vec::new();
    for tool in tools.into_iter().take(TOOLS) {
        let Ok(inputs) = calling::admit(run, tool) else { continue };
        for arguments in calling::successes(driver, tool, &inputs, INPUTS)? {
            let request = Request::call(&tool.name, &arguments);
            let reply = calling::query(driver, &request)?;
            if reply.is_some_and(|reply| !reply.is_silence() && reply.text.len() <= MAX_ANSWER) {
                calls.push(Call { request, comparable: tool.is_read_only() });
            }
        }
    }
    let tool_calls = calls.len();
    calls.extend([(); 2].map(|()| Call {
        request: Request::new(run.launch.barrier(revision), json!({})),
        comparable: true,
    }));
    // Pairs first, so that a finding shows no more requests than it takes.
    let mut rounds = 0;
    for group in calls.windows(2).chain([calls.as_slice()]) {
        if driver.should_stop() || driver.has_recorded(&REQUEST_UNANSWERED) {
            break;
        }
        driver.test(|session| together(session, group))?;
        rounds += 1;
    }
    let mut cancelled = 0;
    let requests = calls.iter().take(INPUTS).map(|call| call.request.clone().optional());
    let steps = requests.map(|request| Step::of([Message::Request(request), Message::Cancel]));
    for step in steps.chain([Step::of([Message::Cancel])]) {
        if driver.should_stop() {
            break;
        }
        cancelled += usize::from(driver.test(|session| session.play(&step))?.is_some());
    }
    let mut running = 0;
    for request in long_calls(driver) {
        if !driver.should_stop() {
            running +=
                usize::from(driver.test(|session| cancel_midway(session, &request))? == Some(true));
        }
    }
    ran(format!(
        "{} and 2 protocol requests were sent without waiting for answers, in {}; the server survived {}, including {running} of a running call",
        count(tool_calls, "tool call"),
        count(rounds, "round"),
        count(cancelled + running, "cancellation")
    ))
}

/// Calls that should still be running after [`HEAD_START`]: slow ones, and those that are told to wait.
fn long_calls(driver: &Driver) -> Vec<Request> {
    let (run, mut calls) = (driver.run, Vec::new());
    for working in &run.reachability().working_calls {
        let (call, took) = (&working.call, working.first_answer.took);
        let Some(inputs) = run.tool(&call.tool).and_then(|tool| run.inputs(tool).ok()) else {
            continue;
        };
        let is_a_time = |own: &Parameter| {
            matches!(own.kind, Kind::Integer | Kind::Number) && mentions(&own.name, TIMES)
        };
        let waiting = inputs.parameters(&call.arguments).into_iter().find(is_a_time).map(|own| {
            let said = format!("{} {}", own.name, own.description);
            own.with(if mentions(&said, "m milli millisecond") { 1_000 } else { 1 })
        });
        let arguments = waiting
            .filter(|own| inputs.is_valid(own))
            .or((took > 2 * HEAD_START).then(|| call.arguments.clone()));
        calls.extend(arguments.map(|arguments| Request::call(&call.tool, &arguments).optional()));
    }
    calls.into_iter().take(INPUTS).collect()
}

/// Whether it was still running.
fn cancel_midway(session: &mut Session, request: &Request) -> SessionResult<bool> {
    let Some(ticket) = session.send_all([request.clone()]).pop() else { return Ok(false) };
    let is_running = !session.wait_until(HEAD_START, |session| session.is_answered(ticket))?;
    if is_running {
        session.cancel(ticket);
        // Some fail only when the cancelled work comes to its end.
        session.wait_until(AFTERMATH, |session| session.is_answered(ticket))?;
    }
    session.barrier().map(|()| is_running)
}

pub fn replay(driver: &mut Driver, _: Option<&Tool>, messages: &[Message]) -> SessionResult<bool> {
    if driver.looks_for(&CRASH_OR_FREEZE) {
        return replay::resend(driver, messages).map(|()| true);
    }
    let (run, step) = (driver.run, Step::of(messages.to_vec()));
    let is_comparable = |request: &Request| {
        request.as_call().is_none_or(|(name, _)| run.tool(name).is_some_and(Tool::is_read_only))
    };
    // Writes before a read are its set-up, since they are never sent beside one.
    let is_a_read = |request: &Request| request.as_call().is_some() && is_comparable(request);
    let setup = step.requests().position(is_a_read).unwrap_or(0);
    let (_, ids) =
        state::play_anew(driver, &replay::calls(messages.get(..setup).unwrap_or_default()))?;
    let call = |request: &Request| Call {
        request: Read::replayed(run, request, &ids).request,
        comparable: is_comparable(request),
    };
    let calls: Vec<Call> = step.requests().skip(setup).map(call).collect();
    for call in calls.iter().filter(|call| call.request.as_call().is_some()) {
        let reply = calling::query(driver, &call.request)?;
        driver.note_lead_up(reply.as_ref());
    }
    for _ in 0..CHANCES {
        driver.test(|session| together(session, &calls))?;
    }
    Ok(true)
}

fn together(session: &mut Session, calls: &[Call]) -> SessionResult {
    // Asked before and after, so that a clock which ticks in between is not taken for a mix-up.
    let alone: Vec<Reply> = session.unrecorded(|session| {
        calls.iter().map(|call| session.ask(call.request.clone())).collect()
    })?;
    let replies =
        session.play(&Step::of(calls.iter().map(|call| Message::Request(call.request.clone()))))?;
    let missing = replies.iter().filter(|reply| reply.is_silence()).count();
    if missing > 0 {
        let message =
            format!("{missing} of {} requests that were sent at once got no answer", calls.len());
        session.report(Fault::new(&REQUEST_UNANSWERED, message).timed());
        return Ok(());
    }
    for (index, ((call, got), own)) in calls.iter().zip(&replies).zip(&alone).enumerate() {
        let owner = alone.iter().position(|other| other.body == got.body);
        if let Some(owner) =
            owner.filter(|_| call.comparable && got.body != own.body && got.accepted().is_some())
            && session.unrecorded(|session| is_steady(session, call, &own.body))?
        {
            let message = format!(
                "of the requests that were sent at once, request {} got the answer of request {}",
                index + 1,
                owner + 1
            );
            session.report(Fault::new(&CROSSED_ANSWERS, message).answered(&got.text));
        }
    }
    Ok(())
}

fn is_steady(session: &mut Session, call: &Call, own: &Body) -> SessionResult<bool> {
    for _ in 0..STEADY {
        if session.ask(call.request.clone())?.body != *own {
            return Ok(false);
        }
    }
    Ok(true)
}
