//! Tells a server that answers no call at all from one with a tool that hangs.

use hallmark_client::TimeoutMode;
use hallmark_runner::Stall;

use crate::checks::prelude::*;
use crate::checks::{calling, judge};

/// So many other calls have to stall too.
const PROBES: usize = 5;

/// `first` was the first call of the run, and has timed out.
pub fn find(driver: &mut Driver, first: &Call) -> SessionResult<Option<Stall>> {
    for call in probes(driver, first) {
        if stall(driver, TimeoutMode::Quick, &call)?.is_none() {
            return driver.start_afresh(&[]).map(|()| None);
        }
    }
    driver.begin_investigation();
    let fault = stall(driver, TimeoutMode::Patient, first)?;
    driver.start_afresh(&[])?;
    Ok(fault.map(|fault| Stall { fault, tool: Some(first.tool.clone()) }))
}

/// Of other tools from all over the list, and then of the same tool with other arguments.
fn probes(driver: &Driver, first: &Call) -> Vec<Call> {
    let (run, mut probes) = (driver.run, Vec::new());
    let mut tools: Vec<&Tool> = calling::free_tools(run, driver.revision()).collect();
    tools.retain(|tool| tool.name != first.tool);
    for tool in tools.iter().step_by(tools.len().div_ceil(PROBES).max(1)) {
        let likely = run.inputs(tool).map(|inputs| calling::likely(run, tool, &inputs));
        probes
            .extend(likely.into_iter().flatten().take(1).map(|plain| Call::new(&tool.name, plain)));
    }
    if let Some(inputs) = run.tool(&first.tool).and_then(|tool| run.inputs(tool).ok()) {
        let edges = inputs.boundary(&first.arguments).take(PROBES.saturating_sub(probes.len()));
        probes.extend(edges.map(|edge| Call::new(&first.tool, edge)));
    }
    probes
}

fn stall(
    driver: &mut Driver,
    timeout_mode: TimeoutMode,
    call: &Call,
) -> SessionResult<Option<Fault>> {
    let interaction = |session: &mut Session| {
        let fault = match call.play(session) {
            Ok(reply) if reply.is_silence() => judge::unanswered(session),
            Err(SessionError::ServerLost { how, timed: true }) => {
                Fault::new(&CRASH_OR_FREEZE, format!("the server {how}")).timed()
            }
            other => return other.map(|_| None),
        };
        // A wait for a host that the sandbox has refused is not the server's fault.
        let is_its_own = session.current.obstacles.is_empty() && session.fatal_obstacle().is_none();
        Ok(is_its_own.then(|| session.with_evidence(fault, &session.history.since(0))))
    };
    Ok(driver.query_in(timeout_mode, interaction)?.flatten())
}
