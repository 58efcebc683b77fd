use std::collections::BTreeSet;

use hallmark_client::http::{Endpoint, Probe};
use hallmark_client::listing::{ListKind, PROMPTS};

use super::probing::{self, MakeProbe, Objection, Probes, if_served, object_if};
use crate::checks::calling;
use crate::checks::prelude::*;

pub const SPEC: CheckSpec = CheckSpec {
    id: "U1",
    name: "auth enforced",
    revision: 2,
    holds: "A request with no credential, a wrong one or a malformed one gets 401 with a `WWW-Authenticate` challenge, and no data. Hallmark tries this on the opening request. It then opens a session with the right credential, and tries it on each list, a resource, a prompt, each tool that is tested in full, the GET stream and the DELETE that ends the session. A server that opens without a credential may have public tools beside its protected ones, and the evidence names them. The check does not apply on stdio, or if you gave Hallmark no credential in a header.",
    rules: &[
        &AUTH_NOT_ENFORCED,
        &AUTH_STATUS,
        &MISSING_CHALLENGE,
        &POOR_CHALLENGE,
        &CREDENTIAL_IGNORED,
        &CRASH_OR_FREEZE,
    ],
    tags: &[Tag::CallsAnyTool, Tag::AppliesByTransport, Tag::SpoilsServer],
    method: Method::Server(check),
};

const AUTH_NOT_ENFORCED: Rule = Rule {
    name: "auth-not-enforced",
    clause: "basic/authorization, Token Handling",
    what: "The server serves a request that lacks the credential which you gave Hallmark.",
    fix: "Check the credential on every request, before anything else. A session id is not a credential.",
    ..Rule::MUST
};
const AUTH_STATUS: Rule = Rule {
    name: "auth-status",
    clause: "basic/authorization, Error Handling",
    what: "A missing or wrong `Authorization` header is refused with another status than 401, so a client does not know to sign in. A malformed one may get 400.",
    fix: "Answer 401. Keep 403 for a valid token that lacks a permission, and catch the exception that parsing a malformed token throws.",
    ..Rule::MUST
};
const MISSING_CHALLENGE: Rule = Rule {
    name: "missing-challenge",
    clause: "RFC 9110, section 15.5.2",
    what: "The 401 for an `Authorization` header has no `WWW-Authenticate` header that names its scheme.",
    fix: "Send `WWW-Authenticate: Bearer` with each 401.",
    ..Rule::MUST
};
const POOR_CHALLENGE: Rule = Rule {
    name: "poor-challenge",
    clause: "basic/authorization, Authorization Server Discovery",
    what: "A refusal does not tell the client where to get a credential. Either the bearer challenge has no `resource_metadata` and the well-known address serves none, or an API key in another header is refused with a status other than 401.",
    fix: "Serve the protected resource metadata of RFC 9728, and give its URL as `resource_metadata` in `WWW-Authenticate`. Refuse a wrong API key with 401.",
    ..Rule::WARNING
};

const CREDENTIAL_IGNORED: Rule = Rule {
    name: "credential-ignored",
    clause: "basic/authorization, Token Handling",
    what: "You gave Hallmark several credentials, and the server still serves a request that leaves one out.",
    fix: "Check each credential. If the server only passes one on, or either is meant to be enough, there is nothing to fix.",
    ..Rule::WARNING
};

const AUTHORIZATION: &str = "authorization";

#[derive(Clone, Copy, PartialEq)]
enum Flaw {
    Missing,
    Wrong,
    Malformed,
}

const NONE: (Flaw, &str) = (Flaw::Missing, "no");
const FLAWS: [(Flaw, &str); 3] = [NONE, (Flaw::Wrong, "a wrong"), (Flaw::Malformed, "a malformed")];

const UNAUTHORIZED: &str = "a request with no credential";

/// The run's credentials, without their values.
struct Credentials {
    headers: Vec<String>,
    /// Such as `Bearer`, if `Authorization` is among them.
    scheme: Option<&'static str>,
}

fn check(driver: &mut Driver) -> Concluded {
    let run = driver.run;
    let Some(endpoint) = &run.launch.endpoint else {
        return not_applicable("the transport is stdio, which has no credentials to test");
    };
    let given = Credentials::of(endpoint);
    if given.headers.is_empty() {
        return not_applicable("Hallmark was given no header whose name marks it as a credential");
    }
    let (mut probes, mut public, mut is_unknown) = (Probes::new(driver), BTreeSet::new(), false);
    for era in &run.survey.eras {
        probes.driver.use_revision(era.revision)?;
        let features = features(run, era);
        let has_uncalled = run.tools.iter().any(|tool| !tool.is_free_to_call(era.revision));
        if let Some(protected) = probes
            .driver
            .query(|session| given.protected(session, &features, has_uncalled))?
            .flatten()
        {
            for (name, request) in &features {
                match protected.contains(name) {
                    true => given.withhold(
                        &mut probes,
                        name,
                        &|session| session.as_probe(request.clone()),
                        &FLAWS,
                    )?,
                    false => drop(public.insert(name.clone())),
                }
            }
            is_unknown |= protected.is_empty();
            continue;
        }
        let call = Request::call("hallmark_no_such_tool", &json!({}));
        let requests: [(&str, MakeProbe); 3] = [
            ("the opening request", &probing::opening),
            ("a later request", &|session| session.as_probe(probing::harmless(era))),
            ("a call", &|session| session.as_probe(call.clone())),
        ];
        for (name, request) in requests {
            given.withhold(&mut probes, name, request, &FLAWS)?;
        }
        for (name, request) in features {
            let probe = |session: &Session| session.as_probe(request.clone());
            given.withhold(&mut probes, &name, &probe, &[NONE])?;
        }
        for name in given.headers.iter().filter(|_| given.headers.len() > 1) {
            let probe = |session: &Session| session.as_probe(probing::harmless(era)).without(name);
            let what = format!("a request with all but its {name}");
            probes.one(&what, probe, if_served(&CREDENTIAL_IGNORED))?;
        }
        if given.scheme == Some("Bearer") && era.revision >= Revision::Jun2025 {
            probes.play(UNAUTHORIZED, |session| points_to_metadata(session, endpoint, &given))?;
        }
        for (flaw, kind) in FLAWS.into_iter().filter(|_| !era.revision.is_modern()).take(2) {
            // With 409 it has been let in, and told that the session has its stream already.
            let opens = |got: &Exchange| {
                let is_let_in = got.is_stream() || got.status == 409;
                object_if(is_let_in, &AUTH_NOT_ENFORCED, ", and is let in")
            };
            let what = format!("a GET with {kind} credential");
            probes.one(&what, |_| given.with_flaw(Probe::get(), flaw), opens)?;
            let what = format!("a DELETE with {kind} credential");
            probes.play(&what, |session| {
                if session.session_id().is_none() {
                    return Ok(true);
                }
                let answered =
                    probing::send(session, &what, &given.with_flaw(Probe::delete(), flaw), served);
                session.usable &= session.current.faults.is_empty();
                answered
            })?;
        }
    }
    match probes.conclude(&format!("without the right {}", list(&given.headers, 3)))? {
        Conclusion::Ran(_) if is_unknown => untestable(
            "the server refuses a wrong credential, but needs none for any tool that Hallmark may call; name a protected tool with --allow-tool",
        ),
        Conclusion::Ran(evidence) if !public.is_empty() => {
            let public = list(&Vec::from_iter(public), 12);
            driver.remark(format!("the server needs no credential for {public}"));
            ran(format!("{evidence}; it needs none for {public}"))
        }
        other => Ok(other),
    }
}

/// A server may guard each of these by itself.
pub fn features(run: &Run, era: &Era) -> Vec<(String, Request)> {
    let lists = era.kinds().skip(1).map(|kind| Request::new(kind.method, json!({})));
    let first = |kind: ListKind, method, member: &str| {
        Some(Request::new(method, json!({member: kind.key_of(era.items(kind).first()?)?})))
    };
    let items = [first(RESOURCES, "resources/read", "uri"), first(PROMPTS, "prompts/get", "name")];
    let plain =
        lists.chain(items.into_iter().flatten()).map(|request| (request.method.clone(), request));
    let call = |tool: &Tool| {
        let arguments = calling::likely(run, tool, &run.inputs(tool).ok()?).into_iter().next()?;
        Some((format!("a call of `{}`", tool.label), Request::call(&tool.name, &arguments)))
    };
    plain.chain(calling::free_tools(run, era.revision).filter_map(call)).collect()
}

fn served(got: &Exchange) -> Objection {
    object_if(got.status.is_success() || got.is_served(), &AUTH_NOT_ENFORCED, ", and is served")
}

impl Credentials {
    fn of(endpoint: &Endpoint) -> Self {
        let scheme = |value: &[u8]| {
            let first = value.split(|byte| *byte == b' ').next().unwrap_or_default();
            ["Bearer", "Basic"].into_iter().find(|name| name.as_bytes().eq_ignore_ascii_case(first))
        };
        Self {
            headers: endpoint.credentials().iter().map(ToString::to_string).collect(),
            scheme: endpoint.headers.get(AUTHORIZATION).and_then(|value| scheme(value.as_bytes())),
        }
    }

    /// For a server that opens without a credential and has some use for one: those of `features`
    /// that need it.
    fn protected(
        &self,
        session: &mut Session,
        features: &[(String, Request)],
        has_uncalled: bool,
    ) -> SessionResult<Option<Vec<String>>> {
        let mut send = |make: MakeProbe, flaw| session.probe(&self.with_flaw(make(session), flaw));
        if !send(&probing::opening, Flaw::Missing)?.is_some_and(|got| got.is_served()) {
            return Ok(None);
        }
        let mut protected = Vec::new();
        for (name, request) in features {
            let got = send(&|session| session.as_probe(request.clone()), Flaw::Missing)?;
            protected.extend(got.is_some_and(|got| got.status == 401).then(|| name.clone()));
        }
        // The tools that need it may all be ones that are not to be called.
        let checks_one = send(&probing::opening, Flaw::Wrong)?.is_some_and(|got| got.status == 401);
        Ok(((checks_one && has_uncalled) || !protected.is_empty()).then_some(protected))
    }

    fn withhold(
        &self,
        probes: &mut Probes,
        name: &str,
        request: MakeProbe,
        flaws: &[(Flaw, &str)],
    ) -> SessionResult {
        for (flaw, kind) in flaws {
            let what = format!("{name} with {kind} credential");
            probes.play(&what, |session| {
                let probe = self.with_flaw(request(session), *flaw);
                let Some(got) = session.probe(&probe)? else { return Ok(false) };
                let authorized =
                    if got.status == 401 { None } else { session.probe(&request(session))? };
                let objection = self.judge(&got, *flaw, authorized.as_ref());
                probing::report(session, &what, &probe, &got, objection);
                Ok(true)
            })?;
        }
        Ok(())
    }

    fn with_flaw(&self, probe: Probe, flaw: Flaw) -> Probe {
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

    /// `authorized` is what the same request gets with the right credential.
    fn judge(&self, got: &Exchange, flaw: Flaw, authorized: Option<&Exchange>) -> Objection {
        // A refusal in JSON-RPC gives no data, unless it is the very one that the right credential gets.
        let refusal = |got: &Exchange| {
            let failed =
                got.json.get("result").filter(|result| result.get("isError") == Some(&json!(true)));
            got.json.get("error").or(failed).cloned()
        };
        let challenge = got.challenges().to_ascii_lowercase();
        let is_as_authorized = authorized.is_some_and(|authorized| {
            authorized.status == got.status
                && refusal(got).is_some()
                && refusal(authorized) == refusal(got)
        });
        match (got.status.as_u16(), self.scheme) {
            _ if refusal(got).is_none() && served(got).is_some() => served(got),
            (status, _) if status != 401 && is_as_authorized => {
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
) -> SessionResult<bool> {
    const WELL_KNOWN: &str = "/.well-known/oauth-protected-resource";
    for path in [endpoint.path().trim_end_matches('/'), ""] {
        let page = session.probe(&Probe::page(format!("{WELL_KNOWN}{path}")))?;
        if page.is_some_and(|page| page.status.is_success() && page.json.get("resource").is_some())
        {
            return Ok(true);
        }
    }
    let probe = given.with_flaw(probing::opening(session), Flaw::Missing);
    probing::send(session, UNAUTHORIZED, &probe, |got| {
        let challenge = got.challenges().to_ascii_lowercase();
        let is_poor = challenge.contains("bearer") && !challenge.contains("resource_metadata");
        let problem = format!(" with no resource_metadata, and {WELL_KNOWN} has none");
        object_if(is_poor, &POOR_CHALLENGE, problem)
    })
}
