//! What nodes were found to hold, kept for as long as nothing is committed to the store.
//!
//! Any commit outdates all of it, since an edit behind Span's back adds no record to look for.

use std::collections::HashMap;

use hallmark_evidence::Time;
use hallmark_evidence::journal::Revision;

use crate::{Effective, Id};

/// It is emptied when full, so memory does not grow with the ledger.
const MAX_BYTES: usize = 4 << 20;

/// About what a string costs beyond its text, and a holding beyond its strings.
const STRING_BYTES: usize = 64;
const HOLDING_BYTES: usize = 1 << 10;

/// An answer for any time: its status is the stored one, and never `Expired`.
pub struct Holding(pub Effective);

impl Holding {
    pub fn at(&self, now: Time) -> Effective {
        Effective { status: self.0.status.at(now, self.0.mandate.exp), ..self.0.clone() }
    }

    fn bytes(&self) -> usize {
        let Effective { mandate, path, .. } = &self.0;
        let entries = mandate.caps.iter().chain(&mandate.allow).map(String::as_str);
        let strings = entries.chain(path.iter().map(Id::as_str));
        HOLDING_BYTES + strings.map(|text| STRING_BYTES + text.len()).sum::<usize>()
    }
}

#[derive(Default)]
pub struct Holdings {
    revision: Option<Revision>,
    by_node: HashMap<Id, Holding>,
    bytes: usize,
}

impl Holdings {
    pub fn get(&self, revision: Revision, node: &Id) -> Option<&Holding> {
        self.by_node.get(node).filter(|_| self.revision == Some(revision))
    }

    /// `holding` was read at `revision` or after it.
    pub fn keep(&mut self, revision: Revision, node: &Id, holding: Holding) {
        let bytes = holding.bytes();
        if self.revision != Some(revision) || self.bytes + bytes > MAX_BYTES {
            self.by_node.clear();
            (self.revision, self.bytes) = (Some(revision), 0);
        }
        self.bytes += bytes;
        self.by_node.insert(node.clone(), holding);
    }
}

#[cfg(test)]
mod tests {
    use hallmark_evidence::Clock;
    use hallmark_evidence::journal::Journal;

    use super::*;
    use crate::{Budgets, Ledger, Mandate, Status};

    #[test]
    fn no_more_than_4_mib_are_kept_and_the_latest_always_is() {
        let directory = tempfile::tempdir().unwrap();
        let journal = Journal::<Ledger>::open(directory.path(), Clock::System).unwrap();
        let ((revision, exp), mut holdings) = (journal.revision().unwrap(), Holdings::default());
        let caps = ["a".repeat(32 << 10)].into();
        let effective = Effective {
            status: Status::Open,
            mandate: Mandate { caps, cap: 0, allow: [].into(), exp, depth: 0, tier: 0 },
            budgets_path_minimum: Budgets { max_children: 0, max_subtree: 0, spawn_rate: 0 },
            path: Vec::new(),
        };
        let kept = (0..400).map(|number| {
            let node = Id::from(number.to_string());
            holdings.keep(revision, &node, Holding(effective.clone()));
            assert!(holdings.get(revision, &node).is_some());
            holdings.by_node.len()
        });
        assert!((100..=128).contains(&kept.max().unwrap()));
    }
}
