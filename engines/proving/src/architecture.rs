//! What differs between the kinds of core.

use object::elf;
use serde::{Deserialize, Serialize};

/// A kind of core.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, strum::Display)]
#[serde(rename_all = "kebab-case")]
#[strum(serialize_all = "kebab-case")]
pub enum Architecture {
    /// 64-bit Arm.
    Aarch64,
    /// Arm's microcontrollers.
    CortexM,
    /// 32-bit RISC-V.
    Riscv32,
    /// 64-bit RISC-V.
    Riscv64,
}

/// The instruction by which firmware makes a semihosting call.
pub struct Trap {
    /// With the instructions around it that mark it as a call.
    pub bytes: &'static [u8],
    /// Where in those it starts.
    pub offset: u64,
    pub length: u64,
}

const RISCV_REGISTERS: &str = "zero ra sp gp tp t0 t1 t2 s0 s1 a0 a1 a2 a3 a4 a5 a6 a7 \
    s2 s3 s4 s5 s6 s7 s8 s9 s10 s11 t3 t4 t5 t6 pc";

const AARCH64_REGISTERS: &str = "x0 x1 x2 x3 x4 x5 x6 x7 x8 x9 x10 x11 x12 x13 x14 x15 x16 x17 \
    x18 x19 x20 x21 x22 x23 x24 x25 x26 x27 x28 x29 x30 sp pc";

impl Architecture {
    /// The one that an ELF of this machine and width is for.
    pub(crate) fn of_elf(machine: elf::Machine, is_64: bool) -> Option<Self> {
        match (machine, is_64) {
            (elf::EM_AARCH64, true) => Some(Self::Aarch64),
            (elf::EM_ARM, false) => Some(Self::CortexM),
            (elf::EM_RISCV, false) => Some(Self::Riscv32),
            (elf::EM_RISCV, true) => Some(Self::Riscv64),
            _ => None,
        }
    }

    pub(crate) fn is_riscv(self) -> bool {
        matches!(self, Self::Riscv32 | Self::Riscv64)
    }

    /// The bytes of a register, and of a pointer.
    pub(crate) fn word(self) -> usize {
        if matches!(self, Self::Aarch64 | Self::Riscv64) { 8 } else { 4 }
    }

    /// The length of its shortest instruction.
    pub(crate) fn alignment(self) -> u64 {
        if self == Self::Aarch64 { 4 } else { 2 }
    }

    /// The general registers, as a debug stub numbers them. The last is the program counter.
    pub(crate) fn registers(self) -> impl Iterator<Item = &'static str> {
        let names = match self {
            Self::Aarch64 => AARCH64_REGISTERS,
            Self::CortexM => "r0 r1 r2 r3 r4 r5 r6 r7 r8 r9 r10 r11 r12 sp lr pc",
            Self::Riscv32 | Self::Riscv64 => RISCV_REGISTERS,
        };
        names.split_whitespace()
    }

    pub(crate) fn pc_register(self) -> usize {
        if self == Self::CortexM { 15 } else { 32 }
    }

    /// The register that has a call's return address.
    pub(crate) fn link_register(self) -> usize {
        match self {
            Self::Aarch64 => 30,
            Self::CortexM => 14,
            Self::Riscv32 | Self::Riscv64 => 1,
        }
    }

    /// The register of a call's first argument and its result. The second argument is in the next.
    pub(crate) fn argument_register(self) -> usize {
        if self.is_riscv() { 10 } else { 0 }
    }

    /// Those that say what state the core is in, and why.
    pub(crate) fn status_registers(self) -> &'static [&'static str] {
        match self {
            Self::Aarch64 => &["cpsr"],
            Self::CortexM => &["xpsr"],
            Self::Riscv32 | Self::Riscv64 => &["mstatus", "mtvec", "mepc", "mcause", "mtval"],
        }
    }

    pub(crate) fn semihosting_trap(self) -> Trap {
        match self {
            // hlt #0xf000
            Self::Aarch64 => Trap { bytes: &[0, 0, 0x5E, 0xD4], offset: 0, length: 4 },
            // bkpt 0xab
            Self::CortexM => Trap { bytes: &[0xAB, 0xBE], offset: 0, length: 2 },
            // slli zero, zero, 0x1f; ebreak; srai zero, zero, 7
            Self::Riscv32 | Self::Riscv64 => Trap {
                bytes: &[0x13, 0x10, 0xF0, 0x01, 0x73, 0, 0x10, 0, 0x13, 0x50, 0x70, 0x40],
                offset: 4,
                length: 4,
            },
        }
    }
}
