//! Drafts a policy from a server's tools. Which arguments are paths or hosts is a guess by their names.

use std::collections::BTreeSet;
use std::fmt::Write;

use hallmark_span::Kind;
use serde_json::Value;

use super::pointer::alternatives;

/// An argument whose name ends in one of these words is taken for a path, or for a host.
const PATH_WORDS: [&str; 11] = [
    "path",
    "filepath",
    "pathname",
    "file",
    "filename",
    "dir",
    "directory",
    "folder",
    "cwd",
    "workdir",
    "root",
];
const HOST_WORDS: [&str; 6] = ["url", "uri", "host", "hostname", "domain", "endpoint"];

/// These are paths if the tool or the argument's description speaks of files.
const VAGUE_WORDS: [&str; 7] = ["source", "src", "destination", "dest", "dst", "target", "output"];

/// References may form a circle.
const DEPTH: usize = 6;

fn words(name: &str) -> Vec<String> {
    let mut spaced = String::new();
    for (before, letter) in std::iter::once(' ').chain(name.chars()).zip(name.chars()) {
        spaced.extend((before.is_lowercase() && letter.is_uppercase()).then_some(' '));
        spaced.extend(letter.to_lowercase());
    }
    let singular = |word: &str| {
        word.strip_suffix("ies")
            .map_or(word.trim_end_matches('s').into(), |stem| format!("{stem}y"))
    };
    spaced.split(|letter: char| !letter.is_alphanumeric()).map(singular).collect()
}

fn kind_of(tool: &str, name: &str, schema: &Value) -> Option<Kind> {
    let last = words(name).pop()?;
    let told =
        format!("{tool} {}", schema.get("description").and_then(Value::as_str).unwrap_or_default());
    let is_of_files = || words(&told).iter().any(|word| PATH_WORDS.contains(&&**word));
    if HOST_WORDS.contains(&&*last)
        || schema.get("format").is_some_and(|it| it == "uri" || it == "hostname")
    {
        Some(Kind::Host)
    } else {
        (PATH_WORDS.contains(&&*last) || (VAGUE_WORDS.contains(&&*last) && is_of_files()))
            .then_some(Kind::Path)
    }
}

/// The pointers of the arguments of `tool` that look like paths or hosts.
pub fn guess(tool: &str, schema: &Value) -> BTreeSet<(Kind, String)> {
    let (mut found, mut open) = (BTreeSet::new(), vec![(schema, String::new(), None, 0)]);
    while let Some((part, pointer, kind, depth)) = open.pop() {
        let types = part
            .get("type")
            .map(|it| it.as_array().map_or(std::slice::from_ref(it), Vec::as_slice));
        if types.is_some_and(|types| types.contains(&"string".into())) && part.get("enum").is_none()
        {
            found.extend(kind.map(|kind| (kind, pointer.clone())));
        }
        if depth < DEPTH {
            open.extend(
                alternatives(part, schema).map(|other| (other, pointer.clone(), kind, depth + 1)),
            );
            open.extend(
                part.get("items").map(|items| (items, format!("{pointer}/*"), kind, depth + 1)),
            );
            for (name, inner) in
                part.get("properties").and_then(Value::as_object).into_iter().flatten()
            {
                let step = name.replace('~', "~0").replace('/', "~1");
                open.push((
                    inner,
                    format!("{pointer}/{step}"),
                    kind_of(tool, name, inner),
                    depth + 1,
                ));
            }
        }
    }
    found
}

/// As a TOML string that a terminal shows as it is.
fn quoted(text: &str) -> String {
    let escaped = text.chars().map(|letter| match letter {
        '"' | '\\' => format!("\\{letter}"),
        _ if letter.escape_debug().len() > 1 && letter != '\'' => {
            format!("\\U{:08X}", u32::from(letter))
        }
        _ => letter.into(),
    });
    format!("\"{}\"", escaped.collect::<String>())
}

fn list<'a>(items: impl IntoIterator<Item = &'a String>) -> String {
    format!("[{}]", Vec::from_iter(items.into_iter().map(|item| quoted(item))).join(", "))
}

/// `directories` are those that the server's command names.
pub fn policy<'a>(
    tools: impl Iterator<Item = (&'a str, &'a Value)>,
    directories: &[String],
) -> String {
    let (mut names, mut tables, mut kinds) = (String::new(), String::new(), BTreeSet::new());
    for (name, tool) in tools {
        let may_write = tool.pointer("/annotations/readOnlyHint").is_none_or(|hint| hint != true);
        writeln!(
            names,
            "  {},{}",
            quoted(name),
            if may_write { "  # may change things" } else { "" }
        )
        .ok();
        let guessed = guess(name, tool.get("inputSchema").unwrap_or(&Value::Null));
        if !guessed.is_empty() {
            writeln!(tables, "\n[tool.{}]", quoted(name)).ok();
        }
        for kind in BTreeSet::from_iter(guessed.iter().map(|(kind, _)| *kind)) {
            let pointers =
                guessed.iter().filter(|(own, _)| *own == kind).map(|(_, pointer)| pointer);
            writeln!(tables, "{kind}s = {}", list(pointers)).ok();
            kinds.insert(kind);
        }
    }
    let mut places = String::new();
    if kinds.contains(&Kind::Path) {
        writeln!(places, "paths = {}  # with all beneath them", list(directories)).ok();
    }
    if kinds.contains(&Kind::Host) {
        places += "hosts = []  # such as \"example.com\", with its subdomains; \"*\" is any\n";
    }
    format!(
        r#"# What the top agent may do. Its sub-agents get no more. Remove the tools that it should not have.
[root]
tools = [
{names}]
{places}spend = 1000  # for all agents together
expires = "8h"

[tool."*"]
cost = 1

# The arguments that are held to an agent's paths and hosts. They were guessed from their names, so
# check them against the tools: an argument that is not named here is held to neither.
{}"#,
        tables.trim_start()
    )
}
