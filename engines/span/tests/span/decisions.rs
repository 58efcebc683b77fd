//! Each edge of the budgets, the checks and the approvals, on a clock that stands still.

use hallmark_span::{
    Approval, Budget, Budgets, Clock, Code, Id, Mandate, PrivateKey, Refusal, Root, Span, Status,
    Time, Verdict,
};
use serde_json::{Value, json};
use tempfile::TempDir;

use crate::ledger::{far, grant};

struct Tree {
    directory: TempDir,
    owner: PrivateKey,
    span: Span,
    root: Id,
}

fn at(second: u64) -> Time {
    "2030-01-01T00:00:00Z".parse::<Time>().unwrap().plus_seconds(second)
}

fn budgets([max_children, max_subtree, spawn_rate]: [u64; 3]) -> Budgets {
    Budgets { max_children, max_subtree, spawn_rate }
}

fn code<T>(result: Result<T, Refusal>) -> Option<Code> {
    result.err().map(|refusal| refusal.code)
}

impl Tree {
    /// Its root is at depth 3, and its rate window is a minute.
    fn new(limits: [u64; 3], max_subtree_rate: Option<u64>) -> Self {
        let (directory, owner) = (tempfile::tempdir().unwrap(), PrivateKey::generate().unwrap());
        let clock = directory.path().join("clock");
        std::fs::write(&clock, at(0).to_string()).unwrap();
        let mut span =
            Span::open(directory.path().join("data"), &[owner.public()], Clock::Test(clock))
                .unwrap();
        let mut root = Root::new(grant(3, 0), "ref", span.ledger_key()).unwrap();
        (root.budgets, root.rate_window_s, root.max_subtree_rate) =
            (budgets(limits), Some(60), max_subtree_rate);
        let root = span.register(&root.sign(&owner).unwrap(), "ref").unwrap();
        Self { directory, owner, span, root }
    }

    fn wait_until(&self, second: u64) {
        std::fs::write(self.directory.path().join("clock"), at(second).to_string()).unwrap();
    }

    /// A child with all that `parent` has.
    fn spawn(&mut self, parent: &Id) -> Result<Id, Refusal> {
        let held = self.span.effective(parent)?;
        let mut child = grant(held.mandate.depth.saturating_sub(1), 0);
        child.budgets = held.budgets_path_minimum;
        self.span.record(parent, &child, None).map(|spawned| spawned.node_id)
    }

    fn child(&mut self) -> Result<Id, Refusal> {
        self.spawn(&self.root.clone())
    }

    /// Which budget of which node refuses a spawn, and until when.
    fn binds(&mut self, parent: &Id, code: Code) -> (Budget, Id, Option<Time>) {
        let refusal = self.spawn(parent).unwrap_err();
        assert_eq!(refusal.code, code);
        (
            refusal.evidence.budget.unwrap(),
            refusal.evidence.node_id.unwrap(),
            refusal.evidence.retry_at,
        )
    }

    fn set(&mut self, node: &Id, limits: [u64; 3]) -> Result<(), Refusal> {
        let approval = Approval::set_budgets(node, budgets(limits), far(), &self.owner).unwrap();
        self.span.set_budgets(node, budgets(limits), &approval)
    }

    fn assert_audits(&mut self) {
        assert_eq!(self.span.verify(&self.root).unwrap().verdict, Verdict::Verified);
    }
}

#[test]
fn a_slot_is_taken_from_the_parent_and_every_ancestor_until_it_is_closed() {
    let mut tree = Tree::new([2, 3, 99], None);
    let (root, [first, second]) = (tree.root.clone(), [(); 2].map(|()| tree.child().unwrap()));
    assert_eq!(tree.binds(&root, Code::SpawnBudgetExhausted), (Budget::Direct, root.clone(), None));
    let grandchild = tree.spawn(&first).unwrap();
    assert_eq!(
        tree.binds(&grandchild, Code::SpawnBudgetExhausted),
        (Budget::Subtree, root.clone(), None)
    );
    assert!(tree.child().unwrap_err().detail.contains("spawn_close frees a slot"));
    tree.span.close(&second).unwrap();
    assert_eq!(code(tree.spawn(&second)), Some(Code::ParentClosed));
    assert_eq!(
        [code(tree.span.close(&second)), code(tree.span.close(&root))],
        [Some(Code::NodeAlreadyClosed), Some(Code::RootCloseInvalid)]
    );
    tree.spawn(&grandchild).unwrap();
    tree.assert_audits();
}

#[test]
fn a_rate_has_room_again_when_its_oldest_spawn_is_a_window_old() {
    let mut tree = Tree::new([99, 99, 2], Some(3));
    let (root, first) = (tree.root.clone(), tree.child().unwrap());
    tree.wait_until(10);
    tree.child().unwrap();
    assert_eq!(
        tree.binds(&root, Code::SpawnRateExceeded),
        (Budget::Direct, root.clone(), Some(at(60)))
    );
    tree.spawn(&first).unwrap();
    tree.wait_until(59);
    assert_eq!(
        tree.binds(&first, Code::SpawnRateExceeded),
        (Budget::Subtree, root.clone(), Some(at(60)))
    );
    tree.wait_until(60);
    tree.child().unwrap();
    tree.set(&first, [1, 1, 0]).unwrap();
    assert_eq!(tree.binds(&first, Code::SpawnBudgetExhausted).1, first);
    tree.set(&first, [9, 9, 0]).unwrap();
    assert_eq!(tree.binds(&first, Code::SpawnRateExceeded), (Budget::Direct, first, None));
    tree.assert_audits();
}

#[test]
fn new_budgets_reach_the_parents_or_the_signed_ones_and_no_further() {
    let mut tree = Tree::new([5, 6, 7], None);
    let (root, node) = (tree.root.clone(), tree.child().unwrap());
    for (target, ceiling) in [(&node, [5, 6, 7]), (&root, [5, 6, 7]), (&node, [4, 5, 6])] {
        for raised in 0..3 {
            let mut limits = ceiling;
            limits[raised] += 1;
            assert_eq!(code(tree.set(target, limits)), Some(Code::MandateAmplificationBudget));
        }
        tree.set(target, ceiling).unwrap();
        tree.set(target, [4, 5, 6]).unwrap();
    }
    assert_eq!(tree.span.effective(&node).unwrap().budgets_path_minimum, budgets([4, 5, 6]));
    tree.assert_audits();
}

#[test]
fn an_approval_is_the_owners_for_one_action_on_one_node_once_and_in_time() {
    let mut tree = Tree::new([9; 3], None);
    let (node, stranger, asked) =
        (tree.child().unwrap(), PrivateKey::generate().unwrap(), budgets([1; 3]));
    let approval =
        |node, budgets, until, key| Approval::set_budgets(node, budgets, at(until), key).unwrap();
    let good = approval(&node, asked, 1, &tree.owner);
    let mut edited = good.clone();
    edited["expires_at"] = json!(at(2));
    for (wrong, why) in [
        (approval(&node, asked, 1, &stranger), "not signed by the owner"),
        (Approval::revoke(&node, at(1), &tree.owner).unwrap(), "another action"),
        (approval(&tree.root, asked, 1, &tree.owner), "another node"),
        (approval(&node, budgets([2; 3]), 1, &tree.owner), "other parameters"),
        (approval(&node, asked, 0, &tree.owner), "expired"),
        (edited, "is not a signed"),
    ] {
        let refusal = tree.span.set_budgets(&node, asked, &wrong).unwrap_err();
        assert!(
            refusal.code == Code::OwnerApprovalInvalid && refusal.detail.contains(why),
            "{refusal}"
        );
    }
    assert_eq!(code(tree.span.revoke(&node, &Value::Null)), Some(Code::OwnerApprovalRequired));
    tree.span.set_budgets(&node, asked, &good).unwrap();
    assert_eq!(code(tree.span.set_budgets(&node, asked, &good)), Some(Code::OwnerApprovalInvalid));
    tree.span.revoke(&node, &Approval::revoke(&node, at(1), &tree.owner).unwrap()).unwrap();
    assert_eq!(code(tree.spawn(&node)), Some(Code::ParentMandateRevoked));
    tree.assert_audits();
}

#[test]
fn a_root_is_an_owners_for_this_ledger_and_is_registered_once() {
    let mut tree = Tree::new([9; 3], None);
    let (here, stranger) = (tree.span.ledger_key(), PrivateKey::generate().unwrap());
    let signed = |depth, ledger, key| Root::new(grant(depth, 1), "ref", ledger).unwrap().sign(key);
    let good = signed(64, here, &tree.owner).unwrap();
    assert_eq!(code(signed(65, here, &tree.owner)), Some(Code::LimitExceeded));
    let sized = |bytes: usize| json!({"a": "a".repeat(bytes - 8)});
    for (artifact, reference, due) in [
        (&signed(1, here, &stranger).unwrap(), "ref", Some(Code::RootNotOwnerSigned)),
        (
            &signed(1, stranger.public(), &tree.owner).unwrap(),
            "ref",
            Some(Code::RootLedgerMismatch),
        ),
        (&sized(64 << 10), "ref", Some(Code::RootNotOwnerSigned)),
        (&sized((64 << 10) + 1), "ref", Some(Code::LimitExceeded)),
        (&good, "another", Some(Code::OwnerApprovalRequired)),
        (&good, "ref", None),
        (&good, "ref", Some(Code::RootAlreadyRegistered)),
    ] {
        assert_eq!(code(tree.span.register(artifact, reference)), due);
    }
}

#[test]
fn a_check_serves_one_spawn_of_its_own_parent_and_child() {
    let mut tree = Tree::new([9; 3], None);
    let (root, node, child) = (tree.root.clone(), tree.child().unwrap(), grant(2, 1));
    let check = tree.span.check(&root, &child).unwrap().check_id;
    for (parent, child, check, due) in [
        (&node, &child, &check, Some(Code::ChainUnverified)),
        (&root, &grant(2, 2), &check, Some(Code::ChainUnverified)),
        (&root, &child, &node, Some(Code::ChainUnverified)),
        (&root, &child, &check, None),
        (&root, &child, &check, Some(Code::CheckAlreadyConsumed)),
    ] {
        assert_eq!(code(tree.span.record(parent, child, Some(check))), due);
    }
    tree.assert_audits();
}

#[test]
fn a_refusal_says_what_would_be_accepted() {
    let mut tree = Tree::new([9; 3], None);
    let root = tree.root.clone();
    let leaf = (0..3).fold(root.clone(), |parent, _| tree.spawn(&parent).unwrap());
    type Edit = fn(&mut Mandate);
    let cases: [(&Id, Edit, &str); 5] = [
        (
            &root,
            |asked| asked.caps = ["x".into()].into(),
            r#"caps must be a subset of the parent's, which lacks ["x"]"#,
        ),
        (
            &root,
            |asked| asked.allow = ["y".into()].into(),
            r#"allow must be a subset of the parent's, which lacks ["y"]"#,
        ),
        (&root, |asked| asked.cap = 6, "mandate.cap is 6, and must be at most the parent's 5"),
        (&root, |asked| asked.depth = 3, "mandate.depth is 3, and must be 2, one less"),
        (&leaf, |_| {}, "is at depth 0, and can have no children"),
    ];
    for (parent, edit, due) in cases {
        let mut child = grant(2, 1);
        edit(&mut child.mandate);
        let refusal = tree.span.check(parent, &child).unwrap_err();
        assert!(refusal.detail.contains(due), "{refusal}");
    }
}

#[test]
fn a_mandate_ends_at_its_instant() {
    let mut tree = Tree::new([9; 3], None);
    let mut child = grant(2, 1);
    child.mandate.exp = at(1);
    let early = tree.span.record(&tree.root, &child, None).unwrap();
    assert_eq!(tree.span.effective(&early.node_id).unwrap().status, Status::Open);
    tree.wait_until(1);
    assert_eq!(code(tree.spawn(&early.node_id)), Some(Code::ParentMandateExpired));
    let late = tree.span.record(&tree.root, &child, None).unwrap();
    assert_eq!(
        [early, late]
            .map(|spawned| serde_json::to_string(&spawned).unwrap().contains("exp has come")),
        [false, true]
    );
}

#[test]
fn a_confined_connection_spawns_beneath_its_node_while_that_is_open() {
    let mut tree = Tree::new([9; 3], None);
    let node = tree.child().unwrap();
    let [below, closed] = [(); 2].map(|()| tree.spawn(&node).unwrap());
    let last = tree.spawn(&closed).unwrap();
    let (data, clock) =
        (tree.directory.path().join("data"), Clock::Test(tree.directory.path().join("clock")));
    let mut confined =
        Span::open(data, &[tree.owner.public()], clock).unwrap().confined_to(node.clone()).unwrap();
    assert_eq!(code(confined.close(&node)), Some(Code::NodeOutOfScope));
    confined.close(&closed).unwrap();
    assert_eq!(code(confined.check(&last, &grant(0, 0))), Some(Code::DepthExhausted));
    confined.check(&below, &grant(0, 0)).unwrap();
    assert_eq!(confined.subtree(&node, None).unwrap().nodes.len(), 4);
    assert_eq!(tree.span.view(None, None).unwrap().records.pop().unwrap()["actor"], node.as_str());
    tree.span.close(&node).unwrap();
    assert_eq!(code(confined.check(&below, &grant(0, 0))), Some(Code::NodeOutOfScope));
    tree.span.check(&below, &grant(0, 0)).unwrap();
}

#[test]
fn a_slot_refusal_names_the_first_ten_expired_nodes_that_hold_slots() {
    let mut tree = Tree::new([12, 99, 99], None);
    let mut spawn = |exp| {
        let mut child = grant(2, 1);
        child.mandate.exp = exp;
        tree.span.record(&tree.root, &child, None).map(|spawned| spawned.node_id)
    };
    spawn(far()).unwrap();
    let brief = Vec::from_iter((0..11).map(|_| spawn(at(5)).unwrap()));
    assert_eq!(spawn(far()).unwrap_err().evidence.expired, []);
    tree.wait_until(5);
    let refusal = tree.span.record(&tree.root, &grant(2, 1), None).unwrap_err();
    assert!(
        refusal.evidence.expired == brief[..10] && refusal.detail.contains(brief[9].as_str()),
        "{refusal:?}"
    );
}
