//! What QEMU, Renode and OpenOCD each do in their own way.

use std::io;

use super::Output;
use super::gdb::StopPoint;
use super::process::EmulatorProcess;
use super::registers::Stub;
use super::stream::Drained;
use crate::image::Program;
use crate::map::Kind;
use crate::media::Medium;
use crate::{Address, Range};

/// Where a ZynqMP's first core starts. Emulators have no boot ROM, so a loader is put there.
pub const LOADER: Range = Range::new(0xFFFF_0000, 0x1000);

/// The connections to one emulator.
pub struct Link {
    pub stub: Stub,
    pub serial: Drained<Output>,
    pub process: EmulatorProcess,
}

/// Where the first-stage loader finds its image.
#[derive(Clone, Copy)]
pub enum Source {
    SdController = 0,
    QspiController = 1,
    MappedFlash = 2,
}

/// What firmware has asked of its machine, which waits.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Shutdown {
    Reset,
    PowerOff,
}

/// The core is halted for each of these. Addresses are physical.
pub trait Backend: Send {
    fn link(&mut self) -> &mut Link;
    fn identify(&mut self) -> io::Result<String>;
    fn reset(&mut self) -> io::Result<()>;

    fn read_memory(&mut self, range: Range) -> io::Result<Vec<u8>> {
        self.link().stub.gdb.read(range)
    }

    fn read_register(&mut self, range: Range) -> io::Result<Vec<u8>> {
        self.link().stub.gdb.read(range)
    }

    fn write(&mut self, start: Address, bytes: &[u8], _: Kind) -> io::Result<()> {
        self.link().stub.gdb.write(start, bytes)
    }

    /// After a reset.
    fn point(&mut self, program: &Program) -> io::Result<()>;

    /// Makes the medium ready for the loader.
    fn source_of(&mut self, _: &Medium) -> io::Result<Source> {
        Err(io::ErrorKind::Unsupported.into())
    }

    /// To its UART.
    fn send(&mut self, bytes: &[u8]) -> io::Result<()> {
        self.link().serial.send(bytes)
    }

    /// After a stop reply: makes sure that the core has come to rest.
    fn hold(&mut self) -> io::Result<()> {
        Ok(())
    }

    fn shutdown(&mut self) -> io::Result<Option<Shutdown>> {
        Ok(None)
    }

    /// So that the core does not stop at the same place again as soon as it runs.
    fn step_past(&mut self, point: StopPoint, at: Range) -> io::Result<()> {
        let gdb = &mut self.link().stub.gdb;
        gdb.stop_at(point, at, false)?;
        gdb.step()?;
        gdb.stop_at(point, at, true).map(drop)
    }

    /// Waits for the console's last bytes to arrive.
    fn settle(&self) {}
}

/// Sets the registers as a reset that found `program` in place would have.
pub fn set_entry(stub: &mut Stub, program: &Program) -> io::Result<()> {
    const STACK_POINTER: usize = 13;
    const THUMB: u64 = 1 << 24;
    let is_riscv = stub.architecture.is_riscv();
    if let Some(stack) = program.vector_table.first() {
        stub.set(STACK_POINTER, stack & !3)?;
        if let Some(status) = stub.number_of("xpsr")? {
            stub.set(status, THUMB)?;
        }
    }
    // A reset may leave the cause of an earlier trap.
    for name in ["mcause", "scause"].into_iter().filter(|_| is_riscv) {
        if let Some(cause) = stub.number_of(name)? {
            stub.set(cause, 0).ok();
        }
    }
    stub.set_pc(program.entry.0)
}

pub fn install_loader(backend: &mut dyn Backend, medium: &Medium) -> io::Result<()> {
    let parameters = [backend.source_of(medium)? as u32, medium.image.len() as u32];
    let code =
        [include_bytes!("loader.bin"), parameters.map(u32::to_le_bytes).as_flattened()].concat();
    backend.write(LOADER.start, &code, Kind::Ram)
}
