//! One change of an answer.

use serde_json::{Value, json};

use crate::Answer;

/// Names of members, and indexes.
pub type Path = Vec<String>;

/// A path is cut here, and a list is not grown past so many items.
const MAX_DEPTH: usize = 24;
const MAX_ITEMS: usize = 8;

#[derive(Clone, Debug)]
pub struct Edit {
    pub path: Path,
    /// `None` removes the member.
    pub value: Option<Value>,
}

#[derive(Clone, Debug)]
pub enum Move {
    /// The server has asked for each of these.
    Exact(Vec<Edit>),
    /// One or two of these may be what it wants.
    Spread(Vec<Edit>),
    Whole(Answer),
}

impl Edit {
    pub fn set(base: &[String], name: Option<&str>, value: Value) -> Self {
        Self {
            path: base.iter().cloned().chain(name.map(str::to_owned)).collect(),
            value: Some(value),
        }
    }

    /// It makes the lists and objects on the way.
    fn apply(&self, whole: &mut Value) -> Option<()> {
        let (mut node, mut steps) = (whole, self.path.iter().take(MAX_DEPTH).peekable());
        while let Some(step) = steps.next() {
            if self.value.is_none() && steps.peek().is_none() {
                return node.as_object_mut()?.remove(step).map(drop);
            }
            node = match step.parse::<usize>().ok().filter(|index| *index < MAX_ITEMS) {
                Some(index) if !node.is_object() || index == 0 => {
                    *node = if node.is_array() { node.take() } else { json!([]) };
                    let items = node.as_array_mut()?;
                    items.resize(items.len().max(index + 1), json!({}));
                    items.get_mut(index)?
                }
                _ => {
                    *node = if node.is_object() { node.take() } else { json!({}) };
                    node.as_object_mut()?.entry(step).or_insert(Value::Null)
                }
            };
        }
        *node = self.value.clone()?;
        Some(())
    }
}

impl Move {
    pub fn applied(&self, answer: &Answer) -> Answer {
        match self {
            Self::Whole(other) => other.clone(),
            Self::Exact(edits) | Self::Spread(edits) => {
                let mut answer = answer.clone();
                for edit in edits {
                    edit.apply(&mut answer.body);
                }
                answer
            }
        }
    }

    /// Smaller moves that may do as well: each half, and then all but a quarter.
    pub fn parts(&self) -> Vec<Self> {
        let Self::Spread(edits) = self else { return Vec::new() };
        let (length, without) = (edits.len(), |from, to| {
            let kept = edits.iter().enumerate().filter(|(at, _)| !(from..to).contains(at));
            Self::Spread(kept.map(|(_, edit)| edit.clone()).collect())
        });
        let halves = [(length / 2, length), (0, length / 2)].into_iter().filter(|_| length > 1);
        let quarters =
            (0..4).map(|at| (at * length / 4, (at + 1) * length / 4)).filter(|_| length > 16);
        halves.chain(quarters).map(|(from, to)| without(from, to)).collect()
    }

    /// The members that it sets.
    pub fn names(&self) -> Vec<String> {
        let (Self::Exact(edits) | Self::Spread(edits)) = self else { return Vec::new() };
        edits.iter().filter_map(|edit| edit.path.last().cloned()).collect()
    }
}

/// Each value in `whole` with its path, the outer ones first. Of a list, only the first item counts.
pub fn nodes(whole: &Value) -> Vec<(Path, &Value)> {
    let (mut found, mut at) = (vec![(Path::new(), whole)], 0);
    while let Some((path, value)) = found.get(at).cloned() {
        let child = |name: &str, inner| ([&path[..], &[name.to_owned()]].concat(), inner);
        match value {
            Value::Array(items) => found.extend(items.first().map(|item| child("0", item))),
            Value::Object(members) => {
                found.extend(members.iter().map(|(name, inner)| child(name, inner)))
            }
            _ => {}
        }
        at += 1;
    }
    found
}
