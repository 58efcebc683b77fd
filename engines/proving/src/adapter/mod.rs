//! The ways to reach a board. An adapter obeys; all judging is the bridge's.

mod fixture;
pub mod gdb;
mod process;
mod qemu;
pub mod qmp;
mod relay;
mod renode;
mod serial;
mod trace;

use std::io;
use std::path::Path;

use hallmark_evidence::Digest;

use crate::image::Image;
use crate::machine::{Kind, Machine, RESET_VECTOR};
use crate::media::Medium;
use crate::registry::{Adapter, Board, TargetClass};
use crate::{Address, Bench, Code, Range, Refusal};
pub use relay::relay;
pub use trace::Trace;

/// How much of an image is written and read back at a time.
const PART: u64 = 4 << 20;

/// What a console has given since it was last asked.
#[derive(Default)]
pub struct Output {
    pub bytes: Vec<u8>,
    /// There was more after these bytes than could be held.
    pub overflowed: bool,
    /// Nothing more will come, though the core runs.
    pub has_ended: bool,
}

/// A board that has power. Dropping it cuts that. It starts halted, and all but [`Self::halt`],
/// [`Self::console`] and [`Self::is_alive`] need it to be.
pub trait Target: Send {
    /// What it says that it is. An error if that is not what was started.
    fn identify(&mut self) -> io::Result<String>;
    fn read_memory(&mut self, range: Range) -> io::Result<Vec<u8>>;
    /// One access, as wide as `range`.
    fn read_register(&mut self, range: Range) -> io::Result<Vec<u8>>;
    fn write(&mut self, start: Address, bytes: &[u8], kind: Kind) -> io::Result<()>;
    /// It keeps its RAM.
    fn reset(&mut self) -> io::Result<()>;
    /// Sets the core to start at `entry`, which is in the artifact with this digest.
    fn point(&mut self, entry: Address, artifact: Digest) -> io::Result<()>;
    /// Sets the core to start from the medium that it was powered on with.
    fn boot(&mut self, medium: &Medium) -> io::Result<()>;
    fn run(&mut self) -> io::Result<()>;
    fn halt(&mut self) -> io::Result<()>;
    fn console(&mut self) -> Output;
    fn is_alive(&mut self) -> bool;

    /// Whether nothing stands behind what it seems to run.
    fn is_inert(&self) -> bool {
        false
    }

    /// Resets the board, writes the image, reads it back, and leaves the core at its entry.
    fn load(&mut self, image: &Image, machine: Machine, artifact: Digest) -> io::Result<()> {
        self.reset()?;
        for segment in &image.segments {
            let kind = machine.for_writing(segment.range).map_err(io::Error::other)?;
            let mut from_file = segment.bytes.chunks(PART as usize);
            for part in segment.range.parts(PART) {
                let mut bytes = from_file.next().unwrap_or_default().to_vec();
                bytes.resize(part.length as usize, 0);
                self.write_verified(part.start, &bytes, kind)?;
            }
        }
        self.point(image.entry, artifact)
    }

    fn write_verified(&mut self, start: Address, bytes: &[u8], kind: Kind) -> io::Result<()> {
        let range = Range::of(start.0, bytes);
        self.write(start, bytes, kind)?;
        match self.read_memory(range)? == bytes {
            true => Ok(()),
            false => Err(io::Error::other(format!("{range} does not read back as it was written"))),
        }
    }
}

impl Adapter {
    /// Whether a board could be started, as far as that shows without starting one.
    pub fn check_ready(self) -> Result<TargetClass, Refusal> {
        let program = match self {
            Self::Qemu => qemu::program().map(drop),
            Self::Renode => renode::program().map(drop),
            Self::Fixture | Self::HwServer => Ok(()),
        };
        program.map_err(|cause| Refusal::new(Code::TargetUnavailable, cause.to_string()))?;
        self.class()
    }
}

/// `hallmark` is the program that has the [`relay`].
pub fn power_on(
    board: &Board,
    medium: Option<&Medium>,
    bench: &Bench,
    hallmark: &Path,
) -> io::Result<Box<dyn Target>> {
    Ok(match board.adapter {
        Adapter::Fixture => Box::new(fixture::Fixture::new(board, bench)),
        Adapter::Qemu => Box::new(qemu::Qemu::start(board.machine, medium)?),
        Adapter::Renode => Box::new(renode::Renode::start(hallmark)?),
        Adapter::HwServer => return Err(io::ErrorKind::Unsupported.into()),
    })
}

/// Where the first-stage loader finds its image.
#[derive(Clone, Copy)]
enum Source {
    SdController = 0,
    QspiController = 1,
    MappedFlash = 2,
}

/// Emulators have no boot ROM, so a loader is put at the reset vector in its place.
fn install_loader(target: &mut dyn Target, source: Source, medium: &Medium) -> io::Result<()> {
    const LOADER: &[u8] = include_bytes!("loader.bin");
    let parameters = [source as u32, medium.image.len() as u32].map(u32::to_le_bytes);
    let code = [LOADER, parameters.as_flattened()].concat();
    target.write(Address(RESET_VECTOR), &code, Kind::Ram)?;
    target.point(Address(RESET_VECTOR), medium.content.sha256)
}
