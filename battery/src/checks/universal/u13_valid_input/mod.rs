mod calls;
mod tally;

use hallmark_client::LIMITED_CALLS;
use hallmark_generate::{Case, Source};
use hallmark_runner::replay;
use proptest::strategy::Strategy;
use proptest::test_runner::TestRunner;

use crate::checks::effect::ToolEffect;
use crate::checks::exceptions::{LOGGED_EXCEPTION, UNCAUGHT_EXCEPTION};
use crate::checks::judge::{
    CALL_UNANSWERED, ERROR_AS_SUCCESS, ERROR_BREAKS_OUTPUT_SCHEMA, GARBLED_TEXT, Judge,
    MISSING_STRUCTURED_CONTENT, OUTPUT_SCHEMA_MISMATCH,
};
use crate::checks::prelude::*;
use crate::checks::{calling, state};
use calls::ToolCalls;

pub const SPEC: CheckSpec = CheckSpec {
    id: calling::VALID_INPUT,
    name: "valid input",
    revision: 5,
    holds: "Given input that fits its schema, a tool never crashes or freezes the server, never answers with -32603 (internal error) or a stack trace, and logs no traceback. Its successful results fit its `outputSchema`. Each tool has its own entry, `U13:NAME`, which is `untestable` if no call of the tool succeeded, or if the sandbox kept it from something that it needs.",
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
        &ERROR_BREAKS_OUTPUT_SCHEMA,
    ],
    tags: &[Tag::Seeded, Tag::ExercisesTool, Tag::ReplaysValidCalls],
    method: Method::PerTool(begin),
};

/// The rest of a limited tool's quota is kept for confirming what these calls show.
const PLAIN_CALLS: usize = LIMITED_CALLS as usize - 2;

/// How many successful inputs are sent again in each era, asking for progress.
const ECHOED: usize = 3;

/// A slow tool gets so many plain calls before its boundaries.
const PLAIN_CALLS_IF_SLOW: usize = 3;

/// So many inputs are varied, where successes cannot be gone by.
const BASES: usize = 16;

struct Trial<'r> {
    calls: ToolCalls<'r>,
    inputs: Inputs,
    revision: Revision,
    likely: Vec<Value>,
    stage: Stage,
    /// The input that was found to work, once the server has been set up for it.
    worked: Option<Value>,
    has_echoed: bool,
    runner: TestRunner,
}

/// Each with how many of its cases have been sent.
enum Stage {
    Start,
    Plain(usize),
    Boundary(Value, usize),
}

fn begin<'r>(driver: &mut Driver<'r>, tool: &'r Tool) -> SessionResult<Begun<'r>> {
    let run = driver.run;
    let inputs = match calling::admit(run, tool) {
        Ok(inputs) => inputs,
        Err(conclusion) => return Ok(Begun::Concluded(conclusion)),
    };
    let likely = calling::likely(run, tool, &inputs);
    let Some(&revision) = tool.revisions.first().filter(|_| !likely.is_empty()) else {
        let example = format!("--example '{}={{…}}'", tool.label);
        let why = format!(
            "Hallmark could not generate an input that fits the tool's schema; give one with {example}"
        );
        return untestable(why).map(Begun::Concluded);
    };
    let mut calls = match Judge::new(run, tool) {
        Ok(judge) => ToolCalls::new(tool, judge),
        Err(why) => return untestable(why).map(Begun::Concluded),
    };
    driver.use_revision(revision)?;
    if tool.access == Access::Limited {
        for arguments in likely.into_iter().take(PLAIN_CALLS) {
            let seen = driver.test(|session| calls.judge.call(&arguments, session))?;
            let lost = seen.is_none();
            calls.tally.record(tool, arguments, seen);
            if lost {
                break;
            }
        }
        return calls.conclude(driver, revision).map(Begun::Concluded);
    }
    let (stage, runner) = (Stage::Start, seeded_runner(driver.seed));
    let trial =
        Trial { calls, inputs, revision, likely, stage, worked: None, has_echoed: false, runner };
    Ok(Begun::Cases(Box::new(trial)))
}

impl<'r> Cases<'r> for Trial<'r> {
    fn play_fixed(&mut self, driver: &mut Driver<'r>) -> SessionResult<bool> {
        let Self { calls, inputs, likely, stage, worked, .. } = self;
        let (run, tool) = (driver.run, calls.tool);
        if let Stage::Start = stage {
            calls.replay_past_failures(driver, inputs)?;
            *worked = calls.reach_success(driver, inputs, likely)?;
            if run.reachability().working(tool).is_some_and(|working| working.is_slow) {
                likely.truncate(PLAIN_CALLS_IF_SLOW.max(calling::examples(run, tool).count()));
            }
            *stage = Stage::Plain(0);
        }
        if let Stage::Plain(sent) = stage {
            let others = likely.iter().filter(|other| Some(*other) != worked.as_ref());
            if !calls.send_in_turn(driver, inputs, others.cloned(), sent)? {
                return Ok(false);
            }
            if calls.tally.has_a_failed_example() && driver.has_leftovers() {
                return Err(SessionError::Leftovers);
            }
            let learnt = std::mem::take(&mut calls.tally.learnt);
            if !goes_by_the_exploration(run, tool) {
                inputs.learnt.gather(learnt, Source::Start);
            }
            let base = worked.iter().chain(&calls.tally.successes).chain(&*likely).next();
            *stage = Stage::Boundary(base.cloned().unwrap_or_default(), 0);
        }
        if let Stage::Boundary(base, sent) = stage
            && !calls.send_in_turn(driver, inputs, inputs.boundary(base), sent)?
        {
            return Ok(false);
        }
        self.echo(driver)?;
        if run.shares_servers() {
            // Its files are put back, or the large cases that they hold would slow each later call.
            driver.finish_session()?;
        }
        Ok(true)
    }

    fn play_random(&mut self, driver: &mut Driver<'r>) -> SessionResult<Drawn> {
        if driver.should_stop() {
            return Ok(Drawn::Enough);
        }
        let bases = match goes_by_the_exploration(driver.run, self.calls.tool) {
            true => self.worked.iter().chain(&self.likely).take(BASES).cloned().collect(),
            false => self.calls.tally.successes.clone(),
        };
        match self.inputs.valid(&bases).new_tree(&mut self.runner) {
            Ok(tree) => drop(self.calls.send(driver, &tree)?),
            Err(_) => self.calls.tally.undrawn += 1,
        }
        self.echo(driver).map(|()| Drawn::Behaviour(self.calls.behaviour))
    }

    fn resume(&mut self, driver: &mut Driver<'r>) -> SessionResult {
        calling::resume(driver, self.calls.tool)
    }

    fn conclude(self: Box<Self>, driver: &mut Driver<'r>) -> Concluded {
        self.calls.conclude(driver, self.revision)
    }
}

/// What succeeds on a server with leftovers depends on the checks before, and what a write finds in
/// the files on when they were put back. A spot-check has to draw the same cases all the same.
fn goes_by_the_exploration(run: &Run, tool: &Tool) -> bool {
    let reachability = run.reachability();
    let writes_files = reachability.has_state_in_files && effect_of(tool) != ToolEffect::Reader;
    (run.keeps_leftovers() || writes_files) && reachability.working(tool).is_some()
}

impl Trial<'_> {
    /// Once there are successes, sends the first again in each era.
    fn echo(&mut self, driver: &mut Driver) -> SessionResult {
        if self.has_echoed || self.calls.tally.successes.is_empty() {
            return Ok(());
        }
        calling::require_own_success(driver, self.calls.tool)?;
        let is_slow =
            driver.run.reachability().working(self.calls.tool).is_some_and(|own| own.is_slow);
        let successes = self.calls.tally.successes.iter().take(if is_slow { 1 } else { ECHOED });
        let successes: Vec<Value> = successes.cloned().collect();
        (self.has_echoed, self.calls.judge.asks_progress) = (true, true);
        for &revision in &self.calls.tool.revisions {
            driver.use_revision(revision)?;
            self.calls.send_all(driver, &self.inputs, successes.clone())?;
        }
        self.calls.judge.asks_progress = false;
        driver.use_revision(self.revision)
    }
}

pub fn replay(
    driver: &mut Driver,
    tool: Option<&Tool>,
    messages: &[Message],
) -> SessionResult<bool> {
    let (run, step) = (driver.run, Step::of(messages.to_vec()));
    let judge =
        tool.and_then(|tool| Some((tool, Judge::new(run, tool).ok()?, run.inputs(tool).ok()?)));
    let (Some((tool, mut judge, inputs)), Some(last)) =
        (judge, state::lead_up(driver, &replay::calls(messages))?)
    else {
        return Ok(false);
    };
    if last.tool != tool.name || !inputs.is_valid(&last.arguments) {
        // A bound in the schema is a fix.
        return Ok(last.tool == tool.name);
    }
    let params = step.requests().last().and_then(|request| request.params.as_ref());
    judge.asks_progress =
        params.is_some_and(|params| params.pointer("/_meta/progressToken").is_some());
    let mut calls = ToolCalls::new(tool, judge);
    for _ in 0..driver.chances() {
        calls.send(driver, &inputs.tree(Case::valid(last.arguments.clone())))?;
    }
    // These show only in a success, and a tool that now refuses everything has not been mended.
    let needs_a_success = [&OUTPUT_SCHEMA_MISMATCH, &MISSING_STRUCTURED_CONTENT, &GARBLED_TEXT];
    let is_in_doubt = calls.tally.successes.is_empty()
        && needs_a_success.iter().any(|rule| driver.looks_for(rule));
    Ok(!is_in_doubt || !calling::successes(driver, tool, &inputs, 1)?.is_empty())
}
