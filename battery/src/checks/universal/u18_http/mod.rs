mod rules;
mod sessions;

use hallmark_client::http::VERSION;

use super::probing::{self, Making, Probes};
use crate::checks::prelude::*;
use rules::*;

pub const SPEC: CheckSpec = CheckSpec {
    id: "U18",
    name: "HTTP transport",
    revision: 1,
    holds: "The server checks `Origin`, `Host` and the protocol's headers, and gives the statuses, content types and session ids that its revision asks for. It is `na` on stdio.",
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
        &BAD_SESSION_ID,
        &CRASH_OR_FREEZE,
        &FOREIGN_HOST_ACCEPTED,
        &WEAK_SESSION_ID,
    ],
    tags: &[],
    method: Method::Server(check),
};

const FOREIGN_HOST: &str = "hallmark.invalid";
const NO_SUCH_REVISION: &str = "1999-01-01";

fn check(driver: &mut Driver) -> Concluded {
    let (run, mut probes) = (driver.run, Probes::default());
    let Some(endpoint) = &run.launch.endpoint else {
        return Ok(Conclusion::NotApplicable("the transport is stdio".into()));
    };
    for era in &run.survey.eras {
        driver.use_revision(era.revision)?;
        let later = |session: &Session| session.posting(probing::harmless(era));
        probes.one(driver, "a plain request", later, |got| {
            (got.is_served() && got.media_type() != "application/json" && !got.is_stream()).then(
                || (&WRONG_CONTENT_TYPE, format!(" with the content type `{}`", got.media_type())),
            )
        })?;
        let requests: [(&str, Making); 2] =
            [("the opening request", &probing::opening), ("a later request", &later)];
        for (name, request) in requests {
            let probe = |session: &Session| {
                request(session).with("origin", &format!("http://{FOREIGN_HOST}"))
            };
            probes.one(driver, &format!("{name} with a foreign Origin"), probe, |got| match got
                .is_served()
            {
                true => Some((&FOREIGN_ORIGIN_ACCEPTED, ", and is served".into())),
                false => (got.status != 403 && era.revision >= Revision::Nov2025)
                    .then(|| (&ORIGIN_STATUS, ", not 403".into())),
            })?;
        }
        if endpoint.is_loopback() {
            probes.one(
                driver,
                "a request for a foreign Host",
                |session| later(session).with("host", FOREIGN_HOST),
                |got| got.is_served().then(|| (&FOREIGN_HOST_ACCEPTED, ", and is served".into())),
            )?;
        }
        if era.revision >= Revision::Jun2025 {
            let probe =
                |session: &Session| later(session).in_revision(era.revision, NO_SUCH_REVISION);
            probes.one(driver, "a request in a revision that does not exist", probe, |got| {
                (got.status != 400).then(|| (&VERSION_HEADER_IGNORED, ", not 400".into()))
            })?;
        }
        match era.revision.is_modern() {
            true => mirrored_headers(driver, &mut probes, era)?,
            false => sessions::probe(driver, &mut probes, era)?,
        }
    }
    Ok(probes.conclude(driver, "with odd headers and methods"))
}

fn mirrored_headers(driver: &mut Driver, probes: &mut Probes, era: &Era) -> SessionResult {
    let refuses = |got: &Exchange| {
        (got.status != 400 || got.error_code() != Some(-32020))
            .then(|| (&HEADER_MISMATCH_ACCEPTED, ", not 400 with -32020".into()))
    };
    let later = |session: &Session| session.posting(probing::harmless(era));
    probes.one(
        driver,
        "a request with another Mcp-Method than its body's",
        |session| later(session).with("mcp-method", "prompts/get"),
        refuses,
    )?;
    probes.one(
        driver,
        "a request with no Mcp-Method",
        |session| later(session).without("mcp-method"),
        refuses,
    )?;
    // A server may as well refuse the header's revision as the difference.
    probes.one(
        driver,
        "a request with another MCP-Protocol-Version than its body's",
        |session| later(session).with(VERSION, NO_SUCH_REVISION),
        |got| refuses(got).filter(|_| got.status != 400),
    )?;
    if era.declares("tools") {
        // Neither name is a tool's, so a server that serves it does nothing.
        let call =
            |session: &Session| session.posting(Request::call("hallmark_no_such_tool", &json!({})));
        probes.one(
            driver,
            "a call with another Mcp-Name than its body's",
            |session| call(session).with("mcp-name", "hallmark_other_tool"),
            refuses,
        )?;
    }
    let unknown =
        |session: &Session| session.posting(Request::new("hallmark/no_such_method", json!({})));
    probes.one(driver, "an unknown method", unknown, |got| {
        (got.status != 404 && !got.is_served())
            .then(|| (&UNKNOWN_METHOD_STATUS, ", not 404".into()))
    })
}
