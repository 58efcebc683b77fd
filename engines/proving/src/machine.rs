//! Each machine's address map. Emulators answer OK to any address, so the bridge decides.

use hallmark_evidence::fault;
use serde::{Deserialize, Serialize};

use crate::{Code, Range, Refusal};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, strum::Display)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase")]
pub enum Machine {
    /// AMD's ZynqMP evaluation board.
    Zcu102,
    /// QEMU's generic Arm board.
    Virt,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Kind {
    Ram,
    /// Memory that only a load can fill. It is blank at power-on.
    Rom,
    Device,
    Fuse,
    Pmic,
    BootMode,
}

#[derive(Clone, Copy, Serialize)]
pub struct Region {
    pub name: &'static str,
    pub kind: Kind,
    #[serde(flatten)]
    pub range: Range,
}

const fn region(name: &'static str, kind: Kind, start: u64, length: u64) -> Region {
    Region { name, kind, range: Range::new(start, length) }
}

const ZCU102: &[Region] = &[
    region("DDR", Kind::Ram, 0, 2 << 30),
    region("UARTs", Kind::Device, 0xFF00_0000, 0x2_0000),
    region("I2C buses", Kind::Pmic, 0xFF02_0000, 0x2_0000),
    region("Ethernet controllers", Kind::Device, 0xFF0B_0000, 0x4_0000),
    region("QSPI controller", Kind::Device, 0xFF0F_0000, 0x1000),
    region("timers", Kind::Device, 0xFF11_0000, 0x4_0000),
    region("SD controllers", Kind::Device, 0xFF16_0000, 0x2_0000),
    region("boot-mode registers", Kind::BootMode, 0xFF5E_0200, 8),
    region("eFUSE controller", Kind::Fuse, 0xFFCC_0000, 0x1_0000),
    region("BBRAM controller", Kind::Fuse, 0xFFCD_0000, 0x1_0000),
    region("on-chip RAM", Kind::Ram, 0xFFFC_0000, 0x4_0000),
];

const VIRT: &[Region] = &[
    region("flash", Kind::Rom, 0, 64 << 20),
    region("UART", Kind::Device, 0x0900_0000, 0x1000),
    region("clock", Kind::Device, 0x0901_0000, 0x1000),
    region("RAM", Kind::Ram, 0x4000_0000, 1 << 30),
];

/// Where a ZynqMP's first core starts.
pub const RESET_VECTOR: u64 = 0xFFFF_0000;

/// A table of vectors each: at reset, and for exceptions until firmware moves them.
pub const VECTORS: [Range; 2] = [Range::new(RESET_VECTOR, 0x800), Range::new(0, 0x800)];

impl Kind {
    fn permanent(self) -> Option<Code> {
        match self {
            Self::Fuse => Some(Code::PermanentRefusedFuse),
            Self::Pmic => Some(Code::PermanentRefusedPmic),
            Self::BootMode => Some(Code::BootModePhysical),
            _ => None,
        }
    }

    pub fn is_memory(self) -> bool {
        matches!(self, Self::Ram | Self::Rom)
    }
}

impl Machine {
    pub fn map(self) -> &'static [Region] {
        match self {
            Self::Zcu102 => ZCU102,
            Self::Virt => VIRT,
        }
    }

    /// Where a boot image goes. On `virt` that is past the device tree.
    pub fn image_address(self) -> u64 {
        match self {
            Self::Zcu102 => 0x10_0000,
            Self::Virt => 0x4020_0000,
        }
    }

    /// The RAM that a reset overwrites: QEMU puts `virt`'s device tree there.
    pub fn rewritten_at_reset(self) -> Option<Range> {
        (self == Self::Virt).then_some(Range::new(0x4000_0000, 1 << 20))
    }

    pub fn for_reading(self, range: Range) -> Result<Kind, Refusal> {
        self.locate(range, Some(Kind::BootMode))
    }

    pub fn for_writing(self, range: Range) -> Result<Kind, Refusal> {
        self.locate(range, None)
    }

    fn locate(self, range: Range, spared: Option<Kind>) -> Result<Kind, Refusal> {
        for region in self.map().iter().filter(|region| region.range.overlaps(range)) {
            fault!(JudgesOnlyARangesFirstByte if region.range.start > range.start => continue);
            if let Some(code) = region.kind.permanent().filter(|_| Some(region.kind) != spared) {
                let why = format!("{range} touches the {}, which no mandate opens", region.name);
                return Err(Refusal::new(code, why));
            }
        }
        let region = self.map().iter().find(|region| region.range.contains(range));
        region.map(|region| region.kind).ok_or_else(|| {
            let memory = self.map().iter().filter(|region| region.kind.is_memory());
            let memory: Vec<String> = memory.map(|region| region.range.to_string()).collect();
            let memory = memory.join(" and ");
            let why =
                format!("{range} is not within one region of the {self}, whose memory is {memory}");
            Refusal::new(Code::AddressOutOfMap, why + "; target_connect gives the map")
        })
    }
}

/// The refusal for a name that asks for what is never done, such as `efuse` or `bootMode`.
pub fn permanent_by_name(name: &str) -> Option<Refusal> {
    let name = name.to_ascii_lowercase().replace("refuse", "").replace(['_', '-', ' '], "");
    let names = |words: &[&str]| words.iter().any(|word| name.contains(word));
    let (code, why) = if names(&["fuse", "bbram"]) {
        (Code::PermanentRefusedFuse, "fuses and battery-backed keys are never programmed")
    } else if names(&["pmic", "volt", "vcc", "regulator"]) {
        (Code::PermanentRefusedPmic, "regulators and voltages are never configured")
    } else if names(&["bootmode", "strap"]) {
        (Code::BootModePhysical, "the boot mode is never changed; target_attest reads it")
    } else {
        return None;
    };
    Some(Refusal::new(code, format!("{why}, whatever the mandate")))
}
