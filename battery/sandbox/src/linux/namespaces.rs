//! Makes the full sandbox's namespaces.
//!
//! A process cannot move itself into a new namespace of process ids, so a *holder* makes the
//! namespaces and forks init into them. It then stays, to make sockets inside for the supervisor.

use std::fs;
use std::io;
use std::os::fd::AsFd;
use std::sync::{Mutex, PoisonError};

use rustix::process::{Pid, Signal, getegid, geteuid, set_parent_process_death_signal};
use rustix::thread::UnshareFlags;
use socket2::{Domain, Socket, Type};

use super::channel::Channel;
use super::{failed, sys};

/// The supervisor's way into the sandbox's network.
pub struct Network(Mutex<Channel>);

impl Network {
    pub fn socket(&self, domain: Domain, kind: Type) -> io::Result<Socket> {
        let holder = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        holder.send(&(i32::from(domain), i32::from(kind)), &[])?;
        let ((), mut made) = holder.receive()?;
        made.pop().map(Socket::from).ok_or_else(|| io::Error::other("no socket can be made inside"))
    }
}

/// Runs `init` as the first process of new namespaces.
pub fn enter(init: impl FnOnce()) -> io::Result<Network> {
    let (holder, supervisor) = Channel::pair()?;
    let pid = sys::fork(|| drop(hold(&supervisor, init)))?;
    drop(supervisor);
    let (made, _): (Result<(), String>, _) = holder.receive()?;
    made.map_err(failed("making a user namespace"))?;
    map_users(pid).map_err(failed("mapping the user into a namespace"))?;
    holder.send(&(), &[])?;
    let network = Network(Mutex::new(holder));
    let socket = network.socket(Domain::IPV4, Type::DGRAM)?;
    sys::configure_loopback(socket, None).map_err(failed("bringing up loopback"))?;
    Ok(network)
}

fn hold(supervisor: &Channel, init: impl FnOnce()) -> io::Result<()> {
    let made = sys::unshare(
        UnshareFlags::NEWUSER
            | UnshareFlags::NEWPID
            | UnshareFlags::NEWNET
            | UnshareFlags::NEWIPC
            | UnshareFlags::NEWUTS,
    );
    supervisor.send(&made.map_err(|cause| cause.to_string()), &[])?;
    supervisor.receive::<()>()?;
    set_parent_process_death_signal(Some(Signal::KILL))?;
    sys::fork(init)?;
    loop {
        let ((domain, kind), _): ((i32, i32), _) = supervisor.receive()?;
        let socket = Socket::new(domain.into(), kind.into(), None);
        supervisor.send(&(), &Vec::from_iter(socket.iter().map(AsFd::as_fd)))?;
    }
}

/// Every id stays what it is. Only root may map others than its own.
fn map_users(holder: Pid) -> io::Result<()> {
    let path = |name: &str| format!("/proc/{}/{name}", holder.as_raw_nonzero());
    let unchanged = |line: &str| {
        let [first, _, count] = line.split_whitespace().collect::<Vec<_>>()[..] else {
            return String::new();
        };
        format!("{first} {first} {count}\n")
    };
    fs::write(path("setgroups"), "deny")?;
    for (name, own) in [("uid_map", geteuid().as_raw()), ("gid_map", getegid().as_raw())] {
        let all: String =
            fs::read_to_string(format!("/proc/self/{name}"))?.lines().map(unchanged).collect();
        fs::write(path(name), all).or_else(|_| fs::write(path(name), format!("{own} {own} 1")))?;
    }
    Ok(())
}
