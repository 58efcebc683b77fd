mod race;
mod screen;
mod walks;

use super::u15_concurrency::CROSSED_ANSWERS;
use crate::checks::effect::ToolEffect;
use crate::checks::prelude::*;
use crate::checks::state::reads::Readers;
use crate::checks::{calling, state};

pub const SPEC: CheckSpec = CheckSpec {
    id: "U17",
    name: "no lost writes",
    revision: 1,
    holds: "What two acknowledged writes make readable when they are sent one by one is also readable when they are pipelined, as in one of the two orders. No sequence of valid calls crashes the server. It is `na` if no tool that writes may be called, if no read shows a write, or if the server is running already, and `untestable` if no write succeeds.",
    rules: &[&LOST_WRITE, &CROSSED_ANSWERS, &CRASH_OR_FREEZE],
    tags: &[Tag::Seeded, Tag::CallsAnyTool, Tag::ReplaysValidCalls, Tag::UsesReachedTools],
    method: Method::Stateful(check),
};

const LOST_WRITE: Rule = Rule {
    name: "lost-write",
    clause: "Hallmark: an acknowledged write is kept",
    what: "Two writes that are in flight together both succeed, and a read then lacks what it shows after either order of them. Agents call tools in parallel.",
    fix: "Hold a lock from reading the state until it is written back, or queue the writes. In an async handler, another can run at each `await`.",
    recurrence: Recurrence::ByChance,
    ..Rule::ERROR
};

fn check(driver: &mut Driver) -> Concluded {
    let (run, revision) = (driver.run, driver.revision());
    let writes = |tool: &Tool| ToolEffect::of(tool) != ToolEffect::Reader;
    let Some(first) = calling::free_tools(run, revision).find(|tool| writes(tool)) else {
        return not_applicable(match run.tools.iter().any(writes) {
            true => "the tool policy leaves out every tool that writes",
            false => "no tool writes, going by their annotations and names",
        });
    };
    let readers = Readers::of(driver);
    let raced = if readers.is_empty() || run.options.is_remote() {
        Default::default()
    } else {
        screen::race_writes(driver, &readers)?
    };
    let walked = walks::play(driver)?;
    let (sequences, calls) = (count(walked.sequences, "sequence"), count(walked.calls, "call"));
    let slow = run.reachability().working_calls.iter().filter(|working| working.is_slow);
    let slow: Vec<&String> =
        slow.filter_map(|working| Some(&run.tool(&working.call.tool)?.label)).collect();
    let mut rest = format!("played {sequences} of {calls} in all");
    if !slow.is_empty() {
        rest += &format!("; left out for taking over a tenth of --timeout: {}", list(&slow, 6));
    }
    let unseen =
        format!("no read shows what a pair of writes did, so none could be seen lost; {rest}");
    if !state::reached(driver).any(|(tool, _)| writes(tool)) {
        untestable(format!("no write succeeded in time (see U13:{}); {rest}", first.label))
    } else if run.options.is_remote() {
        not_applicable(format!(
            "a lost write shows only beside fresh servers, so give the command that starts this one; {rest}"
        ))
    } else if raced.readable > 0 {
        let pairs = count(raced.pairs, "pair");
        ran(format!("{pairs} pipelined, of which reads showed {}; {rest}", raced.readable))
    } else if slow.is_empty() {
        not_applicable(unseen)
    } else {
        untestable(unseen)
    }
}
