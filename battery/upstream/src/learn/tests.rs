use std::time::Instant;

use serde_json::json;

use super::*;
use crate::answers::guess;
use crate::exchange::tests::asked;

/// What is learnt from `server`, which gets the answer to one request and may complain of it.
fn learnt(code: &str, server: impl Fn(&Value) -> Option<String>) -> Option<Value> {
    let play = |answers: &Answers| {
        let asked = asked("GET h/v1/thing");
        let answer = answers.find(&asked).flatten().cloned().unwrap_or_else(|| guess(&asked));
        let (failure, origin) = (server(&answer.body), Origin::Learnt(answer).into());
        let (arrived, is_over) = (Instant::now(), Default::default());
        Outcome {
            failure,
            exchanges: vec![Exchange { asked: asked.into(), origin, arrived, is_over }],
        }
    };
    let code = &Code::new(code.into());
    let hints =
        Hints { arguments: &json!({"coin": "ether"}), output: None, code, is_start_up: false };
    let mut left = 0..300;
    let mut attempt = |answers: &Answers| Ok::<_, ()>(left.next().map(|_| play(answers)));
    let answers = learn(&hints, play(&Answers::default()), &mut attempt).unwrap()?;
    Some(answers.find(&asked("GET h/v1/thing"))??.body.clone())
}

fn unless(holds: bool, error: impl ToString) -> Option<String> {
    (!holds).then(|| error.to_string())
}

#[test]
fn zod_is_followed_into_lists_and_unions() {
    let issue = |code: &str, path: Value, name: &str, value: Value| {
        format!("Invalid input: {:#}", json!([{"code": code, "path": path, name: value}]))
    };
    let body = learnt("", |body| {
        let state =
            json!([[{"code": "invalid_value", "path": ["state"], "values": ["open", "shut"]}]]);
        unless(body.is_array(), issue("invalid_type", json!([]), "expected", json!("array")))
            .or(unless(
                body[0]["user"]["id"].is_number(),
                issue("invalid_type", json!([0, "user", "id"]), "expected", json!("number")),
            ))
            .or(unless(
                body[0]["state"] == "open",
                issue("invalid_union", json!([0]), "errors", state),
            ))
    });
    assert_eq!(body, Some(json!([{"state": "open", "user": {"id": 1}}])));
}

#[test]
fn pydantic_is_followed_into_the_part_that_it_was_given() {
    let error = |what: &str| format!("1 validation error for Row\nprice\n  {what}, input_value=x]");
    let body = learnt("", |body| match body.pointer("/results/0/price") {
        None => Some(error("Field required [type=missing")),
        Some(price) => {
            unless(price.is_string(), error("Input should be a valid string [type=string_type"))
        }
    });
    assert_eq!(body.unwrap()["results"][0]["price"], "hello");
}

#[test]
fn a_key_error_is_answered_at_whichever_level() {
    let body = learnt("", |body| match body.get("assignee").map(|own| own.get("login")) {
        None => Some("Traceback (most recent call last):\nKeyError: 'assignee'\n".into()),
        Some(login) => unless(login.is_some(), "Error executing tool get: 'login'"),
    });
    let body = body.unwrap();
    assert!(body["assignee"]["login"] == "hello" && body.get("login").is_none());
}

#[test]
fn the_code_names_what_javascript_does_not() {
    let code = "other.rows.map(f); const hits = answer.web.pages.map(page => page.title)";
    let error = |used: &str| format!("Cannot read properties of undefined (reading '{used}')");
    let server = |body: &Value| {
        unless(body["web"].is_object(), error("pages"))
            .or(unless(body["web"]["pages"].is_array(), "answer.web.pages.map is not a function"))
    };
    assert!(learnt(code, server).unwrap().get("rows").is_none());
    assert_eq!(learnt("", server), None);
}

#[test]
fn a_refusal_in_the_authors_words_is_looked_up_or_met_with_the_usual_words() {
    let code = "if (reply.phase !== 'LIVE') throw new Error(`The job is not live: ${id}`)";
    assert!(
        learnt(code, |body| unless(body["phase"] == "LIVE", "Error: The job is not live: 7"))
            .is_some()
    );
    assert!(learnt("", |body| unless(body["status"] == "OK", "Geocoding failed")).is_some());
    assert!(learnt("", |body| unless(body["ether"].is_object(), "No such coin")).is_some());
}

#[test]
fn a_test_of_a_nested_member_and_zods_flat_errors_are_met() {
    let code =
        "const { web } = await ask(); if (!web?.hits?.length) return fail('No web results found')";
    assert!(
        learnt(code, |body| unless(body["web"]["hits"][0].is_object(), "No web results found"))
            .is_some()
    );
    let flat =
        json!({"fieldErrors": {"adult": ["Invalid input: expected boolean, received string"]}});
    assert!(learnt("", |body| unless(body["adult"].is_boolean(), &flat)).is_some());
}

#[test]
fn go_and_serde_say_which_kind_they_want() {
    let go = "json: cannot unmarshal string into Go struct field Repo.id of type int64";
    assert!(learnt("", |body| unless(body["id"].is_number(), go)).is_some());
    let serde = "invalid type: map, expected a sequence at line 1 column 0";
    assert!(learnt("", |body| unless(body.is_array(), serde)).is_some());
}
