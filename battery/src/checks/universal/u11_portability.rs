use hallmark_client::listing::{self, End, TOOLS};

use crate::checks::prelude::*;

pub const SPEC: CheckSpec = CheckSpec {
    id: "U11",
    name: "portable schemas",
    revision: 1,
    holds: "Tool names, input schemas and line ends avoid forms that are legal but that major clients reject.",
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
    ],
    tags: &[],
    method: Method::Server(check),
};

const fn unportable(name: &'static str, what: &'static str, fix: &'static str) -> Rule {
    let clause = "Hallmark: legal, but major clients reject it";
    Rule { name, clause, what, fix, ..Rule::WARNING }
}

const ROOT_COMBINATOR: Rule = unportable(
    "root-combinator",
    "An input schema has `anyOf`, `oneOf` or `allOf` at its root.",
    "List all members under `properties`, and check their combination in the tool.",
);
const ARRAY_WITHOUT_ITEMS: Rule = unportable(
    "array-without-items",
    "An array's schema has no `items`.",
    "Say what the items are.",
);
const SCHEMA_REFERENCE: Rule = unportable(
    "schema-reference",
    "An input schema uses `$ref`.",
    "Put the definition in its place.",
);
const UNION_TYPE: Rule = unportable(
    "union-type",
    "A `type` is a list.",
    "Give one type, and make the member optional in place of nullable.",
);
const BOOLEAN_SCHEMA: Rule = unportable(
    "boolean-schema",
    "A member's or an item's schema is `true` or `false`.",
    "Write an object with a `type`.",
);
const UNKNOWN_FORMAT: Rule = unportable(
    "unknown-format",
    "A `format` is not one of JSON Schema's.",
    "Drop it, and state the range with `minimum` and `maximum`.",
);
const OLD_DIALECT: Rule = unportable(
    "old-dialect",
    "An input schema's `$schema` names a dialect other than 2020-12.",
    "Drop `$schema`, or emit 2020-12.",
);
const UNPORTABLE_NAME: Rule = unportable(
    "unportable-name",
    "A tool's name is not 1 to 64 of `A-Z a-z 0-9 _ -`.",
    "Rename the tool.",
);
const CRLF_LINE_ENDS: Rule = unportable(
    "crlf-line-ends",
    "Messages end in CRLF.",
    "Write stdout in binary mode, with a bare line feed.",
);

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
    ran(format!("line ends, and the names and input schemas of {tools}, compared with {forms}"))
}

/// How many tools were judged, if they could be listed.
fn judge(session: &mut Session, offered: bool) -> SessionResult<Option<usize>> {
    if session.intake.ends_lines_with_crlf {
        session.report(Fault::new(&CRLF_LINE_ENDS, "messages end in CRLF"));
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
        session.report(Fault::new(rule, message).at(names));
    }
    Ok((!matches!(listing.end, End::Refused(_))).then_some(listing.items.len()))
}

fn forms_in(tool: &Value) -> Vec<(&'static Rule, String)> {
    let mut forms = Vec::new();
    let name = TOOLS.key_of(tool).unwrap_or_default();
    if !(1..=64).contains(&name.len())
        || !name.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"_-".contains(&byte))
    {
        forms.push((&UNPORTABLE_NAME, "a name outside 1 to 64 of A-Z a-z 0-9 _ -".to_owned()));
    }
    let subschemas = tool.get("inputSchema").map(schema::subschemas).unwrap_or_default();
    for (pointer, holder, schema) in subschemas {
        let place = if pointer.is_empty() { "its input schema's root" } else { &pointer };
        let mut found = |rule, what: &str| forms.push((rule, format!("{what} at {place}")));
        let has = |keyword: &str| schema.get(keyword).is_some();
        let text = |keyword| schema.get(keyword).and_then(Value::as_str);
        let combinator = ["anyOf", "oneOf", "allOf"].into_iter().find(|keyword| has(keyword));
        if let Some(keyword) = combinator.filter(|_| pointer.is_empty()) {
            found(&ROOT_COMBINATOR, &format!("`{keyword}`"));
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
        if let Some(dialect) = text("$schema").filter(|dialect| !dialect.contains("2020-12")) {
            found(&OLD_DIALECT, &format!("the dialect {dialect}"));
        }
    }
    forms
}
