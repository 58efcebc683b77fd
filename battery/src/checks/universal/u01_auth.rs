use hallmark_benchkit::Severity::{Error, Warning};
use serde_json::json;

use super::probing::{self, Making, Objection, Probes};
use crate::checks::rules::CRASH_OR_FREEZE;
use crate::checks::{Concluded, Conclusion, Method, Spec};
use crate::fault::Rule;
use crate::runner::Driver;
use crate::text::list;
use crate::wire::http::{Endpoint, Exchange, Probe};
use crate::wire::{Halt, Request, Revision, Session};

pub const SPEC: Spec = Spec {
    id: "U1",
    name: "auth enforced",
    revision: 1,
    holds: "With no credential, a wrong one or a malformed one, a request gets 401 with a challenge, and no data. That holds for the opening request, and for a list, a call and a stream in a session that the right one opened. It is `na` on stdio, and when the run was given no credential in a header.",
    rules: &[
        &AUTH_NOT_ENFORCED,
        &AUTH_STATUS,
        &MISSING_CHALLENGE,
        &POOR_CHALLENGE,
        &CRASH_OR_FREEZE,
    ],
    seeded: false,
    method: Method::Server(check),
};

const AUTH_NOT_ENFORCED: Rule = Rule {
    name: "auth-not-enforced",
    severity: Error,
    clause: "basic/authorization, Token Handling",
    what: "A request is served without the credential that the run was given.",
    fix: "Check the credential on every request, before anything else. A session's id is none.",
};
const AUTH_STATUS: Rule = Rule {
    name: "auth-status",
    severity: Error,
    clause: "basic/authorization, Error Handling",
    what: "A missing or wrong `Authorization` header is refused with another status than 401, so a client does not know to sign in. A malformed one may get 400.",
    fix: "Answer 401. Keep 403 for a valid token that lacks a right, and catch what a malformed one throws.",
};
const MISSING_CHALLENGE: Rule = Rule {
    name: "missing-challenge",
    severity: Error,
    clause: "RFC 9110, section 15.5.2",
    what: "The 401 for an `Authorization` header has no `WWW-Authenticate` header that names its scheme.",
    fix: "Send `WWW-Authenticate: Bearer` with each 401.",
};
const POOR_CHALLENGE: Rule = Rule {
    name: "poor-challenge",
    severity: Warning,
    clause: "basic/authorization, Authorization Server Discovery",
    what: "A refusal does not say where a credential is to be had: a bearer challenge has no `resource_metadata`, and none is at the well-known address; or a key in another header is refused without 401.",
    fix: "Serve the metadata of RFC 9728, and name its URL in the challenge. Refuse a key with 401.",
};

const AUTHORIZATION: &str = "authorization";

#[derive(Clone, Copy, PartialEq)]
enum Flaw {
    Missing,
    Wrong,
    Malformed,
}

/// The run's credentials, without their values.
struct Credentials {
    headers: Vec<String>,
    /// Such as `Bearer`, if `Authorization` is among them.
    scheme: Option<&'static str>,
}

fn check(driver: &mut Driver) -> Concluded {
    let run = driver.run;
    let Some(endpoint) = &run.launch.endpoint else {
        return Ok(Conclusion::NotApplicable(
            "the transport is stdio, which has no credentials to test".into(),
        ));
    };
    let given = Credentials::of(endpoint);
    if given.headers.is_empty() {
        return Ok(Conclusion::NotApplicable(
            "the run was given no header that is named as a credential".into(),
        ));
    }
    let mut probes = Probes::default();
    for era in &run.survey.eras {
        driver.speak(era.revision)?;
        let call = Request::call("hallmark_no_such_tool", &json!({}));
        let requests: [(&str, Making); 3] = [
            ("the opening request", &probing::opening),
            ("a later request", &|session| session.posting(probing::harmless(era))),
            ("a call", &|session| session.posting(call.clone())),
        ];
        for (name, request) in requests {
            let rightful = driver.consult(|session| session.probe(&request(session)))?.flatten();
            for (flaw, kind) in
                [(Flaw::Missing, "no"), (Flaw::Wrong, "a wrong"), (Flaw::Malformed, "a malformed")]
            {
                let probe = |session: &Session| given.spoil(request(session), flaw);
                let judge = |got: &Exchange| given.judge(got, flaw, rightful.as_ref());
                probes.one(driver, &format!("{name} with {kind} credential"), probe, judge)?;
            }
        }
        if !era.revision.is_modern() {
            let opens = |got: &Exchange| served(got).filter(|_| got.is_stream());
            probes.one(
                driver,
                "a GET with no credential",
                |_| given.spoil(Probe::get(), Flaw::Missing),
                opens,
            )?;
        }
        if given.scheme == Some("Bearer") && era.revision >= Revision::Jun2025 {
            probes.play(driver, "a request for the metadata", |session| {
                points_to_metadata(session, endpoint, &given)
            })?;
        }
    }
    Ok(probes.conclude(driver, &format!("without the right {}", list(&given.headers, 3))))
}

fn served(got: &Exchange) -> Objection {
    (got.status.is_success() || got.is_served())
        .then(|| (&AUTH_NOT_ENFORCED, ", and is served".into()))
}

impl Credentials {
    fn of(endpoint: &Endpoint) -> Self {
        let scheme = |value: &[u8]| {
            let first = value.split(|byte| *byte == b' ').next().unwrap_or_default();
            ["Bearer", "Basic"]
                .into_iter()
                .find(|known| known.as_bytes().eq_ignore_ascii_case(first))
        };
        Self {
            headers: endpoint.credentials().iter().map(ToString::to_string).collect(),
            scheme: endpoint.headers.get(AUTHORIZATION).and_then(|value| scheme(value.as_bytes())),
        }
    }

    fn spoil(&self, probe: Probe, flaw: Flaw) -> Probe {
        self.headers.iter().fold(probe, |probe, name| {
            let scheme = self.scheme.filter(|_| name == AUTHORIZATION);
            match (flaw, scheme) {
                (Flaw::Missing, _) => probe.without(name),
                // In base64 it is a name and a password too.
                (Flaw::Wrong, Some(scheme)) => {
                    probe.with(name, &format!("{scheme} aGFsbG1hcms6bm8="))
                }
                (Flaw::Wrong, None) => probe.with(name, "hallmark-wrong"),
                (Flaw::Malformed, scheme) => probe.with(name, scheme.unwrap_or("?")),
            }
        })
    }

    /// `rightful` is what the same request gets with the right credential.
    fn judge(&self, got: &Exchange, flaw: Flaw, rightful: Option<&Exchange>) -> Objection {
        // A refusal in JSON-RPC gives no data, unless it is the very one that the right credential gets.
        let refusal = |got: &Exchange| {
            let failed =
                got.json.get("result").filter(|result| result.get("isError") == Some(&json!(true)));
            got.json.get("error").or(failed).cloned()
        };
        let challenge = got.challenges().to_ascii_lowercase();
        match (got.status.as_u16(), self.scheme) {
            _ if refusal(got).is_none() && served(got).is_some() => served(got),
            (status, _)
                if status != 401
                    && rightful.is_some_and(|rightful| {
                        rightful.status == status
                            && refusal(rightful).is_some()
                            && refusal(rightful) == refusal(got)
                    }) =>
            {
                Some((&AUTH_NOT_ENFORCED, ", and is answered as with the right one".into()))
            }
            (400, _) if flaw == Flaw::Malformed => None,
            (401, Some(scheme)) => (!challenge.contains(&scheme.to_ascii_lowercase()))
                .then(|| (&MISSING_CHALLENGE, format!(" with no {scheme} challenge"))),
            (401, None) => None,
            (200..=299, _) | (_, Some(_)) => Some((&AUTH_STATUS, ", not 401".into())),
            (_, None) => Some((&POOR_CHALLENGE, ", not 401".into())),
        }
    }
}

/// A URL in the challenge may be any host's, and so is not fetched.
fn points_to_metadata(
    session: &mut Session,
    endpoint: &Endpoint,
    given: &Credentials,
) -> Result<bool, Halt> {
    const WELL_KNOWN: &str = "/.well-known/oauth-protected-resource";
    for path in [endpoint.path().trim_end_matches('/'), ""] {
        let page = session.probe(&Probe::page(format!("{WELL_KNOWN}{path}")))?;
        if page.is_some_and(|page| page.status.is_success() && page.json.get("resource").is_some())
        {
            return Ok(true);
        }
    }
    let probe = given.spoil(probing::opening(session), Flaw::Missing);
    probing::send(session, "a request with no credential", &probe, |got| {
        let challenge = got.challenges().to_ascii_lowercase();
        (challenge.contains("bearer") && !challenge.contains("resource_metadata")).then(|| {
            (&POOR_CHALLENGE, format!(" with no resource_metadata, and {WELL_KNOWN} has none"))
        })
    })
}
