//! Looks at a stopped core for a fault, a lockup or a reset, and notes it with its function.

use std::io;

use hallmark_evidence::fault;

use super::{Control, Phase};
use crate::adapter::exceptions::Exception;
use crate::adapter::gdb::{StopPoint, if_reachable};
use crate::adapter::handlers::{self, Finding};
use crate::adapter::registers::General;
use crate::adapter::watch::Report;
use crate::limits::FAULTS_PER_START;
use crate::records::{CoreFault, FaultKind, Recovery, Stop};
use crate::symbols::Symbols;
use crate::{Address, Architecture, Range};

impl Control {
    /// Under a debugger, `bkpt` and `ebreak` halt hardware, and do not enter a handler.
    pub(super) fn note_any_breakpoint_instruction(&mut self, general: &General) -> io::Result<()> {
        if !self.is_hardware() {
            return Ok(());
        }
        let code = if_reachable(self.stub().gdb.read(Range::new(general.pc, 4)))?;
        let is_breakpoint = match self.board.architecture {
            Architecture::CortexM => matches!(code.as_deref(), Some([_, 0xBE, ..])),
            _ => matches!(code.as_deref(), Some([0x73, 0, 0x10, 0] | [0x02, 0x90, ..])),
        };
        if is_breakpoint {
            let exception =
                Exception { cause: "breakpoint instruction".into(), pc: general.pc, link: None };
            self.report(
                Report { kind: FaultKind::Fault, exception, is_endless: true },
                Some(general),
            );
        }
        Ok(())
    }

    pub(super) fn note_entry(&mut self, general: &General) -> io::Result<()> {
        let at = self.instruction(general.pc);
        // Reading the process stack may take a step from here.
        self.stub().gdb.stop_at(StopPoint::Instruction, at, false)?;
        let exception = handlers::entered(self.stub(), general)?;
        let mut log = self.backend.link().process.log.sink();
        exception.into_iter().for_each(|exception| log.taken.add(exception));
        drop(log);
        self.stub().gdb.stop_at(StopPoint::Instruction, at, true).map(drop)
    }

    pub(super) fn look(&mut self, general: &General, is_last: bool) -> io::Result<()> {
        let taken = self.taken();
        let has_news = self.watch.has_news(&taken);
        let symbols = self.program.as_ref().map(|program| program.symbols.clone());
        let Some(symbols) = symbols.filter(|_| has_news || !self.has_a_log()) else {
            return Ok(());
        };
        let finding = match (handlers::inspect(self.stub(), general, &taken)?, taken.latest.clone())
        {
            (Finding::Clear, Some(latest))
                if !is_last
                    && handlers::is_in_the_trap_function(self.stub(), general.pc, &symbols)? =>
            {
                Finding::InHandler(latest)
            }
            (finding, _) => finding,
        };
        fault!(ForgivesAHandlerThatExits if is_last => let finding = Finding::Clear);
        if let Some(report) = self.watch.look(finding, general.pc, &taken, is_last) {
            self.report(report, Some(general));
        }
        if let Some(latest) = taken.latest.filter(|_| has_news && self.watch.is_clear()) {
            self.note_recovery(latest, &symbols);
        }
        self.update_breakpoints()
    }

    /// `general` is from just before it, if the machine has waited.
    pub(super) fn note_reset(&mut self, general: Option<&General>) -> io::Result<()> {
        match (general, self.taken().latest) {
            (Some(general), _) => self.look(general, true)?,
            (None, Some(latest)) => {
                let taken = self.taken();
                let finding = Some(latest).filter(|_| self.watch.has_news(&taken));
                let finding = finding.map_or(Finding::Clear, Finding::InHandler);
                let report = self.watch.look(finding, 0, &taken, true);
                report.into_iter().for_each(|report| self.report(report, None));
            }
            (None, None) => {}
        }
        let cause = "the firmware or a watchdog reset the board".to_owned();
        if !fault!(PassesOverAReset) {
            self.note(FaultKind::Reset, cause, general.map(|general| general.pc), None);
        }
        let (fault_count, has_ended) = (self.fault_count, self.phase == Phase::Ended);
        if !has_ended {
            self.restart()?;
            self.fault_count = fault_count;
        }
        Ok(())
    }

    fn report(
        &mut self,
        Report { kind, exception, is_endless }: Report,
        general: Option<&General>,
    ) {
        let current = general.map(|general| general.get(self.board.architecture.link_register()));
        self.note(kind, exception.cause, Some(exception.pc), exception.link.or(current));
        if is_endless {
            self.phase = Phase::Ended;
        }
    }

    /// It is no fault, but a reader may know better.
    fn note_recovery(&mut self, Exception { cause, pc, .. }: Exception, symbols: &Symbols) {
        if self.recovered.len() < FAULTS_PER_START && self.recovered.insert(pc) {
            self.stops.push(Stop::Recovered(Recovery {
                cause,
                pc: Address(pc),
                symbol: symbols.at(pc),
            }));
        }
    }

    fn note(&mut self, kind: FaultKind, cause: String, pc: Option<u64>, link: Option<u64>) {
        let name = |address: u64| self.program.as_ref()?.symbols.at(address);
        let symbol = pc.and_then(name);
        // A call may be the last instruction of its function.
        let caller = link.filter(|_| symbol.is_none()).and_then(|link| name(link.wrapping_sub(2)));
        self.stops.push(Stop::Fault(CoreFault {
            kind,
            cause,
            pc: pc.map(Address),
            symbol,
            caller,
        }));
        self.fault_count += 1;
        if self.fault_count >= FAULTS_PER_START {
            self.phase = Phase::Ended;
        }
    }

    /// After an error. Returns whether a lockup explains it.
    pub fn note_any_lockup(&mut self) -> bool {
        let taken = self.taken();
        let Some(lockup) = taken.lockup.clone() else { return false };
        // A fault whose handler was still at work is the first cause.
        let exception =
            taken.latest.clone().filter(|_| self.watch.has_news(&taken)).unwrap_or(lockup);
        self.report(Report { kind: FaultKind::Lockup, exception, is_endless: true }, None);
        self.phase = Phase::Gone;
        true
    }
}
