//! The first answer to a request, from what the request itself says.

use hallmark_core::regex;
use serde_json::{Value, json};

use super::values::{self, LINK, TEXT, TIME, TOKEN, record};
use super::{Answer, graphql};
use crate::Asked;

pub const JSON: &str = "application/json";
pub const EVENTS: &str = "text/event-stream";

pub fn guess(asked: &Asked) -> Answer {
    let (path, body) = (asked.path().to_lowercase(), asked.json().unwrap_or_default());
    let accepted = asked.header("accept").unwrap_or_default();
    let wants = |kind: &str| {
        path.ends_with(&format!(".{kind}"))
            || (accepted.contains(kind) && !accepted.contains("json"))
    };
    let [plain, html, xml] = texts();
    if let Some(data) = graphql::data(asked) {
        Answer::of(JSON, json!({"data": data}))
    } else if body.get("jsonrpc").is_some() {
        Answer::of(JSON, json!({"jsonrpc": "2.0", "id": 1, "result": envelope(asked)}))
    } else if wants("event-stream") || body.get("stream") == Some(&Value::Bool(true)) {
        let mut event = envelope(asked);
        let choices = json!([{"index": 0, "delta": {"content": TEXT}, "finish_reason": "stop"}]);
        event.as_object_mut().map(|members| members.insert("choices".into(), choices));
        Answer::of(EVENTS, event)
    } else if wants("multipart") {
        let part = "Content-Disposition: form-data; name=\"file\"; filename=\"hello.txt\"";
        let parts = format!("--part\r\n{part}\r\n\r\n{TEXT}\r\n--part--\r\n");
        Answer::of("multipart/form-data; boundary=part", parts)
    } else if path == "/robots.txt" {
        Answer::of("text/plain", "User-agent: *\nAllow: /\n")
    } else if wants("html") {
        html
    } else if wants("xml") || wants("rss") || wants("atom") {
        xml
    } else if ["txt", "md", "csv"].iter().any(|kind| path.ends_with(&format!(".{kind}"))) {
        plain
    } else {
        Answer::of(JSON, envelope(asked))
    }
}

/// A record that is also a page of records, in the usual ways, and says that all went well.
pub fn envelope(asked: &Asked) -> Value {
    let mut whole = record();
    let Some(members) = whole.as_object_mut() else { return whole };
    members.extend(["ok", "success"].map(|name| (name.to_owned(), true.into())));
    members.extend(["total", "count"].map(|name| (name.to_owned(), 1.into())));
    let last = asked.path().rsplit('/').next().unwrap_or_default().trim_end_matches(".json");
    let own = Some(last)
        .filter(|last| regex!("^[a-zA-Z_]{3,24}$").is_match(last) && values::is_plural(last));
    let lists = ["data", "items", "results"]
        .into_iter()
        .chain(own.filter(|own| !values::is_unwelcome(own)));
    members.extend(lists.map(|name| (name.to_owned(), json!([record()]))));
    if regex!(r"(?i-u)token|oauth|login|/auth\b").is_match(asked.path()) {
        members.extend(["access_token", "token"].map(|name| (name.to_owned(), TOKEN.into())));
        members
            .extend([("token_type".into(), "Bearer".into()), ("expires_in".into(), 3600.into())]);
    }
    whole
}

/// Plain text, a page and a feed.
pub fn texts() -> [Answer; 3] {
    let prose = "This is an ordinary paragraph, and it is long enough to be taken for an article. "
        .repeat(4);
    let page = format!(
        "<!DOCTYPE html>\n<html><head><title>{TEXT}</title></head><body><article><h1>{TEXT}</h1>\
         <p>{prose}</p><a href=\"{LINK}\">{TEXT}</a></article></body></html>\n"
    );
    let feed = format!(
        "<?xml version=\"1.0\"?>\n<feed xmlns=\"http://www.w3.org/2005/Atom\"><title>{TEXT}</title><entry>\
         <id>{LINK}</id><title>{TEXT}</title><summary>{TEXT}</summary><published>{TIME}</published>\
         <updated>{TIME}</updated><author><name>{TEXT}</name></author><link href=\"{LINK}\"/></entry></feed>\n"
    );
    [("text/plain", TEXT), ("text/html", &page), ("application/xml", &feed)]
        .map(|(media, text)| Answer::of(media, text))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::exchange::tests::asked;

    #[test]
    fn the_request_says_what_kind_of_answer_it_wants() {
        let accepting = |media: &str| {
            let headers = vec![("accept".into(), media.into())];
            guess(&Asked { headers, ..asked("GET h/a") }).media
        };
        assert_eq!(accepting("application/json, text/event-stream"), JSON);
        assert_eq!([accepting(EVENTS), accepting("text/html")], [EVENTS, "text/html"]);
        assert!(
            guess(&asked(r#"POST h/chat {"stream":true}"#)).text().ends_with("data: [DONE]\n\n")
        );
        assert_eq!(guess(&asked("GET h/v1/boards")).body["boards"][0]["id"], "1");
        assert_eq!(guess(&asked("POST h/oauth/token")).body["access_token"], TOKEN);
        let call = asked(r#"POST h/ {"jsonrpc":"2.0","id":"a7"}"#);
        assert_eq!(guess(&call).for_request(&call).body["id"], "a7");
    }
}
