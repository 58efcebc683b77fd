//! A board behind a debug stub. A thread serves its core between the bridge's calls, since a core
//! that waited for those would only seem to run.

use std::io;
use std::sync::{Arc, Weak};

use hallmark_evidence::detach;
use parking_lot::Mutex;

use super::backend::{Backend, LOADER, install_loader};
use super::control::{Control, Phase};
use super::stream::await_input;
use super::watch::TICK;
use super::{Output, Target};
use crate::image::Program;
use crate::map::Kind;
use crate::media::Medium;
use crate::{Address, BoardFile, Range};

pub struct Debugged {
    shared: Arc<Mutex<Shared>>,
    /// Wakes the thread.
    started: std::sync::mpsc::Sender<()>,
}

struct Shared {
    /// `None` once the board is dropped, which does not wait for the thread.
    control: Option<Control>,
    /// How the thread lost the board.
    failure: Option<String>,
}

impl Shared {
    /// For what lets the core run, and so may meet its lockup.
    fn running(&mut self, work: impl FnOnce(&mut Control) -> io::Result<()>) -> io::Result<()> {
        let control = self.control()?;
        if control.phase == Phase::Gone {
            return Ok(());
        }
        work(control).or_else(|cause| if control.note_any_lockup() { Ok(()) } else { Err(cause) })
    }

    fn control(&mut self) -> io::Result<&mut Control> {
        match (&self.failure, &mut self.control) {
            (None, Some(control)) => Ok(control),
            (failure, _) => Err(io::Error::other(failure.clone().unwrap_or_default())),
        }
    }

    /// `None` unless the core runs. Else whether a reply has been read already.
    fn attend(&mut self) -> Option<bool> {
        self.control().ok().filter(|control| control.phase == Phase::Running)?;
        self.failure = self.running(Control::attend).err().map(|cause| cause.to_string());
        Some(self.control().ok()?.stub().gdb.has_read_ahead())
    }
}

impl Debugged {
    pub fn over(backend: Box<dyn Backend>, board: &Arc<BoardFile>) -> io::Result<Self> {
        let mut control = Control::new(backend, board.clone())?;
        let (stream, (started, starts)) =
            (control.stub().gdb.stream()?, std::sync::mpsc::channel());
        let shared = Arc::new(Mutex::new(Shared { control: Some(control), failure: None }));
        let weak: Weak<Mutex<Shared>> = Arc::downgrade(&shared);
        detach(move || {
            while starts.recv().is_ok() {
                while let Some(has_a_reply) =
                    weak.upgrade().and_then(|shared| shared.lock().attend())
                {
                    if !has_a_reply {
                        await_input(&stream, TICK);
                    }
                }
            }
        })?;
        Ok(Self { shared, started })
    }

    fn with<T>(&self, work: impl FnOnce(&mut Control) -> io::Result<T>) -> io::Result<T> {
        work(self.shared.lock().control()?)
    }

    fn starting(&self, work: impl FnOnce(&mut Control) -> io::Result<()>) -> io::Result<()> {
        self.shared.lock().running(work)?;
        self.started.send(()).map_err(io::Error::other)
    }
}

impl Drop for Debugged {
    fn drop(&mut self) {
        self.shared.lock().control = None;
    }
}

impl Target for Debugged {
    fn identify(&mut self) -> io::Result<String> {
        self.with(|control| control.backend.identify())
    }

    fn read_memory(&mut self, range: Range) -> io::Result<Vec<u8>> {
        self.with(|control| control.backend.read_memory(range))
    }

    fn read_register(&mut self, range: Range) -> io::Result<Vec<u8>> {
        self.with(|control| control.backend.read_register(range))
    }

    fn core_registers(&mut self) -> io::Result<Vec<(&'static str, u64)>> {
        self.with(|control| control.stub().all())
    }

    fn write(&mut self, start: Address, bytes: &[u8], kind: Kind) -> io::Result<()> {
        self.with(|control| control.backend.write(start, bytes, kind))
    }

    fn reset(&mut self) -> io::Result<()> {
        self.with(Control::reset)
    }

    fn point(&mut self, program: Program) -> io::Result<()> {
        self.with(|control| control.point(program))
    }

    fn restart(&mut self) -> io::Result<()> {
        self.with(Control::restart)
    }

    fn boot(&mut self, medium: &Medium, program: Program) -> io::Result<()> {
        self.with(|control| {
            install_loader(&mut *control.backend, medium)?;
            control.point(Program { entry: LOADER.start, ..program })
        })
    }

    fn run(&mut self) -> io::Result<()> {
        self.starting(Control::run)
    }

    fn halt(&mut self) -> io::Result<()> {
        self.shared.lock().running(Control::halt)
    }

    fn console(&mut self) -> Output {
        self.shared.lock().control.as_mut().map(Control::output).unwrap_or_default()
    }

    fn send(&mut self, bytes: &[u8]) -> io::Result<()> {
        self.starting(|control| control.send(bytes))
    }

    fn check_alive(&mut self) -> io::Result<()> {
        self.shared.lock().running(|control| {
            let link = control.backend.link();
            match link.serial.is_open() && link.process.is_alive() {
                true => Ok(()),
                false => Err(io::Error::other("its process has ended")),
            }
        })
    }

    fn needs_replacing(&self) -> bool {
        self.with(|control| Ok(control.phase == Phase::Gone)).unwrap_or(false)
    }
}
