//! Draws one value of a shape.

use std::iter::repeat_n;

use jsonschema::JsonType;
use proptest::test_runner::TestRng;
use rand::RngExt;
use rand::seq::{IndexedRandom, SliceRandom};
use serde_json::{Map, Value};

use crate::Inputs;
use crate::notes::Place;
use crate::shape::{Arrays, Objects, Shape, of_type};
use crate::text::MAX_LENGTH;

/// Below this depth only what the schema demands is drawn, so recursion ends.
const OPTIONAL_DEPTH: u32 = 5;
const MAX_DEPTH: u32 = 32;

/// All values of one `Draw` cost at most this many nodes, where 16 demanded characters count as one.
const FUEL: u32 = 20_000;

/// How often one string or number is drawn again.
const LEAF_TRIES: usize = 40;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Mode {
    /// The `pick`-th hint everywhere, with or without the optional members.
    Plain { pick: usize, optional: bool },
    /// Any hint.
    Hinted,
    /// Mostly random values.
    Random,
}

pub struct Draw<'a> {
    inputs: &'a Inputs,
    rng: &'a mut TestRng,
    mode: Mode,
    fuel: u32,
}

impl<'a> Draw<'a> {
    pub fn new(inputs: &'a Inputs, rng: &'a mut TestRng, mode: Mode) -> Self {
        Self { inputs, rng, mode, fuel: FUEL }
    }

    pub fn in_mode(&mut self, mode: Mode) -> &mut Self {
        self.mode = mode;
        self
    }

    pub fn value(&mut self, shape: &Shape, place: &Place) -> Option<Value> {
        self.fuel = self.fuel.checked_sub(1).filter(|_| place.depth <= MAX_DEPTH)?;
        let inputs = self.inputs;
        match shape {
            Shape::Union(_) | Shape::Reference(_) => {
                let mut branches = inputs.shapes.branches(shape);
                // Null last, as it exercises nothing; deep down, whatever does not recurse first.
                let is_null = |branch: &&Shape| matches!(branch, Shape::Choice(only) if *only == [Value::Null]);
                let nests = |branch: &&Shape| matches!(branch, Shape::Array(_) | Shape::Object(_));
                branches.sort_by_key(is_null);
                let first = self.index(branches.len())?;
                branches.rotate_left(first);
                if place.depth > OPTIONAL_DEPTH {
                    branches.sort_by_key(nests);
                }
                branches.into_iter().find_map(|branch| self.value(branch, place))
            }
            Shape::Any => {
                use JsonType::{Array, Boolean, Integer, Null, Number, Object, String};
                let types = [String, Integer, Boolean, Number, Null, Object, Array];
                let kind = *types.get(self.index(types.len())?)?;
                self.value(&of_type(kind), place)
            }
            Shape::Choice(values) => {
                let mut ranked: Vec<&Value> = values.iter().collect();
                let given = &inputs.notes.at(place).given;
                ranked.sort_by_key(|value| (value.is_null(), !given.contains(value)));
                ranked.get(self.index(ranked.len())?).copied().cloned()
            }
            Shape::Text(texts) if texts.min > MAX_LENGTH => None,
            Shape::Text(texts) => {
                self.fuel = self.fuel.checked_sub(texts.min as u32 / 16)?;
                let role = inputs.role(place);
                self.leaf(
                    || inputs.ordinary_texts(texts, place),
                    place,
                    |value| inputs.admits(texts, place, value),
                    |rng| texts.random(role, rng).into(),
                )
            }
            Shape::Number(numbers) => self.leaf(
                || numbers.ordinary(),
                place,
                |value| numbers.admits(value),
                |rng| numbers.random(rng),
            ),
            Shape::Array(arrays) => self.array(arrays, place),
            Shape::Object(objects) => self.object(objects, place),
        }
    }

    fn index(&mut self, count: usize) -> Option<usize> {
        (count > 0).then(|| match self.mode {
            Mode::Plain { pick, .. } => pick % count,
            Mode::Hinted | Mode::Random => self.rng.random_range(0..count),
        })
    }

    fn wants_optional(&mut self, place: &Place) -> bool {
        place.depth < OPTIONAL_DEPTH
            && match self.mode {
                Mode::Plain { optional, .. } => optional,
                Mode::Hinted | Mode::Random => self.rng.random(),
            }
    }

    fn leaf(
        &mut self,
        ordinary: impl Fn() -> Vec<Value>,
        place: &Place,
        fits: impl Fn(&Value) -> bool,
        random: impl Fn(&mut TestRng) -> Value,
    ) -> Option<Value> {
        let hinted = |draw: &mut Self| {
            let mut hints = draw.inputs.hints(place, ordinary());
            hints.retain(&fits);
            hints.get(draw.index(hints.len())?).cloned()
        };
        let drawn = |draw: &mut Self| (0..LEAF_TRIES).map(|_| random(draw.rng)).find(&fits);
        if self.mode == Mode::Random && self.rng.random_ratio(2, 3) {
            drawn(self).or_else(|| hinted(self))
        } else {
            hinted(self).or_else(|| drawn(self))
        }
    }

    fn array(&mut self, arrays: &Arrays, place: &Place) -> Option<Value> {
        let wanted = match self.mode {
            _ if place.depth >= OPTIONAL_DEPTH => 0,
            Mode::Plain { .. } | Mode::Hinted => arrays.prefix.len().max(1),
            Mode::Random => self.rng.random_range(0..=arrays.prefix.len() + 3),
        };
        self.array_of(arrays, place, wanted)
    }

    /// An array of `wanted` items, or as near to that as the schema allows.
    pub fn array_of(&mut self, arrays: &Arrays, place: &Place, wanted: usize) -> Option<Value> {
        let place = place.item();
        let copies = arrays.contains.iter().flat_map(|(shape, count)| repeat_n(shape, *count));
        let demanded: Vec<&Shape> = copies.take(FUEL as usize).collect();
        let least = arrays.min.max(demanded.len()).max(if arrays.repeated { 2 } else { 0 });
        let length = wanted.max(least).min(arrays.max.unwrap_or(usize::MAX));
        let (mode, mut items) = (self.mode, Vec::new());
        for index in 0..length {
            let from_end = demanded.get(length - 1 - index).copied();
            let shape = from_end.or(arrays.prefix.get(index)).unwrap_or(&arrays.items);
            let mut item = self.value(shape, &place);
            self.mode = Mode::Random;
            for _ in 0..LEAF_TRIES {
                if arrays.unique && item.as_ref().is_some_and(|item| items.contains(item)) {
                    item = self.value(shape, &place);
                }
            }
            self.mode = mode;
            match item.filter(|item| !(arrays.unique && items.contains(item))) {
                Some(item) => items.push(item),
                None if index >= least => break,
                None => return None,
            }
        }
        if let (true, [.., before, last]) = (arrays.repeated, items.as_mut_slice()) {
            *last = before.clone();
        }
        Some(Value::Array(items))
    }

    fn member(&mut self, objects: &Objects, name: &str, place: &Place) -> Option<(String, Value)> {
        Some((name.to_owned(), self.value(objects.member(name), &place.member(name))?))
    }

    fn object(&mut self, objects: &Objects, place: &Place) -> Option<Value> {
        let mut members = Map::new();
        for name in &objects.required {
            members.insert(name.clone(), self.value(objects.member(name), &place.member(name))?);
        }
        let mut optional: Vec<&String> =
            objects.properties.keys().filter(|name| !members.contains_key(*name)).collect();
        optional.shuffle(self.rng);
        let room = objects.max.unwrap_or(usize::MAX);
        for name in optional {
            if members.len() < objects.min || (members.len() < room && self.wants_optional(place)) {
                members.extend(self.member(objects, name, place));
            }
        }
        // Undeclared members are for maps. Beside declared ones they would only be ignored.
        let is_map = objects.additional.is_some()
            || !objects.patterns.is_empty()
            || (objects.properties.is_empty() && place.depth > 0);
        let mut spare = usize::from(is_map && self.wants_optional(place));
        for _ in 0..objects.min.min(FUEL as usize) + LEAF_TRIES {
            if members.len() >= room || (members.len() >= objects.min && spare == 0) {
                break;
            }
            spare = 0;
            if let Some(name) = self.name(objects).filter(|name| !members.contains_key(name)) {
                members.extend(self.member(objects, &name, place));
            }
        }
        for pattern in &objects.strays {
            let name =
                pattern.as_ref().map_or("stray".into(), |pattern| pattern.sample(self.rng, 0));
            let value = self.value(&Shape::Any, &place.member(&name))?;
            members.insert(name, value);
        }
        Some(Value::Object(members))
    }

    fn name(&mut self, objects: &Objects) -> Option<String> {
        match (objects.patterns.choose(self.rng), &objects.names) {
            (Some((pattern, _)), _) => Some(pattern.sample(self.rng, 0)),
            (None, Some(names)) => {
                let mode = std::mem::replace(&mut self.mode, Mode::Random);
                let name = self.value(names, &Place::default());
                self.mode = mode;
                name?.as_str().map(str::to_owned)
            }
            (None, None) => Some(format!("key{}", self.rng.random_range(0..1000))),
        }
    }
}
