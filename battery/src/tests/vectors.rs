//! Public test data, for the tests that are ignored without it.

use std::fs;
use std::path::Path;

use serde_json::Value;

/// Every JSON file of one set, by its name without the extension.
pub fn read(set: &str) -> Vec<(String, Value)> {
    let mut above = Path::new(env!("CARGO_MANIFEST_DIR")).ancestors();
    let root = above.find(|directory| directory.join("Cargo.lock").exists());
    let directory = root.unwrap().join("../shared/vectors").join(set);
    let mut paths: Vec<_> =
        fs::read_dir(directory).unwrap().map(|entry| entry.unwrap().path()).collect();
    paths.retain(|path| path.extension().is_some_and(|extension| extension == "json"));
    paths.sort();
    let read = |path: &Path| {
        (
            path.file_stem().unwrap().to_string_lossy().into(),
            serde_json::from_slice(&fs::read(path).unwrap()).unwrap(),
        )
    };
    paths.iter().map(|path| read(path)).collect()
}

/// One definition of an official MCP schema, as a schema of its own.
pub fn definition(official: &Value, name: &str) -> Value {
    let mut schema = official.clone();
    let holder = if official.get("$defs").is_some() { "$defs" } else { "definitions" };
    schema["$ref"] = format!("#/{holder}/{name}").into();
    schema
}

pub fn validator(official: &Value, name: &str) -> jsonschema::Validator {
    hallmark_core::schema::compile(&definition(official, name), false).unwrap()
}
