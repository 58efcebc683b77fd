//! Whether a spawn, or new budgets, may be: pure functions of a path, a request and the time.

use hallmark_evidence::{Time, fault};

use crate::index::Node;
use crate::walk::{Path, Step};
use crate::{Budget, Budgets, Code, Comparison, Grant, Refusal, Status, order};

/// For each rate that applies, the time of the spawn that must age out for there to be room: with
/// a rate of n, the nth latest. `None` if there have been fewer.
pub struct Oldest {
    pub of_parent: Option<Time>,
    pub of_tree: Option<Time>,
}

pub fn standing(parent: &Path, now: Time) -> Result<(), Refusal> {
    let (code, why) = match parent.status(now) {
        Status::Open => return Ok(()),
        Status::Revoked => (Code::ParentMandateRevoked, "was revoked by its owner".to_owned()),
        Status::Closed => (Code::ParentClosed, "is closed".to_owned()),
        Status::Expired => {
            (Code::ParentMandateExpired, format!("expired at {}", parent.effective.mandate.exp))
        }
    };
    Err(Refusal::new(code, format!("the parent {why}; only an open node can spawn")))
}

pub fn spawn(
    parent: &Path,
    child: &Grant,
    oldest: &Oldest,
    now: Time,
) -> Result<Comparison, Refusal> {
    standing(parent, now)?;
    child.validate("$.child")?;
    let matching = parent.root.matching();
    order::judge(&parent.effective, child, matching)?;
    let comparison = order::rows(&parent.effective, child, matching);
    fault!(JudgesBeforeItLocks if crate::faults::was_prejudged() => return Ok(comparison));
    match slots(parent).and_then(|()| rates(parent, oldest, now)) {
        Ok(()) => Ok(comparison),
        Err(refusal) => Err(refusal.compared(comparison)),
    }
}

fn slots(parent: &Path) -> Result<(), Refusal> {
    let own = &parent.last.node;
    has_room(own, Budget::Direct, own.open_children, parent.effective.budgets.max_children)?;
    for Step { node, budgets, .. } in parent.upwards() {
        let open = node.open_descendants;
        fault!(CountsOnlyDirectChildren => let open = node.open_children);
        fault!(AsksOnlyTheParentAndTheRoot if ![own.seq, own.root_seq].contains(&node.seq) =>
            continue);
        has_room(node, Budget::Subtree, open, budgets.max_subtree)?;
    }
    Ok(())
}

fn has_room(node: &Node, budget: Budget, open: u64, limit: u64) -> Result<(), Refusal> {
    if open < limit || fault!(AllowsOneSlotTooMany if open == limit) {
        return Ok(());
    }
    let (kin, name) = match budget {
        Budget::Direct => ("children", "max_children"),
        Budget::Subtree => ("descendants", "max_subtree"),
    };
    let remedy = if limit == 0 { "" } else { "; spawn_close frees a slot" };
    let detail = format!("{} has {open} open {kin}, and its {name} is {limit}{remedy}", node.id);
    Err(Refusal::new(Code::SpawnBudgetExhausted, detail)
        .naming(&node.id)
        .with(|evidence| evidence.budget = Some(budget)))
}

pub fn is_in_window(spawned_at: Time, window: u64, now: Time) -> bool {
    fault!(KeepsTheWindowASecondTooLong if now == spawned_at.plus_seconds(window) => return true);
    now < spawned_at.plus_seconds(window)
}

fn rates(parent: &Path, oldest: &Oldest, now: Time) -> Result<(), Refusal> {
    let (root, window, own_rate) =
        (&parent.root, parent.root.window(), parent.effective.budgets.spawn_rate);
    let rates = [
        (Budget::Subtree, parent.top(), root.max_subtree_rate, oldest.of_tree, "max_subtree_rate"),
        (Budget::Direct, &parent.last, Some(own_rate), oldest.of_parent, "spawn_rate"),
    ];
    let binding = rates.into_iter().filter_map(|(budget, step, limit, oldest, name)| {
        let retry_at = match limit? {
            0 => None,
            _ => Some(oldest.filter(|at| is_in_window(*at, window, now))?.plus_seconds(window)),
        };
        Some((retry_at, budget, &step.node.id, limit?, name))
    });
    // Of two, the one that binds longer, so that a retry at that time is not refused again.
    let longest = binding.max_by_key(|(retry_at, ..)| (retry_at.is_none(), *retry_at));
    let Some((retry_at, budget, node, limit, name)) = longest else { return Ok(()) };
    let remedy = retry_at.map(|at| format!("; there is room again at {at}")).unwrap_or_default();
    let detail = format!("{node} has used up its {name} of {limit} in {window} s{remedy}");
    Err(Refusal::new(Code::SpawnRateExceeded, detail).naming(node).with(|evidence| {
        (evidence.budget, evidence.retry_at) = (Some(budget), retry_at);
    }))
}

/// A node may have what its parent has now, and a root what its owner signed.
pub fn new_budgets(node: &Path, asked: Budgets) -> Result<(), Refusal> {
    let parents = node.above.iter().map(|step| step.budgets).reduce(Budgets::meet);
    let (ceiling, whose) =
        parents.map_or((node.root.budgets, "its artifact's"), |budgets| (budgets, "its parent's"));
    asked.named().into_iter().zip(ceiling.named()).try_for_each(|((name, asked), (_, limit))| {
        Code::MandateAmplificationBudget.unless(asked <= limit, || {
            format!("the node's {name} would be {asked}, and must be at most {whose} {limit}")
        })
    })
}
