//! Sending and awaiting apart, so that several servers work at once, or one is killed at work.

use std::time::Duration;

use hallmark_host::process::{KillScope, Process};

use super::Session;
use crate::step::Message;
use crate::watch::SentStep;
use crate::{Reply, Request, SessionError, SessionResult, Step};

impl Session<'_> {
    /// Sends `requests` and waits for nothing. Returns their tickets.
    pub fn send_all(&mut self, requests: impl IntoIterator<Item = Request>) -> Vec<u64> {
        let step = Step::of(requests.into_iter().map(Message::Request));
        let (bytes, ids) = self.tracker.enter(&step, &self.scratch.path);
        self.history.push(SentStep { text: self.legible(&bytes), step });
        self.outgoing.wanted.extend(ids.iter().map(|(id, _)| (*id, None)));
        self.send(&bytes);
        ids.into_iter().map(|(id, _)| id).collect()
    }

    pub fn collect(&mut self, ticket: u64) -> SessionResult<Reply> {
        self.usable &= self.wait_for(ticket)?;
        Ok(self.take_reply(ticket))
    }

    /// Whether the answer has been seen so far.
    pub fn is_answered(&self, ticket: u64) -> bool {
        self.tracker.is_answered(ticket)
    }

    /// How many of the processes that the server started are running.
    pub fn helpers(&self) -> usize {
        self.transport.process().map_or(0, Process::helpers)
    }

    /// Kills those, and leaves the server.
    pub fn kill_helpers(&mut self) {
        self.transport.process_mut().into_iter().for_each(|server| server.kill(KillScope::Helpers));
    }

    /// Kills the server, and returns the answers that it had sent and were not yet collected.
    pub fn kill(&mut self, scope: KillScope, tickets: &[u64]) -> SessionResult<Vec<Reply>> {
        self.transport.process_mut().into_iter().for_each(|server| server.kill(scope));
        // A line that the kill cut short is no fault of the server's.
        let watched = std::mem::take(&mut self.watch);
        self.usable = false;
        let drained =
            self.read_until(self.launch.timeouts.call.max(Duration::from_secs(1)), |_| false);
        self.watch = watched;
        if let Err(error) = drained
            && !matches!(error, SessionError::ServerLost { .. })
        {
            return Err(error);
        }
        Ok(tickets.iter().filter_map(|ticket| self.outgoing.wanted.remove(ticket)?).collect())
    }
}
