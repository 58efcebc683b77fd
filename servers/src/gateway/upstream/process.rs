//! A server that the gateway starts, and speaks to on its pipes.

use std::ffi::OsString;
use std::io;
use std::process::{Child, Command, Stdio};
use std::sync::{Arc, Mutex, Weak};
use std::time::Duration;

use hallmark_evidence::locked;
use tokio::io::{AsyncBufReadExt, AsyncReadExt, AsyncWriteExt, BufReader};
use tokio::net::unix::pipe::{Receiver, Sender};
use tokio::sync::mpsc;
use tokio::task::AbortHandle;

use super::link::{Link, MESSAGE_LIMIT};
use crate::guard::intake::id_of_broken;
use crate::http::callers::Room;

/// Lines that wait for the server to read them.
const BACKLOG: usize = 256;

/// How long it gets to exit once its input is closed.
const GRACE: Duration = Duration::from_secs(2);

pub struct Process {
    child: Mutex<Child>,
    lines: mpsc::Sender<(Vec<u8>, Arc<Room>)>,
    writer: AbortHandle,
    /// Until it is being read.
    output: Mutex<Option<Receiver>>,
}

impl Process {
    pub fn start(command: &[OsString]) -> Result<Self, String> {
        let (program, arguments) = command.split_first().ok_or("no command was given")?;
        let start = || {
            let mut child = Command::new(program)
                .args(arguments)
                .stdin(Stdio::piped())
                .stdout(Stdio::piped())
                .spawn()?;
            let (input, output) =
                child.stdin.take().zip(child.stdout.take()).ok_or(io::ErrorKind::BrokenPipe)?;
            io::Result::Ok((
                child,
                Sender::from_owned_fd(input.into())?,
                Receiver::from_owned_fd(output.into())?,
            ))
        };
        let (child, mut input, output) =
            start().map_err(|cause| format!("`{}` cannot be run: {cause}", program.display()))?;
        let (lines, mut queued) = mpsc::channel::<(Vec<u8>, _)>(BACKLOG);
        // In a task of its own, a line is written whole though its request is cancelled.
        let writer = tokio::spawn(async move {
            while let Some((line, _room)) = queued.recv().await {
                input.write_all(&line).await.ok();
            }
        });
        Ok(Self {
            child: Mutex::new(child),
            lines,
            writer: writer.abort_handle(),
            output: Mutex::new(Some(output)),
        })
    }

    pub fn report_to(&self, link: Weak<Link>) {
        if let Some(output) = locked(&self.output).take() {
            tokio::spawn(async move {
                read(BufReader::with_capacity(1 << 16, output), &link).await.ok();
                Link::lose(&link, "has ended before it answered");
            });
        }
    }

    pub async fn send(&self, line: Vec<u8>, room: Arc<Room>) {
        self.lines.send((line, room)).await.ok();
    }

    pub fn try_send(&self, line: Vec<u8>) {
        self.lines.try_send((line, Arc::default())).ok();
    }

    /// Closes its input, and gives it a moment. Dropping it then kills it.
    pub async fn end(&self) {
        self.writer.abort();
        let exited = async {
            while matches!({ locked(&self.child).try_wait() }, Ok(None)) {
                tokio::time::sleep(Duration::from_millis(2)).await;
            }
        };
        tokio::time::timeout(GRACE, exited).await.ok();
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        let mut child = locked(&self.child);
        child.kill().and_then(|()| child.wait()).ok();
    }
}

async fn read(mut output: BufReader<Receiver>, link: &Weak<Link>) -> io::Result<()> {
    loop {
        let mut line = Vec::new();
        (&mut output).take(MESSAGE_LIMIT as u64 + 1).read_until(b'\n', &mut line).await?;
        let Some(link) = link.upgrade().filter(|_| !line.is_empty()) else { return Ok(()) };
        if line.len() <= MESSAGE_LIMIT || line.ends_with(b"\n") {
            link.receive(&line);
            continue;
        }
        // Only its own request fails, and its id may be at either end.
        let mut tail = Vec::new();
        while !tail.ends_with(b"\n")
            && (&mut output).take(1 << 20).read_until(b'\n', &mut tail).await? > 0
        {
            tail.drain(..tail.len().saturating_sub(1 << 10));
        }
        if let Some(id) = id_of_broken(&line, &tail).and_then(|id| id.as_u64()) {
            link.fail(
                id,
                &format!("gave an answer of more than {MESSAGE_LIMIT} bytes; ask for less"),
            );
        }
    }
}
