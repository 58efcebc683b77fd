//! What a dishonest vendor or verifier would do to a card or a receipt.

use std::collections::BTreeSet;

use super::oracle::seal_of;
use super::prelude::*;

/// For [`each_mutated`]: a place, and whether its value is removed.
pub fn any_mutations() -> impl Strategy<Value = Vec<(Pick, bool)>> {
    vec((Pick::any(), prop::bool::ANY), 1..30)
}

pub fn each_mutated(document: &Value, mutations: &[(Pick, bool)]) -> Vec<Value> {
    let places = pointers(document);
    let apply =
        |&(place, removes): &(Pick, bool)| Some(mutated(document, place.of(&places)?, removes));
    mutations.iter().filter_map(apply).collect()
}

/// One small edit: of the value at `pointer`, or if `removes` its removal.
pub fn mutated(document: &Value, pointer: &str, removes: bool) -> Value {
    let (parent, last) = pointer.rsplit_once('/').unwrap_or_default();
    if removes
        && let (Ok(index), Value::Array(list)) = (last.parse::<usize>(), at(document, parent))
    {
        let others = list.iter().enumerate().filter(|(other, _)| *other != index);
        return set_at(document, parent, Value::from_iter(others.map(|(_, item)| item.clone())));
    }
    let other = match at(document, pointer) {
        Value::Null => json!(0),
        Value::Bool(flag) => json!(!flag),
        Value::Number(number) => json!(number.as_u64().unwrap_or(0) ^ 1),
        // A digest stays one, so that the edit is not seen for its shape alone.
        Value::String(text) if text.len() == 64 => json!(digest(&json!(text))),
        Value::String(text) => json!(format!("{text}x")),
        Value::Array(list) => {
            json!([list.as_slice(), &[list.last().cloned().unwrap_or(json!("x"))]].concat())
        }
        object => set_at(object, "/added", 1),
    };
    edited(document, pointer, Some(other).filter(|_| !removes))
}

/// `records` as an unbroken chain, and its last hash.
fn chained(records: &[Value]) -> (Vec<Value>, Value) {
    let mut head = json!("0".repeat(64));
    let link = |(record, seq): (&Value, u64)| {
        let record = rehashed(&with(record, &[("/seq", seq.into()), ("/prev_hash", head.clone())]));
        head = at(&record, "/record_hash").clone();
        record
    };
    (records.iter().zip(1..).map(link).collect(), head)
}

/// A card of Hallmark's batteries with these checks, sealed by the vendor so that all of it agrees.
pub fn resealed(card: &Value, checks: &[Value]) -> Value {
    let with_new_hashes = |check: &Value| {
        let errors =
            items(check, "/findings").iter().filter(|finding| at(finding, "/severity") == "error");
        let rules: BTreeSet<&str> =
            errors.filter_map(|finding| at(finding, "/rule").as_str()).collect();
        let evidence =
            json!({"evidence": at(check, "/evidence"), "findings": at(check, "/findings")});
        let observed = json!({"verdict": at(check, "/verdict"), "rules": rules});
        let check = set_at(check, "/evidence_hash", digest(&evidence));
        set_at(&check, "/observed_output_hash", digest(&observed))
    };
    let planned: Value = checks.iter().map(|check| at(check, "/id").clone()).collect();
    let mut records = vec![set_at(at(card, "/open"), "/planned_checks", planned)];
    records.extend(checks.iter().map(with_new_hashes));
    let mut chain = chained(&records).0.into_iter();
    let any = |verdict: &str| checks.iter().any(|check| at(check, "/verdict") == verdict);
    let verdict = match (any("fail"), any("untestable")) {
        (true, _) => "FAILED",
        (false, true) => "INCOMPLETE",
        (false, false) => "CERTIFIED(local)",
    };
    let card = edited(&set_at(card, "/verdict", verdict), "/open", chain.next());
    let card = set_at(&card, "/checks", Value::from_iter(chain));
    set_at(&card, "/seal", Key::Owner.sign(&seal_of(&card)))
}

/// With its outcomes chained again, and it and its manifest signed by another verifier.
pub fn resigned(receipt: &Value) -> Value {
    let (outcomes, head) = chained(items(receipt, "/outcomes"));
    let manifest = Key::Stranger.sign(at(receipt, "/manifest"));
    let edits =
        [("/outcomes", outcomes.into()), ("/rerun_head_hash", head), ("/manifest", manifest)];
    Key::Stranger.sign(&with(receipt, &edits))
}
