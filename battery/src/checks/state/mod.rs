//! A server's state: how to build it up so that each tool succeeds, and how to see it change.

mod explore;
pub mod facts;
pub mod files;
pub mod reads;

use hallmark_client::Halt;
use hallmark_generate::{Harvest, Source};
use hallmark_runner::{Call, Driver, Route, Tool};

pub use explore::explore;

/// The tools that have succeeded and are quick, each with its route.
pub fn reached<'r>(driver: &Driver<'r>) -> impl Iterator<Item = (&'r Tool, &'r Route)> + use<'r> {
    let run = driver.run;
    let routes = run.atlas().routes.iter().filter(|route| !route.is_slow);
    routes.filter_map(|route| Some((run.tool(&route.call.tool)?, route)))
}

/// Plays all but the last call of an earlier finding on a fresh server, and returns that one. The
/// ids in them were another start's, so each gives way to the one that this start has made.
pub fn lead_up(driver: &mut Driver, calls: Vec<Call>) -> Result<Option<Call>, Halt> {
    driver.start_over(&[])?;
    let (run, mut made, mut last) = (driver.run, Harvest::default(), None::<Call>);
    for Call { tool, arguments, .. } in calls {
        if let Some(before) = last.take() {
            driver.consult(|session| before.play(session))?;
            made.gather(before.ids().iter().cloned(), Source::Start);
        }
        let inputs = run.tool(&tool).and_then(|tool| run.inputs(tool).ok());
        let renewed = inputs.map(|inputs| inputs.with_ids_of(&arguments, &made));
        last = Some(Call::new(&tool, renewed.unwrap_or(arguments)));
    }
    Ok(last)
}
