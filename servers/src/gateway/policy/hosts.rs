//! The host that an argument names, if every URL parser would agree on it.

use url::{Host, Url};

use super::paths::Problem;

const UNCLEAR: Problem =
    "must be a host or a URL in plain ASCII, with no user name, backslash or space before its path";

/// `authority` as a name in lower case, and perhaps a port.
fn normalised(authority: &str) -> Option<(String, Option<u16>)> {
    let is_plain = |byte: u8| byte.is_ascii_alphanumeric() || b".-_:[]".contains(&byte);
    let (name, port) = match authority.rsplit_once(':').filter(|_| !authority.ends_with(']')) {
        Some((name, port)) => (name, Some(port.parse().ok()?)),
        None => (authority, None),
    };
    let name = name.strip_suffix('.').unwrap_or(name);
    let host = Host::parse(name).ok().filter(|_| authority.bytes().all(is_plain))?.to_string();
    // Some resolvers take 010.0.0.1 for 8.0.0.1, and others for 10.0.0.1.
    (host.eq_ignore_ascii_case(name) || name.starts_with('[')).then_some((host, port))
}

fn with_port((name, port): (String, Option<u16>)) -> String {
    port.map_or(name.clone(), |port| format!("{name}:{port}"))
}

/// Of an argument, which is a URL or a host.
pub fn meant_by(text: &str) -> Result<String, Problem> {
    let Some((scheme, rest)) = text.split_once("://") else {
        return normalised(text).map(with_port).ok_or(UNCLEAR);
    };
    let is_a_scheme = scheme.bytes().all(|byte| byte.is_ascii_alphanumeric() || byte == b'+');
    let url = Url::parse(text)
        .ok()
        .filter(|url| is_a_scheme && url.scheme() != "file" && !text.contains(char::is_control));
    let authority = rest.split(['/', '?', '#']).next().and_then(normalised);
    let ((name, port), url) = authority.zip(url).ok_or(UNCLEAR)?;
    Ok(with_port((name, port.or(url.port_or_known_default()))))
}

/// The entry that grants `text`.
pub fn granted_by(text: &str) -> Result<String, Problem> {
    let (prefix, name) = text.strip_prefix("*.").map_or(("", text), |name| ("*.", name));
    let entry = normalised(name).map(|host| format!("{prefix}{}", with_port(host)));
    let any = (text == "*").then(|| text.to_owned());
    entry.or(any).ok_or("must be a host such as example.com, *.example.com or localhost:8080, with no scheme or path")
}
