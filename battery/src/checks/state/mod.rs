//! A server's state: how to build it up so that each tool succeeds, and how to see it change.

mod explore;
pub mod facts;
pub mod files;
mod kind;
pub mod reads;

use std::collections::BTreeMap;

use serde_json::Value;

pub use explore::{SPEC as EXPLORATION, explore};
pub use kind::{Kind, kinship};

use super::{answers, calling};
use crate::generate::{Harvest, Source};
use crate::runner::{Budget, Driver, Tool};
use crate::wire::offer::{self, Offer};
use crate::wire::{Halt, Reply, Request, Session};

/// A call that can be played on any start of the server: the ids that it gives are followed.
#[derive(Clone, Debug)]
pub struct Call {
    pub tool: String,
    pub arguments: Value,
    pub request: Request,
}

impl Call {
    pub fn new(tool: &str, arguments: Value) -> Self {
        let request = Request::call(tool, &arguments).remembering();
        Self { tool: tool.to_owned(), arguments, request }
    }

    pub fn play(&self, session: &mut Session) -> Result<Reply, Halt> {
        session.ask(self.request.clone())
    }

    pub fn is_acknowledged_by(&self, reply: &Reply) -> bool {
        reply.accepted().is_some() && !answers::is_disguised_error(reply, &self.arguments)
    }

    /// What it is about: the ids that it gave, and what it was given.
    pub fn subjects(&self) -> Harvest {
        let given = offer::in_arguments(&self.tool, &self.arguments);
        Harvest::of(self.ids().iter().cloned().chain(given), Source::Start)
    }

    /// Those in its first result.
    pub fn ids(&self) -> &[Offer] {
        self.request.memory.as_ref().and_then(|memory| memory.get()).map_or(&[], Vec::as_slice)
    }
}

pub fn play_all(calls: &[Call], session: &mut Session) -> Result<(), Halt> {
    calls.iter().try_for_each(|call| call.play(session).map(drop))
}

/// A call, and those that went before it on a fresh server.
#[derive(Clone, Debug)]
pub struct Route {
    pub call: Call,
    pub setup: Vec<Call>,
    /// Those of `setup` that it probably needs, with the first few that create something.
    pub brief: Vec<Call>,
    /// Those that gave its values. They bring back what it has used up.
    pub givers: Vec<Call>,
    /// The call took more than a tenth of the timeout, twice.
    pub is_slow: bool,
}

/// What one walk through the server's tools has found. The seed has no part in it.
#[derive(Default)]
pub struct Atlas {
    /// For each tool that succeeded, in the order in which they did.
    pub routes: Vec<Route>,
    /// For each tool, calls on the way that lost the server or were mishandled. U13 judges them.
    pub suspects: BTreeMap<String, Vec<Route>>,
    /// Every successful write that removes nothing.
    pub base: Vec<Call>,
    pub harvest: Harvest,
}

impl Atlas {
    pub fn route(&self, tool: &Tool) -> Option<&Route> {
        self.routes.iter().find(|route| route.call.tool == tool.name)
    }
}

impl Route {
    /// The set-ups to try in turn, until the call succeeds.
    pub fn setups(&self) -> impl Iterator<Item = &[Call]> {
        let whole = (self.brief.len() < self.setup.len()).then_some(&*self.setup);
        [&*self.brief].into_iter().chain(whole)
    }

    /// After a success of `tool`, makes again whatever that has removed.
    pub fn renew(&self, driver: &mut Driver, tool: &Tool) -> Result<(), Halt> {
        if !self.givers.is_empty() && Kind::of(tool) == Kind::Destroyer {
            driver.consult(|session| play_all(&self.givers, session))?;
        }
        Ok(())
    }
}

/// The tools that have succeeded and are quick, each with its route.
pub fn reached<'r>(driver: &Driver<'r>) -> impl Iterator<Item = (&'r Tool, &'r Route)> + use<'r> {
    let run = driver.run;
    let routes = run.atlas().routes.iter().filter(|route| !route.is_slow);
    routes.filter_map(|route| Some((calling::tool(run, &route.call.tool)?, route)))
}

/// Drops ever smaller runs of `calls`, as long as the rest `still_shows` a fault.
pub fn thin(
    mut calls: Vec<Call>,
    budget: &mut Budget,
    mut still_shows: impl FnMut(&[Call]) -> Result<bool, Halt>,
) -> Result<Vec<Call>, Halt> {
    let mut run = calls.len();
    while run > 0 {
        let mut end = calls.len();
        while end > 0 && budget.spend() {
            let (start, mut shorter) = (end.saturating_sub(run), calls.clone());
            shorter.drain(start..end);
            if still_shows(&shorter)? {
                calls = shorter;
            }
            end = start;
        }
        run = if run == 1 { 0 } else { run.div_ceil(2) };
    }
    Ok(calls)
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
        let inputs = calling::tool(run, &tool).and_then(|tool| calling::inputs(run, tool).ok());
        let renewed = inputs.map(|inputs| inputs.with_ids_of(&arguments, &made));
        last = Some(Call::new(&tool, renewed.unwrap_or(arguments)));
    }
    Ok(last)
}
