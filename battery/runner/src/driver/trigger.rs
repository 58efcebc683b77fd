//! Tells two failures of one tool under one rule apart, by what about the arguments brings each on.
//! Without that, a crash on empty text would hide another on non-ASCII text.

use std::fmt;

use hallmark_client::{Session, SessionResult, TimeoutMode};
use hallmark_core::Fault;
use hallmark_core::json::{child_pointer, items_at, member_names};
use hallmark_core::rules::CRASH_OR_FREEZE;
use hallmark_core::scratch::PLACEHOLDER;
use hallmark_generate::{Case, Inputs, seeded_runner};
use hallmark_scorecard::Severity;
use serde_json::Value;

use super::Driver;
use super::shrink::CaseInteraction;
use crate::Tool;

/// So many causes are told apart under one rule, so many are looked for in vain, and so many
/// arguments are tried for one.
const MAX_CAUSES: usize = 4;
const MAX_DUPLICATES: u32 = 3;
const MAX_ARGUMENTS: usize = 8;

/// A text or a list is long from here on, if the failure needs as much.
const LONG: usize = 200;

/// The arguments without which the failure does not happen, each with what is special about it.
#[derive(Clone)]
pub struct Trigger(Vec<(String, Feature)>);

/// The first that a value has is taken for what matters.
#[derive(Clone, PartialEq)]
enum Feature {
    /// It breaks the schema.
    Flawed,
    Missing,
    Long(usize),
    Control,
    NonAscii,
    Huge,
    Negative,
    Fraction,
    Empty,
    /// A value that may be named: a truth value, or one of an `enum`.
    Named(Value),
    Holds(Value),
}

fn any_part(value: &Value, test: &dyn Fn(&Value) -> bool) -> bool {
    match value {
        _ if test(value) => true,
        Value::Array(items) => items.iter().any(|item| any_part(item, test)),
        Value::Object(members) => members.values().any(|member| any_part(member, test)),
        _ => false,
    }
}

fn length(value: &Value) -> usize {
    value.as_str().map(str::len).or(value.as_array().map(Vec::len)).unwrap_or(0)
}

impl Feature {
    fn of(case: &Case, name: &str, schema: &Value) -> Self {
        let value = case.arguments.get(name);
        let is_named = |value: &&Value| {
            let is_listed = |part: &Value| items_at(part, "enum").contains(value);
            value.is_boolean() || any_part(schema, &is_listed)
        };
        if let Some(value) = value.filter(is_named).filter(|_| case.flaw.is_none()) {
            return Self::Named(value.clone());
        }
        let kinds = [
            Self::Flawed,
            Self::Missing,
            Self::Long(LONG),
            Self::Control,
            Self::NonAscii,
            Self::Huge,
            Self::Negative,
            Self::Fraction,
            Self::Empty,
        ];
        let kind = kinds.into_iter().find(|kind| kind.is_of(case, name));
        match (kind, value.and_then(Value::as_str)) {
            (Some(kind), _) => kind,
            // All but its length has been shrunk away.
            (None, Some(text)) if text.len() > 1 && text.chars().all(|part| part == 'a') => {
                Self::Long(text.len())
            }
            (None, _) => Self::Holds(value.cloned().unwrap_or_default()),
        }
    }

    fn is_of(&self, case: &Case, name: &str) -> bool {
        let text = |part: &Value, test: fn(char) -> bool| {
            part.as_str().is_some_and(|text| text.contains(test))
        };
        let number = |part: &Value, test: fn(f64) -> bool| part.as_f64().is_some_and(test);
        let has = |part: &Value| match self {
            Self::Flawed | Self::Missing => false,
            Self::Long(least) => length(part) >= *least,
            Self::Control => text(part, |letter| letter.is_ascii_control()),
            Self::NonAscii => text(part, |letter| !letter.is_ascii()),
            Self::Huge => number(part, |number| number.abs() >= 1e9),
            Self::Negative => number(part, |number| number < 0.0),
            Self::Fraction => number(part, |number| number.fract() != 0.0),
            Self::Empty => part == "" || part.as_array().is_some_and(Vec::is_empty),
            Self::Holds(Value::String(piece)) => {
                let piece = piece.strip_prefix(PLACEHOLDER).unwrap_or(piece);
                part.as_str().is_some_and(|text| text.contains(piece))
            }
            Self::Named(value) | Self::Holds(value) => part == value,
        };
        match (self, &case.flaw, case.arguments.get(name)) {
            (Self::Flawed, flaw, _) => {
                let starts = ['`', '/'].map(|next| format!("`{}{next}", child_pointer("", name)));
                flaw.iter()
                    .any(|flaw| starts.iter().any(|start| flaw.description.starts_with(start)))
            }
            (_, _, None) => *self == Self::Missing,
            (_, _, Some(value)) => any_part(value, &has),
        }
    }
}

impl Trigger {
    fn is_in(&self, case: &Case) -> bool {
        self.0.iter().all(|(name, feature)| feature.is_of(case, name))
    }

    /// Whether it names a kind of value, and not one value that shrinking happened to end at.
    fn is_general(&self) -> bool {
        let mut features = self.0.iter().map(|(_, feature)| feature);
        !features.any(|feature| matches!(feature, Feature::Holds(_) | Feature::Long(..LONG)))
    }
}

/// It holds no value that may be random or private, and a baseline goes by this text.
impl fmt::Display for Trigger {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        let told = self.0.iter().map(|(name, feature)| {
            let what = match feature {
                Feature::Flawed => "breaks the schema",
                Feature::Missing => "is left out",
                Feature::Long(_) => "is long",
                Feature::Control => "has a control character",
                Feature::NonAscii => "is not ASCII",
                Feature::Huge => "is huge",
                Feature::Negative => "is negative",
                Feature::Fraction => "is a fraction",
                Feature::Empty => "is empty",
                Feature::Named(value) => &format!("is {value}"),
                Feature::Holds(Value::String(sign))
                    if sign.len() == 1 && !sign.contains(char::is_alphanumeric) =>
                {
                    &format!("has {sign:?}")
                }
                Feature::Holds(_) => "has a certain value",
            };
            format!("`{name}` {what}")
        });
        out.write_str(&told.collect::<Vec<_>>().join(" and "))
    }
}

impl Driver<'_> {
    /// The findings with the rule and subject of `fault`, each with its index and its trigger.
    fn alike<'s>(&'s self, fault: &'s Fault) -> impl Iterator<Item = (usize, Option<&'s Trigger>)> {
        let all = self.recorded.iter().enumerate();
        let same = all.filter(|(_, recorded)| recorded.fault.same_cause(fault));
        same.map(|(index, recorded)| (index, recorded.trigger.as_ref()))
    }

    /// The finding that explains `fault`, which the case in hand has brought on.
    pub(super) fn known_cause(&self, fault: &Fault) -> Option<usize> {
        let has_enough =
            self.alike(fault).count() >= MAX_CAUSES || self.duplicates >= MAX_DUPLICATES;
        let explains = |(_, trigger): &(usize, Option<&Trigger>)| {
            has_enough
                || trigger.zip(self.case.as_ref()).is_none_or(|(trigger, case)| trigger.is_in(case))
        };
        self.alike(fault).find(explains).map(|(index, _)| index)
    }

    /// Whether `case` would only show a crash or a freeze again that is known, at the cost of a restart.
    pub fn would_lose_the_server(&self, case: &Case) -> bool {
        let losses =
            self.recorded.iter().filter(|recorded| *recorded.fault.rule == CRASH_OR_FREEZE);
        losses.filter_map(|recorded| recorded.trigger.as_ref()).any(|trigger| trigger.is_in(case))
    }

    /// Whether shrinking `fault` to `case` would turn it into a finding that is known.
    pub(super) fn would_become_known(&self, fault: &Fault, case: &Case) -> bool {
        let mut triggers = self.alike(fault).filter_map(|(_, trigger)| trigger);
        triggers.any(|trigger| trigger.is_general() && trigger.is_in(case))
    }

    /// Gives the finding at `index` its trigger, or drops it if it has turned out to be a known one.
    pub(super) fn tell_apart<T>(
        &mut self,
        index: usize,
        smallest: &Case,
        inputs: &Inputs,
        interaction: CaseInteraction<T>,
    ) -> SessionResult {
        let Some(recorded) = self.recorded.get(index) else { return Ok(()) };
        let (fault, preceding) = (recorded.fault.clone(), recorded.preceding.clone());
        let is_steady = recorded.reproduced.is_some_and(|tally| tally.times == tally.attempts);
        let schema = self.run.tool(inputs.tool()).map_or(&Value::Null, Tool::input_schema);
        let mut needed = Vec::new();
        let mut working_calls = self.run.reachability().working_calls.iter();
        let plain = working_calls.find(|working| working.call.tool == inputs.tool());
        let plain = plain.map(|working| working.call.arguments.clone());
        let plain = plain.or_else(|| inputs.plain(seeded_runner(0).rng()).into_iter().next());
        let plain = plain.filter(|_| is_steady && fault.rule.severity == Severity::Error);
        // Each argument in turn gets the value that it has in a plain call.
        for (name, ordinary) in
            plain.iter().flat_map(|plain| differences(&smallest.arguments, plain))
        {
            let mut other = smallest.clone();
            other.arguments.as_object_mut().map(|members| match ordinary {
                Some(ordinary) => members.insert(name.clone(), ordinary.clone()),
                None => members.remove(name),
            });
            if smallest.flaw.is_none() && !inputs.is_valid(&other.arguments) {
                continue;
            }
            let timeout_mode =
                if fault.timed { TimeoutMode::Quick } else { self.mode_for_shrinking() };
            let play = |session: &mut Session| interaction(&other, session);
            if self.recurs(&fault, &preceding, timeout_mode, &play)?.is_none() {
                needed.push((name.clone(), Feature::of(smallest, name, schema)));
            }
        }
        let trigger = Some(Trigger(needed)).filter(|trigger| !trigger.0.is_empty());
        let is_known = self.alike(&fault).any(|(other, known)| {
            let told = |trigger: Option<&Trigger>| trigger.map(Trigger::to_string);
            other != index
                && (told(known) == told(trigger.as_ref())
                    || known.is_some_and(|known| known.is_in(smallest)))
        });
        if is_known {
            self.duplicates += 1;
            self.recorded.remove(index);
        } else if let Some(recorded) = self.recorded.get_mut(index) {
            recorded.trigger = trigger;
        }
        Ok(())
    }
}

/// The arguments in which two calls differ, each with its value in the second.
fn differences<'v>(one: &'v Value, other: &'v Value) -> Vec<(&'v String, Option<&'v Value>)> {
    let names = member_names([one, other]);
    let differing = names.into_iter().filter(|name| one.get(name) != other.get(name));
    differing.take(MAX_ARGUMENTS).map(|name| (name, other.get(name))).collect()
}
