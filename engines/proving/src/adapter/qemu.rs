//! QEMU, over Unix sockets in a private directory. It opens no port, and its own semihosting is off.

use std::ffi::OsString;
use std::fs::{self, File};
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use serde_json::{Value, json};

use super::backend::{Backend, Link, Shutdown, Source, set_entry};
use super::gdb::Gdb;
use super::process::{EmulatorProcess, on_path, private_directory};
use super::qmp::Qmp;
use super::registers::Stub;
use super::stream::Drained;
use crate::board_file::ConsolePort;
use crate::image::{Image, Program};
use crate::map::Kind;
use crate::media::Medium;
use crate::{Address, Architecture, BoardFile, Media, Range};

/// From this length on, having the monitor write memory to a file is faster than the stub.
const BULK: u64 = 16 << 10;

/// More than the instructions of a RISC-V machine's reset code.
const RESET_STEPS: usize = 16;

const COMMON: &str = "-S -action reboot=shutdown,shutdown=pause -display none -monitor none -nic none \
    -audiodev none,id=quiet -qmp unix:qmp,server=on,wait=off \
    -chardev socket,id=stub,path=gdb,server=on,wait=off -gdb chardev:stub";

pub struct Qemu {
    board: Arc<BoardFile>,
    has_opensbi: bool,
    qmp: Qmp,
    link: Link,
}

pub fn program(architecture: Architecture) -> io::Result<PathBuf> {
    let (name, package) = match architecture {
        Architecture::Aarch64 => ("aarch64", "arm"),
        Architecture::CortexM => ("arm", "arm"),
        Architecture::Riscv32 => ("riscv32", "misc"),
        Architecture::Riscv64 => ("riscv64", "misc"),
    };
    on_path(&format!("qemu-system-{name}"), &format!("Debian 12 has it in qemu-system-{package}"))
}

pub fn runs_under_opensbi(board: &BoardFile, image: &Image) -> bool {
    board.qemu.supervisor_entry == Some(image.entry)
}

/// A copy, so that firmware cannot change what the next session boots. Returns its options.
fn attach(Medium { content, image }: &Medium, directory: &Path) -> io::Result<&'static str> {
    let (size, drive) = match content.media {
        Media::Sd => (
            content.size_bytes.next_power_of_two().max(1 << 20),
            "-drive if=sd,index=1,format=raw,file=medium",
        ),
        Media::Qspi => (64 << 20, "-drive if=mtd,index=2,format=raw,file=medium"),
    };
    let mut copy = File::create(directory.join("medium"))?;
    copy.write_all(image).and_then(|()| copy.set_len(size)).map(|()| drive)
}

impl Qemu {
    pub fn start(
        board: &Arc<BoardFile>,
        medium: Option<&Medium>,
        image: Option<&Image>,
    ) -> io::Result<Self> {
        let (directory, architecture) = (private_directory()?, board.architecture);
        let port = if let Some(ConsolePort::Number(port)) = board.console { port } else { 0 };
        let mut options = vec![COMMON];
        options.extend((0..port).map(|_| "-serial null"));
        options.push("-serial unix:uart,server=on,wait=off");
        // A Cortex-M's log does not say where a fault was.
        options.extend((architecture != Architecture::CortexM).then_some("-d int"));
        options.extend(medium.map(|medium| attach(medium, directory.path())).transpose()?);
        let supervised = image.filter(|image| runs_under_opensbi(board, image));
        if let Some(image) = supervised {
            // OpenSBI goes on to where QEMU has put its kernel, which each reset puts there again.
            let first = image.bytes_at(image.entry).get(..2).unwrap_or_default();
            fs::write(directory.path().join("kernel"), first)?;
            options.push("-bios default -kernel kernel");
        } else if architecture.is_riscv() {
            options.push("-bios none");
        }
        let mut command: Vec<OsString> = vec![program(architecture)?.into()];
        command.extend(options.iter().flat_map(|words| words.split_whitespace()).map(Into::into));
        let given = [
            ("-M", Some(&board.machine)),
            ("-cpu", board.qemu.cpu.as_ref()),
            ("-m", board.qemu.ram.as_ref()),
        ];
        command.extend(
            given
                .into_iter()
                .filter_map(|(flag, value)| Some([flag.into(), value?.into()]))
                .flatten(),
        );
        let process = EmulatorProcess::start(directory, &command, &[], None)?;
        // The monitor answers only once the machine has been built.
        let qmp = Qmp::over(process.connect("qmp")?).map_err(|cause| process.no_start(&cause))?;
        let serial = Drained::on(process.connect("uart")?)?;
        let stub = Stub::new(Gdb::over(process.connect("gdb")?)?, architecture);
        let link = Link { stub, serial, process };
        Ok(Self { board: board.clone(), has_opensbi: supervised.is_some(), qmp, link })
    }

    /// A Cortex-M has no MMU, and much of its memory is seen only by the core.
    fn has_an_mmu(&self) -> bool {
        self.board.architecture != Architecture::CortexM
    }

    /// Firmware may turn its MMU on, and the map is of physical addresses.
    fn physically<T>(&mut self, access: impl FnOnce(&mut Gdb) -> io::Result<T>) -> io::Result<T> {
        let (has_an_mmu, gdb) = (self.has_an_mmu(), &mut self.link.stub.gdb);
        gdb.command(&format!("Qqemu.PhyMemMode:{}", u8::from(has_an_mmu)))?;
        let result = access(gdb);
        gdb.command("Qqemu.PhyMemMode:0").and(result)
    }
}

impl Backend for Qemu {
    fn link(&mut self) -> &mut Link {
        &mut self.link
    }

    fn identify(&mut self) -> io::Result<String> {
        let version = self.qmp.ask("query-version", json!({}))?;
        let version = ["/qemu/major", "/qemu/minor", "/qemu/micro"]
            .map(|part| version.pointer(part).map(Value::to_string).unwrap_or_default());
        let kind = self.qmp.ask("qom-get", json!({"path": "/machine", "property": "type"}))?;
        let kind = kind.as_str().unwrap_or_default().trim_end_matches("-machine");
        let due = self.board.machine.split(',').next().unwrap_or_default();
        match kind.contains(due) {
            true => Ok(format!("QEMU {} {kind}", version.join("."))),
            false => Err(io::Error::other(format!("it is a {kind}, and no {due}"))),
        }
    }

    fn read_memory(&mut self, range: Range) -> io::Result<Vec<u8>> {
        if range.length < BULK || !self.has_an_mmu() {
            return self.read_register(range);
        }
        let dump = self.link.process.path("dump");
        let arguments = json!({"val": range.start.0, "size": range.length, "filename": dump});
        self.qmp.ask("pmemsave", arguments)?;
        fs::read(&dump).and_then(|bytes| fs::remove_file(&dump).map(|()| bytes))
    }

    fn read_register(&mut self, range: Range) -> io::Result<Vec<u8>> {
        self.physically(|gdb| gdb.read(range))
    }

    fn write(&mut self, start: Address, bytes: &[u8], kind: Kind) -> io::Result<()> {
        match kind {
            // A physical write would be a command to the flash chip. Only a load comes here, and
            // its reset has turned the MMU off.
            Kind::Rom => self.link.stub.gdb.write(start, bytes),
            _ => self.physically(|gdb| gdb.write(start, bytes)),
        }
    }

    fn reset(&mut self) -> io::Result<()> {
        self.qmp.reset()
    }

    fn point(&mut self, program: &Program) -> io::Result<()> {
        let stub = &mut self.link.stub;
        if self.has_opensbi {
            return Ok(());
        }
        // QEMU's own few instructions give the image its hart's number and the device tree.
        for _ in (0..RESET_STEPS).filter(|_| self.board.architecture.is_riscv()) {
            if self.board.memory.is_memory(Range::new(stub.general()?.pc, 2)) {
                break;
            }
            stub.gdb.step()?;
        }
        set_entry(stub, program)
    }

    fn source_of(&mut self, medium: &Medium) -> io::Result<Source> {
        Ok(match medium.content.media {
            Media::Sd => Source::SdController,
            Media::Qspi => Source::QspiController,
        })
    }

    /// Some UARTs do not tell QEMU that they have been enabled, and it looks only when it is woken.
    fn send(&mut self, bytes: &[u8]) -> io::Result<()> {
        self.link.serial.send(bytes)?;
        self.qmp.ask("query-status", json!({})).map(drop)
    }

    fn shutdown(&mut self) -> io::Result<Option<Shutdown>> {
        let kind = |reason: String| match reason.as_str() {
            "guest-reset" => Shutdown::Reset,
            _ => Shutdown::PowerOff,
        };
        Ok(self.qmp.shutdown()?.map(kind))
    }
}
