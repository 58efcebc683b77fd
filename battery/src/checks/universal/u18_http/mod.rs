mod old_transport;
mod rules;
mod sessions;

use hallmark_client::http::{VERSION, mirrored};

use super::probing::{self, MakeProbe, Probes, if_served, object_if};
use crate::checks::calling;
use crate::checks::prelude::*;
use rules::*;

pub const SPEC: CheckSpec = CheckSpec {
    id: "U18",
    name: "HTTP transport",
    revision: 2,
    holds: "The server checks `Origin`, `Host` and the protocol's headers, and gives the statuses, content types and session ids that its protocol revision asks for. It serves two sessions at once. On the older HTTP+SSE transport, Hallmark tests only `Origin`, `Host` and the two sessions. The check does not apply on stdio.",
    rules: &[
        &FOREIGN_ORIGIN_ACCEPTED,
        &ORIGIN_STATUS,
        &WRONG_CONTENT_TYPE,
        &NOTIFICATION_STATUS,
        &GET_STATUS,
        &VERSION_HEADER_IGNORED,
        &HEADER_MISMATCH_ACCEPTED,
        &UNKNOWN_METHOD_STATUS,
        &ENDED_SESSION_STATUS,
        &SECOND_SESSION_REFUSED,
        &BAD_SESSION_ID,
        &CRASH_OR_FREEZE,
        &FOREIGN_HOST_ACCEPTED,
        &WEAK_SESSION_ID,
    ],
    tags: &[Tag::SpoilsServer],
    method: Method::Server(check),
};

const FOREIGN_HOST: &str = "hallmark.invalid";
const NO_SUCH_REVISION: &str = "1999-01-01";

fn check(driver: &mut Driver) -> Concluded {
    let run = driver.run;
    let Some(endpoint) = &run.launch.endpoint else {
        return not_applicable("the transport is stdio");
    };
    let mut probes = Probes::new(driver);
    for era in &run.survey.eras {
        probes.driver.use_revision(era.revision)?;
        if endpoint.is_old() {
            old_transport::probe(&mut probes, era, endpoint)?;
            continue;
        }
        let later = |session: &Session| session.as_probe(probing::harmless(era));
        probes.one("a plain request", later, |got| {
            let is_usable = got.media_type() == "application/json" || got.is_stream();
            let problem = format!(" with the content type `{}`", got.media_type());
            object_if(got.is_served() && !is_usable, &WRONG_CONTENT_TYPE, problem)
        })?;
        let requests: [(&str, MakeProbe); 2] =
            [("the opening request", &probing::opening), ("a later request", &later)];
        let origin = format!("http://{FOREIGN_HOST}");
        for (name, request) in requests {
            let probe = |session: &Session| request(session).with("origin", &origin);
            probes.one(&format!("{name} with a foreign Origin"), probe, |got| {
                let has_wrong_status = got.status != 403 && era.revision >= Revision::Nov2025;
                if_served(&FOREIGN_ORIGIN_ACCEPTED)(got).or(object_if(
                    has_wrong_status,
                    &ORIGIN_STATUS,
                    ", not 403",
                ))
            })?;
        }
        if endpoint.is_loopback() {
            let probe = |session: &Session| later(session).with("host", FOREIGN_HOST);
            probes.one("a request for a foreign Host", probe, if_served(&FOREIGN_HOST_ACCEPTED))?;
        }
        if era.revision >= Revision::Jun2025 {
            let probe =
                |session: &Session| later(session).in_revision(era.revision, NO_SUCH_REVISION);
            probes.one("a request in a revision that does not exist", probe, |got| {
                object_if(got.status != 400, &VERSION_HEADER_IGNORED, ", not 400")
            })?;
        }
        match era.revision.is_modern() {
            true => mirrored_headers(&mut probes, era)?,
            false => sessions::probe(&mut probes, era)?,
        }
    }
    probes.conclude("with odd headers and methods")
}

fn mirrored_headers(probes: &mut Probes, era: &Era) -> SessionResult {
    let refuses = |got: &Exchange| {
        let is_refused = got.status == 400 && got.error_code() == Some(-32020);
        object_if(!is_refused, &HEADER_MISMATCH_ACCEPTED, ", not 400 with -32020")
    };
    let later = |session: &Session| session.as_probe(probing::harmless(era));
    let other_method = |session: &Session| later(session).with("mcp-method", "prompts/get");
    probes.one("a request with another Mcp-Method than its body's", other_method, refuses)?;
    let no_method = |session: &Session| later(session).without("mcp-method");
    probes.one("a request with no Mcp-Method", no_method, refuses)?;
    // A server may as well refuse the header's revision as the difference.
    probes.one(
        "a request with another MCP-Protocol-Version than its body's",
        |session| later(session).with(VERSION, NO_SUCH_REVISION),
        |got| refuses(got).filter(|_| got.status != 400),
    )?;
    if era.declares("tools") {
        // Neither name is a tool's, so a server that serves it does nothing.
        let call = Request::call("hallmark_no_such_tool", &json!({}));
        let other_name = |session: &Session| {
            session.as_probe(call.clone()).with("mcp-name", "hallmark_other_tool")
        };
        probes.one("a call with another Mcp-Name than its body's", other_name, refuses)?;
    }
    let run = probes.driver.run;
    for tool in calling::free_tools(run, era.revision)
        .filter(|tool| tool.input_schema().to_string().contains("x-mcp-header"))
    {
        let likely =
            run.inputs(tool).map(|inputs| calling::likely(run, tool, &inputs)).unwrap_or_default();
        let first =
            likely.iter().find_map(|own| Some((own, mirrored(tool.input_schema(), own).pop()?)));
        let Some((arguments, header)) = first else { continue };
        let call = |session: &Session| session.as_probe(Request::call(&tool.name, arguments));
        let what = format!("a call of `{}` with another {header} than its body's", tool.label);
        probes.one(&what, |session| call(session).with(&header, "hallmark-other"), refuses)?;
        let what = format!("a call of `{}` with no {header}", tool.label);
        probes.one(&what, |session| call(session).without(&header), refuses)?;
    }
    let unknown =
        |session: &Session| session.as_probe(Request::new("hallmark/no_such_method", json!({})));
    probes.one("an unknown method", unknown, |got| {
        object_if(got.status != 404 && !got.is_served(), &UNKNOWN_METHOD_STATUS, ", not 404")
    })
}
