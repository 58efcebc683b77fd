//! The changes that are worth a try for one answer, the likeliest first.

use std::mem::discriminant;

use hallmark_core::regex;
use serde_json::{Value, json};

use super::Hints;
use super::complaints::{Complaint, Complaints};
use super::edit::{Edit, Move, Path, nodes};
use crate::answers::values::{self, DONE, record, value_for};
use crate::answers::{EVENTS, JSON, envelope, texts};
use crate::{Answer, Asked};

/// So many of an answer's objects are tried as the place of a missing member.
const MAX_PLACES: usize = 12;

fn is_like(one: &Value, other: &Value) -> bool {
    discriminant(one) == discriminant(other)
}

/// The outermost objects, and those that the last step has made.
fn objects<'v>(body: &'v Value, changed: &[String]) -> Vec<(Path, &'v Value)> {
    let mut all = nodes(body);
    all.retain(|(_, value)| value.is_object());
    all.sort_by_key(|(path, _)| {
        !path.is_empty() && !path.iter().any(|step| changed.contains(step))
    });
    all.truncate(MAX_PLACES);
    all
}

/// Adds each member to each object that lacks it.
fn spread(body: &Value, changed: &[String], members: Vec<(&str, Value)>) -> Move {
    let to_object = |(path, object): (Path, &Value)| {
        let new = members.iter().filter(|(name, _)| object.get(name).is_none_or(Value::is_null));
        Vec::from_iter(new.map(|(name, value)| Edit::set(&path, Some(name), value.clone())))
    };
    Move::Spread(objects(body, changed).into_iter().flat_map(to_object).collect())
}

/// Sets each value that is `chosen`, but not those inside it.
fn each(
    body: &Value,
    chosen: impl Fn(&str, &Value) -> bool,
    new: impl Fn(&Value) -> Value,
) -> Vec<Edit> {
    let mut edits: Vec<Edit> = Vec::new();
    for (path, value) in nodes(body) {
        let is_inside = edits.iter().any(|edit| path.starts_with(&edit.path));
        if path.last().is_some_and(|name| chosen(name, value)) && !is_inside {
            edits.push(Edit::set(&path, None, new(value)));
        }
    }
    edits
}

/// `old` as the kind of `wanted`, with as much kept of it as can be.
fn turned(old: &Value, wanted: &Value) -> Value {
    match (old, wanted) {
        (Value::Object(_), Value::Array(_)) => json!([old]),
        (Value::Array(items), Value::Object(more))
            if let Some(Value::Object(first)) = items.first() =>
        {
            Value::Object(first.clone().into_iter().chain(more.clone()).collect())
        }
        (_, Value::Object(more)) if more.is_empty() => record(),
        _ => wanted.clone(),
    }
}

fn root(body: &Value, wanted: &Value) -> Move {
    let list_of_records =
        (wanted.is_array() && body.get("items").is_some()).then(|| json!([record()]));
    Move::Exact(vec![Edit::set(&[], None, list_of_records.unwrap_or_else(|| turned(body, wanted)))])
}

/// What the error points at.
pub fn pointed(
    complaints: &Complaints,
    body: &Value,
    changed: &[String],
    hints: &Hints,
) -> Vec<Move> {
    let is_of_the_output = changed.is_empty()
        && regex!("(?i-u)output validation|structured").is_match(&complaints.message);
    let output = hints.output.clone().filter(|_| is_of_the_output);
    let mut moves = Vec::from_iter(output.map(|output| Move::Whole(Answer::of(JSON, output))));
    moves.extend(validated(&complaints.edits, body, changed));
    for complaint in &complaints.others {
        match complaint {
            Complaint::Missing(name) => {
                moves.push(spread(body, changed, vec![(name, value_for(name))]));
            }
            Complaint::Unnamed { used, wanted } => {
                let holders =
                    used.as_ref().map(|used| hints.code.holders(used)).unwrap_or_default();
                let members = holders.iter().map(|(_, name)| (*name, wanted.clone()));
                moves.push(spread(body, changed, members.collect()));
                // What it is a member of may be there, and be no object.
                let inner = |(outer, name): &(Option<&str>, &str)| {
                    let is_it =
                        |own: &str, value: &Value| Some(own) == *outer && !value.is_object();
                    each(body, is_it, |old| turned(old, &json!({*name: wanted})))
                };
                moves.push(Move::Spread(holders.iter().flat_map(inner).collect()));
                moves.push(root(body, wanted));
                let members =
                    hints.code.read_of_answers().iter().map(|name| (&**name, wanted.clone()));
                moves.push(spread(body, changed, members.collect()));
            }
            Complaint::Named { name, wanted } => {
                let is_it = |own: &str, value: &Value| own == name && !is_like(value, wanted);
                let is_new = |own: &str, value: &Value| {
                    changed.iter().any(|new| new == own) && !is_like(value, wanted)
                };
                moves.push(Move::Spread(each(body, is_it, |old| turned(old, wanted))));
                moves.push(Move::Spread(each(body, is_new, |old| turned(old, wanted))));
                moves.push(spread(body, changed, vec![(name, wanted.clone())]));
                moves.push(root(body, wanted));
                let members =
                    hints.code.read_of_answers().iter().map(|name| (&**name, wanted.clone()));
                moves.push(spread(body, changed, members.collect()));
            }
            Complaint::WrongKind { found, wanted } => {
                let is_new = |own: &str, value: &Value| {
                    changed.iter().any(|new| new == own) && is_like(value, found)
                };
                moves.push(Move::Spread(each(body, is_new, |old| turned(old, wanted))));
                // Going through an object as if it were a list gives its names, which are texts.
                let whole =
                    if found.is_string() && wanted.is_object() { &json!([]) } else { wanted };
                moves.extend((whole.is_array() || whole.is_object()).then(|| root(body, whole)));
                moves.push(Move::Spread(each(
                    body,
                    |_, value| is_like(value, found),
                    |old| turned(old, wanted),
                )));
            }
            Complaint::EmptyList => {
                let is_empty = |_: &str, value: &Value| value.as_array().is_some_and(Vec::is_empty);
                moves.push(Move::Spread(each(body, is_empty, |_| json!([record()]))));
            }
        }
    }
    moves
}

/// A validator's paths begin at the answer, or at some part of it, or at what the server has built from it.
fn validated(edits: &[Edit], body: &Value, changed: &[String]) -> Vec<Move> {
    let from = |base: &[String], skipped: usize| {
        let moved = |edit: &Edit| {
            let path = [base, edit.path.get(skipped..)?].concat();
            Some(Edit { path, value: edit.value.clone() })
        };
        Move::Exact(edits.iter().filter_map(moved).collect())
    };
    let bases =
        objects(body, changed).into_iter().map(|(path, _)| path).filter(|path| !path.is_empty());
    let mut moves = vec![from(&[], 0), from(&[], 1)];
    moves.extend(bases.map(|base| from(&base, 0)));
    let by_name =
        || edits.iter().filter_map(|edit| Some((edit.path.last()?.as_str(), edit.value.clone()?)));
    let replaced =
        |(name, value): (&str, Value)| each(body, |own, _| own == name, |_| value.clone());
    moves.push(spread(body, changed, by_name().collect()));
    moves.push(Move::Exact(by_name().flat_map(replaced).collect()));
    moves
}

/// What may help whatever the error. `is_first` says that the route has not had the plain shapes yet.
pub fn general(
    complaints: &Complaints,
    answer: &Answer,
    asked: &Asked,
    is_first: bool,
    hints: &Hints,
) -> Vec<Move> {
    let (body, mut moves) = (&answer.body, Vec::new());
    let guessed = |names: Vec<&str>| {
        spread(body, &[], names.into_iter().map(|name| (name, value_for(name))).collect())
    };
    let set = |name: &str, value: Value| Move::Exact(vec![Edit::set(&[], Some(name), value)]);
    let whole = |body: Value| Move::Whole(Answer::of(JSON, body));
    if is_first {
        moves.extend([envelope(asked), json!([record()])].map(whole));
    }
    if body.is_object() || body.is_array() {
        let name_pattern =
            regex!(r"(?-u)\b[a-z]+(?:_[a-z]+|[A-Z][a-z]+)+\b|['`\x22][a-z]+['`\x22]");
        let named = name_pattern
            .find_iter(&complaints.message)
            .map(|name| name.as_str().trim_matches(['\'', '`', '"']));
        moves.push(guessed(named.filter(|name| !values::is_unwelcome(name)).collect()));
        let (tested, compared) = hints.code.tested_before(&complaints.message);
        moves.push(guessed(tested));
        let chains = hints.code.chains_before(&complaints.message).into_iter();
        let is_free = |(outer, _): &(&str, &str)| {
            body.is_object() && body.get(outer).is_none_or(Value::is_object)
        };
        let nested = |(outer, name): (&str, &str)| {
            Edit::set(&[outer.to_owned()], Some(name), value_for(name))
        };
        moves.push(Move::Spread(chains.filter(is_free).map(nested).collect()));
        for (name, literal) in compared.into_iter().rev().take(6) {
            let plain = literal.to_lowercase().parse().ok().filter(|own: &Value| !own.is_string());
            let value = plain.unwrap_or_else(|| literal.trim_matches(['"', '\'']).into());
            let set = |(path, _): (Path, _)| Edit::set(&path, Some(name), value.clone());
            moves.push(Move::Spread(objects(body, &[]).into_iter().map(set).collect()));
        }
        let is_a_list = |name: &str, value: &Value| name == "data" && value.is_array();
        moves.push(Move::Exact(each(body, is_a_list, |_| envelope(asked))));
        moves.push(guessed(hints.code.read_of_answers().iter().map(String::as_str).collect()));
        moves.push(echo(body, hints.arguments));
        let output = hints.output.iter().filter_map(Value::as_object).flatten();
        moves.push(Move::Spread(
            output.map(|(name, value)| Edit::set(&[], Some(name), value.clone())).collect(),
        ));
        moves.push(Move::Spread(each(body, |_, value| value.is_array(), |_| json!([]))));
    }
    if is_first {
        let words = ["success", "OK", "ok", "1"]
            .iter()
            .chain(DONE.iter().skip(1).take(1))
            .map(|word| json!(word));
        moves.extend(
            words.chain([json!(200), json!(0), json!(true)]).map(|word| set("status", word)),
        );
        moves.extend([json!(0), json!(200), json!("0")].map(|code| set("code", code)));
        moves.extend([json!({}), json!([])].into_iter().chain(hints.output.clone()).map(whole));
        moves
            .extend([201, 204, 202].map(|status| Move::Whole(Answer { status, ..answer.clone() })));
        moves.extend(
            texts().into_iter().chain([Answer::of(EVENTS, envelope(asked))]).map(Move::Whole),
        );
        moves.extend(
            hints.is_start_up.then(|| Move::Whole(Answer { status: 404, ..answer.clone() })),
        );
    }
    moves
}

/// For a server that looks for what it was asked about: by its name, or under it.
fn echo(body: &Value, arguments: &Value) -> Move {
    let leaves = hallmark_core::json::leaves(arguments);
    let mut edits = Vec::new();
    for (path, _) in objects(body, &[]) {
        for (_, name, value) in leaves.iter().take(8) {
            edits.push(Edit::set(&path, Some(name), (*value).clone()));
            let text = value
                .as_str()
                .filter(|text| regex!("^[A-Za-z][A-Za-z0-9_-]{0,40}$").is_match(text));
            edits.extend(text.map(|text| Edit::set(&path, Some(text), record())));
        }
        let first = leaves.iter().find(|(.., value)| value.is_string());
        edits.extend(first.iter().flat_map(|(.., text)| {
            ["name", "id", "key"].map(|name| Edit::set(&path, Some(name), (*text).clone()))
        }));
    }
    Move::Spread(edits)
}
