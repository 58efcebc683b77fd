mod evaluation;
mod paths;
mod purpose;
mod refusals;
mod rules;
mod target;

use hallmark_generate::{Kind, Parameter};
use hallmark_runner::replay;

use crate::checks::calling;
use crate::checks::effect::ToolEffect;
use crate::checks::prelude::*;
use crate::checks::state::things::{AT, Things};
use crate::checks::state::{self, templates};
use rules::*;
use target::Target;

pub use rules::PATH_TRAVERSAL;

pub const SPEC: CheckSpec = CheckSpec {
    id: "U23",
    name: "input is not syntax",
    revision: 2,
    holds: "Hallmark takes a call that succeeds, and changes one argument at a time. The call must be able to succeed with ordinary text, and with each optional parameter. In a sandbox with no allowed host, Hallmark also sends injection attempts: no shell, template, interpreter or database may evaluate an argument, no path may leave its root directory, and no short expression may freeze the server. A tool whose job is to run commands, code or SQL may run them. The check does not apply if no tool that can be called has a text parameter or an optional one.",
    rules: &[
        &SHELL_INJECTION,
        &EXPRESSION_EVALUATED,
        &SQL_INJECTION,
        &PATH_TRAVERSAL,
        &TEXT_TAKEN_FOR_SYNTAX,
        &CRASH_OR_FREEZE,
        &TEXT_REFUSED,
        &PARAMETER_NEVER_WORKS,
    ],
    tags: &[
        Tag::SinceEdition2,
        Tag::TestsLaws,
        Tag::CallsAnyTool,
        Tag::UsesReachedTools,
        Tag::ConfirmsWarnings,
        Tag::MakesItsProbes,
    ],
    method: Method::Stateful(begin),
};

const FIRST_MARKER: u32 = 860_000;

/// So many texts and so many optional parameters of a tool are tried.
const MAX_TEXTS: usize = 6;
const MAX_OPTIONAL: usize = 12;

struct Tools<'r> {
    things: Things<'r>,
    /// Those that are yet to be tried, the next one last.
    waiting: Vec<(&'r Tool, WorkingCall)>,
    texts: usize,
    optional: usize,
}

fn is_a_text(own: &Parameter) -> bool {
    matches!(own.kind, Kind::Text | Kind::Path | Kind::Address)
}

/// The tools that refuse each call promptly, with their plainest one. Syntax may get further.
fn unreached<'r>(run: &'r Run) -> impl Iterator<Item = (&'r Tool, WorkingCall)> {
    let found = run.reachability();
    let is_due = move |tool: &&Tool| {
        let is_eventful =
            found.failed_calls.contains_key(&tool.name) || found.calls_out.contains_key(&tool.name);
        run.launch.confinement.is_sealed() && found.working(tool).is_none() && !is_eventful
    };
    calling::free_tools(run, run.survey.primary).filter(is_due).filter_map(|tool| {
        let arguments = calling::likely(run, tool, &run.inputs(tool).ok()?).into_iter().next()?;
        Some((tool, WorkingCall::of(Call::new(&tool.name, arguments), &[])))
    })
}

fn begin<'r>(driver: &mut Driver<'r>) -> SessionResult<Begun<'r>> {
    let reached = state::reached(driver).map(|(tool, working)| (tool, working.clone()));
    let mut waiting = Vec::from_iter(reached.chain(unreached(driver.run)));
    waiting.reverse();
    Ok(Begun::Cases(Box::new(Tools {
        things: Things::new(driver, FIRST_MARKER),
        waiting,
        texts: 0,
        optional: 0,
    })))
}

impl<'r> Cases<'r> for Tools<'r> {
    fn play_fixed(&mut self, driver: &mut Driver<'r>) -> SessionResult<bool> {
        while let Some((tool, working)) = self.waiting.pop() {
            self.try_tool(driver, tool, &working)?;
            if driver.is_turn_over() {
                break;
            }
        }
        Ok(self.waiting.is_empty())
    }

    fn conclude(self: Box<Self>, driver: &mut Driver<'r>) -> Concluded {
        if self.texts + self.optional == 0 {
            return not_applicable(
                "no tool that can be called has a text parameter or an optional one",
            );
        }
        let tried = format!(
            "tried {} and {}",
            count(self.texts, "text parameter"),
            count(self.optional, "optional parameter")
        );
        match driver.run.launch.confinement.is_sealed() {
            true => ran(tried
                + ", with ordinary text and with the syntax of shells, templates, SQL and paths"),
            false => ran(tried
                + ", with ordinary text only, since injection is tried only in a sandbox with no allowed host"),
        }
    }
}

impl Tools<'_> {
    fn try_tool(
        &mut self,
        driver: &mut Driver,
        tool: &Tool,
        working: &WorkingCall,
    ) -> SessionResult {
        let (things, effect) = (&self.things, effect_of(tool));
        if things.parameters(&working.call).iter().all(|own| own.is_given && !is_a_text(own)) {
            return Ok(());
        }
        driver.start_over(&[&*working.short_setup, &working.producers].concat())?;
        let marked = (effect == ToolEffect::Creator)
            .then(|| templates::marked(driver, things, &working.call));
        let base = marked.transpose()?.flatten().unwrap_or(working.call.clone());
        let mut parameters = things.parameters(&base);
        parameters.sort_by_key(|own| !own.is_given);
        // The stand-in takes anything, and U20 judges what goes to it.
        let is_local = !driver.run.reachability().calls_out.contains_key(&tool.name)
            || !driver.run.launch.confinement.is_sealed();
        let texts = parameters.iter().filter(|own| is_a_text(own)).take(if is_local {
            MAX_TEXTS
        } else {
            2
        });
        for parameter in texts {
            try_text(driver, &Target { things, tool, base: &base, parameter })?;
            self.texts += 1;
        }
        let optional = parameters.iter().filter(|own| !own.is_given && own.is_top_level());
        let has_worked = driver.run.reachability().working(tool).is_some();
        for parameter in
            optional.filter(|_| has_worked && effect != ToolEffect::Destroyer).take(MAX_OPTIONAL)
        {
            Target { things, tool, base: &base, parameter }.judge(driver, refusals::optional)?;
            self.optional += 1;
        }
        Ok(())
    }
}

fn try_text(driver: &mut Driver, target: &Target) -> SessionResult {
    let known = driver.findings();
    if driver.run.launch.confinement.is_sealed() {
        for probe in [evaluation::shell, evaluation::sql, evaluation::expression, paths::traversal]
        {
            target.judge(driver, probe)?;
        }
        for expression in evaluation::endless(target)
            .iter()
            .filter(|_| driver.looks_for(&CRASH_OR_FREEZE))
            .collect::<Vec<_>>()
        {
            if driver.findings() == known && !driver.should_stop() {
                driver.test(|session| target.ask(expression, session))?;
            }
        }
    }
    // An injection breaks ordinary text too, and is the one thing to mend.
    if driver.findings() == known { target.judge(driver, refusals::text) } else { Ok(()) }
}

pub fn replay(driver: &mut Driver, _: Option<&Tool>, messages: &[Message]) -> SessionResult<bool> {
    if driver.looks_for(&CRASH_OR_FREEZE) {
        // Its requests may hold syntax, which only a sandbox is sent.
        if !driver.run.launch.confinement.is_sealed() {
            return Ok(false);
        }
        return replay::resend(driver, messages).map(|()| !messages.is_empty());
    }
    let (run, calls) = (driver.run, replay::calls(messages));
    let subject = driver.replayed().and_then(|finding| finding.subject.split_once(AT));
    let Some((tool, pointer)) =
        subject.and_then(|(name, pointer)| Some((run.tool(name)?, pointer)))
    else {
        return Ok(false);
    };
    let own = calls.iter().rev().take_while(|call| call.tool == tool.name).count();
    let (before, own) = calls.split_at(calls.len() - own);
    let (things, (_, ids)) = (Things::new(driver, FIRST_MARKER), state::play_anew(driver, before)?);
    let Some(base) = own.first().map(|base| ids.in_call(run, base)) else { return Ok(false) };
    let Some(parameter) = things.parameter(&base, pointer) else { return Ok(true) };
    let reply = driver.query(|session| things.with_new_markers(&base).play(session))?;
    driver.note_lead_up(reply.as_ref());
    let target = Target { things: &things, tool, base: &base, parameter: &parameter };
    match driver.looks_for(&PARAMETER_NEVER_WORKS) {
        true => target.judge(driver, refusals::optional)?,
        false => try_text(driver, &target)?,
    }
    Ok(run.launch.confinement.is_sealed()
        || [&TEXT_REFUSED, &TEXT_TAKEN_FOR_SYNTAX, &PARAMETER_NEVER_WORKS]
            .iter()
            .any(|rule| driver.looks_for(rule)))
}
