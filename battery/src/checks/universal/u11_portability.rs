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
    Rule {
        name,
        clause: "Hallmark: legal, but major clients reject it",
        what,
        fix,
        ..Rule::WARNING
    }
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

const FORMATS: [&str; 19] = [
    "date-time",
    "date",
    "time",
    "duration",
    "email",
    "idn-email",
    "hostname",
    "idn-hostname",
    "ipv4",
    "ipv6",
    "uri",
    "uri-reference",
    "iri",
    "iri-reference",
    "uuid",
    "uri-template",
    "json-pointer",
    "relative-json-pointer",
    "regex",
];

fn check(driver: &mut Driver) -> Concluded {
    let run = driver.run;
    let offered =
        run.survey.era(run.survey.primary).is_some_and(|era| era.kinds().any(|kind| kind == TOOLS));
    Ok(match driver.test(|session| judge(session, offered))?.flatten() {
        Some(tools) => Conclusion::Ran(format!(
            "line ends, and the names and input schemas of {}, compared with {}",
            count(tools, "tool"),
            count(SPEC.rules.len(), "form")
        )),
        None => Conclusion::Untestable("the tools could not be listed (see U10)".into()),
    })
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
    let forms: Vec<(&str, Vec<_>)> = listing
        .items
        .iter()
        .filter_map(|tool| Some((TOOLS.key_of(tool)?, forms_in(tool))))
        .collect();
    for rule in SPEC.rules {
        let places: Vec<(&str, &String)> = forms
            .iter()
            .filter_map(|(name, forms)| {
                Some((*name, &forms.iter().find(|(found, _)| found == rule)?.1))
            })
            .collect();
        if let Some(((name, detail), others)) = places.split_first() {
            let names: Vec<&str> = others.iter().map(|(name, _)| *name).collect();
            let also = if names.is_empty() {
                String::new()
            } else {
                format!("; so too {}", list(&names, 3))
            };
            let fault = Fault::new(rule, format!("`{name}` has {detail}{also}"));
            session.report(fault.at(places.iter().map(|(name, _)| *name)));
        }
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
    for (pointer, holder, schema) in
        tool.get("inputSchema").map(schema::subschemas).unwrap_or_default()
    {
        let (has, text) = (
            |keyword: &str| schema.get(keyword).is_some(),
            |keyword| schema.get(keyword).and_then(Value::as_str),
        );
        let is_array = schema.get("type").is_some_and(|kind| {
            kind == "array" || kind.as_array().is_some_and(|kinds| kinds.contains(&"array".into()))
        });
        let combinator = ["anyOf", "oneOf", "allOf"]
            .into_iter()
            .find(|keyword| pointer.is_empty() && has(keyword));
        let found = [
            (&ROOT_COMBINATOR, combinator.map(|keyword| format!("`{keyword}`"))),
            (
                &ARRAY_WITHOUT_ITEMS,
                (is_array && !has("items")).then(|| "an array without `items`".to_owned()),
            ),
            (&SCHEMA_REFERENCE, text("$ref").map(|_| "a `$ref`".to_owned())),
            (
                &UNION_TYPE,
                schema
                    .get("type")
                    .filter(|kind| kind.is_array())
                    .map(|kinds| format!("the types {kinds}")),
            ),
            (
                &BOOLEAN_SCHEMA,
                (schema.is_boolean() && ["properties", "items"].contains(&holder))
                    .then(|| format!("`{schema}` as a schema")),
            ),
            (
                &UNKNOWN_FORMAT,
                text("format")
                    .filter(|format| !FORMATS.contains(format))
                    .map(|format| format!("the format {format:?}")),
            ),
            (
                &OLD_DIALECT,
                text("$schema")
                    .filter(|dialect| !dialect.contains("2020-12"))
                    .map(|dialect| format!("the dialect {dialect}")),
            ),
        ];
        let place = if pointer.is_empty() { "its input schema's root" } else { &pointer };
        forms.extend(
            found
                .into_iter()
                .filter_map(|(rule, what)| Some((rule, format!("{} at {place}", what?)))),
        );
    }
    forms
}
