//! The exceptions that a core has taken, read from its emulator's stderr.

use super::stream::Sink;

/// Of a line, and of what is kept for an error message.
const TEXT_BYTES: usize = 400;

/// No program has so many instructions in a row that fault.
const RUNAWAY: u64 = 256;

/// The lines that our own hooks make Renode write.
pub const RENODE_EXCEPTION: &str = "hallmark exception";
pub const RENODE_RESET: &str = "hallmark reset";

/// What OpenOCD says of a reset that it did not make, for Cortex-M and for RISC-V.
const OPENOCD_RESETS: [&str; 2] = ["external reset detected", "unexpectedly reset"];

/// An exception that is neither an interrupt nor a system call.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Exception {
    pub cause: String,
    pub pc: u64,
    /// The return address at that time, if it was saved.
    pub link: Option<u64>,
}

/// Since the image last started.
#[derive(Clone, Default)]
pub struct Taken {
    pub count: u64,
    pub latest: Option<Exception>,
    /// The one before the latest was at the same address.
    pub is_repeat: bool,
    /// The last one at another address.
    pub earlier: Option<Exception>,
    /// Only QEMU's AArch64 logs returns. It has the first exception whose handler has not
    /// returned, and how many handlers have been entered and not left since.
    pub unreturned: Option<(Exception, u64)>,
    pub logs_returns: bool,
    /// The first instruction of a handler has faulted, and so always will.
    pub has_faulted_at_a_vector: bool,
    /// The first of the latest exceptions that were each one instruction after the last, and how
    /// many those are. A handler that skips each instruction of a wild jump makes many.
    pub walk: Option<(Exception, u64)>,
    pub has_reset: bool,
    /// QEMU ends when a Cortex-M locks up.
    pub lockup: Option<Exception>,
}

#[derive(Default)]
pub struct Log {
    pub taken: Taken,
    /// The first of the other lines, for an error message.
    pub words: String,
    line: Vec<u8>,
    /// Of the AArch64 exception that is being logged: its number, and the address that it accessed.
    entering: (u64, Option<u64>),
    return_address: u64,
}

pub fn aarch64_cause(number: u64, address: Option<u64>) -> Option<String> {
    let name = match number {
        1 => "undefined instruction",
        3 => "instruction abort",
        4 => "data abort",
        7 => "breakpoint instruction",
        12 => "trap to the hypervisor",
        24 => "system error",
        _ => return None,
    };
    Some(described(name, address.filter(|_| number == 4)))
}

/// By Renode's numbers. The first are those of AArch64.
fn cortex_m_cause(number: u64) -> Option<String> {
    match number {
        17 => Some("no coprocessor, or the FPU is off".into()),
        18 => Some("jump to an address without the Thumb bit".into()),
        19..=31 => Some("a usage or security fault".into()),
        _ => aarch64_cause(number, None),
    }
}

pub fn riscv_cause(code: u64, address: Option<u64>) -> Option<String> {
    let name = match code {
        0 => "misaligned instruction",
        1 => "instruction access fault",
        2 => "illegal instruction",
        3 => "breakpoint instruction",
        4 => "misaligned load",
        5 => "load access fault",
        6 => "misaligned store",
        7 => "store access fault",
        12 => "instruction page fault",
        13 => "load page fault",
        15 => "store page fault",
        20..=23 => "guest fault",
        _ => return None,
    };
    Some(described(name, address.filter(|_| matches!(code, 4..=7 | 13 | 15))))
}

pub fn described(name: &str, address: Option<u64>) -> String {
    address.map_or_else(|| name.to_owned(), |address| format!("{name} on address {address:#x}"))
}

/// The digits that follow `mark`.
fn number_after(line: &str, mark: &str, radix: u32) -> Option<u64> {
    let (_, rest) = line.split_once(mark)?;
    u64::from_str_radix(rest.split(|digit: char| !digit.is_digit(radix)).next()?, radix).ok()
}

impl Taken {
    pub fn add(&mut self, exception: Exception) {
        self.count += 1;
        let follows = self
            .latest
            .as_ref()
            .is_some_and(|latest| matches!(exception.pc.wrapping_sub(latest.pc), 2 | 4));
        self.walk = match self.walk.take() {
            Some((first, length)) if follows || length >= RUNAWAY => Some((first, length + 1)),
            _ => Some((exception.clone(), 1)),
        };
        self.is_repeat = self.latest.as_ref().is_some_and(|latest| latest.pc == exception.pc);
        let before = self.latest.replace(exception);
        if !self.is_repeat {
            self.earlier = before;
        }
    }

    /// Where the core left its program, if it has.
    pub fn runaway(&self) -> Option<Exception> {
        self.walk.clone().filter(|(_, length)| *length >= RUNAWAY).map(|(first, _)| first)
    }

    fn add_if(&mut self, cause: Option<String>, pc: u64) {
        cause.into_iter().for_each(|cause| self.add(Exception { cause, pc, link: None }));
    }
}

impl Log {
    fn read_line(&mut self, line: &str) {
        let is_known = self.read_aarch64(line).or_else(|| self.read_other(line)).is_some();
        let is_remark = line.contains("warning: ") || line.starts_with("Info ");
        if !is_known && !is_remark && self.words.len() < TEXT_BYTES {
            self.words.extend([line, "\n"]);
        }
    }

    /// QEMU gives several lines to each exception. One that it handles itself has no ELR.
    fn read_aarch64(&mut self, line: &str) -> Option<()> {
        let (taken, hex) = (&mut self.taken, |mark| number_after(line, mark, 16));
        if let Some(number) = number_after(line, "Taking exception ", 10) {
            (self.entering, taken.logs_returns) = ((number, None), true);
        } else if let Some(address) = hex("...with FAR 0x") {
            self.entering.1 = Some(address);
        } else if let Some(pc) = hex("...with ELR 0x") {
            let cause = aarch64_cause(self.entering.0, self.entering.1);
            let first = cause.clone().map(|cause| (Exception { cause, pc, link: None }, 1));
            let deeper = taken.unreturned.take().map(|(first, depth)| (first, depth + 1));
            (taken.unreturned, self.return_address) = (deeper.or(first), pc);
            taken.add_if(cause, pc);
        } else if line.starts_with("...to EL") {
            let is_fault = aarch64_cause(self.entering.0, None).is_some();
            taken.has_faulted_at_a_vector |= is_fault && hex(" PC 0x") == Some(self.return_address);
        } else if line.starts_with("Exception return") {
            let outer = taken.unreturned.take().filter(|(_, depth)| *depth > 1);
            taken.unreturned = outer.map(|(first, depth)| (first, depth - 1));
        } else if !line.starts_with("...") {
            return None;
        }
        Some(())
    }

    fn read_other(&mut self, line: &str) -> Option<()> {
        let (taken, hex) = (&mut self.taken, |mark| number_after(line, mark, 16));
        if line.starts_with("riscv_cpu_do_interrupt") {
            let cause = riscv_cause(hex("cause:")?, hex("tval:0x"));
            taken.add_if(cause.filter(|_| line.contains("async:0")), hex("epc:0x")?);
        } else if line.starts_with(RENODE_EXCEPTION) {
            let number = |kind: &str| number_after(line, &format!(" {kind} "), 10);
            let cause = (number("aarch64").and_then(|it| aarch64_cause(it, None)))
                .or_else(|| riscv_cause(number("riscv")?, None))
                .or_else(|| cortex_m_cause(number("cortex-m")?));
            taken.add_if(cause, hex(" at 0x")?);
        } else if line == RENODE_RESET || OPENOCD_RESETS.iter().any(|sign| line.contains(sign)) {
            taken.has_reset = true;
        } else if line.starts_with("qemu: fatal: Lockup") {
            let cause = "a fault for which no handler could be entered".into();
            taken.lockup = Some(Exception { cause, pc: 0, link: None });
        } else {
            let (lockup, pc) = taken.lockup.as_mut().zip(hex("R15="))?;
            (lockup.pc, lockup.link) = (pc, hex("R14="));
        }
        Some(())
    }
}

impl Sink for Log {
    fn take_in(&mut self, bytes: &[u8]) {
        for part in bytes.split_inclusive(|byte| *byte == b'\n') {
            self.line.extend(part.iter().take(TEXT_BYTES - self.line.len()));
            if part.ends_with(b"\n") {
                let line = std::mem::take(&mut self.line);
                self.read_line(String::from_utf8_lossy(&line).trim_end());
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn entry(number: u8, from: u64, to: u64) -> String {
        format!(
            "Taking exception {number} [Name] on CPU 0\n...from EL1 to EL1\n...with FAR 0x1\n\
            ...with ELR {from:#x}\n...to EL1 PC {to:#x} PSTATE 0x3c5\n"
        )
    }

    const RETURN: &str = "Exception return from AArch64 EL1 to AArch64 EL1 PC 0x14\n";

    /// In pieces of three bytes.
    fn read(parts: &[&str]) -> Log {
        let mut log = Log::default();
        parts.concat().as_bytes().chunks(3).for_each(|piece| log.take_in(piece));
        log
    }

    #[test]
    fn a_fault_is_open_until_its_own_handler_returns() {
        let (abort, interrupt) = (entry(4, 0x10, 0x200), entry(5, 0x208, 0x280));
        let open = |parts: &[&str]| read(parts).taken.unreturned.map(|(first, _)| first.cause);
        let psci = "Taking exception 11 [Hypervisor Call] on CPU 0\n...handled as PSCI call\n";
        assert_eq!(open(&[&abort, &interrupt, RETURN]).unwrap(), "data abort on address 0x1");
        assert_eq!(open(&[&abort, psci, &interrupt, RETURN, RETURN]), None);
        assert_eq!(open(&[&interrupt, &entry(2, 0x10, 0x200)]), None);
    }

    #[test]
    fn only_a_fault_at_its_own_vector_is_a_lockup() {
        let is_lockup =
            |number, from| read(&[&entry(number, from, 0x200)]).taken.has_faulted_at_a_vector;
        assert_eq!(
            [is_lockup(1, 0x200), is_lockup(1, 0x204), is_lockup(5, 0x200)],
            [true, false, false]
        );
    }

    #[test]
    fn a_riscv_interrupt_or_system_call_is_not_counted_and_other_lines_are_bounded() {
        let trap = |is_async, cause| {
            format!(
                "riscv_cpu_do_interrupt: hart:0, async:{is_async}, cause:{cause:08x}, epc:0x80000010, tval:0x00000004, desc=x\n"
            )
        };
        let noise = "x".repeat(10_000) + "\n";
        let log = read(&[&trap(0, 5), &trap(1, 7), &trap(0, 11), &noise, &noise]);
        assert_eq!((log.taken.count, log.words.len()), (1, 401));
        assert_eq!(log.taken.latest.unwrap().cause, "load access fault on address 0x4");
    }
}
