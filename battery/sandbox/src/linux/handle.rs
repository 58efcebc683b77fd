//! The caller's hold on one sandbox.

use std::cell::RefCell;
use std::fs;
use std::io;
use std::net::TcpStream;
use std::os::fd::{AsFd, AsRawFd, BorrowedFd, OwnedFd};
use std::os::unix::process::{CommandExt, ExitStatusExt};
use std::path::PathBuf;
use std::process::{Child, Command, ExitStatus, Stdio};
use std::time::Duration;

use rustix::process::Pid;

use super::channel::{Channel, Report};
use super::{failed, mounts, path_of, supervisor, sys};
use crate::copies::Copies;
use crate::layer::Kind;
use crate::{Destination, Event, Isolation, Layer, Plan, Program};

/// Making a sandbox takes milliseconds.
const PATIENCE: Duration = Duration::from_secs(60);

/// A program cannot fill the caller's memory with events.
const MAX_EVENTS: usize = 256;

/// A sandbox for one program. Dropping it kills all that runs inside, and waits for that.
pub struct Sandboxed {
    supervisor: Child,
    channel: Channel,
    /// Where the intercepted connections arrive.
    connections: Option<Channel>,
    heard: RefCell<Heard>,
}

#[derive(Default)]
struct Heard {
    status: Option<ExitStatus>,
    events: Vec<Event>,
    is_over: bool,
}

impl Sandboxed {
    /// Makes the sandbox, with nothing running in it yet. The error says why there can be none.
    pub fn prepare(plan: &Plan) -> io::Result<(Self, Layer)> {
        // Nothing else refers to it, and the linker must keep it.
        std::hint::black_box(&sys::BEFORE_MAIN);
        let copies = (plan.isolation == Isolation::Landlock)
            .then(|| Copies::make(&plan.view, plan.stage.clone()))
            .transpose()
            .map_err(failed("copying the server's files"))?;
        let (channel, theirs) = Channel::pair()?;
        let supervisor = Command::new("/proc/self/exe")
            .arg0("mcp-sandbox")
            .env_clear()
            .envs(std::env::vars_os().filter(|(name, _)| name == "LD_LIBRARY_PATH"))
            .env(supervisor::MARK, "1")
            .stdin(theirs.0)
            .stdout(Stdio::null())
            .stderr(Stdio::null())
            .spawn()
            .map_err(failed("starting the supervisor"))?;
        let (connections, for_connections) = Channel::pair()?;
        let (connections, heard) = (Some(connections), RefCell::default());
        let sandboxed = Self { supervisor, channel, connections, heard };
        sandboxed.channel.send(plan, &[for_connections.0.as_fd()])?;
        let (Report::Ready { overlays }, descriptors) = sandboxed.answer()? else {
            return Err(io::Error::other("the supervisor answered out of turn"));
        };
        let kind = match (copies, descriptors.as_slice()) {
            (Some(copies), _) => Kind::Copies(copies),
            (None, [root, layer]) => {
                let numbered = |name: fn(usize) -> PathBuf, paths: Vec<PathBuf>| {
                    (0..).map(|number| path_of(layer).join(name(number))).zip(paths).collect()
                };
                Kind::Overlays {
                    root: path_of(root),
                    uppers: numbered(mounts::upper, overlays),
                    disposable: numbered(mounts::disposable, plan.view.disposable.clone()),
                    _descriptors: descriptors,
                }
            }
            _ => Kind::None,
        };
        Ok((sandboxed, Layer(kind)))
    }

    /// Starts `program` with this stdin, stdout and stderr, in a process group of its own. Returns
    /// its id as the caller sees it, which no other process gets before this is dropped.
    pub fn start(&mut self, program: &Program, stdio: [BorrowedFd; 3]) -> io::Result<Pid> {
        self.channel.send(program, &stdio)?;
        let pid = |process: &OwnedFd| {
            let info = fs::read_to_string(format!("/proc/self/fdinfo/{}", process.as_raw_fd()));
            let info = info.ok()?;
            let number = info.lines().find_map(|line| line.strip_prefix("Pid:"))?;
            Pid::from_raw(number.trim().parse().ok().filter(|number| *number > 0)?)
        };
        match self.answer()? {
            (Report::NotStarted(number), _) => Err(io::Error::from_raw_os_error(number)),
            (_, descriptors) => descriptors
                .first()
                .and_then(pid)
                .ok_or_else(|| io::Error::other("its process cannot be found")),
        }
    }

    /// The connections that the plan intercepts. It waits for each, and ends with the sandbox.
    pub fn take_connections(&mut self) -> impl Iterator<Item = (Destination, TcpStream)> + use<> {
        let channel = self.connections.take();
        std::iter::from_fn(move || {
            let (destination, mut descriptors) = channel.as_ref()?.receive().ok()?;
            Some((destination, descriptors.pop()?.into()))
        })
    }

    /// How the program ended, if it has. Its descendants may still be running.
    pub fn status(&self) -> Option<ExitStatus> {
        self.listen();
        self.heard.borrow().status
    }

    /// What has happened since the last call. An event is here before the program knows of it.
    pub fn take_events(&self) -> Vec<Event> {
        self.listen();
        std::mem::take(&mut self.heard.borrow_mut().events)
    }

    fn answer(&self) -> io::Result<(Report, Vec<OwnedFd>)> {
        while self.channel.is_readable(PATIENCE) {
            match self.channel.receive()? {
                (Report::Failed(why), _) => return Err(io::Error::other(why)),
                (Report::Event(event), _) => self.heard.borrow_mut().events.push(event),
                answer => return Ok(answer),
            }
        }
        Err(io::Error::other("the supervisor does not answer"))
    }

    fn listen(&self) {
        let (mut heard, killed) = (self.heard.borrow_mut(), ExitStatus::from_raw(libc::SIGKILL));
        for _ in 0..MAX_EVENTS {
            if heard.is_over || !self.channel.is_readable(Duration::ZERO) {
                return;
            }
            match self.channel.receive().map(|(report, _)| report) {
                Ok(Report::Ended(status)) => heard.status = Some(ExitStatus::from_raw(status)),
                Ok(Report::Event(event @ Event::Exceeded(_))) => {
                    heard.events.push(event);
                    heard.status.get_or_insert(killed);
                }
                Ok(Report::Event(event)) if heard.events.len() < MAX_EVENTS => {
                    heard.events.push(event)
                }
                Ok(_) => {}
                Err(_) => (heard.is_over, heard.status) = (true, heard.status.or(Some(killed))),
            }
        }
    }
}

impl Drop for Sandboxed {
    fn drop(&mut self) {
        self.channel.close();
        self.supervisor.wait().ok();
    }
}
