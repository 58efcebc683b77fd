mod race;
mod replay;
mod screen;
mod walks;

use std::hash::{DefaultHasher, Hash, Hasher};

use proptest::test_runner::TestRunner;

use super::u15_concurrency::CROSSED_ANSWERS;
use crate::checks::effect::ToolEffect;
use crate::checks::prelude::*;
use crate::checks::{calling, state};
use screen::Screen;
use walks::Walks;

pub use replay::replay;

pub const SPEC: CheckSpec = CheckSpec {
    id: "U17",
    name: "no lost writes",
    revision: 3,
    holds: "Hallmark sends two writes at once, without waiting for the first answer. If both succeed, reading tools must show what they show when the writes are sent one by one, in one order or the other. Also, no sequence of valid calls crashes the server. The check does not apply if Hallmark may call no tool that writes, if no reading tool shows what was written, or if Hallmark did not start the server. It is `untestable` if no write succeeds.",
    rules: &[&LOST_WRITE, &CROSSED_ANSWERS, &CRASH_OR_FREEZE],
    tags: &[Tag::Seeded, Tag::CallsAnyTool, Tag::ReplaysValidCalls, Tag::UsesReachedTools],
    method: Method::Stateful(begin),
};

const LOST_WRITE: Rule = Rule {
    name: "lost-write",
    clause: "Hallmark: an acknowledged write is kept",
    what: "Two writes that are sent at once both succeed, but one is lost. A read then lacks something that it shows when they are sent one by one, in either order. This matters because agents call tools in parallel.",
    fix: "Hold a lock from reading the state until it is written back (`asyncio.Lock`, or a promise chain in JavaScript), or queue the writes. In an async handler, another call can run at each `await`.",
    recurrence: Recurrence::ByChance,
    ..Rule::ERROR
};

/// One random pair for so many of `--cases`, and one random sequence for so many.
const CASES_EACH_PAIR: u32 = 4;
const CASES_EACH_WALK: u32 = 20;

struct Sequences<'r> {
    first_writer: &'r Tool,
    screen: Screen<'r>,
    walks: Walks<'r>,
    runner: TestRunner,
    drawn: u32,
}

fn writes(tool: &Tool) -> bool {
    effect_of(tool) != ToolEffect::Reader
}

fn begin<'r>(driver: &mut Driver<'r>) -> SessionResult<Begun<'r>> {
    let run = driver.run;
    let Some(first_writer) = calling::free_tools(run, driver.revision()).find(|tool| writes(tool))
    else {
        let why = match run.tools.iter().any(writes) {
            true => "the tool policy leaves out every tool that writes",
            false => "no tool writes, going by their annotations and names",
        };
        return not_applicable(why).map(Begun::Concluded);
    };
    let found = run.reachability();
    let mut writers = calling::free_tools(run, driver.revision()).filter(|tool| writes(tool));
    if found.shows_no_write && writers.all(|tool| found.calls_out.contains_key(&tool.name)) {
        let why = "each tool that writes calls an API, and no reading tool shows what it wrote";
        return not_applicable(why).map(Begun::Concluded);
    }
    let (screen, walks) = (Screen::begin(driver)?, Walks::new(driver));
    let runner = seeded_runner(driver.seed);
    Ok(Begun::Cases(Box::new(Sequences { first_writer, screen, walks, runner, drawn: 0 })))
}

impl<'r> Cases<'r> for Sequences<'r> {
    fn play_fixed(&mut self, driver: &mut Driver<'r>) -> SessionResult<bool> {
        Ok(self.screen.play_fixed(driver)? && self.walks.play_fixed(driver)?)
    }

    fn play_random(&mut self, driver: &mut Driver<'r>) -> SessionResult<Drawn> {
        let mut tools = DefaultHasher::new();
        if self.drawn.is_multiple_of(CASES_EACH_WALK) {
            self.walks.play_random(driver, &mut self.runner)?;
            self.screen.start_over();
        }
        self.drawn += 1;
        if self.drawn.is_multiple_of(CASES_EACH_PAIR) {
            self.screen.play_random(driver, &mut self.runner)?.hash(&mut tools);
        }
        Ok(Drawn::Behaviour(tools.finish()))
    }

    fn resume(&mut self, _: &mut Driver<'r>) -> SessionResult {
        self.screen.start_over();
        Ok(())
    }

    fn conclude(self: Box<Self>, driver: &mut Driver<'r>) -> Concluded {
        let (run, Self { first_writer, screen, walks, .. }) = (driver.run, *self);
        let (sequences, calls) = (count(walks.sequences, "sequence"), count(walks.calls, "call"));
        // What is written to an API is not this server's to keep.
        let is_local = |name: &String| !run.reachability().calls_out.contains_key(name);
        let slow = run.reachability().working_calls.iter();
        let slow = slow.filter(|working| working.is_slow && is_local(&working.call.tool));
        let slow: Vec<&String> =
            slow.filter_map(|working| Some(&run.tool(&working.call.tool)?.label)).collect();
        let mut rest = format!("played {sequences} of valid calls, {calls} in all");
        if !slow.is_empty() {
            rest += &format!("; left out for taking over a tenth of --timeout: {}", list(&slow, 6));
        }
        let unseen = format!(
            "no reading tool shows what a pair of writes did, so a lost write could not be seen; {rest}"
        );
        let writes_locally = run.tools.iter().any(|tool| writes(tool) && is_local(&tool.name));
        if writes_locally && !state::reached(driver).any(|(tool, _)| writes(tool)) {
            untestable(format!(
                "no write succeeded in time (see U13:{}); {rest}",
                first_writer.label
            ))
        } else if run.options.is_remote() {
            not_applicable(format!(
                "to find a lost write Hallmark must start fresh servers, so give it the command that starts this one; {rest}"
            ))
        } else if screen.readable > 0 {
            let pairs = count(screen.pairs, "pair");
            ran(format!(
                "tried {pairs} of writes sent at once, and for {} of them a reading tool could show whether both were kept; {rest}",
                screen.readable
            ))
        } else if slow.is_empty() {
            not_applicable(unseen)
        } else {
            untestable(unseen)
        }
    }
}
