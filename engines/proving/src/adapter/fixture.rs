//! Plain memory, and the replay of a [`Trace`]. It executes nothing: an artifact that has no trace
//! prints nothing and changes nothing.

use std::collections::VecDeque;
use std::io;
use std::time::{Duration, Instant};

use hallmark_evidence::Digest;

use super::trace::{Burst, Register};
use super::{Output, Target, Trace, trace};
use crate::bench::{Subdirectory, parse_versioned};
use crate::image::Program;
use crate::map::Kind;
use crate::media::Medium;
use crate::memory::Memory;
use crate::records::Stop;
use crate::registry::Board;
use crate::{Address, Architecture, Bench, BoardFile, Range};

pub struct Fixture {
    board: Board,
    architecture: Architecture,
    bench: Bench,
    program: Option<Program>,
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
    /// They follow the last burst.
    stops: Vec<Stop>,
    /// How long the core had run at its last halt, and since when it runs again.
    ran: Duration,
    running_since: Option<Instant>,
}

impl Fixture {
    pub fn new(board: &Board, file: &BoardFile, bench: &Bench) -> Self {
        let (board, architecture, bench) = (board.clone(), file.architecture, bench.clone());
        let (program, memory, has_trace, replay) = Default::default();
        Self { board, architecture, bench, program, memory, has_trace, replay }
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

    /// Zeros, and the entry.
    fn core_registers(&mut self) -> io::Result<Vec<(&'static str, u64)>> {
        let entry = self.program.as_ref().map_or(0, |program| program.entry.0);
        let value = |name| (name, if name == "pc" { entry } else { 0 });
        Ok(self.architecture.registers().map(value).collect())
    }

    fn write(&mut self, start: Address, bytes: &[u8], _: Kind) -> io::Result<()> {
        if let Some(rate) = self.board.write_rate {
            std::thread::sleep(Duration::from_micros(bytes.len() as u64 * 1_000_000 / rate));
        }
        self.memory.write(start.0, bytes);
        Ok(())
    }

    fn reset(&mut self) -> io::Result<()> {
        (self.replay, self.program) = Default::default();
        Ok(())
    }

    fn point(&mut self, program: Program) -> io::Result<()> {
        let trace = self.trace(program.sha256)?;
        self.program = Some(program);
        self.has_trace = trace.is_some();
        if let Some(trace) = trace {
            (self.replay.bursts, self.replay.registers) = (trace.console.into(), trace.registers);
            self.replay.stops = trace.stops;
        }
        Ok(())
    }

    fn restart(&mut self) -> io::Result<()> {
        self.replay = Replay::default();
        self.program.take().map_or(Ok(()), |program| self.point(program))
    }

    fn boot(&mut self, medium: &Medium, program: Program) -> io::Result<()> {
        self.memory.write(program.entry.0, &medium.image);
        self.point(program)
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
        let has_ended = bursts.is_empty();
        let is_over = has_ended && !now.is_zero();
        let stops = if is_over { std::mem::take(&mut self.replay.stops) } else { Vec::new() };
        Output { bytes, overflowed: false, has_ended, stops }
    }

    fn send(&mut self, _: &[u8]) -> io::Result<()> {
        Ok(())
    }

    fn is_inert(&self) -> bool {
        !self.has_trace
    }

    fn check_alive(&mut self) -> io::Result<()> {
        Ok(())
    }
}
