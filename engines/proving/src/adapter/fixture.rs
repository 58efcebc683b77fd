//! Plain memory, and the replay of a [`Trace`]. It executes nothing: an artifact that has no trace
//! prints nothing and changes nothing.

use std::collections::VecDeque;
use std::io;
use std::time::{Duration, Instant};

use hallmark_evidence::Digest;

use super::trace::{Burst, Register};
use super::{Output, Target, Trace, trace};
use crate::bench::{Subdirectory, parse_versioned};
use crate::machine::Kind;
use crate::media::Medium;
use crate::memory::Memory;
use crate::registry::Board;
use crate::{Address, Bench, Range};

pub struct Fixture {
    board: Board,
    bench: Bench,
    memory: Memory,
    has_trace: bool,
    replay: Replay,
}

/// How far the trace has been played since the last reset.
#[derive(Default)]
struct Replay {
    /// What is still to come.
    bursts: VecDeque<Burst>,
    registers: Vec<Register>,
    /// How long the core had run at its last halt, and since when it runs again.
    ran: Duration,
    running_since: Option<Instant>,
}

impl Fixture {
    pub fn new(board: &Board, bench: &Bench) -> Self {
        let (memory, has_trace, replay) = Default::default();
        Self { board: board.clone(), bench: bench.clone(), memory, has_trace, replay }
    }

    fn running_time(&self) -> Duration {
        self.replay.ran + self.replay.running_since.map_or(Duration::ZERO, |since| since.elapsed())
    }

    fn trace(&self, artifact: Digest) -> io::Result<Option<Trace>> {
        let file = self
            .bench
            .find(Subdirectory::Traces, &artifact.to_string())
            .map_err(io::Error::other)?;
        let read = |bytes: Vec<u8>| parse_versioned::<Trace>(trace::KIND, &bytes);
        let broken = |cause| io::Error::other(format!("traces/{artifact}.json: {cause}"));
        let trace = file.map(read).transpose().map_err(broken)?;
        Ok(trace.filter(|it| it.artifact_sha256 == artifact && it.machine == self.board.machine))
    }
}

impl Target for Fixture {
    fn identify(&mut self) -> io::Result<String> {
        Ok(format!("a fixture of the {}, which executes nothing", self.board.machine))
    }

    fn read_memory(&mut self, range: Range) -> io::Result<Vec<u8>> {
        Ok(self.memory.read(range))
    }

    fn read_register(&mut self, range: Range) -> io::Result<Vec<u8>> {
        self.read_memory(range)
    }

    fn write(&mut self, start: Address, bytes: &[u8], _: Kind) -> io::Result<()> {
        if let Some(rate) = self.board.write_rate {
            std::thread::sleep(Duration::from_micros(bytes.len() as u64 * 1_000_000 / rate));
        }
        self.memory.write(start.0, bytes);
        Ok(())
    }

    fn reset(&mut self) -> io::Result<()> {
        self.replay = Replay::default();
        Ok(())
    }

    fn point(&mut self, _: Address, artifact: Digest) -> io::Result<()> {
        let trace = self.trace(artifact)?;
        self.has_trace = trace.is_some();
        if let Some(trace) = trace {
            (self.replay.bursts, self.replay.registers) = (trace.console.into(), trace.registers);
        }
        Ok(())
    }

    fn boot(&mut self, medium: &Medium) -> io::Result<()> {
        let start = self.board.machine.image_address();
        self.memory.write(start, &medium.image);
        self.point(Address(start), medium.content.sha256)
    }

    fn run(&mut self) -> io::Result<()> {
        for Register { address, value } in self.replay.registers.drain(..) {
            self.memory.write(address.0, &(value.0 as u32).to_le_bytes());
        }
        self.replay.running_since = Some(Instant::now());
        Ok(())
    }

    fn halt(&mut self) -> io::Result<()> {
        (self.replay.ran, self.replay.running_since) = (self.running_time(), None);
        Ok(())
    }

    fn console(&mut self) -> Output {
        let (now, bursts) = (self.running_time(), &mut self.replay.bursts);
        let next = || bursts.pop_front_if(|burst| Duration::from_millis(burst.after_ms) < now);
        let bytes = std::iter::from_fn(next).flat_map(|due| due.bytes_b64.0).collect();
        Output { bytes, overflowed: false, has_ended: bursts.is_empty() }
    }

    fn is_inert(&self) -> bool {
        !self.has_trace
    }

    fn is_alive(&mut self) -> bool {
        true
    }
}
