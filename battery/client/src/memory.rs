//! A server on a thread of this process, as a [`Transport`].

use std::io::{self, Read, Write};
use std::os::unix::net::UnixStream;
use std::sync::OnceLock;
use std::sync::mpsc::{self, Receiver, RecvTimeoutError, Sender};
use std::thread::JoinHandle;
use std::time::Instant;

use hallmark_core::lines::{Lines, Received};

use crate::transport::Transport;

pub type Input = Box<dyn Read + Send>;
pub type Output = Box<dyn Write + Send>;

/// A server's program, given its arguments, its stdin and its stdout.
pub type Main = fn(&[String], Input, Output);

/// Once it is set, it runs in place of every command.
pub static MAIN: OnceLock<Main> = OnceLock::new();

/// It never blocks, so the server always comes back to read what it is sent.
struct Stdout(Sender<Vec<u8>>);

impl Write for Stdout {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.0.send(bytes.to_vec()).map_err(|_| io::ErrorKind::BrokenPipe)?;
        Ok(bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

struct Thread {
    /// Not a pipe: under libFuzzer, a write to one that the server has left ends the process.
    input: Option<UnixStream>,
    output: Receiver<Vec<u8>>,
    lines: Lines,
    running: Option<JoinHandle<()>>,
}

pub fn start(main: Main, args: Vec<String>) -> io::Result<Box<dyn Transport>> {
    let ((stdin, input), (stdout, output)) = (UnixStream::pair()?, mpsc::channel());
    let running = std::thread::Builder::new()
        .stack_size(8 << 20)
        .spawn(move || main(&args, Box::new(stdin), Box::new(Stdout(stdout))))?;
    let lines = Lines::default();
    Ok(Box::new(Thread { input: Some(input), output, lines, running: Some(running) }))
}

impl Transport for Thread {
    fn send(&mut self, bytes: &[u8]) {
        self.input.take_if(|input| input.write_all(bytes).is_err());
    }

    fn backlog(&self) -> usize {
        0
    }

    fn receive(&mut self, until: Instant) -> Received {
        loop {
            if let Some(line) = self.lines.pop() {
                return line;
            }
            match self.output.recv_timeout(until.saturating_duration_since(Instant::now())) {
                Ok(bytes) => self.lines.push(&bytes),
                Err(RecvTimeoutError::Timeout) => return Received::Nothing,
                Err(RecvTimeoutError::Disconnected) => {
                    return self.lines.rest().unwrap_or(Received::Closed("exited".into()));
                }
            }
        }
    }

    fn unfinished(&self) -> usize {
        self.lines.unfinished()
    }

    fn close_input(&mut self) {
        self.input = None;
    }
}

impl Drop for Thread {
    /// A thread cannot be killed, so this is the orderly end. The server's panic becomes the caller's.
    fn drop(&mut self) {
        self.close_input();
        if let Some(Err(panic)) = self.running.take().map(JoinHandle::join)
            && !std::thread::panicking()
        {
            std::panic::resume_unwind(panic);
        }
    }
}
