//! Reads what an error says of the answer that was wanted, in the words of the usual validators and runtimes.

use hallmark_core::candidate::embedded;
use hallmark_core::json::{items_at, strings};
use hallmark_core::regex;
use hallmark_core::text::head;
use serde_json::{Value, json};

use super::edit::{Edit, Path};
use crate::answers::values::{self, LINK, TEXT, TIME};

const MAX_TEXT: usize = 256 << 10;
const MAX_EDITS: usize = 400;

const OF_LISTS: &str = "map forEach filter find findIndex some every reduce join sort flatMap flat length \
    slice push concat reverse at includes 0 1 Symbol(Symbol.iterator) append extend";
const OF_TEXTS: &str = "toLowerCase toUpperCase split trim replace replaceAll substring substr startsWith \
    endsWith charAt match padEnd padStart localeCompare toString lower upper strip lstrip rstrip \
    startswith endswith title capitalize encode splitlines";
const OF_NUMBERS: &str = "toFixed toLocaleString toPrecision";

#[derive(Debug, Default)]
pub struct Complaints {
    /// What a validator has asked for, by its path from the value that was validated.
    pub edits: Vec<Edit>,
    pub others: Vec<Complaint>,
    /// The first line or so, for looking it up in the server's code.
    pub message: String,
    /// Equal for two errors that differ only in the values that they quote.
    pub signature: String,
}

#[derive(Debug, PartialEq)]
pub enum Complaint {
    /// A member of this name was looked for.
    Missing(String),
    /// Some member is missing, and should have been like `wanted`. `used` is what was read of it.
    Unnamed {
        used: Option<String>,
        wanted: Value,
    },
    /// The variable or member of this name should have been like `wanted`.
    Named {
        name: String,
        wanted: Value,
    },
    /// Some value like `found` should have been like `wanted`.
    WrongKind {
        found: Value,
        wanted: Value,
    },
    EmptyList,
}

/// The plainest value of which `used` can be read.
pub fn holder_of(used: &str) -> Value {
    let is_in = |list: &str| list.split(' ').any(|known| known == used);
    match used {
        "0" | "1" => json!([values::record(), values::record()]),
        "get" | "items" | "keys" | "values" => values::record(),
        _ if is_in(OF_LISTS) => json!([]),
        _ if is_in(OF_TEXTS) => TEXT.into(),
        _ if is_in(OF_NUMBERS) => 1.into(),
        _ => json!({used: values::value_for(used)}),
    }
}

/// A value of the type or format that some language calls `kind`, for the member at `path`.
fn of_kind(kind: &str, path: &[String]) -> Value {
    let name = path.iter().rfind(|step| step.parse::<usize>().is_err()).map_or("", String::as_str);
    let kind = kind.to_lowercase();
    let is = |starts: &str| starts.split(' ').any(|start| kind.starts_with(start));
    match () {
        () if is("array list tuple set sequence []") => {
            json!(Vec::from_iter((path.len() < 3).then(|| json!({}))))
        }
        () if is("object dict model record map struct dataclass") => json!({}),
        () if is("bool") => values::scalar_for(name).as_bool().unwrap_or(false).into(),
        () if is("int uint float number decimal bigint i32 i64 u32 u64 usize f32 f64") => 1.into(),
        () if is("null none") => Value::Null,
        () if is("datetime time.time") => TIME.into(),
        () if is("url uri") => LINK.into(),
        () if is("date email uuid guid") => {
            values::text_for(kind.split('_').next().unwrap_or_default())
        }
        () if is("str") => values::text_for(name),
        () => values::scalar_for(name),
    }
}

fn path_of(dotted: &str) -> Path {
    dotted.split(['.', '[', ']', '/']).filter(|step| !step.is_empty()).map(str::to_owned).collect()
}

impl Complaints {
    pub fn read(failure: &str) -> Self {
        let failure = head(failure, MAX_TEXT);
        // An error may be a text inside JSON, and have JSON of its own.
        let inner = embedded(failure.trim()).map(|json| strings(&json).join("\n"));
        let text = format!("{}\n{failure}", inner.unwrap_or_default());
        let mut edits = zod_issues(&text);
        if edits.is_empty() {
            edits.extend(zod_prose(&text).chain(pydantic(&text)).chain(go(&text)));
        }
        edits.truncate(MAX_EDITS);
        let (others, message) = (of_runtimes(&text), head(text.trim(), 300).to_owned());
        let own_words = message.split(['{', '[', '<', '\n']).next().unwrap_or_default();
        let signature = match (edits.is_empty(), others.is_empty()) {
            (true, true) => own_words.replace(|part: char| !part.is_alphabetic(), ""),
            _ => format!("{edits:?} {others:?}"),
        };
        Self { edits, others, message, signature }
    }
}

/// Zod's list of issues, as JSON.
fn zod_issues(text: &str) -> Vec<Edit> {
    let lists = regex!(r"\[\s*\{").find_iter(text).take(4).filter_map(|start| {
        serde_json::Deserializer::from_str(text.get(start.start()..)?)
            .into_iter::<Value>()
            .next()?
            .ok()
    });
    let mut edits = Vec::new();
    for list in lists {
        if edits.is_empty() {
            for issue in list.as_array().into_iter().flatten() {
                zod_issue(issue, &[], &mut edits);
            }
        }
    }
    edits
}

fn zod_issue(issue: &Value, base: &[String], edits: &mut Vec<Edit>) -> Option<()> {
    let step = |step: &Value| step.as_str().map_or_else(|| step.to_string(), str::to_owned);
    let path: Path =
        base.iter().cloned().chain(issue.get("path")?.as_array()?.iter().map(step)).collect();
    let word = |name: &str| issue.get(name).and_then(Value::as_str);
    let first_of = |name: &str| items_at(issue, name).first();
    let bound = |name: &str| issue.get(name).and_then(Value::as_u64);
    let value = match (word("code")?, first_of("unionErrors"), first_of("errors")) {
        // Zod 3 gives the paths in a branch in full, and Zod 4 from the union on.
        (_, Some(branch), _) => {
            return items_at(branch, "issues")
                .iter()
                .try_for_each(|inner| zod_issue(inner, base, edits));
        }
        (_, _, Some(branch)) => {
            return branch.as_array()?.iter().try_for_each(|inner| zod_issue(inner, &path, edits));
        }
        ("unrecognized_keys", ..) => {
            let removal =
                |key: &Value| Edit { path: [path.clone(), vec![step(key)]].concat(), value: None };
            edits.extend(items_at(issue, "keys").iter().map(removal));
            return Some(());
        }
        ("invalid_literal", ..) => issue.get("expected")?.clone(),
        _ if let Some(option) = first_of("options").or(first_of("values")) => option.clone(),
        ("too_small" | "too_big", ..) => {
            let size = bound("minimum").or(bound("maximum")).unwrap_or(1);
            match word("type").or(word("origin"))? {
                "array" => json!(vec![json!({}); size.min(8) as usize]),
                "string" => "a".repeat(size.min(256) as usize).into(),
                _ => (size + u64::from(bound("minimum").is_some())).into(),
            }
        }
        _ => {
            let kind =
                word("expected").or(word("validation")).or(word("format")).unwrap_or_default();
            // For an enum that is missing, Zod 3 lists its values as the type.
            kind.split('\'').nth(1).map_or_else(|| of_kind(kind, &path), Value::from)
        }
    };
    edits.push(Edit { path, value: Some(value) });
    Some(())
}

/// Zod's issues in words, with the path before each or after it.
fn zod_prose(text: &str) -> impl Iterator<Item = Edit> {
    let after_pattern = regex!(
        r"(?<what>(?:Required|Expected|Invalid (?:input|option))[^\n;]*?)\s+(?:→ )?at .?(?<path>[A-Za-z0-9_.\[\]]+)"
    );
    let before_pattern = regex!(
        r#"(?<path>[A-Za-z0-9_.\[\]]+)(?:: |": ?\[\s*")(?<what>Required|(?:Expected|Invalid (?:input|option): expected) [^\n,;]*)"#
    );
    let pattern = if after_pattern.is_match(text) { after_pattern } else { before_pattern };
    pattern.captures_iter(text).filter_map(|found| {
        let (path, what) = (path_of(found.name("path")?.as_str()), found.name("what")?.as_str());
        let kind = what.split_once("xpected ").unwrap_or_default().1;
        let value =
            kind.split(['"', '\'']).nth(1).map_or_else(|| of_kind(kind, &path), Value::from);
        Some(Edit { path, value: Some(value) })
    })
}

fn pydantic(text: &str) -> impl Iterator<Item = Edit> {
    let error_pattern =
        regex!(r"(?m)^(?<path>[^\n]*)\n  (?<what>[^ \n][^\n]*?) [\[(]type=(?<kind>[a-z_.]+)");
    error_pattern.captures_iter(text).filter_map(|found| {
        let [path, what, kind] =
            ["path", "what", "kind"].map(|name| found.name(name).map_or("", |own| own.as_str()));
        let path = if path.contains("validation error") { Path::new() } else { path_of(path) };
        let value = match kind {
            "extra_forbidden" => None,
            "enum" | "literal_error" => Some(what.split('\'').nth(1)?.into()),
            _ => Some(of_kind(kind.trim_start_matches("type_error."), &path)),
        };
        Some(Edit { path, value })
    })
}

fn go(text: &str) -> impl Iterator<Item = Edit> {
    let error_pattern = regex!(
        r"cannot unmarshal [a-z]+ into Go (?:value|struct field [A-Za-z0-9_]*([A-Za-z0-9_.]*)) of type \*?([^\s]+)"
    );
    error_pattern.captures_iter(text).filter_map(|found| {
        let (path, kind) =
            (path_of(found.get(1).map_or("", |own| own.as_str())), found.get(2)?.as_str());
        let kind =
            if kind.contains('.') && !kind.starts_with(['[', 't']) { "object" } else { kind };
        Some(Edit { value: Some(of_kind(kind, &path)), path })
    })
}

/// The mistakes that JavaScript, Python and serde name by themselves.
fn of_runtimes(text: &str) -> Vec<Complaint> {
    use Complaint::{EmptyList, Missing, Named, Unnamed, WrongKind};
    let last = |pattern: &regex::Regex| -> Option<Vec<String>> {
        let found = pattern.captures_iter(text).last()?;
        Some(found.iter().skip(1).flatten().map(|part| part.as_str().to_owned()).collect())
    };
    let one = |pattern| last(pattern)?.into_iter().next();
    let two = |pattern| <[String; 2]>::try_from(last(pattern)?).ok();
    let says = |signs: &[&str]| signs.iter().any(|sign| text.contains(sign));
    let kinds = |found: &str, wanted: &str| WrongKind {
        found: of_kind(found, &[]),
        wanted: of_kind(wanted, &[]),
    };
    let unnamed = |wanted| Unnamed { used: None, wanted };
    let complaints = [
        one(regex!(
            r"(?m)KeyError:? \(?'([^'\n]+)'|(?:^|: )'([A-Za-z0-9_@$. -]+)'$|'([^'\n]+)' is a required property",
            r"|missing field `([^`]+)`|required property '([^']+)'|missing [0-9] required [a-z -]+: '([^']+)'",
        ))
        .map(Missing),
        one(regex!(r"\(reading '([^']+)'\)|'NoneType' object has no attribute '([^']+)'"))
            .map(|used| Unnamed { wanted: holder_of(&used), used: Some(used) }),
        two(regex!(r"Cannot destructure property '([^']+)' of '[^']*?([A-Za-z0-9_$]*)'"))
            .map(|[used, name]| Named { name, wanted: holder_of(&used) }),
        two(regex!(r"([A-Za-z0-9_$]*)\)?\??\.([A-Za-z]+) is not a function"))
            .map(|[name, used]| Named { name, wanted: holder_of(&used) }),
        one(regex!(r"([A-Za-z0-9_$]*)\)? is not iterable")).map(|name| Named { name, wanted: json!([]) }),
        two(regex!(r"'(str|int|bool|list|dict)' object has no attribute '([^']+)'"))
            .map(|[found, used]| WrongKind { found: of_kind(&found, &[]), wanted: holder_of(&used) }),
        two(regex!(r"invalid type: ([a-z]+)[^\n]*?, expected (?:an? )?([a-z0-9]+)")).map(|[found, wanted]| kinds(&found, &wanted)),
        says(&["string indices must be", "must be a mapping, not str"]).then(|| kinds("str", "dict")),
        says(&["list indices must be", "must be a mapping, not list"]).then(|| kinds("list", "dict")),
        says(&["KeyError: 0", "slice(None", "unhashable type: 'slice'"]).then(|| kinds("dict", "list")),
        says(&["'int' object is not"]).then(|| kinds("int", "list")),
        says(&["expected str instance, dict"]).then(|| kinds("dict", "str")),
        says(&["of type 'str'", "of 'str' and", ": 'str' and", "string to float", "literal for int", "'str' object cannot be"])
            .then(|| kinds("str", "int")),
        says(&["isoformat string", "does not match format", "Unknown string format"]).then(|| kinds("str", "datetime")),
        says(&["Invalid time value", "Invalid Date"]).then(|| unnamed(TIME.into())),
        says(&["NaN", "passed to NoneType", "'NoneType' and", "not 'NoneType'"]).then(|| unnamed(1.into())),
        says(&["'NoneType' object is not iter", "'NoneType' has no len", "undefined is not iter"]).then(|| unnamed(json!([]))),
        says(&["'NoneType' object is not subs", "undefined or null to object"]).then(|| unnamed(values::record())),
        says(&["Received undefined"]).then(|| unnamed(TEXT.into())),
        says(&["index out of range", "StopIteration", "(reading '"]).then_some(EmptyList),
    ];
    complaints.into_iter().flatten().collect()
}
