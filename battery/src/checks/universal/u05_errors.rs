use hallmark_client::listing::{PROMPTS, TOOLS};

use super::u10_capabilities::required_arguments;
use crate::checks::prelude::*;
use crate::checks::{answers, calling};

pub const SPEC: CheckSpec = CheckSpec {
    id: "U5",
    name: "sane errors",
    revision: 2,
    holds: "The server refuses a request for an unknown tool, resource or prompt, and a call that lacks its required arguments. It does so with a protocol error or `isError`, and not with -32603 (internal error) or a stack trace.",
    rules: &[
        &UNKNOWN_ACCEPTED,
        &MISSING_ARGUMENT_ACCEPTED,
        &INTERNAL_ERROR,
        &STACK_TRACE,
        &REQUEST_UNANSWERED,
        &CRASH_OR_FREEZE,
        &POOR_REFUSAL,
    ],
    tags: &[Tag::CallsAnyTool],
    method: Method::Server(check),
};

const UNKNOWN_ACCEPTED: Rule = Rule {
    name: "unknown-accepted",
    clause: "server/tools and server/resources, Error Handling",
    what: "A request for a tool, resource or prompt that does not exist is answered with a success.",
    fix: "Refuse it with -32602, or set `isError`.",
    ..Rule::ERROR
};
const MISSING_ARGUMENT_ACCEPTED: Rule = Rule {
    name: "missing-argument-accepted",
    clause: "server/tools, Security Considerations",
    what: "A tool that requires arguments succeeds without any.",
    fix: "Validate the arguments against `inputSchema`, or stop listing them as required.",
    ..Rule::MUST
};
const POOR_REFUSAL: Rule = Rule {
    name: "poor-refusal",
    clause: "basic, Error Codes",
    what: "A request that breaks the protocol's schema, or a prompt request without its required arguments, is accepted or gets -32603 or a stack trace.",
    fix: "Validate the request's `params` first, and refuse bad ones with -32602 (invalid params).",
    ..Rule::WARNING
};

const UNKNOWN: &str = "hallmark_no_such_tool";

struct Probe {
    what: String,
    request: Request,
    /// The rule that a success breaks, if any.
    if_accepted: Option<&'static Rule>,
    /// A valid request that means the same. If that fares badly too, the finding is U13's.
    equivalent: Option<Request>,
}

fn check(driver: &mut Driver) -> Concluded {
    let (run, mut sent, mut refused) = (driver.run, 0, 0);
    for era in &run.survey.eras {
        driver.use_revision(era.revision)?;
        for probe in probes(run, era) {
            if driver.should_stop() {
                break;
            }
            if let Some(equivalent) = &probe.equivalent {
                let fares_badly = |reply: Reply| {
                    reply.is_silence() || answers::mishandling(&reply, &Value::Null, "").is_some()
                };
                if calling::query(driver, equivalent)?.is_none_or(fares_badly) {
                    continue;
                }
            }
            sent += 1;
            refused += usize::from(driver.test(|session| judge(session, &probe))? == Some(true));
        }
    }
    if sent == 0 {
        return not_applicable("the server offers no tools, resources or prompts");
    }
    let requests = count(sent, "request");
    ran(format!(
        "sent {requests} with an unknown name, missing arguments or malformed params; the server refused {refused}"
    ))
}

fn probes(run: &Run, era: &Era) -> Vec<Probe> {
    let (mut probes, mut calls) = (Vec::new(), Vec::new());
    let mut add = |what: &str, request, rule| {
        probes.push(Probe {
            what: what.to_owned(),
            request,
            if_accepted: Some(rule),
            equivalent: None,
        })
    };
    let offers = |wanted| era.kinds().any(|kind| kind == wanted);
    if offers(TOOLS) {
        add("a call of an unknown tool", Request::call(UNKNOWN, &json!({})), &UNKNOWN_ACCEPTED);
        for tool in calling::free_tools(run, era.revision) {
            let rule = needs_arguments(tool.input_schema()).then_some(&MISSING_ARGUMENT_ACCEPTED);
            let empty = Request::call(&tool.name, &json!({}));
            let absent = Request::new("tools/call", json!({"name": tool.name}));
            let requires = schema::required(tool.input_schema()).next().is_some();
            let probe = |what, request, equivalent| Probe {
                what: format!("a call of `{}` with {what}", tool.name),
                request,
                if_accepted: rule,
                equivalent,
            };
            calls.extend(requires.then(|| probe("empty arguments", empty.clone(), None)));
            calls.push(probe("no `arguments`", absent, (!requires).then_some(empty)));
        }
        for (what, params) in [
            ("with no name", json!({})),
            ("whose name is a number", json!({"name": 7})),
            ("whose arguments are no object", json!({"name": UNKNOWN, "arguments": 7})),
        ] {
            let request = Request::new("tools/call", params).optional();
            add(&format!("a call {what}"), request, &POOR_REFUSAL);
        }
        add("a call with no `params`", Request::bare("tools/call").optional(), &POOR_REFUSAL);
    }
    if offers(RESOURCES) {
        let params = json!({"uri": hallmark_runner::replay::NO_SUCH_RESOURCE});
        let request = Request::new("resources/read", params);
        add("a read of an unknown resource", request, &UNKNOWN_ACCEPTED);
    }
    if offers(PROMPTS) {
        let get = |name| Request::new("prompts/get", json!({"name": name}));
        add("a request for an unknown prompt", get("hallmark_no_such_prompt"), &UNKNOWN_ACCEPTED);
        let requires = |prompt: &&Value| required_arguments(prompt).next().is_some();
        let prompts = era.items(PROMPTS).iter().filter(requires);
        for name in prompts.filter_map(|prompt| PROMPTS.key_of(prompt)).take(20) {
            let what = format!("a request for the prompt `{name}` without its arguments");
            add(&what, get(name).optional(), &POOR_REFUSAL);
        }
    }
    probes.extend(calls);
    probes
}

/// Schema converters list a member with a default, or of any type, as required though it is not.
fn needs_arguments(input: &Value) -> bool {
    let constrains = |member: &Value| {
        member.as_object().is_some_and(|keywords| {
            keywords.keys().any(|keyword| !["description", "title"].contains(&keyword.as_str()))
        })
    };
    let members = schema::required(input).filter_map(|name| input.get("properties")?.get(name));
    members.into_iter().any(|member| member.get("default").is_none() && constrains(member))
}

/// Whether it was refused.
fn judge(session: &mut Session, probe: &Probe) -> SessionResult<bool> {
    let (reply, what) = (session.ask(probe.request.clone())?, &probe.what);
    let accepted = probe.if_accepted.filter(|_| reply.accepted().is_some());
    let fault = match answers::mishandling(&reply, &Value::Null, what) {
        Some(fault) if !probe.request.needs_answer => Some(Fault { rule: &POOR_REFUSAL, ..fault }),
        // It is refused, as it should be.
        Some(fault) if fault.rule.name == INTERNAL_ERROR.name => {
            Some(Fault { rule: &WRONG_ERROR_CODE, ..fault })
        }
        None if reply.is_silence() && probe.request.needs_answer => {
            Some(Fault::new(&REQUEST_UNANSWERED, format!("{what} gets no answer")).timed())
        }
        fault => fault.or(accepted.map(|rule| {
            Fault::new(rule, format!("{what} is answered with a success")).answered(&reply.text)
        })),
    };
    let tool = probe.request.as_call().map(|(name, _)| name).filter(|name| *name != UNKNOWN);
    fault.into_iter().for_each(|fault| session.report(fault.about(&probe.request.method).at(tool)));
    Ok(reply.is_refusal())
}
