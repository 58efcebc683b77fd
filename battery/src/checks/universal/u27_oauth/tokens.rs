//! Tokens that look right, and must be refused all the same.

use base64::prelude::{BASE64_URL_SAFE_NO_PAD, Engine};
use hallmark_client::http::Endpoint;

use super::{ALTERED_TOKEN_ACCEPTED, FOREIGN_TOKEN_ACCEPTED};
use crate::checks::prelude::*;
use crate::checks::universal::probing::{self, Probes, if_served};
use crate::checks::universal::u01_auth::features;

const OTHER_SERVER: &str = "https://hallmark.invalid/mcp";
const SAYS_SO: Rule = FOREIGN_TOKEN_ACCEPTED.as_error();

/// Makes a token from the right one.
type Forge = fn(&str) -> Option<String>;

/// A request that a plainly wrong token does not get through. What is served to anyone is for U1 to judge.
pub fn guarded(driver: &mut Driver, era: &Era) -> SessionResult<Option<Request>> {
    let others = features(driver.run, era).into_iter().map(|(_, request)| request);
    let requests = Vec::from_iter(std::iter::once(probing::harmless(era)).chain(others));
    let find = |session: &mut Session| {
        for (number, request) in requests.iter().enumerate() {
            let probe = session.as_probe(request.clone());
            let got = session.probe(&probe.with_token("hallmark-wrong", "a wrong token"))?;
            // The others may fail with the right token too.
            if got.is_some_and(|got| got.status == 401 || (number == 0 && !got.is_served())) {
                return Ok(Some(request.clone()));
            }
        }
        Ok(None)
    };
    Ok(driver.query(find)?.flatten())
}

pub fn probe(probes: &mut Probes, guarded: &Request, endpoint: &Endpoint) -> SessionResult {
    let mut refuses =
        |told: &'static str, make: &dyn Fn() -> Option<String>, rule: &'static Rule| {
            let what = format!("a request with {told}");
            probes.play(&what, |session| {
                let request = session.as_probe(guarded.clone());
                // The right token may need renewing first.
                session.probe(&request)?;
                let Some(token) = make() else { return Ok(true) };
                endpoint.hide(&token);
                probing::send(session, &what, &request.with_token(&token, told), if_served(rule))
            })
        };
    let forgeries: [(&str, Forge); 2] = [
        ("one character of the token changed", altered),
        ("the token's signature taken off", unsigned),
    ];
    for (told, forge) in forgeries {
        let make = || forge(&endpoint.token()?);
        if make().is_some() {
            refuses(told, &make, &ALTERED_TOKEN_ACCEPTED)?;
        }
    }
    let foreign = endpoint.tokens().and_then(|tokens| tokens.token_for(OTHER_SERVER));
    let Some(foreign) = foreign else { return Ok(()) };
    let is_elsewhere =
        |claims: &Value| claims.get("aud").map(strings).is_some_and(|all| all == [OTHER_SERVER]);
    let rule = if claims(&foreign).as_ref().is_some_and(is_elsewhere) {
        &SAYS_SO
    } else {
        &FOREIGN_TOKEN_ACCEPTED
    };
    refuses("a token for another server", &|| Some(foreign.clone()), rule)
}

/// The last few characters of base64 may have bits that count for nothing. Hex stays hex.
fn altered(token: &str) -> Option<String> {
    let (at, old) =
        token.char_indices().rev().filter(|(_, it)| it.is_ascii_alphanumeric()).nth(3)?;
    let mut altered = token.to_owned();
    altered.replace_range(at..=at, if old == '1' { "2" } else { "1" });
    Some(altered)
}

fn unsigned(token: &str) -> Option<String> {
    let header = BASE64_URL_SAFE_NO_PAD.encode(r#"{"alg":"none","typ":"JWT"}"#);
    claims(token).and(token.split('.').nth(1)).map(|payload| format!("{header}.{payload}."))
}

/// `None` if it is no JWT.
pub fn claims(token: &str) -> Option<Value> {
    let [_, payload, _] = Vec::from_iter(token.split('.'))[..] else { return None };
    serde_json::from_slice(&BASE64_URL_SAFE_NO_PAD.decode(payload).ok()?)
        .ok()
        .filter(Value::is_object)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_forgery_keeps_the_form_of_its_token() {
        assert_eq!(altered("ab-12ef==").as_deref(), Some("ab-22ef=="));
        assert_eq!([altered("abc"), unsigned("a.b.c"), unsigned("opaque")], [None, None, None]);
        let jwt = "eyJhbGciOiJIUzI1NiJ9.eyJhdWQiOiJ4In0.c2lnbmF0dXJl";
        assert_eq!(claims(&altered(jwt).unwrap()), Some(json!({"aud": "x"})));
        assert_eq!(unsigned(jwt).unwrap(), "eyJhbGciOiJub25lIiwidHlwIjoiSldUIn0.eyJhdWQiOiJ4In0.");
    }
}
