//! Walks two JSON Schemas side by side, and says of each difference which admits more.

use std::collections::BTreeSet;

use hallmark_core::json::member_names;
use hallmark_core::text::clip;
use serde_json::{Map, Value, json};

/// What a difference does to the values that are valid.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Effect {
    None,
    Narrower,
    Wider,
    /// Some are lost and some gained, or a member is gone that callers may use.
    Other,
    Unknown,
}

/// Its effect, its place in a value (such as `.items[].name`), and what it is in words.
pub type Difference = (Effect, String, String);

type Keywords = Map<String, Value>;

/// References can make a small schema a huge tree.
const MAX_STEPS: usize = 20_000;
const MAX_DEPTH: usize = 48;

const ANNOTATIONS: [&str; 8] = [
    "$comment",
    "$schema",
    "default",
    "deprecated",
    "description",
    "examples",
    "title",
    "readOnly",
];
const CHOICES: [&str; 2] = ["anyOf", "oneOf"];
const RANGE: [([&str; 2], f64); 2] =
    [(["maximum", "exclusiveMaximum"], 1.0), (["minimum", "exclusiveMinimum"], -1.0)];
const UPPER_BOUNDS: [&str; 3] = ["maxLength", "maxItems", "maxProperties"];
const LOWER_BOUNDS: [&str; 3] = ["minLength", "minItems", "minProperties"];
const TYPES: [&str; 7] = ["array", "boolean", "integer", "null", "number", "object", "string"];

struct Walk<'a> {
    roots: [&'a Value; 2],
    steps: usize,
    /// The pairs of references that are being compared. A recursive schema comes back to them.
    open: Vec<[Option<Value>; 2]>,
}

pub fn between(was: &Value, is: &Value) -> Vec<Difference> {
    let mut walk = Walk { roots: [was, is], steps: 0, open: Vec::new() };
    let found = walk.schemas([was, is], "");
    if walk.steps > MAX_STEPS {
        let what = "it has changed, and is too large to compare";
        return vec![(Effect::Unknown, String::new(), what.into())];
    }
    found
}

/// Two long values are shown from just before where they part.
pub fn describe(name: &str, was: Option<&Value>, is: Option<&Value>) -> String {
    let [was, is] = [was, is].map(|value| value.map_or("absent".into(), Value::to_string));
    let alike = was.bytes().zip(is.bytes()).take_while(|(was, is)| was == is).count();
    let start = if alike > 100 { was.floor_char_boundary(alike - 40) } else { 0 };
    let ellipsis = if start > 0 { "…" } else { "" };
    let [was, is] = [was, is].map(|text| clip(text.get(start..).unwrap_or_default(), 600));
    format!("{name} was {ellipsis}{was}, and is {ellipsis}{is}")
}

fn effect(loses: bool, gains: bool) -> Effect {
    match (loses, gains) {
        (true, true) => Effect::Other,
        (true, false) => Effect::Narrower,
        (false, true) => Effect::Wider,
        (false, false) => Effect::None,
    }
}

/// Its keywords with those that it refers to, and with `const` and a lone `allOf` spelt out.
fn keywords(schema: &Value, root: &Value) -> Keywords {
    let mut all = schema.as_object().cloned().unwrap_or_default();
    if schema == false {
        all.insert("type".into(), json!([]));
    }
    for _ in 0..MAX_DEPTH {
        let target = all.get("$ref").and_then(|to| root.pointer(to.as_str()?.strip_prefix('#')?));
        let parts = all.get("allOf").and_then(Value::as_array).map(Vec::as_slice);
        let (name, inner) = match (target, parts) {
            (Some(target), _) => ("$ref", target.clone()),
            (_, Some([only])) => ("allOf", only.clone()),
            _ => break,
        };
        all.remove(name);
        for (name, value) in inner.as_object().into_iter().flatten() {
            all.entry(name).or_insert_with(|| value.clone());
        }
    }
    if let Some(only) = all.remove("const") {
        all.insert("enum".into(), json!([only]));
    }
    // A choice of constants is an enum, whatever titles they have.
    let is_plain = |name: &String| name == "const" || name == "type" || is_annotation(name);
    let constant = |branch: &Value| {
        let members = branch.as_object().filter(|members| members.keys().all(is_plain))?;
        members.get("const").cloned()
    };
    for name in CHOICES {
        let Some(choices) = all.get(name).and_then(Value::as_array) else { continue };
        let constants: Option<Value> = choices.iter().map(constant).collect();
        if let Some(constants) = constants.filter(|_| !all.contains_key("enum")) {
            all.remove(name);
            all.insert("enum".into(), constants);
        }
    }
    all.retain(|name, _| !["$defs", "definitions", "$id"].contains(&name.as_str()));
    all
}

/// The members of a list, or a lone value, as text.
fn set(value: Option<&Value>) -> Option<BTreeSet<String>> {
    let spelt = |item: &Value| item.as_str().map_or_else(|| format!(" {item}"), str::to_owned);
    Some(match value? {
        Value::Array(items) => items.iter().map(spelt).collect(),
        lone => [spelt(lone)].into(),
    })
}

fn types(value: Option<&Value>) -> BTreeSet<String> {
    let mut types = set(value).unwrap_or_else(|| TYPES.map(str::to_owned).into());
    types.extend(types.contains("number").then(|| "integer".to_owned()));
    types
}

fn of_keyword(name: &str, old: &Keywords, new: &Keywords) -> Effect {
    let (was, is) = (old.get(name), new.get(name));
    if let Some((names, sign)) = RANGE.into_iter().find(|(names, _)| names.contains(&name)) {
        let [before, after] = [old, new].map(|all| range_bound(all, names, sign));
        return effect(after < before, after > before);
    }
    let of_sets = |was: &BTreeSet<String>, is: &BTreeSet<String>| {
        effect(!was.is_subset(is), !is.is_subset(was))
    };
    let bound = |value: Option<&Value>, none| value.map_or(Some(none), Value::as_f64);
    let bounds = |none| bound(was, none).zip(bound(is, none));
    match name {
        "type" => of_sets(&types(was), &types(is)),
        "required" => of_sets(&set(is).unwrap_or_default(), &set(was).unwrap_or_default()),
        "enum" => set(was)
            .zip(set(is))
            .map_or(effect(was.is_none(), is.is_none()), |(was, is)| of_sets(&was, &is)),
        "uniqueItems" => effect(is == Some(&json!(true)), was == Some(&json!(true))),
        "additionalProperties" => effect(is == Some(&json!(false)), was == Some(&json!(false))),
        "pattern" | "format" | "multipleOf" | "not" if was.is_none() || is.is_none() => {
            effect(was.is_none(), is.is_none())
        }
        _ if UPPER_BOUNDS.contains(&name) => {
            bounds(f64::INFINITY).map_or(Effect::Unknown, |(was, is)| effect(is < was, is > was))
        }
        _ if LOWER_BOUNDS.contains(&name) => {
            bounds(0.0).map_or(Effect::Unknown, |(was, is)| effect(is > was, is < was))
        }
        _ if is_annotation(name) => Effect::None,
        _ => Effect::Unknown,
    }
}

fn is_annotation(name: &str) -> bool {
    ANNOTATIONS.contains(&name) || name.starts_with("x-")
}

/// Takes its alternatives out of `all`.
fn branches(all: &mut Keywords) -> Option<Vec<Value>> {
    let name = CHOICES.into_iter().find(|name| all.get(*name).is_some_and(Value::is_array))?;
    all.remove(name)?.as_array().cloned()
}

/// All that it says but its annotations, as alternatives, to compare with a schema that has some.
/// That leaves only the annotations in `all`.
fn as_branches(all: &mut Keywords, own: Option<Vec<Value>>, root: &Value) -> Vec<Value> {
    let (annotations, shared): (Keywords, Keywords) =
        std::mem::take(all).into_iter().partition(|(name, _)| is_annotation(name));
    *all = annotations;
    let by_type =
        || Some(shared.get("type")?.as_array()?.iter().map(|kind| json!({"type": kind})).collect());
    let whole = |branch: Value| {
        let mut own = branch.as_object().cloned().unwrap_or_else(|| keywords(&branch, root));
        for (name, value) in &shared {
            match (own.get_mut(name), value) {
                (Some(Value::Array(names)), Value::Array(more)) if name == "required" => {
                    names.extend(more.clone())
                }
                (Some(Value::Object(members)), Value::Object(more)) if name == "properties" => {
                    *members = more.clone().into_iter().chain(members.clone()).collect()
                }
                (Some(_), _) => {}
                (None, _) => drop(own.insert(name.clone(), value.clone())),
            }
        }
        Value::from(own)
    };
    own.or_else(by_type).unwrap_or_else(|| vec![json!({})]).into_iter().map(whole).collect()
}

/// Its bound on one side, however that is spelt, as a pair that grows as it admits more.
fn range_bound(all: &Keywords, [inclusive, exclusive]: [&str; 2], sign: f64) -> (f64, bool) {
    let bound = |name: &str| {
        all.get(name).and_then(Value::as_f64).map_or(f64::INFINITY, |bound| bound * sign)
    };
    let is_excluded =
        bound(exclusive) <= bound(inclusive) || all.get(exclusive) == Some(&json!(true));
    (bound(inclusive).min(bound(exclusive)), !is_excluded)
}

impl Walk<'_> {
    fn schemas(&mut self, [was, is]: [&Value; 2], place: &str) -> Vec<Difference> {
        let references = [was, is].map(|schema| schema.get("$ref").cloned());
        let is_same = was == is && !was.to_string().contains("\"$ref\"");
        self.steps += if self.open.len() < MAX_DEPTH { 1 } else { MAX_STEPS };
        let is_open = references != [None, None] && self.open.contains(&references);
        if is_same || is_open || self.steps > MAX_STEPS {
            return Vec::new();
        }
        self.open.push(references);
        let [old_root, new_root] = self.roots;
        let (mut old, mut new) = (keywords(was, old_root), keywords(is, new_root));
        let (before, after) = match (branches(&mut old), branches(&mut new)) {
            (Some(before), Some(after)) => (before, after),
            (None, None) => Default::default(),
            (before, after) => {
                (as_branches(&mut old, before, old_root), as_branches(&mut new, after, new_root))
            }
        };
        let mut found = self.members(&old, &new, place);
        found.extend(self.alternatives(&before, &after, place));
        self.open.pop();
        found
    }

    fn members(&mut self, old: &Keywords, new: &Keywords, place: &str) -> Vec<Difference> {
        let anything = json!({});
        let mut found = Vec::new();
        for name in old.keys().chain(new.keys()).collect::<BTreeSet<_>>() {
            let (was, is) = (old.get(name), new.get(name));
            let both = [was, is].map(|schema| schema.unwrap_or(&anything));
            match (name.as_str(), both.map(Value::as_array)) {
                ("properties", _) => found.extend(self.properties(both, place)),
                ("items", [None, None]) => found.extend(self.schemas(both, &format!("{place}[]"))),
                ("additionalProperties", _) if !both.contains(&&json!(false)) => {
                    found.extend(self.schemas(both, &format!("{place}.*")))
                }
                ("allOf" | "prefixItems" | "items", [Some(was), Some(is)])
                    if was.len() == is.len() =>
                {
                    for (index, (was, is)) in was.iter().zip(is).enumerate() {
                        let item = format!("{place}[{index}]");
                        let place = if name == "allOf" { place } else { &item };
                        found.extend(self.schemas([was, is], place));
                    }
                }
                _ if was == is && self.may_have_moved(was) => {
                    let what = format!("{name} refers to definitions that have changed");
                    found.push((Effect::Unknown, place.into(), what));
                }
                _ if was == is => {}
                ("type" | "enum" | "required", _) if set(was) == set(is) => {}
                _ => {
                    found.push((of_keyword(name, old, new), place.into(), describe(name, was, is)))
                }
            }
        }
        found
    }

    /// Whether a reference in `value`, which is not followed, may now mean something else.
    fn may_have_moved(&self, value: Option<&Value>) -> bool {
        let [was, is] = self.roots.map(|root| [root.get("$defs"), root.get("definitions")]);
        value.is_some_and(|value| value.to_string().contains("\"$ref\"")) && was != is
    }

    /// No caller sends or reads a member before it is described.
    fn properties(&mut self, [was, is]: [&Value; 2], place: &str) -> Vec<Difference> {
        let of_one = |name: &String| {
            let place = format!("{place}.{name}");
            match (was.get(name), is.get(name)) {
                (Some(was), Some(is)) => self.schemas([was, is], &place),
                (Some(_), None) => vec![(Effect::Other, place, "it is gone".into())],
                (None, _) => vec![(Effect::None, place, "it is new".into())],
            }
        };
        member_names([was, is]).into_iter().flat_map(of_one).collect()
    }

    /// Each old one is paired with the new one of its type that is most like it.
    fn alternatives(&mut self, old: &[Value], new: &[Value], place: &str) -> Vec<Difference> {
        let [old_root, new_root] = self.roots;
        let kinds = |branch: &Value, root| types(keywords(branch, root).get("type"));
        let shown = |branch: &Value| clip(&branch.to_string(), 200);
        let mut found = Vec::new();
        let mut paired = BTreeSet::new();
        for was in old {
            let is_alike = |is: &Value| !kinds(was, old_root).is_disjoint(&kinds(is, new_root));
            let alike = new.iter().enumerate().filter(|(_, is)| is_alike(is));
            let nearest = alike
                .take(MAX_STEPS.saturating_sub(self.steps))
                .map(|(index, is)| (index, self.schemas([was, is], place)))
                .min_by_key(|(_, all)| {
                    all.iter().filter(|(effect, ..)| *effect != Effect::None).count()
                });
            if let Some((index, differences)) = nearest {
                paired.insert(index);
                found.extend(differences);
            } else {
                let what = format!("it can no longer be {}", shown(was));
                found.push((Effect::Narrower, place.into(), what));
            }
        }
        for (_, is) in new.iter().enumerate().filter(|(index, _)| !paired.contains(index)) {
            found.push((Effect::Wider, place.into(), format!("it can also be {}", shown(is))));
        }
        found
    }
}
