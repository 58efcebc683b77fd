//! What an agent holds.

use std::collections::BTreeSet;

use hallmark_evidence::{MAX_SAFE_INTEGER, Time, json_length};
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::limits::{SET_ENTRIES, SETS_BYTES, TEXT_CHARACTERS};
use crate::matching::Matching;
use crate::{Code, Refusal};

/// What an agent may do. Span orders these values; the platform gives them their meaning.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Mandate {
    /// Capabilities, compared as exact strings.
    pub caps: BTreeSet<String>,
    /// A ceiling, such as on spending. Siblings share it only in a gateway's tree.
    pub cap: u64,
    /// Counterparties or resources, compared as exact strings.
    pub allow: BTreeSet<String>,
    /// When it ends.
    pub exp: Time,
    /// How many more levels of sub-agents may follow.
    pub depth: u64,
    /// A level of privilege.
    pub tier: u64,
}

/// How much an agent may spawn.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Budgets {
    /// Open children.
    pub max_children: u64,
    /// Open descendants.
    pub max_subtree: u64,
    /// Its own spawns in one rate window.
    pub spawn_rate: u64,
}

/// An agent with what it holds: a proposed child, or a link of a chain.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Grant {
    /// A name for people. It need not be unique.
    pub agent: String,
    /// What it may do.
    pub mandate: Mandate,
    /// How much it may spawn.
    pub budgets: Budgets,
}

impl Budgets {
    /// The lesser of each.
    #[must_use]
    pub fn meet(self, other: Self) -> Self {
        self.combine(other, u64::min)
    }

    pub(crate) fn combine(self, other: Self, pick: fn(u64, u64) -> u64) -> Self {
        Self {
            max_children: pick(self.max_children, other.max_children),
            max_subtree: pick(self.max_subtree, other.max_subtree),
            spawn_rate: pick(self.spawn_rate, other.spawn_rate),
        }
    }

    pub(crate) fn named(self) -> [(&'static str, u64); 3] {
        [
            ("max_children", self.max_children),
            ("max_subtree", self.max_subtree),
            ("spawn_rate", self.spawn_rate),
        ]
    }

    pub(crate) fn validate(self, path: &str) -> Result<(), Refusal> {
        self.named().into_iter().try_for_each(|(name, value)| validate_integer(value, path, name))
    }
}

impl Mandate {
    /// Takes away all that `other` does not hold too.
    pub(crate) fn narrow_to(&mut self, other: &Self, matching: Matching) {
        self.caps.retain(|cap| matching.allows(&other.caps, cap));
        self.allow.retain(|entry| matching.allows(&other.allow, entry));
        self.cap = self.cap.min(other.cap);
        self.exp = self.exp.min(other.exp);
        self.depth = self.depth.min(other.depth);
        self.tier = self.tier.min(other.tier);
    }
}

impl Grant {
    /// `path` is where it stands in the request.
    pub(crate) fn validate(&self, path: &str) -> Result<(), Refusal> {
        let Mandate { caps, cap, allow, depth, tier, .. } = &self.mandate;
        let mandate = format!("{path}.mandate");
        validate_name(&self.agent, path, "agent")?;
        for (name, set) in [("caps", caps), ("allow", allow)] {
            let fits = set.len() <= SET_ENTRIES && !set.iter().any(|entry| is_too_long(entry));
            Code::LimitExceeded.unless_at(fits, format_args!("{mandate}.{name}"), || {
                format!("may hold {SET_ENTRIES} entries of {TEXT_CHARACTERS} characters at most")
            })?;
        }
        let fits = json_length(caps) + json_length(allow) <= SETS_BYTES;
        Code::LimitExceeded.unless_at(fits, &mandate, || {
            format!("may hold {SETS_BYTES} bytes of JSON in caps and allow together")
        })?;
        for (name, value) in [("cap", cap), ("depth", depth), ("tier", tier)] {
            validate_integer(*value, &mandate, name)?;
        }
        self.budgets.validate(&format!("{path}.budgets"))
    }
}

fn is_too_long(text: &str) -> bool {
    text.len() > TEXT_CHARACTERS && text.chars().nth(TEXT_CHARACTERS).is_some()
}

pub(crate) fn validate_name(text: &str, path: &str, name: &str) -> Result<(), Refusal> {
    let code = if text.is_empty() { Code::InputInvalid } else { Code::LimitExceeded };
    let problem = || format!("must have 1 to {TEXT_CHARACTERS} characters");
    code.unless_at(!text.is_empty() && !is_too_long(text), format_args!("{path}.{name}"), problem)
}

pub(crate) fn validate_integer(value: u64, path: &str, name: &str) -> Result<(), Refusal> {
    let problem = || format!("must be at most {MAX_SAFE_INTEGER}");
    Code::InputInvalid.unless_at(value <= MAX_SAFE_INTEGER, format_args!("{path}.{name}"), problem)
}

/// serde also reads a struct from an array of its members, which another verifier would not.
pub(crate) fn is_spelt_as_objects(grant: &Value) -> bool {
    ["mandate", "budgets"].iter().all(|member| grant.get(member).is_some_and(Value::is_object))
}
