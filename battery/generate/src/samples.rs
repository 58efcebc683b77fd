//! Ordinary values for a format, a description or a name. Random text rarely gets past a parser.

use hallmark_core::regex;
use hallmark_core::scratch::{Contents, DATABASE, PLACEHOLDER};
use hallmark_core::text::{head, words};
use serde_json::Value;

/// A description is searched this far, and yields at most this many values.
const MAX_DESCRIPTION: usize = 2_000;
const MAX_DESCRIBED: usize = 12;

/// An ordinary value first, then the edges of the format.
pub fn of_format(format: &str) -> &'static [&'static str] {
    match format {
        "date-time" => &[
            "2024-01-15T10:30:00Z",
            "2024-02-29T23:59:59.999+14:00",
            "0001-01-01T00:00:00Z",
            "9999-12-31T23:59:59-12:00",
        ],
        "date" => &["2024-01-15", "2024-02-29", "0001-01-01", "9999-12-31"],
        "time" => &["10:30:00Z", "23:59:59.999-12:00", "00:00:00Z"],
        "duration" => &["PT1S", "PT0S", "P1Y2M3DT4H5M6S"],
        "uuid" => &["3f2b8c1e-7a4d-4e9b-9c55-0d6e1a2b3c4d", "00000000-0000-0000-0000-000000000000"],
        // Addresses that are reserved for documentation and never routed.
        "ipv4" => &["192.0.2.1", "203.0.113.255"],
        "ipv6" => &["2001:db8::1", "2001:db8:ffff:ffff:ffff:ffff:ffff:ffff"],
        "uri-template" => &["https://host.invalid/{id}"],
        "json-pointer" => &["", "/a/0"],
        "relative-json-pointer" => &["0", "1/a"],
        "regex" => &["a", "^[a-z]+$"],
        "byte" | "base64" => &["aGVsbG8=", ""],
        _ => &[],
    }
}

/// The values that a description quotes, gives as examples, or spells out as a date or time layout.
pub fn described(description: &str) -> Vec<Value> {
    let layout_pattern =
        regex!(r"(?i-u)\b(?:yyyy|hh|dd|mm)(?:[-/:. T](?:yyyy|mm|dd|hh|sss?))+Z?\b");
    let quoted_pattern =
        regex!(r#"(?:^|[^A-Za-z0-9])(?:'([^'\n]{1,80})'|"([^"\n]{1,80})"|`([^`\n]{1,80})`)"#);
    let listed_pattern = regex!(
        r"(?i)(?:e\.g\.|for example|such as|examples?:|defaults? to|default:|one of)[,: ]*([^()\n]{1,120}?)(?:[()\n]|\.\s|\.?$)",
    );
    let description = head(description, MAX_DESCRIPTION);
    let quoted = quoted_pattern.captures_iter(description);
    let quoted = quoted.filter_map(|found| Some(found.iter().skip(1).flatten().next()?.as_str()));
    let listed = listed_pattern
        .captures_iter(description)
        .filter_map(|found| found.get(1))
        .flat_map(|list| list.as_str().split(','))
        .flat_map(|item| item.split(" or "))
        .map(str::trim)
        .filter(|item| !item.is_empty() && !item.contains(['\'', '"', '`']));
    let named = quoted.chain(listed).filter(|text| !layout_pattern.is_match(text));
    let mut texts = json_examples(description);
    texts.extend(named.take(MAX_DESCRIBED).map(str::to_owned));
    texts.extend(layout_pattern.find_iter(description).map(|layout| fill_layout(layout.as_str())));
    let standards = ["ISO 8601", "ISO8601", "ISO-8601", "RFC 3339", "RFC3339"];
    if standards.iter().any(|name| description.contains(name)) {
        let ordinary = |format| of_format(format).first().map(|text| text.to_string());
        texts.extend(["date-time", "date"].into_iter().filter_map(ordinary));
    }
    if regex!("(?i-u)in the (?:past|future)").is_match(description) {
        texts.extend(
            ["2099-01-15T10:30:00Z", "2099-01-16T10:30:00Z", "2099-01-15"].map(str::to_owned),
        );
    }
    texts.extend(statements(description));
    let numbers: Vec<Value> =
        texts.iter().filter_map(|text| text.parse().ok()).map(Value::Number).collect();
    texts.into_iter().map(Value::String).chain(numbers).collect()
}

/// For a description that asks for JSON in a string: the examples that it gives, and else plain ones.
fn json_examples(description: &str) -> Vec<String> {
    if !regex!(
        r"(?i-u)\bJSON[ -](?:string|array|object|encoded|formatted)|(?:as|valid|invalid) JSON"
    )
    .is_match(description)
    {
        return Vec::new();
    }
    let example = |(at, _)| {
        let mut values = serde_json::Deserializer::from_str(description.get(at..)?).into_iter();
        values.next()?.ok().map(|value: Value| value.to_string())
    };
    let first = description.match_indices(['{', '[']).find_map(example);
    first.into_iter().chain(["{}".into(), "[]".into()]).collect()
}

/// SQL for a description that asks for some. The statements are all about one table.
fn statements(description: &str) -> Vec<String> {
    const STATEMENTS: [(&str, &str); 4] = [
        ("CREATE TABLE", "CREATE TABLE hallmark_probe (name TEXT)"),
        ("INSERT", "INSERT INTO hallmark_probe (name) VALUES ('hello')"),
        ("SELECT", "SELECT * FROM hallmark_probe"),
        ("SELECT", "SELECT 1"),
    ];
    let mut ranked = STATEMENTS.to_vec();
    ranked.retain(|(verb, _)| description.contains(verb) || description.contains("SQL"));
    ranked.sort_by_key(|(verb, _)| !description.contains(verb));
    ranked.into_iter().map(|(_, statement)| statement.to_owned()).collect()
}

/// The file extensions that a text names, each with its dot.
pub fn extensions(text: &str) -> Vec<String> {
    let extension_pattern = regex!(r#"(?-u)(?:^|[\s('"`*/,\[])(\.[a-z][a-z0-9]{1,6})\b"#);
    let found = extension_pattern.captures_iter(text).filter_map(|found| found.get(1));
    found.take(MAX_DESCRIBED).map(|extension| extension.as_str().to_owned()).collect()
}

/// The extension of the files that a word in a parameter's name stands for.
pub fn extension_of(word: &str) -> Option<String> {
    match word {
        "image" | "img" | "picture" | "photo" | "png" => Some(".png".into()),
        "db" | "database" | "sqlite" => Some(".db".into()),
        "csv" | "json" => Some(format!(".{word}")),
        _ => None,
    }
}

/// `MM` is a month or a minute and `DD` may come first, so every field gets a value that fits all.
fn fill_layout(layout: &str) -> String {
    let fields =
        [("YYYY", "2024"), ("SSS", "000"), ("MM", "10"), ("DD", "11"), ("HH", "12"), ("SS", "00")];
    fields.iter().fold(layout.to_uppercase(), |text, (field, value)| text.replace(field, value))
}

/// What a parameter of this name may mean in the sample repository or database, if scratch has that.
pub fn in_scratch(name: &str, scratch: &Contents) -> Vec<String> {
    let mut name = words(name);
    name.pop_if(|last| last == "name");
    let has_a_database = scratch.files.iter().any(|file| file == DATABASE);
    match name.last().map_or("", String::as_str) {
        "revision" | "rev" | "ref" | "commit" | "sha" | "branch" | "target"
            if scratch.has_a_repository =>
        {
            vec!["main".into(), "HEAD".into()]
        }
        "repo" | "repository" if scratch.has_a_repository => vec![PLACEHOLDER.into()],
        "table" if has_a_database => vec!["items".into()],
        "db" | "database" if has_a_database => vec![format!("{PLACEHOLDER}/{DATABASE}")],
        _ => Vec::new(),
    }
}

/// Values that suit a parameter of this name.
pub fn named(name: &str) -> &'static [&'static str] {
    let name = words(name);
    match name.iter().map(String::as_str).collect::<Vec<_>>().as_slice() {
        [.., "timezone" | "tz"] | [.., "time", "zone"] => &["UTC", "Europe/Paris"],
        [.., "date" | "day"] => &["2024-01-15"],
        [.., "time" | "datetime" | "timestamp" | "since" | "until"] => {
            &["2024-01-15T10:30:00Z", "10:30"]
        }
        [.., "language" | "lang" | "locale"] => &["en", "en-US"],
        [.., "expression" | "formula"] => &["1 + 2"],
        ["graphql", ..] | [.., "graphql"] => &["{ __typename }"],
        [.., "json"] => &[r#"{"a":1}"#],
        [.., "version"] => &["1.0.0"],
        [.., "color" | "colour"] => &["#336699"],
        [.., "ip"] | [.., "ip", "address"] => of_format("ipv4"),
        [.., "uuid"] => of_format("uuid"),
        [.., "base64" | "b64"] | ["base64" | "b64", ..] => &["aGVsbG8="],
        _ => &[],
    }
}
