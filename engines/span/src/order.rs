//! The order of attenuation: nine components, none of which may grow from parent to child.

use std::cmp::Ordering;

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use crate::{Budgets, Code, Grant, Refusal, Time};

/// One of the nine things that are compared.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "UPPERCASE")]
#[expect(
    missing_docs,
    reason = "each is the member of a mandate or of budgets that it is named for"
)]
pub enum Component {
    Caps,
    Cap,
    Allowlist,
    Expiry,
    Depth,
    Tier,
    #[serde(rename = "BUDGET:max_children")]
    MaxChildren,
    #[serde(rename = "BUDGET:max_subtree")]
    MaxSubtree,
    #[serde(rename = "BUDGET:spawn_rate")]
    SpawnRate,
}

/// One component of a parent and a child, side by side.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Row {
    /// What is compared.
    pub component: Component,
    /// The parent's value.
    pub parent: Value,
    /// The child's value.
    pub child: Value,
    verdict: Outcome,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "UPPERCASE")]
enum Outcome {
    Pass,
    Fail,
}

/// All nine rows, in the order in which they are judged.
pub type Comparison = [Row; 9];

impl Row {
    /// Whether the child's value is one that the parent may give.
    pub fn passes(&self) -> bool {
        self.verdict == Outcome::Pass
    }
}

impl Component {
    const ALL: [Self; 9] = [
        Self::Caps,
        Self::Cap,
        Self::Allowlist,
        Self::Expiry,
        Self::Depth,
        Self::Tier,
        Self::MaxChildren,
        Self::MaxSubtree,
        Self::SpawnRate,
    ];

    /// Its member's path in a grant, and its value there.
    fn of(self, Grant { mandate, budgets, .. }: &Grant) -> (&'static str, Value) {
        match self {
            Self::Caps => ("mandate.caps", json!(mandate.caps)),
            Self::Cap => ("mandate.cap", json!(mandate.cap)),
            Self::Allowlist => ("mandate.allow", json!(mandate.allow)),
            Self::Expiry => ("mandate.exp", json!(mandate.exp)),
            Self::Depth => ("mandate.depth", json!(mandate.depth)),
            Self::Tier => ("mandate.tier", json!(mandate.tier)),
            Self::MaxChildren => ("budgets.max_children", json!(budgets.max_children)),
            Self::MaxSubtree => ("budgets.max_subtree", json!(budgets.max_subtree)),
            Self::SpawnRate => ("budgets.spawn_rate", json!(budgets.spawn_rate)),
        }
    }

    /// What is wrong, and what would be accepted.
    fn advice(self, parent: &Grant, child: &Grant) -> String {
        let ((member, held), (_, asked)) = (self.of(parent), self.of(child));
        let (ours, theirs) = (&parent.mandate, &child.mandate);
        let extra: Vec<&String> = match self {
            Self::Caps => theirs.caps.difference(&ours.caps).collect(),
            Self::Allowlist => theirs.allow.difference(&ours.allow).collect(),
            Self::Depth if ours.depth == 0 => {
                return "the parent is at depth 0, and can have no children".into();
            }
            Self::Depth => {
                return format!(
                    "the child's {member} is {asked}, and must be {}, one less than the parent's",
                    ours.depth - 1
                );
            }
            _ => {
                return format!(
                    "the child's {member} is {asked}, and must be at most the parent's {held}"
                );
            }
        };
        format!(
            "the child's {member} must be a subset of the parent's, which lacks {}",
            json!(extra)
        )
    }
}

fn depth_breach(parent: u64, child: u64) -> Option<Code> {
    let Some(due) = parent.checked_sub(1) else { return Some(Code::DepthExhausted) };
    match child.cmp(&due) {
        Ordering::Greater => Some(Code::MandateAmplificationDepth),
        Ordering::Less => Some(Code::DepthStepInvalid),
        Ordering::Equal => None,
    }
}

/// For each component in order, the code of its breach.
pub(crate) type Breaches = [Option<Code>; 9];

/// The components that are no sets.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Levels {
    pub cap: u64,
    pub exp: Time,
    pub depth: u64,
    pub tier: u64,
    pub budgets: Budgets,
}

impl Levels {
    pub fn of(Grant { mandate, budgets, .. }: &Grant) -> Self {
        Self {
            cap: mandate.cap,
            exp: mandate.exp,
            depth: mandate.depth,
            tier: mandate.tier,
            budgets: *budgets,
        }
    }

    #[inline]
    pub fn meet(self, other: Self) -> Self {
        Self {
            cap: self.cap.min(other.cap),
            exp: self.exp.min(other.exp),
            depth: self.depth.min(other.depth),
            tier: self.tier.min(other.tier),
            budgets: self.budgets.meet(other.budgets),
        }
    }
}

/// `subsets` says of the child's `caps` and `allow` whether the parent has them all.
pub(crate) fn rows([caps, allow]: [bool; 2], ours: Levels, theirs: Levels) -> Breaches {
    let (held, asked, unless) =
        (ours.budgets, theirs.budgets, |holds: bool, code| (!holds).then_some(code));
    [
        unless(caps, Code::MandateAmplificationCaps),
        unless(theirs.cap <= ours.cap, Code::MandateAmplificationCap),
        unless(allow, Code::MandateAmplificationAllowlist),
        unless(theirs.exp <= ours.exp, Code::MandateAmplificationExpiry),
        depth_breach(ours.depth, theirs.depth),
        unless(theirs.tier <= ours.tier, Code::MandateAmplificationTier),
        unless(asked.max_children <= held.max_children, Code::MandateAmplificationBudget),
        unless(asked.max_subtree <= held.max_subtree, Code::MandateAmplificationBudget),
        unless(asked.spawn_rate <= held.spawn_rate, Code::MandateAmplificationBudget),
    ]
}

pub(crate) fn breaches(parent: &Grant, child: &Grant) -> Breaches {
    let (ours, theirs) = (&parent.mandate, &child.mandate);
    rows(
        [theirs.caps.is_subset(&ours.caps), theirs.allow.is_subset(&ours.allow)],
        Levels::of(parent),
        Levels::of(child),
    )
}

/// Whether `parent` may give `child`, or else the code of the first row that fails.
pub fn attenuates(parent: &Grant, child: &Grant) -> Result<(), Code> {
    breaches(parent, child).into_iter().flatten().next().map_or(Ok(()), Err)
}

/// The nine rows behind [`attenuates`].
pub fn compare(parent: &Grant, child: &Grant) -> Comparison {
    spelt(parent, child, breaches(parent, child))
}

fn spelt(parent: &Grant, child: &Grant, breaches: Breaches) -> Comparison {
    let mut breaches = breaches.into_iter();
    Component::ALL.map(|component| Row {
        component,
        parent: component.of(parent).1,
        child: component.of(child).1,
        verdict: breaches.next().flatten().map_or(Outcome::Pass, |_| Outcome::Fail),
    })
}

/// The comparison that came to `breaches`, in a refusal if there is one.
pub(crate) fn judge(
    parent: &Grant,
    child: &Grant,
    breaches: Breaches,
) -> Result<Comparison, Refusal> {
    let comparison = spelt(parent, child, breaches);
    let mut failed = Component::ALL
        .into_iter()
        .zip(breaches)
        .filter_map(|(component, code)| Some((component, code?)));
    match failed.next() {
        Some((component, code)) => Err(Refusal::new(code, component.advice(parent, child))
            .with(|evidence| evidence.component = Some(component))
            .compared(comparison)),
        None => Ok(comparison),
    }
}
