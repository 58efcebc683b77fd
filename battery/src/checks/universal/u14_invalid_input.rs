use hallmark_generate::{Case, Flaw};
use proptest::strategy::{Strategy, ValueTree};

use crate::checks::prelude::*;
use crate::checks::{answers, calling, state};

pub const SPEC: CheckSpec = CheckSpec {
    id: "U14",
    name: "invalid input",
    revision: 2,
    holds: "Input that breaks a tool's schema in one way never crashes the server, and is refused. A lossless coercion, such as `\"5\"` for 5, may be accepted. There is one entry for each tool, `U14:NAME`, which is `untestable` if no valid call succeeds, since a refusal then shows nothing. It is `na` for a tool that gets plain calls only, and for a schema that forbids nothing.",
    rules: &[&CRASH_OR_FREEZE, &INVALID_ACCEPTED, &INVALID_MISHANDLED],
    tags: &[Tag::Seeded, Tag::ReplaysInvalidCalls],
    method: Method::PerTool(check),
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

fn check(driver: &mut Driver, tool: &Tool) -> Concluded {
    if tool.access == Access::Limited {
        return not_applicable(
            "left out by the tool policy: it may reach the outside world, so it gets plain calls only",
        );
    }
    let inputs = match calling::admit(driver.run, tool) {
        Ok(inputs) => inputs,
        Err(conclusion) => return Ok(conclusion),
    };
    driver.use_revision(tool.revisions.first().copied().unwrap_or(driver.revision()))?;
    let run = driver.run;
    // What once crashed it may now be coerced. Only what was wrongly accepted is known not to be.
    for forgivable in [true, false] {
        let counts = |rule: &str| (rule != INVALID_ACCEPTED.name) == forgivable;
        for calls in run.past_calls(&SPEC, Some(&tool.name), counts) {
            let Some(last) = state::lead_up(driver, calls)? else { continue };
            let flaw = Flaw { description: "the input breaks its schema".into(), forgivable };
            let tree = inputs.tree(Case { arguments: last.arguments, flaw: Some(flaw) });
            driver.test_case(&tree, |case, session| judge(tool, case, session))?;
        }
    }
    let setups: Vec<&[Call]> = match run.reachability().working(tool) {
        Some(working) => working.setups().collect(),
        None => vec![&run.reachability().shared_setup],
    };
    let mut bases = Vec::new();
    for setup in setups {
        if bases.is_empty() {
            driver.start_over(setup)?;
            bases = calling::successes(driver, tool, &inputs, BASES)?;
        }
    }
    let works = !bases.is_empty();
    // A tool that never succeeds can still crash on a flaw, unless it crashes without one.
    if !works && let Some(plainest) = calling::likely(run, tool, &inputs).into_iter().next() {
        let answered = calling::query(driver, &Request::call(&tool.name, &plainest))?;
        bases.extend(answered.filter(|reply| !reply.is_silence()).map(|_| plainest));
    }
    let mut runner = seeded_runner(driver.seed);
    let fixed =
        bases.iter().take(1).flat_map(|base| inputs.flawed(base)).map(|case| inputs.tree(case));
    let random = (0..driver.run.options.test.cases)
        .map_while(|_| inputs.invalid(&bases).new_tree(&mut runner).ok());
    let (mut sent, mut refused) = (0, 0);
    for tree in fixed.chain(random) {
        if driver.should_stop() {
            break;
        }
        if driver.would_lose_the_server(&tree.current()) {
            continue;
        }
        sent += 1;
        let outcome = driver.test_case(&tree, |case, session| judge(tool, case, session))?;
        refused += usize::from(outcome == Some(true));
    }
    let evidence = format!("{refused} of {} refused", count(sent, "flawed call"));
    match sent {
        0 if !bases.is_empty() => not_applicable("no flaw was found that its schema forbids"),
        _ if works => ran(evidence),
        _ => untestable(format!("no valid call succeeded (see U13:{}); {evidence}", tool.label)),
    }
}

/// Whether it was refused.
fn judge(tool: &Tool, case: &Case, session: &mut Session) -> SessionResult<bool> {
    let reply = session.ask(Request::call(&tool.name, &case.arguments))?;
    let what =
        format!("a call in which {}", case.flaw.as_ref().map_or("", |flaw| &flaw.description));
    let forgivable = case.flaw.as_ref().is_some_and(|flaw| flaw.forgivable);
    let fault = match answers::mishandling(&reply, &case.arguments, &what) {
        Some(fault) => Some(Fault { rule: &INVALID_MISHANDLED, ..fault }),
        None if reply.is_silence() => {
            Some(Fault::new(&INVALID_MISHANDLED, format!("{what} gets no answer")).timed())
        }
        None => (reply.accepted().is_some() && !forgivable).then(|| {
            Fault::new(&INVALID_ACCEPTED, format!("{what} is not refused")).answered(&reply.text)
        }),
    };
    fault.into_iter().for_each(|fault| session.report(fault));
    Ok(reply.is_refusal())
}
