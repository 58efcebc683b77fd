mod changes;
mod trial;

use crate::checks::calling;
use crate::checks::prelude::*;
use crate::checks::state::reads::Readers;
use trial::Trial;

pub const SPEC: CheckSpec = CheckSpec {
    id: "U16",
    name: "true annotations",
    revision: 2,
    holds: "A read-only tool changes no file in scratch or in the sandbox, nor what other reads return, and an idempotent one changes nothing the second time. Times, hidden files, logs and locks are left aside, and so is whatever also changes without the call. It is `na` if no tool that is tested in full has such an annotation, and `untestable` if one that has never succeeds.",
    rules: &[&READ_ONLY_WRITES, &NOT_IDEMPOTENT, &UNDECLARED_TRACE],
    tags: &[Tag::Seeded, Tag::CallsAnyTool],
    method: Method::Stateful(check),
};

const READ_ONLY_WRITES: Rule = Rule {
    name: "read-only-writes",
    clause: "schema, ToolAnnotations",
    what: "A tool that declares `readOnlyHint` changes a file, or what another read returns. Clients call such a tool without asking.",
    fix: "Declare `readOnlyHint: false`, or move the write to a tool of its own.",
    ..Rule::ERROR
};
const NOT_IDEMPOTENT: Rule = Rule {
    name: "not-idempotent",
    clause: "schema, ToolAnnotations",
    what: "A tool declares `idempotentHint`, and the same call changes something a second time. Clients repeat such a call after a timeout.",
    fix: "Declare `idempotentHint: false`, or do nothing when the state is already as the call asks.",
    ..Rule::ERROR
};
const UNDECLARED_TRACE: Rule = Rule {
    name: "undeclared-trace",
    clause: "schema, ToolAnnotations",
    what: "A read-only call, or the repeat of an idempotent one, changes what looks like the server's own bookkeeping: a usage count, a revision, an audit trail, a cache, or a file that is not text.",
    fix: "If users can tell the difference, correct the annotation. If not, there is nothing to mend.",
    ..Rule::WARNING
};

fn check(driver: &mut Driver) -> Concluded {
    let (run, readers) = (driver.run, Readers::of(driver));
    let claims = |tool: &&Tool| tool.is_read_only() || tool.hint("idempotentHint") == Some(true);
    let tools: Vec<&Tool> = calling::free_tools(run, driver.revision()).filter(claims).collect();
    if tools.is_empty() {
        return not_applicable(
            "no tool that is tested in full declares readOnlyHint or idempotentHint",
        );
    }
    let (mut read_only, mut idempotent, mut unreached) = (0, 0, Vec::new());
    for tool in &tools {
        let Some(working) = working(driver, tool)? else {
            unreached.push(&tool.label);
            continue;
        };
        let mut is_tested = false;
        for setup in working.setups() {
            is_tested = is_tested
                || Trial::of(driver, tool, &working, setup, &readers).judge(driver, tool)?;
        }
        match (is_tested, tool.is_read_only()) {
            (true, true) => read_only += 1,
            (true, false) => idempotent += 1,
            (false, _) => unreached.push(&tool.label),
        }
    }
    let evidence =
        format!("{read_only} read-only and {} held to that", count(idempotent, "idempotent tool"));
    let Some(first) = unreached.first() else { return ran(evidence) };
    let unreached = list(&unreached, 6);
    untestable(format!("{evidence}; no call succeeded of {unreached} (see U13:{first})"))
}

/// The exploration's, or else one with an input on which U13 would succeed.
fn working(driver: &mut Driver, tool: &Tool) -> SessionResult<Option<WorkingCall>> {
    let reachability = driver.run.reachability();
    let (None, Ok(inputs)) = (reachability.working(tool), calling::admit(driver.run, tool)) else {
        return Ok(reachability.working(tool).cloned());
    };
    driver.start_over(&reachability.shared_setup)?;
    Ok(calling::successes(driver, tool, &inputs, 1)?.pop().map(|arguments| WorkingCall {
        call: Call::new(&tool.name, arguments),
        setup: reachability.shared_setup.clone(),
        short_setup: Vec::new(),
        producers: Vec::new(),
        is_slow: false,
    }))
}
