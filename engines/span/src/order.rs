//! The order of attenuation: nine components, none of which may grow from parent to child.

use std::cmp::Ordering;

use hallmark_evidence::fault;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use crate::matching::Matching;
use crate::{Code, Grant, Refusal};

/// One of the nine things that are compared.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "UPPERCASE")]
#[expect(missing_docs, reason = "each is named for a member of a mandate or of budgets")]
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
    fn advice(self, parent: &Grant, child: &Grant, matching: Matching) -> String {
        let ((member, held), (_, asked)) = (self.of(parent), self.of(child));
        let (ours, theirs) = (&parent.mandate, &child.mandate);
        let lacking = |extra: Vec<&String>| {
            format!("must be a subset of the parent's, which lacks {}", json!(extra))
        };
        let problem = match (self, ours.depth.checked_sub(1)) {
            (Self::Caps, _) => lacking(matching.excess(&ours.caps, &theirs.caps).collect()),
            (Self::Allowlist, _) => lacking(matching.excess(&ours.allow, &theirs.allow).collect()),
            (Self::Depth, None) => {
                return "the parent is at depth 0, and can have no children".into();
            }
            (Self::Depth, Some(due)) => {
                format!("is {asked}, and must be {due}, one less than the parent's")
            }
            _ => format!("is {asked}, and must be at most the parent's {held}"),
        };
        format!("the child's {member} {problem}")
    }
}

fn depth_breach(parent: u64, child: u64) -> Option<Code> {
    let Some(due) = parent.checked_sub(1) else { return Some(Code::DepthExhausted) };
    fault!(LetsDepthSkipAStep if child < due => return None);
    match child.cmp(&due) {
        Ordering::Greater => Some(Code::MandateAmplificationDepth),
        Ordering::Less => Some(Code::DepthStepInvalid),
        Ordering::Equal => None,
    }
}

/// For each component in order, the code of its breach.
pub(crate) fn breaches(parent: &Grant, child: &Grant, matching: Matching) -> [Option<Code>; 9] {
    let (ours, theirs) = (&parent.mandate, &child.mandate);
    let (held, asked) = (parent.budgets, child.budgets);
    let unless = |holds: bool, code| (!holds).then_some(code);
    let covers = |held, asked| matching.excess(held, asked).next().is_none();
    let has_caps = covers(&ours.caps, &theirs.caps);
    fault!(FoldsTheCaseOfCaps => let has_caps = crate::faults::has_in_any_case(parent, child));
    [
        unless(has_caps, Code::MandateAmplificationCaps),
        unless(theirs.cap <= ours.cap, Code::MandateAmplificationCap),
        unless(covers(&ours.allow, &theirs.allow), Code::MandateAmplificationAllowlist),
        unless(theirs.exp <= ours.exp, Code::MandateAmplificationExpiry),
        depth_breach(ours.depth, theirs.depth),
        unless(theirs.tier <= ours.tier, Code::MandateAmplificationTier),
        unless(asked.max_children <= held.max_children, Code::MandateAmplificationBudget),
        unless(asked.max_subtree <= held.max_subtree, Code::MandateAmplificationBudget),
        unless(asked.spawn_rate <= held.spawn_rate, Code::MandateAmplificationBudget),
    ]
}

/// Whether `parent` may give `child`, or else the code of the first row that fails.
pub fn attenuates(parent: &Grant, child: &Grant) -> Result<(), Code> {
    breaches(parent, child, Matching::Exact).into_iter().flatten().next().map_or(Ok(()), Err)
}

/// The nine rows behind [`attenuates`].
pub fn compare(parent: &Grant, child: &Grant) -> Comparison {
    rows(parent, child, Matching::Exact)
}

pub(crate) fn rows(parent: &Grant, child: &Grant, matching: Matching) -> Comparison {
    let mut breaches = breaches(parent, child, matching).into_iter();
    Component::ALL.map(|component| Row {
        component,
        parent: component.of(parent).1,
        child: component.of(child).1,
        verdict: breaches.next().flatten().map_or(Outcome::Pass, |_| Outcome::Fail),
    })
}

/// As [`attenuates`], with a refusal that has the comparison and says what would be accepted.
pub(crate) fn judge(parent: &Grant, child: &Grant, matching: Matching) -> Result<(), Refusal> {
    let codes = Component::ALL.into_iter().zip(breaches(parent, child, matching));
    let mut failed = codes.filter_map(|(component, code)| Some((component, code?)));
    let first = failed.next();
    fault!(JudgesTheLastRowFirst => let first = failed.next_back().or(first));
    let Some((component, code)) = first else { return Ok(()) };
    Err(Refusal::new(code, component.advice(parent, child, matching))
        .with(|evidence| evidence.component = Some(component))
        .compared(rows(parent, child, matching)))
}
