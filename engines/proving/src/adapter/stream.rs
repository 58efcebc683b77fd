//! Keeps a stream drained, so that the emulator never waits for its reader.

use std::fs::File;
use std::io::{self, ErrorKind, Read, Write};
use std::os::fd::OwnedFd;
use std::sync::{Arc, Mutex, MutexGuard};
use std::time::Duration;

use hallmark_evidence::{detach, locked};
use rustix::event::{PollFd, PollFlags, poll};

/// More than a socket buffers. A flood must not keep the lock for good.
const READS_AT_ONCE: usize = 64;

/// Between readings, so that a UART's single bytes are taken many at a time.
const REST: Duration = Duration::from_micros(500);

/// How soon the thread notices that nobody needs it.
const PATIENCE: Duration = Duration::from_millis(100);

/// What keeps a bounded part of a stream.
pub trait Sink: Default + Send + 'static {
    fn take_in(&mut self, bytes: &[u8]);
}

pub struct Drained<S>(Arc<Port<S>>);

struct Port<S> {
    stream: File,
    sink: Mutex<S>,
}

/// Waits until there is something to read, or the stream has ended. Returns whether that is so.
pub fn await_input(stream: &impl std::os::fd::AsFd, patience: Duration) -> bool {
    let patience = patience.try_into().ok();
    poll(&mut [PollFd::new(stream, PollFlags::IN)], patience.as_ref()).is_ok_and(|ready| ready > 0)
}

impl<S: Sink> Port<S> {
    /// Takes in all that has arrived. Returns whether the stream is still open.
    fn drain(&self, sink: &mut S) -> bool {
        let mut block = [0; 16 << 10];
        for _ in 0..READS_AT_ONCE {
            match (&self.stream).read(&mut block) {
                Ok(count @ 1..) => sink.take_in(block.get(..count).unwrap_or_default()),
                Err(cause) if cause.kind() == ErrorKind::WouldBlock => break,
                Err(cause) if cause.kind() == ErrorKind::Interrupted => {}
                _ => return false,
            }
        }
        true
    }
}

impl<S: Sink> Drained<S> {
    pub fn on(stream: impl Into<OwnedFd>) -> io::Result<Self> {
        let stream = File::from(stream.into());
        rustix::io::ioctl_fionbio(&stream, true)?;
        let port = Arc::new(Port { stream, sink: Mutex::default() });
        let weak = Arc::downgrade(&port);
        detach(move || {
            while let Some(port) = weak.upgrade().filter(|port| port.drain(&mut locked(&port.sink)))
            {
                std::thread::sleep(REST);
                await_input(&port.stream, PATIENCE);
            }
        })?;
        Ok(Self(port))
    }

    /// With all that has arrived.
    pub fn sink(&self) -> MutexGuard<'_, S> {
        let mut sink = locked(&self.0.sink);
        self.0.drain(&mut sink);
        sink
    }

    pub fn is_open(&self) -> bool {
        self.0.drain(&mut locked(&self.0.sink))
    }

    /// What the other end has no room for is lost, as on a serial line.
    pub fn send(&self, bytes: &[u8]) -> io::Result<()> {
        match (&self.0.stream).write_all(bytes) {
            Err(cause) if cause.kind() == ErrorKind::WouldBlock => Ok(()),
            other => other,
        }
    }
}
