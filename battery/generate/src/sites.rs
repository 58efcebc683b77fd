//! The places in an input where one value can be swapped for another.

use std::collections::VecDeque;

use hallmark_core::json::child_pointer;
use proptest::test_runner::TestRng;
use serde_json::Value;

use crate::Inputs;
use crate::draw::{Draw, Mode};
use crate::notes::Place;
use crate::shape::Shape;

/// Shallow sites come first, so the limits cut off only what is deeply nested.
const MAX_SITES: usize = 100;
const MAX_DEPTH: u32 = 5;

pub const PLAINEST: Mode = Mode::Plain { pick: 0, optional: false };

pub struct Site<'a> {
    pub shape: &'a Shape,
    pub place: Place,
    pub pointer: String,
    /// The input, with the site filled in if it was absent.
    pub host: Value,
}

impl Site<'_> {
    pub fn value(&self) -> Option<&Value> {
        self.host.pointer(&self.pointer)
    }

    /// The input with `value` at this site.
    pub fn with(&self, value: Value) -> Value {
        replaced(&self.host, &self.pointer, value)
    }
}

pub fn replaced(whole: &Value, pointer: &str, value: Value) -> Value {
    let mut whole = whole.clone();
    if let Some(slot) = whole.pointer_mut(pointer) {
        *slot = value;
    }
    whole
}

/// The pointer and place of `whole` and of every value in it, each before its parts.
pub fn nodes(whole: &Value) -> Vec<(String, Place)> {
    let mut nodes = Vec::new();
    list_nodes(whole, String::new(), Place::default(), &mut nodes);
    nodes
}

fn list_nodes(value: &Value, pointer: String, place: Place, nodes: &mut Vec<(String, Place)>) {
    nodes.push((pointer.clone(), place.clone()));
    let mut children: Vec<(String, &Value, Place)> = match value {
        Value::Array(items) => items
            .iter()
            .enumerate()
            .map(|(index, item)| (index.to_string(), item, place.item()))
            .collect(),
        Value::Object(members) => members
            .iter()
            .map(|(name, member)| (name.clone(), member, place.member(name)))
            .collect(),
        _ => Vec::new(),
    };
    if value.is_object() {
        children.sort_by(|left, right| left.0.cmp(&right.0));
    }
    for (name, child, place) in children {
        list_nodes(child, child_pointer(&pointer, &name), place, nodes);
    }
}

/// Whether `value` is an array or an object, and `shape` is for one of those too.
fn may_hold(shape: &Shape, value: &Value) -> bool {
    matches!(
        (shape, value),
        (Shape::Array(_), Value::Array(_)) | (Shape::Object(_), Value::Object(_))
    )
}

impl Inputs {
    /// Every site of `base`, and every one that the schema would let it have.
    pub(super) fn sites(&self, base: &Value, rng: &mut TestRng) -> Vec<Site<'_>> {
        let root = Site {
            shape: &self.shapes.root,
            place: Place::default(),
            pointer: String::new(),
            host: base.clone(),
        };
        let (mut open, mut sites) = (VecDeque::from([root]), Vec::new());
        while let Some(site) = open.pop_front() {
            if site.place.depth < MAX_DEPTH {
                let branches = self.shapes.branches(site.shape);
                for branch in &branches {
                    let room = MAX_SITES.saturating_sub(sites.len() + open.len() + 1);
                    // The value in hand may belong to another branch.
                    let is_surely_its = |value: &&Value| {
                        let holders = branches.iter().filter(|other| may_hold(other, value));
                        branches.len() == 1 || (may_hold(branch, value) && holders.count() == 1)
                    };
                    let own = site.value().filter(is_surely_its).cloned();
                    if let Some(value) =
                        own.or_else(|| Draw::new(self, rng, PLAINEST).value(branch, &site.place))
                    {
                        open.extend(self.children(&site, branch, &value, rng).take(room));
                    }
                }
            }
            sites.push(site);
        }
        sites
    }

    fn children<'a>(
        &'a self,
        site: &Site<'a>,
        shape: &'a Shape,
        value: &Value,
        rng: &mut TestRng,
    ) -> impl Iterator<Item = Site<'a>> {
        let slots: Vec<(String, &Shape, Place)> = match shape {
            Shape::Object(objects) => objects
                .properties
                .iter()
                .map(|(name, shape)| (name.clone(), shape, site.place.member(name)))
                .collect(),
            Shape::Array(arrays) => {
                let shapes = arrays.prefix.iter().chain([&arrays.items]).enumerate();
                shapes.map(|(index, shape)| (index.to_string(), shape, site.place.item())).collect()
            }
            _ => Vec::new(),
        };
        slots.into_iter().filter_map(move |(name, shape, place)| {
            let mut parent = value.clone();
            if parent.pointer(&child_pointer("", &name)).is_none() {
                let filler = Draw::new(self, rng, PLAINEST).value(shape, &place)?;
                match &mut parent {
                    Value::Object(members) => drop(members.insert(name.clone(), filler)),
                    Value::Array(items) if items.len().to_string() == name => items.push(filler),
                    _ => return None,
                }
            }
            Some(Site {
                shape,
                place,
                pointer: child_pointer(&site.pointer, &name),
                host: site.with(parent),
            })
        })
    }
}
