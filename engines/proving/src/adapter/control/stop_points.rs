//! Where a core is made to stop: at semihosting calls, at handlers of faults, and at writes that would move those.

use std::collections::BTreeSet;
use std::io;

use super::Control;
use crate::adapter::gdb::StopPoint;
use crate::adapter::handlers::{self, VTOR};
use crate::map::Kind;
use crate::{Architecture, Range};

impl Control {
    pub(super) fn instruction(&self, address: u64) -> Range {
        Range::new(address, self.board.architecture.alignment())
    }

    /// Without a log, a Cortex-M is stopped at the handler of each fault, where its stack says that.
    pub(super) fn stops_at_handlers(&self) -> bool {
        self.board.architecture == Architecture::CortexM && !self.has_a_log()
    }

    /// Finds the handlers of faults again, and on QEMU watches what would change them.
    pub(super) fn follow_the_vector_table(&mut self) -> io::Result<()> {
        let Some((entries, handlers)) = handlers::live_handlers(self.stub())? else {
            return Ok(());
        };
        let in_ram = (self.board.memory.for_writing(entries) == Ok(Kind::Ram)).then_some(entries);
        let watched = [VTOR].into_iter().chain(in_ram).filter(|_| !self.is_hardware()).collect();
        self.fault_handlers = handlers;
        self.watch_writes(watched).and_then(|()| self.update_breakpoints())
    }

    fn watch_writes(&mut self, due: BTreeSet<Range>) -> io::Result<()> {
        for range in std::mem::take(&mut self.watchpoints).symmetric_difference(&due) {
            self.stub().gdb.stop_at(StopPoint::Write, *range, due.contains(range))?;
        }
        self.watchpoints = due;
        Ok(())
    }

    /// The core is before a write to the vector table, or to its address.
    pub(super) fn serve_a_change_of_vectors(&mut self) -> io::Result<()> {
        let watched = self.watchpoints.clone();
        self.watch_writes(BTreeSet::new())?;
        self.stub().gdb.step()?;
        self.watch_writes(watched).and_then(|()| self.follow_the_vector_table())
    }

    pub(super) fn update_breakpoints(&mut self) -> io::Result<()> {
        let calls = self.program.iter().flat_map(|program| &program.semihosting_calls);
        let mut due: BTreeSet<u64> = calls.copied().filter(|_| !self.is_hardware()).collect();
        due.extend(self.fault_handlers.iter().copied().chain(self.watch.places_past()));
        // One that hardware has no room for leaves a fault to be found at a later look.
        for address in std::mem::take(&mut self.breakpoints).symmetric_difference(&due) {
            let at = self.instruction(*address);
            self.stub().gdb.stop_at(StopPoint::Instruction, at, due.contains(address))?;
        }
        self.breakpoints = due;
        Ok(())
    }
}
