use hallmark_client::listing::{self, End, TOOLS};
use hallmark_core::clients;
use hallmark_core::json::{items_at, members_at};

use crate::checks::prelude::*;

pub const SPEC: CheckSpec = CheckSpec {
    id: "U11",
    name: "portable schemas",
    revision: 2,
    holds: "Tool names, input schemas and line ends avoid forms that are legal but that major clients reject. Each finding names those clients.",
    rules: &[
        &ROOT_COMBINATOR,
        &ARRAY_WITHOUT_ITEMS,
        &SCHEMA_REFERENCE,
        &UNION_TYPE,
        &BOOLEAN_SCHEMA,
        &UNKNOWN_FORMAT,
        &OLD_DIALECT,
        &UNPORTABLE_NAME,
        &CRLF_LINE_ENDS,
        &OBJECT_WITHOUT_PROPERTIES,
        &TUPLE_ITEMS,
        &EXCLUSIVE_BOUND,
        &UNPORTABLE_KEYWORD,
        &UNPORTABLE_ENUM,
        &UNPORTABLE_PATTERN,
        &UNPORTABLE_PROPERTY_NAME,
        &OLD_OUTPUT_DIALECT,
        &LONG_DESCRIPTION,
        &TOO_MANY_TOOLS,
    ],
    tags: &[],
    method: Method::Server(check),
};

const fn unportable(name: &'static str, what: &'static str, fix: &'static str) -> Rule {
    let clause = "Hallmark: major clients accept the form";
    Rule { name, clause, what, fix, ..Rule::WARNING }
}

const ROOT_COMBINATOR: Rule = unportable(
    "root-combinator",
    "An input schema has `anyOf`, `oneOf` or `allOf` at its root.",
    "List all parameters under `properties`, and check their combination in the tool's code.",
);
const ARRAY_WITHOUT_ITEMS: Rule = unportable(
    "array-without-items",
    "An array's schema has no `items`.",
    "Add `items` with the schema of one item, such as `{\"type\": \"string\"}`.",
);
const SCHEMA_REFERENCE: Rule = unportable(
    "schema-reference",
    "An input schema uses `$ref`.",
    "Replace each `$ref` with the definition that it points to.",
);
const UNION_TYPE: Rule = unportable(
    "union-type",
    "A `type` in an input schema is a list, such as `[\"string\", \"null\"]`.",
    "Give one type, and make the parameter optional instead of nullable.",
);
const BOOLEAN_SCHEMA: Rule = unportable(
    "boolean-schema",
    "The schema of a parameter or of an array's items is just `true` or `false`.",
    "Write a schema object with a `type`.",
);
const UNKNOWN_FORMAT: Rule = unportable(
    "unknown-format",
    "A `format` is not one that JSON Schema defines.",
    "Drop the `format`. For a number, state the range with `minimum` and `maximum`.",
);
const OLD_DIALECT: Rule = unportable(
    "old-dialect",
    "An input schema's `$schema` names a dialect other than 2020-12.",
    "Drop `$schema`, or emit 2020-12.",
);
const UNPORTABLE_NAME: Rule = unportable(
    "unportable-name",
    "A tool's name is not 1 to 64 characters from `A-Z a-z 0-9 _ -`.",
    "Rename the tool.",
);
const CRLF_LINE_ENDS: Rule = unportable(
    "crlf-line-ends",
    "Messages end in CRLF.",
    "End each message with a bare line feed. In Python on Windows, write to `sys.stdout.buffer`.",
);

const OBJECT_WITHOUT_PROPERTIES: Rule = unportable(
    "object-without-properties",
    "An input schema has no `properties`.",
    "Give it `\"properties\": {}`.",
);
const TUPLE_ITEMS: Rule = unportable(
    "tuple-items",
    "An array's `items` is a list of schemas, as in draft-07.",
    "Take an object with named fields, or one schema for all the items.",
);
const EXCLUSIVE_BOUND: Rule = unportable(
    "exclusive-bound",
    "A number has `exclusiveMinimum` or `exclusiveMaximum`.",
    "Use `minimum` or `maximum`.",
);
const UNPORTABLE_KEYWORD: Rule = unportable(
    "unportable-keyword",
    "An input schema has `const`, `propertyNames` or `patternProperties`.",
    "In place of `const`, use an `enum` of one value. Check property names in the tool's code.",
);
const UNPORTABLE_ENUM: Rule = unportable(
    "unportable-enum",
    "An `enum` has an empty string, or a value that is no string.",
    "List only strings that are not empty. To allow no value, make the parameter optional.",
);
const UNPORTABLE_PATTERN: Rule = unportable(
    "unportable-pattern",
    "A `pattern` has a lookaround or `\\p`.",
    "Simplify the pattern, and check the rest in the tool.",
);
const UNPORTABLE_PROPERTY_NAME: Rule = unportable(
    "unportable-property-name",
    "A parameter's name is not 1 to 64 characters from `A-Z a-z 0-9 _ . -`.",
    "Rename the parameter.",
);
const OLD_OUTPUT_DIALECT: Rule = unportable(
    "old-output-dialect",
    "An output schema's `$schema` names a dialect other than 2020-12.",
    "Drop `$schema`, or emit 2020-12.",
);
const LONG_DESCRIPTION: Rule = unportable(
    "long-description",
    "A tool's description has more than 2,048 characters, and the model is shown only those.",
    "Shorten it, and say what matters first.",
);
const TOO_MANY_TOOLS: Rule = unportable(
    "too-many-tools",
    "The server has more than 128 tools.",
    "Merge tools, or let the user choose among sets of them.",
);

const MAX_DESCRIPTION: usize = 2_048;
const MAX_TOOLS: usize = 128;

const FORMATS: &str = "date-time date time duration email idn-email hostname idn-hostname ipv4 \
    ipv6 uri uri-reference iri iri-reference uuid uri-template json-pointer \
    relative-json-pointer regex";

fn check(driver: &mut Driver) -> Concluded {
    let run = driver.run;
    let offered =
        run.survey.era(run.survey.primary).is_some_and(|era| era.kinds().any(|kind| kind == TOOLS));
    let Some(tools) = driver.test(|session| judge(session, offered))?.flatten() else {
        return untestable("the tools could not be listed (see U10)");
    };
    let (tools, forms) = (count(tools, "tool"), count(SPEC.rules.len(), "form"));
    ran(format!(
        "checked the line ends, and the names and input schemas of {tools}, for {forms} that major clients reject"
    ))
}

/// How many tools were judged, if they could be listed.
fn judge(session: &mut Session, offered: bool) -> SessionResult<Option<usize>> {
    if session.intake.ends_lines_with_crlf {
        session.report(rejected(&CRLF_LINE_ENDS, "messages end in CRLF"));
    }
    if !offered {
        return Ok(Some(0));
    }
    let listing = listing::list(session, TOOLS)?;
    let tools = listing.items.iter().filter_map(|tool| Some((TOOLS.key_of(tool)?, forms_in(tool))));
    let tools: Vec<(&str, Vec<_>)> = tools.collect();
    for rule in SPEC.rules {
        let found = tools.iter().filter_map(|(name, forms)| {
            Some((*name, &forms.iter().find(|(found, _)| found == rule)?.1))
        });
        let (names, details): (Vec<&str>, Vec<&String>) = found.unzip();
        let ([name, others @ ..], [detail, ..]) = (&names[..], &details[..]) else { continue };
        let mut message = format!("`{name}` has {detail}");
        if !others.is_empty() {
            message += &format!("; so too {}", list(others, 3));
        }
        session.report(rejected(rule, &message).at(names));
    }
    if tools.len() > MAX_TOOLS {
        session.report(rejected(&TOO_MANY_TOOLS, &format!("the server has {} tools", tools.len())));
    }
    Ok((!matches!(listing.end, End::Refused(_))).then_some(listing.items.len()))
}

fn rejected(rule: &'static Rule, what: &str) -> Fault {
    Fault::new(rule, format!("{what} (a problem for {})", list(&clients::rejecting(rule.name), 4)))
}

fn is_a_name(name: &str, signs: &[u8]) -> bool {
    (1..=64).contains(&name.len())
        && name.bytes().all(|byte| byte.is_ascii_alphanumeric() || signs.contains(&byte))
}

fn old_dialect(schema: &Value) -> Option<&str> {
    schema.get("$schema")?.as_str().filter(|dialect| !dialect.contains("2020-12"))
}

fn forms_in(tool: &Value) -> Vec<(&'static Rule, String)> {
    let mut forms = Vec::new();
    let name = TOOLS.key_of(tool).unwrap_or_default();
    if !is_a_name(name, b"_-") {
        forms.push((
            &UNPORTABLE_NAME,
            "a name that is not 1 to 64 characters from A-Z a-z 0-9 _ -".to_owned(),
        ));
    }
    let length =
        tool.get("description").and_then(Value::as_str).map_or(0, |own| own.chars().count());
    if length > MAX_DESCRIPTION {
        forms.push((&LONG_DESCRIPTION, format!("a description of {length} characters")));
    }
    if let Some(dialect) = tool.get("outputSchema").and_then(old_dialect) {
        forms.push((&OLD_OUTPUT_DIALECT, format!("the dialect {dialect} in its output schema")));
    }
    let input = tool.get("inputSchema").unwrap_or(&Value::Null);
    if let Some((name, _)) =
        members_at(input, "properties").find(|(name, _)| !is_a_name(name, b"_.-"))
    {
        forms.push((&UNPORTABLE_PROPERTY_NAME, format!("a parameter called {name:?}")));
    }
    let tuple = schema::tuple(input);
    forms.extend(
        tuple.as_ref().map(|pointer| (&TUPLE_ITEMS, format!("a list as `items` at {pointer}"))),
    );
    let subschemas = if input.is_object() { schema::subschemas(input) } else { Vec::new() };
    for (pointer, holder, schema) in subschemas {
        let place = if pointer.is_empty() { "its input schema's root" } else { &pointer };
        let mut found = |rule, what: &str| forms.push((rule, format!("{what} at {place}")));
        let has = |keyword: &str| schema.get(keyword).is_some();
        let text = |keyword| schema.get(keyword).and_then(Value::as_str);
        let combinator = ["anyOf", "oneOf", "allOf"].into_iter().find(|keyword| has(keyword));
        if let Some(keyword) = combinator.filter(|_| pointer.is_empty()) {
            found(&ROOT_COMBINATOR, &format!("`{keyword}`"));
        }
        if pointer.is_empty() && !has("properties") && combinator.is_none() && !has("$ref") {
            found(&OBJECT_WITHOUT_PROPERTIES, "no `properties`");
        }
        let bounds = ["exclusiveMinimum", "exclusiveMaximum"].map(|own| (own, &EXCLUSIVE_BOUND));
        let others =
            ["const", "propertyNames", "patternProperties"].map(|own| (own, &UNPORTABLE_KEYWORD));
        for (keyword, rule) in bounds.into_iter().chain(others).filter(|(keyword, _)| has(keyword))
        {
            found(rule, &format!("`{keyword}`"));
        }
        if let Some(value) =
            items_at(schema, "enum").iter().find(|own| own.as_str().is_none_or(str::is_empty))
        {
            found(&UNPORTABLE_ENUM, &format!("{value} in an `enum`"));
        }
        let signs = ["(?=", "(?!", "(?<=", "(?<!", "\\p{"];
        if let Some(sign) =
            signs.iter().find(|sign| text("pattern").is_some_and(|own| own.contains(*sign)))
        {
            found(&UNPORTABLE_PATTERN, &format!("`{sign}` in a pattern"));
        }
        let kind = schema.get("type").unwrap_or(&Value::Null);
        let may_be_array = kind.as_array().is_some_and(|kinds| kinds.contains(&"array".into()));
        if (kind == "array" || may_be_array) && !has("items") {
            found(&ARRAY_WITHOUT_ITEMS, "an array without `items`");
        }
        if text("$ref").is_some() {
            found(&SCHEMA_REFERENCE, "a `$ref`");
        }
        if kind.is_array() {
            found(&UNION_TYPE, &format!("the types {kind}"));
        }
        if schema.is_boolean() && ["properties", "items"].contains(&holder) {
            found(&BOOLEAN_SCHEMA, &format!("`{schema}` as a schema"));
        }
        if let Some(format) = text("format").filter(|format| !is_among(FORMATS, format)) {
            found(&UNKNOWN_FORMAT, &format!("the format {format:?}"));
        }
        // A tuple needs that dialect, and is the thing to mend.
        if let Some(dialect) = old_dialect(schema).filter(|_| tuple.is_none()) {
            found(&OLD_DIALECT, &format!("the dialect {dialect}"));
        }
    }
    forms
}
