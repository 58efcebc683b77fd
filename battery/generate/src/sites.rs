//! The places in an input where one value can be swapped for another.

use std::collections::{BTreeMap, VecDeque};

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
pub const FULLEST: Mode = Mode::Plain { pick: 0, optional: true };

pub struct Site<'a> {
    pub shape: &'a Shape,
    pub place: Place,
    pub pointer: String,
    /// The input, with the site filled in if it was absent.
    pub input: Value,
}

impl Site<'_> {
    pub fn value(&self) -> Option<&Value> {
        self.input.pointer(&self.pointer)
    }

    /// The input with `value` at this site.
    pub fn with(&self, value: Value) -> Value {
        replaced(&self.input, &self.pointer, value)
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
    match value {
        Value::Array(items) => {
            for (index, item) in items.iter().enumerate() {
                list_nodes(item, format!("{pointer}/{index}"), place.item(), nodes);
            }
        }
        Value::Object(members) => {
            for (name, member) in BTreeMap::from_iter(members) {
                list_nodes(member, child_pointer(&pointer, name), place.member(name), nodes);
            }
        }
        _ => {}
    }
}

/// Whether `value` is an array or an object, and `shape` is for one of those too.
fn may_hold(shape: &Shape, value: &Value) -> bool {
    match shape {
        Shape::Array(_) => value.is_array(),
        other => matches!(other, Shape::Object(_)) && value.is_object(),
    }
}

impl Inputs {
    /// Every site of `base`, and every one that the schema would let it have.
    pub(super) fn sites(&self, base: &Value, rng: &mut TestRng) -> Vec<Site<'_>> {
        let shape = &self.shapes.root;
        let root = Site { shape, place: Place::default(), pointer: "".into(), input: base.clone() };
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
                    let drawn = || Draw::new(self, rng, PLAINEST).value(branch, &site.place);
                    if let Some(value) = own.or_else(drawn) {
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
            Shape::Object(objects) => {
                let shapes = objects.properties.iter();
                shapes.map(|(name, shape)| (name.clone(), shape, site.place.member(name))).collect()
            }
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
            let pointer = child_pointer(&site.pointer, &name);
            Some(Site { shape, place, pointer, input: site.with(parent) })
        })
    }
}
