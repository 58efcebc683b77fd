//! Drawn chains and trees, which several checks start from.

use std::ops::RangeInclusive;

use proptest::collection::vec;
use proptest::prelude::*;

use super::Lab;
use super::op::{Label, UNKNOWN};
use super::terms::{Cut, Terms};
use crate::checks::product::Flow;

pub use crate::checks::product::trials::Pick;

impl Pick {
    pub fn node(self, nodes: &[Label]) -> Label {
        self.of(nodes).copied().unwrap_or(UNKNOWN)
    }
}

#[derive(Clone, Debug)]
pub struct Chain {
    pub root: Terms,
    pub cuts: Vec<Cut>,
}

impl Chain {
    pub fn any(links: RangeInclusive<usize>) -> impl Strategy<Value = Self> {
        (Terms::any(), vec(Cut::any(), links)).prop_map(|(root, cuts)| Self { root, cuts })
    }

    pub fn usual(links: usize) -> Self {
        Self { root: Terms::usual(), cuts: vec![Cut::default(); links] }
    }

    /// Its nodes, the root first, and its last.
    pub fn grow(&self, lab: &mut Lab) -> Flow<(Vec<Label>, Label)> {
        let mut last = lab.root(&self.root)?;
        let mut nodes = vec![last];
        for cut in &self.cuts {
            last = lab.descend(last, std::slice::from_ref(cut))?;
            nodes.push(last);
        }
        Ok((nodes, last))
    }
}

/// For each node after the root, its parent among the earlier ones and whether it is checked.
#[derive(Clone, Debug)]
pub struct Tree(pub Vec<(Pick, bool)>);

impl Tree {
    pub fn any(size: RangeInclusive<usize>) -> impl Strategy<Value = Self> {
        vec((Pick::any(), any::<bool>()), size).prop_map(Self)
    }

    /// Its nodes, `top` first. Each has all that its parent may give.
    pub fn grow(&self, lab: &mut Lab, top: Label) -> Flow<Vec<Label>> {
        let mut nodes = vec![top];
        for (pick, is_checked) in &self.0 {
            let parent = pick.node(&nodes);
            nodes.push(if *is_checked {
                lab.heir(parent)?
            } else {
                lab.record(parent, &lab.terms(parent).child(), None)?.made()?
            });
        }
        Ok(nodes)
    }

    /// The same beneath a new root with room for it.
    pub fn plant(&self, lab: &mut Lab) -> Flow<Vec<Label>> {
        let root = lab.root(&Terms { depth: 12, ..Terms::usual() })?;
        self.grow(lab, root)
    }
}
