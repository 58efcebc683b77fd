//! Renode. It listens on all interfaces without authentication, so it runs only in a network
//! namespace of its own, behind the [relay](super::relay).

use std::ffi::OsString;
use std::fs;
use std::io;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::thread::sleep;
use std::time::Duration;

use hallmark_evidence::{Digest, fault};

use super::gdb::Gdb;
use super::process::{EmulatorProcess, on_path, private_directory};
use super::relay::{GDB, UART};
use super::serial::SerialReader;
use super::{Output, Source, Target, install_loader};
use crate::machine::Kind;
use crate::media::Medium;
use crate::{Address, Range};

const CORE: &str = "cluster0.apu0";
const OTHER_CORES: [&str; 5] =
    ["cluster0.apu1", "cluster0.apu2", "cluster0.apu3", "cluster1.rpu0", "cluster1.rpu1"];

/// Renode has the QSPI flash as memory here.
const FLASH: Address = Address(0xC000_0000);

/// For the console's last bytes to pass Renode's threads and the relay.
const SETTLING: Duration = Duration::from_millis(100);

pub struct Renode {
    gdb: Gdb,
    serial: SerialReader,
    process: EmulatorProcess,
}

pub fn program() -> io::Result<PathBuf> {
    on_path("renode", "conda-forge has it in renode-cli")
}

/// The command that runs another without a network. Root needs no user namespace for that.
fn isolation() -> io::Result<Vec<OsString>> {
    let unshare = on_path("unshare", "Renode is run only on Linux, in a network namespace")?;
    let works = |flags: &&[&str]| {
        let mut probe = Command::new(&unshare);
        probe.args(*flags).args(["/bin/sh", "-c", ":"]);
        probe.stdin(Stdio::null()).output().is_ok_and(|output| output.status.success())
    };
    let flags = [&["--net"][..], &["--user", "--map-root-user", "--net"]].into_iter().find(works);
    let why = "this user cannot make a network namespace, and Renode is never run outside one";
    let flags = flags.ok_or_else(|| io::Error::other(why))?;
    Ok([unshare.into()].into_iter().chain(flags.iter().map(Into::into)).collect())
}

fn script() -> String {
    let halts = OTHER_CORES.map(|core| format!("    {core} IsHalted true\n")).concat();
    format!(
        "using sysbus\nmach create\n\
        machine LoadPlatformDescription @platforms/boards/zynqmp-zcu102-revB.repl\n\
        macro reset\n\"\"\"\n{halts}\"\"\"\nrunMacro $reset\n\
        emulation CreateServerSocketTerminal {} \"term\" false\n\
        connector Connect sysbus.uart0 term\n\
        machine StartGdbServer {} true {CORE}\n",
        UART.1, GDB.1
    )
}

impl Renode {
    pub fn start(hallmark: &Path) -> io::Result<Self> {
        let (program, directory) = (program()?.canonicalize()?, private_directory()?);
        let (private, board) = (directory.path().to_owned(), directory.path().join("board.resc"));
        fs::write(&board, script())?;
        // conda-forge's launcher counts on an activated environment, and on its platforms' directory.
        let prefix = program.ancestors().nth(2).unwrap_or(&private);
        let (platforms, dotnet) = (prefix.join("share/renode-cli"), prefix.join("lib/dotnet"));
        let mut variables =
            ["HOME", "TMPDIR", "XDG_CONFIG_HOME"].map(|name| (name, &*private)).to_vec();
        if platforms.is_dir() {
            variables.extend([("CONDA_PREFIX", prefix), ("DOTNET_ROOT", &dotnet)]);
        }
        let start_in = if platforms.is_dir() { &platforms } else { &private };
        let mut command = isolation()?;
        command.extend([hallmark.into(), "proving".into(), "relay".into(), start_in.into()]);
        command.extend(["--".into(), program.clone().into()]);
        command.extend(["--disable-gui", "--plain", "--console"].map(Into::into));
        command.push(board.into());
        let process = EmulatorProcess::start(directory, &command, &variables)?;
        let serial = SerialReader::on(process.connect(UART.0)?)?;
        Ok(Self { gdb: Gdb::over(process.connect(GDB.0)?)?, serial, process })
    }

    /// The monitor prints its errors, and then says OK.
    fn quietly(&mut self, command: &str) -> io::Result<()> {
        match self.gdb.monitor(command)?.as_str() {
            "" => Ok(()),
            said => Err(io::Error::other(format!("its monitor said: {said}"))),
        }
    }
}

// Memory goes through files and the system bus: the stub moves 50 KiB a second, by virtual address.
impl Target for Renode {
    fn identify(&mut self) -> io::Result<String> {
        let (version, model) =
            (self.gdb.monitor("version")?, self.gdb.monitor(&format!("{CORE} Model"))?);
        match model.contains("cortex-a53") {
            true => Ok(format!("{} {model}", version.lines().next().unwrap_or_default().trim())),
            false => Err(io::Error::other(format!("its core is a {model}, and no cortex-a53"))),
        }
    }

    fn read_memory(&mut self, Range { start, length }: Range) -> io::Result<Vec<u8>> {
        let dump = self.process.path("dump");
        self.quietly(&format!(
            "python \"import System; m = monitor.Machine; System.IO.File.WriteAllBytes('{}', m.SystemBus.ReadBytes(System.UInt64({}), {length}, False, m['sysbus.{CORE}']))\"",
            dump.display(),
            start.0
        ))?;
        fs::read(&dump).and_then(|bytes| fs::remove_file(&dump).map(|()| bytes))
    }

    fn read_register(&mut self, Range { start, length }: Range) -> io::Result<Vec<u8>> {
        let width = match length {
            1 => "Byte",
            2 => "Word",
            4 => "DoubleWord",
            _ => "QuadWord",
        };
        let said = self.gdb.monitor(&format!("sysbus Read{width} {start} {CORE}"))?;
        let value = said
            .parse::<Address>()
            .map_err(|_| io::Error::other(format!("its monitor said: {said}")))?;
        fault!(ReadsRenodesRegistersBackwards =>
            let value = Address(value.0.swap_bytes() >> (64 - 8 * length)));
        Ok(value.0.to_le_bytes().into_iter().take(length as usize).collect())
    }

    fn write(&mut self, start: Address, bytes: &[u8], _: Kind) -> io::Result<()> {
        let file = self.process.path("load");
        fs::write(&file, bytes)?;
        self.quietly(&format!("sysbus LoadBinary @{} {start} {CORE}", file.display()))?;
        fs::remove_file(file)
    }

    fn reset(&mut self) -> io::Result<()> {
        self.quietly("machine Pause")?;
        self.quietly("machine Reset")
    }

    fn point(&mut self, entry: Address, _: Digest) -> io::Result<()> {
        self.gdb.point(entry)
    }

    fn boot(&mut self, medium: &Medium) -> io::Result<()> {
        self.write(FLASH, &medium.image, Kind::Ram)?;
        install_loader(self, Source::MappedFlash, medium)
    }

    fn run(&mut self) -> io::Result<()> {
        self.gdb.run()
    }

    fn halt(&mut self) -> io::Result<()> {
        self.gdb.halt().map(|_| sleep(SETTLING))
    }

    fn console(&mut self) -> Output {
        self.serial.take()
    }

    fn is_alive(&mut self) -> bool {
        self.serial.is_open()
    }
}
