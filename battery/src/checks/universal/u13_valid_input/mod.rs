mod judge;
mod tally;

use proptest::strategy::{Strategy, ValueTree};
use serde_json::Value;

use crate::checks::rules::{CRASH_OR_FREEZE, INTERNAL_ERROR, STACK_TRACE};
use crate::checks::{Concluded, Conclusion, Method, Spec, VALID_INPUT, calling};
use crate::generate::{self, Case, CaseTree, Inputs};
use crate::runner::{Access, Driver, Tool};
use crate::wire::{Halt, LIMITED_CALLS, Request};
use judge::{
    CALL_UNANSWERED, ERROR_AS_SUCCESS, GARBLED_TEXT, Judge, MISSING_STRUCTURED_CONTENT,
    OUTPUT_SCHEMA_MISMATCH,
};
use tally::Tally;

pub const SPEC: Spec = Spec {
    id: VALID_INPUT,
    name: "valid input",
    revision: 1,
    holds: "For input that fits its schema, a tool never crashes or freezes the server, never answers -32603 or a stack trace, and its successes fit its `outputSchema`. There is one entry for each tool, `U13:NAME`, which is `untestable` if the tool never succeeded.",
    rules: &[
        &CRASH_OR_FREEZE,
        &INTERNAL_ERROR,
        &STACK_TRACE,
        &OUTPUT_SCHEMA_MISMATCH,
        &MISSING_STRUCTURED_CONTENT,
        &CALL_UNANSWERED,
        &ERROR_AS_SUCCESS,
        &GARBLED_TEXT,
    ],
    seeded: true,
    method: Method::PerTool(check),
};

/// The rest of a limited tool's quota is kept for confirming what these calls show.
const PLAIN_CALLS: usize = LIMITED_CALLS as usize - 2;

/// How many successful inputs are sent again in each era, asking for progress.
const ECHOED: usize = 3;

struct Trial<'d, 'r> {
    driver: &'d mut Driver<'r>,
    judge: Judge<'d>,
    tally: Tally,
}

fn check(driver: &mut Driver, tool: &Tool) -> Concluded {
    let run = driver.run;
    let mut inputs = match calling::admit(run, tool) {
        Ok(inputs) => inputs,
        Err(conclusion) => return Ok(conclusion),
    };
    let likely = calling::likely(run, tool, &inputs);
    let (Some(fallback), Some(&revision)) = (likely.first().cloned(), tool.revisions.first())
    else {
        return Ok(Conclusion::Untestable(format!(
            "no input that fits its schema was found; give one with --example '{}={{…}}'",
            tool.label
        )));
    };
    let judge = match Judge::new(run, tool) {
        Ok(judge) => judge,
        Err(why) => return Ok(Conclusion::Untestable(why)),
    };
    driver.speak(revision)?;
    let mut trial = Trial { driver, judge, tally: Tally::default() };
    if tool.access == Access::Limited {
        for arguments in likely.into_iter().take(PLAIN_CALLS) {
            let seen = trial.driver.examine(|session| trial.judge.call(&arguments, session))?;
            let lost = seen.is_none();
            trial.tally.record(arguments, seen);
            if lost {
                break;
            }
        }
    } else {
        trial.explore(tool, &mut inputs, likely, fallback)?;
    }
    trial.driver.success = trial
        .tally
        .successes
        .first()
        .map(|arguments| (revision, Request::call(&tool.name, arguments)));
    trial.judge.asks_progress = true;
    for &revision in tool.revisions.iter().filter(|_| tool.access == Access::Full) {
        trial.driver.speak(revision)?;
        trial.send_all(&inputs, trial.tally.successes.clone().into_iter().take(ECHOED))?;
    }
    Ok(trial.tally.conclude(tool, trial.driver.is_spent()))
}

impl Trial<'_, '_> {
    fn explore(
        &mut self,
        tool: &Tool,
        inputs: &mut Inputs,
        likely: Vec<Value>,
        fallback: Value,
    ) -> Result<(), Halt> {
        self.send_all(inputs, likely)?;
        inputs.learnt = self.tally.learnt.clone();
        if self.tally.successes.is_empty() && !self.driver.is_spent() {
            inputs.learnt = calling::scout(self.driver, tool)?;
            self.send_all(inputs, calling::likely(self.driver.run, tool, inputs))?;
        }
        let base = self.tally.successes.first().cloned().unwrap_or(fallback);
        self.send_all(inputs, inputs.boundary(&base))?;
        let mut runner = generate::runner(self.driver.seed);
        for _ in 0..self.driver.run.options.cases {
            let successes = self.tally.successes.clone();
            match inputs.valid(&successes).new_tree(&mut runner) {
                _ if self.driver.is_spent() => break,
                Ok(tree) => self.send(&tree)?,
                Err(_) => self.tally.undrawn += 1,
            }
        }
        Ok(())
    }

    fn send_all(
        &mut self,
        inputs: &Inputs,
        cases: impl IntoIterator<Item = Value>,
    ) -> Result<(), Halt> {
        for arguments in cases {
            if self.driver.is_spent() {
                break;
            }
            self.send(&inputs.tree(Case::valid(arguments)))?;
        }
        Ok(())
    }

    fn send(&mut self, tree: &CaseTree) -> Result<(), Halt> {
        let seen = self
            .driver
            .examine_case(tree, |case, session| self.judge.call(&case.arguments, session))?;
        self.tally.record(tree.current().arguments, seen);
        Ok(())
    }
}
