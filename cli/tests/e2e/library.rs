//! The library entry point. docs/reference/commands.md shows the two marked tests exactly as they stand here.

use std::fs;

use hallmark_battery::{Certifier, Error};

use crate::bench::{HALLMARK, repository};

// From here, in the docs.
#[test]
fn the_server_is_certified() {
    let outcome = hallmark_battery::Certifier::new(env!("CARGO_BIN_EXE_hallmark"))
        .args(["serve", "fixture"])
        .seed(1)
        .run()
        .unwrap();
    assert!(outcome.is_certified(), "{outcome}");
}

#[tokio::test]
async fn so_it_is_with_an_example() {
    let outcome = hallmark_battery::Certifier::new(env!("CARGO_BIN_EXE_hallmark"))
        .args(["serve", "fixture"])
        .example("remember", serde_json::json!({"note": "milk"}))
        .run()
        .unwrap();
    assert!(outcome.is_certified(), "{outcome}");
}
// To here.

#[test]
fn the_docs_show_those_tests_as_they_are() {
    let source = include_str!("library.rs")
        .split_once("in the docs.\n")
        .unwrap()
        .1
        .split_once("// To here.")
        .unwrap()
        .0;
    assert!(fs::read_to_string(repository("docs/reference/commands.md")).unwrap().contains(source));
}

#[test]
fn a_run_installs_no_handler_and_seals_with_a_key_of_its_own() {
    let handlers = || {
        fs::read_to_string("/proc/self/status").ok().and_then(|status| {
            status.lines().find(|line| line.starts_with("SigCgt")).map(str::to_owned)
        })
    };
    let before = handlers();
    let run = || {
        Certifier::new(HALLMARK)
            .args(["serve", "fixture", "--defect", "wrong-id"])
            .cases(0)
            .run()
            .unwrap()
    };
    let (first, second) = (run(), run());
    assert!(!first.is_certified() && first.to_string().contains("wrong-id in U9"));
    assert_ne!(first.card().verify().unwrap().signer(), second.card().verify().unwrap().signer());
    assert_eq!(handlers(), before);
    assert!(matches!(Certifier::new("/no/such/server").run(), Err(Error::WouldNotStart { .. })));
}
