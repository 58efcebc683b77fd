//! Whether a halted core is in the handler of a fault, on each architecture.

use std::io;

use super::exceptions::{Exception, Taken, described, riscv_cause};
use super::gdb::if_reachable;
use super::registers::{General, Stub};
use crate::bytes::little_endian;
use crate::symbols::Symbols;
use crate::{Address, Architecture, Range};

pub enum Finding {
    Clear,
    InHandler(Exception),
    /// The handler itself faults at once, so the core will do nothing else.
    LockedUp(Exception),
}

pub fn inspect(stub: &mut Stub, general: &General, taken: &Taken) -> io::Result<Finding> {
    if let Some(first) = taken.runaway() {
        return Ok(Finding::LockedUp(first));
    }
    match stub.architecture {
        Architecture::Aarch64 => aarch64(stub, taken),
        Architecture::CortexM => cortex_m(stub, general, taken),
        Architecture::Riscv32 | Architecture::Riscv64 => riscv(stub, taken),
    }
}

/// Of a fault at a vector: the one that led there.
fn first_cause(taken: &Taken, at_the_vector: Exception) -> Finding {
    Finding::LockedUp(taken.earlier.clone().unwrap_or(at_the_vector))
}

fn aarch64(stub: &mut Stub, taken: &Taken) -> io::Result<Finding> {
    const ALL_MASKED: u64 = 0x3C0;
    const TABLE_BYTES: u64 = 0x800;
    let latest = match (taken.unreturned.clone(), taken.latest.clone()) {
        (Some((first, _)), _) if taken.has_faulted_at_a_vector => {
            return Ok(Finding::LockedUp(first));
        }
        (Some((first, _)), _) => return Ok(Finding::InHandler(first)),
        (None, Some(latest)) if !taken.logs_returns => latest,
        _ => return Ok(Finding::Clear),
    };
    // Without a log of returns, the core is in the handler while it is as the exception left it.
    let status = stub.named("cpsr")?.unwrap_or_default();
    let level = status >> 2 & 3;
    if status & ALL_MASKED != ALL_MASKED
        || stub.named(&format!("elr_el{level}"))? != Some(latest.pc)
    {
        return Ok(Finding::Clear);
    }
    let table = stub.named(&format!("vbar_el{level}"))?.unwrap_or_default();
    Ok(match taken.is_repeat && latest.pc.wrapping_sub(table) < TABLE_BYTES {
        true => first_cause(taken, latest),
        false => Finding::InHandler(latest),
    })
}

/// A privilege level that takes traps, and its bits in `mstatus`.
struct Level {
    prefix: char,
    number: u64,
    enabled: u64,
    previously_enabled: u64,
    previous_level: u64,
}

/// The supervisor's first, since its handler may make calls of the machine's.
const LEVELS: [Level; 2] = [
    Level {
        prefix: 's',
        number: 1,
        enabled: 1 << 1,
        previously_enabled: 1 << 5,
        previous_level: 1 << 8,
    },
    Level {
        prefix: 'm',
        number: 3,
        enabled: 1 << 3,
        previously_enabled: 1 << 7,
        previous_level: 3 << 11,
    },
];

/// A handler often turns the FPU on for such an instruction, and returns to it.
fn uses_the_fpu(instruction: u64) -> bool {
    let is_of_its_status = instruction & 0x7F == 0x73 && (1..=3).contains(&(instruction >> 20));
    let is_compressed_access = matches!((instruction & 3, instruction >> 13), (0 | 2, 1 | 5));
    matches!(instruction & 0x7F, 0x07 | 0x27 | 0x43 | 0x47 | 0x4B | 0x4F | 0x53)
        || is_of_its_status
        || is_compressed_access
}

/// An interrupt or a system call in a RISC-V handler overwrites what shows the fault. The core is
/// then known to be in the handler only while it is in the function at the trap vector.
pub fn is_in_the_trap_function(stub: &mut Stub, pc: u64, symbols: &Symbols) -> io::Result<bool> {
    let vector = if stub.architecture.is_riscv() { stub.named("mtvec")? } else { None };
    let handler = vector.and_then(|vector| symbols.at(vector & !3));
    Ok(handler.is_some() && handler == symbols.at(pc))
}

/// No return is logged, but each leaves the previous level as user and previous interrupts enabled.
fn riscv(stub: &mut Stub, taken: &Taken) -> io::Result<Finding> {
    const HAS_USER_MODE: u64 = 1 << 20;
    const FPU_IS_ON: u64 = 3 << 13;
    let status = stub.named("mstatus")?.unwrap_or_default();
    let current = stub.named("priv")?.map_or(3, |level| level & 3);
    for level in LEVELS.iter().filter(|level| level.number <= current) {
        let mut own = |name: &str| stub.named(&format!("{}{name}", level.prefix));
        let (Some(code), Some(pc)) = (own("cause")?, own("epc")?) else { continue };
        let logged = taken.latest.clone().filter(|latest| latest.pc == pc);
        // The cause is zero after a reset too.
        let is_a_trap = code != 0 || logged.is_some();
        let value = own("tval")?;
        let Some(cause) = riscv_cause(code, value).filter(|_| is_a_trap) else {
            continue;
        };
        let vector = own("tvec")?.unwrap_or_default() & !3;
        // A handler that skips the instruction has changed the address.
        let is_unskipped = logged.is_some() || taken.latest.is_none();
        let was_masked = status & level.previously_enabled == 0;
        let is_in_handler = if stub.named("misa")?.unwrap_or_default() & HAS_USER_MODE == 0 {
            status & level.enabled == 0 && (was_masked || is_unskipped)
        } else {
            // Without an open region of memory, no code can run as user.
            let may_be_from_user = stub.named("pmpcfg0")?.is_some_and(|regions| regions != 0)
                && logged.is_some()
                && status & level.enabled == 0
                && !(code == 2 && status & FPU_IS_ON != 0 && value.is_some_and(uses_the_fpu));
            status & level.previous_level != 0 || (is_unskipped && was_masked) || may_be_from_user
        };
        let exception = logged.unwrap_or(Exception { cause, pc, link: None });
        match is_in_handler {
            true if pc == vector => return Ok(first_cause(taken, exception)),
            true => return Ok(Finding::InHandler(exception)),
            false => {}
        }
    }
    Ok(Finding::Clear)
}

// Registers of a Cortex-M's system control block.
pub const VTOR: Range = Range::new(0xE000_ED08, 4);
const SHCSR: u64 = 0xE000_ED24;
const CFSR: u64 = 0xE000_ED28;
const MMFAR: u64 = 0xE000_ED34;
const BFAR: u64 = 0xE000_ED38;

/// The exceptions from number 3 on.
const FAULTS: [&str; 5] = ["HardFault", "MemManage", "BusFault", "UsageFault", "SecureFault"];

/// By their bits in CFSR.
const REASONS: [(u32, &str); 18] = [
    (0, "instruction access violation"),
    (1, "data access violation"),
    (3, "access violation in unstacking"),
    (4, "access violation in stacking"),
    (5, "access violation in saving the FPU's state"),
    (8, "instruction bus error"),
    (9, "data bus error"),
    (10, "imprecise data bus error"),
    (11, "bus error in unstacking"),
    (12, "bus error in stacking"),
    (13, "bus error in saving the FPU's state"),
    (16, "undefined instruction"),
    (17, "jump to an address without the Thumb bit"),
    (18, "invalid exception return"),
    (19, "no coprocessor, or the FPU is off"),
    (20, "stack overflow"),
    (24, "unaligned access"),
    (25, "division by zero"),
];

fn word(stub: &mut Stub, address: u64) -> io::Result<Option<u64>> {
    Ok(if_reachable(stub.gdb.read(Range::new(address, 4)))?.map(|bytes| little_endian(&bytes)))
}

fn exception_number(stub: &mut Stub) -> io::Result<u64> {
    Ok(stub.named("xpsr")?.unwrap_or_default() & 0x1FF)
}

fn fault_name(number: u64) -> Option<&'static str> {
    FAULTS.get(usize::try_from(number.checked_sub(3)?).ok()?).copied()
}

fn cortex_m_cause(stub: &mut Stub, name: &str) -> io::Result<String> {
    let status = word(stub, CFSR)?.unwrap_or_default();
    let is_set = |bit: u32| status >> bit & 1 == 1;
    let address = match (is_set(7), is_set(15)) {
        (true, _) => word(stub, MMFAR)?,
        (_, true) => word(stub, BFAR)?,
        _ => None,
    };
    let reasons: Vec<&str> =
        REASONS.iter().filter(|(bit, _)| is_set(*bit)).map(|it| it.1).collect();
    Ok(match reasons.is_empty() {
        true => name.to_owned(),
        false => format!("{name} ({})", described(&reasons.join(", "), address)),
    })
}

/// Where the vector table is now, and its handlers of faults. Unprivileged code cannot see that.
pub fn live_handlers(stub: &mut Stub) -> io::Result<Option<(Range, Vec<u64>)>> {
    let Some(table) = word(stub, VTOR.start.0)? else { return Ok(None) };
    let entries = Range::new(table + 3 * 4, 4 * FAULTS.len() as u64);
    let words = if_reachable(stub.gdb.read(entries))?;
    Ok(words
        .map(|words| (entries, words.chunks(4).map(|thumb| little_endian(thumb) & !1).collect())))
}

/// Whether it is in the endless loop of a default handler, which serves HardFault too.
fn is_parked(stub: &mut Stub, pc: u64) -> io::Result<bool> {
    const BRANCH_TO_ITSELF: [u8; 2] = [0xFE, 0xE7];
    let hard_fault = live_handlers(stub)?.and_then(|(_, handlers)| handlers.first().copied());
    let code = if_reachable(stub.gdb.read(Range::new(pc, 2)))?;
    Ok(hard_fault.is_some_and(|start| pc.wrapping_sub(start) <= 8)
        && code.is_some_and(|it| it == BRANCH_TO_ITSELF))
}

fn cortex_m(stub: &mut Stub, general: &General, taken: &Taken) -> io::Result<Finding> {
    const ACTIVE_FAULTS: u64 = 0x1F;
    let number = exception_number(stub)?;
    let name = match fault_name(number) {
        Some(name) => name,
        // An interrupt may have come on top of a fault.
        None if number > 0 && word(stub, SHCSR)?.is_some_and(|it| it & ACTIVE_FAULTS != 0) => {
            "a fault"
        }
        None if number > 0 && is_parked(stub, general.pc)? => {
            let cause = format!("exception {number} has no handler of its own");
            return Ok(Finding::InHandler(Exception { cause, pc: general.pc, link: None }));
        }
        None => return Ok(Finding::Clear),
    };
    Ok(Finding::InHandler(match taken.latest.clone() {
        Some(latest) => latest,
        // The firmware has put a handler of its own in the vector table's place.
        None => {
            let cause = cortex_m_cause(stub, name)? + ", seen only in its handler";
            Exception { cause, pc: general.pc, link: None }
        }
    }))
}

/// For a Cortex-M at the first instruction of a handler: the fault that it has just taken, if any.
pub fn entered(stub: &mut Stub, general: &General) -> io::Result<Option<Exception>> {
    const ON_PROCESS_STACK: u64 = 1 << 2;
    let (stack, exception_return) = (general.get(13), general.get(14));
    let name = fault_name(exception_number(stub)?).filter(|_| exception_return >> 24 == 0xFF);
    let Some(name) = name else { return Ok(None) };
    let frame = match exception_return & ON_PROCESS_STACK {
        0 => stack,
        _ => process_stack(stub, general)?,
    };
    let (cause, link) = (cortex_m_cause(stub, name)?, word(stub, frame + 20)?);
    // Nothing was saved if the stack is what failed.
    Ok(Some(match word(stub, frame + 24)?.filter(|_| !cause.contains("in stacking")) {
        Some(pc) => Exception { cause, pc, link },
        None => {
            let cause = cause + ", seen only in its handler, as after a stack overflow";
            Exception { cause, pc: general.pc, link: None }
        }
    }))
}

fn process_stack(stub: &mut Stub, general: &General) -> io::Result<u64> {
    const MRS_R0_PSP: [u8; 4] = [0xEF, 0xF3, 0x09, 0x80];
    if let Some(stack) = stub.named("psp")? {
        return Ok(stack);
    }
    // QEMU 7.2 does not show the register, so the core reads it, and is then put back as it was.
    let here = Address(general.pc);
    let Some(code) = if_reachable(stub.gdb.read(Range::of(here.0, &MRS_R0_PSP)))? else {
        return Ok(0);
    };
    stub.gdb.write(here, &MRS_R0_PSP)?;
    stub.gdb.step()?;
    let stack = stub.general()?.get(0);
    stub.gdb.write(here, &code)?;
    stub.set(0, general.get(0))?;
    stub.set_pc(here.0).map(|()| stack)
}
