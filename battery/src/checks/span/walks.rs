//! Random walks over all eleven verbs and the clock, drawn from the model's state so that they
//! keep running into its limits.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use proptest::option::weighted;
use proptest_state_machine::ReferenceStateMachine;

use super::prelude::*;

/// The steps, and a count of those that were reached, which guides shrinking.
pub type Walk = (Model, Vec<Op>, Option<Arc<AtomicUsize>>);

pub struct Machine;

pub fn any() -> impl Strategy<Value = Walk> {
    Machine::sequential_strategy(30..110)
}

pub fn take(tester: &mut Tester, (_, ops, reached): &Walk) -> ScenarioResult {
    for (index, op) in ops.iter().enumerate() {
        reached.iter().for_each(|reached| reached.store(index + 1, Ordering::Relaxed));
        tester.step(op.clone())?;
    }
    // A count that has gone wrong may not have shown in any answer yet.
    if tester.model.scope.is_some() {
        tester.step(Op::Confine(None))?;
    }
    let nodes: Vec<Label> = tester.model.nodes.iter().map(|node| node.label).collect();
    nodes.into_iter().try_for_each(|node| {
        tester.step(Op::Subtree(node)).and_then(|_| tester.check_widest(node)).map(drop)
    })
}

impl ReferenceStateMachine for Machine {
    type State = Model;
    type Transition = Op;

    fn init_state() -> BoxedStrategy<Model> {
        Just(Model::default()).boxed()
    }

    fn apply(mut model: Model, op: &Op) -> Model {
        model.apply(op).ok();
        model
    }

    fn transitions(model: &Model) -> BoxedStrategy<Op> {
        let is_live = model.nodes.iter().any(|node| model.is_usable(node.label));
        let (node, any_node) = (|| node(model), || any_node(model));
        let confine =
            weighted(if model.scope.is_some() { 0.1 } else { 0.9 }, node()).prop_map(Op::Confine);
        prop_oneof![
            1 => Just(Op::View),
            2 => node().prop_map(Op::Ancestry),
            3 => any_node().prop_map(Op::Effective),
            3 => any_node().prop_map(Op::Verify),
            2 => any_node().prop_map(Op::Present),
            3 => node().prop_map(Op::Subtree),
            9 => any_node().prop_map(Op::Close),
            32 => propose(model),
            if model.checks.iter().all(|(check, ..)| model.is_consumed(*check)) { 3 } else { 18 } => record_a_check(model),
            7 => clock(model),
            if is_live || model.scope.is_some() { 3 } else { 300 } => register(model),
            4 => (any_node(), approval()).prop_map(|(node, approval)| Op::Revoke(node, approval)),
            5 => (node(), small_budgets(0), approval()).prop_map(|(node, budgets, approval)| Op::SetBudgets(node, budgets, approval)),
            match model.scope { None => 1, Some(_) if is_live => 10, Some(_) => 100 } => confine,
        ]
        .boxed()
    }
}

/// Mostly one that could spawn.
fn node(model: &Model) -> impl Strategy<Value = Label> + use<> {
    let all = model.nodes.iter().map(|node| node.label);
    let open: Vec<Label> = all.clone().filter(|label| model.is_usable(*label)).collect();
    select([open.repeat(12), all.collect(), vec![UNKNOWN]].concat())
}

/// Whatever its status, and seldom a root, whose revocation would leave nothing to walk on.
fn any_node(model: &Model) -> impl Strategy<Value = Label> + use<> {
    let weight = |node: &Node| if node.parent.is_some() { 8 } else { 1 };
    let weighted = model.nodes.iter().flat_map(|node| vec![node.label; weight(node)]);
    select(weighted.chain([UNKNOWN]).collect::<Vec<Label>>())
}

fn small_budgets(least: u64) -> impl Strategy<Value = Budgets> {
    (least..6, least..12, least..8)
        .prop_map(|(children, subtree, rate)| budgets(children, subtree, rate))
}

fn register(model: &Model) -> BoxedStrategy<Op> {
    let (label, now) = (model.last_label + 1, model.now);
    let life = prop_oneof![Just(90 * DAY), 3_000..20_000_i64];
    let terms = (Terms::any(), small_budgets(2), 2..6_u64, life).prop_map(
        move |(terms, budgets, depth, life)| Terms { budgets, depth, exp: now + life, ..terms },
    );
    let rates = (weighted(0.3, 1..200_i64), weighted(0.3, 0..7_u64));
    let flaw = weighted(0.15, select(RootFlaw::VARIANTS));
    let signing = (select(&[Key::Owner, Key::Peer]), 0..12_u32, prop::bool::ANY, flaw);
    (terms, rates, signing)
        .prop_map(move |(terms, (window, tree_rate), (owner, number, is_bound, flaw))| {
            Op::Register(label, Root { terms, owner, number, window, tree_rate, is_bound, flaw })
        })
        .boxed()
}

/// A check, or a record without one.
fn propose(model: &Model) -> BoxedStrategy<Op> {
    let (label, state) = (model.last_label + 1, model.clone());
    let wrong = (weighted(0.12, Row::any()), prop::bool::weighted(0.03));
    (node(model), weighted(0.3, Narrowing::any()), wrong, prop::bool::ANY)
        .prop_map(move |(parent, narrowing, (raised, skips_a_level), is_record)| {
            let held = state.effective(parent);
            let mut child = held.narrowed(&narrowing.unwrap_or_default());
            // A child that is born expired would end too many walks early.
            child.exp = child.exp.max(held.exp.min(state.now + 2_000));
            child.depth = child.depth.saturating_sub(skips_a_level.into());
            let child = raised.map_or(child.clone(), |row| child.raised(row, &held, 1));
            if is_record {
                Op::Record { label, parent, child, check: None }
            } else {
                Op::Check { label, parent, child }
            }
        })
        .boxed()
}

fn record_a_check(model: &Model) -> BoxedStrategy<Op> {
    if model.checks.is_empty() {
        return propose(model);
    }
    let label = model.last_label + 1;
    let unused = model.checks.iter().rev().filter(|(check, ..)| !model.is_consumed(*check)).take(4);
    let recent: Vec<(Label, Label, Terms)> =
        unused.flat_map(|check| [check; 5]).chain(model.checks.last()).cloned().collect();
    let (is_renamed, is_unknown) = (prop::bool::weighted(0.07), prop::bool::weighted(0.03));
    (select(recent), weighted(0.07, node(model)), is_renamed, is_unknown)
        .prop_map(move |((check, parent, child), other_parent, is_renamed, is_unknown)| {
            Op::Record {
                label,
                parent: other_parent.unwrap_or(parent),
                child: if is_renamed { Terms { agent: "another", ..child } } else { child },
                check: Some(if is_unknown { UNKNOWN } else { check }),
            }
        })
        .boxed()
}

/// To the second before one of the next few limits, or to the limit itself.
fn clock(model: &Model) -> BoxedStrategy<Op> {
    let limits =
        |node: &Node| [node.spawned_at + node.root.window.unwrap_or(3_600), node.terms.exp];
    let edges = model.nodes.iter().flat_map(limits).flat_map(|limit| [limit - 1, limit]);
    let soon = model.now + 1..model.now + DAY;
    let mut moments: Vec<Moment> = edges.filter(|moment| soon.contains(moment)).collect();
    moments.push(model.now + 30);
    moments.sort_unstable();
    moments.dedup();
    moments.truncate(5);
    select(moments).prop_map(Op::Clock).boxed()
}

/// Few nonces, so that approvals are replayed.
fn approval() -> impl Strategy<Value = Approval> {
    (0..2_u32, weighted(0.25, select(ApprovalFlaw::VARIANTS)))
        .prop_map(|(nonce, flaw)| Approval { nonce, flaw })
}
