use std::time::{Duration, Instant};

use hallmark_client::listing::TOOLS;
use hallmark_core::json::{items_at, leaves};
use hallmark_evidence::MAX_SAFE_INTEGER;
use hallmark_generate::{Kind, marker};
use hallmark_host::Footprint;
use hallmark_runner::replay;

use crate::checks::effect::ToolEffect;
use crate::checks::prelude::*;
use crate::checks::state;

pub const SPEC: CheckSpec = CheckSpec {
    id: "U24",
    name: "leaks and size",
    revision: 1,
    holds: "Repeating a call does not leave ever more files, sockets, processes, threads or memory behind. The tool list and the result of an ordinary call fit in a model's context, and numeric ids fit in a JavaScript number. The evidence says how many tokens the tool list costs, at four bytes a token. Hallmark looks for leaks only on Linux, in a server that it started, and not in tools whose API requests the stand-in answers.",
    rules: &[
        &HANDLE_LEAK,
        &CRASH_OR_FREEZE,
        &MEMORY_GROWTH,
        &RESULT_TOO_LARGE,
        &TOOL_LIST_TOO_LARGE,
        &UNSAFE_INTEGER,
    ],
    tags: &[Tag::SinceEdition2, Tag::CallsAnyTool, Tag::UsesReachedTools, Tag::ConfirmsWarnings],
    method: Method::Stateful(begin),
};

const HANDLE_LEAK: Rule = Rule {
    name: "handle-leak",
    clause: "Hallmark: a read leaves nothing behind",
    what: "Each call leaves an open file, a socket, a process or a thread behind, so the server will run into a limit. Hallmark measures this over 240 calls, or 30 slow ones. It is a warning for a tool that may write, since it may keep them on purpose.",
    fix: "Close the file or the connection, and wait for the child process, in a `finally` or `with` block so that it also happens on an error.",
    recurrence: Recurrence::ByChance,
    ..Rule::ERROR
};
const HANDLES_KEPT: Rule = HANDLE_LEAK.as_warning();
const MEMORY_GROWTH: Rule = Rule {
    name: "memory-growth",
    clause: "Hallmark: a read leaves nothing behind",
    what: "The server's memory grows by at least 64 KiB with each read, and has not stopped after 128 MiB.",
    fix: "Bound the cache or the history, and remove listeners and timers when the call ends.",
    recurrence: Recurrence::ByChance,
    ..Rule::WARNING
};
const RESULT_TOO_LARGE: Rule = Rule {
    name: "result-too-large",
    clause: "Hallmark: a result fits a model's context",
    what: "The simplest call of a tool returns more than 25,000 tokens of text.",
    fix: "Give the tool a small default limit and a cursor, or return a resource link.",
    ..Rule::WARNING
};
const TOOL_LIST_TOO_LARGE: Rule = Rule {
    name: "tool-list-too-large",
    clause: "Hallmark: a result fits a model's context",
    what: "The names, descriptions and input schemas of the tools take more than 25,000 tokens of each conversation.",
    fix: "Shorten the descriptions and schemas, or let the user choose among sets of tools.",
    ..Rule::WARNING
};
const UNSAFE_INTEGER: Rule = Rule {
    name: "unsafe-integer",
    clause: "RFC 8259, section 6",
    what: "A result has an id above 2^53 as a JSON number. JavaScript clients round it, and then ask for the wrong item.",
    fix: "Send the id as a string.",
    ..Rule::WARNING
};

const BYTES_EACH_TOKEN: usize = 4;
const MAX_TOKENS: usize = 25_000;

/// The calls between two looks. A pool or a cache is full before the last.
const ROUNDS: [i64; 4] = [6, 24, 70, 140];
const MORE_ROUNDS: usize = 12;
const LEAST_GROWTH: i64 = 64 << 10;
const ENOUGH_GROWTH: i64 = 128 << 20;

/// A tool that takes longer goes last, and is left out once another has shown a leak.
const SLOW_CALL: Duration = Duration::from_millis(200);

/// After so long, the first two rounds have to do.
const PATIENCE: Duration = Duration::from_secs(10);

/// What is closed by a timer is gone by then.
const SETTLING: Duration = Duration::from_secs(2);

/// These are meant to leave something running.
const STARTING: &str =
    "spawn launch run exec execute connect watch subscribe schedule listen serve";

struct Tools<'r> {
    /// Those that are yet to be tried, the next one last.
    waiting: Vec<(&'r Tool, &'r WorkingCall)>,
    measured: usize,
}

fn list_tokens(run: &Run) -> usize {
    let shown = |tool: &Tool| {
        tool.name.len() + tool.description().len() + tool.input_schema().to_string().len()
    };
    run.tools.iter().map(shown).sum::<usize>() / BYTES_EACH_TOKEN
}

fn judge_the_list(driver: &mut Driver) {
    let tokens = list_tokens(driver.run);
    if tokens > MAX_TOKENS {
        let fault =
            Fault::new(&TOOL_LIST_TOO_LARGE, format!("the tool list costs about {tokens} tokens"));
        let request = json!({"jsonrpc": "2.0", "id": 2, "method": TOOLS.method, "params": {}});
        driver.record(Fault { requests: vec![request.to_string()], ..fault }, None);
    }
}

fn begin<'r>(driver: &mut Driver<'r>) -> SessionResult<Begun<'r>> {
    if driver.run.tools.is_empty() {
        return not_applicable("no tool is known").map(Begun::Concluded);
    }
    if !driver.has_recorded(&TOOL_LIST_TOO_LARGE) {
        judge_the_list(driver);
    }
    let mut waiting = Vec::from_iter(state::reached(driver));
    waiting.sort_by_key(|(_, working)| working.first_answer.took > SLOW_CALL);
    waiting.reverse();
    driver.use_setup(&driver.run.reachability().shared_setup)?;
    Ok(Begun::Cases(Box::new(Tools { waiting, measured: 0 })))
}

impl<'r> Cases<'r> for Tools<'r> {
    fn play_fixed(&mut self, driver: &mut Driver<'r>) -> SessionResult<bool> {
        while let Some((tool, working)) = self.waiting.pop().filter(|_| !driver.should_stop()) {
            let (run, effect) = (driver.run, effect_of(tool));
            // On a server that other checks have filled, any list may be large.
            let is_large = working.first_answer.bytes > MAX_TOKENS * BYTES_EACH_TOKEN;
            if is_large {
                driver.start_clean(&run.reachability().shared_setup)?;
            }
            if effect != ToolEffect::Destroyer {
                driver.test(|session| size(&working.call, is_large, session))?;
            }
            let may_keep = effect == ToolEffect::Writer && mentions(&tool.name, STARTING);
            let is_needless =
                working.first_answer.took > SLOW_CALL && driver.has_recorded(&HANDLE_LEAK);
            let is_local = !run.reachability().calls_out.contains_key(&tool.name);
            if matches!(effect, ToolEffect::Reader | ToolEffect::Writer)
                && is_local
                && !may_keep
                && !is_needless
            {
                let mut is_measured = false;
                for call in
                    [working.call.clone()].into_iter().chain(failing(run, tool, &working.call))
                {
                    is_measured |=
                        driver.test(|session| growth(tool, &call, session))? == Some(true);
                }
                self.measured += usize::from(is_measured);
            }
            if driver.is_turn_over() {
                return Ok(self.waiting.is_empty());
            }
        }
        Ok(true)
    }

    fn conclude(self: Box<Self>, driver: &mut Driver<'r>) -> Concluded {
        let (tokens, tools) = (list_tokens(driver.run), count(self.measured, "tool"));
        ran(format!(
            "the tool list costs about {tokens} tokens; looked for leaks of handles and memory over repeated calls of {tools}"
        ))
    }
}

/// A read of something that is not there.
fn failing(run: &Run, tool: &Tool, working: &Call) -> Option<Call> {
    let inputs = run.inputs(tool).ok().filter(|_| effect_of(tool) == ToolEffect::Reader)?;
    let parameters = inputs.parameters(&working.arguments);
    let text = parameters
        .iter()
        .find(|own| own.is_given && matches!(own.kind, Kind::Text | Kind::Path))?;
    let arguments = text.with_text(&marker(99_998));
    inputs.is_valid(&arguments).then(|| Call::new(&tool.name, arguments))
}

fn size(call: &Call, may_be_large: bool, session: &mut Session) -> SessionResult {
    let reply = call.play(session)?;
    let Some(result) = reply.accepted().filter(|_| !reply.is_made_up()) else { return Ok(()) };
    let mut report = |rule, what: String| {
        let fault = Fault::new(rule, format!("`{}` {what}", call.tool)).answered(&reply.text);
        session.report(fault.about(&call.tool).at([&*call.tool]));
    };
    let structured = result.get("structuredContent").map_or(0, |own| own.to_string().len());
    let is_media = items_at(result, "content").iter().any(|block| block.get("text").is_none());
    let tokens = reply.prose().len().max(if is_media { 0 } else { structured }) / BYTES_EACH_TOKEN;
    if may_be_large && tokens > MAX_TOKENS {
        report(&RESULT_TOO_LARGE, format!("returns about {tokens} tokens for a plain call"));
    }
    // Those at the very edges are ours, which the server has stored.
    let is_unsafe = |value: &Value| {
        value
            .as_u64()
            .is_some_and(|id| (MAX_SAFE_INTEGER + 3..i64::MAX as u64 - 1_024).contains(&id))
    };
    let parts = Value::from(candidate::payload(result));
    let id = leaves(&parts)
        .into_iter()
        .find(|(_, name, value)| is_unsafe(value) && mentions(name, "id ref snowflake"));
    if let Some((_, name, value)) = id {
        report(&UNSAFE_INTEGER, format!("returns {} as the number `{name}`", untrusted(value)));
    }
    Ok(())
}

fn handles(now: Footprint, was: Footprint) -> [(i64, &'static str); 3] {
    [
        (now.processes - was.processes, "processes"),
        (now.threads - was.threads, "threads"),
        (now.files - was.files, "open files or sockets"),
    ]
}

/// Whether it could be measured.
fn growth(tool: &Tool, call: &Call, session: &mut Session) -> SessionResult<bool> {
    let (request, is_a_read) =
        (Request::call(&call.tool, &call.arguments), effect_of(tool) == ToolEffect::Reader);
    let repeat = |times: i64, session: &mut Session| {
        session.unrecorded(|session| {
            for _ in 0..times {
                if session.ask(request.clone())?.is_silence() {
                    return Ok(None);
                }
            }
            Ok(session.footprint())
        })
    };
    if session.ask(request.clone())?.is_silence() {
        return Ok(false);
    }
    let Some(first) = session.footprint() else { return Ok(false) };
    let (mut was, mut calls, mut leaks, mut grows) = (first, 0, true, is_a_read);
    let (all, began): (i64, _) = (ROUNDS.iter().sum(), Instant::now());
    for times in ROUNDS.into_iter().chain([all; MORE_ROUNDS]) {
        let Some(now) = repeat(times, session)? else { return Ok(true) };
        leaks &= handles(now, was).iter().any(|(more, _)| 2 * more >= times);
        grows &= now.memory - was.memory >= times * LEAST_GROWTH;
        (was, calls) = (now, calls + times);
        let has_grown_enough = grows && now.memory - first.memory >= ENOUGH_GROWTH;
        let is_late = calls > ROUNDS[0] && began.elapsed() > PATIENCE;
        let is_settled = if leaks { calls >= all || is_late } else { !grows || has_grown_enough };
        if is_settled {
            break;
        }
    }
    let fault = if leaks {
        session.pause(SETTLING)?;
        let left = handles(session.footprint().unwrap_or(first), first)
            .into_iter()
            .find(|(more, _)| 2 * more >= calls);
        let rule = if is_a_read { &HANDLE_LEAK } else { &HANDLES_KEPT };
        left.map(|(more, what)| {
            Fault::new(
                rule,
                format!("{calls} such calls of `{}` leave {more} more {what}", tool.name),
            )
            .about(what)
        })
    } else {
        let grown = was.memory - first.memory;
        let what = format!(
            "{calls} such calls of `{}` leave {} MiB more in memory",
            tool.name,
            grown >> 20
        );
        (grows && grown >= ENOUGH_GROWTH).then(|| Fault::new(&MEMORY_GROWTH, what))
    };
    session.current.faults.extend(fault.map(|fault| fault.at([&*tool.name])));
    Ok(true)
}

pub fn replay(driver: &mut Driver, _: Option<&Tool>, messages: &[Message]) -> SessionResult<bool> {
    if driver.looks_for(&TOOL_LIST_TOO_LARGE) {
        judge_the_list(driver);
        return Ok(true);
    }
    let last = state::lead_up(driver, &replay::calls(messages))?;
    let Some((tool, call)) = last.and_then(|call| Some((driver.run.tool(&call.tool)?, call)))
    else {
        return Ok(false);
    };
    if driver.looks_for(&RESULT_TOO_LARGE) || driver.looks_for(&UNSAFE_INTEGER) {
        return driver.test(|session| size(&call, true, session)).map(|_| true);
    }
    Ok(driver.test(|session| growth(tool, &call, session))? != Some(false))
}
