//! How each tool can be made to succeed, as the exploration has found it.

use std::collections::BTreeMap;

use hallmark_client::{Halt, Reply, Request, Session};
use hallmark_core::offer::{self, Offer};
use hallmark_generate::{Harvest, Source};
use serde_json::Value;

use crate::Tool;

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
}
