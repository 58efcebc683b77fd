//! Sealing and verifying.

use hallmark_evidence::{Digest, PrivateKey, sign_as};
use hallmark_scorecard::*;
use serde_json::{Value, json};

use crate::drafts::{declared, draft};

fn seal(draft: &Draft) -> Result<String, CardError> {
    draft.seal(&PrivateKey::generate().unwrap())
}

/// The member for which it is not sealed.
fn disagreement(draft: &Draft) -> Option<&'static str> {
    match seal(draft) {
        Ok(_) => None,
        Err(CardError::Disagrees { member, .. }) => Some(member),
        Err(other) => panic!("{other}"),
    }
}

fn failed_card() -> Value {
    serde_json::from_str(
        &seal(&draft(&[CheckVerdict::Pass, CheckVerdict::Na, CheckVerdict::Fail])).unwrap(),
    )
    .unwrap()
}

fn verify(card: &Value) -> Result<Seal, CardError> {
    Ok(Seal::clone(&*Scorecard::parse(card.to_string().as_bytes())?.verify()?))
}

/// Every document that differs from `value` by one changed, removed, added or swapped part.
fn edits(value: &Value) -> Vec<Value> {
    let mut all = vec![if value.is_null() { json!(0) } else { Value::Null }];
    let mut edit = |change: &dyn Fn(&mut Value)| {
        let mut copy = value.clone();
        change(&mut copy);
        all.push(copy);
    };
    match value {
        Value::Null => {}
        Value::Bool(flag) => edit(&|copy| *copy = json!(!flag)),
        Value::Number(number) => edit(&|copy| *copy = json!(number.as_u64().unwrap() + 1)),
        Value::String(text) => {
            edit(&|copy| *copy = json!(format!("{text} ")));
            edit(&|copy| *copy = json!(text.to_uppercase()));
            edit(&|copy| *copy = json!(text.chars().rev().collect::<String>()));
        }
        Value::Array(items) => {
            edit(&|copy| copy.as_array_mut().unwrap().reverse());
            edit(&|copy| {
                copy.as_array_mut().unwrap().push(items.last().cloned().unwrap_or(json!("x")))
            });
            for (index, item) in items.iter().enumerate() {
                edit(&|copy| drop(copy.as_array_mut().unwrap().remove(index)));
                edits(item).into_iter().for_each(|new| edit(&|copy| copy[index] = new.clone()));
            }
        }
        Value::Object(members) => {
            for added in ["extra", "signature", "record_hash"] {
                edit(&|copy| copy[added] = json!("x"));
            }
            for (name, member) in members {
                edit(&|copy| drop(copy.as_object_mut().unwrap().remove(name)));
                edits(member).into_iter().for_each(|new| edit(&|copy| copy[name] = new.clone()));
            }
        }
    }
    all.retain(|edited| edited != value);
    all
}

/// What a dishonest vendor can do: make the chain and the signature fit an edited card.
fn reseal(card: &mut Value) {
    let mut head = card["open"]["record_hash"].clone();
    for entry in card["checks"].as_array_mut().unwrap() {
        entry["prev_hash"] = head;
        entry.as_object_mut().unwrap().remove("record_hash");
        head = json!(Digest::of(entry).unwrap());
        entry["record_hash"] = head.clone();
    }
    let mut face = card.as_object().unwrap().clone();
    face.remove("checks");
    let mut seal = face.remove("seal").unwrap();
    seal["head_hash"] = head;
    seal["face_hash"] = json!(Digest::of(&face).unwrap());
    card["seal"] = sign_as("benchkit.seal/1", seal, &PrivateKey::generate().unwrap()).unwrap();
}

#[test]
fn the_verdict_follows_from_the_checks() {
    use CheckVerdict::*;
    for (verdicts, due) in [
        (&[Pass, Na][..], "CERTIFIED(local)"),
        (&[Pass, Untestable], "INCOMPLETE"),
        (&[Untestable, Fail], "FAILED"),
    ] {
        let card = Scorecard::parse(seal(&draft(verdicts)).unwrap().as_bytes()).unwrap();
        assert_eq!(card.face().verdict, due);
    }
    assert_eq!(Verdict::Certified(Qualifier::LocalFixture).to_string(), "CERTIFIED(local/fixture)");
}

#[test]
fn members_stand_in_the_order_of_the_format() {
    let text = seal(&draft(&[CheckVerdict::Pass])).unwrap();
    let names = |indent: &str| -> Vec<&str> {
        text.lines().filter_map(|line| line.strip_prefix(indent)?.split('"').next()).collect()
    };
    let assay = [
        "tool",
        "version",
        "bench_date",
        "bench_version",
        "environment",
        "qualifier",
        "verdict",
        "checks",
        "notes",
        "history",
    ];
    assert_eq!(names("  \"")[..10], assay);
    assert_eq!(names("      \"")[..4], ["id", "name", "verdict", "evidence"]);
}

#[test]
fn no_single_edit_verifies() {
    let card = failed_card();
    let seal = verify(&card).unwrap();
    assert_eq!((seal.check_count, seal.hook_bearing_count, seal.hookless_count), (3, 2, 1));
    let all = edits(&card);
    assert!(all.len() > 500);
    for edited in all {
        assert!(!matches!(verify(&edited), Ok(_) | Err(CardError::Unsealed)), "{edited}");
    }
}

#[test]
fn a_resealed_card_that_contradicts_itself_is_refused() {
    let mut untouched = failed_card();
    reseal(&mut untouched);
    assert!(verify(&untouched).is_ok());
    for (pointer, value, due) in [
        ("/verdict", json!("CERTIFIED(local)"), "verdict"),
        ("/qualifier", json!("independent"), "verdict"),
        ("/environment", json!("remote"), "environment"),
        ("/label", json!("independent audit"), "label"),
        ("/tool", json!("another"), "tool"),
        ("/version", json!("2"), "version"),
        ("/bench_date", json!("2026-03-02"), "bench_date"),
        ("/coverage/tools_exercised", json!(3), "coverage"),
        ("/checks/2/verdict", json!("pass"), "verdict"),
        ("/checks/2/findings/0/severity", json!("warning"), "verdict"),
        ("/checks/0/verdict", json!("na"), "observed_output_hash"),
        ("/checks/0/evidence", json!("300 calls"), "evidence_hash"),
        ("/checks/0/hook/check_id", json!("U1"), "hook"),
        ("/checks/0/hook", json!(null), "hook_bearing_count"),
        ("/checks/1/id", json!("U7"), "checks"),
        ("/seal/check_count", json!(2), "check_count"),
    ] {
        let mut card = failed_card();
        *card.pointer_mut(pointer).unwrap() = value;
        reseal(&mut card);
        assert!(
            matches!(verify(&card), Err(CardError::Disagrees { member, .. }) if member == due),
            "{pointer}: {:?}",
            verify(&card)
        );
    }
}

#[test]
fn a_card_that_could_not_be_read_for_its_size_is_not_sealed() {
    let mut draft = draft(&[CheckVerdict::Pass]);
    draft.notes = vec![String::new()];
    draft.notes = vec!["a".repeat((32 << 20) + 1 - seal(&draft).unwrap().len())];
    assert!(matches!(seal(&draft), Err(CardError::TooLarge(length)) if length == (32 << 20) + 1));
    // At the limit it is read back, and so a flaw in it is found.
    draft.notes[0].pop();
    draft.coverage = Some(Coverage { tools_exercised: 3, tools_total: 2, tools_denied: 0 });
    assert_eq!(disagreement(&draft), Some("coverage"));
}

#[test]
fn a_contradictory_draft_is_not_sealed() {
    assert_eq!(seal(&draft(&[])), Err(CardError::NoChecks));
    let mut narrowed = draft(&[CheckVerdict::Pass]);
    narrowed.open.options.only = vec!["U0".into()];
    let mut untried = draft(&[CheckVerdict::Pass]);
    untried.coverage = Some(Coverage { tools_exercised: 0, tools_total: 2, tools_denied: 0 });
    for partial in [narrowed, untried] {
        assert!(matches!(seal(&partial), Err(CardError::Disagrees { member: "verdict", .. })));
    }
    let mut twice = draft(&[CheckVerdict::Pass]);
    twice.checks.push(twice.checks[0].clone());
    assert_eq!(seal(&twice), Err(CardError::DuplicateCheck("U0".into())));
}

#[test]
fn a_server_with_no_tools_leaves_none_untried() {
    let mut draft = draft(&[CheckVerdict::Pass]);
    draft.coverage = Some(Coverage { tools_exercised: 0, tools_total: 0, tools_denied: 0 });
    assert_eq!(disagreement(&draft), None);
}

#[test]
fn a_cards_tools_are_those_of_its_digest_unless_a_secret_was_cut_from_them() {
    let mut draft = draft(&[CheckVerdict::Pass]);
    draft.open.tools_hash = Digest::of(&["a tool"]).unwrap();
    for (tool, due) in [("a tool", None), ("another", Some("tools")), ("a [redacted key]", None)] {
        draft.tools = Some(vec![tool.into()]);
        assert_eq!(disagreement(&draft), due, "{tool}");
    }
}

#[test]
fn a_declared_check_has_its_own_id_the_hook_of_its_call_and_the_verdict_of_its_hashes() {
    fn stated(draft: &mut Draft) -> &mut Declared {
        draft.checks[0].declared.as_mut().unwrap()
    }
    type Edit = fn(&mut Draft);
    let edits: [(Edit, _); 5] = [
        (|_| {}, None),
        (|draft| draft.checks[0].id = "U9".into(), Some("id")),
        (|draft| stated(draft).input_hash = Digest::ZERO, Some("hook")),
        (|draft| stated(draft).observed_output_hash = Digest::of_bytes(b""), Some("verdict")),
        (|draft| (draft.checks[0].declared, draft.checks[0].hook) = (None, None), Some("checks")),
    ];
    for (edit, due) in edits {
        let mut draft = declared();
        edit(&mut draft);
        assert_eq!(disagreement(&draft), due);
    }
}

#[test]
fn a_plain_assay_card_is_unsealed_and_a_newer_format_is_named() {
    let mut card = failed_card();
    card["format_version"] = json!("assay-scorecard/2.0");
    assert_eq!(verify(&card), Err(CardError::NewerFormat("assay-scorecard/2.0".into())));
    card.as_object_mut()
        .unwrap()
        .retain(|name, _| !["seal", "open", "format_version"].contains(&name.as_str()));
    assert_eq!(verify(&card), Err(CardError::Unsealed));
}
