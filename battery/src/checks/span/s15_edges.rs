use hallmark_runner::{Concluded, Driver, Spec};
use proptest::option;
use serde_json::json;

use super::lab::OK;
use super::op::{Op, Root};
use super::plans::{Pick, Tree};
use super::terms::{Terms, budgets};
use super::{Lab, Trials, spec};
use crate::checks::product::Flow;
use crate::checks::product::rig::{Moment, timestamp};

pub const SPEC: Spec = spec(
    "S15",
    "exact edges",
    check,
    "A child's depth is exactly one less than its parent's. A spawn counts against a rate until the window's last second and not after, also under a root's own window and tree rate. `chain_verify` reports unchecked spawns on a node's path and beneath it, and no others.",
);

const TOO_FAST: &str = "SPAWN_RATE_EXCEEDED";

fn check(driver: &mut Driver) -> Concluded {
    let one_unchecked = Tree(vec![(Pick(0), true), (Pick(0), true), (Pick(1), false)]);
    Trials::new(driver)
        .generated(
            (0..9_u64, option::of(5..9_000_i64), 1..4_u64, Tree::any(1..=5)),
            |lab, (depth, window, rate, tree)| {
                depths(lab, *depth)?;
                edge_of_window(lab, *window, *rate, false)?;
                edge_of_window(lab, *window, *rate, true)?;
                flags(lab, tree)
            },
        )?
        .fixed(|lab| {
            [6, 0].into_iter().try_for_each(|depth| depths(lab, depth))?;
            edge_of_window(lab, None, 1, false)?;
            flags(lab, &one_unchecked)
        })?
        .conclude()
}

fn depths(lab: &mut Lab, depth: u64) -> Flow {
    let root = lab.root(&Terms { depth, ..Terms::usual() })?;
    for asked in depth.saturating_sub(3)..=depth + 1 {
        let code = match depth.checked_sub(asked) {
            _ if depth == 0 => "DEPTH_EXHAUSTED",
            None | Some(0) => "MANDATE_AMPLIFICATION_DEPTH",
            Some(1) => OK,
            Some(_) => "DEPTH_STEP_INVALID",
        };
        lab.check(root, &Terms { depth: asked, ..Terms::usual() })?.is(code)?;
    }
    Ok(())
}

/// The spawns are a second apart. Against a tree's rate, each is beneath the one before.
fn edge_of_window(lab: &mut Lab, window: Option<Moment>, rate: u64, is_the_trees: bool) -> Flow {
    let terms = Terms::usual().with(budgets(10, 40, if is_the_trees { 50 } else { rate }));
    let mut parent =
        lab.plant(Root { window, tree_rate: is_the_trees.then_some(rate), ..Root::of(&terms) })?;
    let edge = lab.model.now + window.unwrap_or(3_600);
    for _ in 0..rate {
        let child = lab.heir(parent)?;
        parent = if is_the_trees { child } else { parent };
        lab.clock(lab.model.now + 1)?;
    }
    lab.clock(edge - 1)?;
    lab.barren(parent, TOO_FAST)?.has(json!({"retry_at": timestamp(edge).to_string()}))?;
    lab.clock(edge)?;
    lab.heir(parent)?;
    lab.probe(parent)?.is(TOO_FAST).map(drop)
}

fn flags(lab: &mut Lab, tree: &Tree) -> Flow {
    tree.plant(lab)?.into_iter().try_for_each(|node| lab.step(Op::Verify(node)).map(drop))
}
