//! What a request must show before its body is read: its host, its origin and a token.

use std::net::IpAddr;

use hallmark_evidence::Digest;
use hyper::StatusCode;
use hyper::header::HeaderMap;
use hyper::http::uri::Authority;
use serde_json::json;

use super::listener::{self, Response, header, with};
use crate::guard::intake::{INVALID_REQUEST, error};

pub const ENDPOINT: &str = "/mcp";
pub const METADATA: &str = "/.well-known/oauth-protected-resource";

pub const DOCUMENTATION: &str = "/tokens";

pub const HOW_TO_GET_A_TOKEN: &str = "this needs a bearer token, which the server's owner makes with `hallmark token new`, or a gateway's agent with the tool delegate";

pub struct AllowList {
    pub hosts: Vec<String>,
    pub origins: Vec<String>,
}

/// The scheme and the host by which a request has named us.
pub struct BaseUrl(String);

pub fn refusal(status: StatusCode, why: &str) -> Response {
    let mut body = error(None, INVALID_REQUEST, why);
    body.as_object_mut().map(|members| members.remove("id"));
    listener::json(status, &body)
}

impl AllowList {
    /// A page that DNS rebinding has pointed at us sends its own name in both headers.
    pub fn admit(&self, headers: &HeaderMap) -> Result<BaseUrl, &'static str> {
        let is_repeated = |name| headers.get_all(name).iter().count() > 1;
        if ["host", "origin", "authorization"].into_iter().any(is_repeated) {
            return Err("a header is given twice");
        }
        let is_ours = |authority: &Authority| {
            let name = authority.host().trim_matches(['[', ']']);
            let is_named = |known: &str| known.trim_matches(['[', ']']).eq_ignore_ascii_case(name);
            is_named("localhost")
                || name.parse::<IpAddr>().is_ok_and(|address| address.is_loopback())
                || self.hosts.iter().any(|known| is_named(known))
        };
        let host = header(headers, "host")
            .filter(|host| !host.contains('@') && host.parse().as_ref().is_ok_and(is_ours));
        let host = host
            .ok_or("this Host is not served; the server's owner can name it with --allow-host")?;
        let is_allowed = |origin: &str| {
            let own = ["http", "https"].map(|scheme| format!("{scheme}://{host}"));
            own.iter().chain(&self.origins).any(|known| known.eq_ignore_ascii_case(origin))
        };
        if !header(headers, "origin").is_none_or(is_allowed) {
            return Err(
                "this Origin is not served; the server's owner can name it with --allow-origin",
            );
        }
        // It bears only on the URLs that this client is told.
        let scheme =
            if header(headers, "x-forwarded-proto") == Some("https") { "https" } else { "http" };
        Ok(BaseUrl(format!("{scheme}://{host}")))
    }
}

/// The digest of the request's token.
pub fn bearer(headers: &HeaderMap) -> Option<Digest> {
    let (scheme, token) = header(headers, "authorization")?.split_once(' ')?;
    scheme.eq_ignore_ascii_case("bearer").then(|| Digest::of_bytes(token.trim().as_bytes()))
}

impl BaseUrl {
    /// One answer for every token that is not admitted, whatever the cause.
    pub fn challenge(&self, had_a_token: bool) -> Response {
        let invalid = if had_a_token { r#"error="invalid_token", "# } else { "" };
        let challenge =
            format!(r#"Bearer {invalid}resource_metadata="{}{METADATA}{ENDPOINT}""#, self.0);
        with(refusal(StatusCode::UNAUTHORIZED, HOW_TO_GET_A_TOKEN), "www-authenticate", &challenge)
    }

    /// As in RFC 9728. It names no authorization server, since there is none.
    pub fn metadata(&self) -> Response {
        let resource = format!("{}{ENDPOINT}", self.0);
        let body = json!({"resource": resource, "resource_documentation": format!("{}{DOCUMENTATION}", self.0), "bearer_methods_supported": ["header"]});
        listener::json(StatusCode::OK, &body)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_our_own_names_and_origins_are_admitted() {
        let allowed =
            AllowList { hosts: vec!["Lab.example".into()], origins: vec!["app://shell".into()] };
        for (lines, due) in [
            ("host localhost:1", true),
            ("host [::1]:1,origin http://[::1]:1", true),
            ("host lab.example,origin https://lab.example", true),
            ("host 127.0.0.1:1,origin app://shell", true),
            ("origin http://localhost", false),
            ("host evil.example,origin http://evil.example", false),
            ("host localhost.evil.example", false),
            ("host evil.example@localhost", false),
            ("host localhost,host evil.example", false),
            ("host localhost:1,origin http://localhost:2", false),
            ("host localhost,origin http://localhost.evil.example", false),
            ("host localhost,origin null", false),
            ("host localhost,origin é", false),
        ] {
            let pairs = lines.split(',').map(|line| line.split_once(' ').unwrap());
            let headers = pairs
                .map(|(name, value)| (name.parse().unwrap(), value.as_bytes().try_into().unwrap()))
                .collect();
            assert_eq!(allowed.admit(&headers).is_ok(), due, "{lines}");
        }
    }
}
