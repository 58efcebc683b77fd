//! Reads stdin on the runtime's own thread. Tokio would use a second one, at a wake-up for each line.

use std::io::{self, BufReader, ErrorKind, Read, Stdin, stdin};
use std::os::fd::AsFd;

use rustix::event::{PollFd, PollFlags, Timespec, poll};
use tokio::net::unix::pipe::Receiver;

use crate::guard::lines::{Line, Partial};

pub struct Lines {
    input: BufReader<Available>,
    partial: Partial,
    /// Says when there is more. It is made at the first wait, which a file never needs nor allows.
    events: Option<Receiver>,
}

/// What stdin has ready. It is not made non-blocking, since other processes may share it.
struct Available(Stdin);

impl Read for Available {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        match poll(&mut [PollFd::new(&self.0, PollFlags::IN)], Some(&Timespec::default()))? {
            0 => Err(ErrorKind::WouldBlock.into()),
            _ => Ok(rustix::io::read(&self.0, buffer)?),
        }
    }
}

impl Lines {
    pub fn new() -> Self {
        let input = BufReader::with_capacity(1 << 16, Available(stdin()));
        Self { input, partial: Partial::default(), events: None }
    }

    /// `None` at the end of the input.
    pub async fn next(&mut self) -> io::Result<Option<Line>> {
        loop {
            match self.partial.finish(&mut self.input) {
                Err(cause) if cause.kind() == ErrorKind::WouldBlock => {}
                line => return line,
            }
            let events = match &mut self.events {
                Some(events) => events,
                none => none.insert(Receiver::from_owned_fd_unchecked(
                    stdin().as_fd().try_clone_to_owned()?,
                )?),
            };
            events.readable().await?;
            // Tokio forgets an event only when it is told that a read would block.
            events.try_io::<()>(|| Err(ErrorKind::WouldBlock.into())).ok();
        }
    }
}
