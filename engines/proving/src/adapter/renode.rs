//! Renode. It listens on all interfaces without authentication, so it runs only in a network
//! namespace of its own, behind the [relay](super::relay).

use std::ffi::OsString;
use std::fs;
use std::io;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::sync::Arc;
use std::thread::sleep;
use std::time::Duration;

use hallmark_evidence::fault;

use super::backend::{Backend, Link, Source, set_entry};
use super::exceptions::{RENODE_EXCEPTION, RENODE_RESET};
use super::gdb::{Gdb, StopPoint};
use super::process::{EmulatorProcess, on_path, private_directory};
use super::registers::Stub;
use super::relay::{GDB, UART};
use super::stream::Drained;
use crate::board_file::{ConsolePort, RenodeSettings};
use crate::image::Program;
use crate::map::Kind;
use crate::media::Medium;
use crate::{Address, Architecture, BoardFile, Range};

/// Renode has a ZCU102's QSPI flash as memory here.
const FLASH: Address = Address(0xC000_0000);

/// For the console's last bytes to pass Renode's threads and the relay.
const SETTLING: Duration = Duration::from_millis(100);

pub struct Renode {
    board: Arc<BoardFile>,
    link: Link,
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

/// A line of Python that writes to stderr, in quotes.
fn reporting(expression: &str) -> String {
    format!("\"import System; System.Console.Error.WriteLine({expression})\"")
}

fn script(board: &BoardFile, platform: &Path) -> String {
    let RenodeSettings { core, other_cores, .. } = &board.renode;
    let hook = |kind: &str| {
        let line = format!("'{RENODE_EXCEPTION} {kind} %d at %s' % (exceptionIndex, self.PC)");
        format!("{core} AddHookAtInterruptBegin {}", reporting(&line))
    };
    let mut at_reset: Vec<String> =
        other_cores.iter().map(|it| format!("{it} IsHalted true")).collect();
    at_reset.push(format!("python {}", reporting(&format!("'{RENODE_RESET}'"))));
    let watch = match board.architecture {
        Architecture::Aarch64 => hook("aarch64"),
        Architecture::Riscv32 | Architecture::Riscv64 => hook("riscv"),
        Architecture::CortexM => {
            at_reset.push(format!("{core} VectorTableOffset {}", board.boot_address));
            hook("cortex-m")
        }
    };
    let console = if let Some(ConsolePort::Name(name)) = &board.console { name } else { "" };
    format!(
        "using sysbus\nmach create\nmachine LoadPlatformDescription @{}\n\
        macro reset\n\"\"\"\n{}\n\"\"\"\nrunMacro $reset\n{watch}\n\
        emulation CreateServerSocketTerminal {} \"term\" false\n\
        connector Connect {console} term\n\
        machine StartGdbServer {} true {core}\n",
        platform.display(),
        at_reset.join("\n"),
        UART.1,
        GDB.1
    )
}

/// The board's `machine`, which is beside its file or among Renode's own, and then its additions.
fn platform(board: &BoardFile) -> String {
    let beside = board.directory.as_ref().map(|directory| directory.join(&board.machine));
    let file = beside.filter(|file| file.is_file()).unwrap_or_else(|| board.machine.clone().into());
    format!("using {file:?}\n{}", board.renode.additions)
}

impl Renode {
    pub fn start(board: &Arc<BoardFile>, hallmark: &Path) -> io::Result<Self> {
        let (program, directory) = (program()?.canonicalize()?, private_directory()?);
        let private = directory.path().to_owned();
        let (script_file, platform_file) = (private.join("board.resc"), private.join("board.repl"));
        fs::write(&platform_file, platform(board))?;
        fs::write(&script_file, script(board, &platform_file))?;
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
        command.push(script_file.into());
        let process = EmulatorProcess::start(directory, &command, &variables, None)?;
        let serial = Drained::on(process.connect(UART.0)?)?;
        let stub = Stub::new(Gdb::over(process.connect(GDB.0)?)?, board.architecture);
        Ok(Self { board: board.clone(), link: Link { stub, serial, process } })
    }

    fn monitor(&mut self, command: &str) -> io::Result<String> {
        self.link.stub.gdb.monitor(&command.replace("$core", &self.board.renode.core))
    }

    /// The monitor prints its errors, and then says OK.
    fn quietly(&mut self, command: &str) -> io::Result<()> {
        match self.monitor(command)?.as_str() {
            "" => Ok(()),
            said => Err(io::Error::other(format!("its monitor said: {said}"))),
        }
    }
}

// Memory goes through files and the system bus: the stub moves 50 KiB a second, by virtual address.
impl Backend for Renode {
    fn link(&mut self) -> &mut Link {
        &mut self.link
    }

    fn identify(&mut self) -> io::Result<String> {
        let (version, model) = (self.monitor("version")?, self.monitor("$core Model")?);
        Ok(format!("{} {model}", version.lines().next().unwrap_or_default().trim()))
    }

    fn read_memory(&mut self, Range { start, length }: Range) -> io::Result<Vec<u8>> {
        let dump = self.link.process.path("dump");
        self.quietly(&format!(
            "python \"import System; m = monitor.Machine; System.IO.File.WriteAllBytes('{}', m.SystemBus.ReadBytes(System.UInt64({}), {length}, False, m['sysbus.$core']))\"",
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
        let said = self.monitor(&format!("sysbus Read{width} {start} $core"))?;
        let value = said
            .parse::<Address>()
            .map_err(|_| io::Error::other(format!("its monitor said: {said}")))?;
        fault!(ReadsRenodesRegistersBackwards =>
            let value = Address(value.0.swap_bytes() >> (64 - 8 * length)));
        Ok(value.0.to_le_bytes().into_iter().take(length as usize).collect())
    }

    fn write(&mut self, start: Address, bytes: &[u8], _: Kind) -> io::Result<()> {
        let file = self.link.process.path("load");
        fs::write(&file, bytes)?;
        self.quietly(&format!("sysbus LoadBinary @{} {start} $core", file.display()))?;
        fs::remove_file(file)
    }

    fn reset(&mut self) -> io::Result<()> {
        self.quietly("machine Pause")?;
        self.quietly("machine Reset")
    }

    fn point(&mut self, program: &Program) -> io::Result<()> {
        // Renode has halted a Cortex-M that found no vector table at the start.
        if self.board.architecture == Architecture::CortexM {
            self.quietly("$core IsHalted false")?;
        }
        set_entry(&mut self.link.stub, program)
    }

    fn source_of(&mut self, medium: &Medium) -> io::Result<Source> {
        self.write(FLASH, &medium.image, Kind::Ram).map(|()| Source::MappedFlash)
    }

    /// It reports a breakpoint before its core's thread has stopped, and loses a `c` that comes in between.
    fn hold(&mut self) -> io::Result<()> {
        self.quietly("$core Pause")
    }

    /// It does not answer a step from a breakpoint, so the breakpoint is given up.
    fn step_past(&mut self, point: StopPoint, at: Range) -> io::Result<()> {
        self.link.stub.gdb.stop_at(point, at, false).map(drop)
    }

    fn settle(&self) {
        sleep(SETTLING);
    }
}
