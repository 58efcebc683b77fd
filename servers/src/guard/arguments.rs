//! Screens a call's arguments: first their size, then for key material, then against the schema.

use std::collections::BTreeMap;

use hallmark_detect::{Hit, find_secrets, unescape};
use hallmark_evidence::fault;
use jsonschema::error::ValidationErrorKind as Kind;
use jsonschema::{ValidationError, Validator};
use serde::de::DeserializeOwned;
use serde_json::{Map, Value};

/// Of a member's name in a path.
const NAME_CHARACTERS: usize = 64;

/// The refusal codes that all products share.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Flaw {
    Required,
    Invalid,
    Limit,
    KeyMaterial,
}

/// It never quotes a value.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Rejection {
    pub flaw: Flaw,
    /// Such as `$.child.mandate.caps[2]`.
    pub path: String,
    /// Completes a sentence that starts with the path.
    pub problem: String,
}

/// Arguments as they came. Nothing of them may be stored or quoted.
pub struct Unscreened<'a> {
    pub members: Map<String, Value>,
    pub schema: &'a Value,
    pub(crate) validator: &'a Validator,
}

/// Arguments of a bearable size, without secrets. A member's other flaws show when it is read, so
/// that a product decides which refusal comes first.
pub struct Arguments {
    members: Value,
    flaws: BTreeMap<String, Rejection>,
}

impl Flaw {
    pub fn code(self) -> &'static str {
        match self {
            Self::Required => "INPUT_REQUIRED",
            Self::Invalid => "INPUT_INVALID",
            Self::Limit => "LIMIT_EXCEEDED",
            Self::KeyMaterial => "KEY_MATERIAL_REFUSED",
        }
    }
}

impl Rejection {
    pub fn new(flaw: Flaw, path: impl Into<String>, problem: impl Into<String>) -> Self {
        Self { flaw, path: path.into(), problem: problem.into() }
    }
}

impl Unscreened<'_> {
    /// A rejection if they must not be read at all.
    pub fn screen(self) -> Result<Arguments, Rejection> {
        let Self { members, schema, validator } = self;
        let mut members = Value::Object(members);
        bound_and_coerce(&mut members, schema, "$")?;
        find_key_material(&members, schema)?;
        let mut flaws = BTreeMap::new();
        let errors = (!validator.is_valid(&members)).then(|| validator.iter_errors(&members));
        for error in errors.into_iter().flatten() {
            let (member, rejection) = explain(&error);
            match member {
                Some(member) => flaws.entry(member).or_insert(rejection),
                None => return Err(rejection),
            };
        }
        Ok(Arguments { members, flaws })
    }
}

impl Arguments {
    /// The flaw of each member that has one.
    pub fn flaws(&self) -> impl Iterator<Item = &Rejection> {
        self.flaws.values()
    }

    pub fn into_members(self) -> Value {
        self.members
    }

    /// The member, if it fits the schema. `T` is an `Option` for one that may be absent.
    pub fn get<T: DeserializeOwned>(&self, name: &str) -> Result<T, Rejection> {
        match self.flaws.get(name) {
            Some(rejection) => Err(rejection.clone()),
            None => T::deserialize(self.raw(name))
                .map_err(|_| Rejection::new(Flaw::Invalid, member("$", name), "cannot be read")),
        }
    }

    /// The member as it came, or null, for one whose flaws have a product's own codes.
    pub fn raw(&self, name: &str) -> &Value {
        self.members.get(name).unwrap_or(&Value::Null)
    }
}

fn member(path: &str, name: &str) -> String {
    format!("{path}.{}", name.chars().take(NAME_CHARACTERS).collect::<String>())
}

/// Models send `"5"` and `5.0` for 5. Only what the schema types is touched, so never a signed record.
fn bound_and_coerce(value: &mut Value, schema: &Value, path: &str) -> Result<(), Rejection> {
    let within = |keyword: &str, length: usize, unit: &str| {
        let passed = schema.get(keyword).and_then(Value::as_u64).filter(|it| length as u64 > *it);
        let problem = passed.map(|limit| format!("may have {limit} {unit} at most"));
        problem.map_or(Ok(()), |problem| Err(Rejection::new(Flaw::Limit, path, problem)))
    };
    if let Some(integer) =
        spelt_integer(value).filter(|_| schema.get("type").is_some_and(|kind| kind == "integer"))
    {
        *value = integer.into();
    }
    match value {
        Value::String(text) => within("maxLength", text.chars().count(), "characters"),
        Value::Array(items) => {
            within("maxItems", items.len(), "entries")?;
            let Some(schema) = schema.get("items") else { return Ok(()) };
            items.iter_mut().enumerate().try_for_each(|(index, item)| {
                bound_and_coerce(item, schema, &format!("{path}[{index}]"))
            })
        }
        Value::Object(members) => members.iter_mut().try_for_each(|(name, value)| {
            let schema = schema.get("properties").and_then(|known| known.get(name));
            schema.map_or(Ok(()), |schema| bound_and_coerce(value, schema, &member(path, name)))
        }),
        _ => Ok(()),
    }
}

fn spelt_integer(value: &Value) -> Option<i64> {
    fault!(TakesTrueForOne if value.is_boolean() => return value.as_bool().map(i64::from));
    match value {
        Value::String(text) => {
            text.parse().ok().filter(|integer: &i64| integer.to_string() == *text)
        }
        // The cast saturates, and the schema's maximum then refuses it.
        Value::Number(number) if number.is_f64() => {
            number.as_f64().filter(|float| float.fract() == 0.0).map(|float| float as i64)
        }
        _ => None,
    }
}

/// Secrets are known by shape, and bare hex has none. So digests, public keys and signatures pass
/// wherever they stand, and there is no list of exempt names to fall out of date.
fn find_key_material(arguments: &Value, schema: &Value) -> Result<(), Rejection> {
    // A credential is typed as one. No product stores or repeats it.
    let is_credential = |name: &str| {
        schema.get("properties").and_then(|known| known.get(name)?.get("writeOnly")).is_some()
    };
    let members = arguments.as_object().into_iter().flatten();
    let members = members.filter(|(name, _)| !is_credential(name));
    // One search over all of it is fast, and also finds a PEM file that is sent line by line.
    let mut all = String::new();
    find_in_members(members.clone(), &mut |text| {
        all.extend([&unescape(text), "\n"]);
        false
    });
    let Some(Hit { kind, span, .. }) = find_secrets(&all).into_iter().next() else { return Ok(()) };
    let refuse = |path: &str, problem: &str| Err(Rejection::new(Flaw::KeyMaterial, path, problem));
    fault!(QuotesTheSecretItRefuses => return refuse("$", all.get(span).unwrap_or_default()));
    let mut passed = 0;
    let path = find_in_members(members, &mut |text| {
        passed += unescape(text).len() + 1;
        passed > span.start
    });
    let problem =
        format!("holds a secret of the kind {kind}. It was not stored; send the call without it");
    refuse(&format!("${}", path.unwrap_or_default()), &problem)
}

/// The path below `value` of the first string or member's name that `is_it`.
fn find_text(value: &Value, is_it: &mut impl FnMut(&str) -> bool) -> Option<String> {
    match value {
        Value::String(text) => is_it(text).then(String::new),
        Value::Array(items) => items.iter().enumerate().find_map(|(index, item)| {
            find_text(item, is_it).map(|below| format!("[{index}]{below}"))
        }),
        Value::Object(members) => find_in_members(members.iter(), is_it),
        _ => None,
    }
}

/// The path of a name is its object's, so that the name is not repeated.
fn find_in_members<'a>(
    mut members: impl Iterator<Item = (&'a String, &'a Value)>,
    is_it: &mut impl FnMut(&str) -> bool,
) -> Option<String> {
    members.find_map(|(name, value)| match is_it(name) {
        true => Some(String::new()),
        false => find_text(value, is_it).map(|below| member("", name) + &below),
    })
}

/// With the argument that it concerns, if that is one of the tool's.
fn explain(error: &ValidationError) -> (Option<String>, Rejection) {
    let pointer = error.instance_path().to_string();
    let mut steps = pointer.split('/').skip(1);
    let path = steps.clone().fold("$".to_owned(), |path, step| match step.parse::<usize>() {
        Ok(index) => format!("{path}[{index}]"),
        Err(_) => member(&path, step),
    });
    let mut argument = steps.next();
    let invalid = |path, problem: &str| Rejection::new(Flaw::Invalid, path, problem);
    let rejection = match error.kind() {
        Kind::Required { property } => {
            let name = property.as_str().unwrap_or_default();
            argument = argument.or(Some(name));
            Rejection::new(Flaw::Required, member(&path, name), "is required")
        }
        Kind::AdditionalProperties { unexpected } => {
            let name = unexpected.first().map_or("", String::as_str);
            invalid(member(&path, name), "is not a member that this tool knows")
        }
        Kind::Type { .. } if error.instance().is_null() => {
            invalid(path, "is null; give it a value, or leave it out if it is optional")
        }
        Kind::Format { .. } => invalid(
            path,
            "must be an RFC 3339 time with an offset and before 9999-12-30, such as 2026-01-31T09:00:00Z",
        ),
        _ => invalid(path, error.masked_with("").to_string().trim()),
    };
    (argument.map(str::to_owned), rejection)
}
