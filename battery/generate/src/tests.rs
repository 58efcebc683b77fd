use std::collections::BTreeSet;
use std::sync::atomic::{AtomicUsize, Ordering};

use hallmark_core::schema;
use hallmark_core::scratch::Contents;
use proptest::strategy::{Strategy, ValueTree};
use serde_json::{Value, json};

use super::*;
use crate::vectors;

fn inputs(schema: Value) -> Inputs {
    let scratch = Contents {
        has_a_repository: false,
        typical_path: "/tmp/scratch".into(),
        is_named: true,
        files: vec!["notes.txt".into()],
        directories: vec!["docs".into()],
    };
    Inputs::new(&schema, Setting { tool: "move_file".into(), scratch, ..Setting::default() })
        .unwrap()
}

fn of(properties: Value) -> Inputs {
    let required: Vec<&String> = properties.as_object().unwrap().keys().collect();
    inputs(json!({"type": "object", "properties": properties, "required": required}))
}

fn first_plain(inputs: &Inputs) -> Value {
    inputs.plain(seeded_runner(1).rng()).remove(0)
}

fn drawn(inputs: &Inputs, seed: u64, count: usize) -> Vec<Value> {
    let (mut runner, successes) = (seeded_runner(seed), [first_plain(inputs)]);
    (0..count)
        .map(|_| inputs.valid(&successes).new_tree(&mut runner).unwrap().current().arguments)
        .collect()
}

/// The smallest case that still fails, and every case that was tried on the way.
fn shrunk(mut tree: CaseTree, fails: impl Fn(&Value) -> bool) -> (Value, Vec<Value>) {
    let mut tried = Vec::new();
    let mut more = tree.simplify();
    while more {
        tried.push(tree.current().arguments);
        more = if fails(&tree.current().arguments) { tree.simplify() } else { tree.complicate() };
    }
    (tree.current().arguments, tried)
}

#[test]
fn demanding_schemas_yield_varied_valid_cases() {
    for schema in [
        json!({"type": "string", "pattern": "^[A-Z]{2}-\\d+$", "minLength": 30, "maxLength": 33}),
        json!({"type": "string", "pattern": "^(?=.*\\d)(?!.*--)[a-z0-9-]{6,}$"}),
        json!({"type": "string", "format": "date-time"}),
        json!({"type": "string", "format": "email"}),
        json!({"type": "string", "pattern": "^[\\w-.]{3}$"}),
        json!({"type": "object", "required": ["k"], "properties": {"k": {"type": "integer"}}, "allOf": (0..30).map(|k| json!({"if": {"required": [format!("a{k}")]}, "then": {"required": [format!("b{k}")]}})).collect::<Value>()}),
        json!({"type": "number", "exclusiveMinimum": 0.1, "exclusiveMaximum": 0.2, "multipleOf": 0.01}),
        json!({"type": "integer", "minimum": 1_000_000_000_000_i64, "multipleOf": 7}),
        json!({"type": "array", "items": {"type": "integer"}, "uniqueItems": true, "minItems": 9, "contains": {"minimum": 500}}),
        json!({"type": "object", "patternProperties": {"^x-[a-z]+$": {"type": "boolean"}}, "additionalProperties": false, "minProperties": 2}),
        json!({"$schema": "http://json-schema.org/draft-07/schema#", "type": "array", "items": [{"const": 1}, {"type": "string"}], "minItems": 2}),
        json!({"$defs": {"n": {"anyOf": [{"type": "integer"}, {"type": "array", "items": {"$ref": "#/$defs/n"}, "minItems": 2}]}}, "$ref": "#/$defs/n"}),
        json!({"$defs": {"a": {"type": "object", "required": ["a"]}}, "allOf": [{"$ref": "#/$defs/a"}, {"required": ["b"]}]}),
        json!({"type": "object", "required": ["k"], "properties": {"k": {"enum": [1, 2]}}, "if": {"properties": {"k": {"const": 1}}}, "then": {"required": ["x"]}}),
    ] {
        let validator = jsonschema::options()
            .should_validate_formats(true)
            .build(&schema::with_strict_patterns(&schema))
            .unwrap();
        let cases = drawn(&inputs(schema.clone()), 1, 40);
        assert!(cases.iter().all(|case| validator.is_valid(case)), "{schema}");
        assert!(cases.iter().any(|case| *case != cases[0]), "{schema}");
    }
}

#[test]
fn the_seed_decides_the_cases() {
    let inputs = of(json!({"text": {"type": "string"}, "count": {"type": "integer"}}));
    assert_eq!(drawn(&inputs, 5, 20), drawn(&inputs, 5, 20));
    assert_ne!(drawn(&inputs, 5, 20), drawn(&inputs, 6, 20));
}

#[test]
fn an_unusable_schema_gives_its_reason() {
    let reason = |schema| Inputs::new(&schema, Setting::default()).err().unwrap();
    assert_eq!(
        reason(json!({"type": "integer", "minimum": 2, "maximum": 1})),
        "its schema accepts no value"
    );
    assert!(reason(json!({"$ref": "https://host.invalid/schema"})).contains("host.invalid"));
    let huge = inputs(
        json!({"type": "array", "minItems": 1_000_000_000, "items": {"type": "string", "minLength": 1_000_000_000}}),
    );
    assert!(huge.plain(seeded_runner(1).rng()).is_empty());
}

#[test]
fn the_first_plain_case_follows_the_author() {
    let inputs = of(json!({
        "zone": {"type": "string", "description": "The user's zone (e.g., 'Asia/Tokyo')"},
        "at": {"type": "string", "description": "In 24-hour format (HH:MM)"},
        "city": {"type": "string", "description": "A city, e.g. Lagos or Lima."},
        "unit": {"enum": ["c", "f", "k"], "default": "k"},
        "tags": {"type": "array", "items": {"type": "string"}, "examples": [["red"]]},
        "path": {"type": "string"},
        "size": {"type": ["integer", "null"], "minimum": 40},
    }));
    let due = json!({"zone": "Asia/Tokyo", "at": "12:10", "city": "Lagos", "unit": "k", "tags": ["red"], "path": "{scratch}/notes.txt", "size": 40});
    assert_eq!(first_plain(&inputs), due);
}

#[test]
fn values_from_results_feed_parameters_of_a_related_name() {
    let mut inputs = of(json!({"itemId": {"type": "string"}}));
    let candidates = hallmark_core::candidate::in_arguments(
        "list",
        &json!({"items": [{"id": "k-41", "title": "other"}]}),
    );
    inputs.learnt.gather(candidates, super::Source::Start);
    assert_eq!(first_plain(&inputs), json!({"itemId": "k-41"}));
}

#[test]
fn the_boundary_pass_reaches_the_edges_and_ends_with_the_large_cases() {
    let inputs = inputs(json!({"type": "object", "properties": {
        "list": {"type": "array", "items": {"type": "number"}},
        "n": {"type": "integer", "minimum": -3, "maximum": 9},
        "text": {"type": "string"},
    }}));
    let cases: Vec<Value> = inputs.boundary(&json!({})).collect();
    for due in [
        json!({"n": -3}),
        json!({"n": -2}),
        json!({"n": 8}),
        json!({"n": 9}),
        json!({"text": ""}),
        json!({"text": "a\0b"}),
        json!({"list": []}),
        json!({"list": [1e308]}),
        json!({"list": [1_u64 << 53]}),
        json!({"list": vec![1; 1000]}),
    ] {
        assert!(cases.contains(&due), "{due}");
    }
    assert_eq!(cases.last(), Some(&json!({"text": "a".repeat(128 * 1024)})));
    assert!(cases.iter().all(|case| inputs.is_valid(case)));
}

#[test]
fn numbers_also_go_to_their_edges_together() {
    let inputs =
        of(json!({"a": {"type": "number"}, "b": {"type": "array", "items": {"type": "number"}}}));
    assert!(
        inputs
            .boundary(&json!({"a": 1, "b": [1]}))
            .any(|case| case == json!({"a": 1e308, "b": [1e308, 1e308]}))
    );
}

#[test]
fn a_tool_without_parameters_can_be_given_a_flaw() {
    let inputs = inputs(json!({"type": "object", "additionalProperties": false}));
    assert_eq!(
        inputs.flawed(&json!({})).map(|case| case.arguments).collect::<Vec<_>>(),
        [json!({"undeclared_member": 1})]
    );
}

#[test]
fn paths_stay_in_scratch_and_hosts_under_invalid() {
    let inputs = of(json!({
        "destination": {"type": "string", "default": "/etc", "description": "e.g. '../up' or '~/home'"},
        "where": {"type": "array", "items": {"type": "string"}, "description": "Directories to clear"},
        "url": {"type": "string", "examples": ["https://example.com"]},
        "host": {"type": "string", "default": "localhost"},
    }));
    let base = first_plain(&inputs);
    let mut cases: Vec<Value> = inputs
        .boundary(&base)
        .chain(drawn(&inputs, 1, 200))
        .chain(inputs.plain(seeded_runner(1).rng()))
        .collect();
    cases.extend(inputs.flawed(&base).map(|case| case.arguments));
    cases.extend(shrunk(inputs.tree(Case::valid(base)), |_| true).1);
    for case in cases {
        let scalars = case["where"]
            .as_array()
            .into_iter()
            .flatten()
            .chain([&case["destination"]])
            .filter(|path| !path.is_null());
        for path in scalars {
            assert!(
                path.as_str()
                    .is_some_and(|path| path.starts_with("{scratch}") && !path.contains("..")),
                "{case}"
            );
        }
        assert!(
            case["url"].as_str().is_none_or(|url| url.starts_with("https://host.invalid/")
                || url.starts_with("file://{scratch}/")),
            "{case}"
        );
        assert!(case["host"].as_str().is_none_or(|host| host.ends_with(".invalid")), "{case}");
    }
}

#[test]
fn flawed_cases_are_invalid_and_lossless_coercions_are_forgiven() {
    let inputs = of(
        json!({"n": {"type": "integer", "maximum": 9}, "word": {"type": "string", "minLength": 2}}),
    );
    let base = [json!({"n": 1, "word": "ab"})];
    let mut cases: Vec<Case> = inputs.flawed(&base[0]).collect();
    let forgiven = |arguments: Value| {
        cases
            .iter()
            .find(|case| case.arguments == arguments)
            .unwrap()
            .flaw
            .clone()
            .unwrap()
            .forgivable
    };
    assert!(forgiven(json!({"n": "5", "word": "ab"})));
    for arguments in [
        json!({"n": "text", "word": "ab"}),
        json!({"n": 10, "word": "ab"}),
        json!({"n": 0.5, "word": "ab"}),
        json!({"n": 1, "word": "a"}),
        json!({"n": 1}),
    ] {
        assert!(!forgiven(arguments));
    }
    let mut runner = seeded_runner(1);
    cases.extend((0..50).map(|_| inputs.invalid(&base).new_tree(&mut runner).unwrap().current()));
    assert!(cases.iter().all(|case| !inputs.lax.is_valid(&case.arguments)));
}

#[test]
fn shrinking_finds_thresholds_in_few_steps_and_stays_valid() {
    let inputs = inputs(json!({"type": "object", "required": ["n", "text"], "properties": {
        "n": {"type": "number"}, "text": {"type": "string", "minLength": 1}, "rest": {"type": "array"},
    }}));
    let large =
        Case::valid(json!({"n": 1e308, "text": "xy".repeat(65_536), "rest": vec![3; 1000]}));
    let (smallest, tried) = shrunk(inputs.tree(large), |case| {
        case["text"].as_str().unwrap().len() >= 5_001 && case["n"].as_f64().unwrap() > 700.0
    });
    assert_eq!(smallest, json!({"n": 701, "text": "a".repeat(5_001)}));
    assert!(tried.len() < 130 && tried.iter().all(|case| inputs.is_valid(case)), "{}", tried.len());

    let noisy =
        Case::valid(json!({"n": -2.5, "text": "some\0text", "rest": [1, [2, "needle"], 3]}));
    let (smallest, _) =
        shrunk(inputs.tree(noisy), |case| case["text"].as_str().unwrap().contains('\0'));
    assert_eq!(smallest, json!({"n": 0, "text": "\0"}));
}

#[test]
fn an_invalid_case_shrinks_without_losing_or_gaining_a_flaw() {
    let inputs = of(
        json!({"n": {"type": "integer", "maximum": 9}, "word": {"type": "string", "minLength": 2}}),
    );
    let case = inputs
        .flawed(&json!({"n": 1, "word": "hello"}))
        .find(|case| case.arguments["n"] == 1_u64 << 53)
        .unwrap();
    assert_eq!(shrunk(inputs.tree(case), |_| true).0, json!({"n": 10, "word": "aa"}));
}

#[test]
#[ignore = "needs the JSON Schema Test Suite in ../shared/vectors/json-schema"]
fn nearly_every_satisfiable_schema_of_the_test_suite_yields_an_instance() {
    let (mut total, mut missed) = (0, Vec::new());
    for (file, groups) in vectors::read("json-schema") {
        for group in groups.as_array().unwrap() {
            let satisfiable =
                group["tests"].as_array().unwrap().iter().any(|test| test["valid"] == true);
            // The suite's remote documents are served from this address, and nothing is fetched.
            let remote = group["schema"].to_string().contains("localhost:1234")
                && schema::compile(&group["schema"], false).is_err();
            if !satisfiable || remote {
                continue;
            }
            total += 1;
            let instance = Inputs::new(&group["schema"], Setting::default()).and_then(|inputs| {
                inputs.plain(seeded_runner(1).rng()).pop().ok_or("no draw was valid".into())
            });
            match instance {
                Ok(instance) => assert!(jsonschema::is_valid(&group["schema"], &instance)),
                Err(reason) => missed.push(format!("{file}: {}: {reason}", group["description"])),
            }
        }
    }
    println!("instances for {} of {total} schemas; missed: {missed:#?}", total - missed.len());
    assert!(total > 300 && missed.len() * 20 <= total);
}

#[test]
fn a_writing_tool_gets_no_path_at_all_if_none_in_scratch_fits() {
    let inputs = of(
        json!({"filename": {"type": "string", "pattern": "^[A-Za-z.]+$", "description": "e.g. 'README.md'"}}),
    );
    assert!(inputs.plain(seeded_runner(1).rng()).is_empty());
    let inputs = of(
        json!({"hostName": {"type": "string", "default": "example.com"}, "db": {"type": "string", "default": "sqlite:////var/app.db"}}),
    );
    assert_eq!(first_plain(&inputs), json!({"hostName": "hello.invalid", "db": "hello"}));
}

#[test]
fn a_branch_that_demands_billions_of_items_is_passed_over() {
    let inputs = of(
        json!({"a": {"anyOf": [{"type": "array", "maxItems": 1}, {"type": "array", "minItems": 1e10}]}}),
    );
    assert!(inputs.flawed(&json!({"a": [1]})).all(|case| case.arguments.to_string().len() < 100));
}

#[test]
fn an_old_id_gives_way_to_a_new_one_unless_that_leaves_scratch() {
    let (inputs, old) =
        (of(json!({"note_id": {"type": "string"}})), json!({"note_id": "n-1a2b3c"}));
    let renewed = |id: &str| {
        let made = hallmark_core::candidate::in_arguments("create_note", &json!({"note_id": id}));
        inputs.with_ids_of(&old, &ValuePool::of(made, Source::Start))
    };
    assert_eq!(renewed("n-9f8e7d"), json!({"note_id": "n-9f8e7d"}));
    for unfit in ["/etc/ssh", "../a/b/c", "n-9f8e7d6c"] {
        assert_eq!(renewed(unfit), old);
    }
}

#[test]
fn no_input_is_past_the_limits_of_depth_values_and_bytes() {
    let has_one =
        |schema: Value| !of(json!({"a": schema})).plain(seeded_runner(1).rng()).is_empty();
    let deep = |levels| {
        (1..levels).fold(
            json!({"type": "null"}),
            |inner, _| json!({"type": "array", "minItems": 1, "maxItems": 1, "items": inner}),
        )
    };
    // The arguments and the array are values too.
    let many =
        |values: usize| json!({"type": "array", "minItems": values - 2, "items": {"type": "null"}});
    assert_eq!(
        [deep(32), deep(33), many(20_000), many(20_001)].map(has_one),
        [true, false, true, false]
    );
    let is_valid =
        |bytes: usize| of(json!({"a": {}})).is_valid(&json!({"a": "a".repeat(bytes - 8)}));
    assert_eq!([is_valid((1 << 20) - 4_096), is_valid((1 << 20) - 4_095)], [true, false]);
}

#[test]
fn a_schema_is_given_up_on_after_200_draws() {
    let has_an_input = |first_accepted: usize| {
        let (mut inputs, draws) = (of(json!({"a": {"const": "x"}})), AtomicUsize::new(0));
        inputs.strict = jsonschema::options()
            .with_format("late", move |_: &str| {
                draws.fetch_add(1, Ordering::Relaxed) + 1 >= first_accepted
            })
            .should_validate_formats(true)
            .build(&json!({"properties": {"a": {"format": "late"}}}))
            .map(Some)
            .unwrap();
        inputs.valid(&[]).new_tree(&mut seeded_runner(1)).is_ok()
    };
    assert_eq!([200, 201].map(has_an_input), [true, false]);
}

#[test]
fn an_input_has_100_places_the_shallowest_first_to_5_levels() {
    let places = |properties: Value| -> Vec<String> {
        let inputs = of(properties);
        let sites = inputs.sites(&first_plain(&inputs), seeded_runner(1).rng());
        sites.into_iter().map(|site| site.pointer).collect()
    };
    let around = |inner| json!({"type": "object", "properties": {"a": inner}, "required": ["a"]});
    let flag = || json!({"type": "boolean"});
    // The input, `a` and `a`'s member are places too.
    let wide = |count: usize| {
        let flags = (3..count).map(|number| (format!("b{number}"), flag()));
        let places = places(flags.chain([("a".to_owned(), around(flag()))]).collect());
        (places.len(), places.contains(&"/a/a".to_owned()))
    };
    assert_eq!([100, 101].map(wide), [(100, true), (100, false)]);
    let deepest = |levels: usize| {
        places(json!({"a": (1..levels).fold(flag(), |inner, _| around(inner))})).pop().unwrap()
    };
    assert_eq!([5, 6].map(deepest), ["/a/a/a/a/a"; 2]);
}

#[test]
fn the_boundary_pass_takes_32_values_of_an_enum() {
    let taken = |count: usize| {
        let values: Vec<String> = (0..count).map(|number| format!("v{number:02}")).collect();
        let inputs = of(json!({"a": {"enum": values}}));
        let base = first_plain(&inputs);
        BTreeSet::from_iter(inputs.boundary(&base).map(|case| case["a"].to_string())).len()
    };
    assert_eq!([32, 33].map(taken), [32, 32]);
}

#[test]
fn a_case_is_valid_or_flawed_only_whether_or_not_formats_are_asserted() {
    let date = json!({"type": "string", "format": "date"});
    let either = json!({"oneOf": [date, {"type": "string"}]});
    for odd in [json!({"not": date}), json!({"if": date, "then": false}), either] {
        let (inputs, disputed) = (of(json!({"a": odd})), json!({"a": "hello"}));
        assert!(!inputs.is_valid(&disputed) && inputs.breaches(&disputed).is_empty(), "{odd}");
        assert!(!inputs.breaches(&json!({"a": "2026-01-01"})).is_empty(), "{odd}");
    }
}
