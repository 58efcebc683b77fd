//! Lets a sequence be played again on a server that makes up other ids.
//!
//! A request may remember its first result. When it is played again and an id in the result is
//! another, later requests are sent with the new id in place of the old.

use std::borrow::Cow;
use std::sync::{Arc, OnceLock, Weak};

use hallmark_core::candidate::{self, Candidate};
use hallmark_core::json::{is_same, leaves, with_type_of};
use hallmark_core::scratch;
use hallmark_core::text::words;
use serde_json::Value;

use crate::Reply;
use crate::step::{Message, Request, Step};

/// A longer answer is content, not a source of ids.
pub const MAX_BYTES_FOR_IDS: usize = 256 * 1024;

struct Alias {
    first: Candidate,
    now: Value,
    /// Only the request that gave an id may give it anew. A list that shows it later may not.
    producer: Weak<OnceLock<Vec<Candidate>>>,
}

#[derive(Default)]
pub struct Aliases(Vec<Alias>);

/// The values in an answer of `tool`, unless it is a refusal or too long.
pub(crate) fn candidates(tool: &str, reply: &Reply, scratch_path: &str) -> Option<Vec<Candidate>> {
    let result = reply.accepted().filter(|_| reply.text.len() <= MAX_BYTES_FOR_IDS)?;
    Some(candidate::in_result(tool, &scratch::abbreviate(result, scratch_path)))
}

/// Only the old value was seen to be harmless, so a path or a URL may differ in its last part alone.
fn has_same_parent(old: &Value, new: &Value) -> bool {
    let place = |value: &Value| {
        let text = value.as_str().unwrap_or_default().replace('\\', "/");
        let is_a_place =
            text.starts_with(['/', '~', '{']) || text.contains("://") || text.contains("..");
        let (before, last) = text.rsplit_once('/').unwrap_or(("", &text));
        // The last part of `https://host` is its host.
        let is_a_name = last != ".." && !before.ends_with('/');
        is_a_place.then(|| if is_a_name { before.to_owned() } else { text.clone() })
    };
    place(old) == place(new)
}

impl Alias {
    /// A small id is no other parameter's business: a task 1 is not a project 1, nor a limit of 1.
    fn stands_for(&self, parameter: &str, value: &Value) -> bool {
        let Candidate { name, context, value: first } = &self.first;
        let is_its_kind = || {
            let wanted = words(parameter);
            !wanted.is_empty()
                && wanted.iter().all(|word| name.contains(word) || context.contains(word))
        };
        is_same(first, value) && (self.first.is_opaque() || is_its_kind())
    }
}

impl Aliases {
    pub fn learn(&mut self, request: &Request, reply: &Reply, scratch_path: &str) {
        let Some(first_ids) = &request.first_ids else { return };
        let Some((tool, arguments)) = request.as_call() else { return };
        let Some(mut now) = candidates(tool, reply, scratch_path) else { return };
        let given = arguments.map(leaves).unwrap_or_default();
        now.retain(|candidate| candidate.is_id() || candidate.is_opaque());
        let first = first_ids.get_or_init(|| now.clone());
        for (index, old) in first.iter().enumerate() {
            let is_alike =
                |other: &&Candidate| other.name == old.name && other.context == old.context;
            let rank = first.iter().take(index).filter(is_alike).count();
            let unchanged = now.iter().filter(is_alike).find(|new| new.value == old.value);
            let Some(new) = unchanged.or(now.iter().filter(is_alike).nth(rank)) else { continue };
            if !has_same_parent(&old.value, &new.value) {
                continue;
            }
            let is_known = |alias: &&mut Alias| {
                alias.first == *old || (old.is_opaque() && is_same(&alias.first.value, &old.value))
            };
            match self.0.iter_mut().find(is_known) {
                Some(alias)
                    if alias.producer.as_ptr() == Arc::as_ptr(first_ids) && alias.first == *old =>
                {
                    alias.now = new.value.clone()
                }
                Some(_) => {}
                None if given.iter().any(|(_, _, value)| is_same(value, &old.value)) => {}
                None => self.0.push(Alias {
                    first: old.clone(),
                    now: new.value.clone(),
                    producer: Arc::downgrade(first_ids),
                }),
            }
        }
    }

    /// Forgets the ids of the requests that are gone, and so will not be played again.
    pub fn prune(&mut self) {
        self.0.retain(|alias| alias.producer.strong_count() > 0);
    }

    /// `step` with today's ids.
    pub fn applied<'s>(&self, step: &'s Step) -> Cow<'s, Step> {
        if self.0.iter().all(|alias| alias.first.value == alias.now) {
            return Cow::Borrowed(step);
        }
        let mut step = step.clone();
        for message in &mut step.messages {
            let Message::Request(Request { params: Some(params), .. }) = message else { continue };
            let Some(arguments) = params.get_mut("arguments") else { continue };
            for (pointer, name, value) in leaves(&arguments.clone()) {
                let alias = self.0.iter().find(|alias| alias.stands_for(name, value));
                if let Some((alias, slot)) = alias.zip(arguments.pointer_mut(&pointer)) {
                    *slot = with_type_of(&alias.now, value);
                }
            }
        }
        Cow::Owned(step)
    }

    /// `candidate` under the id by which requests know it.
    pub fn as_first_known(&self, candidate: Candidate) -> Candidate {
        match self.0.iter().find(|alias| alias.first.is_opaque() && alias.now == candidate.value) {
            Some(alias) => Candidate { value: alias.first.value.clone(), ..candidate },
            None => candidate,
        }
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::Body;

    fn answer(aliases: &mut Aliases, request: &Request, data: Value) {
        let body = Body::Result(json!({"structuredContent": data}));
        aliases.learn(request, &Reply { body, ..Reply::default() }, "/nowhere");
    }

    fn sent(aliases: &Aliases, arguments: Value) -> Value {
        let step = Request::call("t", &arguments).into();
        aliases.applied(&step).calls().next().unwrap().1.unwrap().clone()
    }

    #[test]
    fn a_path_is_followed_only_within_its_directory() {
        for (old, new, is_followed) in [
            ("{scratch}/a1", "{scratch}/b2", true),
            ("note://n/a1", "note://n/b2", true),
            ("{scratch}/a1", "/home/b2", false),
            ("{scratch}/a1", "{scratch}/..", false),
            ("https://a1.invalid", "https://b2.example", false),
            ("a1-000", "/etc/b2", false),
        ] {
            assert_eq!(has_same_parent(&old.into(), &new.into()), is_followed, "{new}");
        }
    }

    #[test]
    fn an_id_is_followed_and_a_like_number_is_not() {
        let [create, list] =
            ["create_task", "list"].map(|tool| Request::call(tool, &json!({})).remembering());
        let (mut first, mut second) = Default::default();
        answer(&mut first, &create, json!({"id": 1, "ref": "k81-aaaa"}));
        answer(&mut first, &list, json!({"refs": ["k81-aaaa"]}));
        answer(&mut second, &create, json!({"id": 2, "ref": "k92-bbbb"}));
        answer(&mut second, &list, json!({"refs": ["k00-cccc", "k92-bbbb"]}));
        let old = json!({"task_id": "1", "id": 1, "project_id": 1, "limit": 1, "of": ["k81-aaaa"]});
        assert_eq!(sent(&first, old.clone()), old);
        assert_eq!(
            sent(&second, old),
            json!({"task_id": "2", "id": 2, "project_id": 1, "limit": 1, "of": ["k92-bbbb"]})
        );
    }
}
