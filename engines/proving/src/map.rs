//! A board's address map. Emulators answer OK to any address, so the bridge decides.

use hallmark_evidence::fault;
use serde::{Deserialize, Serialize};

use crate::{Address, Code, Range, Refusal};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Kind {
    Ram,
    /// Memory that only a load can fill.
    Rom,
    Device,
    Fuse,
    Pmic,
    BootMode,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Region {
    pub name: String,
    pub kind: Kind,
    start: Address,
    length: u64,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Map(Vec<Region>);

/// More would make each access slow to judge.
const REGIONS: usize = 256;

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

impl Region {
    pub fn range(&self) -> Range {
        Range { start: self.start, length: self.length }
    }
}

impl Map {
    pub fn regions(&self) -> impl Iterator<Item = &Region> {
        self.0.iter()
    }

    pub fn flaw(&self) -> Option<String> {
        if self.0.len() > REGIONS {
            return Some(format!("`memory` may have {REGIONS} regions at most"));
        }
        self.regions().enumerate().find_map(|(index, region @ Region { name, .. })| {
            if !(1..=1 << 48).contains(&region.length) || region.start.0 >> 56 != 0 {
                return Some(format!("the region {name:?} is empty, or lies past any address"));
            }
            let mut earlier = self.regions().take(index);
            let other = earlier.find(|other| other.range().overlaps(region.range()))?;
            Some(format!("the regions {:?} and {name:?} overlap", other.name))
        })
    }

    pub fn for_reading(&self, range: Range) -> Result<Kind, Refusal> {
        self.locate(range, Some(Kind::BootMode))
    }

    pub fn for_writing(&self, range: Range) -> Result<Kind, Refusal> {
        self.locate(range, None)
    }

    pub fn is_memory(&self, range: Range) -> bool {
        self.for_writing(range).is_ok_and(Kind::is_memory)
    }

    fn locate(&self, range: Range, spared: Option<Kind>) -> Result<Kind, Refusal> {
        for region in self.regions().filter(|region| region.range().overlaps(range)) {
            fault!(JudgesOnlyARangesFirstByte if region.start > range.start => continue);
            if let Some(code) = region.kind.permanent().filter(|_| Some(region.kind) != spared) {
                let why = format!("{range} touches the {}, which no mandate opens", region.name);
                return Err(Refusal::new(code, why));
            }
        }
        let region = self.regions().find(|region| region.range().contains(range));
        region.map(|region| region.kind).ok_or_else(|| {
            let memory = self.regions().filter(|region| region.kind.is_memory());
            let memory: Vec<String> = memory.map(|region| region.range().to_string()).collect();
            let memory = memory.join(" and ");
            let why =
                format!("{range} is not within one region of the board, whose memory is {memory}");
            Refusal::new(Code::AddressOutOfMap, why)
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
