//! A gateway's tree, where the S checks do not reach: the other verbs, the index and the rate.

use hallmark_evidence::Digest;
use hallmark_span::gateway::{Call, Delegation, Needs};
use hallmark_span::{Clock, Code, Id, Kind, PrivateKey, Root, Span, Time, Verdict, verify_chain};
use tempfile::TempDir;

use crate::ledger::grant;

fn tree(budget: u64) -> (TempDir, Span, Id) {
    let (directory, owner) = (tempfile::tempdir().unwrap(), PrivateKey::generate().unwrap());
    let clock = directory.path().join("clock");
    std::fs::write(&clock, "2030-01-01T00:00:00Z").unwrap();
    let mut span = Span::open(directory.path(), &[owner.public()], Clock::Test(clock)).unwrap();
    let mut root = Root::new(grant(3, budget), "ref", span.ledger_key()).unwrap();
    root.gateway = true;
    Kind::Tool.replace(&mut root.mandate, &["read_*".into()]);
    let root = span.register(&root.sign(&owner).unwrap(), "ref").unwrap();
    (directory, span, root)
}

fn child(span: &mut Span, parent: &Id) -> Result<Id, Code> {
    let asked =
        Delegation { names: vec![(Kind::Tool, vec!["read_file".into()])], ..Delegation::default() };
    span.delegate(parent, &asked).map(|limits| limits.node_id).map_err(|refusal| refusal.code)
}

fn read(node: &Id, cost: u64) -> Call {
    let needs = Ok(Needs { places: Vec::new(), cost });
    Call {
        node: node.clone(),
        kind: Kind::Tool,
        name: "read_file".into(),
        arguments_digest: Digest::ZERO,
        needs,
    }
}

#[test]
fn an_entry_covers_what_its_kind_says() {
    for (kind, held, covered, others) in [
        (
            Kind::Tool,
            "a*b*b",
            &["abb", "aXbYb", "a*b*b", "a*bb"][..],
            &["ab", "a*b", "Abb", "*"][..],
        ),
        (Kind::Path, "/a", &["/a", "/a/b"], &["/", "/ab", "/a/../b", "./a"]),
        (Kind::Path, "/", &["/", "/a"], &[".", "./a"]),
        (Kind::Path, ".", &[".", "./a"], &["/a", ".."]),
        (
            Kind::Host,
            "a.org",
            &["a.org", "b.a.org:80", "*.a.org"],
            &["ba.org", "org", "*", "a.org.b"],
        ),
        (Kind::Host, "*.a.org", &["b.a.org", "*.b.a.org"], &["a.org"]),
        (Kind::Host, "[::1]:80", &["[::1]:80"], &["[::1]", "[::1]:81"]),
    ] {
        assert!(covered.iter().all(|asked| kind.covers(held, asked)), "{held}");
        assert!(!others.iter().any(|asked| kind.covers(held, asked)), "{held}");
    }
}

#[test]
fn one_commit_judges_its_calls_in_order_and_an_audit_sees_an_edited_account() {
    let (directory, mut span, root) = tree(9);
    let agent = child(&mut span, &root).unwrap();
    let decisions = span.charge(&[read(&agent, 4), read(&root, 2), read(&root, 1)]);
    let codes =
        Vec::from_iter(decisions.into_iter().map(|decision| decision.err().map(|it| it.code)));
    assert_eq!(codes, [None, Some(Code::SpendExhausted), None]);
    assert_eq!(span.verify(&agent).unwrap().verdict, Verdict::Verified);
    let chain = span.ancestry(&agent).unwrap().chain;
    assert_eq!(
        verify_chain(&chain, &[], Time::now()).unwrap().verdict,
        Verdict::VerifiedAsEvidence
    );

    let store = rusqlite::Connection::open(directory.path().join("span.sqlite")).unwrap();
    store.execute("UPDATE accounts SET spent = 0", []).unwrap();
    assert!(span.verify(&agent).unwrap().reason.unwrap().contains("accounts"));
    span.reindex().unwrap();
    assert_eq!(span.limits(&agent).unwrap().spend_left, 0);
}

#[test]
fn a_branch_has_half_of_the_rate_however_it_is_spread_and_closing_frees_all_its_slots() {
    let (directory, mut span, root) = tree(8);
    let worker = child(&mut span, &root).unwrap();
    for _ in 0..2 {
        let helper = child(&mut span, &worker).unwrap();
        child(&mut span, &helper).unwrap();
        assert_eq!(span.close(&helper), Ok(2));
    }
    assert_eq!(child(&mut span, &worker), Err(Code::SpawnRateExceeded));
    child(&mut span, &root).unwrap();
    std::fs::write(directory.path().join("clock"), "2030-01-01T01:00:00Z").unwrap();
    let late = child(&mut span, &worker).unwrap();
    assert_eq!(span.verify(&late).unwrap().verdict, Verdict::Verified);
}

#[test]
fn a_confined_connection_cannot_act_as_an_agent() {
    let (_directory, mut span, root) = tree(9);
    let agent = child(&mut span, &root).unwrap();
    let mut confined = span.confined_to(agent).unwrap();
    assert_eq!(
        confined.charge(&[read(&root, 1)]).remove(0).unwrap_err().code,
        Code::NodeOutOfScope
    );
    assert_eq!(child(&mut confined, &root), Err(Code::NodeOutOfScope));
}
