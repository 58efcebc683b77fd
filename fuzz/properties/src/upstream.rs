//! What the stand-in reads: a server's requests, errors and code, and the user's document.

use std::time::Instant;

use hallmark_upstream::learn::{self, Code, Complaints, Hints, Outcome};
use hallmark_upstream::{Answers, Asked, Document, Exchange, Origin, guess, route};
use serde_json::{Value, json};

/// No answer that is made up is longer.
const MAX_ANSWER: usize = 4 << 20;

/// From `METHOD TARGET BODY`.
fn asked(text: &str) -> Asked {
    let mut parts = text.splitn(3, ' ').map(str::to_owned);
    let [method, target, body] = [(); 3].map(|()| parts.next().unwrap_or_default());
    Asked { method, target, body, host: "api.example.com".into(), ..Asked::default() }
}

/// A request, an error and the server's code, with a form feed between them.
pub fn stand_in(input: &[u8]) -> bool {
    let text = String::from_utf8_lossy(input);
    let mut parts = text.split('\x0C');
    let [request, error, code] = [(); 3].map(|()| parts.next().unwrap_or_default());
    let (asked, arguments) = (asked(request), &json!({"id": "a"}));
    assert!(!asked.resolved_path().is_empty() && !asked.parts().is_empty());
    route(&asked, &["a".into()]);
    let origin = Origin::Guessed(guess(&asked)).into();
    let exchange = Exchange {
        asked: asked.into(),
        origin,
        arrived: Instant::now(),
        is_over: Default::default(),
    };
    let outcome = || Outcome { failure: Some(error.to_owned()), exchanges: vec![exchange.clone()] };
    let mut tries = 0..60;
    let mut attempt = |answers: &Answers| {
        let stored = serde_json::to_string(answers).unwrap();
        assert!(stored.len() < MAX_ANSWER && serde_json::from_str::<Answers>(&stored).is_ok());
        Ok::<_, ()>(tries.next().map(|_| outcome()))
    };
    let hints =
        Hints { arguments, output: None, code: &Code::new(code.into()), is_start_up: false };
    assert_eq!(learn::learn(&hints, outcome(), &mut attempt), Ok(None));
    let complaints = Complaints::read(error);
    !complaints.edits.is_empty() || !complaints.others.is_empty()
}

/// An OpenAPI document or a recording. A JSON one may have the request as `x-request`.
pub fn api_document(input: &[u8]) -> bool {
    let text = String::from_utf8_lossy(input);
    let Ok(document) = Document::parse(&text) else { return false };
    let json: Value = text.parse().unwrap_or_default();
    let asked = asked(json["x-request"].as_str().unwrap_or("GET /tickets/1"));
    document.breach(&asked, &json!({}), true);
    let answer = document.answer(&asked);
    assert_eq!(answer, document.answer(&asked));
    answer.is_some()
}
