mod trial;

use crate::checks::calling;
use crate::checks::prelude::*;
use crate::checks::state::reads::Readers;
use trial::{Server, Trial};

pub const SPEC: CheckSpec = CheckSpec {
    id: "U16",
    name: "true annotations",
    revision: 3,
    holds: "A tool that declares `readOnlyHint` changes no file in the scratch directory or the sandbox, and nothing that other tools read. A tool that declares `idempotentHint` changes nothing when the same call is repeated. Timestamps, hidden files, logs and locks do not count, nor does anything that also changes without the call. The check does not apply if no tool that is tested in full has either hint. It is `untestable` if no call of such a tool succeeds.",
    rules: &[&READ_ONLY_WRITES, &NOT_IDEMPOTENT, &UNDECLARED_TRACE],
    tags: &[Tag::Seeded, Tag::CallsAnyTool],
    method: Method::Stateful(begin),
};

pub const READ_ONLY_WRITES: Rule = Rule {
    name: "read-only-writes",
    clause: "schema, ToolAnnotations",
    what: "A tool that declares `readOnlyHint` changes a file or what another read returns, or sends PUT, PATCH or DELETE. Clients call such a tool without asking.",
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
    fix: "If users can tell the difference, correct the annotation. If not, there is nothing to fix.",
    ..Rule::WARNING
};

struct Claims<'r> {
    readers: Readers,
    /// The tools that are yet to be tried, the next one last.
    waiting: Vec<&'r Tool>,
    read_only: usize,
    idempotent: usize,
    unreached: Vec<&'r str>,
}

fn begin<'r>(driver: &mut Driver<'r>) -> SessionResult<Begun<'r>> {
    let claims = |tool: &&Tool| tool.is_read_only() || tool.hint("idempotentHint") == Some(true);
    let mut waiting: Vec<&Tool> =
        calling::free_tools(driver.run, driver.revision()).filter(claims).collect();
    if waiting.is_empty() {
        let why = "no tool that is tested in full declares readOnlyHint or idempotentHint";
        return not_applicable(why).map(Begun::Concluded);
    }
    waiting.reverse();
    let (readers, unreached) = (Readers::of(driver), Vec::new());
    Ok(Begun::Cases(Box::new(Claims { readers, waiting, read_only: 0, idempotent: 0, unreached })))
}

impl<'r> Cases<'r> for Claims<'r> {
    fn play_fixed(&mut self, driver: &mut Driver<'r>) -> SessionResult<bool> {
        while let Some(tool) = self.waiting.pop() {
            match (judge(driver, tool, &self.readers)?, tool.is_read_only()) {
                (true, true) => self.read_only += 1,
                (true, false) => self.idempotent += 1,
                (false, _) => self.unreached.push(&tool.label),
            }
            if driver.is_turn_over() {
                break;
            }
        }
        Ok(self.waiting.is_empty())
    }

    fn conclude(self: Box<Self>, _: &mut Driver<'r>) -> Concluded {
        let idempotent = count(self.idempotent, "idempotent tool");
        let evidence = format!(
            "checked that {} read-only and {idempotent} behaved as annotated",
            self.read_only
        );
        let Some(first) = self.unreached.first() else { return ran(evidence) };
        let unreached = list(&self.unreached, 6);
        untestable(format!("{evidence}; no call of {unreached} succeeded (see U13:{first})"))
    }
}

/// Whether the tool succeeded, so that it could be judged.
fn judge(driver: &mut Driver, tool: &Tool, readers: &Readers) -> SessionResult<bool> {
    let Some(working) = working(driver, tool)? else { return Ok(false) };
    let is_harmless_at_first = driver.run.reachability().harmless_at_first.contains(&tool.name);
    let may_share = driver.run.shares_servers() && (is_harmless_at_first || !tool.is_read_only());
    for server in may_share.then_some(Server::Shared).into_iter().chain([Server::New]) {
        for setup in working.setups() {
            if Trial::of(driver, tool, &working, setup, readers).judge(driver, tool, server)? {
                return Ok(true);
            }
        }
    }
    Ok(false)
}

pub fn replay(driver: &mut Driver, _: Option<&Tool>, messages: &[Message]) -> SessionResult<bool> {
    let subject = driver.replayed().map(|finding| &finding.subject);
    let Some(tool) = driver.run.tools.iter().find(|tool| Some(&tool.label) == subject) else {
        return Ok(false);
    };
    if !tool.is_read_only() && tool.hint("idempotentHint") != Some(true) {
        return Ok(true);
    }
    match Trial::replayed(driver, tool, messages)? {
        Some(trial) => trial.judge(driver, tool, Server::InHand),
        None => Ok(false),
    }
}

/// The exploration's, or else one with an input on which U13 would succeed.
fn working(driver: &mut Driver, tool: &Tool) -> SessionResult<Option<WorkingCall>> {
    let reachability = driver.run.reachability();
    let (None, Ok(inputs)) = (reachability.working(tool), calling::admit(driver.run, tool)) else {
        return Ok(reachability.working(tool).cloned());
    };
    driver.start_over(&reachability.shared_setup)?;
    Ok(calling::successes(driver, tool, &inputs, 1)?.pop().map(|arguments| {
        WorkingCall::of(Call::new(&tool.name, arguments), &reachability.shared_setup)
    }))
}
