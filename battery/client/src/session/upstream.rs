//! Tells the server's stand-in which calls are in progress, and gives each reply its requests.

use hallmark_core::json::strings;
use hallmark_host::sandbox::Obstacle;
use hallmark_scorecard::UpstreamExchange;
use hallmark_upstream::{Exchange, StandIn};

use super::Session;
use crate::{Reply, Step};

/// A finding shows so many requests.
const SHOWN: usize = 3;

impl Session<'_> {
    pub(super) fn stand_in(&self) -> Option<&StandIn> {
        self.instance()?.stand_in.as_deref()
    }

    /// What the server has asked of other hosts since its latest call began, or since it started.
    pub fn exchanges(&self) -> Vec<Exchange> {
        self.stand_in().map(StandIn::exchanges).unwrap_or_default()
    }

    /// Gives each stalled request its answer.
    pub fn release_stalls(&self) {
        self.stand_in().into_iter().for_each(StandIn::release);
    }

    pub(super) fn begin_calls(&self, step: &Step) {
        let is_work = step.requests().any(|request| request.is_work());
        let Some(stand_in) = self.stand_in().filter(|_| is_work) else { return };
        let tools = step.calls().map(|(tool, _)| tool.to_owned()).collect();
        let given = step.calls().filter_map(|(_, arguments)| arguments).flat_map(strings);
        // A longer text is no host's name.
        let given = given.map(|text| hallmark_core::text::head(text, 300).to_lowercase()).collect();
        let trouble = step.requests().find_map(|request| request.trouble);
        stand_in.begin(tools, given, trouble, self.launch.timeouts.call / 2);
    }

    pub(super) fn end_calls(&mut self, replies: &mut [Reply]) {
        let Some(stand_in) = self.stand_in() else { return };
        stand_in.end();
        let (exchanges, was_refused) = (stand_in.exchanges(), stand_in.has_refused_unread());
        for reply in replies {
            (reply.upstream, reply.was_refused_unread) = (exchanges.clone(), was_refused);
            self.current.is_made_up |= reply.is_made_up();
        }
    }

    /// Whether the call in progress has had a made-up answer.
    pub(super) fn has_had_a_made_up_answer(&self) -> bool {
        self.exchanges().iter().any(|exchange| !exchange.is_real())
    }

    /// For a call that has failed.
    pub(super) fn unfinished_handshake(&self) -> Option<Obstacle> {
        self.stand_in()?.unfinished_handshake().map(Obstacle::from)
    }

    /// The last of `exchanges`, as a finding has them.
    pub fn shown(&self, exchanges: &[Exchange]) -> Vec<UpstreamExchange> {
        let redact = |text: &str| {
            let text = text.replace(&self.scratch.path, hallmark_core::scratch::PLACEHOLDER);
            self.launch.secrets.redact(&text)
        };
        let last = exchanges.iter().skip(exchanges.len().saturating_sub(SHOWN));
        last.map(|exchange| exchange.shown(redact)).collect()
    }
}
