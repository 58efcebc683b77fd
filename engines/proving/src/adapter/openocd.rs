//! OpenOCD, and through it a physical board. Its debug stub is its stdin and stdout, and it opens no port.

use std::ffi::OsString;
use std::io;
use std::os::fd::OwnedFd;
use std::os::unix::net::UnixStream;
use std::path::PathBuf;
use std::process::{Command, Stdio};
use std::sync::Arc;
use std::thread::sleep;
use std::time::{Duration, Instant};

use rustix::fs::{Mode, OFlags};
use rustix::termios::{
    ControlModes, OptionalActions, QueueSelector, tcflush, tcgetattr, tcsetattr,
};

use super::backend::{Backend, Link, set_entry};
use super::gdb::Gdb;
use super::handlers::VTOR;
use super::process::{EmulatorProcess, on_path, private_directory, with_patience};
use super::registers::Stub;
use super::stream::Drained;
use crate::BoardFile;
use crate::board_file::ConsolePort;
use crate::image::Program;

const USUAL_BAUD: u32 = 115_200;

/// For a power command to end, and then for the board's serial device to appear.
const PATIENCE: Duration = Duration::from_secs(30);

/// For the console's last bytes to pass a USB adapter.
const SETTLING: Duration = Duration::from_millis(20);

/// OpenOCD's monitor says OK after an error too, so each command is made to say how it went.
const DONE: &str = "done:";

pub struct OpenOcd {
    link: Link,
    /// After `link`, so that OpenOCD has ended when the power goes.
    power: Power,
    /// The other end of the console of a board that has no serial device.
    _silence: Option<UnixStream>,
}

/// The board's power, for as long as it is on.
struct Power(Arc<BoardFile>);

pub fn program() -> io::Result<PathBuf> {
    on_path("openocd", "Debian has it in openocd")
}

impl Power {
    /// The error does not quote the command, which may hold a password.
    fn switch(&self, name: &str, command: &[String]) -> io::Result<()> {
        let Some((program, arguments)) = command.split_first() else { return Ok(()) };
        let failed =
            |how: &dyn std::fmt::Display| io::Error::other(format!("its {name} command {how}"));
        let mut child = Command::new(program)
            .args(arguments)
            .current_dir(self.0.directory.as_deref().unwrap_or(".".as_ref()))
            .stdin(Stdio::null())
            .stdout(Stdio::null())
            .spawn()
            .map_err(|cause| failed(&format!("did not start: {cause}")))?;
        let began = Instant::now();
        while child.try_wait()?.is_none() && began.elapsed() < PATIENCE {
            sleep(Duration::from_millis(5));
        }
        child.kill()?;
        let status = child.wait()?;
        if status.success() { Ok(()) } else { Err(failed(&format!("ended with {status}"))) }
    }
}

impl Drop for Power {
    fn drop(&mut self) {
        self.switch("power_off", &self.0.openocd.power_off).ok();
    }
}

/// In raw mode, and without what it received earlier.
fn open_serial(path: &str, board: &BoardFile) -> io::Result<OwnedFd> {
    let open = || {
        let flags = OFlags::RDWR | OFlags::NOCTTY | OFlags::NONBLOCK | OFlags::CLOEXEC;
        let device = rustix::fs::open(path, flags, Mode::empty())?;
        let mut settings = tcgetattr(&device)?;
        settings.make_raw();
        settings.control_modes |= ControlModes::CLOCAL | ControlModes::CREAD;
        settings.set_speed(board.openocd.baud.unwrap_or(USUAL_BAUD))?;
        tcsetattr(&device, OptionalActions::Now, &settings)?;
        tcflush(&device, QueueSelector::IOFlush).map(|()| device)
    };
    let (began, may_appear) = (Instant::now(), !board.openocd.power_on.is_empty());
    while may_appear && !std::path::Path::new(path).exists() && began.elapsed() < PATIENCE {
        sleep(Duration::from_millis(20));
    }
    open().map_err(|cause| io::Error::other(format!("its console {path} cannot be used: {cause}")))
}

impl OpenOcd {
    pub fn start(board: &Arc<BoardFile>) -> io::Result<Self> {
        let (settings, power) = (&board.openocd, Power(board.clone()));
        let mut command: Vec<OsString> = vec![program()?.into()];
        let mut add = |flag: &str, value: OsString| command.extend([flag.into(), value]);
        board.directory.iter().for_each(|directory| add("-s", directory.into()));
        add("-c", "gdb_port pipe; telnet_port disabled; tcl_port disabled".into());
        settings
            .probe_serial
            .iter()
            .for_each(|it| add("-c", format!("adapter serial {it}").into()));
        settings.config.iter().for_each(|file| add("-f", file.into()));
        power.switch("power_on", &settings.power_on)?;
        let (serial, silence) = match &board.console {
            Some(ConsolePort::Name(path)) => (open_serial(path, board)?, None),
            _ => UnixStream::pair().map(|(ours, other)| (ours.into(), Some(other)))?,
        };
        let (ours, its) = UnixStream::pair()?;
        let process = EmulatorProcess::start(private_directory()?, &command, &[], Some(its))?;
        let gdb =
            Gdb::acknowledging(with_patience(ours)?).map_err(|cause| process.no_start(&cause))?;
        let link = Link {
            stub: Stub::new(gdb, board.architecture),
            serial: Drained::on(serial)?,
            process,
        };
        Ok(Self { link, power, _silence: silence })
    }

    /// What `command` printed or returned.
    fn monitor(&mut self, command: &str) -> io::Result<String> {
        let said = self.link.stub.gdb.monitor(&format!("format {{{DONE}%s}} [{command}]"))?;
        let result = said.split_once(DONE).map(|(_, result)| result.trim().to_owned());
        result.ok_or_else(|| io::Error::other(format!("OpenOCD's `{command}` failed: {said}")))
    }
}

impl Backend for OpenOcd {
    fn link(&mut self) -> &mut Link {
        &mut self.link
    }

    fn identify(&mut self) -> io::Result<String> {
        let board = self.power.0.clone();
        let (version, probe) = (self.monitor("version")?, self.monitor("adapter name")?);
        let mut parts = vec![version, format!("probe {probe}")];
        // OpenOCD does not start with any other probe.
        parts.extend(
            board.openocd.probe_serial.iter().map(|serial| format!("probe serial {serial}")),
        );
        let chip = match self.monitor("transport select")?.as_str() {
            "jtag" => self.monitor("format {idcode 0x%08x} [jtag cget [[target current] cget -chain-position] -idcode]")?,
            _ => self.monitor("format {cpuid 0x%08x} [read_memory 0xe000ed00 32 1]")?,
        };
        parts.push(format!("chip {chip}"));
        if let Some(range) = board.openocd.unique_id {
            parts.push(format!("unique id {}", hex::encode(self.read_memory(range)?)));
        }
        Ok(parts.join(", "))
    }

    fn reset(&mut self) -> io::Result<()> {
        self.monitor("reset halt").map(drop)
    }

    fn point(&mut self, program: &Program) -> io::Result<()> {
        if !program.vector_table.is_empty() {
            let table = self.power.0.boot_address.0 as u32;
            self.link.stub.gdb.write(VTOR.start, &table.to_le_bytes())?;
        }
        set_entry(&mut self.link.stub, program)
    }

    fn settle(&self) {
        sleep(SETTLING);
    }
}
