//! The ways to reach a board. An adapter obeys and observes; all judging is the bridge's.

mod backend;
mod control;
mod debugged;
pub mod exceptions;
mod fixture;
pub mod gdb;
mod handlers;
mod openocd;
mod process;
mod qemu;
pub mod qmp;
pub mod registers;
mod relay;
mod renode;
mod semihosting;
pub mod stream;
mod trace;
mod watch;

use std::io;
use std::path::PathBuf;

use crate::boards::Described;
use crate::image::{Image, Program};
use crate::limits::CONSOLE_BYTES_PER_START;
use crate::map::Kind;
use crate::media::Medium;
use crate::records::Stop;
use crate::registry::{Adapter, TargetClass};
use crate::{Address, Bench, BoardFile, Code, Range, Refusal};
pub use backend::LOADER;
use debugged::Debugged;
pub use relay::relay;
pub use trace::Trace;

/// How much of an image is written and read back at a time.
const PART: u64 = 4 << 20;

/// What a board has given since it was last asked.
#[derive(Default)]
pub struct Output {
    /// Of its console.
    pub bytes: Vec<u8>,
    /// There was more after these bytes than could be held.
    pub overflowed: bool,
    /// Nothing more will come, though the core has not been halted.
    pub has_ended: bool,
    pub stops: Vec<Stop>,
}

impl stream::Sink for Output {
    fn take_in(&mut self, bytes: &[u8]) {
        let room = CONSOLE_BYTES_PER_START - self.bytes.len();
        self.bytes.extend(bytes.iter().take(room));
        self.overflowed |= bytes.len() > room;
    }
}

/// A board that has power. Dropping it cuts that. It starts halted, and all that touches its memory
/// or registers needs it to be.
pub trait Target: Send {
    /// What it says that it is. An error if that is not what was started.
    fn identify(&mut self) -> io::Result<String>;
    fn read_memory(&mut self, range: Range) -> io::Result<Vec<u8>>;
    /// One access, as wide as `range`.
    fn read_register(&mut self, range: Range) -> io::Result<Vec<u8>>;
    fn core_registers(&mut self) -> io::Result<Vec<(&'static str, u64)>>;
    fn write(&mut self, start: Address, bytes: &[u8], kind: Kind) -> io::Result<()>;
    /// It keeps its RAM, and forgets its program.
    fn reset(&mut self) -> io::Result<()>;
    /// Sets the core to start `program`, which is in memory, and watches it from then on.
    fn point(&mut self, program: Program) -> io::Result<()>;
    /// Resets the board, and sets the core to start the same program again.
    fn restart(&mut self) -> io::Result<()>;
    /// As [`Self::point`], for the medium that it was powered on with.
    fn boot(&mut self, medium: &Medium, program: Program) -> io::Result<()>;
    fn run(&mut self) -> io::Result<()>;
    /// A core that is in a fault's handler first gets a moment to return from it.
    fn halt(&mut self) -> io::Result<()>;
    fn console(&mut self) -> Output;
    fn send(&mut self, bytes: &[u8]) -> io::Result<()>;
    /// An error says how it was lost.
    fn check_alive(&mut self) -> io::Result<()>;

    /// Whether nothing stands behind what it seems to run.
    fn is_inert(&self) -> bool {
        false
    }

    /// Whether its emulator has ended over a lockup, so that only a new one can be used.
    fn needs_replacing(&self) -> bool {
        false
    }

    /// Writes the image and reads it back.
    fn load(&mut self, image: &Image, board: &BoardFile) -> io::Result<()> {
        for segment in &image.segments {
            let kind = board.memory.for_writing(segment.range).map_err(io::Error::other)?;
            self.fill(segment.range, segment.bytes, kind)?;
        }
        Ok(())
    }

    /// With `bytes` and then zeros, which are read back.
    fn fill(&mut self, range: Range, bytes: &[u8], kind: Kind) -> io::Result<()> {
        let mut given = bytes.chunks(PART as usize);
        range.parts(PART).try_for_each(|part| {
            let mut bytes = given.next().unwrap_or_default().to_vec();
            bytes.resize(part.length as usize, 0);
            self.write(part.start, &bytes, kind)?;
            match self.read_memory(part)? == bytes {
                true => Ok(()),
                false => {
                    Err(io::Error::other(format!("{part} does not read back as it was written")))
                }
            }
        })
    }
}

impl Adapter {
    /// Whether a board could be started, as far as that shows without starting one.
    pub fn check_ready(self, board: &BoardFile) -> Result<TargetClass, Refusal> {
        let program = match self {
            Self::Qemu => qemu::program(board.architecture).map(drop),
            Self::Renode => renode::program().map(drop),
            Self::Openocd => openocd::program().map(drop),
            Self::Fixture | Self::HwServer => Ok(()),
        };
        program.map_err(|cause| Refusal::new(Code::TargetUnavailable, cause.to_string()))?;
        self.class()
    }
}

/// What it takes to power one board on.
pub struct Launcher {
    pub described: Described,
    pub bench: Bench,
    /// The program that has the [`relay`].
    pub hallmark: PathBuf,
}

impl Launcher {
    /// `image` is what will be loaded, if that is known.
    pub fn launch(
        &self,
        medium: Option<&Medium>,
        image: Option<&Image>,
    ) -> io::Result<Box<dyn Target>> {
        let Described { board, file } = &self.described;
        let backend: Box<dyn backend::Backend> = match board.adapter {
            Adapter::Fixture => {
                return Ok(Box::new(fixture::Fixture::new(board, file, &self.bench)));
            }
            Adapter::Qemu => Box::new(qemu::Qemu::start(file, medium, image)?),
            Adapter::Renode => Box::new(renode::Renode::start(file, &self.hallmark)?),
            Adapter::Openocd => Box::new(openocd::OpenOcd::start(file)?),
            Adapter::HwServer => return Err(io::ErrorKind::Unsupported.into()),
        };
        Ok(Box::new(Debugged::over(backend, file)?))
    }

    /// Whether a board that has just been powered on would not do for this image.
    pub fn needs_its_own_start(&self, image: &Image) -> bool {
        let Described { board, file } = &self.described;
        board.adapter == Adapter::Qemu && qemu::runs_under_opensbi(file, image)
    }
}
