//! A TOML or JSON file as one tree, whose every error names the file, the line and the cause.

use std::fmt::Display;
use std::path::{Path, PathBuf};

use hallmark_battery::report::suggestion;
use hallmark_evidence::{decode_text, read_file};
use jsonc_parser::ast;
use jsonc_parser::common::Ranged;
use serde_json::Value;
use toml::de::{DeTable, DeValue};

use crate::exit::Failure;

/// A client's settings may hold its whole history beside its servers.
const FILE_LIMIT: u64 = 16 << 20;

pub struct Source {
    pub path: PathBuf,
    text: String,
}

pub struct Node<'s> {
    source: &'s Source,
    /// Of its key, if it has one.
    offset: usize,
    /// Its key, or its list's.
    pub name: String,
    shape: Shape<'s>,
}

enum Shape<'s> {
    Plain(Value),
    List(Vec<Node<'s>>),
    Table(Vec<Node<'s>>),
}

pub type Read<T> = Result<T, Failure>;

impl Source {
    pub fn read(path: &Path) -> Read<Self> {
        let bytes = read_file(path, FILE_LIMIT)?;
        let text = decode_text(&bytes).map_err(|cause| {
            let good = bytes.utf8_chunks().next().map_or("", |chunk| chunk.valid());
            Failure::usage(format!("{}:{}: {cause}", path.display(), good.split('\n').count()))
        })?;
        Ok(Self { path: path.to_owned(), text: text.replace("\r\n", "\n").replace('\r', "\n") })
    }

    /// No error quotes the line, which may hold a secret.
    fn error(&self, offset: usize, cause: impl Display) -> Failure {
        let line = 1 + self.text.bytes().take(offset).filter(|byte| *byte == b'\n').count();
        Failure::usage(format!("{}:{line}: {cause}", self.path.display()))
    }

    /// Text from a web page or a word processor looks right, and the parser's words would not help.
    fn syntax_error(&self, offset: usize, cause: impl Display) -> Failure {
        let (before, after) = self.text.split_at_checked(offset).unwrap_or_default();
        let line = [before.rsplit('\n').next(), after.lines().next()]
            .map(Option::unwrap_or_default)
            .concat();
        let hint = match line
            .chars()
            .find(|character| matches!(character, '\u{a0}' | '“' | '”' | '‘' | '’'))
        {
            Some('\u{a0}') => "; the line has a no-break space",
            Some(_) => "; the line has typographic quotes",
            None if line.starts_with("```") => "; the line is a Markdown fence",
            None => "",
        };
        self.error(offset, format!("{cause}{hint}"))
    }

    /// The directory that its relative paths start from.
    pub fn directory(&self) -> &Path {
        self.path.parent().unwrap_or(Path::new(""))
    }

    pub fn toml(&self) -> Read<Node<'_>> {
        let table = DeTable::parse(&self.text).map_err(|error| {
            self.syntax_error(error.span().map_or(0, |span| span.start), error.message())
        })?;
        self.of_toml(0, "the file", &DeValue::Table(table.into_inner()))
    }

    /// Comments and trailing commas are allowed.
    pub fn json(&self) -> Read<Node<'_>> {
        let parsed =
            jsonc_parser::parse_to_ast(&self.text, &Default::default(), &Default::default());
        let value =
            parsed.map_err(|error| self.syntax_error(error.range().start, error.kind()))?.value;
        Ok(self.of_json(0, "the file", &value.ok_or_else(|| self.error(0, "the file is empty"))?))
    }

    fn of_toml(&self, offset: usize, name: &str, value: &DeValue) -> Read<Node<'_>> {
        let number = |number: Option<Value>| {
            number
                .filter(Value::is_number)
                .ok_or_else(|| self.error(offset, format!("`{name}` is no number that JSON has")))
        };
        let shape = match value {
            DeValue::String(text) => Shape::Plain(text.as_ref().into()),
            DeValue::Integer(whole) => Shape::Plain(number(
                i64::from_str_radix(whole.as_str(), whole.radix()).ok().map(Value::from),
            )?),
            DeValue::Float(real) => {
                Shape::Plain(number(real.as_str().parse::<f64>().ok().map(Value::from))?)
            }
            DeValue::Boolean(truth) => Shape::Plain((*truth).into()),
            DeValue::Datetime(time) => Shape::Plain(time.to_string().into()),
            DeValue::Array(items) => Shape::List(
                items
                    .iter()
                    .map(|item| self.of_toml(item.span().start, name, item.get_ref()))
                    .collect::<Read<_>>()?,
            ),
            DeValue::Table(table) => {
                let mut members: Vec<Node> = table
                    .iter()
                    .map(|(key, member)| {
                        self.of_toml(key.span().start, key.get_ref(), member.get_ref())
                    })
                    .collect::<Read<_>>()?;
                members.sort_by_key(|member| member.offset);
                Shape::Table(members)
            }
        };
        Ok(Node { source: self, offset, name: name.to_owned(), shape })
    }

    fn of_json(&self, offset: usize, name: &str, value: &ast::Value) -> Node<'_> {
        let shape = match value {
            ast::Value::StringLit(text) => Shape::Plain(text.value.as_ref().into()),
            ast::Value::NumberLit(number) => {
                Shape::Plain(number.value.parse().unwrap_or_else(|_| number.value.into()))
            }
            ast::Value::BooleanLit(truth) => Shape::Plain(truth.value.into()),
            ast::Value::NullKeyword(_) => Shape::Plain(Value::Null),
            ast::Value::Array(list) => Shape::List(
                list.elements.iter().map(|item| self.of_json(item.start(), name, item)).collect(),
            ),
            ast::Value::Object(object) => Shape::Table(
                object
                    .properties
                    .iter()
                    .map(|member| self.of_json(member.start(), member.name.as_str(), &member.value))
                    .collect(),
            ),
        };
        Node { source: self, offset, name: name.to_owned(), shape }
    }
}

impl<'s> Node<'s> {
    pub fn error(&self, cause: impl Display) -> Failure {
        self.source.error(self.offset, cause)
    }

    fn must_be(&self, what: &str) -> Failure {
        self.error(format!("`{}` must be {what}", self.name))
    }

    fn plain<'n, T>(&'n self, what: &str, read: impl FnOnce(&'n Value) -> Option<T>) -> Read<T> {
        let Shape::Plain(value) = &self.shape else { return Err(self.must_be(what)) };
        read(value).ok_or_else(|| self.must_be(what))
    }

    pub fn text(&self) -> Read<&str> {
        self.plain("a string", Value::as_str)
    }

    /// A number or a boolean is taken as it is written.
    pub fn word(&self) -> Read<String> {
        self.plain("a string with no NUL", |value| {
            let value = Some(value)
                .filter(|value| value.as_str().is_none_or(|text| !text.contains('\0')))?;
            value.as_str().map(str::to_owned).or((!value.is_null()).then(|| value.to_string()))
        })
    }

    pub fn truth(&self) -> Read<bool> {
        self.plain("true or false", Value::as_bool)
    }

    pub fn number(&self) -> Read<f64> {
        self.plain("a number", Value::as_f64)
    }

    pub fn count<T: TryFrom<u64>>(&self) -> Read<T> {
        self.plain("a whole number, and neither negative nor huge", |value| {
            value.as_u64()?.try_into().ok()
        })
    }

    pub fn path(&self) -> Read<PathBuf> {
        Ok(self.source.directory().join(self.text()?))
    }

    /// One value stands for a list of it.
    pub fn items(&self) -> &[Self] {
        match &self.shape {
            Shape::List(items) => items,
            Shape::Plain(Value::Null) => &[],
            _ => std::slice::from_ref(self),
        }
    }

    pub fn words(&self) -> Read<Vec<String>> {
        self.items().iter().map(Self::word).collect()
    }

    pub fn members(&self) -> Read<&[Self]> {
        let members = match &self.shape {
            Shape::Table(members) => members,
            Shape::Plain(Value::Null) => return Ok(&[]),
            _ => return Err(self.must_be("a table of keys and values")),
        };
        let mut names = std::collections::BTreeSet::new();
        match members.iter().find(|member| !names.insert(&member.name)) {
            Some(second) => Err(second.error(format!("`{}` is given twice", second.name))),
            None => Ok(members),
        }
    }

    pub fn get(&self, name: &str) -> Option<&Self> {
        let Shape::Table(members) = &self.shape else { return None };
        members.iter().find(|member| member.name == name)
    }

    /// The error for a key that is none of `known`.
    pub fn unknown(&self, known: &[&str]) -> Failure {
        let hint =
            Some(suggestion(&self.name, known.iter().copied())).filter(|hint| !hint.is_empty());
        let hint = hint.unwrap_or_else(|| format!("; the keys here are {}", known.join(", ")));
        self.error(format!("there is no key `{}`{hint}", self.name))
    }

    /// TOML has no `null`, so a string may spell the JSON out.
    pub fn json(&self) -> Read<Value> {
        match &self.shape {
            Shape::Plain(Value::String(text)) if text.trim_start().starts_with(['{', '[']) => {
                hallmark_evidence::parse_document(text.as_bytes())
                    .map_err(|cause| self.error(format!("in `{}`: {cause}", self.name)))
            }
            _ => Ok(self.value()),
        }
    }

    fn value(&self) -> Value {
        match &self.shape {
            Shape::Plain(value) => value.clone(),
            Shape::List(items) => items.iter().map(Self::value).collect(),
            Shape::Table(members) => {
                members.iter().map(|member| (&member.name, member.value())).collect()
            }
        }
    }
}
