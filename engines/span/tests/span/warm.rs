//! A connection that has answered before says just what a new one would.

use std::fs;

use hallmark_span::{
    Approval, Clock, Code, Effective, Id, PrivateKey, Refusal, Root, Span, Status, Time,
};
use proptest::prelude::*;
use proptest::sample::Index;
use proptest::test_runner::{Config, RngAlgorithm, TestRng, TestRunner};
use serde_json::{Value, json};
use tempfile::TempDir;

use crate::ledger::{far, grant};

struct Store {
    directory: TempDir,
    owner: PrivateKey,
}

fn at(second: u64) -> Time {
    "2030-01-01T00:00:00Z".parse::<Time>().unwrap().plus_seconds(second)
}

impl Store {
    /// With a connection, and a path of three nodes that expire at the ninth second.
    fn new() -> (Self, Span, [Id; 3]) {
        let store = Self {
            directory: tempfile::tempdir().unwrap(),
            owner: PrivateKey::generate().unwrap(),
        };
        store.set_clock(0);
        let (mut span, mut top) = (store.open(), grant(8, 50));
        (top.mandate.caps, top.mandate.exp) = (["a", "b", "c"].map(String::from).into(), at(9));
        let artifact = Root::new(top, "ref", span.ledger_key()).unwrap().sign(&store.owner);
        let root = span.register(&artifact.unwrap(), "ref").unwrap();
        let child = spawn(&mut span, &root, 9).unwrap();
        let leaf = spawn(&mut span, &child, 9).unwrap();
        (store, span, [root, child, leaf])
    }

    fn open(&self) -> Span {
        let clock = Clock::Test(self.directory.path().join("clock"));
        Span::open(self.directory.path(), &[self.owner.public()], clock).unwrap()
    }

    fn set_clock(&self, second: u64) {
        fs::write(self.directory.path().join("clock"), at(second).to_string()).unwrap();
    }

    fn revoke(&self, span: &mut Span, node: &Id) -> Result<(), Refusal> {
        span.revoke(node, &Approval::revoke(node, far(), &self.owner).unwrap()).map(drop)
    }

    fn edit(&self, sql: &str, node: &Id) {
        let store = rusqlite::Connection::open(self.directory.path().join("span.sqlite")).unwrap();
        store.execute(sql, [node.as_str().split('-').nth(1).unwrap()]).unwrap();
    }
}

/// A child with one capability fewer, which ends at `second` or with its parent.
fn spawn(span: &mut Span, parent: &Id, second: u64) -> Result<Id, Refusal> {
    let (held, mut child) = (span.effective(parent)?, grant(0, 0));
    (child.mandate, child.budgets) = (held.mandate, held.budgets_path_minimum);
    child.mandate.caps.pop_last();
    child.mandate.exp = child.mandate.exp.min(at(second));
    child.mandate.depth = child.mandate.depth.saturating_sub(1);
    Ok(span.record(parent, &child, None)?.node_id)
}

fn said(answer: Result<Effective, Refusal>) -> Result<Value, (Code, String)> {
    answer.map(|held| json!(held)).map_err(|refusal| (refusal.code, refusal.detail))
}

/// Asked twice, so that the second answer is a warm one.
fn status(span: &mut Span, node: &Id) -> Result<Status, Code> {
    let [first, second] =
        [(); 2].map(|()| span.effective(node).map(|held| held.status).map_err(|it| it.code));
    assert_eq!(first, second);
    second
}

const SPOIL_RECORD: &str =
    "UPDATE ledger SET record = replace(record, '\"cap\":5', '\"cap\":6') WHERE seq = ?";
const MEND_RECORD: &str =
    "UPDATE ledger SET record = replace(record, '\"cap\":6', '\"cap\":5') WHERE seq = ?";
const REOPEN: &str = "UPDATE nodes SET status = 'open' WHERE seq = ?";

#[test]
fn another_connection_closes_and_revokes_between_two_warm_decisions() {
    let (store, mut span, [_, child, leaf]) = Store::new();
    let mut other = store.open();
    assert_eq!(status(&mut span, &leaf), Ok(Status::Open));
    other.close(&leaf).unwrap();
    assert_eq!(status(&mut span, &leaf), Ok(Status::Closed));
    store.revoke(&mut other, &child).unwrap();
    assert_eq!(status(&mut span, &leaf), Ok(Status::Revoked));
}

#[test]
fn a_warm_decision_follows_the_clock_across_an_expiry_both_ways() {
    let (store, mut span, [.., leaf]) = Store::new();
    for (second, due) in [(9, Status::Expired), (8, Status::Open), (9, Status::Expired)] {
        store.set_clock(second);
        assert_eq!(status(&mut span, &leaf), Ok(due));
    }
}

#[test]
fn a_warm_decision_sees_an_ancestors_record_edited_and_the_file_removed() {
    let (store, mut span, [_, child, leaf]) = Store::new();
    assert_eq!(status(&mut span, &leaf), Ok(Status::Open));
    store.edit(SPOIL_RECORD, &child);
    assert_eq!(status(&mut span, &leaf), Err(Code::ChainUnverified));
    store.edit(MEND_RECORD, &child);
    assert_eq!(status(&mut span, &leaf), Ok(Status::Open));
    fs::remove_file(store.directory.path().join("span.sqlite")).unwrap();
    assert_eq!(status(&mut span, &leaf), Err(Code::StoreUnavailable));
}

#[test]
fn what_was_asked_before_a_connection_was_confined_is_out_of_its_scope() {
    let (_store, mut span, [root, child, _]) = Store::new();
    assert_eq!(status(&mut span, &root), Ok(Status::Open));
    assert_eq!(status(&mut span.confined_to(child).unwrap(), &root), Err(Code::NodeOutOfScope));
}

#[test]
fn warm_decisions_agree_with_a_new_connections_whatever_happens_between_them() {
    let steps = prop::collection::vec((0..12_u8, any::<bool>(), any::<Index>(), 0..12_u64), 1..16);
    let agrees = |steps: Vec<(u8, bool, Index, u64)>| {
        let (store, mut warm, path) = Store::new();
        let (mut other, mut nodes) = (store.open(), path.to_vec());
        for (step, is_own, node, number) in steps {
            let (node, budgets) = (node.get(&nodes).clone(), grant(0, number).budgets);
            let actor = if is_own { &mut warm } else { &mut other };
            // A step that is refused is as good a step as any.
            match step {
                0 | 1 => nodes.extend(spawn(actor, &node, number)),
                2 => _ = actor.close(&node),
                3 => _ = store.revoke(actor, &node),
                4 | 5 => {
                    let approval = Approval::set_budgets(&node, budgets, far(), &store.owner);
                    _ = actor.set_budgets(&node, budgets, &approval.unwrap());
                }
                6 => _ = actor.reindex(),
                7 => store.edit(if is_own { SPOIL_RECORD } else { MEND_RECORD }, &node),
                8 => store.edit(REOPEN, &node),
                _ => store.set_clock(number),
            }
            // The warm one goes first: a refusal's receipt is a commit, which would outdate it.
            let ask =
                |span: &mut Span| Vec::from_iter(nodes.iter().map(|it| said(span.effective(it))));
            let first = ask(&mut warm);
            let due = ask(&mut store.open());
            prop_assert_eq!(&first, &due);
            prop_assert_eq!(&ask(&mut warm), &due);
        }
        Ok(())
    };
    let seeded = TestRng::deterministic_rng(RngAlgorithm::ChaCha);
    let config = Config { cases: 24, failure_persistence: None, ..Config::default() };
    TestRunner::new_with_rng(config, seeded).run(&steps, agrees).unwrap();
}
