//! Edits a list of JSON values. Each edit may decline, and the bytes are then mutated as usual.

use hallmark_properties::json::{self, ODD};
use rand::seq::IndexedRandom;
use rand::{RngExt, SeedableRng};
use rand_chacha::ChaCha8Rng;
use serde_json::Value;

pub fn put(text: &str, out: &mut [u8]) -> usize {
    out[..text.len()].copy_from_slice(text.as_bytes());
    text.len()
}

/// Anything in `list`, but not the list itself.
fn pick(list: &Value, rng: &mut ChaCha8Rng) -> Option<String> {
    json::pointers(list).split_last()?.1.choose(rng).cloned()
}

fn name(pointer: &str) -> &str {
    pointer.rsplit('/').next().unwrap_or_default()
}

fn mutated(text: &str) -> String {
    let mut bytes = text.as_bytes().to_vec();
    bytes.resize(text.len() + 32, 0);
    let length = libfuzzer_sys::fuzzer_mutate(&mut bytes, text.len(), text.len() + 32);
    String::from_utf8_lossy(&bytes[..length]).into_owned()
}

pub fn edit(input: &[u8], seed: u32) -> Option<String> {
    let (mut list, mut rng) =
        (Value::from(json::all(input)?), ChaCha8Rng::seed_from_u64(seed.into()));
    let place = pick(&list, &mut rng)?;
    match (rng.random_range(0..10), list.pointer_mut(&place)?) {
        (0, _) => return None,
        (1 | 2, _) => return graft(input, input, rng.random()),
        (3, _) => json::remove(&mut list, &place),
        (4..8, Value::String(text)) => *text = mutated(text),
        (4..8, Value::Bool(truth)) => *truth = !*truth,
        (4..8, Value::Number(number)) => {
            let old = number.as_i64()?;
            *number =
                (*[old.saturating_add(1), old.saturating_sub(1), old.saturating_mul(2), old / 2]
                    .choose(&mut rng)?)
                .into();
        }
        (_, value) => *value = ODD.choose(&mut rng)?.parse().ok()?,
    }
    Some(json::lines(list.as_array()?))
}

/// Puts a part of `other` in the place of a part of `one`, of the same name if there is one, or beside it.
pub fn graft(one: &[u8], other: &[u8], seed: u32) -> Option<String> {
    let (mut list, other) = (Value::from(json::all(one)?), Value::from(json::all(other)?));
    let mut rng = ChaCha8Rng::seed_from_u64(seed.into());
    let from = pick(&other, &mut rng)?;
    let (part, places) = (other.pointer(&from)?.clone(), json::pointers(&list));
    let is_item = |place: &str| name(place).parse::<usize>().is_ok();
    let is_alike = |place: &&String| name(place) == name(&from) || is_item(place) && is_item(&from);
    let place = match Vec::from_iter(places.iter().filter(is_alike)).choose(&mut rng) {
        Some(place) if rng.random_bool(0.7) => (*place).clone(),
        _ => pick(&list, &mut rng)?,
    };
    match (rng.random_bool(0.5), list.pointer_mut(place.rsplit_once('/')?.0)?) {
        (true, Value::Array(items)) => items.insert(name(&place).parse().ok()?, part),
        (true, Value::Object(members)) => drop(members.insert(name(&from).into(), part)),
        _ => *list.pointer_mut(&place)? = part,
    }
    Some(json::lines(list.as_array()?))
}
