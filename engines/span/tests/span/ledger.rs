//! What only the library, or someone who holds the ledger's key, can bring about.

use hallmark_evidence::sign_as;
use hallmark_span::{
    Approval, Budgets, Clock, Code, Grant, Id, Mandate, PrivateKey, Root, Span, Status, Time,
    Verdict,
};
use serde_json::{Value, json};
use tempfile::TempDir;

struct Tree {
    directory: TempDir,
    owner: PrivateKey,
    span: Span,
    root: Id,
}

pub fn grant(depth: u64, budget: u64) -> Grant {
    let mandate = Mandate { caps: [].into(), cap: 5, allow: [].into(), exp: far(), depth, tier: 0 };
    Grant {
        agent: "a".into(),
        mandate,
        budgets: Budgets { max_children: budget, max_subtree: budget, spawn_rate: budget },
    }
}

pub fn far() -> Time {
    "2999-01-01T00:00:00Z".parse().unwrap()
}

fn tree() -> Tree {
    let (directory, owner) = (tempfile::tempdir().unwrap(), PrivateKey::generate().unwrap());
    let mut span = Span::open(directory.path(), &[owner.public()], Clock::System).unwrap();
    let artifact =
        Root::new(grant(3, 5_000), "ref", span.ledger_key()).unwrap().sign(&owner).unwrap();
    let root = span.register(&artifact, "ref").unwrap();
    Tree { directory, owner, span, root }
}

/// Signs `record` again, whatever it now holds.
fn resigned(kind: &str, record: &Value, key: &PrivateKey) -> Value {
    sign_as(kind, record.clone(), key).unwrap()
}

#[test]
fn an_audit_names_an_amplification_that_the_ledgers_own_key_signed() {
    let Tree { directory, mut span, root, .. } = tree();
    let node = span.record(&root, &grant(2, 1), None).unwrap().node_id;
    let mut record = span.view(None, None).unwrap().records.pop().unwrap();
    record["child"]["mandate"]["cap"] = json!(6);
    let forged = resigned(
        "span.ledger/1",
        &record,
        &PrivateKey::load(&directory.path().join("ledger.pem")).unwrap(),
    );
    let store = rusqlite::Connection::open(directory.path().join("span.sqlite")).unwrap();
    store.execute("UPDATE ledger SET record = ? WHERE seq = 2", [forged.to_string()]).unwrap();

    let audit = span.verify(&node).unwrap();
    assert!(audit.verdict == Verdict::Failed(Code::ChainUnverified) && audit.ledger_chain_valid);
    assert!(
        audit
            .reason
            .unwrap()
            .contains("record 2 should have been refused: MANDATE_AMPLIFICATION_CAP:")
    );
    assert_eq!(span.effective(&node).unwrap().mandate.cap, 5);
}

#[test]
fn an_audit_refuses_a_signed_record_that_its_call_would_not_have_made() {
    for (member, value) in [
        ("flags", json!([])),
        ("authority_ref", json!("0".repeat(64))),
        ("record_id", json!(format!("node-3-{}", "0".repeat(24)))),
    ] {
        let Tree { directory, mut span, root, .. } = tree();
        span.record(&root, &grant(2, 1), None).unwrap();
        let mut record = span.view(None, None).unwrap().records.pop().unwrap();
        record[member] = value;
        let key = PrivateKey::load(&directory.path().join("ledger.pem")).unwrap();
        let forged = resigned("span.ledger/1", &record, &key).to_string();
        let store = rusqlite::Connection::open(directory.path().join("span.sqlite")).unwrap();
        store.execute("UPDATE ledger SET record = ? WHERE seq = 2", [forged]).unwrap();
        let reason = span.verify(&root).unwrap().reason.unwrap();
        assert!(reason.contains("not the record that its call makes"), "{member}: {reason}");
    }
}

#[test]
fn an_audit_replays_the_roots_of_other_owners_and_what_lies_outside_its_scope() {
    let (Tree { directory, .. }, owner) = (tree(), PrivateKey::generate().unwrap());
    let mut span = Span::open(directory.path(), &[owner.public()], Clock::System).unwrap();
    let artifact = Root::new(grant(1, 1), "ref", span.ledger_key()).unwrap().sign(&owner).unwrap();
    let root = span.register(&artifact, "ref").unwrap();
    let audit = span.confined_to(root.clone()).unwrap().verify(&root).unwrap();
    assert_eq!(audit.verdict, Verdict::Verified);
}

#[test]
fn a_signed_root_is_never_coerced_and_no_member_of_it_is_ignored() {
    let Tree { directory: _kept, owner, mut span, .. } = tree();
    let artifact = Root::new(grant(1, 1), "ref", span.ledger_key()).unwrap().sign(&owner).unwrap();
    for (member, value, path) in [
        ("max_subtree_rte", json!(1), "$.artifact.max_subtree_rte"),
        ("rate_window_s", json!("60"), "$.artifact.rate_window_s"),
        ("budgets", json!([1, 1, 1]), "$.artifact"),
        ("mandate_id", json!(""), "$.artifact.mandate_id"),
    ] {
        let mut odd = artifact.clone();
        odd[member] = value;
        let refusal = span.register(&resigned("span.root/1", &odd, &owner), "ref").unwrap_err();
        assert_eq!(
            (refusal.code, refusal.evidence.path.as_deref()),
            (Code::InputInvalid, Some(path))
        );
    }
    assert!(
        span.register(&resigned("span.root/2", &artifact, &owner), "ref")
            .unwrap_err()
            .detail
            .contains("upgrade Hallmark")
    );
}

#[test]
fn the_library_keeps_the_limits_that_the_server_does() {
    let Tree { directory: _kept, mut span, root, .. } = tree();
    let mut refusal = |spoil: fn(&mut Grant)| {
        let mut child = grant(2, 1);
        spoil(&mut child);
        span.check(&root, &child)
            .map(drop)
            .map_err(|refusal| (refusal.code, refusal.receipt_id.is_some()))
    };
    assert_eq!(refusal(|child| child.agent = "é".repeat(256)), Ok(()));
    assert_eq!(refusal(|child| child.agent = "é".repeat(257)), Err((Code::LimitExceeded, true)));
    assert_eq!(
        refusal(|child| child.mandate.allow = (0..257).map(|n| n.to_string()).collect()),
        Err((Code::LimitExceeded, true))
    );
    assert_eq!(
        refusal(|child| child.budgets.spawn_rate = u64::MAX),
        Err((Code::InputInvalid, true))
    );
}

#[test]
fn an_owner_who_is_no_longer_trusted_confers_nothing() {
    let Tree { directory, root, .. } = tree();
    let mut span =
        Span::open(directory.path(), &[PrivateKey::generate().unwrap().public()], Clock::System)
            .unwrap();
    assert_eq!(span.check(&root, &grant(2, 1)).unwrap_err().code, Code::ChainUnverified);
    assert_eq!(span.effective(&root).unwrap_err().code, Code::ChainUnverified);
    assert_eq!(span.verify(&root).unwrap().verdict, Verdict::Failed(Code::ChainUnverified));
    assert_eq!(span.subtree(&root, None).unwrap().nodes.len(), 1);
}

#[test]
fn a_confined_connection_cannot_be_widened_or_read_the_whole_ledger() {
    let Tree { directory: _kept, mut span, root, .. } = tree();
    let node = span.record(&root, &grant(2, 1), None).unwrap().node_id;
    let mut span = span.confined_to(node.clone()).unwrap();
    let refusals = [
        span.export(Vec::new()).err(),
        span.roots().err(),
        span.reindex().err(),
        span.subtree(&root, None).err(),
        span.confined_to(root).err(),
    ];
    assert_eq!(refusals.map(|refusal| refusal.unwrap().code), [Code::NodeOutOfScope; 5]);
}

#[test]
fn a_chain_is_evidence_on_another_ledger_and_says_what_became_of_its_node() {
    let (Tree { directory: _kept, owner, mut span, root }, mut elsewhere) = (tree(), tree());
    let node = span.record(&root, &grant(2, 1), None).unwrap().node_id;
    span.revoke(&root, &Approval::revoke(&root, far(), &owner).unwrap()).unwrap();
    let verified = elsewhere.span.verify_presented(&span.ancestry(&node).unwrap().chain).unwrap();
    let provenance = verified.provenance.unwrap();
    assert_eq!(
        (verified.verdict, verified.status),
        (Verdict::VerifiedAsEvidence, Some(Status::Revoked))
    );
    assert_eq!(
        (provenance.root_signer, provenance.root_signer_trusted, provenance.attested_by),
        (owner.public(), false, Some(span.ledger_key()))
    );
    assert_eq!(elsewhere.span.effective(&root).unwrap_err().code, Code::ChainUnverified);
}

#[test]
fn long_lists_are_paged_or_counted() {
    let Tree { directory: _kept, owner, mut span, root } = tree();
    (0..1_001).for_each(|_| drop(span.record(&root, &grant(2, 0), None).unwrap()));
    let audit = span.verify(&root).unwrap();
    assert_eq!((audit.unchecked_spawns.len(), audit.unchecked_count), (1_000, 1_001));
    let revoked = span.revoke(&root, &Approval::revoke(&root, far(), &owner).unwrap()).unwrap();
    assert_eq!((revoked.revoked.len(), revoked.revoked_count), (1_000, 1_002));
    let (first, last) = (span.view(None, None).unwrap(), span.view(Some("1000"), None).unwrap());
    assert_eq!((first.records.len(), first.next_cursor.as_deref()), (200, Some("201")));
    assert_eq!(
        (&last.records[0]["seq"], last.records.len(), last.next_cursor),
        (&json!(1_000), 4, None)
    );
}
