//! Runs a core through its debug stub: serves its stops, and notes how it ends.

mod faults;
mod stop_points;

use std::collections::BTreeSet;
use std::io;
use std::sync::Arc;
use std::time::{Duration, Instant};

use super::Output;
use super::backend::{Backend, Shutdown};
use super::exceptions::Taken;
use super::gdb::{StopPoint, if_reachable};
use super::process::PATIENCE;
use super::registers::{General, Stub};
use super::semihosting::{Reply, Semihosting};
use super::stream::Sink;
use super::watch::{TICK, Watch};
use crate::bytes::little_endian;
use crate::image::Program;
use crate::map::Kind;
use crate::records::Stop;
use crate::registry::Adapter;
use crate::{Address, Architecture, BoardFile, Range};

/// The longest that a halt waits for a core that goes from one exception to another.
const HALT_PATIENCE: Duration = Duration::from_secs(2);

/// How long a stop reply is waited for after a reset.
const RESET_PATIENCE: Duration = Duration::from_millis(200);

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Phase {
    Stopped,
    Running,
    /// In a semihosting call that waits for input.
    Reading,
    /// It has exited, turned its machine off or locked up. Only a reset lets it run again.
    Ended,
    /// Its emulator has ended over a lockup.
    Gone,
}

pub struct Control {
    pub backend: Box<dyn Backend>,
    board: Arc<BoardFile>,
    pub phase: Phase,
    /// The bridge has not halted it.
    is_free: bool,
    program: Option<Program>,
    breakpoints: BTreeSet<u64>,
    watchpoints: BTreeSet<Range>,
    fault_handlers: Vec<u64>,
    /// The address of each exception that it has been seen to recover from.
    recovered: BTreeSet<u64>,
    semihosting: Semihosting,
    watch: Watch,
    stops: Vec<Stop>,
    fault_count: usize,
}

impl Control {
    pub fn new(backend: Box<dyn Backend>, board: Arc<BoardFile>) -> io::Result<Self> {
        let (is_free, program, breakpoints, semihosting, watch, stops, fault_count) =
            Default::default();
        let (phase, (watchpoints, fault_handlers, recovered)) =
            (Phase::Stopped, Default::default());
        let mut control = Self {
            backend,
            board,
            phase,
            is_free,
            program,
            breakpoints,
            watchpoints,
            fault_handlers,
            recovered,
            semihosting,
            watch,
            stops,
            fault_count,
        };
        if let Some(finisher) = control.finisher() {
            control.stub().gdb.stop_at(StopPoint::Write, finisher, true)?;
        }
        Ok(control)
    }

    pub fn stub(&mut self) -> &mut Stub {
        &mut self.backend.link().stub
    }

    fn taken(&mut self) -> Taken {
        self.backend.link().process.log.sink().taken.clone()
    }

    fn finisher(&self) -> Option<Range> {
        self.board.qemu.test_finisher.map(|start| Range { start, length: 4 })
    }

    /// On hardware, the instruction of a semihosting call stops the core by itself.
    fn is_hardware(&self) -> bool {
        self.board.adapter == Adapter::Openocd
    }

    /// Whether the emulator says where each exception was.
    fn has_a_log(&self) -> bool {
        match self.board.adapter {
            Adapter::Qemu => self.board.architecture != Architecture::CortexM,
            adapter => adapter == Adapter::Renode,
        }
    }

    pub fn reset(&mut self) -> io::Result<()> {
        (self.program, self.watch, self.semihosting) = Default::default();
        self.fault_handlers.clear();
        self.update_breakpoints()?;
        self.backend.reset()?;
        self.backend.link().process.log.sink().taken = Taken::default();
        (self.phase, self.fault_count) = (Phase::Stopped, 0);
        Ok(())
    }

    pub fn point(&mut self, program: Program) -> io::Result<()> {
        self.backend.point(&program)?;
        self.backend.link().process.log.sink().taken = Taken::default();
        self.program = Some(program);
        if self.stops_at_handlers() {
            self.follow_the_vector_table()?;
        }
        self.update_breakpoints()
    }

    /// No emulator resets a core alone, so the machine is reset and the image is kept.
    pub fn restart(&mut self) -> io::Result<()> {
        let (program, overwritten) = (self.program.take(), self.board.qemu.device_tree);
        let at_risk = program.iter().flat_map(|program| &program.ranges);
        let kept: Vec<(Address, Vec<u8>)> = at_risk
            .filter_map(|range| overwritten?.shared(*range))
            .map(|range| Ok((range.start, self.backend.read_memory(range)?)))
            .collect::<io::Result<_>>()?;
        self.reset()?;
        kept.iter().try_for_each(|(start, bytes)| self.backend.write(*start, bytes, Kind::Ram))?;
        program.map_or(Ok(()), |program| self.point(program))
    }

    pub fn run(&mut self) -> io::Result<()> {
        self.is_free = true;
        self.resume()
    }

    fn resume(&mut self) -> io::Result<()> {
        if self.phase == Phase::Reading {
            self.phase = Phase::Stopped;
            let general = self.stub().general()?;
            self.serve_call(&general)?;
        }
        if self.phase == Phase::Stopped {
            self.phase = Phase::Running;
            self.stub().gdb.run()?;
        }
        Ok(())
    }

    pub fn halt(&mut self) -> io::Result<()> {
        let began = Instant::now();
        self.is_free = false;
        while self.phase == Phase::Running {
            let reply = self.interrupt()?;
            self.serve(&reply, true)?;
            if self.watch.is_undecided() && began.elapsed() < HALT_PATIENCE {
                self.resume()?;
                self.attend_for(TICK)?;
            }
        }
        self.backend.settle();
        Ok(())
    }

    /// Returns the stop reply. Renode gives none once the firmware has reset it, and waits.
    fn interrupt(&mut self) -> io::Result<Vec<u8>> {
        let began = Instant::now();
        self.stub().gdb.interrupt()?;
        while began.elapsed() < PATIENCE {
            match self.stub().gdb.await_stop(RESET_PATIENCE)? {
                Some(reply) => return Ok(reply),
                None if self.taken().has_reset => return Ok(Vec::new()),
                None => {}
            }
        }
        Err(io::Error::other("its debug stub did not stop the core"))
    }

    /// Serves the core's own stops for so long, or until it is past its exception.
    fn attend_for(&mut self, length: Duration) -> io::Result<()> {
        let began = Instant::now();
        while self.phase == Phase::Running && began.elapsed() < length {
            if let Some(reply) =
                self.stub().gdb.await_stop(length.saturating_sub(began.elapsed()))?
            {
                self.serve(&reply, false)?;
                if self.watch.is_undecided() {
                    self.resume()?;
                }
            }
        }
        Ok(())
    }

    /// For a running core: serves it if it has stopped, or looks at it if that is due.
    pub fn attend(&mut self) -> io::Result<()> {
        let reply = match self.stub().gdb.await_stop(Duration::ZERO)? {
            Some(reply) => reply,
            None => {
                let taken = self.taken();
                if !taken.has_reset && !self.watch.is_due(&taken) {
                    return Ok(());
                }
                self.interrupt()?
            }
        };
        self.serve(&reply, false).and_then(|()| self.resume())
    }

    /// A stop is served by where the core is, since a halt may hide the reply of a breakpoint.
    fn serve(&mut self, reply: &[u8], must_look: bool) -> io::Result<()> {
        self.phase = Phase::Stopped;
        self.backend.hold()?;
        let general = self.stub().general()?;
        let (pc, is_call) = (general.pc, self.is_at_a_call(general.pc)?);
        if self.taken().has_reset {
            return self.note_reset(None);
        }
        if !is_call || must_look {
            match self.backend.shutdown()? {
                Some(Shutdown::Reset) => return self.note_reset(Some(&general)),
                Some(Shutdown::PowerOff) => return self.end(&general, None),
                None => {}
            }
        }
        if self.fault_handlers.contains(&pc) {
            self.note_entry(&general)?;
        }
        let taken = self.taken();
        if must_look || self.watch.is_due(&taken) || self.watch.places_past().contains(&pc) {
            self.look(&general, false)?;
        }
        let is_a_write = memchr::memmem::find(reply, b"watch:").is_some();
        match self.finisher().filter(|_| is_a_write) {
            _ if self.phase != Phase::Stopped => Ok(()),
            _ if is_call => self.serve_call(&general),
            Some(finisher) => self.serve_finisher(&general, finisher),
            None if is_a_write => self.serve_a_change_of_vectors(),
            None if self.breakpoints.contains(&pc) => {
                self.backend.step_past(StopPoint::Instruction, self.instruction(pc))
            }
            None => self.note_any_breakpoint_instruction(&general),
        }
    }

    fn is_at_a_call(&mut self, pc: u64) -> io::Result<bool> {
        let trap = self.board.architecture.semihosting_trap();
        if !self.is_hardware() && !self.breakpoints.contains(&pc) {
            return Ok(false);
        }
        let code = self.stub().gdb.read(Range::of(pc.wrapping_sub(trap.offset), trap.bytes));
        Ok(if_reachable(code)?.is_some_and(|code| code == trap.bytes))
    }

    fn serve_call(&mut self, general: &General) -> io::Result<()> {
        let (architecture, link) = (self.board.architecture, self.backend.link());
        let first = architecture.argument_register();
        let reply =
            self.semihosting.serve(&mut link.stub, general.get(first), general.get(first + 1))?;
        let result = match reply {
            Reply::Value(result) => Some(result),
            Reply::Printed(text, result) => {
                link.serial.sink().take_in(&text);
                result
            }
            Reply::NeedsInput => {
                self.phase = Phase::Reading;
                return self.look(general, true);
            }
            Reply::Exit(status) => return self.end(general, Some(status)),
        };
        result.map_or(Ok(()), |result| link.stub.set(first, result))?;
        link.stub.set_pc(general.pc.wrapping_add(architecture.semihosting_trap().length))
    }

    /// The core is before a store to RISC-V's test finisher, which would end QEMU.
    fn serve_finisher(&mut self, general: &General, finisher: Range) -> io::Result<()> {
        let code = little_endian(&self.stub().gdb.read(Range::new(general.pc, 4))?) as usize;
        let source = if code & 3 == 3 { code >> 20 & 31 } else { 8 + (code >> 2 & 7) };
        let value = general.get(source) as u32;
        match value & 0xFFFF {
            0x5555 => self.end(general, Some(0)),
            0x3333 => self.end(general, Some((value >> 16).max(1) as i32)),
            0x7777 => self.note_reset(Some(general)),
            _ => self.backend.step_past(StopPoint::Write, finisher),
        }
    }

    fn end(&mut self, general: &General, status: Option<i32>) -> io::Result<()> {
        self.look(general, true)?;
        self.stops.extend(status.map(|status| Stop::Exited { status }));
        self.phase = Phase::Ended;
        self.backend.settle();
        Ok(())
    }

    pub fn send(&mut self, bytes: &[u8]) -> io::Result<()> {
        self.semihosting.send(bytes);
        self.backend.send(bytes)?;
        if self.is_free { self.resume() } else { Ok(()) }
    }

    pub fn output(&mut self) -> Output {
        let console = std::mem::take(&mut *self.backend.link().serial.sink());
        let has_ended = matches!(self.phase, Phase::Ended | Phase::Gone);
        Output { has_ended, stops: std::mem::take(&mut self.stops), ..console }
    }
}
