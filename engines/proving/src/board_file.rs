//! Board files: the TOML that describes a board, and the ones that come with Proving.

use std::path::{Path, PathBuf};

use hallmark_evidence::{decode_text, read_file};
use serde::{Deserialize, Serialize};

use crate::limits::DOCUMENT_BYTES;
use crate::map::{Kind, Map, Region};
use crate::registry::Adapter;
use crate::{Address, Architecture, Code, Media, Range, Refusal};

macro_rules! shipped {
    ($($id:literal),*) => { [$(($id, include_str!(concat!("../boards/", $id, ".toml")))),*] };
}

/// The id and the file of each board that comes with Proving.
pub const SHIPPED_BOARDS: [(&str, &str); 8] = shipped![
    "qemu-zcu102",
    "qemu-virt",
    "renode-zcu102",
    "qemu-mps2-an385",
    "qemu-mps2-an505",
    "qemu-riscv32",
    "qemu-riscv64",
    "renode-stm32f4"
];

/// A kind of board, and how to reach one. docs/reference/proving.md explains each member.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct BoardFile {
    /// For people.
    #[serde(default)]
    pub description: String,
    /// What kind of core it has.
    pub architecture: Architecture,
    pub(crate) adapter: Adapter,
    pub(crate) machine: String,
    pub(crate) device_part: Option<String>,
    pub(crate) board_rev: Option<String>,
    #[serde(default = "usual_target")]
    pub(crate) target_id: String,
    pub(crate) console: Option<ConsolePort>,
    pub(crate) boot_address: Address,
    pub(crate) memory: Map,
    #[serde(default)]
    pub(crate) vectors: Vec<Range>,
    #[serde(default)]
    pub(crate) media: Vec<Media>,
    #[serde(default)]
    pub(crate) qemu: QemuSettings,
    #[serde(default)]
    pub(crate) renode: RenodeSettings,
    #[serde(default, skip_serializing)]
    pub(crate) openocd: OpenOcdSettings,
    /// Where a lab's file is, and so where the files that it names are looked for.
    #[serde(skip)]
    pub(crate) directory: Option<PathBuf>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(untagged, expecting = "expected the number of a QEMU serial port, or a name")]
pub enum ConsolePort {
    Number(u8),
    /// A UART in Renode, or a serial device of the host.
    Name(String),
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct QemuSettings {
    pub cpu: Option<String>,
    pub ram: Option<String>,
    /// The RAM that each reset overwrites.
    pub device_tree: Option<Range>,
    /// The register by which RISC-V firmware ends QEMU with a status.
    pub test_finisher: Option<Address>,
    /// An image that starts here is run under QEMU's own OpenSBI.
    pub supervisor_entry: Option<Address>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct RenodeSettings {
    pub core: String,
    /// They stay halted.
    pub other_cores: Vec<String>,
    /// Lines of a platform description, which follow the machine's own.
    pub additions: String,
}

/// It is left out of packs, since a power command may hold a password.
#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct OpenOcdSettings {
    pub config: Vec<String>,
    pub probe_serial: Option<String>,
    /// Where the chip keeps its serial number.
    pub unique_id: Option<Range>,
    pub baud: Option<u32>,
    pub power_on: Vec<String>,
    pub power_off: Vec<String>,
}

impl Default for RenodeSettings {
    fn default() -> Self {
        Self { core: "cpu".into(), other_cores: Vec::new(), additions: String::new() }
    }
}

fn usual_target() -> String {
    "core-0".into()
}

/// Whether a script can have it without quotes.
fn is_a_word(name: &str) -> bool {
    let is_plain = |byte: u8| byte.is_ascii_alphanumeric() || b"/._-".contains(&byte);
    !name.is_empty() && name.bytes().all(is_plain)
}

impl BoardFile {
    /// The board of this id that comes with Proving.
    pub fn shipped(id: &str) -> Option<Self> {
        let (_, text) = SHIPPED_BOARDS.iter().find(|(own, _)| *own == id)?;
        Self::parse(text.as_bytes()).ok()
    }

    /// A lab's own file.
    pub fn read(path: &Path) -> Result<Self, Refusal> {
        let file = read_file(path, DOCUMENT_BYTES)
            .map_err(|cause| Refusal::new(Code::RefNotFound, cause.to_string()))?;
        let board = Self::parse(&file).map_err(|flaw| {
            Refusal::new(Code::InputInvalid, format!("{}: {flaw}", path.display()))
        })?;
        let directory = std::path::absolute(path).ok().and_then(|it| Some(it.parent()?.into()));
        Ok(Self { directory, ..board })
    }

    pub(crate) fn parse(file: &[u8]) -> Result<Self, String> {
        let text = decode_text(file).map_err(|cause| cause.to_string())?;
        let board: Self = toml::from_str(&text).map_err(|cause| {
            let before = cause.span().and_then(|span| text.get(..span.start)).unwrap_or_default();
            format!("line {}: {}", before.matches('\n').count() + 1, cause.message())
        })?;
        board.memory.flaw().or_else(|| board.flaw().map(str::to_owned)).map_or(Ok(board), Err)
    }

    fn flaw(&self) -> Option<&'static str> {
        let Self { adapter, renode, openocd, .. } = self;
        let console_name = match &self.console {
            Some(ConsolePort::Name(name)) => Some(name),
            _ => None,
        };
        let is_numbered = matches!(self.console, Some(ConsolePort::Number(_)));
        let mut names = [&self.machine, &renode.core].into_iter().chain(&renode.other_cores);
        let boots_in_memory = |region: &Region| {
            region.kind.is_memory() && region.range().contains(Range::new(self.boot_address.0, 1))
        };
        let rules = [
            (
                matches!(adapter, Adapter::Qemu | Adapter::Renode | Adapter::Openocd),
                "`adapter` must be qemu, renode or openocd",
            ),
            (self.memory.regions().any(boots_in_memory), "`boot_address` must be in ram or rom"),
            (
                *adapter != Adapter::Qemu || console_name.is_none(),
                "for QEMU, `console` is the number of a serial port, such as 0",
            ),
            (
                *adapter == Adapter::Qemu || !is_numbered,
                "`console` must be the name of a UART for Renode, or of a serial device for OpenOCD",
            ),
            (
                *adapter != Adapter::Renode
                    || (names.all(|name| is_a_word(name))
                        && console_name.is_some_and(|name| is_a_word(name))),
                "Renode needs `machine`, `console` and its cores, each of letters, digits and / . _ -",
            ),
            (
                self.media.is_empty()
                    || (self.machine.contains("zcu102") && *adapter != Adapter::Openocd),
                "only an emulated ZCU102 can have `media`, since the loader is written for it",
            ),
            (
                *adapter != Adapter::Openocd || !openocd.config.is_empty(),
                "OpenOCD needs `config` under [openocd]: its files for the probe and the chip",
            ),
            (
                *adapter != Adapter::Openocd || self.architecture != Architecture::Aarch64,
                "faults of an aarch64 core cannot be watched through OpenOCD",
            ),
            (
                openocd.power_on.is_empty() == openocd.power_off.is_empty(),
                "`power_on` and `power_off` must be given together",
            ),
            (
                openocd.probe_serial.as_deref().is_none_or(is_a_word),
                "`probe_serial` must be of letters, digits and / . _ -",
            ),
            (
                openocd.unique_id.is_none_or(|id| (1..=64).contains(&id.length)),
                "`unique_id` must have a length of 1 to 64",
            ),
        ];
        rules.into_iter().find(|(holds, _)| !holds).map(|(_, flaw)| flaw)
    }

    /// Whether an image may have a segment there.
    pub(crate) fn check_loadable(&self, range: Range) -> Result<(), Refusal> {
        let why = match self.memory.for_writing(range)? {
            Kind::Rom if self.adapter == Adapter::Openocd => {
                "is flash, which is not programmed through OpenOCD; link the image for RAM"
            }
            Kind::Ram | Kind::Rom => return Ok(()),
            _ => "is a device's, and not memory",
        };
        Err(Refusal::new(Code::AddressOutOfMap, format!("{range} {why}")))
    }

    /// Why this board cannot be started here, if that shows without starting it.
    pub fn obstacle(&self) -> Option<String> {
        self.adapter.check_ready(self).err().map(|refusal| refusal.detail)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const BOARD: &str = SHIPPED_BOARDS[3].1;

    #[test]
    fn each_shipped_board_can_be_read_and_is_named_for_its_adapter() {
        for (id, text) in SHIPPED_BOARDS {
            let board = BoardFile::parse(text.as_bytes()).unwrap();
            assert!(id.starts_with(&format!("{}-", board.adapter)), "{id}");
        }
    }

    #[test]
    fn a_file_reads_alike_as_windows_saves_it() {
        let crlf = format!("\u{feff}{}", BOARD.replace('\n', "\r\n"));
        let wide: Vec<u8> = crlf.encode_utf16().flat_map(u16::to_le_bytes).collect();
        for file in [crlf.as_bytes(), &wide] {
            assert_eq!(BoardFile::parse(file).unwrap().machine, "mps2-an385");
        }
    }

    #[test]
    fn a_flaw_is_named() {
        for (old, new, said) in [
            ("\"cortex-m\"", "\"avr\"", "line 4: unknown variant `avr`"),
            ("console = 0", "consol = 0", "line 6: unknown field `consol`"),
            ("console = 0", "console = \"uart\"", "the number of a serial port"),
            ("boot_address = 0x0", "boot_address = 0x4000_0000", "`boot_address`"),
            ("start = 0x100_0000", "start = 0x1000", "\"code\" and \"block RAM\" overlap"),
            ("length = 0x4000 ", "length = 0 ", "\"block RAM\" is empty"),
            ("\"qemu\"", "\"fixture\"", "`adapter`"),
            ("\"qemu\"", "\"renode\"", "the name of a UART"),
            ("console = 0", "media = [\"sd\"]", "ZCU102"),
        ] {
            let flaw = BoardFile::parse(BOARD.replace(old, new).as_bytes()).unwrap_err();
            assert!(flaw.contains(said), "{flaw}");
        }
    }
}
