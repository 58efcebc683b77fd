//! Compiles and walks the JSON Schemas that a server publishes. Nothing is ever fetched.

use jsonschema::Validator;
use serde_json::Value;

/// The dialect is the one in `$schema`, else 2020-12. The error says what is wrong, and where.
pub fn compile(schema: &Value, assert_formats: bool) -> Result<Validator, String> {
    let build = |options: jsonschema::ValidationOptions| {
        options.offline().should_validate_formats(assert_formats).build(schema)
    };
    build(jsonschema::options()).map_err(|error| match error.instance_path().to_string() {
        path if path.is_empty() => error.to_string(),
        path => format!("at {path}: {error}"),
    })
}

/// `schema` and every schema inside it, each with its JSON Pointer and the keyword that holds it.
pub fn subschemas(schema: &Value) -> Vec<(String, &'static str, &Value)> {
    const SINGLE: [&str; 11] = [
        "items",
        "additionalItems",
        "additionalProperties",
        "unevaluatedItems",
        "unevaluatedProperties",
        "contains",
        "propertyNames",
        "not",
        "if",
        "then",
        "else",
    ];
    const LISTS: [&str; 5] = ["allOf", "anyOf", "oneOf", "prefixItems", "items"];
    const MAPS: [&str; 5] =
        ["properties", "patternProperties", "dependentSchemas", "$defs", "definitions"];
    let mut all = vec![(String::new(), "", schema)];
    let mut next = 0;
    while let Some((pointer, _, schema)) = all.get(next).cloned() {
        next += 1;
        for keyword in SINGLE {
            all.extend(
                schema
                    .get(keyword)
                    .filter(|inner| !inner.is_array())
                    .map(|inner| (format!("{pointer}/{keyword}"), keyword, inner)),
            );
        }
        for keyword in LISTS {
            let list =
                schema.get(keyword).and_then(Value::as_array).into_iter().flatten().enumerate();
            all.extend(
                list.map(|(index, inner)| (format!("{pointer}/{keyword}/{index}"), keyword, inner)),
            );
        }
        for keyword in MAPS {
            let map = schema.get(keyword).and_then(Value::as_object).into_iter().flatten();
            all.extend(
                map.map(|(name, inner)| (format!("{pointer}/{keyword}/{name}"), keyword, inner)),
            );
        }
    }
    all
}

/// The names in a schema's own `required`.
pub fn required(schema: &Value) -> impl Iterator<Item = &str> {
    schema.get("required").and_then(Value::as_array).into_iter().flatten().filter_map(Value::as_str)
}
