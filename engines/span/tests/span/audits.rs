//! Audits of a ledger that is tampered with under an open connection.

use hallmark_span::{Budgets, Clock, Grant, Id, Mandate, PrivateKey, Root, Span, Time};
use proptest::collection::vec;
use proptest::prelude::*;
use proptest::sample::Index;
use proptest::test_runner::{Config, RngAlgorithm, TestRng, TestRunner};
use serde_json::json;

fn runner(cases: u32) -> TestRunner {
    let config = Config { cases, failure_persistence: None, ..Config::default() };
    TestRunner::new_with_rng(config, TestRng::deterministic_rng(RngAlgorithm::ChaCha))
}

fn grant(names: impl IntoIterator<Item = String> + Clone, levels: [u64; 7]) -> Grant {
    let [cap, seconds, depth, tier, max_children, max_subtree, spawn_rate] = levels;
    let exp = "2999-01-01T00:00:00Z".parse::<Time>().unwrap().plus_seconds(seconds);
    let (caps, allow) = (names.clone().into_iter().collect(), names.into_iter().skip(1).collect());
    Grant {
        agent: "a".into(),
        mandate: Mandate { caps, allow, cap, exp, depth, tier },
        budgets: Budgets { max_children, max_subtree, spawn_rate },
    }
}

#[derive(Clone, Debug)]
enum Step {
    Spawn(u8),
    Refused,
    /// Runs one of [`TAMPERINGS`] on a record, and perhaps undoes it after the audits.
    Tamper(Index, Index, bool),
}

const TAMPERINGS: [(&str, &str); 7] = [
    (
        "ledger",
        "UPDATE ledger SET record = replace(record, '\"at\":\"2', '\"at\":\"3') WHERE seq = ?",
    ),
    (
        "ledger",
        "UPDATE ledger SET record = json_set(record, '$.signature', printf('%0128d', 0)) WHERE seq = ?",
    ),
    ("ledger", "UPDATE ledger SET record = char(65279) || record WHERE seq = ?"),
    ("ledger", "DELETE FROM ledger WHERE seq = ?"),
    ("ledger", "DELETE FROM ledger WHERE seq >= ?"),
    (
        "receipts",
        "UPDATE receipts SET record = replace(record, 'spawn_', 'spawm_') WHERE seq >= ?1 % 2",
    ),
    ("nodes", "UPDATE nodes SET open_children = open_children + 1 WHERE seq <= ?"),
];

struct Ledger {
    directory: tempfile::TempDir,
    owner: PrivateKey,
    span: Span,
    root: Id,
    store: rusqlite::Connection,
}

impl Ledger {
    fn new() -> Self {
        let (directory, owner) = (tempfile::tempdir().unwrap(), PrivateKey::generate().unwrap());
        let mut span = Span::open(directory.path(), &[owner.public()], Clock::System).unwrap();
        let artifact =
            Root::new(grant([], [3, 3, 3, 3, 999, 999, 999]), "ref", span.ledger_key()).unwrap();
        let root = span.register(&artifact.sign(&owner).unwrap(), "ref").unwrap();
        let store = rusqlite::Connection::open(directory.path().join("span.sqlite")).unwrap();
        Self { directory, owner, span, root, store }
    }

    fn anew(&self) -> Span {
        Span::open(self.directory.path(), &[self.owner.public()], Clock::System).unwrap()
    }

    /// A ledger that has been tampered with may refuse it.
    fn spawn(&mut self, count: usize, depth: u64) {
        (0..count).for_each(|_| {
            drop(self.span.record(&self.root, &grant([], [3, 3, depth, 3, 3, 3, 3]), None))
        });
    }
}

#[test]
fn a_connection_that_has_audited_before_finds_what_a_new_one_does() {
    let step = prop_oneof![
        (1..4_u8).prop_map(Step::Spawn),
        Just(Step::Refused),
        (any::<Index>(), any::<Index>(), proptest::bool::weighted(0.8))
            .prop_map(|(how, record, undoes)| Step::Tamper(how, record, undoes)),
    ];
    let failures = std::cell::Cell::new(0);
    let outcome = runner(12).run(&vec(step, 14), |steps| {
        let mut ledger = Ledger::new();
        for step in steps {
            let (mut undo, earlier) = (String::new(), ledger.anew().view(None, None).unwrap().checkpoint);
            match step {
                Step::Spawn(count) => ledger.spawn(count.into(), 2),
                Step::Refused => ledger.spawn(1, 3),
                Step::Tamper(how, record, undoes) => {
                    let ((table, tampering), store) = (how.get(&TAMPERINGS), &ledger.store);
                    let length: usize = store.query_row("SELECT count(*) FROM ledger", [], |row| row.get(0)).unwrap();
                    store.execute_batch(&format!("DROP TABLE IF EXISTS temp.kept; CREATE TEMP TABLE kept AS SELECT * FROM {table}")).unwrap();
                    store.execute(tampering, [1 + record.index(length.max(1))]).unwrap();
                    if undoes {
                        undo = format!("DELETE FROM {table}; INSERT INTO {table} SELECT * FROM kept");
                    }
                }
            }
            let (mut new, root) = (ledger.anew(), ledger.root.clone());
            let said = |span: &mut Span| {
                let (audit, page) = (span.verify(&root).unwrap(), span.view(None, Some(&earlier)).unwrap());
                json!([audit, page.ledger_chain_valid, page.receipt_chain_valid])
            };
            let due = said(&mut new);
            failures.set(failures.get() + usize::from(due[0]["verdict"] != "VERIFIED"));
            prop_assert_eq!(said(&mut ledger.span), due);
            ledger.store.execute_batch(&undo).unwrap();
        }
        Ok(())
    });
    outcome.unwrap();
    assert!(failures.get() > 10);
}

#[test]
fn of_two_bad_records_on_any_cores_the_first_is_named() {
    let mut ledger = Ledger::new();
    ledger.spawn(299, 2);
    ledger.store.execute_batch("CREATE TEMP TABLE kept AS SELECT * FROM ledger").unwrap();
    // Around the ends of the shares and of the batches.
    let seq = || prop_oneof![2..=300_u64, 127..=130_u64, 255..=258_u64];
    let (store, open) = (&ledger.store, || ledger.anew());
    let outcome = runner(8).run(&(seq(), seq()), |(one, other)| {
        store.execute_batch("DELETE FROM ledger; INSERT INTO ledger SELECT * FROM kept").unwrap();
        [one, other]
            .into_iter()
            .for_each(|seq| assert_eq!(store.execute(TAMPERINGS[1].1, [seq]).unwrap(), 1));
        let reason = open().verify(&ledger.root).unwrap().reason.unwrap();
        prop_assert!(
            reason.starts_with(&format!("ledger record {}:", one.min(other))),
            "{}",
            reason
        );
        Ok(())
    });
    outcome.unwrap();
}
