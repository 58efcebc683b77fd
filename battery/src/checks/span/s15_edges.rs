use proptest::option;

use super::prelude::*;

pub const SPEC: CheckSpec = spec(
    "S15",
    "exact edges",
    check,
    "A child's depth is exactly one less than its parent's. A spawn counts against a rate until the window's last second and not after, also under a root's own window and tree rate. `chain_verify` reports unchecked spawns on a node's path and beneath it, and no others.",
);

const TOO_FAST: &str = "SPAWN_RATE_EXCEEDED";

fn check(driver: &mut Driver) -> Concluded {
    let one_unchecked = Tree(vec![(Pick(0), true), (Pick(0), true), (Pick(1), false)]);
    let cases = (0..9_u64, option::of(5..9_000_i64), 1..4_u64, Tree::any(1..=5));
    Scenarios::new(driver)
        .generated(cases, |tester, (depth, window, rate, tree)| {
            depths(tester, *depth)?;
            edge_of_window(tester, *window, *rate, false)?;
            edge_of_window(tester, *window, *rate, true)?;
            flags(tester, tree)
        })?
        .fixed(|tester| {
            [6, 0].into_iter().try_for_each(|depth| depths(tester, depth))?;
            edge_of_window(tester, None, 1, false)?;
            flags(tester, &one_unchecked)
        })?
        .conclude()
}

fn depths(tester: &mut Tester, depth: u64) -> ScenarioResult {
    let root = tester.root(&Terms { depth, ..Terms::usual() })?;
    for asked in depth.saturating_sub(3)..=depth + 1 {
        let code = match depth.checked_sub(asked) {
            _ if depth == 0 => "DEPTH_EXHAUSTED",
            None | Some(0) => "MANDATE_AMPLIFICATION_DEPTH",
            Some(1) => OK,
            Some(_) => "DEPTH_STEP_INVALID",
        };
        tester.check(root, &Terms { depth: asked, ..Terms::usual() })?.is(code)?;
    }
    Ok(())
}

/// The spawns are a second apart. Against a tree's rate, each is beneath the one before.
fn edge_of_window(
    tester: &mut Tester,
    window: Option<Moment>,
    rate: u64,
    is_the_trees: bool,
) -> ScenarioResult {
    let terms = Terms::usual().with(budgets(10, 40, if is_the_trees { 50 } else { rate }));
    let tree_rate = is_the_trees.then_some(rate);
    let mut parent = tester.register_new(Root { window, tree_rate, ..Root::of(&terms) })?;
    let edge = tester.model.now + window.unwrap_or(3_600);
    for _ in 0..rate {
        let child = tester.spawn_widest(parent)?;
        parent = if is_the_trees { child } else { parent };
        tester.clock(tester.model.now + 1)?;
    }
    tester.clock(edge - 1)?;
    tester.cannot_spawn(parent, TOO_FAST)?.has(json!({"retry_at": timestamp(edge).to_string()}))?;
    tester.clock(edge)?;
    tester.spawn_widest(parent)?;
    tester.check_widest(parent)?.is(TOO_FAST).map(drop)
}

fn flags(tester: &mut Tester, tree: &Tree) -> ScenarioResult {
    tree.grow_under_new_root(tester)?
        .into_iter()
        .try_for_each(|node| tester.step(Op::Verify(node)).map(drop))
}
