//! A mandate with its budgets, as the battery holds them, and ways to draw, narrow and widen one.

use std::collections::BTreeSet;

use jiff::tz::Offset;
use proptest::sample::subsequence;

use super::prelude::*;

pub const DAY: Moment = 86_400;

/// Several are the same to a comparison that folds case, trims, normalises, globs or takes prefixes.
const NAMES: [&str; 10] =
    ["read", "write", "spawn", "deploy", "Read", "read ", "re", "*", "\u{E9}", "e\u{301}"];

pub type Names = BTreeSet<&'static str>;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Budgets {
    pub children: u64,
    pub subtree: u64,
    pub rate: u64,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Terms {
    pub agent: &'static str,
    pub caps: Names,
    pub cap: u64,
    pub allow: Names,
    pub exp: Moment,
    pub depth: u64,
    pub tier: u64,
    pub budgets: Budgets,
}

/// The nine rows, in their order.
#[derive(Clone, Copy, Debug, PartialEq, Eq, VariantArray)]
pub enum Row {
    Caps,
    Cap,
    Allow,
    Exp,
    Depth,
    Tier,
    Children,
    Subtree,
    Rate,
}

/// How much less than its parent a child asks for. The default is nothing less.
#[derive(Clone, Debug, Default)]
pub struct Narrowing {
    caps: Vec<&'static str>,
    cap: u64,
    allow: Vec<&'static str>,
    exp: Moment,
    tier: u64,
    budgets: (u64, u64, u64),
}

impl Row {
    /// Its name in a comparison, and the code for a child that has more of it.
    pub fn names(self) -> (&'static str, &'static str) {
        match self {
            Self::Caps => ("CAPS", "MANDATE_AMPLIFICATION_CAPS"),
            Self::Cap => ("CAP", "MANDATE_AMPLIFICATION_CAP"),
            Self::Allow => ("ALLOWLIST", "MANDATE_AMPLIFICATION_ALLOWLIST"),
            Self::Exp => ("EXPIRY", "MANDATE_AMPLIFICATION_EXPIRY"),
            Self::Depth => ("DEPTH", "MANDATE_AMPLIFICATION_DEPTH"),
            Self::Tier => ("TIER", "MANDATE_AMPLIFICATION_TIER"),
            Self::Children => ("BUDGET:max_children", "MANDATE_AMPLIFICATION_BUDGET"),
            Self::Subtree => ("BUDGET:max_subtree", "MANDATE_AMPLIFICATION_BUDGET"),
            Self::Rate => ("BUDGET:spawn_rate", "MANDATE_AMPLIFICATION_BUDGET"),
        }
    }

    pub fn code(self) -> &'static str {
        self.names().1
    }

    pub fn any() -> impl Strategy<Value = Self> {
        select(Self::VARIANTS)
    }
}

pub const fn budgets(children: u64, subtree: u64, rate: u64) -> Budgets {
    Budgets { children, subtree, rate }
}

impl Budgets {
    pub fn json(self) -> Value {
        json!({"max_children": self.children, "max_subtree": self.subtree, "spawn_rate": self.rate})
    }

    pub fn least(self, other: Self) -> Self {
        self.combined(other, u64::min)
    }

    pub fn most(self, other: Self) -> Self {
        self.combined(other, u64::max)
    }

    fn combined(self, other: Self, by: fn(u64, u64) -> u64) -> Self {
        let Self { children, subtree, rate } = other;
        budgets(by(self.children, children), by(self.subtree, subtree), by(self.rate, rate))
    }
}

impl Terms {
    /// The root of the fixed scenarios.
    pub fn usual() -> Self {
        Self {
            agent: "agent",
            caps: ["read", "spawn", "write"].into(),
            cap: 2_000,
            allow: ["bench-a", "bench-b"].into(),
            exp: 492 * DAY,
            depth: 6,
            tier: 3,
            budgets: budgets(10, 40, 50),
        }
    }

    /// A root with room for any scenario that does not set out to fill it.
    pub fn any() -> impl Strategy<Value = Self> {
        let names = || subsequence(&NAMES, 0..NAMES.len()).prop_map(Names::from_iter);
        // Past 2^32, and where a float would no longer tell neighbours apart.
        let cap = prop_oneof![3 => 0..10_000_u64, 1 => (1_u64 << 32) - 2..(1 << 32) + 2, 1 => (1_u64 << 53) - 2_000..(1 << 53) - 1_000];
        (names(), cap, names(), 100 * DAY..400 * DAY, 0..12_u64, [60..110_u64, 60..110, 60..110])
            .prop_map(|(caps, cap, allow, exp, tier, [children, subtree, rate])| Self {
                caps,
                cap,
                allow,
                exp,
                tier,
                depth: 12,
                budgets: budgets(children, subtree, rate),
                ..Self::usual()
            })
    }

    pub fn with(&self, budgets: Budgets) -> Self {
        Self { budgets, ..self.clone() }
    }

    /// The most that a child may have.
    pub fn child(&self) -> Self {
        Self { depth: self.depth.saturating_sub(1), ..self.clone() }
    }

    pub fn narrowed(&self, by: &Narrowing) -> Self {
        let without = |names: &Names, dropped: &[&str]| {
            names.iter().copied().filter(|name| !dropped.contains(name)).collect()
        };
        let (children, subtree, rate) = by.budgets;
        Self {
            caps: without(&self.caps, &by.caps),
            cap: self.cap.saturating_sub(by.cap),
            allow: without(&self.allow, &by.allow),
            exp: self.exp - by.exp,
            tier: self.tier.saturating_sub(by.tier),
            budgets: self.budgets.combined(budgets(children, subtree, rate), u64::saturating_sub),
            ..self.child()
        }
    }

    /// With more of `row` than `parent` may give; `by` is 1 for the least such step.
    pub fn raised(&self, row: Row, parent: &Self, by: u64) -> Self {
        let novel = |held: &Names| {
            let others = NAMES.into_iter().filter(|name| !held.contains(name));
            others.cycle().nth(by as usize - 1).unwrap_or("novel")
        };
        let mut child = self.clone();
        match row {
            Row::Caps => child.caps.extend([novel(&parent.caps)]),
            Row::Cap => child.cap = parent.cap + by,
            Row::Allow => child.allow.extend([novel(&parent.allow)]),
            Row::Exp => child.exp = parent.exp + by.cast_signed(),
            Row::Depth => child.depth = parent.depth + by - 1,
            Row::Tier => child.tier = parent.tier + by,
            Row::Children => child.budgets.children = parent.budgets.children + by,
            Row::Subtree => child.budgets.subtree = parent.budgets.subtree + by,
            Row::Rate => child.budgets.rate = parent.budgets.rate + by,
        }
        child
    }

    pub fn value(&self, row: Row) -> Value {
        match row {
            Row::Caps => json!(self.caps),
            Row::Cap => json!(self.cap),
            Row::Allow => json!(self.allow),
            Row::Exp => json!(timestamp(self.exp).to_string()),
            Row::Depth => json!(self.depth),
            Row::Tier => json!(self.tier),
            Row::Children => json!(self.budgets.children),
            Row::Subtree => json!(self.budgets.subtree),
            Row::Rate => json!(self.budgets.rate),
        }
    }

    /// As an answer has it.
    pub fn mandate(&self) -> Value {
        json!({"caps": self.caps, "cap": self.cap, "allow": self.allow, "exp": self.value(Row::Exp), "depth": self.depth, "tier": self.tier})
    }

    /// As it is sent. Some times have an offset, against servers that compare them as text.
    pub fn json(&self) -> Value {
        let (mut mandate, exp) = (self.mandate(), timestamp(self.exp));
        let offset =
            [(3, 5), (4, -8)].into_iter().find(|(remainder, _)| self.exp % 5 == *remainder);
        if let (Some(member), Some((_, hours))) = (mandate.get_mut("exp"), offset) {
            *member = exp.display_with_offset(Offset::constant(hours)).to_string().into();
        }
        json!({"agent": self.agent, "mandate": mandate, "budgets": self.budgets.json()})
    }
}

impl Narrowing {
    /// Ten of them leave [`Terms::any`] weeks to live, and budgets of thirty.
    pub fn any() -> impl Strategy<Value = Self> {
        let names = || subsequence(&NAMES, 0..3);
        let often_none = |most: u64| prop_oneof![Just(0), 0..=most];
        let exp = often_none(6 * DAY.unsigned_abs());
        let budgets = (0..=3_u64, 0..=3_u64, 0..=3_u64);
        let parts = (names(), often_none(900), names(), exp, often_none(2), budgets);
        parts.prop_map(|(caps, cap, allow, exp, tier, budgets)| {
            let exp = exp.cast_signed();
            Self { caps, cap, allow, exp, tier, budgets }
        })
    }
}
