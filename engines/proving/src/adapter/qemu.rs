//! QEMU, over Unix sockets in a private directory. It opens no port.

use std::fs::{self, File};
use std::io::{self, Write};
use std::path::PathBuf;

use hallmark_evidence::Digest;
use serde_json::{Value, json};

use super::gdb::Gdb;
use super::process::{EmulatorProcess, on_path, private_directory};
use super::qmp::Qmp;
use super::serial::SerialReader;
use super::{Output, Source, Target, install_loader};
use crate::machine::{Kind, Machine};
use crate::media::Medium;
use crate::{Address, Media, Range};

/// From this length on, having the monitor write memory to a file is faster than the stub.
const BULK: u64 = 16 << 10;

const COMMON: &str = "-S -no-shutdown -display none -monitor none -nic none -audiodev none,id=quiet \
    -qmp unix:qmp,server=on,wait=off -serial unix:uart,server=on,wait=off \
    -chardev socket,id=stub,path=gdb,server=on,wait=off -gdb chardev:stub";

pub struct Qemu {
    machine: Machine,
    /// The firmware has turned the machine off, and only a reset lets it run again.
    has_shut_down: bool,
    gdb: Gdb,
    qmp: Qmp,
    serial: SerialReader,
    process: EmulatorProcess,
}

pub fn program() -> io::Result<PathBuf> {
    on_path("qemu-system-aarch64", "Debian has it in qemu-system-arm")
}

impl Qemu {
    pub fn start(machine: Machine, medium: Option<&Medium>) -> io::Result<Self> {
        let directory = private_directory()?;
        let mut options = vec![
            COMMON,
            match machine {
                Machine::Zcu102 => "-M xlnx-zcu102,secure=on,virtualization=on -m 2G",
                Machine::Virt => "-M virt -cpu cortex-a53 -m 1G",
            },
        ];
        // A copy, so that firmware cannot change what the next session boots.
        if let Some(Medium { content, image }) = medium {
            let (size, drive) = match content.media {
                Media::Sd => (
                    content.size_bytes.next_power_of_two().max(1 << 20),
                    "-drive if=sd,index=1,format=raw,file=medium",
                ),
                Media::Qspi => (64 << 20, "-drive if=mtd,index=2,format=raw,file=medium"),
            };
            let mut copy = File::create(directory.path().join("medium"))?;
            copy.write_all(image).and_then(|()| copy.set_len(size))?;
            options.push(drive);
        }
        let mut command = vec![program()?.into_os_string()];
        command.extend(options.iter().flat_map(|words| words.split_whitespace()).map(Into::into));
        let process = EmulatorProcess::start(directory, &command, &[])?;
        // The monitor answers only once the machine has been built.
        let qmp = Qmp::over(process.connect("qmp")?).map_err(|cause| process.no_start(&cause))?;
        let serial = SerialReader::on(process.connect("uart")?)?;
        let gdb = Gdb::over(process.connect("gdb")?)?;
        let mut qemu = Self { machine, has_shut_down: false, gdb, qmp, serial, process };
        qemu.use_physical_addresses(true).map(|()| qemu)
    }

    /// Firmware may turn its MMU on, and the map is of physical addresses.
    fn use_physical_addresses(&mut self, physical: bool) -> io::Result<()> {
        self.gdb.command(&format!("Qqemu.PhyMemMode:{}", u8::from(physical)))
    }
}

impl Target for Qemu {
    fn identify(&mut self) -> io::Result<String> {
        let version = self.qmp.ask("query-version", json!({}))?;
        let version = ["/qemu/major", "/qemu/minor", "/qemu/micro"]
            .map(|part| version.pointer(part).map(Value::to_string).unwrap_or_default());
        let kind = self.qmp.ask("qom-get", json!({"path": "/machine", "property": "type"}))?;
        let kind = kind.as_str().unwrap_or_default().trim_end_matches("-machine");
        match kind.contains(&self.machine.to_string()) {
            true => Ok(format!("QEMU {} {kind}", version.join("."))),
            false => Err(io::Error::other(format!("it is a {kind}, and no {}", self.machine))),
        }
    }

    fn read_memory(&mut self, range: Range) -> io::Result<Vec<u8>> {
        if range.length < BULK {
            return self.gdb.read(range);
        }
        let dump = self.process.path("dump");
        let arguments = json!({"val": range.start.0, "size": range.length, "filename": dump});
        self.qmp.ask("pmemsave", arguments)?;
        fs::read(&dump).and_then(|bytes| fs::remove_file(&dump).map(|()| bytes))
    }

    fn read_register(&mut self, range: Range) -> io::Result<Vec<u8>> {
        self.gdb.read(range)
    }

    fn write(&mut self, start: Address, bytes: &[u8], kind: Kind) -> io::Result<()> {
        if kind != Kind::Rom {
            return self.gdb.write(start, bytes);
        }
        // A physical write would be a command to the flash chip. Only a load comes here, and its
        // reset has turned the MMU off.
        self.use_physical_addresses(false)?;
        self.gdb.write(start, bytes)?;
        self.use_physical_addresses(true)
    }

    fn reset(&mut self) -> io::Result<()> {
        self.has_shut_down = false;
        self.qmp.reset()
    }

    fn point(&mut self, entry: Address, _: Digest) -> io::Result<()> {
        self.gdb.point(entry)
    }

    fn boot(&mut self, medium: &Medium) -> io::Result<()> {
        let source = match medium.content.media {
            Media::Sd => Source::SdController,
            Media::Qspi => Source::QspiController,
        };
        install_loader(self, source, medium)
    }

    fn run(&mut self) -> io::Result<()> {
        if self.has_shut_down { Ok(()) } else { self.gdb.run() }
    }

    fn halt(&mut self) -> io::Result<()> {
        if !self.has_shut_down {
            // QEMU reports a shutdown as SIGQUIT.
            self.has_shut_down = self.gdb.halt()?.starts_with(b"T03");
        }
        Ok(())
    }

    fn console(&mut self) -> Output {
        self.serial.take()
    }

    fn is_alive(&mut self) -> bool {
        self.serial.is_open()
    }
}
