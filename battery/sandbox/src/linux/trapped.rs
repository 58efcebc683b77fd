//! Decides the system calls that the filter traps: connections, and in the weaker sandbox also
//! signals and changes of a file's mode.
//!
//! Another thread can change an address after it has been read here. In the full sandbox that
//! gains it nothing, since its network leads nowhere. In the weaker one the program's own `connect`
//! therefore never runs: the supervisor connects, and swaps that socket for the program's.

use std::ffi::OsStr;
use std::fs::{self, File, Permissions};
use std::io;
use std::net::{IpAddr, SocketAddr, TcpStream};
use std::os::fd::{AsFd, OwnedFd};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::{FileExt, PermissionsExt};
use std::os::unix::net::UnixStream;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::thread::Builder;

use procfs::net::TcpState;
use procfs::process::Process;
use rustix::fs::{Mode, OFlags};
use rustix::process::{Pid, getpgid, getpid};

use super::family::{self, Family};
use super::gateway::{Gateway, Route, connect_outside, is_local};
use super::{path_of, resolver, seccomp, sys};
use crate::{Event, Isolation, Plan};

/// Each takes a thread of the supervisor's.
const MAX_PENDING: usize = 256;

/// The C library tries the system's sockets under these by itself, and does without them.
const INCIDENTAL: [&str; 5] = ["nscd", "systemd", "dbus", "sss", "log"];

/// `None` lets the kernel make the call. An error is the number that the program gets.
type Decision = Option<Result<(), i32>>;

enum Address {
    Internet(SocketAddr),
    Path(PathBuf),
    Other,
}

pub struct Traps {
    listener: OwnedFd,
    isolation: Isolation,
    /// Where the weaker sandbox's program may write.
    writable: Vec<PathBuf>,
    gateway: Arc<Gateway>,
    family: Arc<Family>,
}

impl Traps {
    pub fn new(plan: &Plan, listener: OwnedFd, gateway: Arc<Gateway>, family: Arc<Family>) -> Self {
        let own = plan.view.disposable.iter().chain(&plan.view.lasting);
        let writable = own.chain([&plan.stage]).cloned().collect();
        Self { listener, isolation: plan.isolation, writable, gateway, family }
    }

    pub fn serve(self) {
        let traps = Arc::new(self);
        loop {
            let call = match sys::next_trapped(traps.listener.as_fd()) {
                Ok(call) => call,
                // A signal has interrupted the call, or all the processes have ended.
                Err(_) if !traps.family.is_ending() => {
                    std::thread::sleep(std::time::Duration::from_millis(1));
                    continue;
                }
                Err(_) => return,
            };
            let may_wait = traps.isolation == Isolation::Landlock
                && i64::from(call.data.nr) == libc::SYS_connect;
            let own = traps.clone();
            let decide =
                move || sys::answer_trapped(own.listener.as_fd(), call.id, own.decide(&call));
            if !may_wait {
                decide();
            } else if Arc::strong_count(&traps) > MAX_PENDING
                || Builder::new().spawn(decide).is_err()
            {
                sys::answer_trapped(traps.listener.as_fd(), call.id, Some(Err(libc::EAGAIN)));
            }
        }
    }

    fn decide(&self, call: &libc::seccomp_notif) -> Decision {
        let number = i64::from(call.data.nr);
        let joins_our_group = number == libc::SYS_setpgid
            && call.data.args[1] as i32 == getpid().as_raw_nonzero().get();
        if self.family.is_ending() || joins_our_group {
            Some(Err(libc::EPERM))
        } else if seccomp::SIGNALLING.contains(&number) {
            may_signal(call.data.args[0] as i32).err().map(Err)
        } else if seccomp::SETTING_MODE.contains(&number) {
            Some(self.set_mode(call).map_err(|cause| cause.raw_os_error().unwrap_or(libc::EPERM)))
        } else if number != libc::SYS_connect {
            None
        } else if self.isolation == Isolation::Namespaces {
            self.prepare_connection(call);
            None
        } else {
            let connected = self.connect(call);
            Some(connected.map_err(|cause| cause.raw_os_error().unwrap_or(libc::ECONNREFUSED)))
        }
    }

    /// In the full sandbox, before the kernel connects.
    fn prepare_connection(&self, call: &libc::seccomp_notif) {
        match address(call) {
            Address::Internet(address) if address.port() == 0 => {}
            Address::Internet(address) if is_local(address) && address.port() == resolver::PORT => {
            }
            Address::Internet(address) => {
                let is_own = is_local(address) && !listeners(call, address.port()).is_empty();
                match (is_own, self.gateway.route(address)) {
                    (true, Route::Refused(asked)) => self.gateway.tell(Event::Reached(asked)),
                    (true, _) => {}
                    (false, Route::Outside(host)) => drop(self.gateway.relay_to(address, host)),
                    (false, Route::Caller(to)) => {
                        let asked = format!("{}:{}", to.host, to.port);
                        if self.gateway.clone().lead_to_caller(address, to).is_err() {
                            self.gateway.tell(Event::Refused(asked));
                        }
                    }
                    (false, Route::Refused(asked)) => self.gateway.tell(Event::Refused(asked)),
                }
            }
            Address::Path(path) => self.tell_of_socket(&path),
            Address::Other => {}
        }
    }

    /// In the weaker sandbox, in place of the kernel.
    fn connect(&self, call: &libc::seccomp_notif) -> io::Result<()> {
        let refused = || io::Error::from_raw_os_error(libc::ECONNREFUSED);
        let connected: OwnedFd = match address(call) {
            Address::Internet(address) if address.port() == resolver::PORT => {
                let (ours, theirs) = UnixStream::pair()?;
                self.hand_over(call, theirs.into())?;
                sys::answer_trapped(self.listener.as_fd(), call.id, Some(Ok(())));
                return resolver::serve_stream(&self.gateway, ours);
            }
            Address::Internet(address) => {
                let on_the_port = listeners(call, address.port());
                let is_own = is_local(address) && !on_the_port.is_empty() && {
                    let own = self.family.sockets();
                    on_the_port.iter().all(|inode| own.contains(inode))
                };
                let stream = match (is_own, self.gateway.route(address)) {
                    (true, route) => {
                        if let Route::Refused(asked) = route {
                            self.gateway.tell(Event::Reached(asked));
                        }
                        TcpStream::connect(address)?
                    }
                    (false, Route::Outside(host)) => connect_outside(&host, address)?,
                    (false, Route::Caller(to)) => self.gateway.connect_to_caller(&to)?,
                    (false, Route::Refused(asked)) => {
                        self.gateway.tell(Event::Refused(asked));
                        return Err(refused());
                    }
                };
                stream.set_nodelay(true)?;
                stream.into()
            }
            Address::Path(path) => {
                let Some(socket) = self.own_file(call, libc::AT_FDCWD, &path)? else {
                    self.tell_of_socket(&path);
                    return Err(refused());
                };
                UnixStream::connect(path_of(&socket))?.into()
            }
            Address::Other => return Err(refused()),
        };
        self.hand_over(call, connected)
    }

    /// In the weaker sandbox, in place of the kernel.
    fn set_mode(&self, call: &libc::seccomp_notif) -> io::Result<()> {
        let [first, second, third, ..] = call.data.args;
        let (directory, path, mode) = match i64::from(call.data.nr) {
            libc::SYS_fchmod => (first as i32, PathBuf::new(), second),
            libc::SYS_fchmodat => (first as i32, path_at(call, second)?, third),
            _ => (libc::AT_FDCWD, path_at(call, first)?, second),
        };
        let file = self.own_file(call, directory, &path)?.ok_or(io::ErrorKind::PermissionDenied)?;
        // The supervisor must still be able to measure and remove it.
        let mode = mode as u32 & 0o777 | if path_of(&file).is_dir() { 0o700 } else { 0 };
        fs::set_permissions(path_of(&file), Permissions::from_mode(mode))
    }

    /// What `path` names for the caller, from its descriptor `directory`, if the caller may write there.
    fn own_file(
        &self,
        call: &libc::seccomp_notif,
        directory: i32,
        path: &Path,
    ) -> io::Result<Option<OwnedFd>> {
        let caller = PathBuf::from(format!("/proc/{}", call.pid));
        let mut whole = match directory {
            libc::AT_FDCWD => caller.join("cwd"),
            _ => caller.join(format!("fd/{directory}")),
        };
        match path.strip_prefix("/proc/self") {
            Ok(own) => whole = caller.join(own),
            Err(_) => whole.extend(path),
        }
        let file = rustix::fs::open(whole, OFlags::PATH | OFlags::CLOEXEC, Mode::empty())?;
        let real = fs::read_link(path_of(&file))?;
        Ok(self.writable.iter().any(|own| real.starts_with(own)).then_some(file))
    }

    /// The new socket gets the flags of the one that it replaces.
    fn hand_over(&self, call: &libc::seccomp_notif, socket: OwnedFd) -> io::Result<()> {
        let theirs = call.data.args[0] as u32;
        let info = fs::read_to_string(format!("/proc/{}/fdinfo/{theirs}", call.pid))?;
        let octal = info.lines().find_map(|line| line.strip_prefix("flags:")).unwrap_or_default();
        let flags = i32::from_str_radix(octal.trim(), 8).map_err(io::Error::other)?;
        rustix::io::ioctl_fionbio(&socket, flags & libc::O_NONBLOCK != 0)?;
        let (listener, closes) = (self.listener.as_fd(), flags & libc::O_CLOEXEC != 0);
        sys::replace_descriptor(listener, call.id, socket.as_fd(), theirs, closes)
    }

    /// If it is one of the machine's, which the program cannot reach.
    fn tell_of_socket(&self, path: &Path) {
        let is_incidental = path.iter().any(|part| INCIDENTAL.iter().any(|name| part == *name));
        let is_own = self.writable.iter().any(|own| path.starts_with(own));
        if path.is_absolute() && path.exists() && !is_incidental && !is_own {
            self.gateway.tell(Event::Refused(path.display().to_string()));
        }
    }
}

/// Only to the program and its descendants, and to their groups. `target` is as `kill` takes it.
fn may_signal(target: i32) -> Result<(), i32> {
    let pid = target.saturating_abs();
    match (target, getpgid(Pid::from_raw(pid))) {
        (0, _) => Ok(()),
        (-1, _) => Err(libc::EPERM),
        (_, Err(_)) => Err(libc::ESRCH),
        // Init is in the supervisor's group.
        (_, Ok(group)) if group != getpid() && family::has(pid) => Ok(()),
        _ => Err(libc::EPERM),
    }
}

/// The path at `pointer` in the caller's memory.
fn path_at(call: &libc::seccomp_notif, pointer: u64) -> io::Result<PathBuf> {
    let mut bytes = [0; libc::PATH_MAX as usize];
    File::open(format!("/proc/{}/mem", call.pid))?.read_at(&mut bytes, pointer)?;
    Ok(OsStr::from_bytes(bytes.split(|byte| *byte == 0).next().unwrap_or_default()).into())
}

/// The second argument of `connect`.
fn address(call: &libc::seccomp_notif) -> Address {
    let [_, pointer, length, ..] = call.data.args;
    let mut bytes = vec![0; (length as u32 as usize).min(size_of::<libc::sockaddr_storage>())];
    let memory = File::open(format!("/proc/{}/mem", call.pid));
    let read = memory.and_then(|memory| memory.read_exact_at(&mut bytes, pointer));
    let Some((family, rest)) = bytes.split_first_chunk().filter(|_| read.is_ok()) else {
        return Address::Other;
    };
    let internet = |address: Option<IpAddr>| match address.zip(rest.first_chunk()) {
        Some((address, port)) => {
            Address::Internet((address.to_canonical(), u16::from_be_bytes(*port)).into())
        }
        None => Address::Other,
    };
    let after = |start: usize| rest.get(start..).unwrap_or_default();
    match i32::from(u16::from_ne_bytes(*family)) {
        libc::AF_INET => internet(after(2).first_chunk::<4>().map(|octets| (*octets).into())),
        libc::AF_INET6 => internet(after(6).first_chunk::<16>().map(|octets| (*octets).into())),
        libc::AF_UNIX => match rest.split(|byte| *byte == 0).next() {
            Some(path @ [_, ..]) => Address::Path(OsStr::from_bytes(path).into()),
            _ => Address::Other,
        },
        _ => Address::Other,
    }
}

/// The inodes of the sockets that take connections or datagrams on `port`, in the caller's network.
fn listeners(call: &libc::seccomp_notif, port: u16) -> Vec<u64> {
    let Ok(caller) = Process::new(call.pid as i32) else { return Vec::new() };
    let streams = [caller.tcp(), caller.tcp6()].into_iter().flatten().flatten();
    let streams = streams.filter(|socket| socket.state == TcpState::Listen);
    let datagrams = [caller.udp(), caller.udp6()].into_iter().flatten().flatten();
    let all = streams
        .map(|socket| (socket.local_address, socket.inode))
        .chain(datagrams.map(|socket| (socket.local_address, socket.inode)));
    all.filter(|(address, _)| address.port() == port).map(|(_, inode)| inode).collect()
}
