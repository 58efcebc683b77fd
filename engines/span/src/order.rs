//! The order of attenuation: nine components, none of which may grow from parent to child.

use std::cmp::Ordering;

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use crate::{Code, Grant, Refusal};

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

    fn breach(self, parent: &Grant, child: &Grant) -> Option<Code> {
        let (ours, theirs) = (&parent.mandate, &child.mandate);
        let (held, asked) = (parent.budgets, child.budgets);
        let (holds, code) = match self {
            Self::Caps => (theirs.caps.is_subset(&ours.caps), Code::MandateAmplificationCaps),
            Self::Cap => (theirs.cap <= ours.cap, Code::MandateAmplificationCap),
            Self::Allowlist => {
                (theirs.allow.is_subset(&ours.allow), Code::MandateAmplificationAllowlist)
            }
            Self::Expiry => (theirs.exp <= ours.exp, Code::MandateAmplificationExpiry),
            Self::Depth => return depth_breach(ours.depth, theirs.depth),
            Self::Tier => (theirs.tier <= ours.tier, Code::MandateAmplificationTier),
            Self::MaxChildren => {
                (asked.max_children <= held.max_children, Code::MandateAmplificationBudget)
            }
            Self::MaxSubtree => {
                (asked.max_subtree <= held.max_subtree, Code::MandateAmplificationBudget)
            }
            Self::SpawnRate => {
                (asked.spawn_rate <= held.spawn_rate, Code::MandateAmplificationBudget)
            }
        };
        (!holds).then_some(code)
    }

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

pub(crate) fn breaches<'a>(
    parent: &'a Grant,
    child: &'a Grant,
) -> impl Iterator<Item = (Component, Code)> + 'a {
    Component::ALL
        .into_iter()
        .filter_map(|component| Some((component, component.breach(parent, child)?)))
}

/// Whether `parent` may give `child`, or else the code of the first row that fails.
pub fn attenuates(parent: &Grant, child: &Grant) -> Result<(), Code> {
    breaches(parent, child).next().map_or(Ok(()), |(_, code)| Err(code))
}

/// The nine rows behind [`attenuates`].
pub fn compare(parent: &Grant, child: &Grant) -> Comparison {
    Component::ALL.map(|component| Row {
        component,
        parent: component.of(parent).1,
        child: component.of(child).1,
        verdict: component.breach(parent, child).map_or(Outcome::Pass, |_| Outcome::Fail),
    })
}

/// The comparison, in a refusal if a row fails.
pub(crate) fn judge(parent: &Grant, child: &Grant) -> Result<Comparison, Refusal> {
    let comparison = compare(parent, child);
    match breaches(parent, child).next() {
        Some((component, code)) => Err(Refusal::new(code, component.advice(parent, child))
            .with(|evidence| evidence.component = Some(component))
            .compared(comparison)),
        None => Ok(comparison),
    }
}
