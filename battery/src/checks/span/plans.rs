//! Drawn chains and trees, which several checks start from.

use std::ops::RangeInclusive;

use super::prelude::*;

impl Pick {
    pub fn node(self, nodes: &[Label]) -> Label {
        self.of(nodes).copied().unwrap_or(UNKNOWN)
    }
}

#[derive(Clone, Debug)]
pub struct Chain {
    pub root: Terms,
    pub narrowings: Vec<Narrowing>,
}

impl Chain {
    pub fn any(links: RangeInclusive<usize>) -> impl Strategy<Value = Self> {
        (Terms::any(), vec(Narrowing::any(), links))
            .prop_map(|(root, narrowings)| Self { root, narrowings })
    }

    pub fn usual(links: usize) -> Self {
        Self { root: Terms::usual(), narrowings: vec![Narrowing::default(); links] }
    }

    /// Its nodes, the root first, and its last.
    pub fn grow(&self, tester: &mut Tester) -> ScenarioResult<(Vec<Label>, Label)> {
        let mut last = tester.root(&self.root)?;
        let mut nodes = vec![last];
        for narrowing in &self.narrowings {
            last = tester.spawn(last, &tester.terms(last).narrowed(narrowing))?;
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
    pub fn grow(&self, tester: &mut Tester, top: Label) -> ScenarioResult<Vec<Label>> {
        let mut nodes = vec![top];
        for (pick, is_checked) in &self.0 {
            let parent = pick.node(&nodes);
            nodes.push(if *is_checked {
                tester.spawn_widest(parent)?
            } else {
                tester.record_widest(parent, None)?.made()?
            });
        }
        Ok(nodes)
    }

    /// The same beneath a new root with room for it.
    pub fn grow_under_new_root(&self, tester: &mut Tester) -> ScenarioResult<Vec<Label>> {
        let root = tester.root(&Terms { depth: 12, ..Terms::usual() })?;
        self.grow(tester, root)
    }
}
