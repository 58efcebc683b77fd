//! Authority as bits. No node holds a capability or a host that its root does not, so each has a
//! number within its tree, and the meet along a path is a few machine words.

use std::collections::BTreeSet;

use crate::limits::SET_ENTRIES;
use crate::order::{self, Breaches, Levels};
use crate::{Budgets, Code, Grant, Mandate};

type Bits = [u64; SET_ENTRIES.div_ceil(64)];

/// A root's `caps` and `allow`, in order.
#[derive(Debug)]
pub struct Scale([Vec<String>; 2]);

/// A grant on a [`Scale`], without what its root lacks.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Held {
    sets: [Bits; 2],
    pub(crate) levels: Levels,
}

/// Names are mostly so short that a call of `memcmp` costs more than comparing both their ends.
#[inline]
fn is_same(one: &str, other: &str) -> bool {
    fn ends<const N: usize>(text: &str) -> (Option<&[u8; N]>, Option<&[u8; N]>) {
        (text.as_bytes().first_chunk(), text.as_bytes().last_chunk())
    }
    match one.len() {
        length if length != other.len() => false,
        4..8 => ends::<4>(one) == ends(other),
        8..=16 => ends::<8>(one) == ends(other),
        _ => one == other,
    }
}

/// `set` as bits, and whether `names` has all of it.
fn measure(names: &[String], set: &BTreeSet<String>) -> (Bits, bool) {
    let (mut bits, mut is_within, mut from) = (Bits::default(), true, 0);
    for entry in set {
        // Both are in order, and a child mostly keeps its parent's entries.
        let rest = names.get(from..).unwrap_or_default();
        let Ok(skipped) = (if rest.first().is_some_and(|next| is_same(next, entry)) {
            Ok(0)
        } else {
            rest.binary_search(entry)
        }) else {
            is_within = false;
            continue;
        };
        let number = from + skipped;
        bits.get_mut(number / 64).into_iter().for_each(|word| *word |= 1 << (number % 64));
        from = number + 1;
    }
    (bits, is_within)
}

impl Scale {
    /// A root has been validated, so its sets are within their limit.
    pub fn of(root: &Mandate) -> Self {
        Self([&root.caps, &root.allow].map(|set| set.iter().take(SET_ENTRIES).cloned().collect()))
    }

    /// It is done once for each record.
    pub fn hold(&self, grant: &Grant) -> Held {
        let Self([caps, allow]) = self;
        Held {
            sets: [measure(caps, &grant.mandate.caps).0, measure(allow, &grant.mandate.allow).0],
            levels: Levels::of(grant),
        }
    }

    /// Whether a node that holds `parent` may give `child`, or else the code of the first row that fails.
    pub fn attenuates(&self, parent: Held, child: &Grant) -> Result<(), Code> {
        self.breaches(parent, child).into_iter().flatten().next().map_or(Ok(()), Err)
    }

    pub(crate) fn breaches(&self, parent: Held, child: &Grant) -> Breaches {
        let (Self([caps, allow]), [own_caps, own_allow]) = (self, parent.sets);
        let is_subset = |names: &[String], set, held: Bits| {
            let (asked, is_within) = measure(names, set);
            is_within && asked.iter().zip(held).all(|(asked, held)| asked & !held == 0)
        };
        let subsets = [
            is_subset(caps, &child.mandate.caps, own_caps),
            is_subset(allow, &child.mandate.allow, own_allow),
        ];
        order::rows(subsets, parent.levels, Levels::of(child))
    }

    /// As an answer or a record spells it.
    pub fn spell(
        &self,
        Held { sets: [own_caps, own_allow], levels }: Held,
        agent: String,
    ) -> Grant {
        let (Self([caps, allow]), Levels { cap, exp, depth, tier, budgets }) = (self, levels);
        let named = |names: &[String], bits: Bits| {
            let has = |number: usize| {
                bits.get(number / 64).is_some_and(|word| word >> (number % 64) & 1 == 1)
            };
            names
                .iter()
                .enumerate()
                .filter(|(number, _)| has(*number))
                .map(|(_, name)| name.clone())
                .collect()
        };
        let mandate = Mandate {
            caps: named(caps, own_caps),
            allow: named(allow, own_allow),
            cap,
            exp,
            depth,
            tier,
        };
        Grant { agent, mandate, budgets }
    }
}

impl Held {
    /// What both hold.
    #[must_use]
    #[inline]
    pub fn meet(mut self, other: Self) -> Self {
        let words = self.sets.as_flattened_mut().iter_mut().zip(other.sets.as_flattened());
        words.for_each(|(own, other)| *own &= other);
        Self { levels: self.levels.meet(other.levels), ..self }
    }

    /// An owner may change these after the record was made.
    pub(crate) fn with(self, budgets: Budgets) -> Self {
        Self { levels: Levels { budgets, ..self.levels }, ..self }
    }
}
