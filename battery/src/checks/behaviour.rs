//! Tells whether an answer is of a kind that has not been seen: a new error, or a new shape.

use std::hash::{DefaultHasher, Hash, Hasher};

use super::prelude::*;

/// So much of an answer is looked at.
const WORDS: usize = 8;
const MEMBERS: usize = 32;
const DEPTH: usize = 5;

/// Equal for two answers that differ only in their numbers, or in what they repeat of `arguments`.
pub fn of(reply: &Reply, arguments: &Value) -> u64 {
    let (mut digest, given) = (DefaultHasher::new(), arguments.to_string());
    let is_its_own = |word: &str| word.chars().all(char::is_alphabetic) && !given.contains(word);
    (reply.error_code(), reply.is_refusal()).hash(&mut digest);
    match reply.accepted() {
        Some(result) => candidate::payload(result)
            .iter()
            .for_each(|part| shape(part, DEPTH, &is_its_own, &mut digest)),
        None => {
            let prose = reply.prose();
            let words = prose.split([' ', '\n']).take(4 * WORDS).filter(|word| is_its_own(word));
            words.take(WORDS).for_each(|word| word.hash(&mut digest));
        }
    }
    digest.finish()
}

fn shape(
    value: &Value,
    depth: usize,
    is_its_own: &dyn Fn(&str) -> bool,
    digest: &mut DefaultHasher,
) {
    std::mem::discriminant(value).hash(digest);
    match (value, depth.checked_sub(1)) {
        (Value::Array(items), Some(depth)) => {
            items.iter().take(1).for_each(|item| shape(item, depth, is_its_own, digest))
        }
        (Value::Object(members), Some(depth)) => {
            for (name, member) in members.iter().take(MEMBERS) {
                is_its_own(&name.replace('_', "")).then_some(name).hash(digest);
                shape(member, depth, is_its_own, digest);
            }
        }
        _ => {}
    }
}

#[cfg(test)]
mod tests {
    use hallmark_client::Body;

    use super::*;

    #[test]
    fn only_a_new_error_or_shape_is_a_new_behaviour() {
        let seen = |given: &str, result: Value| {
            of(&Reply { body: Body::Result(result), ..Reply::default() }, &json!({"q": given}))
        };
        let refusal = |given, text: &str| {
            seen(given, json!({"isError": true, "content": [{"type": "text", "text": text}]}))
        };
        assert_eq!(refusal("cat", "no cat in 3 rows"), refusal("dog", "no dog in 41 rows"));
        assert_ne!(refusal("cat", "no cat in 3 rows"), refusal("cat", "cat is too long"));
        let data = |data: Value| seen("", json!({"structuredContent": data}));
        assert_eq!(data(json!({"rows": [{"n": 1}]})), data(json!({"rows": [{"n": 2}, {"n": 3}]})));
        assert_ne!(data(json!({"rows": [{"n": 1}]})), data(json!({"rows": [{"n": null}]})));
        assert_ne!(data(json!({"rows": []})), data(json!({"next": []})));
    }
}
