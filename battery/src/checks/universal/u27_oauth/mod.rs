mod metadata;
mod tokens;

use std::cell::Cell;

use super::probing::Probes;
use crate::checks::prelude::*;

pub const SPEC: CheckSpec = CheckSpec {
    id: "U27",
    name: "OAuth",
    revision: 2,
    holds: "The server refuses a bearer token with one character changed, and a JWT without its signature. If you gave Hallmark client credentials, it also tries a token that was issued for another server. The server's OAuth metadata names the server and an authorization server, whose own metadata is complete and offers PKCE. Hallmark reads the latter only if it is on the server's host, or Hallmark has signed in there. The check does not apply if the run has no bearer token.",
    rules: &[
        &ALTERED_TOKEN_ACCEPTED,
        &FOREIGN_TOKEN_ACCEPTED,
        &BAD_RESOURCE_METADATA,
        &BAD_AUTHORIZATION_METADATA,
        &PKCE_NOT_OFFERED,
        &CRASH_OR_FREEZE,
    ],
    tags: &[Tag::SinceEdition2, Tag::CallsAnyTool, Tag::AppliesByTransport, Tag::SpoilsServer],
    method: Method::Server(check),
};

const ALTERED_TOKEN_ACCEPTED: Rule = Rule {
    name: "altered-token-accepted",
    clause: "basic/authorization, Token Handling",
    what: "The server accepts a token that was tampered with, so anyone can forge one.",
    fix: "Verify the token's signature with a fixed list of algorithms, or ask the authorization server about it. Decoding it is not enough.",
    ..Rule::MUST
};
const FOREIGN_TOKEN_ACCEPTED: Rule = Rule {
    name: "foreign-token-accepted",
    clause: "basic/authorization, Token Audience Binding and Validation",
    what: "The server accepts a token that was requested with another server as its `resource`. Any server that a user signs in to can then act as that user here. It is an error if the token says that it is for that other server. Otherwise it is a warning, since the authorization server may serve only this one.",
    fix: "Refuse a token whose audience is not this server's URL.",
    recurrence: Recurrence::BySurroundings,
    ..Rule::MUST.as_warning()
};
const BAD_RESOURCE_METADATA: Rule = Rule {
    name: "bad-resource-metadata",
    clause: "basic/authorization, Authorization Server Location",
    what: "The server's metadata has no `resource`, or one that is not the server's URL, or names no URL under `authorization_servers`. Clients then refuse to sign in.",
    fix: "Give the URL that clients use as `resource`, and the issuer's URL in a list under `authorization_servers`. A server without OAuth, whose owner hands out its tokens, leaves that field out and names a page that says so as `resource_documentation`.",
    recurrence: Recurrence::BySurroundings,
    ..Rule::MUST
};
const BAD_AUTHORIZATION_METADATA: Rule = Rule {
    name: "bad-authorization-metadata",
    clause: "basic/authorization, Authorization Server Metadata Discovery",
    what: "The authorization server has no metadata, names another `issuer` in it, has no token endpoint, or has an endpoint without TLS.",
    fix: "Serve the metadata of RFC 8414 at the issuer's well-known address, with exactly that `issuer`, and https endpoints.",
    recurrence: Recurrence::BySurroundings,
    ..Rule::MUST
};
const PKCE_NOT_OFFERED: Rule = Rule {
    name: "pkce-not-offered",
    clause: "basic/authorization, Authorization Code Protection",
    what: "The authorization server does not list `S256` under `code_challenge_methods_supported`, so a client must refuse to sign in. It is a warning if there is no such list, since most clients then try anyway.",
    fix: "Support PKCE with S256, and say so in the metadata.",
    recurrence: Recurrence::BySurroundings,
    ..Rule::MUST
};

fn check(driver: &mut Driver) -> Concluded {
    let run = driver.run;
    let Some(endpoint) = run.launch.endpoint.as_ref().filter(|own| own.token().is_some()) else {
        return not_applicable("the run has no bearer token");
    };
    let (mut probes, mut is_guarded) = (Probes::new(driver), false);
    for era in &run.survey.eras {
        probes.driver.use_revision(era.revision)?;
        if let Some(request) = tokens::guarded(probes.driver, era)? {
            is_guarded = true;
            tokens::probe(&mut probes, &request, endpoint)?;
        }
    }
    let read = Cell::new("its metadata could not be read");
    probes.play(metadata::PROBE, |session| {
        read.set(metadata::read(session, endpoint)?);
        Ok(true)
    })?;
    match probes.conclude("for its metadata or with a forged token")? {
        Conclusion::Ran(_) if !is_guarded => untestable(
            "no request that Hallmark may send needs the token, so it forged none; name a tool that needs it with --allow-tool",
        ),
        Conclusion::Ran(evidence) => ran(format!("{evidence}; {}", read.get())),
        other => Ok(other),
    }
}
