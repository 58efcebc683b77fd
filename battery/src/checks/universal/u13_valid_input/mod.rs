mod judge;
mod tally;

use hallmark_client::LIMITED_CALLS;
use hallmark_generate::{Case, CaseTree, Source};
use proptest::strategy::{Strategy, ValueTree};

use crate::checks::effect::ToolEffect;
use crate::checks::exceptions::{LOGGED_EXCEPTION, UNCAUGHT_EXCEPTION};
use crate::checks::prelude::*;
use crate::checks::{calling, state};
use judge::{
    CALL_UNANSWERED, ERROR_AS_SUCCESS, GARBLED_TEXT, Judge, MISSING_STRUCTURED_CONTENT,
    OUTPUT_SCHEMA_MISMATCH,
};
use tally::Tally;

pub const SPEC: CheckSpec = CheckSpec {
    id: calling::VALID_INPUT,
    name: "valid input",
    revision: 2,
    holds: "For input that fits its schema, a tool never crashes or freezes the server, never answers -32603 or a stack trace, logs no traceback, and its successes fit its `outputSchema`. There is one entry for each tool, `U13:NAME`, which is `untestable` if the tool never succeeded, or if the sandbox kept it from what it needs.",
    rules: &[
        &CRASH_OR_FREEZE,
        &INTERNAL_ERROR,
        &STACK_TRACE,
        &UNCAUGHT_EXCEPTION,
        &LOGGED_EXCEPTION,
        &OUTPUT_SCHEMA_MISMATCH,
        &MISSING_STRUCTURED_CONTENT,
        &CALL_UNANSWERED,
        &ERROR_AS_SUCCESS,
        &GARBLED_TEXT,
    ],
    tags: &[Tag::Seeded, Tag::ExercisesTool, Tag::ReplaysValidCalls],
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
    tool: &'d Tool,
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
        return untestable(format!(
            "no input that fits its schema was found; give one with --example '{}={{…}}'",
            tool.label
        ));
    };
    let judge = match Judge::new(run, tool) {
        Ok(judge) => judge,
        Err(why) => return untestable(why),
    };
    driver.use_revision(revision)?;
    let mut trial = Trial { driver, judge, tally: Tally::default(), tool };
    if tool.access == Access::Limited {
        for arguments in likely.into_iter().take(PLAIN_CALLS) {
            let seen = trial.driver.test(|session| trial.judge.call(&arguments, session))?;
            let lost = seen.is_none();
            trial.tally.record(tool, arguments, seen);
            if lost {
                break;
            }
        }
    } else {
        trial.explore(&mut inputs, likely, fallback)?;
    }
    let success = trial.tally.successes.first();
    trial.driver.success =
        success.map(|arguments| (revision, Request::call(&tool.name, arguments)));
    trial.judge.asks_progress = true;
    for &revision in tool.revisions.iter().filter(|_| tool.access == Access::Full) {
        trial.driver.use_revision(revision)?;
        trial.send_all(&inputs, trial.tally.successes.clone().into_iter().take(ECHOED))?;
    }
    trial.tally.conclude(tool, trial.driver)
}

impl Trial<'_, '_> {
    /// What has gone wrong in an earlier run, or while the tools were explored.
    fn replay_past_failures(&mut self, inputs: &Inputs) -> SessionResult {
        let (run, name) = (self.driver.run, &self.tool.name);
        for calls in run.past_calls(&SPEC, Some(name), |_| true) {
            let last = state::lead_up(self.driver, calls)?;
            self.send_all(inputs, last.map(|call| call.arguments))?;
            self.driver.start_over(&[])?;
            // Only a run that finds its own way in has reached the tool.
            self.tally = Tally::default();
        }
        for failed_call in run.reachability().failed_calls.get(name).into_iter().flatten() {
            self.driver.start_over(&failed_call.setup)?;
            self.send_all(inputs, [failed_call.call.arguments.clone()])?;
            self.driver.start_over(&[])?;
        }
        Ok(())
    }

    /// Makes the plain calls, and leaves the server in a state in which the tool succeeds.
    /// Returns the input that was found to work there.
    fn reach_success(
        &mut self,
        inputs: &Inputs,
        likely: Vec<Value>,
    ) -> SessionResult<Option<Value>> {
        let (run, tool) = (self.driver.run, self.tool);
        let Some(working) = run.reachability().working(tool) else {
            self.driver.use_setup(&run.reachability().shared_setup)?;
            return self.send_all(inputs, likely).map(|()| None);
        };
        let own = &working.call.arguments;
        if working.setup.is_empty() && calling::examples(run, tool).next().is_some() {
            self.send_all(inputs, likely.iter().cloned())?;
            if self.tally.successes.contains(own) {
                return Ok(None);
            }
        } else if !working.setup.is_empty() && ToolEffect::of(tool) == ToolEffect::Reader {
            // An empty server is an edge of its own.
            self.send_all(inputs, [own.clone()])?;
        }
        let mut worked = None;
        for (number, setup) in working.setups().enumerate() {
            if worked.is_some() || self.driver.should_stop() {
                break;
            }
            match number {
                0 => self.driver.use_setup(setup)?,
                _ => self.driver.start_over(setup)?,
            }
            worked = self.send(&inputs.tree(Case::valid(own.clone())))?.then(|| own.clone());
        }
        self.send_all(inputs, likely.into_iter().filter(|other| other != own))?;
        Ok(worked)
    }

    fn explore(
        &mut self,
        inputs: &mut Inputs,
        likely: Vec<Value>,
        fallback: Value,
    ) -> SessionResult {
        self.replay_past_failures(inputs)?;
        let worked = self.reach_success(inputs, likely)?;
        inputs.learnt.gather(std::mem::take(&mut self.tally.learnt), Source::Start);
        let base = worked.or(self.tally.successes.first().cloned()).unwrap_or(fallback);
        self.send_all(inputs, inputs.boundary(&base))?;
        let mut runner = seeded_runner(self.driver.seed);
        for _ in 0..self.driver.run.options.test.cases {
            let successes = self.tally.successes.clone();
            match inputs.valid(&successes).new_tree(&mut runner) {
                _ if self.driver.should_stop() => break,
                Ok(tree) => drop(self.send(&tree)?),
                Err(_) => self.tally.undrawn += 1,
            }
        }
        Ok(())
    }

    fn send_all(
        &mut self,
        inputs: &Inputs,
        cases: impl IntoIterator<Item = Value>,
    ) -> SessionResult {
        for arguments in cases {
            if self.driver.should_stop() {
                break;
            }
            self.send(&inputs.tree(Case::valid(arguments)))?;
        }
        Ok(())
    }

    /// Whether it succeeded.
    fn send(&mut self, tree: &CaseTree) -> SessionResult<bool> {
        if self.driver.would_lose_the_server(&tree.current()) {
            return Ok(false);
        }
        let seen = self
            .driver
            .test_case(tree, |case, session| self.judge.call(&case.arguments, session))?;
        let succeeded = seen.as_ref().is_some_and(|seen| seen.succeeded);
        let real = |reply: &Reply| reply.obstacle.clone().filter(|met| !met.is_also_met_outside());
        if self.driver.obstacle.is_none()
            && seen.as_ref().is_some_and(|seen| real(&seen.reply).is_some())
        {
            // It may only have coincided with something that the server does as it starts.
            let request = Request::call(&self.tool.name, &tree.current().arguments);
            let again = calling::query(self.driver, &request)?;
            self.driver.obstacle = self.driver.obstacle.take().or(again.as_ref().and_then(real));
        }
        self.tally.record(self.tool, tree.current().arguments, seen);
        if succeeded {
            calling::renew(self.driver, self.tool)?;
        }
        Ok(succeeded)
    }
}
