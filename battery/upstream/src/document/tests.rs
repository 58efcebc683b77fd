use serde_json::json;

use super::*;
use crate::exchange::tests::asked;

const API: &str = "\
openapi: 3.0.3
servers: [{url: 'https://api.example.com/shop/v1'}]
paths:
  /items/{id}:
    get:
      parameters:
        - {name: view, in: query, required: true, schema: {type: string, enum: [full, no]}}
      responses:
        200: {content: {application/json: {schema: {$ref: '#/components/schemas/Item'}}}}
  /items:
    post:
      requestBody: {required: true, content: {application/json: {schema: {$ref: '#/components/schemas/Item'}}}}
      responses:
        '201': {content: {application/json: {example: {id: 7}}}}
components:
  securitySchemes: {key: {type: apiKey, in: query, name: key}}
  schemas:
    Item:
      type: object
      required: [id, size]
      properties:
        id: {type: integer, readOnly: true}
        size: {type: string, enum: [S, M], nullable: true}
        next_cursor: {type: string}
";

#[test]
fn openapi_gives_its_examples_and_else_what_its_schemas_allow() {
    let api = Document::parse(API).unwrap();
    let answer = |line| api.answer(&asked(line)).map(|answer| (answer.status, answer.body));
    assert_eq!(answer("GET localhost:1/items/a"), Some((200, json!({"id": 1, "size": "M"}))));
    assert_eq!(answer("POST api.example.com/shop/v1/items"), Some((201, json!({"id": 7}))));
    assert_eq!(answer("GET api.example.com/other/items/a"), None);
}

#[test]
fn a_request_breaks_openapi_only_by_what_the_server_chose() {
    let api = Document::parse(API).unwrap();
    for (line, due) in [
        ("GET api.example.com/shop/v1/items/a?view=no&key=k", ""),
        ("GET api.example.com/items/a?view=given", ""),
        ("GET elsewhere.example.com/things", ""),
        (r#"POST api.example.com/items {"size":null}"#, ""),
        ("GET api.example.com/things", "has a path"),
        ("DELETE api.example.com/items/a", "is a DELETE"),
        ("GET api.example.com/items/a", "lacks the required `view`"),
        ("GET api.example.com/items/a?view=ful", "has a wrong `view`"),
        ("GET api.example.com/items/a?view=full&veiw=1", "has the parameter"),
        ("POST api.example.com/items", "lacks the required body"),
        (r#"POST api.example.com/items {"sise":"given"}"#, "has a body"),
    ] {
        let breach = api.breach(&asked(line), &json!({"a": "given"}), false).unwrap_or_default();
        assert!(breach.starts_with(due) && breach.is_empty() == due.is_empty(), "{line}: {breach}");
    }
}

#[test]
fn a_recording_gives_the_answer_of_the_request_that_is_most_alike() {
    let entry = |url: &str, status: u16, text: &str| {
        let content = json!({"mimeType": "application/json; charset=utf-8", "text": text});
        json!({"request": {"method": "GET", "url": url}, "response": {"status": status, "content": content}})
    };
    let entries = [
        entry("https://h/issues/WEB-1", 200, "1"),
        entry("https://h/issues/WEB-2", 404, "2"),
        entry("https://h/issues/WEB-1/comments?page=1", 200, "3"),
        entry("https://h/issues/WEB-1/comments?page=2", 200, "4"),
        entry("https://h/blocked", 0, ""),
    ];
    let recording = Document::parse(&json!({"log": {"entries": entries}}).to_string()).unwrap();
    let answer =
        |path: &str| recording.answer(&asked(&format!("GET h{path}"))).map(|own| own.text());
    let paths =
        ["/issues/x", "/issues/WEB-2", "/issues/x/comments?page=2", "/issues/x/labels", "/blocked"];
    assert_eq!(paths.map(|path| answer(path).unwrap_or_default()), ["1", "2", "4", "", ""]);
}

#[test]
fn another_file_is_refused_with_its_cause() {
    for (text, cause) in [
        ("swagger: '2.0'", "convert it"),
        ("openapi: 3.1.0", "no `paths`"),
        (r#"{"log": {"entries": []}}"#, "no request"),
        (r#"{"openapi": "#, "not JSON"),
        ("a: [", "nor YAML"),
        ("", "neither"),
    ] {
        assert!(Document::parse(text).err().unwrap().contains(cause), "{text}");
    }
}
