use hallmark_evidence::{Chain, Digest, Error, PrivateKey, Record, sign, verify_signed};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json, to_value};

use crate::{Json, holds};

#[derive(Debug, PartialEq, Serialize, Deserialize)]
struct Note {
    body: Value,
}

impl Record for Note {
    const KIND: &'static str = "test.note/1";
}

fn signed(body: Value) -> Value {
    sign(&Note { body }, &PrivateKey::generate().unwrap()).unwrap()
}

fn rehash(record: &mut Value) {
    let mut covered = record.as_object().unwrap().clone();
    covered.remove("record_hash");
    covered.remove("signature");
    record["record_hash"] = json!(Digest::of(&covered).unwrap());
}

#[test]
fn what_is_signed_verifies_and_no_other_content_does() {
    holds(
        (|Json(body), Json(other)| {
            let mut record = signed(body.clone());
            let verified = verify_signed::<Note>(&record).unwrap();
            record["body"] = other.clone();
            let edited = verify_signed::<Note>(&record).is_ok();
            rehash(&mut record);
            let rehashed = verify_signed::<Note>(&record).is_ok();
            verified.body == body && edited == (body == other) && rehashed == edited
        }) as fn(Json, Json) -> bool,
    );
}

#[test]
fn an_added_member_breaks_the_hash() {
    let mut record = signed(json!(1));
    record["extra"] = json!(true);
    assert!(matches!(verify_signed::<Note>(&record), Err(Error::HashMismatch { .. })));
}

#[test]
fn a_small_order_key_cannot_sign_everything() {
    // With the neutral point as key and as R, and S = 0, the lax equation holds for any message.
    let neutral = format!("01{}", "00".repeat(31));
    let mut record = signed(json!(1));
    record["signer"] = json!(neutral);
    record["signature"] = json!(format!("{neutral}{}", "00".repeat(32)));
    rehash(&mut record);
    assert_eq!(verify_signed::<Note>(&record), Err(Error::WeakKey));
}

#[test]
fn other_kinds_are_refused_and_newer_versions_named() {
    let mut record = signed(json!(1));
    record["type"] = json!("test.note/2");
    let newer = Error::NewerVersion { known: Note::KIND, found: "test.note/2".into() };
    assert_eq!(verify_signed::<Note>(&record), Err(newer));
    record["type"] = json!("test.other/2");
    assert!(matches!(verify_signed::<Note>(&record), Err(Error::WrongKind { .. })));
}

#[test]
fn records_hold_no_fractions() {
    let refused = Chain::default().append(Note { body: json!([0.5]) });
    assert_eq!(refused.err(), Some(Error::NotAnInteger("0.5".into())));
}

#[test]
fn a_chain_refuses_gaps_and_splices() {
    let write = |first: u8| {
        let mut chain = Chain::default();
        [first, 2, 3]
            .map(|body| to_value(chain.append(Note { body: body.into() }).unwrap()).unwrap())
    };
    let (records, others) = (write(1), write(9));
    assert_eq!((&records[0]["seq"], &records[0]["prev_hash"]), (&json!(1), &json!("0".repeat(64))));

    let mut chain = Chain::default();
    assert_eq!(chain.verify_next(&records[0]), Ok(Note { body: json!(1) }));
    assert_eq!(
        chain.verify_next::<Note>(&records[2]),
        Err(Error::OutOfSequence { expected: 2, found: 3 })
    );
    assert!(matches!(chain.verify_next::<Note>(&others[1]), Err(Error::BrokenLink { .. })));
    chain.verify_next::<Note>(&records[1]).unwrap();
    assert_eq!(json!(chain.head()), records[1]["record_hash"]);
}
