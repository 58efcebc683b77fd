//! A powered board, and what the bridge knows to be on it.

use std::io;

use hallmark_evidence::{Digest, fault};
use serde_json::Value;

use crate::adapter::gdb::UNREACHABLE;
use crate::adapter::{LOADER, Launcher, Target};
use crate::image::Image;
use crate::map::Kind;
use crate::media::Medium;
use crate::memory::Memory;
use crate::registry::Adapter;
use crate::{Address, Range};

pub const LOCKED_UP: &str = "the emulator ended when the core locked up; load an image, reset the system or cycle the power";

pub struct PoweredBoard {
    pub target: Box<dyn Target>,
    launcher: Launcher,
    /// As it was at power-on.
    pub medium: Option<Medium>,
    /// Without one, the core may not run.
    pub loaded: Option<Loaded>,
    pub is_running: bool,
    /// The last image that was in its memory, which a reset does not take away.
    last_image: Option<Digest>,
    /// What the agent has written, and where.
    written: (Memory, Vec<Range>),
}

pub struct Loaded {
    pub sha256: Digest,
    /// What no `memory_write` may touch.
    pub code: Vec<Range>,
    /// `None` for what came from the medium.
    pub pin: Option<Value>,
}

impl PoweredBoard {
    /// If there is a medium, it boots.
    pub fn new(launcher: Launcher, medium: Option<Medium>) -> io::Result<Self> {
        let target = launcher.launch(medium.as_ref(), None)?;
        let (loaded, is_running, last_image, written) = Default::default();
        let mut powered =
            Self { target, launcher, medium, loaded, is_running, last_image, written };
        powered.boot().map(|()| powered)
    }

    fn boot(&mut self) -> io::Result<()> {
        let Some(medium) = &self.medium else { return Ok(()) };
        let (board, sha256) = (&self.launcher.described.file, medium.content.sha256);
        let program = Image::raw(&medium.image, board).program(sha256, board);
        let code = [&program.ranges[..], &[LOADER]].concat();
        self.target.boot(medium, program)?;
        (self.loaded, self.last_image) = (Some(Loaded { sha256, code, pin: None }), Some(sha256));
        self.set_running(true)
    }

    pub fn set_running(&mut self, running: bool) -> io::Result<()> {
        match (std::mem::replace(&mut self.is_running, running), running) {
            (false, true) => self.target.run(),
            (true, false) => self.target.halt(),
            _ => Ok(()),
        }
    }

    /// A debug stub serves only a halted core.
    pub fn paused<T>(
        &mut self,
        work: impl FnOnce(&mut dyn Target) -> io::Result<T>,
    ) -> io::Result<T> {
        let was_running = self.is_running;
        self.set_running(false)?;
        let result = match self.target.needs_replacing() {
            true => Err(io::Error::new(UNREACHABLE, LOCKED_UP)),
            false => work(&mut *self.target),
        };
        if result.as_ref().err().is_none_or(|cause| cause.kind() == UNREACHABLE) {
            self.set_running(was_running)?;
        }
        result
    }

    pub fn write(&mut self, start: Address, bytes: &[u8]) -> io::Result<()> {
        self.paused(|target| target.write(start, bytes, Kind::Ram))?;
        let (memory, ranges) = &mut self.written;
        memory.write(start.0, bytes);
        *ranges = Range::joined(ranges.drain(..).chain([Range::of(start.0, bytes)]));
        Ok(())
    }

    // Those below need a halted core.

    /// Resets the board, and leaves nothing in its memory but what the agent has written.
    fn clear(&mut self, image: Option<&Image>) -> io::Result<()> {
        let (launcher, board) = (&self.launcher, &self.launcher.described);
        let is_used = self.last_image.take().is_some();
        fault!(KeepsAnEarlierImagesMemory => let is_used = false);
        if board.board.adapter == Adapter::Openocd {
            self.target.reset()?;
            let mut ram = board.file.memory.regions().filter(|region| region.kind == Kind::Ram);
            ram.try_for_each(|region| self.target.fill(region.range(), &[], Kind::Ram))?;
        } else if is_used || image.is_some_and(|image| launcher.needs_its_own_start(image)) {
            self.target = launcher.launch(self.medium.as_ref(), image)?;
            self.target.reset()?;
        } else {
            return self.target.reset();
        }
        let (memory, ranges) = &self.written;
        ranges
            .iter()
            .try_for_each(|range| self.target.fill(*range, &memory.read(*range), Kind::Ram))
    }

    pub fn load(&mut self, image: &Image, sha256: Digest, pin: Value) -> io::Result<()> {
        self.clear(Some(image))?;
        let board = &self.launcher.described.file;
        self.last_image = Some(sha256);
        self.target.load(image, board)?;
        self.target.point(image.program(sha256, board))?;
        fault!(RunsStraightAfterALoad => self.set_running(true)?);
        let code = image.segments.iter().filter(|it| it.is_code).map(|it| it.range).collect();
        self.loaded = Some(Loaded { sha256, code, pin: Some(pin) });
        Ok(())
    }

    pub fn reset_system(&mut self) -> io::Result<()> {
        if !fault!(KeepsTheLoadOverASystemReset) {
            self.loaded = None;
        }
        let boots_another =
            self.medium.as_ref().is_some_and(|it| Some(it.content.sha256) != self.last_image);
        match boots_another || self.target.needs_replacing() {
            true => self.clear(None)?,
            false => self.target.reset()?,
        }
        self.boot()
    }

    pub fn reset_core(&mut self) -> io::Result<()> {
        self.target.restart()
    }
}
