//! Whatever the schema, a valid case is valid and a flawed one is not, before and after shrinking,
//! and whether or not `format` is asserted.

use hallmark_core::schema;
use hallmark_core::scratch::{self, Contents};
use hallmark_generate::{Case, Inputs, Setting, seeded_runner};
use proptest::strategy::{Strategy, ValueTree};
use serde_json::Value;

const SCRATCH: &str = "/scratch";

/// Of each sort of case. The largest come last, and would take all of the time.
const CASES: usize = 24;

/// Whether a case was found.
pub fn generate(schema: &Value) -> bool {
    let scratch = Contents {
        has_a_repository: true,
        typical_path: SCRATCH.into(),
        is_named: true,
        files: vec!["a.txt".into()],
        directories: vec!["d".into()],
    };
    let setting = Setting { tool: "write_file".into(), scratch, ..Setting::default() };
    let judges = [false, true].map(|formats| schema::compile(schema, formats));
    let (Ok(inputs), [Ok(lax), Ok(strict)]) = (Inputs::new(schema, setting), judges) else {
        return false;
    };
    let hold = |Case { arguments, flaw }: Case| {
        let sent = scratch::expand(&arguments, SCRATCH);
        let verdicts = [&lax, &strict].map(|judge| judge.is_valid(&sent));
        assert_eq!(verdicts, [flaw.is_none(); 2], "{arguments}");
        assert!(arguments.to_string().len() <= 1 << 20);
    };
    let mut runner = seeded_runner(1);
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
