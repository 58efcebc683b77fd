//! What only a session over HTTP can do.

use std::any::Any;
use std::time::Duration;

use super::Session;
use crate::http::{Exchange, Http, Probe};
use crate::watch::Observation;
use crate::{SessionResult, Step};

impl Session<'_> {
    pub(super) fn http(&self) -> Option<&Http> {
        (&*self.transport as &dyn Any).downcast_ref()
    }

    /// `step` as a correct client would post it. Its answer is no part of the session's traffic.
    pub fn as_probe(&self, step: impl Into<Step>) -> Probe {
        /// Past any id that the session itself reaches.
        const FIRST_ID: u64 = 1_000_000;
        let mut last_id = FIRST_ID + self.watch.lines as u64;
        let bytes = step.into().encode(self.revision(), &self.scratch.path, &mut last_id).bytes;
        Probe::post(String::from_utf8_lossy(bytes.trim_ascii()).into_owned())
    }

    /// `None` if the server gave no response in time, or hung up.
    pub fn probe(&mut self, probe: &Probe) -> SessionResult<Option<Exchange>> {
        let Some(slot) = self.http().map(|http| http.probe(probe.clone())) else {
            return Ok(None);
        };
        probe.transcript().iter().for_each(|line| self.trace('>', line));
        self.read_until(self.patience(), |_| slot.get().is_some())?;
        self.watch.lines += 1;
        let exchange = slot.get().cloned().flatten();
        for text in exchange.iter().map(Exchange::transcript) {
            self.trace('<', &text);
            self.observe(&Observation::UnparsedOutput(&text), &text);
        }
        Ok(exchange)
    }

    /// How long its requests have waited under `--rate` or `Retry-After`, in all.
    pub fn time_held(&self) -> Duration {
        self.http().map_or(Duration::ZERO, Http::time_held)
    }

    pub fn session_id(&self) -> Option<Vec<u8>> {
        self.http()?.session_id()
    }

    /// Tells an HTTP transport which revision its headers are to name.
    pub(super) fn announce_revision(&self) {
        self.http().iter().for_each(|http| http.use_revision(self.revision()));
    }
}
