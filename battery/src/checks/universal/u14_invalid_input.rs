use hallmark_generate::{Case, CaseTree, Flaw};
use hallmark_runner::replay;
use proptest::strategy::{Strategy, ValueTree};
use proptest::test_runner::TestRunner;

use crate::checks::prelude::*;
use crate::checks::{answers, behaviour, calling, state};

pub const SPEC: CheckSpec = CheckSpec {
    id: "U14",
    name: "invalid input",
    revision: 3,
    holds: "Hallmark sends each tool input that breaks its schema in one way. The server must not crash, and should refuse the call: accepting it is a warning. It may accept a value that converts without loss, such as `\"5\"` for 5. Each tool has its own entry, `U14:NAME`, which is `untestable` if no valid call succeeds, since a refusal then proves nothing. The check does not apply to a schema that forbids nothing, or to a tool that gets only a few ordinary calls because it may reach the outside world.",
    rules: &[&CRASH_OR_FREEZE, &INVALID_ACCEPTED, &INVALID_MISHANDLED],
    tags: &[Tag::Seeded, Tag::ReplaysInvalidCalls],
    method: Method::PerTool(begin),
};

const INVALID_ACCEPTED: Rule = Rule {
    name: "invalid-accepted",
    clause: "server/tools, Security Considerations",
    what: "A call that breaks the tool's own input schema succeeds.",
    fix: "Validate the arguments against `inputSchema`, or loosen the schema to what the tool takes.",
    ..Rule::WARNING
};
const INVALID_MISHANDLED: Rule = Rule {
    name: "invalid-mishandled",
    clause: "server/tools, Error Handling",
    what: "A call that breaks the input schema gets -32603, a stack trace or no answer.",
    fix: "Validate the arguments first, and refuse with `isError` and the name of the bad one.",
    recurrence: Recurrence::WhenSlow,
    ..Rule::WARNING
};

/// How many working inputs are given flaws.
const BASES: usize = 3;

struct Trial<'r> {
    tool: &'r Tool,
    inputs: Inputs,
    bases: Vec<Value>,
    /// Whether the tool succeeds with them.
    works: bool,
    /// How many of the fixed cases it has been through.
    fixed: usize,
    runner: TestRunner,
    tally: Tally,
}

#[derive(Default)]
struct Tally {
    sent: usize,
    refused: usize,
}

fn begin<'r>(driver: &mut Driver<'r>, tool: &'r Tool) -> SessionResult<Begun<'r>> {
    if tool.access == Access::Limited {
        let why = "left out by the tool policy: it may reach the outside world, so it gets only a few ordinary calls";
        return not_applicable(why).map(Begun::Concluded);
    }
    let inputs = match calling::admit(driver.run, tool) {
        Ok(inputs) => inputs,
        Err(conclusion) => return Ok(Begun::Concluded(conclusion)),
    };
    driver.use_revision(tool.revisions.first().copied().unwrap_or(driver.revision()))?;
    let run = driver.run;
    // What once crashed it may now be coerced. Only what was wrongly accepted is known not to be.
    for forgivable in [true, false] {
        let counts = |rule: &str| (rule != INVALID_ACCEPTED.name) == forgivable;
        for calls in run.past_calls(&SPEC, Some(&tool.name), counts) {
            send_again(driver, tool, &inputs, &calls, forgivable)?;
        }
    }
    let mut bases = find_bases(driver, tool, &inputs, Driver::start_over)?;
    if bases.is_empty() && driver.has_leftovers() && run.reachability().working(tool).is_some() {
        bases = find_bases(driver, tool, &inputs, Driver::start_afresh)?;
    }
    let works = !bases.is_empty();
    if works {
        calling::require_own_success(driver, tool)?;
    } else if let Some(plainest) = calling::likely(run, tool, &inputs).into_iter().next() {
        // A tool that never succeeds can still crash on a flaw, unless it crashes without one.
        let answered = calling::query(driver, &Request::call(&tool.name, &plainest))?;
        bases.extend(answered.filter(|reply| !reply.is_silence()).map(|_| plainest));
    }
    let (runner, tally) = (seeded_runner(driver.seed), Tally::default());
    Ok(Begun::Cases(Box::new(Trial { tool, inputs, bases, works, fixed: 0, runner, tally })))
}

/// Leaves the server in the state in which they work.
fn find_bases<'r>(
    driver: &mut Driver<'r>,
    tool: &Tool,
    inputs: &Inputs,
    restart: fn(&mut Driver<'r>, &[Call]) -> SessionResult,
) -> SessionResult<Vec<Value>> {
    let (reachability, mut bases) = (driver.run.reachability(), Vec::new());
    let setups: Vec<&[Call]> = match reachability.working(tool) {
        Some(working) => working.setups().collect(),
        None => vec![&reachability.shared_setup],
    };
    for setup in setups {
        if bases.is_empty() {
            restart(driver, setup)?;
            bases = calling::successes(driver, tool, inputs, BASES)?;
        }
    }
    Ok(bases)
}

impl<'r> Cases<'r> for Trial<'r> {
    fn play_fixed(&mut self, driver: &mut Driver<'r>) -> SessionResult<bool> {
        let cases = self.bases.iter().take(1).flat_map(|base| self.inputs.flawed(base));
        for (number, case) in cases.skip(self.fixed).enumerate() {
            if driver.should_stop() {
                break;
            }
            if number > 0 && driver.is_turn_over() {
                return Ok(false);
            }
            self.tally.send(driver, self.tool, &self.inputs.tree(case))?;
            self.fixed += 1;
        }
        Ok(true)
    }

    fn play_random(&mut self, driver: &mut Driver<'r>) -> SessionResult<Drawn> {
        match self.inputs.invalid(&self.bases).new_tree(&mut self.runner) {
            Ok(tree) if !driver.should_stop() => {
                self.tally.send(driver, self.tool, &tree).map(Drawn::Behaviour)
            }
            _ => Ok(Drawn::Enough),
        }
    }

    fn resume(&mut self, driver: &mut Driver<'r>) -> SessionResult {
        calling::resume(driver, self.tool)
    }

    fn conclude(self: Box<Self>, _: &mut Driver<'r>) -> Concluded {
        let (Tally { sent, refused }, label) = (self.tally, &self.tool.label);
        let evidence = format!(
            "{refused} of {} refused (accepting one is at most a warning, and is allowed if the value converts without loss, as \"5\" does to 5)",
            count(sent, "invalid call")
        );
        match sent {
            0 if !self.bases.is_empty() => {
                not_applicable("Hallmark found no input that the tool's schema forbids")
            }
            _ if self.works => ran(evidence),
            _ => untestable(format!("no valid call succeeded (see U13:{label}); {evidence}")),
        }
    }
}

impl Tally {
    /// Returns how the server behaved.
    fn send(&mut self, driver: &mut Driver, tool: &Tool, tree: &CaseTree) -> SessionResult<u64> {
        let case = tree.current();
        if driver.would_lose_the_server(&case) {
            return Ok(0);
        }
        let reply = driver.test_case(tree, |case, session| judge(tool, case, session))?;
        self.sent += 1;
        self.refused += usize::from(reply.as_ref().is_some_and(Reply::is_refusal));
        Ok(reply.map_or(0, |reply| behaviour::of(&reply, &case.arguments)))
    }
}

/// The calls of an earlier finding.
fn send_again(
    driver: &mut Driver,
    tool: &Tool,
    inputs: &Inputs,
    calls: &[Call],
    forgivable: bool,
) -> SessionResult {
    let Some(last) = state::lead_up(driver, calls)? else { return Ok(()) };
    let flaw = Flaw { description: "the input breaks its schema".into(), forgivable };
    let tree = inputs.tree(Case { arguments: last.arguments.clone(), flaw: Some(flaw) });
    (0..driver.chances()).try_for_each(|_| Tally::default().send(driver, tool, &tree).map(drop))
}

pub fn replay(
    driver: &mut Driver,
    tool: Option<&Tool>,
    messages: &[Message],
) -> SessionResult<bool> {
    let Some((tool, inputs)) = tool.and_then(|tool| Some((tool, driver.run.inputs(tool).ok()?)))
    else {
        return Ok(false);
    };
    let calls = replay::calls(messages);
    if !calls
        .last()
        .is_some_and(|last| last.tool == tool.name && !inputs.breaches(&last.arguments).is_empty())
    {
        return Ok(false);
    }
    send_again(driver, tool, &inputs, &calls, !driver.looks_for(&INVALID_ACCEPTED)).map(|()| true)
}

fn judge(tool: &Tool, case: &Case, session: &mut Session) -> SessionResult<Reply> {
    let reply = session.ask(Request::call(&tool.name, &case.arguments))?;
    let what =
        format!("a call in which {}", case.flaw.as_ref().map_or("", |flaw| &flaw.description));
    let forgivable = case.flaw.as_ref().is_some_and(|flaw| flaw.forgivable);
    let fault = match answers::mishandling(&reply, &case.arguments, &what) {
        Some(fault) => Some(Fault { rule: &INVALID_MISHANDLED, ..fault }.about("")),
        None if reply.is_silence() => {
            Some(Fault::new(&INVALID_MISHANDLED, format!("{what} gets no answer")).timed())
        }
        // A real API may well refuse what the stand-in has taken.
        None if reply.is_made_up() => None,
        None => (reply.accepted().is_some() && !forgivable).then(|| {
            Fault::new(&INVALID_ACCEPTED, format!("{what} is not refused")).answered(&reply.text)
        }),
    };
    fault.into_iter().for_each(|fault| session.report(fault));
    Ok(reply)
}
