//! What a dishonest vendor or verifier would do to a card or a receipt.

use super::oracle::seal_of;
use super::prelude::*;

/// One small edit: of the value at `pointer`, or if `removes` its removal.
pub fn mutated(document: &Value, pointer: &str, removes: bool) -> Value {
    let (parent, last) = pointer.rsplit_once('/').unwrap_or_default();
    if let (Ok(index), Value::Array(list), true) =
        (last.parse::<usize>(), at(document, parent), removes)
    {
        let others = list
            .iter()
            .enumerate()
            .filter(|(other, _)| *other != index)
            .map(|(_, item)| item.clone());
        return edited(document, parent, Some(others.collect()));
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
        object => edited(object, "/added", Some(json!(1))),
    };
    edited(document, pointer, Some(other).filter(|_| !removes))
}

/// `records` as an unbroken chain, and its last hash.
pub fn chained(records: &[Value]) -> (Vec<Value>, Value) {
    let mut head = json!("0".repeat(64));
    let link = |(record, seq): (&Value, u64)| {
        let record = rehashed(&edited(
            &edited(record, "/seq", Some(seq.into())),
            "/prev_hash",
            Some(head.clone()),
        ));
        head = at(&record, "/record_hash").clone();
        record
    };
    (records.iter().zip(1..).map(link).collect(), head)
}

/// A card of Hallmark's batteries with these checks, sealed by the vendor so that all of it agrees.
pub fn resealed(card: &Value, checks: &[Value]) -> Value {
    let made_good = |check: &Value| {
        let errors =
            items(check, "/findings").iter().filter(|finding| at(finding, "/severity") == "error");
        let rules: std::collections::BTreeSet<&str> =
            errors.filter_map(|finding| at(finding, "/rule").as_str()).collect();
        let evidence = digest(
            &json!({"evidence": at(check, "/evidence"), "findings": at(check, "/findings")}),
        );
        let observed = digest(&json!({"verdict": at(check, "/verdict"), "rules": rules}));
        edited(
            &edited(check, "/evidence_hash", Some(evidence.into())),
            "/observed_output_hash",
            Some(observed.into()),
        )
    };
    let open = edited(
        at(card, "/open"),
        "/planned_checks",
        Some(checks.iter().map(|check| at(check, "/id").clone()).collect()),
    );
    let mut chain =
        chained(&[open].into_iter().chain(checks.iter().map(made_good)).collect::<Vec<_>>())
            .0
            .into_iter();
    let any = |verdict: &str| checks.iter().any(|check| at(check, "/verdict") == verdict);
    let verdict = [("fail", "FAILED"), ("untestable", "INCOMPLETE")]
        .into_iter()
        .find(|(of, _)| any(of))
        .map_or("CERTIFIED(local)", |(_, verdict)| verdict);
    let card = edited(&edited(card, "/verdict", Some(verdict.into())), "/open", chain.next());
    let card = edited(&card, "/checks", Some(chain.collect()));
    edited(&card, "/seal", Some(Key::Owner.sign(&seal_of(&card))))
}

/// With its outcomes chained again, and it and its manifest signed by another verifier.
pub fn resigned(receipt: &Value) -> Value {
    let (outcomes, head) = chained(items(receipt, "/outcomes"));
    let receipt = edited(
        &edited(receipt, "/outcomes", Some(outcomes.into())),
        "/rerun_head_hash",
        Some(head),
    );
    Key::Stranger.sign(&edited(
        &receipt,
        "/manifest",
        Some(Key::Stranger.sign(at(&receipt, "/manifest"))),
    ))
}
