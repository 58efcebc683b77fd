//! What a schema allows, in a form that is easy to draw from.
//!
//! `jsonschema` folds combinators into a normal form. What it cannot fold is widened here, which
//! only costs rejected draws.

use std::collections::BTreeMap;

use hallmark_core::schema;
use jsonschema::canonical::{
    self, ArrayView, CanonicalSchema, CanonicalView, Distinctness, ObjectView, ObjectViolationView,
};
use jsonschema::{JsonType, Validator};
use serde_json::{Number, Value, json};

use crate::number::Numbers;
use crate::pattern::Pattern;
use crate::text::Texts;

#[derive(Default)]
pub enum Shape {
    #[default]
    Any,
    /// One of these values; with none, nothing.
    Choice(Vec<Value>),
    Text(Texts),
    Number(Numbers),
    Array(Box<Arrays>),
    Object(Box<Objects>),
    Union(Vec<Shape>),
    Reference(String),
}

#[derive(Default)]
pub struct Arrays {
    pub min: usize,
    pub max: Option<usize>,
    pub unique: bool,
    pub repeated: bool,
    pub prefix: Vec<Shape>,
    pub items: Shape,
    /// Shapes that must occur, and how often.
    pub contains: Vec<(Shape, usize)>,
}

#[derive(Default)]
pub struct Objects {
    pub min: usize,
    pub max: Option<usize>,
    pub required: Vec<String>,
    pub properties: BTreeMap<String, Shape>,
    pub patterns: Vec<(Pattern, Shape)>,
    pub names: Option<Shape>,
    pub additional: Option<Shape>,
    /// Members that a negation calls for, each with the pattern of its name.
    pub strays: Vec<Option<Pattern>>,
}

pub struct Shapes {
    pub root: Shape,
    definitions: BTreeMap<String, Shape>,
}

/// Keywords that can keep a schema from having a normal form.
const UNFOLDABLE: [&str; 5] =
    ["unevaluatedProperties", "unevaluatedItems", "$dynamicRef", "$recursiveRef", "not"];

/// How deep intersections of recursive definitions are followed.
const MAX_FOLDS: u32 = 2;

impl Shapes {
    pub fn of(schema: &Value) -> Result<Self, String> {
        let schema = &schema::edited(&schema::with_strict_patterns(schema), &limit_conditions);
        let normal = |schema: &Value| {
            let options = canonical::options().offline().should_validate_formats(true);
            let form = options.canonicalize(schema).ok()?;
            (!matches!(form.view(), CanonicalView::Raw(_))).then_some(form)
        };
        let Some(form) = normal(schema).or_else(|| normal(&without_unfoldable(schema))) else {
            return Ok(Self { root: Shape::Any, definitions: BTreeMap::new() });
        };
        if matches!(form.view(), CanonicalView::False) {
            return Err("its schema accepts no value".into());
        }
        let definitions =
            form.definitions().map(|(name, definition)| (name, convert(&definition, 0))).collect();
        Ok(Self { root: convert(&form, 0), definitions })
    }

    /// The alternatives that `shape` stands for, with references followed and unions flattened.
    pub fn branches<'a>(&'a self, shape: &'a Shape) -> Vec<&'a Shape> {
        let (mut open, mut followed, mut branches) = (vec![shape], Vec::new(), Vec::new());
        while let Some(shape) = open.pop() {
            match shape {
                Shape::Union(members) => open.extend(members.iter().rev()),
                Shape::Reference(name) if followed.contains(&name) => {}
                Shape::Reference(name) => {
                    followed.push(name);
                    let undefined = if name == "#" { &self.root } else { &Shape::Any };
                    open.push(self.definitions.get(name).unwrap_or(undefined));
                }
                Shape::Choice(values) if values.is_empty() => {}
                _ => branches.push(shape),
            }
        }
        branches
    }
}

impl Objects {
    /// The shape of the member called `name`.
    pub fn member(&self, name: &str) -> &Shape {
        let matching = || self.patterns.iter().find(|(pattern, _)| pattern.matches(name));
        let declared = self.properties.get(name).or_else(|| matching().map(|(_, shape)| shape));
        declared.or(self.additional.as_ref()).unwrap_or(&Shape::Any)
    }
}

/// Each condition doubles the normal form, so only the first few of a list are folded into it.
fn limit_conditions(keyword: &str, value: &mut Value) {
    const MAX_CONDITIONS: usize = 5;
    let mut conditions = 0;
    let mut has_room = || {
        conditions += 1;
        conditions <= MAX_CONDITIONS
    };
    match (keyword, value) {
        ("allOf", Value::Array(parts)) => parts.retain(|part| {
            ["anyOf", "oneOf", "if", "not"].iter().all(|keyword| part.get(keyword).is_none())
                || has_room()
        }),
        ("dependencies" | "dependentSchemas" | "dependentRequired", Value::Object(parts))
            if !parts.contains_key("type") =>
        {
            parts.retain(|_, _| has_room())
        }
        _ => {}
    }
}

fn without_unfoldable(schema: &Value) -> Value {
    match schema {
        Value::Object(members) => {
            let kept = members.iter().filter(|(name, _)| !UNFOLDABLE.contains(&name.as_str()));
            kept.map(|(name, member)| (name, without_unfoldable(member))).collect()
        }
        Value::Array(items) => items.iter().map(without_unfoldable).collect(),
        other => other.clone(),
    }
}

fn convert(form: &CanonicalSchema, folds: u32) -> Shape {
    let each = |forms: &[CanonicalSchema]| forms.iter().map(|form| convert(form, folds)).collect();
    let numbers = |integer, min, max, steps| {
        Shape::Number(Numbers { integer, min, max, steps, validator: validator(form) })
    };
    match form.view() {
        CanonicalView::True | CanonicalView::Not(_) | CanonicalView::Raw(_) => Shape::Any,
        CanonicalView::False => Shape::Choice(Vec::new()),
        CanonicalView::Const(value) => Shape::Choice(vec![value]),
        CanonicalView::Enum(values) => Shape::Choice(values),
        CanonicalView::MultiType(types) => Shape::Union(types.iter().map(of_type).collect()),
        CanonicalView::TypedGroup(group) => convert(&group.body, folds),
        CanonicalView::Reference(name) => Shape::Reference(name),
        CanonicalView::AnyOf(forms) | CanonicalView::OneOf(forms) => Shape::Union(each(&forms)),
        CanonicalView::AllOf(forms) => match intersect(&forms).filter(|_| folds < MAX_FOLDS) {
            Some(folded) => convert(&folded, folds + 1),
            None => Shape::Union(each(&forms)),
        },
        CanonicalView::String(view) => Shape::Text(Texts {
            min: count(view.min_length).unwrap_or(0),
            max: count(view.max_length),
            patterns: view.patterns.iter().filter_map(|pattern| Pattern::new(pattern)).collect(),
            format: view.formats.into_iter().next(),
            validator: validator(form),
        }),
        CanonicalView::Integer(view) => numbers(true, view.minimum, view.maximum, view.multiple_of),
        CanonicalView::Number(view) => numbers(false, view.minimum, view.maximum, view.multiple_of),
        CanonicalView::Array(view) => Shape::Array(Box::new(arrays(view, folds))),
        CanonicalView::Object(view) => Shape::Object(Box::new(objects(view, folds))),
    }
}

/// The normal form leaves references inside `allOf` symbolic; this puts their definitions in.
fn intersect(forms: &[CanonicalSchema]) -> Option<CanonicalSchema> {
    let mut resolved = forms.iter().filter_map(|form| match form.view() {
        CanonicalView::Reference(name) => form.definition(&name),
        CanonicalView::Not(_) => None,
        _ => Some(form.clone()),
    });
    let first = resolved.next()?;
    resolved.try_fold(first, |all, next| all.intersect(&next).ok())
}

fn arrays(view: ArrayView, folds: u32) -> Arrays {
    let contains = view.contains.into_iter().map(|due| {
        let both = view.items.as_ref().and_then(|items| items.intersect(&due.schema).ok());
        (convert(&both.unwrap_or(due.schema), folds), count(due.min_contains).unwrap_or(1))
    });
    Arrays {
        min: count(view.min_items).unwrap_or(0),
        max: count(view.max_items),
        unique: view.distinctness == Distinctness::AllDistinct,
        repeated: view.distinctness == Distinctness::SomeRepeated,
        prefix: view.prefix_items.iter().map(|form| convert(form, folds)).collect(),
        contains: contains.collect(),
        items: view.items.map(|form| convert(&form, folds)).unwrap_or_default(),
    }
}

fn objects(view: ObjectView, folds: u32) -> Objects {
    let properties = view.properties.iter();
    let patterns = view.pattern_properties.iter();
    let patterns =
        patterns.filter_map(|(text, form)| Some((Pattern::new(text)?, convert(form, folds))));
    let strays = view.violations.iter().map(|violation| match violation {
        ObjectViolationView::PatternValueFails { pattern, .. } => Pattern::new(pattern),
        _ => None,
    });
    Objects {
        min: count(view.min_properties).unwrap_or(0),
        max: count(view.max_properties),
        required: view.required,
        properties: properties.map(|(name, form)| (name.clone(), convert(form, folds))).collect(),
        patterns: patterns.collect(),
        names: view.property_names.map(|form| convert(&form, folds)),
        additional: view.additional_properties.map(|form| convert(&form, folds)),
        strays: strays.collect(),
    }
}

pub fn of_type(kind: JsonType) -> Shape {
    match kind {
        JsonType::Null => Shape::Choice(vec![Value::Null]),
        JsonType::Boolean => Shape::Choice(vec![json!(false), json!(true)]),
        JsonType::Integer => Shape::Number(Numbers { integer: true, ..Numbers::default() }),
        JsonType::Number => Shape::Number(Numbers::default()),
        JsonType::String => Shape::Text(Texts::default()),
        JsonType::Array => Shape::Array(Box::default()),
        JsonType::Object => Shape::Object(Box::default()),
    }
}

/// A validator for one string or number, so that a bad draw is redone there and not at the root.
fn validator(form: &CanonicalSchema) -> Option<Box<Validator>> {
    schema::compile(&form.to_json_schema(), true).ok().map(Box::new)
}

fn count(number: Option<Number>) -> Option<usize> {
    number?.as_f64().map(|count| count as usize)
}
