//! A server's state: how to build it up so that each tool succeeds, and how to see it change.

mod explore;
pub mod facts;
pub mod files;
pub mod reads;

use hallmark_generate::{Source, ValuePool};

use super::prelude::*;

pub use explore::explore;

/// The tools that have succeeded and are quick, each with its working call.
pub fn reached<'r>(
    driver: &Driver<'r>,
) -> impl Iterator<Item = (&'r Tool, &'r WorkingCall)> + use<'r> {
    let run = driver.run;
    let working_calls = run.reachability().working_calls.iter().filter(|working| !working.is_slow);
    working_calls.filter_map(|working| Some((run.tool(&working.call.tool)?, working)))
}

/// Plays all but the last call of an earlier finding on a fresh server, and returns that one. The
/// ids in them were another start's, so each gives way to the one that this start has made.
pub fn lead_up(driver: &mut Driver, calls: Vec<Call>) -> SessionResult<Option<Call>> {
    driver.start_over(&[])?;
    let (run, mut made, mut last) = (driver.run, ValuePool::default(), None::<Call>);
    for Call { tool, arguments, .. } in calls {
        if let Some(before) = last.take() {
            driver.query(|session| before.play(session))?;
            made.gather(before.ids().iter().cloned(), Source::Start);
        }
        let inputs = run.tool(&tool).and_then(|tool| run.inputs(tool).ok());
        let renewed = inputs.map(|inputs| inputs.with_ids_of(&arguments, &made));
        last = Some(Call::new(&tool, renewed.unwrap_or(arguments)));
    }
    Ok(last)
}
