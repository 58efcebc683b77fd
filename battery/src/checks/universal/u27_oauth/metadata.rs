//! The two documents from which a client learns how to sign in.

use hallmark_client::http::page::is_loopback;
use hallmark_client::http::{Endpoint, Probe, Url};
use hallmark_core::json::items_at;
use hallmark_core::regex;

use super::{BAD_AUTHORIZATION_METADATA, BAD_RESOURCE_METADATA, PKCE_NOT_OFFERED, tokens};
use crate::checks::prelude::*;
use crate::checks::universal::probing::{self, Objection, object_if};

pub const PROBE: &str = "the metadata";

const OF_A_RESOURCE: &str = "/.well-known/oauth-protected-resource";
const OF_OAUTH: &str = "/.well-known/oauth-authorization-server";
const OF_OPENID: &str = "/.well-known/openid-configuration";

const PKCE_UNSAID: Rule = PKCE_NOT_OFFERED.as_warning();

/// Reports what is wrong with them, and returns how much it has read.
pub fn read(session: &mut Session, endpoint: &Endpoint) -> SessionResult<&'static str> {
    let refusal = session.probe(&probing::opening(session).without("authorization"))?;
    let named = refusal.and_then(|got| {
        let pattern = regex!(r#"resource_metadata="([^"]+)""#);
        let url = got.url.join(pattern.captures(&got.challenges())?.get(1)?.as_str()).ok()?;
        is_at(&url, &got.url).then(|| url.path().to_owned())
    });
    let usual =
        [endpoint.path().trim_end_matches('/'), ""].map(|path| format!("{OF_A_RESOURCE}{path}"));
    let (probe, own) = first_page(session, named.into_iter().chain(usual))?;
    let mut issuer = None;
    if let Some(own) = own {
        report(
            session,
            &probe,
            "the server's metadata",
            &own.json,
            of_a_resource(
                &own.json,
                &own.url,
                endpoint.tokens().is_some()
                    || endpoint.token().as_deref().and_then(tokens::claims).is_some(),
            ),
        );
        let first = items_at(&own.json, "authorization_servers").first().and_then(url_of);
        issuer = first.map(|issuer| (is_at(&issuer, &own.url), issuer));
    }
    let signed_in = endpoint.tokens().map(|tokens| tokens.metadata()).filter(|own| own.is_object());
    let (probe, metadata, issuer) = match (signed_in, issuer) {
        // The sign-in has compared the issuer.
        (Some(metadata), _) => (Probe::page(OF_OAUTH.into()), metadata.clone(), None),
        (None, Some((true, issuer))) => {
            let path = issuer.path().trim_end_matches('/');
            let places = [
                format!("{OF_OAUTH}{path}"),
                format!("{OF_OPENID}{path}"),
                format!("{path}{OF_OPENID}"),
            ];
            let (probe, page) = first_page(session, places)?;
            (probe, page.map(|page| page.json).unwrap_or_default(), Some(issuer))
        }
        (None, Some(_)) => {
            return Ok(
                "its metadata read, but not that of its authorization server, which is on another host",
            );
        }
        (None, None) => return Ok("it names no authorization server"),
    };
    let objection = of_an_issuer(&metadata, issuer.as_ref());
    report(session, &probe, "the authorization server's metadata", &metadata, objection);
    Ok("its metadata read, and that of its authorization server")
}

/// The first of `paths` that has a JSON object, or else the first alone.
fn first_page(
    session: &mut Session,
    paths: impl IntoIterator<Item = String>,
) -> SessionResult<(Probe, Option<Exchange>)> {
    let probes = Vec::from_iter(paths.into_iter().map(Probe::page));
    for probe in &probes {
        let is_a_document = |got: &Exchange| {
            got.status.is_success() && got.json.is_object() && got.json.get("error").is_none()
        };
        if let Some(got) = session.probe(probe)?.filter(is_a_document) {
            return Ok((probe.clone(), Some(got)));
        }
    }
    Ok((probes.into_iter().next().unwrap_or(Probe::get()), None))
}

/// The document itself stays off the card, since it holds the server's URL.
fn report(
    session: &mut Session,
    probe: &Probe,
    what: &str,
    document: &Value,
    objection: Objection,
) {
    let Some((rule, problem)) = objection else { return };
    let members = Vec::from_iter(document.as_object().into_iter().flat_map(|all| all.keys()));
    let fault = Fault::new(rule, format!("{what} {problem}"))
        .answered(&format!("its members: {}", list(&members, 20)));
    session.report(Fault { requests: probe.transcript(), ..fault.at([PROBE]) });
}

fn url_of(value: &Value) -> Option<Url> {
    Url::parse(value.as_str()?).ok()
}

/// Whether a request to `server` reaches the host of `url`. Loopback has several names.
fn is_at(url: &Url, server: &Url) -> bool {
    url.origin() == server.origin()
        || (is_loopback(url) && is_loopback(server) && url.port() == server.port())
}

/// A server that is tested on loopback may rightly name the URL at which it is deployed.
/// `has_an_issuer` if the run has signed in, or its token is a JWT.
fn of_a_resource(metadata: &Value, server: &Url, has_an_issuer: bool) -> Objection {
    let covers = |resource: &Url| {
        let prefix = format!("{}/", resource.path().trim_end_matches('/'));
        resource.origin() == server.origin() && format!("{}/", server.path()).starts_with(&prefix)
    };
    let are_urls = |issuers: &Value| {
        let all = issuers.as_array().filter(|all| !all.is_empty());
        all.is_some_and(|all| all.iter().all(|one| url_of(one).is_some()))
    };
    // A server whose owner hands its tokens out has no issuer to name, and says instead how to get one.
    let is_without_oauth = !has_an_issuer
        && metadata.get("authorization_servers").is_none()
        && metadata.get("resource_documentation").and_then(url_of).is_some();
    let problem = match metadata.get("resource").and_then(url_of) {
        None => "has no URL as its `resource`",
        Some(resource) if !covers(&resource) && !is_loopback(server) => {
            "has a `resource` that is not the server's URL"
        }
        _ if !is_without_oauth && !metadata.get("authorization_servers").is_some_and(are_urls) => {
            "has no list of URLs as its `authorization_servers`"
        }
        _ => return None,
    };
    Some((&BAD_RESOURCE_METADATA, problem.into()))
}

fn of_an_issuer(metadata: &Value, issuer: Option<&Url>) -> Objection {
    let url = |member: &str| metadata.get(member).and_then(url_of);
    let bare = |url: &Url| url.as_str().trim_end_matches('/').to_owned();
    let lacks_tls = |member: &&str| {
        url(member).is_some_and(|own| own.scheme() != "https" && !is_loopback(&own))
    };
    let problem = if !metadata.is_object() {
        Some("is at none of the well-known addresses".into())
    } else if issuer.is_some_and(|issuer| url("issuer").as_ref().map(bare) != Some(bare(issuer))) {
        Some("has another `issuer` than the server names".into())
    } else if url("token_endpoint").is_none() {
        Some("has no `token_endpoint`".into())
    } else {
        let endpoints = ["authorization_endpoint", "token_endpoint", "registration_endpoint"];
        endpoints
            .into_iter()
            .find(lacks_tls)
            .map(|member| format!("has its `{member}` without TLS"))
    };
    let listed = |member: &str| metadata.get(member).filter(|own| own.is_array()).map(strings);
    let has_codes =
        listed("grant_types_supported").is_none_or(|all| all.contains(&"authorization_code"));
    match (problem, listed("code_challenge_methods_supported")) {
        (Some(problem), _) => Some((&BAD_AUTHORIZATION_METADATA, problem)),
        (None, None) => object_if(has_codes, &PKCE_UNSAID, "does not say that PKCE is supported"),
        (None, Some(methods)) => object_if(
            has_codes && !methods.contains(&"S256"),
            &PKCE_NOT_OFFERED,
            "does not offer PKCE with S256",
        ),
    }
}

#[cfg(test)]
mod tests {
    use hallmark_scorecard::Severity::{Error, Warning};

    use super::*;

    #[test]
    fn a_resource_must_cover_the_url_unless_that_is_on_loopback() {
        for (resource, server, is_right) in [
            ("https://a.example/mcp", "https://a.example/mcp?key=1", true),
            ("https://a.example", "https://a.example/v1/mcp", true),
            ("https://a.example/mcp", "http://127.0.0.1:1/mcp", true),
            ("https://a.example/m", "https://a.example/mcp", false),
            ("http://a.example/mcp", "https://a.example/mcp", false),
            ("/mcp", "http://127.0.0.1:1/mcp", false),
        ] {
            let holds = |issuers: Value| {
                let metadata = json!({"resource": resource, "authorization_servers": issuers});
                of_a_resource(&metadata, &server.parse().unwrap(), false).is_none()
            };
            assert_eq!(holds(json!(["https://b.example"])), is_right, "{resource} for {server}");
            assert!(!holds(json!([])) && !holds(Value::Null));
        }
    }

    #[test]
    fn only_a_server_without_oauth_may_name_a_page_in_place_of_an_issuer() {
        let server: Url = "https://a.example/mcp".parse().unwrap();
        let is_right = |page: Value, has_an_issuer| {
            let metadata = json!({"resource": server.as_str(), "resource_documentation": page});
            of_a_resource(&metadata, &server, has_an_issuer).is_none()
        };
        let page = json!("https://a.example/tokens");
        assert!(
            is_right(page.clone(), false) && !is_right(page, true) && !is_right(Value::Null, false)
        );
    }

    #[test]
    fn an_issuer_is_held_to_its_name_to_tls_and_to_pkce() {
        let (bad, pkce) = (BAD_AUTHORIZATION_METADATA.name, PKCE_NOT_OFFERED.name);
        for (change, due) in [
            (json!({}), None),
            (json!({"issuer": "https://b.example"}), Some((bad, Error))),
            (json!({"token_endpoint": null}), Some((bad, Error))),
            (json!({"registration_endpoint": "http://a.example/r"}), Some((bad, Error))),
            (json!({"code_challenge_methods_supported": ["plain"]}), Some((pkce, Error))),
            (json!({"code_challenge_methods_supported": null}), Some((pkce, Warning))),
            (
                json!({"code_challenge_methods_supported": null, "grant_types_supported": ["client_credentials"]}),
                None,
            ),
        ] {
            let mut metadata = json!({"issuer": "https://a.example/", "token_endpoint": "https://a.example/t", "code_challenge_methods_supported": ["S256"]});
            metadata.as_object_mut().unwrap().extend(change.as_object().unwrap().clone());
            let objection = of_an_issuer(&metadata, Some(&"https://a.example".parse().unwrap()));
            assert_eq!(objection.map(|(rule, _)| (rule.name, rule.severity)), due, "{change}");
        }
    }
}
