//! A session's console and its core's stops: what is kept of them, and what has been journalled.

use crate::adapter::Output;
use crate::bytes::Bytes;
use crate::limits::{CONSOLE_BYTES, CONSOLE_BYTES_PER_START};
use crate::records::{CoreFault, Event, GapKind, Stop};

/// Of one record.
const RECORD_BYTES: usize = 256 << 10;

#[derive(Default)]
pub struct Console {
    pub kept: Vec<u8>,
    /// Where the output of the last load, reset or power-on begins.
    pub start: usize,
    /// Since then, some of it has been dropped.
    pub has_overflowed: bool,
    /// Since then too.
    pub faults: Vec<CoreFault>,
    /// How many of those a `console_read` has returned.
    pub faults_told: usize,
    pub exit_status: Option<i32>,
    /// Those that have not been made into events.
    stops: Vec<Stop>,
    /// How much has been made into events, and whether the overflow has.
    cut: (usize, bool),
}

impl Console {
    pub fn take_in(&mut self, output: &Output) {
        let end = CONSOLE_BYTES.min(self.start + CONSOLE_BYTES_PER_START);
        let room = if self.has_overflowed { 0 } else { end - self.kept.len() };
        self.kept.extend(output.bytes.iter().take(room));
        self.has_overflowed |= output.overflowed || output.bytes.len() > room;
        for stop in &output.stops {
            match stop {
                Stop::Fault(fault) => self.faults.push(fault.clone()),
                Stop::Recovered(_) => {}
                Stop::Exited { status } => self.exit_status = Some(*status),
            }
            self.stops.push(stop.clone());
        }
    }

    /// The events of all that has come since the last cut.
    pub fn cut(&mut self) -> Vec<Event> {
        let (length, had_overflowed) =
            std::mem::replace(&mut self.cut, (self.kept.len(), self.has_overflowed));
        let chunks = self.kept.get(length..).unwrap_or_default().chunks(RECORD_BYTES);
        let gap = (self.has_overflowed && !had_overflowed).then(|| {
            GapKind::ConsoleOverflow
                .gap("the console's limit is reached, and the rest of this run's output is dropped")
        });
        let chunks = chunks.map(|bytes| Event::Console { bytes_b64: Bytes(bytes.to_vec()) });
        chunks.chain(gap).chain(self.stops.drain(..).map(Event::from)).collect()
    }

    /// Just after a cut.
    pub fn start_over(&mut self) {
        (self.start, self.has_overflowed, self.cut.1) = (self.kept.len(), false, false);
        (self.faults, self.faults_told, self.exit_status) = Default::default();
    }
}
