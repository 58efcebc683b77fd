//! For tests: the wrong code of the planted faults that does not fit on the line of its site.

use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use crate::engine::Access;
use crate::index::Node;
use crate::{Code, Grant, Id, Refusal, Span};

static HAS_JUDGED: AtomicBool = AtomicBool::new(false);

/// Whether `parent` has all of `child`'s capabilities, in some case of their letters.
pub fn has_in_any_case(parent: &Grant, child: &Grant) -> bool {
    let has = |cap: &String| parent.mandate.caps.iter().any(|own| own.eq_ignore_ascii_case(cap));
    child.mandate.caps.iter().all(has)
}

pub fn with_caps_of(other: &Grant, grant: &Grant) -> Grant {
    let mut grant = grant.clone();
    grant.mandate.caps.clone_from(&other.mandate.caps);
    grant
}

pub fn with_depth_of(other: &Grant, mut grant: Grant) -> Grant {
    grant.mandate.depth = other.mandate.depth;
    grant
}

/// As much of a change to `node`'s two counts as takes neither below zero.
pub fn clamped((children, descendants): (i64, i64), node: &Node) -> (i64, i64) {
    let least = |count: u64| -count.cast_signed();
    (children.max(least(node.open_children)), descendants.max(least(node.open_descendants)))
}

/// Judges a spawn, and lets go of the lock before it is recorded.
pub fn prejudge(
    span: &mut Span,
    parent: &Id,
    child: &Grant,
    check: Option<&Id>,
) -> Result<(), Refusal> {
    // This refusal rolls the spawn back, and gets no receipt.
    let undo = Refusal::new(Code::StoreUnavailable, "");
    let tried = span.call("spawn_record", Access::Write, |view| {
        view.spawn(parent, child, check).and(Err(undo.clone()))
    });
    tried.or_else(|refusal| if refusal == undo { Ok(()) } else { Err(refusal) })?;
    std::thread::sleep(std::time::Duration::from_millis(20));
    HAS_JUDGED.store(true, Relaxed);
    Ok(())
}

/// True once after each [`prejudge`].
pub fn was_prejudged() -> bool {
    HAS_JUDGED.swap(false, Relaxed)
}
