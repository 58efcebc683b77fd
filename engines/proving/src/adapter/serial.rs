//! Keeps a serial port drained, so that the firmware never waits for it, and holds a bounded part.

use std::io::{self, ErrorKind, Read};
use std::net::Shutdown;
use std::os::unix::net::UnixStream;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use hallmark_evidence::{detach, locked};
use rustix::event::{PollFd, PollFlags, poll};

use super::Output;
use crate::limits::CONSOLE_BYTES_PER_START;

/// More than a socket buffers. A flood must not keep the lock for good.
const READS_AT_ONCE: usize = 64;

/// Between readings, so that a UART's single bytes are taken many at a time.
const REST: Duration = Duration::from_micros(500);

pub struct SerialReader(Arc<Port>);

struct Port {
    stream: UnixStream,
    held: Mutex<Output>,
}

impl Port {
    /// Takes in all that has arrived. Returns whether the port is still open.
    fn drain(&self) -> bool {
        let (mut held, mut block) = (locked(&self.held), [0; 16 << 10]);
        for _ in 0..READS_AT_ONCE {
            match (&self.stream).read(&mut block) {
                Ok(count @ 1..) => {
                    let room = CONSOLE_BYTES_PER_START - held.bytes.len();
                    held.bytes.extend(block.iter().take(count.min(room)));
                    held.overflowed |= count > room;
                }
                Err(cause) if cause.kind() == ErrorKind::WouldBlock => break,
                Err(cause) if cause.kind() == ErrorKind::Interrupted => {}
                _ => return false,
            }
        }
        true
    }
}

impl SerialReader {
    pub fn on(stream: UnixStream) -> io::Result<Self> {
        stream.set_nonblocking(true)?;
        let port = Arc::new(Port { stream, held: Mutex::default() });
        let serial = Self(port.clone());
        detach(move || {
            while port.drain() {
                std::thread::sleep(REST);
                poll(&mut [PollFd::new(&port.stream, PollFlags::IN)], None).ok();
            }
        })?;
        Ok(serial)
    }

    pub fn take(&self) -> Output {
        self.0.drain();
        std::mem::take(&mut locked(&self.0.held))
    }

    pub fn is_open(&self) -> bool {
        self.0.drain()
    }
}

impl Drop for SerialReader {
    /// That ends its thread.
    fn drop(&mut self) {
        self.0.stream.shutdown(Shutdown::Both).ok();
    }
}
