//! The places in an input where one value can be swapped for another.

use std::collections::VecDeque;

use proptest::test_runner::TestRng;
use serde_json::Value;

use super::Inputs;
use super::draw::{Draw, Mode};
use super::notes::Place;
use super::shape::Shape;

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

pub fn child_pointer(parent: &str, name: &str) -> String {
    format!("{parent}/{}", name.replace('~', "~0").replace('/', "~1"))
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
                    let own = site.value().filter(|_| branches.len() == 1).cloned();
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
