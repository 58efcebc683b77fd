use std::collections::BTreeSet;
use std::time::Duration;

use hallmark_client::listing::{self, End, ListKind, TOOLS};
use hallmark_client::step::Framing;
use hallmark_client::{client, forms};
use hallmark_core::schema::Unusable;

use crate::checks::prelude::*;

pub const SPEC: CheckSpec = CheckSpec {
    id: "U2",
    name: "schema valid",
    revision: 2,
    holds: "The result of `initialize` or `server/discover`, and every list, is well formed in each protocol revision that the server accepts. Input and output schemas are valid, names are unique, and each tool has a description. In revision 2025-03-26 the server answers a batch.",
    rules: &[
        &MALFORMED_OPENING,
        &MALFORMED_LIST,
        &INVALID_SCHEMA,
        &DUPLICATE_NAME,
        &VERSION_NOT_REFUSED,
        &INVALID_HEADER_ANNOTATION,
        &CRASH_OR_FREEZE,
        &BATCH_UNANSWERED,
        &VERSION_ECHOED,
        &REQUIRED_NOT_DECLARED,
        &UNDESCRIBED_TOOL,
    ],
    tags: &[Tag::TriesOpenings],
    method: Method::Server(check),
};

const MALFORMED_OPENING: Rule = Rule {
    name: "malformed-opening",
    clause: "schema, InitializeResult and DiscoverResult",
    what: "The result of `initialize` or `server/discover` breaks the protocol's schema.",
    fix: "Send the field that the finding names, with the type that the protocol requires. Leave out an optional field rather than send `null`.",
    ..Rule::MUST
};
const MALFORMED_LIST: Rule = Rule {
    name: "malformed-list",
    clause: "schema, the List…Result types",
    what: "A list of tools, resources, templates or prompts breaks the protocol's schema, and clients then drop all of it.",
    fix: "Send the field that the finding names, with the type that the protocol requires. From 2026-07-28 a list needs `ttlMs` and `cacheScope`.",
    ..Rule::MUST
};
const INVALID_SCHEMA: Rule = Rule {
    name: "invalid-schema",
    clause: "basic, JSON Schema Usage",
    what: "An `inputSchema` or `outputSchema` is not valid JSON Schema in its dialect, or has a `$ref` to something that it does not contain.",
    fix: "Correct the keyword that the finding names, and put the target of each `$ref` in the schema itself, since none is fetched. From 2025-11-25, a schema without `$schema` is read as JSON Schema 2020-12.",
    ..Rule::MUST
};
const DUPLICATE_NAME: Rule = Rule {
    name: "duplicate-name",
    clause: "server/tools, Tool",
    what: "Two tools or two prompts have the same name, so a client cannot reach one of them.",
    fix: "Rename one, or register it only once.",
    ..Rule::ERROR
};
const VERSION_NOT_REFUSED: Rule = Rule {
    name: "version-not-refused",
    clause: "basic/versioning, Protocol Version Negotiation",
    what: "A request in a revision that does not exist is not refused with -32022, or with -32601 if the server has no such method.",
    fix: "Check the version in each request's `_meta`, and refuse an unknown one with -32022 and the supported list.",
    ..Rule::MUST
};
const INVALID_HEADER_ANNOTATION: Rule = Rule {
    name: "invalid-header-annotation",
    clause: "basic/transports, Custom Headers from Tool Parameters",
    what: "From 2026-07-28, an `x-mcp-header` is not a valid header name, is used twice, or is in the wrong place. It belongs on a string, an integer or a boolean that is reached through `properties` alone. Clients on HTTP drop the tool.",
    fix: "Give it a valid header name that is unique in the tool and put it on such a parameter, or take it out.",
    ..Rule::MUST
};
const BATCH_UNANSWERED: Rule = Rule {
    name: "batch-unanswered",
    clause: "basic, Batching",
    what: "The server agrees to 2025-03-26, the one revision with batches, and does not answer one.",
    fix: "Answer each request in a JSON array, or answer `initialize` with another revision.",
    ..Rule::MUST.as_warning()
};
const VERSION_ECHOED: Rule = Rule {
    name: "version-echoed",
    clause: "basic/lifecycle, Version Negotiation",
    what: "The server's `initialize` agrees to a protocol revision that does not exist, so it will also agree to future ones that it does not support.",
    fix: "Answer with the requested revision only if it is supported, else with the newest that is.",
    ..Rule::MUST.as_warning()
};
const REQUIRED_NOT_DECLARED: Rule = Rule {
    name: "required-not-declared",
    clause: "server/tools, Tool",
    what: "A schema lists a field under `required` and not under `properties`, so a model cannot know what to send.",
    fix: "Add the field to `properties`, or take it out of `required`.",
    ..Rule::WARNING
};
const UNDESCRIBED_TOOL: Rule = Rule {
    name: "undescribed-tool",
    clause: "server/tools, Tool",
    what: "A tool has no description, and a model chooses tools by their descriptions.",
    fix: "Say what the tool does and when to use it.",
    ..Rule::WARNING
};

/// How long the answer to a batch may trail that of a later request.
const BATCH_PATIENCE: Duration = Duration::from_millis(100);

const NO_SUCH_REVISION: &str = "2099-01-01";

fn check(driver: &mut Driver) -> Concluded {
    let run = driver.run;
    let (mut spoken, mut lists, mut unread) = (Vec::new(), 0, BTreeSet::new());
    for era in &run.survey.eras {
        driver.use_revision(era.revision)?;
        let others = run.other_openings().filter(|_| !era.revision.is_modern());
        for revision in [era.revision].into_iter().chain(others.flatten()) {
            // A revision that the server has not claimed yet may be met with silence.
            let is_claimed = revision == era.revision;
            let limit =
                if is_claimed { run.launch.timeouts.start } else { run.survey.probe_timeout };
            // The survey has made this opening, and a new start is needed only to show a fault in it.
            let is_known_good = is_claimed && opening_problem(&era.greeting, revision).is_none();
            if !is_known_good
                && driver.test_start(revision, |session| opening(session, limit))? != Some(true)
            {
                unread.extend(is_claimed.then_some("the opening exchange"));
                continue;
            }
            spoken.push(revision.name());
            for kind in era.kinds() {
                match driver.test(|session| unless_lost(listed(session, kind, era)))? {
                    Some(true) => lists += 1,
                    _ if kind == listing::TEMPLATES => {}
                    _ => drop(unread.insert(kind.method)),
                }
            }
            if revision == Revision::Mar2025 {
                driver.test(|session| {
                    unless_lost(answers_a_batch(session, run.launch.barrier(revision)))
                })?;
            }
        }
        if era.revision.is_modern() {
            // One SDK looks only at the first request, which takes a new server to show.
            let is_refused =
                |session: &mut Session| Ok(is_version_refused(&session.ask(unknown_version())?));
            if driver.query(is_refused)? != Some(true) {
                let as_first = driver.test_start(era.revision, |session| {
                    let reply = session.send_opening(NO_SUCH_REVISION, run.survey.probe_timeout)?;
                    session.usable = false;
                    Ok(reply.error_code() == Some(-32022))
                })?;
                driver.test(|session| refuses_unknown_version(session, as_first == Some(true)))?;
            }
        } else {
            let limit = run.survey.probe_timeout;
            driver.test_start(era.revision, |session| declines_unknown_version(session, limit))?;
        }
    }
    let evidence = format!(
        "read the opening exchange and {} in {}; compiled the schemas of {}",
        count(lists, "list"),
        list(&spoken, 5),
        count(run.tools.len(), "tool")
    );
    if unread.is_empty() {
        return ran(evidence);
    }
    untestable(format!("{} could not be read; {evidence}", list(&Vec::from_iter(unread), 5)))
}

/// Whether the server agreed to the session's revision.
fn opening(session: &mut Session, limit: Duration) -> SessionResult<bool> {
    let asked = session.revision();
    let reply = session.send_opening(asked.name(), limit)?;
    session.usable &= reply.result().is_some();
    let Some(result) = reply.result() else { return Ok(false) };
    if let Some(problem) = opening_problem(result, session.revision()) {
        session.report(Fault::new(&MALFORMED_OPENING, problem).answered(&reply.text));
    }
    Ok(session.revision() == asked)
}

fn opening_problem(result: &Value, revision: Revision) -> Option<String> {
    let method = if revision.is_modern() { "server/discover" } else { "initialize" };
    let agreed = result.get("protocolVersion").and_then(Value::as_str);
    let unknown = agreed.filter(|name| Revision::named(name).is_none());
    let problem = forms::result_problem(method, result, revision)
        .or(unknown.map(|name| format!("{name:?} is no revision of the protocol")))?;
    Some(format!("in the result of {method}, {problem}"))
}

/// A server that is lost on a list is U10's finding.
fn unless_lost(judged: SessionResult<bool>) -> SessionResult<bool> {
    if matches!(judged, Err(SessionError::ServerLost { .. })) { Ok(false) } else { judged }
}

/// Whether there was a list to judge.
fn listed(session: &mut Session, kind: ListKind, era: &Era) -> SessionResult<bool> {
    let listing = listing::list_pages(session, kind, |session, page| {
        let Some(result) = page.result() else { return };
        if let Some(problem) = forms::result_problem(kind.method, result, session.revision()) {
            let message = format!("in the result of {}, {problem}", kind.method);
            session.report(Fault::new(&MALFORMED_LIST, message).answered(&page.text));
        }
    })?;
    let mut seen = BTreeSet::new();
    let mut names = listing.items.iter().filter_map(|item| kind.key_of(item));
    if let Some(twice) = names.find(|name| kind.key == "name" && !seen.insert(*name)) {
        let message = format!("{} holds `{twice}` twice", kind.method);
        session.report(Fault::new(&DUPLICATE_NAME, message));
    }
    // Compiling is the costly part, and older revisions mostly list the very same tools.
    if kind == TOOLS && (session.revision() == era.revision || listing.items != era.items(TOOLS)) {
        tool_faults(&listing.items, session.revision())
            .into_iter()
            .for_each(|fault| session.report(fault));
    }
    Ok(!matches!(listing.end, End::Refused(_)) || listing.pages > 0)
}

fn tool_faults(tools: &[Value], revision: Revision) -> Vec<Fault> {
    let (mut invalid, mut undeclared, mut undescribed) = (Vec::new(), Vec::new(), Vec::new());
    let mut headers = Vec::new();
    for (name, tool) in tools.iter().filter_map(|tool| Some((TOOLS.key_of(tool)?, tool))) {
        let description = tool.get("description").and_then(Value::as_str).unwrap_or_default();
        if description.trim().is_empty() {
            undescribed.push((name, name.to_owned()));
        }
        let header =
            tool.get("inputSchema").filter(|_| revision.is_modern()).and_then(header_problem);
        headers.extend(header.map(|pointer| (name, format!("`{name}`{pointer}"))));
        for member in ["inputSchema", "outputSchema"] {
            let Some(schema) = tool.get(member).filter(|schema| schema.is_object()) else {
                continue;
            };
            if let Err(Unusable::Invalid(cause)) = schema::compile(schema, false) {
                invalid.push((name, format!("the {member} of `{name}` ({cause})")));
            } else if let Some(pointer) = schema::tuple(schema)
                && revision >= Revision::Nov2025
                && schema.get("$schema").is_none()
            {
                let cause = format!(
                    "at {pointer}: in 2020-12 a list of schemas is `prefixItems`, not `items`"
                );
                invalid.push((name, format!("the {member} of `{name}` ({cause})")));
            }
            for (pointer, holder, object) in schema::subschemas(schema) {
                // Under or beside a combinator, the member may be described in another branch.
                let combinators = ["allOf", "anyOf", "oneOf", "$ref", "patternProperties"];
                let combined = combinators.iter().any(|keyword| object.get(keyword).is_some());
                let properties = object.get("properties").unwrap_or(&Value::Null);
                if !combined && ["", "properties", "items"].contains(&holder) {
                    let is_missing = |member: &&str| properties.get(member).is_none();
                    for missing in schema::required(object).filter(is_missing) {
                        undeclared.push((name, format!("`{missing}` in `{name}`{pointer}")));
                    }
                }
            }
        }
    }
    let groups = [
        (&INVALID_SCHEMA, "not valid", invalid),
        (&INVALID_HEADER_ANNOTATION, "an `x-mcp-header` that is not valid", headers),
        (&REQUIRED_NOT_DECLARED, "required and not in `properties`", undeclared),
        (&UNDESCRIBED_TOOL, "no description", undescribed),
    ];
    groups
        .into_iter()
        .filter(|(.., places)| !places.is_empty())
        .map(|(rule, what, places)| {
            let (tools, places): (Vec<&str>, Vec<String>) = places.into_iter().unzip();
            Fault::new(rule, format!("{what}: {}", list(&places, 4))).at(tools)
        })
        .collect()
}

/// How an `x-mcp-header` of `input` breaks the rules for it.
fn header_problem(input: &Value) -> Option<String> {
    let mut names = BTreeSet::new();
    schema::subschemas(input).into_iter().find_map(|(pointer, _, inner)| {
        let name = inner.get("x-mcp-header")?.as_str().unwrap_or_default();
        let is_a_token = !name.is_empty()
            && name.chars().all(|it| it.is_ascii_alphanumeric() || "!#$%&'*+-.^_`|~".contains(it));
        let is_direct = !pointer.is_empty()
            && pointer.split('/').skip(1).step_by(2).all(|it| it == "properties");
        let types = inner.get("type").map(strings).unwrap_or_default();
        let is_plain = !types.iter().any(|own| is_among("number object array", own));
        (!(is_a_token && is_direct && is_plain && names.insert(name.to_lowercase())))
            .then_some(pointer)
    })
}

fn answers_a_batch(session: &mut Session, harmless: &str) -> SessionResult<bool> {
    let request = Message::Request(Request::new(harmless, json!({})).optional());
    let tickets = session.send_step(Step::of([request.clone(), request]).framed(Framing::Batch));
    session.barrier()?;
    let are_answered =
        |session: &Session| tickets.iter().all(|ticket| session.is_answered(*ticket));
    if !session.wait_until(BATCH_PATIENCE, are_answered)? {
        session.report(Fault::new(
            &BATCH_UNANSWERED,
            "in 2025-03-26, a batch of two requests gets no answer",
        ));
    }
    Ok(true)
}

fn unknown_version() -> Request {
    Request::new("tools/list", json!({"_meta": client::meta(NO_SUCH_REVISION)}))
}

fn is_version_refused(reply: &Reply) -> bool {
    matches!(reply.error_code(), Some(-32022 | -32601))
}

fn refuses_unknown_version(session: &mut Session, is_refused_as_first: bool) -> SessionResult {
    let reply = session.ask(unknown_version())?;
    if !is_version_refused(&reply) {
        let message = match is_refused_as_first {
            true => format!(
                "a request in revision {NO_SUCH_REVISION} is refused as the first of a connection, and not after one in a real revision"
            ),
            false => format!("a request in revision {NO_SUCH_REVISION} is not refused with -32022"),
        };
        session.report(reply.fault(&VERSION_NOT_REFUSED, message));
    }
    Ok(())
}

fn declines_unknown_version(session: &mut Session, limit: Duration) -> SessionResult {
    let reply = session.send_opening(NO_SUCH_REVISION, limit)?;
    let agreed = reply.result().and_then(|result| result.get("protocolVersion"));
    if agreed.is_some_and(|version| version == NO_SUCH_REVISION) {
        let message = format!("initialize agrees to revision {NO_SUCH_REVISION}");
        session.report(Fault::new(&VERSION_ECHOED, message).answered(&reply.text));
    }
    // Else whatever it would say next is in no revision that there are rules for.
    session.usable &= agreed.and_then(Value::as_str).and_then(Revision::named).is_some();
    Ok(())
}
