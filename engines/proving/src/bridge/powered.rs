//! A powered board, and what the bridge knows to be on it.

use std::io;

use hallmark_evidence::{Digest, fault};

use crate::adapter::Target;
use crate::image::Image;
use crate::machine::{Kind, Machine, RESET_VECTOR};
use crate::media::Medium;
use crate::{Address, Range};

pub struct PoweredBoard {
    pub target: Box<dyn Target>,
    machine: Machine,
    /// As it was at power-on.
    pub medium: Option<Medium>,
    /// Without one, the core may not run.
    pub loaded: Option<Loaded>,
    pub is_running: bool,
}

pub struct Loaded {
    pub sha256: Digest,
    /// What no `memory_write` may touch.
    pub code: Vec<Range>,
    ranges: Vec<Range>,
    /// `None` for what came from the medium.
    entry: Option<Address>,
}

impl PoweredBoard {
    /// If there is a medium, it boots.
    pub fn new(
        target: Box<dyn Target>,
        machine: Machine,
        medium: Option<Medium>,
    ) -> io::Result<Self> {
        let mut powered = Self { target, machine, medium, loaded: None, is_running: false };
        powered.boot().map(|()| powered)
    }

    fn boot(&mut self) -> io::Result<()> {
        let Some(medium) = &self.medium else { return Ok(()) };
        self.target.boot(medium)?;
        let code = vec![
            Range::of(self.machine.image_address(), &medium.image),
            Range::new(RESET_VECTOR, 0x1000),
        ];
        self.loaded =
            Some(Loaded { sha256: medium.content.sha256, ranges: Vec::new(), code, entry: None });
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
        let value = work(&mut *self.target)?;
        self.set_running(was_running).map(|()| value)
    }

    // The three below need a halted core.

    pub fn load(&mut self, image: &Image, sha256: Digest) -> io::Result<()> {
        self.target.load(image, self.machine, sha256)?;
        fault!(RunsStraightAfterALoad => self.set_running(true)?);
        let ranges = image.segments.iter().map(|segment| segment.range).collect();
        let code = image.segments.iter().filter(|it| it.is_code).map(|it| it.range).collect();
        self.loaded = Some(Loaded { sha256, code, ranges, entry: Some(image.entry) });
        Ok(())
    }

    pub fn reset_system(&mut self) -> io::Result<()> {
        if !fault!(KeepsTheLoadOverASystemReset) {
            self.loaded = None;
        }
        self.target.reset().and_then(|()| self.boot())
    }

    /// Neither emulator resets a core alone, so the machine is reset and the image is kept.
    pub fn reset_core(&mut self) -> io::Result<()> {
        let Self { target, loaded, medium, machine, .. } = self;
        let at_risk = loaded.iter().flat_map(|loaded| &loaded.ranges);
        let kept: Vec<(Address, Vec<u8>)> = at_risk
            .filter_map(|range| machine.rewritten_at_reset()?.shared(*range))
            .map(|range| Ok((range.start, target.read_memory(range)?)))
            .collect::<io::Result<_>>()?;
        target.reset()?;
        kept.iter()
            .try_for_each(|(start, bytes)| target.write_verified(*start, bytes, Kind::Ram))?;
        match (loaded, medium) {
            (Some(Loaded { entry: Some(entry), sha256, .. }), _) => target.point(*entry, *sha256),
            (Some(_), Some(medium)) => target.boot(medium),
            _ => Ok(()),
        }
    }
}
