//! Whatever the schema, a valid case is valid and a flawed one is not, before and after shrinking.

use proptest::strategy::{Strategy, ValueTree};
use serde_json::Value;

use crate::generate::{Case, Inputs, Setting, runner};
use crate::host::scratch::{self, Contents};
use crate::schema;

const SCRATCH: &str = "/scratch";

/// Of each sort of case. The largest come last, and would take all of the time.
const CASES: usize = 24;

/// Whether a case was found.
pub fn generate(schema: &Value) -> bool {
    let scratch = Contents {
        typical_path: SCRATCH.into(),
        is_named: true,
        files: vec!["a.txt".into()],
        directories: vec!["d".into()],
    };
    let setting = Setting { tool: "write_file".into(), scratch, ..Setting::default() };
    let (Ok(inputs), Ok(judge)) = (Inputs::new(schema, setting), schema::compile(schema, false))
    else {
        return false;
    };
    let hold = |Case { arguments, flaw }: Case| {
        assert_eq!(
            judge.is_valid(&scratch::expand(&arguments, SCRATCH)),
            flaw.is_none(),
            "{arguments}"
        );
        assert!(arguments.to_string().len() <= 1 << 20);
    };
    let mut runner = runner(1);
    let plain = inputs.plain(runner.rng());
    let Some(base) = plain.first() else { return false };
    let mut search = inputs.search(Vec::new());
    search.refused(base, &schema.to_string());
    let valid =
        plain.iter().cloned().chain(inputs.boundary(base).take(CASES)).chain(search.take(CASES));
    valid.map(Case::valid).chain(inputs.flawed(base).take(CASES)).for_each(hold);
    for cases in [inputs.valid(&plain), inputs.invalid(&plain)] {
        let Ok(mut tree) = cases.new_tree(&mut runner) else { continue };
        for step in 0..CASES {
            hold(tree.current());
            if !(if step % 3 == 2 { tree.complicate() } else { tree.simplify() }) {
                break;
            }
        }
    }
    true
}
