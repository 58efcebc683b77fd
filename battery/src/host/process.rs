//! A server as a child process: non-blocking pipes on one thread, and nothing left behind.

use std::collections::VecDeque;
use std::io::{self, ErrorKind, Read, Write};
use std::os::fd::{AsFd, OwnedFd};
use std::os::unix::process::CommandExt;
use std::process::{Child, ChildStderr, ChildStdin, ChildStdout, Command, Stdio};
use std::thread::{sleep, yield_now};
use std::time::{Duration, Instant};

use rustix::event::{PollFd, PollFlags, Timespec, poll};
use rustix::process::{
    Pid, Signal, WaitId, WaitIdOptions, getpgid, kill_process, kill_process_group, waitid,
};

use super::environment::FAMILY_MARK;
use super::{Family, Socket};
use crate::wire::framing::Lines;
use crate::wire::transport::{Received, Transport, Victim};

/// How much of stderr's end is kept.
const STDERR_KEPT: usize = 16 * 1024;

/// How long a signal, or a closed pipe, is given to be followed by the process's end.
const GRACE: Duration = Duration::from_millis(500);
const TICK: Duration = Duration::from_millis(2);

/// A server that answers within this is waited for awake, since waking up takes as long as it does.
const PROMPT: Duration = Duration::from_micros(150);

pub struct Process {
    child: Child,
    pid: Pid,
    family: Family,
    stdin: Option<ChildStdin>,
    stdout: Option<ChildStdout>,
    stderr: Option<ChildStderr>,
    unsent: VecDeque<u8>,
    lines: Lines,
    stderr_tail: VecDeque<u8>,
    block: Vec<u8>,
    ended_at: Option<Instant>,
    sent_at: Instant,
    was_prompt: bool,
}

impl Process {
    /// For a server that is spoken to over HTTP: its stdout is a log too.
    pub fn spawn_logging(mut command: Command) -> io::Result<Self> {
        let (log, writer) = io::pipe()?;
        rustix::io::ioctl_fionbio(&log, true)?;
        command.stdout(writer.try_clone()?).stderr(writer);
        let mut process = Self::start(command, false)?;
        process.stderr = Some(OwnedFd::from(log).into());
        Ok(process)
    }

    pub fn spawn(mut command: Command, is_confined: bool) -> io::Result<Self> {
        command.stdout(Stdio::piped()).stderr(Stdio::piped());
        Self::start(command, is_confined)
    }

    fn start(mut command: Command, is_confined: bool) -> io::Result<Self> {
        let mark = format!(
            "{:016x}",
            getrandom::u64().map_err(|cause| io::Error::other(cause.to_string()))?
        );
        // Its own process group makes it killable whole, and keeps Ctrl-C for us to handle.
        command.env(FAMILY_MARK, &mark).process_group(0).stdin(Stdio::piped());
        let mut child = command.spawn()?;
        let pid = Pid::from_child(&child);
        let process = Self {
            stdin: child.stdin.take(),
            stdout: child.stdout.take(),
            stderr: child.stderr.take(),
            child,
            pid,
            family: Family::of(pid, mark, is_confined),
            unsent: VecDeque::new(),
            lines: Lines::default(),
            stderr_tail: VecDeque::new(),
            block: vec![0; 1 << 16],
            ended_at: None,
            sent_at: Instant::now(),
            was_prompt: false,
        };
        let pipes = [
            process.stdin.as_ref().map(AsFd::as_fd),
            process.stdout.as_ref().map(AsFd::as_fd),
            process.stderr.as_ref().map(AsFd::as_fd),
        ];
        for pipe in pipes.into_iter().flatten() {
            rustix::io::ioctl_fionbio(pipe, true)?;
        }
        Ok(process)
    }

    /// How it ended, if it has. It is not reaped, so that its id cannot pass to another process.
    pub fn ending(&self) -> Option<String> {
        let status = waitid(
            WaitId::Pid(self.pid),
            WaitIdOptions::EXITED | WaitIdOptions::NOHANG | WaitIdOptions::NOWAIT,
        )
        .ok()??;
        Some(match (status.exit_status(), status.terminating_signal()) {
            (Some(code), _) => format!("exited with status {code}"),
            (_, signal) => format!("was killed by signal {}", signal.unwrap_or_default()),
        })
    }

    /// The same, after a wait for one that has been signalled or has hung up.
    pub fn ending_soon(&mut self) -> Option<String> {
        let began = Instant::now();
        while self.ending().is_none() && began.elapsed() < GRACE {
            self.read_stderr();
            // Most have all but ended.
            sleep(began.elapsed().min(TICK));
        }
        self.ending()
    }

    fn outside_its_group(&self) -> Vec<Pid> {
        let mut members = self.family.members();
        members.retain(|member| getpgid(Some(*member)).is_ok_and(|group| group != self.pid));
        members
    }

    fn write_some(&mut self) {
        while let (Some(stdin), (bytes @ [_, ..], _)) = (&mut self.stdin, self.unsent.as_slices()) {
            match stdin.write(bytes) {
                Ok(written) => drop(self.unsent.drain(..written)),
                Err(error) if is_transient(&error) => return,
                Err(_) => self.close_input(),
            }
        }
    }

    pub fn read_stderr(&mut self) {
        self.stderr_tail.extend(read_some(&mut self.stderr, &mut self.block));
        self.stderr_tail.drain(..self.stderr_tail.len().saturating_sub(STDERR_KEPT));
    }

    /// Returns whether stderr may have something to read.
    fn wait_for_pipes(&self, patience: Duration) -> bool {
        let writable = self
            .stdin
            .as_ref()
            .filter(|_| !self.unsent.is_empty())
            .map(|pipe| PollFd::new(pipe, PollFlags::OUT));
        let readable =
            [self.stderr.as_ref().map(AsFd::as_fd), self.stdout.as_ref().map(AsFd::as_fd)];
        let mut pipes: Vec<PollFd> = readable
            .into_iter()
            .flatten()
            .map(|pipe| PollFd::from_borrowed_fd(pipe, PollFlags::IN))
            .chain(writable)
            .collect();
        // Whatever ends the wait, the caller looks at the other pipes and at the clock again.
        poll(&mut pipes, Timespec::try_from(patience).ok().as_ref()).is_err()
            || pipes.first().is_some_and(|first| !first.revents().is_empty())
    }
}

impl Transport for Process {
    fn send(&mut self, bytes: &[u8]) {
        if self.stdin.is_some() {
            self.sent_at = Instant::now();
            self.unsent.extend(bytes);
            self.write_some();
        }
    }

    fn backlog(&self) -> usize {
        self.unsent.len()
    }

    fn receive(&mut self, until: Instant) -> Received {
        loop {
            if let Some(line) = self.lines.next() {
                self.was_prompt = self.sent_at.elapsed() < PROMPT;
                return line;
            }
            // A helper process may hold stdout open after the server itself has died.
            if self.stdout.is_none() || self.ended_at.is_some_and(|ended| ended.elapsed() > GRACE) {
                if let Some(rest) = self.lines.rest() {
                    return rest;
                }
                let ending = self.ending_soon();
                self.read_stderr();
                return Received::Closed(ending.unwrap_or_else(|| "closed its stdout".to_owned()));
            }
            let Some(patience) = until.checked_duration_since(Instant::now()) else {
                self.ended_at = self.ended_at.or_else(|| self.ending().map(|_| Instant::now()));
                return Received::Nothing;
            };
            let stays_awake = self.was_prompt && self.sent_at.elapsed() < PROMPT;
            if stays_awake {
                yield_now();
            }
            if self.wait_for_pipes(if stays_awake { Duration::ZERO } else { patience }) {
                self.read_stderr();
            }
            self.write_some();
            self.lines.push(read_some(&mut self.stdout, &mut self.block));
        }
    }

    fn unfinished(&self) -> usize {
        self.lines.unfinished()
    }

    fn close_input(&mut self) {
        // It may exit at once, and its children can then no longer be traced to it.
        self.family.members();
        self.stdin = None;
        self.unsent.clear();
    }

    fn kill(&mut self, victim: Victim) {
        if victim != Victim::Helpers {
            kill_process_group(self.pid, Signal::KILL).ok();
        }
        if victim != Victim::Server {
            for helper in self.outside_its_group() {
                kill_process(helper, Signal::KILL).ok();
            }
        }
    }

    fn helpers(&self) -> usize {
        self.outside_its_group().len()
    }

    fn stderr(&mut self) -> String {
        self.read_stderr();
        String::from_utf8_lossy(self.stderr_tail.make_contiguous()).into_owned()
    }

    fn sockets(&self) -> Option<Vec<Socket>> {
        self.family.sockets()
    }
}

impl Drop for Process {
    /// A failed signal means that its target is gone already.
    fn drop(&mut self) {
        self.close_input();
        if self.ending().is_none() {
            kill_process_group(self.pid, Signal::TERM).ok();
            self.ending_soon();
        }
        let deadline = Instant::now() + 4 * GRACE;
        loop {
            kill_process_group(self.pid, Signal::KILL).ok();
            let members = self.family.members();
            if members.is_empty() || Instant::now() > deadline {
                break;
            }
            for member in members {
                kill_process(member, Signal::KILL).ok();
            }
            sleep(TICK);
        }
        self.child.kill().ok();
        self.child.wait().ok();
    }
}

fn is_transient(error: &io::Error) -> bool {
    matches!(error.kind(), ErrorKind::WouldBlock | ErrorKind::Interrupted)
}

/// Whatever is waiting in `pipe`, which becomes `None` at its end.
fn read_some<'a>(pipe: &mut Option<impl Read>, block: &'a mut [u8]) -> &'a [u8] {
    match pipe.as_mut().map(|pipe| pipe.read(block)) {
        Some(Ok(count @ 1..)) => return block.get(..count).unwrap_or_default(),
        Some(Err(error)) if is_transient(&error) => {}
        _ => *pipe = None,
    }
    &[]
}
