//! An answer of the stand-in, and those that have been learnt for one tool.

mod graphql;
mod guess;
pub mod values;

use hallmark_core::regex;
use serde::{Deserialize, Serialize};
use serde_json::Value;

pub use guess::{EVENTS, JSON, envelope, guess, texts};
pub use values::TOKEN;

use crate::exchange::decoded;
use crate::{Asked, HUGE};

/// A call that asks for one path so often is paging or polling, and after the second number, stuck.
const PAGES: usize = 2;
const MAX_REPEATS: usize = 30;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Answer {
    pub status: u16,
    pub media: String,
    /// A string is sent as it is, unless the media type is JSON's.
    pub body: Value,
}

impl Default for Answer {
    fn default() -> Self {
        Self::of(JSON, Value::Null)
    }
}

impl Answer {
    pub fn of(media: &str, body: impl Into<Value>) -> Self {
        Self { status: 200, media: media.to_owned(), body: body.into() }
    }

    pub fn text(&self) -> String {
        match &self.body {
            _ if self.status == 204 => String::new(),
            Value::String(text) if self.media != JSON => text.clone(),
            body if self.media == EVENTS => format!("data: {body}\n\ndata: [DONE]\n\n"),
            body => body.to_string(),
        }
    }

    /// JSON-RPC wants its id back.
    pub(crate) fn for_request(mut self, asked: &Asked) -> Self {
        if let Some(id) = self.body.get("jsonrpc").and_then(|_| asked.json()?.get("id").cloned()) {
            self.body.as_object_mut().map(|members| members.insert("id".into(), id));
        }
        self
    }

    /// What a call gets that has asked for the same path before: a walk through pages comes to an
    /// empty one, and a poll hears each word for "done" in turn.
    pub(crate) fn repeated(&self, repeats: usize) -> Self {
        let mut answer = self.clone();
        if repeats >= MAX_REPEATS {
            answer.status = 404;
        } else if repeats >= PAGES {
            let word = values::DONE.iter().cycle().nth(repeats - PAGES);
            values::visit(&mut answer.body, &mut |name, value| match value {
                Value::Array(items) => items.clear(),
                Value::String(_) if ["status", "state"].contains(&name) => {
                    *value = word.copied().into()
                }
                _ if values::tells_of_more(name) => *value = Value::Null,
                _ => {}
            });
        }
        answer
    }

    /// With its outer lists, or else its texts, grown to [`HUGE`] bytes each.
    pub(crate) fn inflated(mut self) -> Self {
        /// Each list that a server may pick is grown, but not without bound.
        const MAX_GROWN: usize = 6;
        fn grow(value: &mut Value, left: &mut usize) {
            match value {
                Value::Array(items) if *left > 0 => {
                    let item = items.first().cloned().unwrap_or_else(values::record);
                    items.resize(HUGE / (item.to_string().len() + 1), item);
                    *left -= 1;
                }
                Value::Object(members) => {
                    members.values_mut().for_each(|member| grow(member, left))
                }
                _ => {}
            }
        }
        let mut left = MAX_GROWN;
        grow(&mut self.body, &mut left);
        match &mut self.body {
            Value::String(text) => *text = text.repeat(HUGE / text.len().max(1)),
            Value::Object(members) if left == MAX_GROWN => {
                members.insert("description".into(), "hello ".repeat(HUGE / 6).into());
            }
            _ => {}
        }
        self
    }
}

/// What one tool's requests get, each under its route. `None` says that the guess will do.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Answers(Vec<(String, Option<Answer>)>);

/// The method, the path's segments, and the first field of a GraphQL query.
fn steps(asked: &Asked) -> Vec<String> {
    let segments = asked.path().split('/').filter(|segment| !segment.is_empty()).map(decoded);
    let segments = segments.map(|segment| segment.replace(['/', ' '], "_"));
    [asked.method.clone()].into_iter().chain(segments).chain(graphql::first_field(asked)).collect()
}

/// Such as `GET repos * * issues`. A star stands for what may be an id, or came from the texts `given`.
pub fn route(asked: &Asked, given: &[String]) -> String {
    let varies = |step: &str| {
        let (step, is_a_version) = (step.to_lowercase(), regex!("^v?[0-9]$").is_match(step));
        let is_from = |text: &String| {
            let text = text.to_lowercase();
            text.split('/').any(|part| part == step || (part.len() > 2 && step.contains(part)))
        };
        given.iter().any(is_from)
            || step.contains(values::TEXT)
            || (step.contains(|part: char| part.is_ascii_digit()) && !is_a_version)
            || step == values::ID
    };
    let starred = |(number, step): (usize, String)| match number > 0 && varies(&step) {
        true => "*".into(),
        false => step,
    };
    Vec::from_iter(steps(asked).into_iter().enumerate().map(starred)).join(" ")
}

impl Answers {
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// Of the routes that `asked` fits, that with the fewest stars.
    pub(crate) fn find(&self, asked: &Asked) -> Option<Option<&Answer>> {
        let steps = (!self.is_empty()).then(|| steps(asked))?;
        let fits = |route: &str| {
            route.split(' ').count() == steps.len()
                && route.split(' ').zip(&steps).all(|(own, step)| own == "*" || own == step)
        };
        let fitting = self.0.iter().filter(|(route, _)| fits(route));
        fitting
            .min_by_key(|(route, _)| route.matches('*').count())
            .map(|(_, answer)| answer.as_ref())
    }

    /// Those of `later` stand where both have a route.
    pub fn and(self, later: Self) -> Self {
        later.0.into_iter().fold(self, |answers, (route, answer)| answers.with(&route, answer))
    }

    pub(crate) fn with(&self, route: &str, answer: Option<Answer>) -> Self {
        let others = self.0.iter().filter(|(own, _)| own != route).cloned();
        Self(others.chain([(route.to_owned(), answer)]).collect())
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::exchange::tests::asked;

    #[test]
    fn a_learnt_answer_holds_for_other_ids_and_not_for_other_paths() {
        let learnt = route(&asked("GET h/v2/repos/Octo/issues/41?x=1"), &["octo".into()]);
        assert_eq!(learnt, "GET v2 repos * issues *");
        let answers = Answers::default().with(&learnt, Some(Answer::default()));
        let is_known = |line| answers.find(&asked(line)).is_some();
        assert!(is_known("GET h/v2/repos/a%2Fb/issues/x/"));
        assert!(!is_known("PUT h/v2/repos/a/issues/1") && !is_known("GET h/v2/repos/a/issues"));
    }

    #[test]
    fn a_walk_through_pages_ends_and_a_poll_hears_other_words() {
        let page = Answer::of(JSON, json!({"rows": [1], "next_cursor": "a", "status": "running"}));
        assert_eq!(page.repeated(1), page);
        assert_eq!(
            page.repeated(3).body,
            json!({"rows": [], "next_cursor": null, "status": "succeeded"})
        );
        assert_eq!(page.repeated(30).status, 404);
    }

    #[test]
    fn any_answer_can_be_made_huge() {
        for body in [json!([]), json!({"a": {"rows": [1]}}), json!({"id": 1}), json!("text")] {
            assert!(Answer::of(JSON, body).inflated().text().len() > HUGE * 9 / 10);
        }
    }
}
