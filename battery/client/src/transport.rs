//! What carries a session's bytes: a process's pipes, or HTTP.

use std::any::Any;
use std::time::Instant;

use hallmark_core::lines::Received;
use hallmark_host::process::Process;

/// A connection to one running server. Dropping it ends that server.
pub trait Transport: Any + Send {
    /// Queues bytes; it never blocks.
    fn send(&mut self, bytes: &[u8]);

    /// How many queued bytes the server has not taken yet.
    fn backlog(&self) -> usize;

    /// Sends what is queued and returns the next thing to arrive before `until`.
    fn receive(&mut self, until: Instant) -> Received;

    /// How many bytes have arrived since the last line feed.
    fn unfinished(&self) -> usize {
        0
    }

    fn close_input(&mut self);

    /// The server's process, if it was started for this connection.
    fn process(&self) -> Option<&Process> {
        None
    }

    fn process_mut(&mut self) -> Option<&mut Process> {
        None
    }

    /// The end of what the server has logged.
    fn stderr(&mut self) -> String {
        self.process_mut().map(Process::stderr).unwrap_or_default()
    }

    fn has_exited(&self) -> bool {
        self.process().is_some_and(Process::has_exited)
    }
}

impl Transport for Process {
    fn send(&mut self, bytes: &[u8]) {
        self.send(bytes);
    }

    fn backlog(&self) -> usize {
        self.backlog()
    }

    fn receive(&mut self, until: Instant) -> Received {
        self.receive(until)
    }

    fn unfinished(&self) -> usize {
        self.unfinished()
    }

    fn close_input(&mut self) {
        self.close_input();
    }

    fn process(&self) -> Option<&Process> {
        Some(self)
    }

    fn process_mut(&mut self) -> Option<&mut Process> {
        Some(self)
    }
}
