use hallmark_client::listing::{self, End, ListKind, Listing, PROMPTS, TEMPLATES};

use crate::checks::prelude::*;

pub const SPEC: CheckSpec = CheckSpec {
    id: "U10",
    name: "honest capabilities",
    revision: 2,
    holds: "The capabilities that the server declares work. It answers each list request, pagination ends without repeats, and the first 20 listed resources and prompts can be fetched. Hallmark does not read a resource with an `http` or `https` URI. The server may refuse one for lack of a permission, a capability or the user's consent.",
    rules: &[
        &DECLARED_NOT_SERVED,
        &SERVED_NOT_DECLARED,
        &PAGINATION_REPEATS,
        &LISTED_NOT_SERVED,
        &CRASH_OR_FREEZE,
        &BAD_CURSOR_ACCEPTED,
    ],
    tags: &[],
    method: Method::Server(check),
};

pub const DECLARED_NOT_SERVED: Rule = Rule {
    name: "declared-not-served",
    clause: "server/tools, server/resources and server/prompts, Capabilities",
    what: "A capability is declared, and its list or one of its methods is refused or not answered.",
    fix: "Answer the request, with an empty list if need be, or stop declaring the capability.",
    ..Rule::MUST
};
const SERVED_NOT_DECLARED: Rule = Rule {
    name: "served-not-declared",
    clause: "server/tools, Capabilities",
    what: "The server has tools and does not declare the `tools` capability, so clients never ask for them.",
    fix: "Add `tools` to `capabilities` in the result of `initialize` or `server/discover`.",
    ..Rule::MUST
};
const PAGINATION_REPEATS: Rule = Rule {
    name: "pagination-repeats",
    clause: "server/utilities/pagination",
    what: "Following `nextCursor` brings a cursor or an item back, so a client loops or lists it twice.",
    fix: "Start each page after its cursor, and leave `nextCursor` out of the last.",
    ..Rule::ERROR
};
const LISTED_NOT_SERVED: Rule = Rule {
    name: "listed-not-served",
    clause: "server/resources, Reading Resources; server/prompts, Getting a Prompt",
    what: "A listed resource cannot be read, or a listed prompt that needs no arguments cannot be fetched.",
    fix: "Serve it, or stop listing it.",
    ..Rule::ERROR
};
const BAD_CURSOR_ACCEPTED: Rule = Rule {
    name: "bad-cursor-accepted",
    clause: "server/utilities/pagination, Error Handling",
    what: "A list that has pages does not refuse a made-up cursor with -32602.",
    fix: "Refuse a cursor that the server did not issue with -32602.",
    ..Rule::SHOULD
};

const SAMPLE: usize = 20;

fn check(driver: &mut Driver) -> Concluded {
    let run = driver.run;
    let (mut pages, mut asked, mut served, mut unfinished) = (0, 0, 0, None);
    for era in &run.survey.eras {
        driver.use_revision(era.revision)?;
        for kind in era.kinds() {
            let now = driver.test(|session| listed(session, era, kind))?;
            // A replay lists again only if that is among its finding's requests.
            let surveyed = era.listing(kind).filter(|_| driver.replayed().is_some());
            let Some(listing) = now.as_ref().or(surveyed) else { continue };
            pages += listing.pages;
            unfinished =
                unfinished.or(matches!(listing.end, End::PastLimit).then_some(kind.method));
            if listing.pages > 0 {
                driver.test(|session| listed_without_params(session, kind))?;
            }
            if listing.pages > 1 {
                driver.test(|session| bad_cursor(session, kind))?;
            }
            let requests = listing.items.iter().filter_map(|item| fetch(kind, item));
            for request in requests.take(SAMPLE) {
                if driver.should_stop() {
                    break;
                }
                asked += 1;
                let outcome = driver.test(|session| fetched(session, &request))?;
                served += usize::from(outcome == Some(true));
            }
        }
    }
    let evidence = format!(
        "read {} of lists; the server served {served} of {} for the resources and prompts that it lists",
        count(pages, "page"),
        count(asked, "request")
    );
    if let Some(method) = unfinished {
        let limits = listing::limits();
        return untestable(format!("{method} goes on past the limit of {limits}; {evidence}"));
    }
    if run.survey.eras.iter().all(|era| era.kinds().next().is_none()) {
        return not_applicable("the server declares no tools, resources or prompts");
    }
    ran(evidence)
}

fn listed(session: &mut Session, era: &Era, kind: ListKind) -> SessionResult<Listing> {
    let ListKind { method, capability, .. } = kind;
    let listing = listing::list(session, kind)?;
    if !era.declares(capability) {
        let items = count(listing.items.len(), "item");
        let message = format!("{method} gives {items}, and `{capability}` is not declared");
        session.report(Fault::new(&SERVED_NOT_DECLARED, message));
    }
    match &listing.end {
        // Templates are an optional part of `resources`, and a result without its list is U2's.
        End::Refused(reply)
            if reply.result().is_none() && (kind != TEMPLATES || listing.pages > 0) =>
        {
            let message = format!("`{capability}` is declared, and {method} {}", reply.summary());
            session.report(reply.fault(&DECLARED_NOT_SERVED, message).about(method));
        }
        End::Repeats(how) => session
            .report(Fault::new(&PAGINATION_REPEATS, format!("in {method}, {how}")).about(method)),
        _ => {}
    }
    Ok(listing)
}

/// `params` is optional, and several clients leave it out.
fn listed_without_params(session: &mut Session, kind: ListKind) -> SessionResult {
    let reply = session.ask(Request::bare(kind.method))?;
    if reply.is_refusal() || reply.is_silence() {
        let message = format!("{} with no `params` {}", kind.method, reply.summary());
        session.report(reply.fault(&DECLARED_NOT_SERVED, message).about(kind.method));
    }
    Ok(())
}

fn bad_cursor(session: &mut Session, kind: ListKind) -> SessionResult {
    let params = json!({"cursor": "hallmark-no-such-cursor"});
    let reply = session.ask(Request::new(kind.method, params).optional())?;
    if !reply.is_silence() && reply.error_code() != Some(-32602) {
        let message = format!("{} does not refuse a made-up cursor with -32602", kind.method);
        session.report(Fault::new(&BAD_CURSOR_ACCEPTED, message).answered(&reply.text));
    }
    Ok(())
}

pub fn required_arguments(prompt: &Value) -> impl Iterator<Item = &Value> {
    let arguments = prompt.get("arguments").and_then(Value::as_array).into_iter().flatten();
    arguments.filter(|argument| argument.get("required") == Some(&json!(true)))
}

/// The request for a listed item. A prompt that needs arguments is U25's.
fn fetch(kind: ListKind, item: &Value) -> Option<Request> {
    let key = kind.key_of(item)?;
    // A client may fetch a web address by itself, so the server need not serve it.
    let is_web = |(scheme, _): (&str, _)| matches!(&*scheme.to_ascii_lowercase(), "http" | "https");
    if kind == RESOURCES && !key.split_once(':').is_some_and(is_web) {
        return Some(Request::new("resources/read", json!({"uri": key})));
    }
    if kind != PROMPTS {
        return None;
    }
    let request = Request::new("prompts/get", json!({"name": key, "arguments": {}}));
    required_arguments(item).next().is_none().then_some(request)
}

/// Whether it was served.
fn fetched(session: &mut Session, request: &Request) -> SessionResult<bool> {
    let reply = session.ask(request.clone())?;
    if (reply.is_refusal() || reply.is_silence()) && !reply.asks_more_of_the_client() {
        let message = format!("{} for a listed item {}", request.method, reply.summary());
        session.report(reply.fault(&LISTED_NOT_SERVED, message).about(&request.method));
    }
    Ok(reply.accepted().is_some())
}
